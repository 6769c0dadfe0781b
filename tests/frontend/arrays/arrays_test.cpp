// Damaged files. tests/tools/test_arrays.py checks the formats themselves against NumPy, ONNX and safetensors.
#include "frontend/arrays/arrays.h"

#include <doctest/doctest.h>

#include <sstream>

namespace ingot {
namespace {

struct Format {
  std::function<void(std::ostream&, const Array&)> write;
  std::function<std::vector<NamedArray>(const Bytes&)> parse;
};

std::vector<Format> formats() {
  return {
      {write_npy, [](const Bytes& file) { return std::vector<NamedArray>{{"", parse_npy(file)}}; }},
      {[](std::ostream& stream, const Array& array) { write_tensor_proto(stream, {"w", array}); },
       [](const Bytes& file) { return std::vector{parse_tensor_proto(file)}; }},
      {[](std::ostream& stream, const Array& array) { write_safetensors(stream, {{"w", array}}); }, parse_safetensors},
  };
}

TEST_CASE("a damaged file gives an Error, or arrays that lie inside it") {
  const Array array = Array::from_reals(DType::f32, {2, 3}, {1, 2, 3, 4, 5, 6});
  for (const Format& format : formats()) {
    std::ostringstream stream;
    format.write(stream, array);
    const std::string whole = stream.str();
    CHECK(format.parse(own_bytes(whole)).at(0).array == array);

    for (std::size_t at = 0; at < whole.size(); ++at) {
      CHECK_THROWS_AS(format.parse(own_bytes(whole.substr(0, at))), Error);
      for (const char byte : {'\0', '\xff', '9', '-', '"', '(', '\x0a'}) {
        std::string damaged = whole;
        damaged[at] = byte;
        try {
          for (const NamedArray& read : format.parse(own_bytes(damaged)))
            CHECK(read.array.byte_count() <= whole.size());
        } catch (const Error& error) {
          CHECK_FALSE(error.message().empty());
        }
      }
    }
  }
}

TEST_CASE("external data stays in the model's folder") {
  const ExternalData external = external_data_beside("models/net.onnx");
  for (const char* location : {"../weights.bin", "a/../../weights.bin", "/models/weights.bin", ""}) {
    CHECK_THROWS_WITH_AS(external(location), doctest::Contains("outside the model's folder"), Error);
  }
  CHECK_THROWS_WITH_AS(external("weights.bin"), doctest::Contains("'models/weights.bin' is missing"), Error);
}

TEST_CASE("a bool is read as 0 or 1") {
  const Array flags = array_from_bytes(DType::boolean, {3}, own_bytes({'\0', '\1', '\xff'}));
  CHECK(bytes_of(flags) == std::string_view("\0\1\1", 3));
}

}  // namespace
}  // namespace ingot
