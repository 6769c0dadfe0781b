// Fuzzes the reader of ONNX models, and the recognition of other formats that comes before it.
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ingot::fuzzing::read_as_file(".onnx", data, size);
  return 0;
}
