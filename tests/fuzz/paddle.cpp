// Fuzzes the readers of Paddle's two kinds of program, and of their parameters.
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot::fuzzing;
  const std::string_view input = as_text(data, size);
  read_as_folder({input.starts_with('{') ? "net.json" : "net.pdmodel", "net.pdiparams"}, input);
  return 0;
}
