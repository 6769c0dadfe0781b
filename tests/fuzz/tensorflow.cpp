// Fuzzes the reader of SavedModels, which start with their version, and of frozen graphs.
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot::fuzzing;
  if (const std::string_view input = as_text(data, size); input.starts_with('\x08')) {
    read_as_folder({"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"}, input);
  } else {
    read_as_file(".pb", data, size);
  }
  return 0;
}
