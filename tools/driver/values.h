// The values that a user gives for inputs: files and literals.
#pragma once

#include <optional>

#include "compiler/ir/array.h"

namespace ingot {

struct ArraySource {
  std::string path;
  std::string name;  // Of the array in an archive, if the user chose one.
};

// For "x.npy" or "data.npz:images". Nothing for a literal.
std::optional<ArraySource> array_source(const std::string& text);

// The array that `text` gives to the input `name`. A file's reals are rounded to a declared real type, and its integers
// become any declared type that holds them exactly. Any other type stays, for the caller to refuse.
Array read_value(const std::string& name, const std::string& text, const Type& declared);

}  // namespace ingot
