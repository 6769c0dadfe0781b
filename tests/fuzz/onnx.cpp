// Fuzzes the reader of ONNX models, and the recognition of other formats that comes before it.
#include <unistd.h>

#include "frontend/common/formats.h"
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot::fuzzing;
  const std::string path = beside_files(fmt::format("fuzzed-{}.onnx", ::getpid()));
  ingot::write_file(path, as_text(data, size));
  read_and_print([&] { return ingot::read_model(path); });
  std::filesystem::remove(path);
  return 0;
}
