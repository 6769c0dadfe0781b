// NumPy's x[...] and x[...] = v.
#pragma once

#include "compiler/analysis/intervals.h"
#include "compiler/ir/builder.h"

namespace ingot::ops {

// One comma-separated item of a subscript. Integers are Values of any integer type, and what Value::known() says of
// them is used, so a literal or a size costs nothing at run time.
struct Index {
  enum class Kind : std::uint8_t { value, slice, new_axis, ellipsis };

  Kind kind = Kind::slice;
  Value value;                          // An integer scalar, an integer tensor or a bool mask.
  Value start, stop, step;              // Integer scalars, each null if left out.
  std::optional<Interval> starts = {};  // Of `start`, if the caller knows more than Value::known() says.

  static Index at(Value value) { return {Kind::value, value}; }
  static Index slice(Value start = {}, Value stop = {}, Value step = {}) {
    return {Kind::slice, {}, start, stop, step};
  }
  static Index new_axis() { return {Kind::new_axis}; }
  static Index ellipsis() { return {Kind::ellipsis}; }
};

// Slices are clipped to the axis, as in NumPy, with one exception: x[i:i + 1] with a run-time i has the fixed length 1,
// and fails the call where it would be empty. x[i:i + 3] has a fixed length if Index::starts shows that it fits.
// A size that depends on data gets a new symbol named after `size_hint`.
Value subscript(Builder& builder, Value x, const std::vector<Index>& indices, const std::string& size_hint = "found");

// x with `update`, broadcast, in the places that the same subscript would read.
Value assign_subscript(Builder& builder, Value x, const std::vector<Index>& indices, Value update);

// x[start:stop:step] along one axis, where a bound is null if left out.
Value slice_axis(Builder& builder, Value x, std::int64_t axis, Value start, Value stop, std::int64_t step,
                 const std::string& size_hint = "length");

// TensorFlow's form of a subscript: three vectors, and masks with a bit for each of their places.
struct SliceMasks {
  std::int64_t no_start, no_stop, ellipsis, new_axis, one_element;
  bool stop_is_length = false;
};
std::vector<Index> masked_indices(Builder& builder, Value starts, Value stops, const Ints& steps,
                                  const SliceMasks& masks);

}  // namespace ingot::ops
