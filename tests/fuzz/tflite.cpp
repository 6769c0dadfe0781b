// Fuzzes the reader of .tflite files.
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ingot::fuzzing::read_as_file(".tflite", data, size);
  return 0;
}
