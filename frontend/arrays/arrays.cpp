#include "frontend/arrays/arrays.h"

#include <algorithm>
#include <bit>

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "arrays are views of little-endian files");

Array pick_array(const std::vector<NamedArray>& arrays, const std::string& name) {
  if (name.empty() && arrays.size() == 1) return arrays.front().array;
  std::vector<std::string> names;
  for (const NamedArray& entry : arrays) {
    if (entry.name == name) return entry.array;
    names.push_back(entry.name);
  }
  if (names.empty()) throw Error("the file holds no array");
  if (name.empty()) {
    throw Error(fmt::format("the file holds {} arrays", names.size()), fmt::format("name one, such as '{}'", names[0]));
  }
  throw Error(fmt::format("the file holds no array called '{}'", name), suggest(name, names));
}

void require_array_file(const std::string& path) {
  if (is_array_file(path)) return;
  throw Error("the extension is not that of an array file", "use .npy, .pb or .safetensors", file_location(path));
}

}  // namespace

bool is_array_file(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".npy" || extension == ".pb" || extension == ".safetensors";
}

Array read_array(const std::string& path, const std::string& name, std::optional<DType> expected) {
  require_array_file(path);
  const std::string extension = extension_of(path);
  const Bytes file = map_file(path);
  try {
    if (extension == ".npy") return parse_npy(file, expected);
    if (extension == ".pb") return parse_tensor_proto(file, external_data_beside(path)).array;
    return pick_array(parse_safetensors(file), name);
  } catch (const Error& error) {
    throw error.at(file_location(path));
  }
}

void write_array(const std::string& path, const Array& array, const std::string& name) {
  require_array_file(path);
  const std::string extension = extension_of(path);
  write_file(path, [&](std::ostream& stream) {
    if (extension == ".npy") return write_npy(stream, array);
    if (extension == ".pb") return write_tensor_proto(stream, {name, array});
    write_safetensors(stream, {{name.empty() ? stem_of(path) : name, array}});
  });
}

Array array_from_bytes(DType dtype, const Ints& shape, const Bytes& bytes) {
  if (shape.size() > kLargestRank) fail("an array has {} axes, and the most is {}", shape.size(), kLargestRank);
  const std::int64_t count = element_count(shape);
  const auto given = static_cast<std::int64_t>(bytes.view.size());
  if (given % size_of(dtype) != 0 || given / size_of(dtype) != count) {
    throw Error(fmt::format("{}{} has {} elements of {} bytes, but there are {} bytes of data", name_of(dtype),
                            to_string(shape), count, size_of(dtype), given),
                "the file is cut short or damaged: write or fetch it again");
  }
  if (count == 0) return {dtype, shape};
  // Generated code takes a bool to be exactly 0 or 1.
  if (dtype == DType::boolean && std::ranges::any_of(bytes.view, [](unsigned char byte) { return byte > 1; })) {
    Array flags(dtype, shape);
    for (std::int64_t i = 0; i < count; ++i) flags.set_integer(i, bytes.view[i] != 0);
    return flags;
  }
  return Array::view(dtype, shape, bytes.view.data(), bytes.owner);
}

std::string_view bytes_of(const Array& array) {
  return {reinterpret_cast<const char*>(array.data()), static_cast<std::size_t>(array.byte_count())};
}

}  // namespace ingot
