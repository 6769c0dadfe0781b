#include "tools/driver/values.h"

#include <fmt/format.h>
#include <cmath>
#include <filesystem>

#include "frontend/arrays/arrays.h"
#include "frontend/language/text/text.h"
#include "tools/driver/columns.h"

namespace ingot {
namespace {

// Wide enough for any 64-bit integer, signed or not, and for a double that is near one.
using Wide = __int128_t;

Wide integer_at(const Array& array, std::int64_t index) {
  const std::int64_t bits = array.integer(index);
  return array.dtype() == DType::u64 ? Wide{static_cast<std::uint64_t>(bits)} : Wide{bits};
}

// False if the element does not fit.
bool convert(const Array& from, Array& to, std::int64_t index) {
  if (is_float(to.dtype())) {
    to.set_real(index, from.real(index));
    const double result = to.real(index);
    if (is_float(from.dtype())) return std::isinf(result) == std::isinf(from.real(index));
    return std::isfinite(result) && static_cast<Wide>(result) == integer_at(from, index);
  }
  to.set_integer(index, from.integer(index));
  return integer_at(to, index) == integer_at(from, index);
}

Array converted(const Array& array, DType dtype, const std::string& name, const std::string& path) {
  const DType stored = array.dtype();
  const bool converts =
      is_float(dtype) ? is_float(stored) || is_integer(stored) : is_integer(stored) && !holds_reals(dtype);
  if (stored == dtype || !converts || dtype == DType::string) return array;
  Array result(dtype, array.shape());
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (convert(array, result, i)) continue;
    const std::string value = is_float(stored) ? fmt::to_string(array.real(i)) : fmt::to_string(integer_at(array, i));
    throw Error(fmt::format("input '{}' is {}, which cannot hold the {} value {}", name, name_of(dtype),
                            name_of(stored), value),
                "check the data, or convert it with astype", file_location(path));
  }
  return result;
}

}  // namespace

std::optional<ArraySource> array_source(const std::string& text) {
  const bool is_file = is_array_file(text) || is_table_file(text);
  if (std::error_code ignored; is_file && std::filesystem::exists(text, ignored)) return ArraySource{text};
  for (std::size_t at = text.find(':'); at != std::string::npos; at = text.find(':', at + 1)) {
    if (is_archive_file(text.substr(0, at)) || is_table_file(text.substr(0, at)))
      return ArraySource{text.substr(0, at), text.substr(at + 1)};
  }
  if (is_file) return ArraySource{text};
  return std::nullopt;
}

const CsvTable& read_table(const std::string& path, Tables& tables) {
  if (!tables.contains(path)) tables.emplace(path, parse_csv(path, map_file(path).view));
  return tables.at(path);
}

Array read_value(const std::string& name, const std::string& text, const Type& declared) {
  Tables tables;
  return read_value(name, text, declared, tables, {});
}

Array read_value(const std::string& name, const std::string& text, const Type& declared, Tables& tables,
                 const std::string& missing) {
  if (std::optional<ArraySource> source = array_source(text)) {
    if (is_table_file(source->path))
      return read_columns(read_table(source->path, tables), name, source->name, declared, missing);
    if (source->name.empty() && is_archive_file(source->path) && array_names(source->path).size() != 1)
      source->name = name;
    return converted(read_array(source->path, source->name, declared.dtype), declared.dtype, name, source->path);
  }
  try {
    return parse_literal(text, declared);
  } catch (const Error& error) {
    if (std::error_code ignored; std::filesystem::exists(text, ignored)) return read_array(text, {}, declared.dtype);
    throw Error(
        fmt::format("cannot read '{}' for input '{}' of type {}: ", text, name, to_string(declared)) + error.message(),
        "give a .npy, .npz, .pb, .safetensors or .csv file, or a literal such as 3 or [[1, 2], [3, 4]]");
  }
}

}  // namespace ingot
