// Fuzzes the reader of ONNX models, and the recognition of other formats that comes before it.
#include "frontend/onnx/onnx.h"

#include <unistd.h>

#include "frontend/foreign_formats.h"
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot::fuzzing;
  const std::string path = beside_files(fmt::format("fuzzed-{}.onnx", ::getpid()));
  ingot::write_file(path, as_text(data, size));
  read_and_print([&] {
    ingot::refuse_foreign_format(path);
    return ingot::read_onnx(path, {});
  });
  std::filesystem::remove(path);
  return 0;
}
