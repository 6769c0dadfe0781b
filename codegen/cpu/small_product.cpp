#include "codegen/cpu/small_product.h"

#include <algorithm>

#include "codegen/kernel/short_indices.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

bool is_in_memory(Value value, const Block& region) {
  const auto is_inside = [&] {
    return std::ranges::any_of(region.nodes, [&](const auto& node) { return node.get() == value.node(); });
  };
  while (is_inside() && value.node()->op == Op::reshape) value = value.node()->inputs[0];
  return !is_inside();
}

// Its channels are one product, whose segments are pixels.
void take_channels_together(Product& product) {
  const Dim channels = std::exchange(product.batches, 1);
  product.columns = product.length = channels;
  product.result_position = [=](const Dim&, const Dim& row, const Dim& column) { return row * channels + column; };
  product.routine = Small{.is_depthwise = true};
}

}  // namespace

std::optional<Product> find_small_product(const Node& kernel, const Target& target) {
  const std::optional<Matrices> matrices = find_matrices(kernel);
  if (!matrices) return std::nullopt;
  const Node& node = *matrices->node;
  const Value left = node.inputs[0], right = node.inputs[1];
  Product product{*matrices, tiles_for(target, left.dtype(), right.dtype())};
  std::tie(product.left, product.right, product.routine) = std::tuple(left, right, Small{});
  if (product.tiles.empty() || !is_short_index(element_count(right.shape())) || !is_static(right.shape()) ||
      !is_in_memory(right, kernel.regions[0]) ||
      element_count(right.shape()) != product.batches * product.depth() * product.columns) {
    return std::nullopt;
  }
  const bool is_conv = node.op == Op::conv;
  if (is_conv && product.batches != 1 && product.length * product.columns == 1) {
    if (element_count(product.taps) > kMostSegments) return std::nullopt;  // Its taps are on the stack.
    take_channels_together(product);
  } else {
    if (multiplies_bytes(node)) {
      if (right.constant() == nullptr) return std::nullopt;
      const std::int64_t batches = product.batches.value();
      product.packing = {product.layout(), is_conv ? 1 : batches, product.depth().value(), is_conv ? batches : 1,
                         product.columns.value()};
    }
    if (is_conv) join_last_taps(product);
  }
  return product;
}

}  // namespace ingot::codegen
