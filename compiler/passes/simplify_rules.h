// The rules of the simplify pass, and what they build their replacements with.
#pragma once

#include <span>

#include "compiler/ir/builder.h"

namespace ingot {

using RuleObserver = std::function<void(std::string_view rule)>;

// Adds nodes and simplifies each as it is added, so a rule can count on its node's inputs being simplified already.
class Simplifier {
 public:
  Simplifier(Builder& builder, const RuleObserver& observe) : builder_(builder), observe_(observe) {}

  Builder& builder() { return builder_; }
  Value add(Op op, Values inputs, Attributes attributes);
  template <op::View T>
  Value add(T view, Values inputs) {
    return add(T::kOp, std::move(inputs), view.fields().written());
  }
  Value map(Fn function, Values inputs) { return add(op::Map{function}, std::move(inputs)); }
  Value reshape(Value x, const Shape& shape) { return add(op::Reshape{shape}, {x}); }
  Value transpose(Value x, const Ints& axes) { return add(op::Transpose{axes}, {x}); }
  Value slice(Value x, const Shape& starts, const Shape& shape, const Ints& steps);
  Value broadcast(Value x, const Shape& shape);  // x may also be a scalar.

  // Whether the value is a constant whose elements, of which there is at least one, all have the same bits.
  bool is_uniform(Value value);

 private:
  Builder& builder_;
  const RuleObserver& observe_;
  int depth_ = 0;
  std::unordered_map<Value, bool> uniform_;
};

struct SimplifyRule {
  std::string_view name;
  std::optional<Op> op;  // Absent for a rule that looks at every node.
  // A value to use in place of the node's only output, or null.
  Value (*apply)(Simplifier& simplifier, const Node& node);
};

std::span<const SimplifyRule> view_rules();
std::span<const SimplifyRule> map_rules();

// For tests: the name of every rule, and the pass with a report of each rule that fires.
std::vector<std::string_view> simplify_rule_names();
Graph simplify_observed(Graph graph, const RuleObserver& observe);

}  // namespace ingot
