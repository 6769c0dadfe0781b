#include "codegen/kernel/byte_tables.h"

#include <algorithm>
#include <ranges>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/builder.h"
#include "compiler/primitives/scalar.h"

namespace ingot::codegen {
namespace {

constexpr std::size_t kMostMaps = 48;

bool is_number(Value value) { return value.constant() != nullptr && value.constant()->size() == 1; }

// The maps are in reverse order.
Array evaluate_all(Value source, const std::vector<const Node*>& maps) {
  Builder builder("table");
  std::unordered_map<Value, Value> copies = {
      {source, builder.constant(Array::from_integers(DType::u8, {256}, identity_permutation(256)))}};
  for (const Node* node : std::views::reverse(maps)) {
    const Values inputs = mapped(node->inputs, [&](Value input) {
      return is_number(input) ? builder.constant(input.constant()->reshaped({})) : copies.at(input);
    });
    copies[node->output()] = builder.add(Op::map, inputs, node->attributes);
  }
  return evaluate_constant(copies.at(maps[0]->output())).value();
}

}  // namespace

std::optional<ByteTable> find_byte_table(Value bytes, const std::unordered_map<const Node*, int>& positions) {
  if (bytes.dtype() != DType::u8) return std::nullopt;
  const auto position = [&](Value value) { return positions.contains(value.node()) ? positions.at(value.node()) : -1; };
  std::vector<const Node*> maps;
  bool is_expensive = false;
  // Going back through the latest value first, all paths meet at a value as soon as it is the only one left.
  for (Values pending = {bytes}; !pending.empty() && maps.size() < kMostMaps;) {
    if (is_expensive && pending.size() == 1 && pending[0].dtype() == DType::u8 && pending[0].shape() == bytes.shape())
      return ByteTable{pending[0], evaluate_all(pending[0], maps)};
    const auto latest = std::ranges::max_element(pending, {}, position);
    const Node* node = position(*latest) >= 0 ? latest->node_if(Op::map) : nullptr;
    if (node == nullptr) break;
    pending.erase(latest);
    maps.push_back(node);
    is_expensive = is_expensive || scalar_function(node->function()).expensive;
    for (const Value input : node->inputs) {
      if (!is_number(input) && std::ranges::count(pending, input) == 0) pending.push_back(input);
    }
  }
  return std::nullopt;
}

}  // namespace ingot::codegen
