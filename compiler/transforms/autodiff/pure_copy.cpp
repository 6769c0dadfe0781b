#include "compiler/transforms/autodiff/pure_copy.h"

#include "compiler/analysis/queries.h"
#include "compiler/ir/rewrite.h"

namespace ingot {
namespace {

using Variables = std::map<std::string, Value>;

// Keeps variables as plain values, which branches give and loops carry. Others are read and written as before.
class Holder {
 public:
  explicit Holder(Variables held) : held_(std::move(held)) {}

  const Variables& held() const { return held_; }

  std::optional<Values> replace(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (node.op == Op::print) return Values();
    if (node.op == Op::read || node.op == Op::write) {
      const auto found = held_.find(node.variable());
      if (found == held_.end()) return std::nullopt;
      if (node.op == Op::read) return Values{found->second};
      found->second = inputs[0];
      return Values();
    }
    if (node.regions.empty()) return std::nullopt;
    Names written = written_variables(node);
    std::erase_if(written, [&](const std::string& name) { return !held_.contains(name); });
    if (written.empty()) return std::nullopt;
    Values results =
        node.op == Op::if_ ? branch(rewriter, node, inputs, written) : loop(rewriter, node, inputs, written);
    std::size_t next = node.outputs.size();
    for (const std::string& name : written) held_[name] = results[next++];
    results.resize(node.outputs.size());
    return results;
  }

 private:
  Values with_held(Values values, const Names& names) const {
    for (const std::string& name : names) values.push_back(held_.at(name));
    return values;
  }

  Block region(Builder& builder, const std::function<Values()>& build) {
    const Variables outside = held_;
    Block block = builder.region(build);
    held_ = outside;
    return block;
  }

  Values branch(Rewriter& rewriter, const Node& node, const Values& inputs, const Names& written) {
    std::vector<Block> branches;
    branches.reserve(node.regions.size());
    for (const Block& block : node.regions)
      branches.push_back(region(rewriter.builder(), [&] { return with_held(rewriter.splice(block, {}), written); }));
    std::vector<Shape> shapes = node.as<op::If>().shapes;
    for (const std::string& name : written) shapes.push_back(held_.at(name).shape());
    return rewriter.builder().add_node(op::If{shapes}, inputs, std::move(branches));
  }

  Values loop(Rewriter& rewriter, const Node& node, const Values& inputs, const Names& written) {
    Builder& builder = rewriter.builder();
    const auto enter = [&](const Block& block) {
      const Values parameters = rewriter.copy_parameters(block);
      for (const std::string& name : written) held_[name] = builder.parameter(name, held_.at(name).type());
      return rewriter.splice(block, parameters);
    };
    std::vector<Block> regions;
    regions.push_back(region(builder, [&] { return enter(node.regions[0]); }));
    regions.push_back(region(builder, [&] { return with_held(enter(node.regions[1]), written); }));
    return builder.add_node(Op::while_, with_held(inputs, written), node.attributes, std::move(regions));
  }

  Variables held_;
};

}  // namespace

Value read_variable(Builder& builder, const Variable& variable) {
  const Array& initial = variable.initial;
  return builder.add(op::Read{variable.name, initial.dtype(), to_shape(initial.shape())});
}

Values copy_without_effects(Builder& builder, const Module& module, const Graph& graph, const Values& arguments,
                            Variables variables, const Values& wanted) {
  // A loop's condition cannot hand a value on, so what it writes stays a variable, and is put back at the end.
  Variables restored;
  const auto first_value = [&](const std::string& name) {
    const auto [entry, is_new] = variables.try_emplace(name);
    if (is_new) entry->second = read_variable(builder, *module.find_variable(name));
    return entry->second;
  };
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op == Op::write) first_value(node.variable());
    if (node.op != Op::while_) return;
    for (const auto& inner : node.regions[0].nodes) {
      for (const std::string& name : written_variables(*inner)) restored[name] = first_value(name);
    }
  });
  std::erase_if(variables, [&](const auto& entry) { return restored.contains(entry.first); });

  Holder holder(std::move(variables));
  Rewriter rewriter(builder, std::bind_front(&Holder::replace, &holder));
  rewriter.splice(graph.body, arguments);
  for (const auto& [name, value] : restored) builder.add_node(op::Write{name}, {value});
  return rewriter[wanted];
}

Values copy_without_effects(Builder& builder, const Node& node, Variables& variables) {
  Holder holder(variables);
  Rewriter rewriter(builder, std::bind_front(&Holder::replace, &holder));
  for (const Value operand : operands_of(node)) rewriter.set(operand, operand);
  rewriter.visit(node);
  variables = holder.held();
  return rewriter[node.outputs];
}

}  // namespace ingot
