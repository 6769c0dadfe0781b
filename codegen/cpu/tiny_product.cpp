#include "codegen/cpu/tiny_product.h"

#include <algorithm>

#include "codegen/kernel/elements.h"

namespace ingot::codegen {
namespace {

// Past the first, packing pays. The second keeps an operand in L2.
constexpr std::int64_t kLongestSingleSide = 16, kLongestDoubleSide = 128;

Dim matrices_in(Value x) { return element_count(Shape(x.shape().begin(), x.shape().end() - 2)); }

// The matrix that this one is the transpose of, if it is.
Value turned_from(Value x) {
  const Node* transpose = x.node_if(Op::transpose);
  return transpose != nullptr && transpose->as<op::Transpose>().axes == Ints{1, 0} ? transpose->inputs[0] : Value();
}

bool is_tiny(const Node& dot, const std::optional<Product>& tiled) {
  const Value y = dot.output();
  const bool is_single = y.dtype() == DType::f32 && tiled && !tiled->packing && !tiled->is_prepared();
  const auto fits = [&](const Dim& side) {
    return side.is_constant() && side.value() > 0 &&
           side.value() <= (is_single ? kLongestSingleSide : kLongestDoubleSide);
  };
  const auto is_whole_or_shared = [&](Value x) { return matrices_in(x) == 1 || matrices_in(x) == matrices_in(y); };
  return (is_single || y.dtype() == DType::f64) && fits(y.shape().end()[-2]) && fits(y.shape().back()) &&
         fits(dot.inputs[0].shape().back()) && y.shape().back() != 1 && matrices_in(y) != 0 &&
         std::ranges::all_of(dot.inputs, is_whole_or_shared);
}

}  // namespace

std::optional<Kernel> lower_tiny_product(const Node& kernel, const std::optional<Product>& tiled) {
  const Block& region = kernel.regions[0];
  const auto found = std::ranges::find(region.nodes, Op::dot, &Node::op);
  if (kernel.as<op::Kernel>().stage != "contraction" || found == region.nodes.end() || !is_tiny(**found, tiled))
    return std::nullopt;
  const Value root = region.results[0], y = (*found)->output(), left = (*found)->inputs[0], right = (*found)->inputs[1];
  const Dim &rows = y.shape().end()[-2], &depth = left.shape().back(), &columns = y.shape().back();
  Emitter emitter;
  Elements elements(emitter, region);
  const std::string sums = root == y ? Emitter::kOutput : emitter.scratch(y.type());
  const Value turned = turned_from(left);
  const bool is_turned = turned && elements.dense_source(turned);
  Invoke call{"kernels/tiny_product",
              "multiply_tiny",
              {{"Rows", rows},
               {"Depth", depth},
               {"Columns", columns},
               {"RowStep", is_turned ? 1 : depth},
               {"DepthStep", is_turned ? rows : 1}},
              {{"count", matrices_in(y)},
               {"left_step", matrices_in(left) == 1 ? 0 : rows * depth},
               {"right_step", matrices_in(right) == 1 ? 0 : depth * columns},
               {"left", elements.dense_buffer(is_turned ? turned : left)},
               {"right", elements.dense_buffer(right)},
               {"sums", sums}}};
  emitter.root()->add(std::move(call));
  // Fusion leaves only maps and reshapes after a contraction, so the root has its elements in the same order.
  elements.for_each_index(root == y ? Shape{0} : root.shape(), [&](Scope* scope, const Shape& index) {
    const Dim position = flatten(index, root.shape());
    elements.supply(y, emitter.load(sums, y.dtype(), position, scope));
    emitter.store(scope, Emitter::kOutput, root.dtype(), position, elements.at(root, index));
  });
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
