// Fuzzes the reader of text graphs.
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot::fuzzing;
  read_and_print([&] { return ingot::parse_text(as_text(data, size), {}, beside_files("fuzzed.ingot")); });
  return 0;
}
