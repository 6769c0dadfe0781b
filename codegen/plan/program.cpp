#include "codegen/plan/program.h"

#include <algorithm>
#include <set>

#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

using Kind = Step::Kind;
using Role = Parameter::Role;

class StepWriter {
 public:
  StepWriter(const Module& module, Program& program, const std::vector<Chain>& chains, const KernelLowering& lower,
             const ValueSet* settled)
      : program_(program), lower_(lower), settled_(settled) {
    for (const Chain& chain : chains) {
      for (const Node* node : chain) chains_[node] = &chain;
    }
    for (const Variable& variable : module.variables) {
      variables_[variable.name] =
          add({Buffer::Kind::variable, variable.initial.byte_count(), static_cast<int>(variables_.size())});
    }
  }

  void write(const Block& body) {
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      const Value input = body.parameters[i];
      buffers_[input] = add({.kind = Buffer::Kind::input,
                             .bytes = byte_count(input.type()),
                             .index = i,
                             .has_strings = input.dtype() == DType::string});
    }
    for (const auto& node : body.nodes) {
      const auto is_given = [&](const Dim& size) { return program_.capacity(size) == size; };
      const std::vector<Dim> symbols =
          node->op == Op::require ? symbols_of(node->as<op::Require>().zero) : std::vector<Dim>();
      if (node->op == Op::require && std::all_of(symbols.begin(), symbols.end(), is_given)) {
        program_.entry_checks.push_back(node.get());
      } else {
        write(*node, program_.steps);
      }
    }
    for (int i = 0; i < std::ssize(body.results); ++i) {
      const Value result = body.results[i];
      copy(result,
           add({.kind = Buffer::Kind::output,
                .bytes = program_.capacity(result.type()),
                .index = i,
                .has_strings = result.dtype() == DType::string}),
           program_.steps);
    }
  }

 private:
  BufferId add(Buffer buffer) {
    program_.buffers.push_back(std::move(buffer));
    return static_cast<BufferId>(program_.buffers.size()) - 1;
  }

  BufferId temporary(const Type& type) { return add({Buffer::Kind::temporary, program_.capacity(type)}); }
  BufferId define(Value value) { return buffers_[value] = temporary(value.type()); }

  static void copy(BufferId from, BufferId to, const Type& type, Steps& steps) {
    steps.push_back({.kind = Kind::copy, .buffers = {from, to}, .bytes = byte_count(type)});
  }
  void copy(Value from, BufferId to, Steps& steps) const { copy(buffers_.at(from), to, from.type(), steps); }

  void write(const Node& node, Steps& steps) {
    for (const Dim& symbol : symbols_bound_by(node)) {
      if (data_sizes_.insert(symbol).second) program_.data_sizes.push_back(symbol);
    }
    switch (node.op) {
      case Op::constant:
        buffers_[node.output()] =
            add({Buffer::Kind::weight, byte_count(node.output().type()), 0, Weight{*node.output().constant(), {}}});
        return;
      case Op::reshape:
        // A result inside a chain has no buffer.
        if (const BufferId* buffer = buffers_.find(node.inputs[0])) buffers_[node.output()] = *buffer;
        return;
      case Op::kernel:
        return launch(node, steps);
      case Op::if_:
        return branch(node, steps);
      case Op::while_:
        return loop(node, steps);
      case Op::read:
        if (is_settled(node.output())) {
          const BufferId variable = buffers_[node.output()] = variables_.at(node.variable());
          sources_[variable] = {program_.buffers[variable].index};
          return;
        }
        return copy(variables_.at(node.variable()), define(node.output()), node.output().type(), steps);
      case Op::write:
        return copy(node.inputs[0], variables_.at(node.variable()), steps);
      case Op::all_reduce:
        copy(node.inputs[0], define(node.output()), steps);
        return steps.push_back({Kind::all_reduce, &node, {buffers_.at(node.output())}});
      default:
        INGOT_ASSERT(primitive(node.op).evaluate == nullptr);
        steps.push_back({Kind::effect, &node});
        for (const Value input : node.inputs) steps.back().buffers.push_back(buffers_.at(input));
    }
  }

  Steps write_region(const Block& block) {
    Steps steps;
    for (const auto& node : block.nodes) write(*node, steps);
    return steps;
  }

  BufferId buffer_for(const Parameter& parameter, const Node& node) {
    switch (parameter.role) {
      case Role::input:
        return buffers_.at(parameter.value);
      case Role::weight:
        return add({Buffer::Kind::weight, 0, 0, parameter.weight});
      case Role::scratch:
        return temporary(parameter.type);
      case Role::spare:
        program_.spare_bytes =
            max(program_.spare_bytes, aligned(program_.capacity(parameter.type), program_.alignment));
        return add({Buffer::Kind::spare});
      default:
        return define(parameter.value ? parameter.value : node.output());
    }
  }

  void launch(const Node& node, Steps& steps) {
    const Chain* const* chain = chains_.find(&node);
    if (chain != nullptr && (*chain)->back() != &node) return;
    Step step{.kind = Kind::launch, .node = &node, .chain = chain != nullptr ? **chain : Chain{&node}};
    step.kernel = std::make_shared<const Kernel>(lower_(step.chain));
    for (const Parameter& parameter : step.kernel->parameters)
      step.buffers.push_back(parameter.role == Role::prepared ? prepare(parameter, step, steps)
                                                              : buffer_for(parameter, node));
    Steps& home = is_settled(node.output()) ? home_of(step, steps) : steps;
    if (step.kernel->updates) copy(step.kernel->updates, step.buffers.back(), home);
    home.push_back(std::move(step));
  }

  BufferId prepare(const Parameter& prepared, const Step& user, Steps& steps) {
    Step step{
        .kind = Kind::launch, .node = user.node, .kernel = prepared.preparation, .chain = user.chain, .prepares = true};
    for (const Parameter& parameter : step.kernel->parameters)
      step.buffers.push_back(parameter.role == Role::output ? temporary(parameter.type)
                                                            : buffer_for(parameter, *user.node));
    Steps& home = home_of(step, prepared.prepares_before_loop ? *before_loop_ : steps);
    return home.emplace_back(std::move(step)).buffers.back();
  }

  bool is_settled(Value value) const { return settled_ != nullptr && settled_->contains(value); }

  // A new derivation, if the launch needs nothing from a call. What it writes is then derived.
  Steps& home_of(const Step& step, Steps& otherwise) {
    std::vector<BufferId> read, written;
    for (std::size_t i = 0; i < step.buffers.size(); ++i) {
      const Role role = step.kernel->parameters[i].role;
      (role == Role::scratch || role == Role::output ? written : read).push_back(step.buffers[i]);
    }
    if (step.kernel->updates) read.push_back(buffers_.at(step.kernel->updates));
    std::set<int> variables;
    for (const BufferId id : read) {
      if (program_.buffers[id].kind == Buffer::Kind::weight) continue;
      if (!sources_.contains(id)) return otherwise;
      variables.insert(sources_[id].begin(), sources_[id].end());
    }
    if (variables.empty()) return otherwise;
    for (const BufferId id : written) {
      Buffer& buffer = program_.buffers[id];
      buffer.kind = Buffer::Kind::derived;
      buffer.position = program_.derived_bytes;
      program_.derived_bytes += aligned(buffer.bytes, program_.alignment).value();
      sources_[id] = variables;
    }
    return program_.derivations.emplace_back(Derivation{variables}).steps;
  }

  // Makes `values` the node's outputs. They go by way of temporaries, as one of them may be another's old value.
  void hand_over(const Node& node, const Values& values, Steps& steps) {
    const std::vector<Dim> symbols = symbols_bound_by(node);
    std::vector<std::pair<Dim, Dim>> sizes;
    std::vector<BufferId> held;
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (int axis = 0; axis < values[i].rank(); ++axis) {
        const Dim& size = node.outputs[i].shape()[axis];
        if (std::count(symbols.begin(), symbols.end(), size) > 0) sizes.emplace_back(size, values[i].shape()[axis]);
      }
    }
    if (!sizes.empty()) steps.push_back({.kind = Kind::check_sizes, .node = &node, .sizes = sizes});
    for (const Value value : values) copy(value, held.emplace_back(temporary(value.type())), steps);
    for (std::size_t i = 0; i < values.size(); ++i)
      copy(held[i], buffers_.at(node.outputs[i]), values[i].type(), steps);
    if (!sizes.empty()) steps.push_back({.kind = Kind::set_sizes, .node = &node, .sizes = sizes});
  }

  void branch(const Node& node, Steps& steps) {
    for (const Value output : node.outputs) define(output);
    Step step{.kind = Kind::branch,
              .node = &node,
              .buffers = {buffers_.at(node.inputs[0])},
              .first = write_region(node.regions[0]),
              .second = write_region(node.regions[1])};
    hand_over(node, node.regions[0].results, step.first);
    hand_over(node, node.regions[1].results, step.second);
    steps.push_back(std::move(step));
  }

  void loop(const Node& node, Steps& steps) {
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const BufferId carried = define(node.outputs[i]);
      for (const Block& region : node.regions) buffers_[region.parameters[i]] = carried;
    }
    hand_over(node, node.inputs, steps);
    Steps* const outer = std::exchange(before_loop_, &steps);
    Step step{.kind = Kind::loop,
              .node = &node,
              .first = write_region(node.regions[0]),
              .second = write_region(node.regions[1])};
    before_loop_ = outer;
    step.buffers = {buffers_.at(node.regions[0].results[0])};
    hand_over(node, node.regions[1].results, step.second);
    steps.push_back(std::move(step));
  }

  Program& program_;
  const KernelLowering& lower_;
  const ValueSet* settled_;
  std::map<BufferId, std::set<int>> sources_;  // The variables behind each buffer that no call changes.
  Steps* before_loop_ = nullptr;               // What comes before the innermost loop that is being written.
  NodeMap<const Chain*> chains_;
  ValueMap<BufferId> buffers_;
  std::set<Dim, DimOrder> data_sizes_;
  std::map<std::string, BufferId> variables_;
};

}  // namespace

Dim Program::arena_bytes() const {
  Dim total = fixed_bytes;
  for (const Dim& slot : slot_bytes) total = total + aligned(slot, alignment);
  return total;
}

Dim Program::capacity(const Dim& size) const {
  return upper_bound(size, [&](const Atom& symbol) {
    return std::none_of(input_sizes.begin(), input_sizes.end(),
                        [&](const Dim& input) { return name_of(input) == symbol.name; });
  });
}

Dim Program::capacity(const Type& type) const {
  Dim bytes = size_of(type.dtype);
  for (const Dim& size : type.shape) bytes = bytes * capacity(size);
  return bytes;
}

Program plan_program(const Module& module, const Graph& graph, const std::vector<Chain>& chains,
                     const KernelLowering& lower, const PlanOptions& options) {
  Program program{&graph, parameter_symbols(graph.body)};
  program.alignment = options.alignment;
  StepWriter(module, program, chains, lower, options.settled).write(graph.body);
  merge_buffers(program);
  if (options.side_by_side) find_strands(program);
  place_buffers(program, options);
  return program;
}

void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    for_each_step(step.first, visit);
    for_each_step(step.second, visit);
  }
}

}  // namespace ingot::codegen
