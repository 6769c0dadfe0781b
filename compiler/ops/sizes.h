// Exporters compute sizes in i32 and in reals, as in floor(float(height) * 0.5). This follows such arithmetic back to
// Dims, so that a size does not seem to depend on data.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// The elements of a small integer tensor, if constants and sizes settle them. Where sizes could be large enough for the
// arithmetic as written to round or wrap, it adds a check that fails a call in which that has changed an element.
std::optional<Shape> exact_sizes(Builder& builder, Value x);

// Whether no element depends on data, though some may be known only within bounds.
bool follows_from_sizes(Value x);

// A cast, whose result is known as sizes if that can be so.
Value cast_keeping_sizes(Builder& builder, Value x, DType dtype);

// As Builder::to_size. A size that follows from others only through rounding, such as floor(float(n) * 0.3), is
// computed at run time, within a capacity that follows from them too.
Dim to_size(Builder& builder, Value scalar, const std::string& hint, std::optional<Dim> capacity = {});

}  // namespace ingot::ops
