// The .safetensors format: a 64-bit length, a JSON table of that length, and the arrays' bytes.
#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>
#include <ostream>

#include "frontend/arrays/arrays.h"
#include "frontend/arrays/packing.h"

namespace ingot {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";

// In the order of DType, up to the integers narrower than a byte, which the format does not have.
constexpr auto kTypeNames =
    std::to_array<std::string_view>({"F16", "BF16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64",
                                     "BOOL", "F8_E4M3", "F8_E4M3FNUZ", "F8_E5M2", "F8_E5M2FNUZ", "F8_E8M0", "F4"});

// An array that the format cannot hold is stored in a wider type, and its own is in the metadata under this and its
// name.
constexpr std::string_view kOwnTypePrefix = "ingot.dtype.";

Array in_own_dtype(const Array& array, const std::string& name, const Json& header) {
  const auto metadata = header.find(kMetadataKey);
  if (metadata == header.end()) return array;
  const auto own = metadata->find(std::string(kOwnTypePrefix) + name);
  if (own == metadata->end() || !own->is_string()) return array;
  return with_dtype(array, parse_dtype(own->get_ref<const std::string&>()).value_or(array.dtype()));
}

[[noreturn]] void fail_on_header(std::string_view problem) {
  throw Error(fmt::format("not a valid .safetensors file: {}", problem), "write or fetch it again");
}

Ints read_sizes(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) fail_on_header(fmt::format("there is no list '{}'", key));
  Ints sizes;
  for (const Json& item : *list) {
    if (!item.is_number_unsigned() || item.get<std::int64_t>() < 0) {
      fail_on_header(fmt::format("'{}' holds something other than sizes", key));
    }
    sizes.push_back(item.get<std::int64_t>());
  }
  return sizes;
}

Array read_entry(const Json& entry, const Bytes& data) {
  const auto type = entry.find("dtype");
  if (type == entry.end() || !type->is_string()) fail_on_header("there is no 'dtype'");
  const auto& type_name = type->get_ref<const std::string&>();
  const auto* found = std::ranges::find(kTypeNames, type_name);
  if (found == kTypeNames.end()) {
    throw Error(fmt::format("the element type {} is not supported", type_name), "convert the array to F32 or F16");
  }
  const Ints offsets = read_sizes(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1] || offsets[1] > std::ssize(data.view)) {
    fail_on_header("the data lies outside the file");
  }
  return array_from_packed(static_cast<DType>(found - kTypeNames.begin()), read_sizes(entry, "shape"),
                           data.part(data.view.substr(offsets[0], offsets[1] - offsets[0])));
}

struct Parts {
  Json header;
  Bytes data;
};

Parts split(const Bytes& file) {
  std::uint64_t header_size = 0;
  if (file.view.size() < sizeof header_size) fail_on_header("it is cut short");
  std::memcpy(&header_size, file.view.data(), sizeof header_size);
  const std::string_view rest = file.view.substr(sizeof header_size);
  if (header_size > rest.size()) fail_on_header("the header is longer than the file");
  Parts parts{.data = file.part(rest.substr(header_size))};
  parts.header = Json::parse(rest.substr(0, header_size), nullptr, /*allow_exceptions=*/false);
  if (!parts.header.is_object()) fail_on_header("the header is not a JSON object");
  return parts;
}

}  // namespace

Array with_dtype(const Array& array, DType dtype) {
  if (array.dtype() == dtype) return array;
  Array result(dtype, array.shape());
  for (std::int64_t i = 0; i < array.size(); ++i) result.set_real(i, array.real(i));
  return result;
}

DType safetensors_dtype(const Array& array) {
  // F4 must fill whole bytes.
  if (array.dtype() == DType::f4e2m1) return array.size() % 2 == 0 ? DType::f4e2m1 : DType::f8e4m3fn;
  return bits_of(array.dtype()) < 8 ? decoded_dtype(array.dtype()) : array.dtype();
}

Array safetensors_data(const Array& array) { return packed(with_dtype(array, safetensors_dtype(array))); }

std::string_view safetensors_name_of(DType dtype) { return kTypeNames.at(static_cast<int>(dtype)); }

