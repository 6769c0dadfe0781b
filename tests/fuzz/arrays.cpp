// Fuzzes the readers of .npy, .pb and .safetensors files. Each is given every input.
#include "frontend/arrays/arrays.h"

#include <sstream>

#include "tests/fuzz/reading.h"

namespace ingot::fuzzing {
namespace {

// Whatever is accepted must survive being written and read again, which also touches each of its bytes.
void read_and_write(const std::function<std::vector<NamedArray>()>& read) {
  std::vector<NamedArray> arrays;
  try {
    arrays = read();
  } catch (const Error&) {
    return;
  }
  for (const NamedArray& entry : arrays) {
    std::ostringstream stream;
    write_tensor_proto(stream, entry);
    INGOT_ASSERT(parse_tensor_proto(own_bytes(stream.str())).array == entry.array);
  }
}

}  // namespace
}  // namespace ingot::fuzzing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot;
  // libFuzzer's own buffer has the exact size, so a read past its end is seen.
  const Bytes file{fuzzing::as_text(data, size), std::make_shared<char>()};
  fuzzing::read_and_write([&] { return std::vector{NamedArray{"", parse_npy(file)}}; });
  fuzzing::read_and_write(
      [&] { return std::vector{parse_tensor_proto(file, [&](const std::string&) { return file.part(file.view); })}; });
  fuzzing::read_and_write([&] { return parse_safetensors(file); });
  return 0;
}
