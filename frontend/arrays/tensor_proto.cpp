// ONNX's TensorProto message, alone in a .pb file or inside a model.
#include <array>
#include <charconv>
#include <ostream>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "frontend/arrays/arrays.h"
#include "frontend/arrays/packing.h"

namespace ingot {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

enum Field : protozero::pbf_tag_type {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kStringData = 6,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

struct OnnxType {
  std::string_view name;
  std::optional<DType> dtype;
};

// Indexed by TensorProto.DataType.
constexpr auto kOnnxTypes = std::to_array<OnnxType>({
    {"undefined", {}},
    {"float", DType::f32},
    {"uint8", DType::u8},
    {"int8", DType::i8},
    {"uint16", DType::u16},
    {"int16", DType::i16},
    {"int32", DType::i32},
    {"int64", DType::i64},
    {"string", DType::string},
    {"bool", DType::boolean},
    {"float16", DType::f16},
    {"double", DType::f64},
    {"uint32", DType::u32},
    {"uint64", DType::u64},
    {"complex64", {}},
    {"complex128", {}},
    {"bfloat16", DType::bf16},
    {"float8e4m3fn", DType::f8e4m3fn},
    {"float8e4m3fnuz", DType::f8e4m3fnuz},
    {"float8e5m2", DType::f8e5m2},
    {"float8e5m2fnuz", DType::f8e5m2fnuz},
    {"uint4", DType::u4},
    {"int4", DType::i4},
    {"float4e2m1", DType::f4e2m1},
    {"float8e8m0", DType::f8e8m0},
    {"uint2", DType::u2},
    {"int2", DType::i2},
    {"float6e2m3", {}},
    {"float6e3m2", {}},
});

struct Fields {
  std::string name;
  Ints shape;
  std::int64_t data_type = 0;
  std::optional<std::string_view> raw;
  std::vector<std::string_view> fixed;  // Runs of float_data or double_data, which are little-endian as they stand.
  Ints varints;
  std::vector<std::string> strings;
  std::map<std::string, std::string> external;
  bool is_external = false;
};

[[noreturn]] void fail_on_encoding() {
  throw Error("not a valid ONNX TensorProto", "the file is damaged, or holds something other than one tensor");
}

// protozero only asserts that a field has the expected wire type.
pbf_reader& expect(pbf_reader& reader, pbf_wire_type type) {
  if (reader.wire_type() != type) fail_on_encoding();
  return reader;
}

std::string_view get_bytes(pbf_reader& reader) {
  const auto view = expect(reader, pbf_wire_type::length_delimited).get_view();
  return {view.data(), view.size()};
}

// A repeated field may come packed or one element at a time.
void append_varints(pbf_reader& reader, Ints& values) {
  if (reader.wire_type() == pbf_wire_type::varint) return values.push_back(reader.get_int64());
  for (const std::int64_t value : expect(reader, pbf_wire_type::length_delimited).get_packed_int64()) {
    values.push_back(value);
  }
}

std::string_view get_fixed(pbf_reader& reader, pbf_wire_type element) {
  if (reader.wire_type() != element) return get_bytes(reader);
  const char* start = reader.data().data();
  reader.skip();
  return {start, reader.data().data()};
}

void read_external_entry(std::string_view message, std::map<std::string, std::string>& entries) {
  std::string key;
  std::string value;
  for (pbf_reader reader(message.data(), message.size()); reader.next();) {
    if (reader.tag() > 2) {
      reader.skip();
      continue;
    }
    std::string& field = reader.tag() == 1 ? key : value;
    field = get_bytes(reader);
  }
  entries[key] = value;
}

Fields read_fields(std::string_view message) try {
  Fields fields;
  for (pbf_reader reader(message.data(), message.size()); reader.next();) {
    switch (reader.tag()) {
      case kDims:
        append_varints(reader, fields.shape);
        break;
      case kDataType:
        fields.data_type = expect(reader, pbf_wire_type::varint).get_int64();
        break;
      case kSegment:
        throw Error("a tensor that is stored in segments is not supported", "save it whole, or as external data");
      case kFloatData:
        fields.fixed.push_back(get_fixed(reader, pbf_wire_type::fixed32));
        break;
      case kDoubleData:
        fields.fixed.push_back(get_fixed(reader, pbf_wire_type::fixed64));
        break;
      case kInt32Data:
      case kInt64Data:
      case kUint64Data:
        append_varints(reader, fields.varints);
        break;
      case kStringData:
        fields.strings.emplace_back(get_bytes(reader));
        break;
      case kName:
        fields.name = get_bytes(reader);
        break;
      case kRawData:
        fields.raw = get_bytes(reader);
        break;
      case kExternalData:
        read_external_entry(get_bytes(reader), fields.external);
        break;
      case kDataLocation:
        fields.is_external = expect(reader, pbf_wire_type::varint).get_int64() == 1;
        break;
      default:
        reader.skip();
    }
  }
  return fields;
} catch (const protozero::exception&) {
  fail_on_encoding();
}

std::optional<std::uint64_t> external_number(const Fields& fields, const std::string& key) {
  const auto found = fields.external.find(key);
  if (found == fields.external.end()) return {};
  const std::string& text = found->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the external data's {} is '{}', which is not a byte count", key, text);
  }
  return number;
}

Bytes external_bytes(const Fields& fields, DType dtype, const ExternalData& external) {
  const auto location = fields.external.find("location");
  if (location == fields.external.end()) fail("the data is marked as external, but no file is named");
  if (!external) fail("the data is in the file '{}', and external data cannot be used here", location->second);
  const Bytes file = external(location->second);
  const std::uint64_t offset = external_number(fields, "offset").value_or(0);
  // Some writers give a length of 0 to mean that they did not record it.
  std::uint64_t length = external_number(fields, "length").value_or(0);
  if (length == 0) length = packed_byte_count(dtype, fields.shape);
  if (offset > file.view.size() || length > file.view.size() - offset) {
    throw Error(fmt::format("the data is {} bytes at offset {} of '{}', which has only {} bytes", length, offset,
                            location->second, file.view.size()),
                "the file is cut short, or belongs to another model");
  }
  return file.part(file.view.substr(offset, length));
}

// Narrow integers, the bits of narrow floats and bytes of packed elements are stored widened.
Bytes narrow_varints(const Ints& values, DType dtype) {
  std::string bytes;
  bytes.reserve(values.size() * size_of(dtype));
  for (const std::int64_t stored : values) {
    const std::int64_t value = dtype == DType::boolean ? static_cast<std::int64_t>(stored != 0) : stored;
    bytes.append(reinterpret_cast<const char*>(&value), size_of(dtype));
  }
  return own_bytes(std::move(bytes));
}

Bytes element_bytes(const Fields& fields, DType dtype, const Bytes& message, const ExternalData& external) {
  if (fields.is_external) return external_bytes(fields, dtype, external);
  if (fields.raw && !fields.raw->empty()) return message.part(*fields.raw);
  if (dtype != DType::f32 && dtype != DType::f64) return narrow_varints(fields.varints, dtype);
  if (fields.fixed.size() == 1) return message.part(fields.fixed.front());
  std::string joined;
  for (const std::string_view run : fields.fixed) joined += run;
  return own_bytes(std::move(joined));
}

}  // namespace

