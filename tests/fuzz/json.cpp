// Fuzzes the reader of JSON graphs.
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot::fuzzing;
  read_and_print([&] { return ingot::parse_json(as_text(data, size), {}, beside_files("fuzzed.json")); });
  return 0;
}
