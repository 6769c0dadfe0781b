// NumPy's .npy format, versions 1 to 3.
#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <ostream>

#include "compiler/support/text.h"
#include "frontend/arrays/arrays.h"

namespace ingot {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// In the order of DType, up to the storage types.
constexpr std::array<std::string_view, 13> kTypeCodes = {"f2", "V2", "f4", "f8", "i1", "i2", "i4",
                                                         "i8", "u1", "u2", "u4", "u8", "b1"};

constexpr std::string_view kRawByte = "V1";

[[noreturn]] void fail_on_npy(std::string_view problem) {
  throw Error(fmt::format("not a valid .npy file: {}", problem), "write it with numpy.save");
}

// The header is a Python dictionary. This gives the text from the start of a key's value onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  std::size_t at = header.find(fmt::format("'{}'", key));
  if (at == std::string_view::npos) at = header.find(fmt::format("\"{}\"", key));
  if (at != std::string_view::npos) at = header.find_first_not_of(": ", at + key.size() + 2);
  if (at == std::string_view::npos) fail_on_npy(fmt::format("the header has no '{}'", key));
  return header.substr(at);
}

struct ElementType {
  DType dtype;
  bool big_endian;
  std::int64_t length = 0, unit = 0;  // Of a string: how many characters it has room for, and the bytes of each.
};

ElementType parse_element_type(std::string_view value, std::optional<DType> expected) {
  const std::size_t end = value.find(value.front(), 1);
  if ((value.front() != '\'' && value.front() != '"') || end == std::string_view::npos) {
    throw Error("the array has a structured element type", "save one plain numeric array");
  }
  const std::string_view descriptor = value.substr(1, end - 1);
  const std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == "f1") return {DType::f8e5m2, false};  // As the ml_dtypes package saves it.
  if (code == kRawByte) {
    if (expected && is_storage_type(*expected) && size_of(*expected) == 1) return {*expected, false};
    throw Error(
        "the array holds raw bytes, as float8 and 4-bit arrays are saved, which only an input of such a type takes",
        "convert it with astype, or save it as .pb or .safetensors, which name the type");
  }
  if (std::int32_t length = 0; (code.starts_with('U') || code.starts_with('S')) &&
                               std::from_chars(code.data() + 1, code.data() + code.size(), length).ec == std::errc() &&
                               length > 0)
    return {DType::string, descriptor.starts_with('>'), length, code[0] == 'U' ? 4 : 1};
  const auto* found = std::ranges::find(kTypeCodes, code);
  if (found == kTypeCodes.end()) {
    throw Error(fmt::format("NumPy's element type '{}' is not supported", descriptor),
                "convert the array with astype to a float, integer, bool or str type");
  }
  return {static_cast<DType>(found - kTypeCodes.begin()), descriptor.starts_with('>')};
}

Ints parse_shape(std::string_view value) {
  const std::size_t end = value.find(')');
  if (value.front() != '(' || end == std::string_view::npos) fail_on_npy("the shape is not a tuple");
  Ints shape;
  // Python 2 wrote an L after each size.
  for (std::size_t at = 1; (at = value.find_first_not_of(", L", at)) < end;) {
    const auto [next, error] = std::from_chars(value.data() + at, value.data() + end, shape.emplace_back());
    if (error != std::errc()) fail_on_npy("the shape holds something other than sizes");
    at = next - value.data();
  }
  return shape;
}

Array swap_bytes(const Array& array) {
  Array result = array.clone();
  const std::int64_t width = size_of(array.dtype());
  std::byte* data = result.mutable_data();
  for (std::int64_t i = 0; i < array.size(); ++i) std::reverse(data + i * width, data + (i + 1) * width);
  return result;
}

// `stored` has the right shape, but its first axis varies fastest.
Array from_column_major(const Array& stored) {
  Array result(stored.dtype(), stored.shape());
  const Ints strides = row_major_strides(stored.shape());
  const std::int64_t width = size_of(stored.dtype());
  std::byte* data = result.mutable_data();
  for (std::int64_t from = 0; from < stored.size(); ++from) {
    std::int64_t rest = from;
    std::int64_t to = 0;
    for (int axis = 0; axis < stored.rank(); ++axis) {
      to += rest % stored.shape()[axis] * strides[axis];
      rest /= stored.shape()[axis];
    }
    std::memcpy(data + to * width, stored.data() + from * width, width);
  }
  return result;
}

