// A concrete dense row-major array. Copies share their elements, which never change once the array is shared.
// It is called Array because the name Tensor belongs to the public C++ interface.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "compiler/ir/type.h"

namespace ingot {

class Array {
 public:
  Array() : Array(DType::f32, {}) {}
  Array(DType dtype, Ints shape);  // Zeros.

  // Little-endian elements that `owner` keeps alive, such as part of a mapped file. They need not be aligned.
  static Array view(DType dtype, Ints shape, const void* data, std::shared_ptr<const void> owner);
  static Array from_reals(DType dtype, Ints shape, const std::vector<double>& values);
  static Array from_integers(DType dtype, Ints shape, const Ints& values);
  static Array from_texts(Ints shape, const std::vector<std::string>& texts);
  static Array scalar(DType dtype, double value) { return from_reals(dtype, {}, {value}); }

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  Type type() const { return {dtype_, to_shape(shape_)}; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const { return size_; }
  std::int64_t byte_count() const { return size_ * size_of(dtype_); }
  const std::byte* data() const { return data_.get(); }
  std::byte* mutable_data();  // Only for filling a new array.

  // One element by flat index, converted. A u64 passes through integer() and set_integer() bit for bit.
  // Reals become integers by truncating and saturating, with NaN as 0; integers narrow by wrapping.
  double real(std::int64_t index) const;
  std::int64_t integer(std::int64_t index) const;
  void set_real(std::int64_t index, double value);
  void set_integer(std::int64_t index, std::int64_t value);
  // Strings are not numbers, except that 0 may be set for the empty one.
  std::string_view text(std::int64_t index) const;
  void set_text(std::int64_t index, std::string_view text);
  std::vector<double> reals() const;
  Ints integers() const;

  Array reshaped(Ints shape) const;  // Shares the elements.
  Array clone() const;               // Owns a copy, aligned for its type.

  // Same type, shape and bits.
  friend bool operator==(const Array& a, const Array& b);

 private:
  Array(DType dtype, Ints shape, std::shared_ptr<const std::byte> data);

  DType dtype_;
  Ints shape_;
  std::int64_t size_;
  std::shared_ptr<const std::byte> data_;
};

bool is_uniform(const Array& array);  // Whether all its elements have the same bits.

// The shortest text that reads back as the same element: "0.1", "3", "-inf", "nan", "true". A string is in quotes.
std::string element_to_string(const Array& array, std::int64_t index);

}  // namespace ingot
