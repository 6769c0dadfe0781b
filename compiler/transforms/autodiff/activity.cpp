#include "compiler/transforms/autodiff/activity.h"

#include <algorithm>

#include "compiler/analysis/block_operands.h"

namespace ingot::autodiff {
namespace {

// Marks all that can be reached from `start` along the edges that `follows` lets through.
template <typename Edges, typename Follows>
void spread(Values start, const Edges& edges, ValueSet& marked, Follows follows) {
  std::erase_if(start, [&](Value value) { return !marked.insert(value); });
  while (!start.empty()) {
    const Value value = start.back();
    start.pop_back();
    if (!edges.contains(value)) continue;
    for (const auto& edge : edges.at(value)) {
      if (follows(edge) && marked.insert(edge.other)) start.push_back(edge.other);
    }
  }
}

bool holds_numbers(Value value) { return is_float(value.dtype()); }

void require_floats(const Values& values, std::string_view role) {
  for (const Value value : values) {
    if (is_float(value.dtype())) continue;
    throw Error(fmt::format("{} must be floats, but {} is {}", role,
                            value.name().empty() ? "one" : "'" + value.name() + "'", to_string(value.type())),
                "only floats have derivatives; cast it first, as in f32(x)");
  }
}

}  // namespace

History::History(Builder& builder) {
  for (Block& block : builder.open_blocks()) {
    for (const auto& node : block.nodes) {
      nodes.emplace_back(node.get(), &block);
      ends_[node.get()] = nodes.size();
    }
  }
}

Activity::Activity(Builder& builder, const Values& outputs, const Values& inputs) {
  require_floats(outputs, "the results to differentiate");
  require_floats(inputs, "the values to differentiate by");
  for (const Value input : inputs) {
    if (const Array* array = input.constant(); array != nullptr && !constants_.contains(array->data()))
      constants_[array->data()] = stand_in(input.type(), input.name());
  }
  for (const Block& block : builder.open_blocks()) survey(block);
  Values keys;
  for (const Value input : inputs) keys.push_back(source_key(input));
  for (const Value output : outputs) outputs_.push_back(key_of(output));
  const auto is_smooth = [](const Edge& edge) { return edge.is_smooth; };
  spread(keys, targets_, reached_, is_smooth);
  spread(outputs_, sources_, useful_, is_smooth);

  // Bits that go back to being a float have a derivative, but not one that can be followed.
  ValueSet needed;
  spread(outputs_, sources_, needed,
         [](const Edge& edge) { return edge.is_smooth || edge.other.dtype() != DType::boolean; });
  for (const Block& block : builder.open_blocks()) {
    for_each_node(block, [&](const Node& node) {
      const bool is_bitcast = node.outputs.size() == 1 && node.output().map_if(Fn::bitcast) != nullptr;
      if (!is_bitcast || !reached_.contains(key_of(node.inputs[0])) || !needed.contains(node.output())) return;
      throw Error("the gradient passes through bitcast, which has no derivative",
                  "if it is meant to be a constant there, put stop_gradient before it", node.location);
    });
  }
  refuse_integer_products(builder, keys);
  for (const Value input : inputs) refuse_if_cut_off(input);
}

// Scales that are found at run time give such a layer a derivative, but only that of the scale.
void Activity::refuse_integer_products(Builder& builder, const Values& keys) const {
  ValueSet dependent, sums;
  spread(keys, targets_, dependent, [](const Edge& edge) { return edge.other.dtype() != DType::boolean; });
  for (const Block& block : builder.open_blocks()) {
    for_each_node(block, [&](const Node& node) {
      const auto refuse = [&] {
        throw Error("the gradient passes through a quantised layer, which has no derivative",
                    "differentiate the model before it is quantised, or put stop_gradient after the layer",
                    node.location);
      };
      const std::optional<BlockOperands> blocks = find_block_operands(node);
      if (blocks && blocks->bytes && dependent.contains(blocks->bytes) && useful_.contains(node.output())) refuse();
      const bool is_product = node.op == Op::dot || node.op == Op::conv;
      if (!is_product || node.inputs[0].dtype() != DType::u8 || !dependent.contains(node.output())) return;
      spread({node.output()}, targets_, sums, [&](const Edge& edge) {
        if (edge.other.map_if(Fn::cast) != nullptr && useful_.contains(edge.other)) refuse();
        return edge.other.dtype() == DType::i32;
      });
    });
  }
}

Value Activity::stand_in(const Type& type, const std::string& name) {
  return Value(&stand_ins_.emplace_back(
      Definition{.type = type, .name = name, .serial = static_cast<std::uint32_t>(stand_ins_.size())}));
}

Value Activity::variable(const std::string& name) const {
  const auto found = variables_.find(name);
  return found != variables_.end() ? found->second : Value();
}

Value Activity::source_key(Value input) const {
  const Node* read = input.node_if(Op::read);
  return read != nullptr ? variable(read->variable()) : key_of(input);
}

Value Activity::key_of(Value value) const {
  const auto found = value.constant() != nullptr ? constants_.find(value.constant()->data()) : constants_.end();
  return found != constants_.end() && found->second.type() == value.type() ? found->second : value;
}

void Activity::connect(Value from, Value to, bool is_smooth) {
  from = key_of(from);
  is_smooth = is_smooth && holds_numbers(from) && holds_numbers(to);
  targets_[from].push_back({to, is_smooth});
  sources_[to].push_back({from, is_smooth});
}

void Activity::survey(const Block& block) {
  for (const auto& node : block.nodes) {
    for (const Block& region : node->regions) survey(region);
    if (node->op == Op::read || node->op == Op::write) {
      const Value value = node->op == Op::read ? node->output() : node->inputs[0];
      const std::string& name = node->variable();
      if (!variables_.contains(name)) variables_[name] = stand_in(value.type(), name);
      node->op == Op::read ? connect(variables_[name], value, true) : connect(value, variables_[name], true);
    } else if (!node->regions.empty()) {
      survey_control(*node);
    } else if (node->outputs.size() == 1 && node->output().map_if(Fn::stop_gradient) == nullptr) {
      for (const Value input : node->inputs)
        connect(input, node->output(), node->output().map_if(Fn::bitcast) == nullptr);
    }
  }
}

void Activity::survey_control(const Node& node) {
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.op != Op::while_) {
      for (const Block& region : node.regions) connect(region.results[i], node.outputs[i], true);
      continue;
    }
    const Block& body = node.regions[1];
    for (const Value from : {node.inputs[i], body.results[i]}) connect(from, body.parameters[i], true);
    for (const Value to : {node.regions[0].parameters[i], node.outputs[i]}) connect(body.parameters[i], to, true);
  }
}

