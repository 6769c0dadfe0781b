#include "compiler/ir/primitive.h"

#include <algorithm>

#include "compiler/primitives/family.h"

namespace ingot {

std::span<const Primitive> all_primitives() {
  static const std::vector<Primitive> table = [] {
    using namespace primitives;
    std::vector<Primitive> all;
    for (const auto family : {sources, maps, movements, indexing, reductions, transforms, suppression, forests,
                              string_functions, factorisations, contractions, control}) {
      for (Primitive& member : family()) all.push_back(std::move(member));
    }
    std::sort(all.begin(), all.end(), [](const Primitive& a, const Primitive& b) { return a.op < b.op; });
    for (std::size_t i = 0; i < all.size(); ++i) INGOT_ASSERT(all[i].op == static_cast<Op>(i));
    return all;
  }();
  return table;
}

const Primitive& primitive(Op op) { return all_primitives()[static_cast<std::size_t>(op)]; }

bool multiplies_bytes(const Node& node) {
  return (node.op == Op::dot || node.op == Op::conv) && node.inputs.size() == 2 &&
         node.inputs[0].dtype() == DType::u8 && node.inputs[1].dtype() == DType::i8;
}

std::string operator_name(const Node& node) {
  if (multiplies_bytes(node)) return "integer_" + std::string(primitive(node.op).name);
  return std::string(node.op == Op::map ? name_of(node.function()) : primitive(node.op).name);
}

Attributes written_attributes(const Node& node) {
  Attributes attributes = node.attributes;
  if (node.op == Op::map) attributes.erase("function");
  if (node.op == Op::conv && !multiplies_bytes(node)) attributes.erase("fill");
  return attributes;
}

Dim window_count(const Dim& size, const Dim& window, std::int64_t stride, std::int64_t dilation, const Dim& padding) {
  return max(floor_divide(size + padding - (window - 1) * dilation - 1, stride) + 1, 0);
}

Dim count_flops(const Node& node) {
  Dim total = primitive(node.op).flops != nullptr ? primitive(node.op).flops(node) : 0;
  for (const Block& region : node.regions) {
    for (const auto& inner : region.nodes) total = total + count_flops(*inner);
  }
  return total;
}

}  // namespace ingot
