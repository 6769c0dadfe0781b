// A plain node's tangent is computed from its own inputs and result. A loop's or a branch's needs what is inside it, so
// that is run again, without its effects, beside its tangents.
#include "compiler/transforms/autodiff/tangents.h"

#include <algorithm>

#include "compiler/analysis/dependence.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/primitives/backward.h"
#include "compiler/primitives/forward.h"
#include "compiler/transforms/autodiff/activity.h"
#include "compiler/transforms/autodiff/pure_copy.h"
#include "compiler/transforms/autodiff/residuals.h"

namespace ingot {
namespace {

bool carries_tangent(const Node& node) {
  return is_float(node.output().dtype()) && node.output().map_if(Fn::stop_gradient) == nullptr &&
         node.output().map_if(Fn::bitcast) == nullptr;
}

class ForwardSweep {
 public:
  ForwardSweep(Builder& builder, const autodiff::Activity& activity) : builder_(builder), activity_(activity) {}

  Value& tangent(Value value) { return tangents_[activity_.key_of(value)]; }
  Value& of_variable(const std::string& name) { return variables_[name]; }
  Value tangent_or_zeros(Value value) {
    return tangent(value) ? tangent(value) : backward::filled(builder_, value.type(), 0);
  }

  void visit(Node& node, Block& home) {
    builder_.set_location(node.location);
    if (node.op == Op::write) {
      of_variable(node.variable()) = tangent(node.inputs[0]);
    } else if (node.op == Op::read) {
      tangent(node.output()) = of_variable(node.variable());
    } else if (!node.regions.empty()) {
      run_again(node, home);
    } else if (node.outputs.size() == 1 && activity_.is_active(node.output())) {
      differentiate(node);
    }
  }

 private:
  void differentiate(const Node& node) {
    const Values given = mapped(node.inputs, [&](Value input) { return tangent(input); });
    if (given == Values(given.size()) || !carries_tangent(node)) return;
    const Value result = primitive(node.op).tangent({builder_, node, given});
    if (result) tangent(node.output()) = backward::reshaped(builder_, result, node.output().shape());
  }

  // The variables that the node reads or writes, with their types.
  static std::map<std::string, Type> variables_in(const Node& node) {
    std::map<std::string, Type> types;
    const auto refuse_writes_in_condition = [](const Node& loop) {
      if (loop.op != Op::while_ || !any_node(loop.regions[0], Op::write)) return;
      throw Error("the derivative passes through a loop whose condition writes a variable",
                  "move the write into the loop's body", loop.location);
    };
    refuse_writes_in_condition(node);
    for (const Block& region : node.regions) {
      for_each_node(region, [&](const Node& inner) {
        refuse_writes_in_condition(inner);
        if (inner.op == Op::read) types[inner.variable()] = inner.output().type();
        if (inner.op == Op::write) types[inner.variable()] = inner.inputs[0].type();
      });
    }
    return types;
  }

  void run_again(Node& node, Block& home) {
    const Names written = written_variables(node);
    const auto is_active = [&](Value value) { return activity_.is_active(value); };
    if (std::ranges::none_of(node.outputs, is_active) &&
        std::ranges::none_of(written, [&](const std::string& name) { return is_active(activity_.variable(name)); }))
      return;
    if (node.op == Op::kernel) {
      throw Error("a fused kernel cannot be differentiated", "differentiate the graph as it was before the passes",
                  node.location);
    }
    std::map<std::string, Value> held;
    for (const auto& entry : variables_in(node)) {
      const op::Read read{entry.first, entry.second.dtype, entry.second.shape};
      held[read.variable] =
          autodiff::Residuals(builder_, node, node.regions[0], home).add_before([&] { return builder_.add(read); });
      tangent(held[read.variable]) = of_variable(read.variable);
    }
    Block& copy = copies_.emplace_back(builder_.region([&] {
      Values results = copy_without_effects(builder_, node, held);
      for (const std::string& name : written) results.push_back(held.at(name));
      return results;
    }));
    std::vector<Dim> symbols;
    for_each_node(copy, [&](const Node& inner) {
      std::ranges::copy(symbols_bound_by(inner), std::back_inserter(symbols));
      for (const Value operand : operands_of(inner)) note_if_moving(operand);
      for (const Value output : inner.outputs) note_if_moving(output);
    });
    autodiff::rename_sizes(builder_, copy, symbols);
    moving_.spread_through(copy);

    Rewriter rewriter(builder_, std::bind_front(&ForwardSweep::replace, this));
    rewriter.keep_outer_values(copy);
    const Values results = rewriter.splice(copy, {});
    auto result = results.begin();
    for (const Value output : node.outputs) {
      if (const Value found = tangent(*result++); found && !tangent(output))
        tangent(output) = backward::reshaped(builder_, found, output.shape());
    }
    for (const std::string& name : written) of_variable(name) = tangent(*result++);
  }

