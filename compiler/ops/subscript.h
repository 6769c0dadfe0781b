// NumPy's x[...] and x[...] = v.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// One comma-separated item of a subscript. Integers are Values of any integer type, and what Value::known() says of
// them is used, so a literal or a size costs nothing at run time.
struct Index {
  enum class Kind : std::uint8_t { value, slice, new_axis, ellipsis };

  Kind kind = Kind::slice;
  Value value;              // An integer scalar, an integer tensor or a bool mask.
  Value start, stop, step;  // Integer scalars, each null if left out. The step must be a known constant.

  static Index at(Value value) { return {Kind::value, value}; }
  static Index slice(Value start = {}, Value stop = {}, Value step = {}) {
    return {Kind::slice, {}, start, stop, step};
  }
  static Index new_axis() { return {Kind::new_axis}; }
  static Index ellipsis() { return {Kind::ellipsis}; }
};

// Slices are clipped to the axis, as in NumPy, with one exception: where the bounds are only known at run time but
// their difference is fixed, as in x[i:i + 3], the length stays static and the call fails if the slice does not fit.
// A size that depends on data gets a new symbol named after `size_hint`.
Value subscript(Builder& builder, Value x, const std::vector<Index>& indices, const std::string& size_hint = "found");

// x with `update`, broadcast, in the places that the same subscript would read.
Value assign_subscript(Builder& builder, Value x, const std::vector<Index>& indices, Value update);

// x[start:stop:step] along one axis, where a bound is null if left out. Here the exception above holds only for
// x[i:i + 1], since a longer slice may well be meant to be cut short at the end.
Value slice_axis(Builder& builder, Value x, std::int64_t axis, Value start, Value stop, std::int64_t step,
                 const std::string& size_hint = "length");

}  // namespace ingot::ops
