#include "codegen/kernel/matrices.h"

#include <algorithm>

#include "codegen/kernel/elements.h"
#include "codegen/kernel/straight_line.h"
#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

Matrices describe_dot(const Node& node) {
  const Shape& shape = node.output().shape();
  const Value right = node.inputs[1];
  // Leading axes along which the right operand repeats are more rows.
  std::ptrdiff_t split = right.rank() - 2;
  while (split > 0 && right.shape()[split - 1] == 1) --split;
  const Shape batch_shape(shape.begin(), shape.begin() + split), row_shape(shape.begin() + split, shape.end() - 1);
  Matrices product{element_count(batch_shape), element_count(row_shape), shape.back(), node.inputs[0].shape().back()};
  const auto index = [=](const Dim& batch, const Shape& row, const Dim& column) {
    return concatenated(concatenated(unflatten(batch, batch_shape), row), {column});
  };
  product.row_shape = row_shape;
  product.left_index = [=, &node](const Dim& batch, const Shape& row, const Shape&, Matrices::Bounds&) {
    return dot_indices(node, index(batch, row, 0), 0).first;
  };
  product.right_index = [=, &node](const Dim& batch, const Dim& k, const Dim& column) {
    return dot_indices(node, index(batch, Shape(row_shape.size()), column), k).second;
  };
  product.result_position = [rows = product.rows, columns = product.columns](const Dim& batch, const Dim& row,
                                                                             const Dim& column) {
    return (batch * rows + row) * columns + column;
  };
  return product;
}

Matrices describe_conv(const Node& node) {
  const Value x = node.inputs[0], w = node.inputs[1];
  const auto conv = node.as<op::Conv>();
  const Ints filter = evaluate(w.shape());
  const int axes = x.rank() - 2;
  const std::int64_t groups = conv.groups, channels = filter[axes], outputs = filter.back();
  const Shape row_shape(node.output().shape().begin(), node.output().shape().end() - 1);

  Matrices product{groups, element_count(row_shape), outputs / groups, channels,
                   Ints(filter.begin(), filter.begin() + axes)};
  for (int axis = 0; axis < axes; ++axis) product.padded = product.padded || has_gaps(node, axis);

  product.row_shape = row_shape;
  product.left_index = [=, &node](const Dim& batch, Shape index, const Shape& tap, Matrices::Bounds& bounds) {
    const auto& [strides, dilations, spread, before, after, _, fill] = conv;
    for (int axis = 0; axis < axes; ++axis) {
      const Dim at = index[axis + 1] * strides[axis] + tap[axis] * dilations[axis] - before[axis];
      index[axis + 1] = floor_divide(at, spread[axis]);
      if (has_gaps(node, axis)) bounds.emplace_back(index[axis + 1], x.shape()[axis + 1]);
      if (spread[axis] > 1) bounds.emplace_back(modulo(at, spread[axis]), 1);
    }
    return concatenated(index, {batch * channels});
  };
  const Dim columns = product.columns;
  product.right_index = [=](const Dim& batch, const Dim& k, const Dim& column) {
    return concatenated(unflatten(k, Shape(w.shape().begin(), w.shape().end() - 1)), {batch * columns + column});
  };
  product.result_position = [=](const Dim& batch, const Dim& row, const Dim& column) {
    return row * outputs + batch * columns + column;
  };
  return product;
}

}  // namespace

bool has_gaps(const Node& node, int axis) {
  const auto conv = node.as<op::Conv>();
  return conv.before[axis].high() > 0 || conv.after[axis].high() > 0 || conv.input_dilations[axis] > 1;
}

std::optional<Matrices> find_matrices(const Node& kernel) {
  const Block& region = kernel.regions[0];
  const auto found = std::find_if(region.nodes.begin(), region.nodes.end(),
                                  [](const auto& node) { return trait_of(*node) == Trait::contraction; });
  if (found == region.nodes.end() || is_straight_line(kernel)) return std::nullopt;
  const Node& node = **found;
  if (computed_dtype(node.output().dtype()) != DType::f32 && !multiplies_bytes(node)) return std::nullopt;
  for (const Value value : {node.output(), node.inputs[0], node.inputs[1]}) {
    if (element_count(value.shape()) == 0) return std::nullopt;
  }
  if (node.op == Op::conv && !is_static(node.inputs[1].shape())) return std::nullopt;
  Matrices matrices = node.op == Op::dot ? describe_dot(node) : describe_conv(node);
  matrices.node = &node;
  const Value left = widened_from(node.inputs[0]), right = widened_from(node.inputs[1]);
  matrices.left = left && right && left.dtype() == right.dtype() ? left : node.inputs[0];
  matrices.right = right ? right : node.inputs[1];
  return matrices;
}

}  // namespace ingot::codegen
