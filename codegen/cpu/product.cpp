#include "codegen/cpu/product.h"

#include <utility>

#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// Whether the value is a view, of fixed sizes, of something from before the loop.
bool is_invariant(Value value, const ValueSet& varying) {
  for (; varying.contains(value); value = value.node()->inputs[0]) {
    if (value.node() == nullptr || trait_of(*value.node()) != Trait::view || has_symbolic_attribute(*value.node()))
      return false;
  }
  return is_static(value.shape()) && value.constant() == nullptr;
}

// Each of these says whether tiles suit the product.
bool prepare_dot(Product& product) {
  const Value right = product.node->inputs[1];
  if (right.constant() != nullptr &&
      element_count(right.shape()) == product.batches * product.length * product.columns) {
    product.packing = {product.layout(), product.batches.value(), product.length.value(), 1, product.columns.value()};
  }
  // Packing at run time pays only if each packed element is used more than once.
  return product.columns != 1 && (product.rows != 1 || product.packing || product.is_invariant);
}

bool prepare_conv(Product& product) {
  const Node& node = *product.node;
  const Dim& outputs = node.output().shape().back();
  if (is_depthwise(node)) {
    const auto position = [=](const Dim&, const Dim& row, const Dim& column) { return row * outputs + column; };
    product = {{.rows = product.rows, .columns = outputs, .result_position = position, .node = &node}, product.tiles};
    return true;
  }
  if (node.inputs[1].constant() != nullptr)
    product.packing = {product.layout(), 1, product.depth().value(), product.batches.value(), product.columns.value()};
  if (product.batches == 1 && !has_gaps(node, static_cast<int>(product.taps.size()) - 1) &&
      node.as<op::Conv>().dilations.back() == 1 && product.taps.back() > 1) {
    // A whole row of the window lies together in memory.
    product.length = product.length * std::exchange(product.taps.back(), 1);
    product.contiguous_axes = 2;
  }
  return product.columns != 1 && element_count(product.taps) <= kMostSegments;
}

}  // namespace

std::optional<Product> find_product(const Node& kernel, const GenerateOptions& options, const ValueSet* varying) {
  std::optional<Matrices> matrices = find_matrices(kernel);
  if (!matrices) return std::nullopt;
  const Node& node = *matrices->node;
  std::optional<Product> product = Product{
      std::move(*matrices),
      tiles_for(options.target, computed_dtype(node.inputs[0].dtype()), computed_dtype(node.inputs[1].dtype()))};
  product->is_invariant =
      varying != nullptr && is_invariant(node.inputs[1], *varying) && product->batches.is_constant();
  if (!(node.op == Op::dot ? prepare_dot(*product) : prepare_conv(*product))) return std::nullopt;
  if (is_depthwise(node)) {
    const std::optional<Depthwise> plan = plan_depthwise(node);
    if (!plan) return std::nullopt;
    product->routine = *plan;
  } else if (multiplies_bytes(node)) {
    product->routine = Bytes{options.target.is_portable()};
  } else if (const std::optional<Thin> thin = plan_thin(node)) {
    product->routine = *thin;
  } else if (const std::optional<Winograd> winograd =
                 options.winograd ? plan_winograd(node, product->layout().width) : std::nullopt) {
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
