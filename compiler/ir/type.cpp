#include "compiler/ir/type.h"

#include <algorithm>
#include <numeric>

#include "compiler/support/error.h"

namespace ingot {
namespace {

template <typename Items>
std::string bracketed(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + to_string(Dim(item));
  return "[" + text + "]";
}

[[noreturn]] void misfit(const std::string& what, const Type& declared, const Type& given, const std::string& why) {
  fail("{} must be {}, but is {}{}", what, to_string(declared), to_string(given), why.empty() ? "" : ": " + why);
}

}  // namespace

Dim element_count(const Shape& shape) {
  Dim count = 1;
  for (const Dim& size : shape) count = count * size;
  return count;
}

std::int64_t element_count(const Ints& shape) {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 48;
  // Zero-sized axes are left out of the check, so that strides cannot overflow either.
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", to_string(shape));
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) || count > kMostElements) {
      fail("the shape {} has too many elements", to_string(shape));
    }
  }
  return std::find(shape.begin(), shape.end(), 0) != shape.end() ? 0 : count;
}

Dim byte_count(const Type& type) { return element_count(type.shape) * size_of(type.dtype); }

bool is_static(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](const Dim& size) { return size.is_constant(); });
}

Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

Ints evaluate(const Shape& shape, const Sizes& sizes) {
  return mapped(shape, [&](const Dim& size) { return evaluate(size, sizes); });
}

Ints row_major_strides(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Ints identity_permutation(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Ints inverse_permutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (std::size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = static_cast<std::int64_t>(i);
  return inverse;
}

void bind_sizes(const std::string& what, const Type& declared, DType dtype, const Ints& shape, Sizes& sizes) {
  if (dtype != declared.dtype || shape.size() != declared.shape.size())
    misfit(what, declared, {dtype, to_shape(shape)}, "");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (const Atom* symbol = declared.shape[axis].as_symbol()) sizes.try_emplace(symbol->name, shape[axis]);
  }
}

void check_sizes(const std::string& what, const Type& declared, const Ints& shape, const Sizes& sizes) {
  const Type given{declared.dtype, to_shape(shape)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& size = declared.shape[axis];
    if (const std::int64_t expected = evaluate(size, sizes); expected != shape[axis]) {
      misfit(what, declared, given,
             size.is_constant() ? "" : fmt::format("{} is {} elsewhere", to_string(size), expected));
    }
    if (const Atom* symbol = size.as_symbol()) {
      const std::int64_t high = evaluate(symbol->operands[0], sizes);
      if (shape[axis] < symbol->low || shape[axis] > high) {
        misfit(what, declared, given, fmt::format("{} must be from {} to {}", symbol->name, symbol->low, high));
      }
    }
  }
}

std::string to_string(const Shape& shape) { return bracketed(shape); }
std::string to_string(const Ints& ints) { return bracketed(ints); }

std::string to_string(const Type& type) {
  return std::string(name_of(type.dtype)) + (type.shape.empty() ? "" : to_string(type.shape));
}

}  // namespace ingot