DType dtype_from_onnx(std::int64_t data_type) {
  if (data_type <= 0 || data_type >= std::ssize(kOnnxTypes)) fail("{} is not an ONNX element type", data_type);
  const OnnxType& type = kOnnxTypes[data_type];
  if (!type.dtype) {
    throw Error(fmt::format("the ONNX element type {} is not supported", type.name),
                "export with float, integer, bool or string tensors");
  }
  return *type.dtype;
}

std::int32_t dtype_to_onnx(DType dtype) {
  std::int32_t data_type = 0;
  while (kOnnxTypes.at(data_type).dtype != dtype) ++data_type;
  return data_type;
}

NamedArray parse_tensor_proto(const Bytes& message, const ExternalData& external) {
  const Fields fields = read_fields(message.view);
  if (fields.data_type == 0) fail_on_encoding();
  try {
    const DType dtype = dtype_from_onnx(fields.data_type);
    if (dtype == DType::string) return {fields.name, array_from_texts(fields.shape, fields.strings)};
    return {fields.name, array_from_packed(dtype, fields.shape, element_bytes(fields, dtype, message, external))};
  } catch (const Error& error) {
    if (fields.name.empty()) throw;
    throw Error(fmt::format("tensor '{}': ", fields.name) + error.message(), error.hint(), error.location());
  }
}

void write_tensor_proto(std::ostream& stream, const NamedArray& tensor) {
  std::string head;
  protozero::pbf_writer writer(head);
  for (const std::int64_t size : tensor.array.shape()) writer.add_int64(kDims, size);
  writer.add_int32(kDataType, dtype_to_onnx(tensor.array.dtype()));
  if (!tensor.name.empty()) writer.add_string(kName, tensor.name);
  if (tensor.array.dtype() == DType::string) {
    for (std::int64_t i = 0; i < tensor.array.size(); ++i)
      writer.add_bytes(kStringData, std::string(tensor.array.text(i)));
    stream << head;
    return;
  }
  // The last field's key and length are written by hand, so that the elements need not be copied.
  head.push_back(static_cast<char>(kRawData << 3 | static_cast<unsigned>(pbf_wire_type::length_delimited)));
  const Array elements = packed(tensor.array);
  std::array<char, protozero::max_varint_length> length;
  head.append(length.data(), protozero::add_varint_to_buffer(length.data(), elements.byte_count()));
  stream << head << bytes_of(elements);
}

}  // namespace ingot
