#include "frontend/arrays/arrays.h"

#include <algorithm>
#include <bit>

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "arrays are views of little-endian files");

std::string pick_name(const std::vector<std::string>& names, const std::string& name) {
  if (name.empty() && names.size() == 1) return names.front();
  if (std::ranges::count(names, name) > 0) return name;
  if (names.empty()) throw Error("the file holds no array");
  if (name.empty()) {
    throw Error(fmt::format("the file holds {} arrays", names.size()), fmt::format("name one, such as '{}'", names[0]));
  }
  throw Error(fmt::format("the file holds no array called '{}'", name), suggest(name, names));
}

std::vector<std::string> names_of(const std::vector<NamedArray>& arrays) { return mapped(arrays, &NamedArray::name); }

void require_rank(const Ints& shape) {
  if (shape.size() > kLargestRank) fail("an array has {} axes, and the most is {}", shape.size(), kLargestRank);
}

void require_array_file(const std::string& path) {
  if (is_array_file(path)) return;
  throw Error("the extension is not that of an array file", "use .npy, .npz, .pb or .safetensors", file_location(path));
}

}  // namespace

bool is_array_file(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".npy" || extension == ".pb" || is_archive_file(path);
}

bool is_archive_file(const std::string& path) {
  return extension_of(path) == ".npz" || extension_of(path) == ".safetensors";
}

std::vector<std::string> array_names(const std::string& archive_path) try {
  const Bytes file = map_file(archive_path);
  return extension_of(archive_path) == ".npz" ? parse_npz_names(file) : names_of(parse_safetensors(file));
} catch (const Error& error) {
  throw error.at(file_location(archive_path));
}

Array read_array(const std::string& path, const std::string& name, std::optional<DType> expected) {
  require_array_file(path);
  const std::string extension = extension_of(path);
  const Bytes file = map_file(path);
  try {
    if (extension == ".npy") return parse_npy(file, expected);
    if (extension == ".pb") return parse_tensor_proto(file, external_data_beside(path)).array;
    if (extension == ".npz") return parse_npz(file, pick_name(parse_npz_names(file), name), expected);
    const std::vector<NamedArray> arrays = parse_safetensors(file);
    return std::ranges::find(arrays, pick_name(names_of(arrays), name), &NamedArray::name)->array;
  } catch (const Error& error) {
    throw error.at(file_location(path));
  }
}

void write_array(const std::string& path, const Array& array, const std::string& name) {
  require_array_file(path);
  const std::string extension = extension_of(path);
  if (extension == ".npz") throw Error("a .npz file can only be read", "use .npy or .safetensors", file_location(path));
  write_file(path, [&](std::ostream& stream) {
    if (extension == ".npy") return write_npy(stream, array);
    if (extension == ".pb") return write_tensor_proto(stream, {name, array});
    write_safetensors(stream, {{name.empty() ? stem_of(path) : name, array}});
  });
}

Array array_from_texts(const Ints& shape, const std::vector<std::string>& texts) {
  require_rank(shape);
  return Array::from_texts(shape, texts);
}

Array array_from_bytes(DType dtype, const Ints& shape, const Bytes& bytes) {
  require_rank(shape);
  if (dtype == DType::string) fail("strings cannot be stored as raw bytes");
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