bool is_safetensors_name(const std::string& name) {
  const Json text = name;
  return name != kMetadataKey && text.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
                                     text.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Metadata parse_safetensors_metadata(const Bytes& file) {
  const Json header = split(file).header;
  const auto table = header.find(kMetadataKey);
  if (table == header.end() || table->is_null()) return {};
  if (!table->is_object() || !std::all_of(table->begin(), table->end(), std::mem_fn(&Json::is_string)))
    fail_on_header("the metadata is not a table of strings");
  return table->get<Metadata>();
}

void require_whole_safetensors(const Bytes& file) {
  const auto [header, data] = split(file);
  std::vector<Ints> ranges;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name != kMetadataKey) ranges.push_back(read_sizes(entry, "data_offsets"));
  }
  std::ranges::sort(ranges);
  std::int64_t end = 0;
  for (const Ints& range : ranges) {
    if (range.size() != 2 || range[0] != end) fail_on_header("the arrays' data overlaps or has gaps");
    end = range[1];
  }
  if (end > std::ssize(data.view)) fail_on_header("it is cut short");
  if (end < std::ssize(data.view)) fail_on_header("it has bytes that belong to no array");
}

std::vector<NamedArray> parse_safetensors(const Bytes& file) {
  const auto [header, data] = split(file);
  std::vector<NamedArray> arrays;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadataKey) continue;
    try {
      arrays.push_back({name, in_own_dtype(read_entry(entry, data), name, header)});
    } catch (const Error& error) {
      throw Error(fmt::format("array '{}': ", name) + error.message(), error.hint());
    }
  }
  return arrays;
}

std::vector<NamedArray> read_safetensors(const std::string& path) {
  try {
    return parse_safetensors(map_file(path));
  } catch (const Error& error) {
    throw error.at(file_location(path));
  }
}

SafetensorsLayout lay_out_safetensors(const std::vector<NamedArray>& arrays, const Metadata& metadata) {
  // The format allows no gaps, so putting the widest elements first is the only way to keep every array aligned.
  std::vector<std::size_t> order;
  for (const std::int64_t width : {8, 4, 2, 1}) {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (size_of(arrays[i].array.dtype()) == width) order.push_back(i);
    }
  }

  Json table = Json::object();
  if (!metadata.empty()) table[kMetadataKey] = metadata;
  std::int64_t offset = 0;
  for (const std::size_t index : order) {
    const NamedArray* entry = &arrays[index];
    if (entry->name == kMetadataKey || table.contains(entry->name)) {
      fail("the name '{}' is already taken in the .safetensors file", entry->name);
    }
    const Array& array = entry->array;
    if (array.dtype() == DType::string) fail("'{}' holds strings, which a .safetensors file cannot", entry->name);
    Json& row = table[entry->name];
    const DType dtype = safetensors_dtype(array);
    const std::int64_t bytes = packed_byte_count(dtype, array.shape());
    row["dtype"] = safetensors_name_of(dtype);
    row["shape"] = array.shape();
    row["data_offsets"] = Ints{offset, offset + bytes};
    offset += bytes;
    if (dtype != array.dtype()) table[kMetadataKey][std::string(kOwnTypePrefix) + entry->name] = name_of(array.dtype());
  }
  std::string header;
  try {
    header = table.dump();
  } catch (const Json::type_error&) {
    fail("the names in a .safetensors file must be valid UTF-8");
  }
  header.append((8 - header.size() % 8) % 8, ' ');
  const std::uint64_t header_size = header.size();
  return {header.insert(0, reinterpret_cast<const char*>(&header_size), sizeof header_size), order};
}

void write_safetensors(std::ostream& stream, const std::vector<NamedArray>& arrays, const Metadata& metadata) {
  const SafetensorsLayout layout = lay_out_safetensors(arrays, metadata);
  stream << layout.header;
  for (const std::size_t index : layout.order) stream << bytes_of(safetensors_data(arrays[index].array));
}

void write_safetensors(const std::string& path, const std::vector<NamedArray>& arrays, const Metadata& metadata) {
  write_file(path, [&](std::ostream& stream) { write_safetensors(stream, arrays, metadata); });
}

}  // namespace ingot