Values Activity::outer_keys(const Node& node) const {
  Values keys;
  ValueSet seen;
  const auto add = [&](Value value) {
    if (value && is_active(value) && seen.insert(key_of(value))) keys.push_back(key_of(value));
  };
  const Values operands = operands_of(node);
  std::for_each(operands.begin() + std::ssize(node.inputs), operands.end(), add);
  for (const Block& region : node.regions) {
    for_each_node(region, [&](const Node& inner) {
      if (inner.op == Op::read || inner.op == Op::write) add(variable(inner.variable()));
      if (inner.op == Op::constant && key_of(inner.output()) != inner.output()) add(inner.output());
    });
  }
  return keys;
}

// A comparison or an index only chooses between smooth paths. A cast makes a number of what has no derivative.
void Activity::refuse_if_cut_off(Value input) const {
  const Value key = source_key(input);
  if (useful_.contains(key)) return;
  ValueSet dependent;
  Values casts;
  spread({key}, targets_, dependent, [&](const Edge& edge) {
    const Node* cast = edge.other.map_if(Fn::cast);
    if (cast != nullptr && !edge.is_smooth && useful_.contains(edge.other)) casts.push_back(edge.other);
    return true;
  });
  if (casts.empty()) return;
  const Node& cast = *casts[0].node();
  throw Error(fmt::format("the result depends on {} only through this cast from {}, which has no derivative",
                          key.name().empty() ? "the value" : "'" + key.name() + "'", name_of(cast.inputs[0].dtype())),
              "keep the path in floats, or put stop_gradient on it to have a gradient of zero", cast.location);
}

}  // namespace ingot::autodiff
