#include "codegen/cpu/product.h"

#include <algorithm>

#include "codegen/kernel/elements.h"
#include "compiler/primitives/primitive.h"

namespace ingot::codegen {
namespace {

// As in runtime/contraction.h.
constexpr std::int64_t kMostSegments = 128;

std::optional<Product> describe_dot(const Node& node) {
  const Shape& shape = node.output().shape();
  const Value right = node.inputs[1];
  // Leading axes along which the right operand repeats are more rows.
  std::ptrdiff_t split = right.rank() - 2;
  while (split > 0 && right.shape()[split - 1] == 1) --split;
  const Shape batch_shape(shape.begin(), shape.begin() + split), row_shape(shape.begin() + split, shape.end() - 1);
  Product product{element_count(batch_shape), element_count(row_shape), shape.back(), node.inputs[0].shape().back()};
  if (right.constant() != nullptr &&
      element_count(right.shape()) == product.batches * product.length * product.columns) {
    product.packing = {product.batches.value(), product.length.value(), 1, product.columns.value()};
  }
  // Packing at run time pays only if each packed element is used more than once.
  if (product.columns == 1 || (product.rows == 1 && !product.packing)) return std::nullopt;
  const auto index = [=](const Dim& batch, const Shape& row, const Dim& column) {
    return concatenated(concatenated(unflatten(batch, batch_shape), row), {column});
  };
  product.row_shape = row_shape;
  product.left_index = [=, &node](const Dim& batch, const Shape& row, const Shape&, Product::Bounds&) {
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

std::optional<Product> describe_conv(const Node& node) {
  const Value x = node.inputs[0], w = node.inputs[1];
  if (!is_static(w.shape())) return std::nullopt;
  const Attributes& attributes = node.attributes;
  const Ints strides = attributes.integers("strides"), dilations = attributes.integers("dilations"),
             spread = attributes.integers("input_dilations");
  const Shape before = attributes.dims("before"), after = attributes.dims("after");
  const Ints filter = evaluate(w.shape());
  const int axes = x.rank() - 2;
  const std::int64_t groups = attributes.integer("groups"), channels = filter[axes], outputs = filter.back();
  const Shape row_shape(node.output().shape().begin(), node.output().shape().end() - 1);
  const auto has_gaps = [=](int axis) { return before[axis].high() > 0 || after[axis].high() > 0 || spread[axis] > 1; };

  Product product{groups, element_count(row_shape), outputs / groups, channels,
                  Ints(filter.begin(), filter.begin() + axes)};
  if (is_depthwise(node))
    return Product{
        .rows = product.rows,
        .columns = outputs,
        .result_position = [=](const Dim&, const Dim& row, const Dim& column) { return row * outputs + column; }};
  if (w.constant() != nullptr) {
    product.packing = {1, element_count(filter) / outputs, groups, outputs / groups};
  }
  if (groups == 1 && !has_gaps(axes - 1) && dilations.back() == 1 && product.taps.back() > 1) {
    // A whole row of the window lies together in memory.
    product.length = channels * std::exchange(product.taps.back(), 1);
    product.contiguous_axes = 2;
  }
  if (product.columns == 1 || element_count(product.taps) > kMostSegments) return std::nullopt;
  for (int axis = 0; axis < axes; ++axis) product.padded = product.padded || has_gaps(axis);

  product.row_shape = row_shape;
  product.left_index = [=](const Dim& batch, Shape index, const Shape& tap, Product::Bounds& bounds) {
    for (int axis = 0; axis < axes; ++axis) {
      const Dim at = index[axis + 1] * strides[axis] + tap[axis] * dilations[axis] - before[axis];
      index[axis + 1] = floor_divide(at, spread[axis]);
      if (has_gaps(axis)) bounds.emplace_back(index[axis + 1], x.shape()[axis + 1]);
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

std::optional<Product> find_product(const Node& kernel, const GenerateOptions& options) {
  const Block& region = kernel.regions[0];
  const auto found = std::find_if(region.nodes.begin(), region.nodes.end(),
                                  [](const auto& node) { return trait_of(*node) == Trait::contraction; });
  if (found == region.nodes.end()) return std::nullopt;
  const Node& node = **found;
  if (computed_dtype(node.output().dtype()) != DType::f32) return std::nullopt;
  for (const Value value : {node.output(), node.inputs[0], node.inputs[1]}) {
    if (element_count(value.shape()) == 0) return std::nullopt;
  }
  std::optional<Product> product = node.op == Op::dot ? describe_dot(node) : describe_conv(node);
  if (!product) return std::nullopt;
  product->node = &node;
  if (is_depthwise(node)) {
    const std::optional<Depthwise> plan = plan_depthwise(node);
    if (!plan) return std::nullopt;
    product->routine = *plan;
  } else if (const std::optional<Thin> thin = plan_thin(node)) {
    product->routine = *thin;
  } else if (const std::optional<Winograd> winograd = options.winograd ? plan_winograd(node) : std::nullopt) {
    product->routine = *winograd;
  }
  return product;
}

std::optional<RowCut> cut_rows(const Product& product, const Dim& items, const Dim& lines) {
  const Dim batches = product.node->op == Op::dot ? product.batches : 1;
  if (batches == items && product.rows == lines) return RowCut{1, 1};
  const Shape& shape = product.row_shape;
  for (auto axis = shape.begin(); axis != shape.end(); ++axis) {
    const Dim before = element_count(Shape(shape.begin(), axis));
    if (batches * before == items && *axis == lines) return RowCut{before, element_count(Shape(axis + 1, shape.end()))};
  }
  return std::nullopt;
}

}  // namespace ingot::codegen