  void note_if_moving(Value value) {
    if (tangent(value)) moving_.marked.insert(value);
  }

  std::optional<Values> replace(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (!node.regions.empty()) return control(rewriter, node, inputs);
    Values outputs = rewriter.copy(node, inputs);
    if (outputs.size() == 1) differentiate(*outputs[0].node());
    return outputs;
  }

  // The tangents follow the node's own results.
  Values control(Rewriter& rewriter, const Node& node, const Values& inputs) {
    const bool loops = node.op == Op::while_;
    Ints places;
    for (std::int64_t i = 0; i < std::ssize(node.outputs); ++i) {
      if (moving_.marked.contains(node.outputs[i])) places.push_back(i);
    }
    const auto with_tangents = [&](Values values) {
      for (const std::int64_t i : places) values.push_back(tangent_or_zeros(values[i]));
      return values;
    };
    std::vector<Block> regions;
    for (const Block& block : node.regions) {
      const bool is_condition = loops && regions.empty();
      regions.push_back(builder_.region([&] {
        const Values parameters = rewriter.copy_parameters(block);
        for (const std::int64_t i : loops ? places : Ints())
          tangent(parameters[i]) = builder_.parameter("", parameters[i].type());
        const Values results = rewriter.splice(block, parameters);
        return is_condition ? results : with_tangents(results);
      }));
    }
    std::vector<Shape> shapes = mapped(node.outputs, &Value::shape);
    for (const std::int64_t i : places) shapes.push_back(node.outputs[i].shape());
    Values outputs = loops ? builder_.add_node(Op::while_, with_tangents(inputs), {}, std::move(regions))
                           : builder_.add_node(op::If{shapes}, inputs, std::move(regions));
    for (std::size_t i = 0; i < places.size(); ++i) tangent(outputs[places[i]]) = outputs[node.outputs.size() + i];
    outputs.resize(node.outputs.size());
    return outputs;
  }

  Builder& builder_;
  const autodiff::Activity& activity_;
  ValueMap<Value> tangents_;
  std::map<std::string, Value> variables_;
  std::deque<Block> copies_;  // They outlive the tables that have their values as keys.
  Dependence moving_{.hands_on = carries_tangent};
};

}  // namespace

Value tangent_of(Builder& builder, Value y, Value x, Value tangent) {
  const autodiff::Activity activity(builder, {y}, {x});
  const autodiff::History history(builder);
  const Location location = builder.location();
  ForwardSweep sweep(builder, activity);
  const std::size_t end = history.end_of(y);
  std::size_t start = 0;
  if (const Node* read = x.node_if(Op::read)) {
    start = std::min(history.end_of(x), end);
    while (start > 0 && !written_variables(*history.nodes[start - 1].first).contains(read->variable())) --start;
    sweep.of_variable(read->variable()) = tangent;
  } else {
    sweep.tangent(x) = tangent;
    if (x.constant() == nullptr) start = history.end_of(x);
  }
  for (std::size_t i = start; i < end; ++i) sweep.visit(*history.nodes[i].first, *history.nodes[i].second);
  builder.set_location(location);
  return sweep.tangent_or_zeros(y);
}

}  // namespace ingot