// Each is filled up with zeros. The units are UTF-32, or else bytes.
Array strings_from(const ElementType& element, const Ints& shape, const Bytes& data) {
  Array units =
      array_from_bytes(element.unit > 1 ? DType::u32 : DType::u8, {element_count(shape), element.length}, data);
  if (element.big_endian) units = swap_bytes(units);
  std::vector<std::string> texts(units.shape()[0]);
  for (std::int64_t i = 0; i < std::ssize(texts); ++i) {
    for (std::int64_t at = i * element.length; at < (i + 1) * element.length; ++at) {
      if (element.unit == 1) texts[i] += static_cast<char>(units.integer(at));
      if (element.unit > 1) append_character(texts[i], static_cast<char32_t>(units.integer(at)));
    }
    texts[i].erase(texts[i].find_last_not_of('\0') + 1);
  }
  return array_from_texts(shape, texts);
}

// The inverse, with NumPy's code for it. They stay bytes unless all are UTF-8.
std::pair<Array, std::string> units_of(const Array& strings) {
  std::vector<Ints> rows(strings.size());
  bool is_text = true;
  for (std::int64_t i = 0; i < strings.size() && is_text; ++i) {
    for (std::string_view rest = strings.text(i); !rest.empty() && is_text;) {
      const auto [code, length] = first_character(rest);
      is_text = length > 0;
      rows[i].push_back(code);
      rest.remove_prefix(length);
    }
  }
  std::int64_t longest = 1;
  for (std::int64_t i = 0; i < strings.size(); ++i) {
    if (!is_text) rows[i].assign(strings.text(i).begin(), strings.text(i).end());
    if (strings.text(i).ends_with('\0'))
      throw Error("a .npy file cannot hold a string that ends in a zero", "write a .pb file");
    longest = std::max(longest, std::ssize(rows[i]));
  }
  Array units(is_text ? DType::u32 : DType::u8, {strings.size(), longest});
  for (std::int64_t i = 0; i < strings.size(); ++i) {
    for (std::int64_t at = 0; at < std::ssize(rows[i]); ++at) units.set_integer(i * longest + at, rows[i][at]);
  }
  return {units, fmt::format("{}{}", is_text ? 'U' : 'S', longest)};
}

}  // namespace

Array parse_npy(const Bytes& file, std::optional<DType> expected) {
  const std::string_view bytes = file.view;
  if (bytes.size() < 12 || !bytes.starts_with(kMagic)) fail_on_npy("it does not start as one");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3) fail_on_npy(fmt::format("version {} is unknown", version));
  const std::size_t header_start = version == 1 ? 10 : 12;
  std::uint32_t header_size = 0;
  std::memcpy(&header_size, bytes.data() + 8, header_start - 8);
  if (header_size > bytes.size() - header_start) fail_on_npy("the header is cut short");

  const std::string_view header = bytes.substr(header_start, header_size);
  const ElementType element = parse_element_type(value_of(header, "descr"), expected);
  const Ints shape = parse_shape(value_of(header, "shape"));
  const Bytes data = file.part(bytes.substr(header_start + header_size));
  Array array = element.length > 0 ? strings_from(element, shape, data) : array_from_bytes(element.dtype, shape, data);
  if (element.big_endian && element.length == 0) array = swap_bytes(array);
  if (value_of(header, "fortran_order").starts_with("True")) array = from_column_major(array);
  return array;
}

void write_npy(std::ostream& stream, const Array& array) {
  std::string shape;
  for (const std::int64_t size : array.shape()) shape += fmt::format("{}{}", shape.empty() ? "" : ", ", size);
  if (array.rank() == 1) shape += ',';
  const auto [stored, code] =
      array.dtype() == DType::string
          ? units_of(array)
          : std::pair(array, std::string(is_storage_type(array.dtype()) ? kRawByte
                                                                        : kTypeCodes[static_cast<int>(array.dtype())]));
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   size_of(stored.dtype()) == 1 ? '|' : '<', code, shape);
  // The format wants the data at a multiple of 64 bytes. Ten come before the header, and a newline ends it.
  header.append(63 - (10 + header.size()) % 64, ' ').push_back('\n');
  stream << kMagic << '\1' << '\0' << static_cast<char>(header.size() % 256) << static_cast<char>(header.size() / 256)
         << header << bytes_of(stored);
}

}  // namespace ingot
