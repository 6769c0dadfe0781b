// The values that a user gives for inputs: files and literals.
#pragma once

#include <optional>

#include "frontend/arrays/csv.h"

namespace ingot {

struct ArraySource {
  std::string path;
  std::string name;  // The array in an archive or the columns of a table, if the user chose.
};

// For "x.npy", "data.npz:images" or "people.csv:age,height". Nothing for a literal.
std::optional<ArraySource> array_source(const std::string& text);

using Tables = std::map<std::string, CsvTable>;  // Those that have been read, by their paths.
const CsvTable& read_table(const std::string& path, Tables& tables);

// The array that `text` gives to the input `name`. A file's reals are rounded to a declared real type, and its integers
// become any declared type that holds them exactly. Any other type stays, for the caller to refuse. An empty cell of a
// table is NaN, or the string `missing`.
Array read_value(const std::string& name, const std::string& text, const Type& declared, Tables& tables,
                 const std::string& missing);
Array read_value(const std::string& name, const std::string& text, const Type& declared);

}  // namespace ingot
