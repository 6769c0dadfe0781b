// A matmul or a convolution as products of matrices, which is how the tiles of every target see it.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// `batches` products of [rows, segments * length] by [segments * length, columns].
struct Matrices {
  Dim batches = 1;
  Dim rows;
  Dim columns;
  Dim length;
  Ints taps;  // The segments, as the sizes of a convolution's window.
  bool padded = false;

  // The left operand's index at the start of a segment, and the Dims that must each be below a size for it to exist.
  using Bounds = std::vector<std::pair<Dim, Dim>>;
  std::function<Shape(const Dim& batch, const Shape& row, const Shape& tap, Bounds&)> left_index;
  Shape row_shape;  // What the rows are numbered over.
  std::function<Shape(const Dim& batch, const Dim& k, const Dim& column)> right_index;
  std::function<Dim(const Dim& batch, const Dim& row, const Dim& column)> result_position;
  const Node* node = nullptr;
  // Its operands. Where a cast widens the right one from 16 bits, they are taken from before such casts.
  Value left, right;

  Dim depth() const { return element_count(taps) * length; }
  std::int64_t fill() const { return node->op == Op::conv ? node->as<op::Conv>().fill : 0; }
};

// Nothing unless the kernel has a contraction of bytes or computed in f32, which is not empty, and has a window of
// fixed size.
std::optional<Matrices> find_matrices(const Node& kernel);

// Whether some taps along a spatial axis of a convolution fall on padding, or between elements.
bool has_gaps(const Node& node, int axis);

}  // namespace ingot::codegen
