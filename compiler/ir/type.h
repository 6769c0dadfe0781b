// The type of a value: an element type, and a shape of known rank.
#pragma once

#include <string>
#include <vector>

#include "compiler/ir/dim.h"
#include "compiler/ir/dtype.h"
#include "compiler/support/mapped.h"

namespace ingot {

using Shape = std::vector<Dim>;
using Ints = std::vector<std::int64_t>;  // Concrete sizes, axes, strides.

inline constexpr int kLargestRank = 32;

// What a last axis of 2 is known to hold, in order of evidence for its being the two parts of complex numbers.
enum class LastAxis : std::uint8_t {
  open,     // Real numbers. The model leaves the size open, and only a flag made it 2.
  unknown,  //
  pair,     // The model writes the 2 itself.
  complex,  // An operator on complex numbers made it.
};

struct Type {
  DType dtype = DType::f32;
  Shape shape;
  LastAxis last_axis = LastAxis::unknown;  // Only operators heed this, and types that differ in it are equal.

  int rank() const { return static_cast<int>(shape.size()); }
  friend bool operator==(const Type& a, const Type& b) { return a.dtype == b.dtype && a.shape == b.shape; }
};

Dim element_count(const Shape& shape);
std::int64_t element_count(const Ints& shape);  // Throws an Error if negative or too large.
Dim byte_count(const Type& type);
bool is_static(const Shape& shape);
Shape to_shape(const Ints& sizes);
Ints evaluate(const Shape& shape, const Sizes& sizes = {});
Ints row_major_strides(const Ints& shape);

Ints identity_permutation(int rank);
Ints inverse_permutation(const Ints& permutation);

// result[i] = items[permutation[i]], as numpy.transpose treats a shape.
template <typename T>
std::vector<T> permute(const std::vector<T>& items, const Ints& permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const std::int64_t axis : permutation) result.push_back(items[axis]);
  return result;
}

// Matches a declared type against concrete sizes. An axis that is a symbol not yet in `sizes` binds it; other axes
// are left for check_sizes, to be called once every array has been bound. Both throw an Error that names `what`.
void bind_sizes(const std::string& what, const Type& declared, DType dtype, const Ints& shape, Sizes& sizes);
void check_sizes(const std::string& what, const Type& declared, const Ints& shape, const Sizes& sizes);

std::string to_string(const Shape& shape);  // "[batch, 13]"
std::string to_string(const Ints& ints);    // "[1, 2]"
std::string to_string(const Type& type);    // "f32[batch, 13]", and "f32" for a scalar

}  // namespace ingot
