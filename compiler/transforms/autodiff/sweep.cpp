#include "compiler/transforms/autodiff/sweep.h"

#include <algorithm>

#include "compiler/ir/primitive.h"
#include "compiler/primitives/backward.h"

namespace ingot::autodiff {
namespace {

class RuleContext final : public Backward {
 public:
  RuleContext(Sweep& sweep, const Node& node, Value cotangent)
      : Backward(sweep.builder, node, cotangent), sweep_(sweep) {}

  bool wants(std::size_t input) const override { return sweep_.activity.is_active(node.inputs[input]); }
  void give(std::size_t input, Value share) override { sweep_.give(node.inputs[input], share); }
  void give_stretch(std::size_t input, int axis, const Dim& start, Value share) override {
    sweep_.give_stretch(node.inputs[input], axis, start, share);
  }
  void give_product(std::size_t input, Value a, Value b) override { sweep_.give_product(node.inputs[input], a, b); }
  Value take(std::size_t input) override { return sweep_.take_or_zeros(node.inputs[input]); }

 private:
  Sweep& sweep_;
};

}  // namespace

void Sweep::give(Value value, Value share) {
  if (!activity.is_active(value)) return;
  share = backward::reshaped(builder, share, value.shape());
  Value& whole = shares_[activity.key_of(value)].whole;
  whole = whole ? builder.map(Fn::add, {whole, share}) : share;
}

void Sweep::give_stretch(Value value, int axis, const Dim& start, Value share) {
  if (activity.is_active(value)) shares_[activity.key_of(value)].stretches.push_back({axis, start, share});
}

void Sweep::give_product(Value value, Value a, Value b) {
  if (!defer_product || !defer_product(value, a, b)) give(value, backward::transposed_product(builder, a, b));
}

// Takes the stretches in runs that provably follow one another, and makes each run one concatenation.
void Sweep::add_stretches(Value key, std::vector<Stretch> stretches) {
  std::ranges::stable_sort(stretches, {}, [](const Stretch& each) { return std::pair(each.axis, each.start.low()); });
  for (auto stretch = stretches.begin(); stretch != stretches.end();) {
    const int axis = stretch->axis;
    Values pieces;
    Dim end = 0;
    const auto fill_to = [&](const Dim& position) {
      Type gap = key.type();
      gap.shape[axis] = position - end;
      if (position != end) pieces.push_back(backward::filled(builder, gap, 0));
    };
    do {
      fill_to(stretch->start);
      pieces.push_back(stretch->share);
      end = stretch->start + stretch->share.shape()[axis];
      ++stretch;
    } while (stretch != stretches.end() && stretch->axis == axis && provably_less_equal(end, stretch->start));
    fill_to(key.shape()[axis]);
    give(key, builder.add(op::Concat{axis}, pieces));
  }
}

Value Sweep::sum(Value value) {
  const Value key = activity.key_of(value);
  Shares* shares = shares_.find(key);
  if (shares == nullptr) return {};
  add_stretches(key, std::exchange(shares->stretches, {}));
  return shares->whole;
}

Value Sweep::take(Value value) {
  return sum(value) ? std::exchange(shares_[activity.key_of(value)].whole, {}) : Value();
}

Value Sweep::take_or_zeros(Value value) {
  const Value taken = take(value);
  return taken ? taken : backward::filled(builder, value.type(), 0);
}

void Sweep::visit(Node& node, Block& home) {
  builder.set_location(node.location);
  if (node.op == Op::if_) return sweep_branches(*this, node, home);
  if (node.op == Op::while_) return sweep_loop(*this, node, home);
  if (node.op == Op::write) {
    const Value variable = activity.variable(node.variable());
    if (const Value cotangent = variable ? take(variable) : Value()) give(node.inputs[0], cotangent);
    return;
  }
  const Value cotangent = node.outputs.size() == 1 && node.op != Op::constant ? sum(node.output()) : Value();
  if (!cotangent) return;
  if (node.op == Op::read) return give(activity.variable(node.variable()), cotangent);
  if (node.op == Op::kernel) {
    throw Error("a fused kernel cannot be differentiated", "differentiate the graph as it was before the passes",
                node.location);
  }
  // It may be an input itself, whose cotangent goes no further.
  if (std::ranges::none_of(node.inputs, [&](Value input) { return activity.is_active(input); })) return;
  INGOT_ASSERT(primitive(node.op).gradient != nullptr);
  RuleContext context(*this, node, cotangent);
  primitive(node.op).gradient(context);
}

// A loop or a branch gains nodes before it as it is visited, so the positions are not to be trusted.
void Sweep::visit_all(Block& block) {
  const auto nodes = mapped(block.nodes, [](const auto& node) { return node.get(); });
  std::for_each(nodes.rbegin(), nodes.rend(), [&](Node* node) { visit(*node, block); });
}

}  // namespace ingot::autodiff
