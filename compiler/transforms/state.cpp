#include "compiler/transforms/state.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

struct State {
  Value input;  // This and `next` belong to the old graph.
  Value next;
  std::string mismatch;  // Begins the message if the two differ.
  Ints capacity;
  Ints growing_axes;
  Value buffer;
  bool written = false;
};

// An open size that states grow along.
struct Length {
  Dim symbol;
  Dim next;
  std::optional<Dim> checked;  // `next`, once it is known to fit.
};

const std::string& name_of_size(const Dim& symbol) { return symbol.as_symbol()->name; }

// The concatenation that makes `next` by adding to the end of the state, if that is how it is made.
const Node* appending(const State& state, Value next) {
  const Node* concat = next.node_if(Op::concat);
  return concat != nullptr && concat->inputs[0] == state.input ? concat : nullptr;
}

const Node* appending(const State& state) { return appending(state, state.next); }

Value result_in(const Block& branch, Value output) {
  const Values& outputs = output.node()->outputs;
  return branch.results[std::ranges::find(outputs, output) - outputs.begin()];
}

// The branch may have given the longer state's size another name.
const Node* appending_in(const Block& branch, const State& state) {
  if (state.growing_axes.size() != 1) return nullptr;
  const std::int64_t axis = state.growing_axes[0];
  Value next = result_in(branch, state.next);
  if (const Node* reshape = next.node_if(Op::reshape); reshape != nullptr && reshape->inputs[0].rank() == next.rank()) {
    Shape shape = reshape->inputs[0].shape();
    shape[axis] = next.shape()[axis];
    if (shape == next.shape()) next = reshape->inputs[0];
  }
  const Node* concat = appending(state, next);
  const bool is_own = std::ranges::count(branch.nodes, concat, &std::unique_ptr<Node>::get) > 0;
  return is_own && concat->axis() == axis ? concat : nullptr;
}

// Whether the branches of this node can each write the state where it lies, or leave it alone.
bool is_written_in_branches(const State& state, const Node& node) {
  if (state.next.node_if(Op::if_) != &node) return false;
  bool saves_a_copy = false;
  for (const Block& branch : node.regions) {
    const Value next = result_in(branch, state.next);
    const bool appends = appending_in(branch, state) != nullptr;
    saves_a_copy = saves_a_copy || appends || next == state.input;
    if (!appends && next != state.input && (!state.growing_axes.empty() || next.type() != state.input.type()))
      return false;
  }
  return saves_a_copy;
}

void check_can_grow(const State& state, const Dim& size, const Dim& next) {
  const std::string name = name_of_size(symbols_of(size).front());
  const bool changes = size.as_symbol() != nullptr && next != size;
  if (changes && size.low() == 0 && size.high() < kLargestSize) return;
  const std::string what = fmt::format("the state '{}' is {}", state.input.name(), to_string(state.input.type()));
  const Message bound =
      option(Option::dim, name, fmt::format("0..{}", size.high() < kLargestSize ? size.high() : 4096));
  if (changes && mentions(next, name) && !mentions(next - size, name)) {
    throw Error(fmt::format("{}, and {} grows to {} in each call", what, name, to_string(next)),
                "it starts empty and needs a capacity: " + bound);
  }
  throw Error(
      fmt::format("{}, but a variable needs a fixed size for {}", what, name),
      "fix it: " + option(Option::dim, name, "1") + (changes ? ", or if it grows from empty, bound it: " + bound : ""));
}

State describe_state(Value input, Value next, const std::string& output) {
  State state{input, next,
              fmt::format("the state '{}' is {}, but its next value '{}' is {}", input.name(), to_string(input.type()),
                          output, to_string(next.type()))};
  if (input.dtype() != next.dtype() || input.rank() != next.rank())
    throw Error(state.mismatch, option(Option::state) + " takes an input and the output that is fed back to it");
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Dim& size = input.shape()[axis];
    const bool extended = appending(state) != nullptr && next.shape()[axis] != size;
    if (!size.is_constant()) {
      check_can_grow(state, size, next.shape()[axis]);
      state.growing_axes.push_back(axis);
    } else if (extended || provably_different(size, next.shape()[axis])) {
      throw Error(state.mismatch, "a state that grows needs that axis open, with a bound such as " +
                                      option(Option::dim, "NAME", "0..4096"));
    }
    state.capacity.push_back(size.high());
  }
  return state;
}

class Converter {
 public:
  Converter(const Graph& graph, const std::vector<std::string>& names, std::vector<Variable>& variables)
      : graph_(graph), variables_(variables), builder_(graph.name), rewriter_(builder_, {}) {
    const std::size_t first = graph.body.results.size() - names.size();
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Value input = *std::ranges::find(graph.body.parameters, names[i], &Value::name);
      states_.push_back(describe_state(input, graph.body.results[first + i], graph.output_names[first + i]));
    }
    for (const Dim& symbol : parameter_symbols(graph.body)) size_names_.insert(name_of_size(symbol));
    for_each_node(graph.body, [&](const Node& node) {
      for (const Dim& symbol : symbols_bound_by(node)) size_names_.insert(name_of_size(symbol));
    });
    for (const State& state : states_) {
      for (const std::int64_t axis : state.growing_axes) {
        const Dim& size = state.input.shape()[axis];
        if (std::ranges::count(lengths_, size, &Length::symbol) == 0)
          lengths_.push_back({size, state.next.shape()[axis]});
      }
    }
  }

  Graph convert() {
    declare_inputs();
    read_states();
    // A call that is refused for its sizes must change nothing, so these checks come before any write.
    check_capacities();
    std::set<const Node*> early;
    for (const auto& node : graph_.body.nodes) {
      if (node->op != Op::require || !has_value(node->as<op::Require>().zero)) continue;
      rewriter_.visit(*node);
      early.insert(node.get());
    }
    check_next_sizes();
    write_states(false);
    for (const auto& node : graph_.body.nodes) {
      if (std::ranges::any_of(states_, [&](const State& state) { return is_written_in_branches(state, *node); })) {
        convert_branches(*node);
      } else if (!early.contains(node.get())) {
        rewriter_.visit(*node);
      }
      const std::vector<Dim> bound = symbols_bound_by(*node);
      available_.insert(bound.begin(), bound.end());
      if (!bound.empty()) check_next_sizes();
      write_states(false);
    }
    // Lengths come last, so that what a failed call has appended never counts.
    write_states(true);
    for (const Length& length : lengths_) write(variable_for(length), builder_.size(*length.checked));

    Values results = rewriter_[graph_.body.results];
    std::vector<std::string> names = graph_.output_names;
    results.resize(results.size() - states_.size());
    names.resize(results.size());
    return prune(builder_.finish(results, names), {});
  }

 private:
  bool has_value(const Dim& size) const {
    return std::ranges::all_of(symbols_of(size), [&](const Dim& symbol) { return available_.contains(symbol); });
  }

  Dim new_symbol(std::string name, std::int64_t high) {
    while (!size_names_.insert(name).second) name += '_';
    return Dim::symbol(name, 0, high);
  }

  std::string variable_for(const Length& length) const {
    std::string name = name_of_size(length.symbol);
    while (std::ranges::any_of(states_, [&](const State& state) { return state.input.name() == name; }))
      name += "_length";
    return name;
  }

  Value read(const std::string& name, const Array& initial) {
    const auto found = std::ranges::find(variables_, name, &Variable::name);
    if (found == variables_.end()) {
      variables_.push_back({name, initial});
    } else if (found->initial.type() != initial.type()) {
      throw Error(fmt::format("the state '{}' is {} in one graph and {} in another", name,
                              to_string(found->initial.type()), to_string(initial.type())),
                  "give them one type, or pick a graph with " + option(Option::graph));
    }
    return builder_.add(op::Read{name, initial.dtype(), to_shape(initial.shape())});
  }

  void write(const std::string& name, Value value) { builder_.add_node(op::Write{name}, {value}); }

  void declare_inputs() {
    for (const Value input : graph_.body.parameters) {
      if (std::ranges::count(states_, input, &State::input) > 0) continue;
      inputs_.push_back(input);
      for (const Dim& size : input.shape()) {
        if (size.as_symbol() != nullptr) available_.insert(size);
      }
    }
    for (const Value input : inputs_) {
      Type type = input.type();
      // The caller gives an axis such as past + n a size of its own, which is checked once `past` is read.
      for (int axis = 0; axis < type.rank(); ++axis) {
        Dim& size = type.shape[axis];
        if (!has_value(size))
          size = new_symbol(fmt::format("{}_{}", input.name(), axis), std::min(size.high(), kLargestSize));
      }
      rewriter_.set(input, builder_.parameter(input.name(), type));
    }
  }

  void read_states() {
    for (State& state : states_) state.buffer = read(state.input.name(), Array(state.input.dtype(), state.capacity));
    for (const Length& length : lengths_) {
      const std::string& name = name_of_size(length.symbol);
      const bool is_given = !available_.insert(length.symbol).second;
      const Dim held = is_given ? new_symbol(name + "_held", length.symbol.high()) : length.symbol;
      builder_.add_node(op::BindSize{held}, {read(variable_for(length), Array(DType::i64, {}))});
      builder_.require_equal(length.symbol, held, fmt::format("{} is not the length that the state has", name));
    }
    for (const Value input : inputs_) {
      const std::string what = fmt::format("input '{}' does not fit the state", input.name());
      for (int axis = 0; axis < input.rank(); ++axis)
        rewriter_.set(input, ops::with_size(builder_, rewriter_[input], axis, input.shape()[axis], what));
    }
    for (const State& state : states_) rewriter_.set(state.input, front_of(state.buffer, state.input.shape()));
  }

  Value front_of(Value buffer, const Shape& shape) {
    if (buffer.shape() == shape) return buffer;
    return builder_.slice(buffer, Shape(shape.size(), 0), shape, Ints(shape.size(), 1));
  }

  Dim within_capacity(const Dim& length, const Dim& next) {
    Dim checked = new_symbol(name_of_size(length) + "_next", length.high());
    builder_.add_node(op::BindSize{checked}, {builder_.size(next)});
    return checked;
  }

  void check_capacities() {
    for (Length& length : lengths_) {
      if (!length.checked && has_value(length.next)) length.checked = within_capacity(length.symbol, length.next);
    }
  }

  // Checks each state's next shape as soon as its sizes have values, which is nearly always before any node.
  void check_next_sizes() {
    check_capacities();
    sizes_fit_ = true;
    for (const State& state : states_) {
      for (int axis = 0; axis < state.input.rank(); ++axis) {
        const Dim& size = state.next.shape()[axis];
        const Dim wanted = next_shape(state)[axis];
        const bool ready = has_value(size) && has_value(wanted);
        if (ready) builder_.require_equal(size, wanted, state.mismatch);
        sizes_fit_ = sizes_fit_ && ready;
      }
    }
  }

  Shape next_shape(const State& state) const {
    Shape shape = state.input.shape();
    for (const std::int64_t axis : state.growing_axes)
      shape[axis] = std::ranges::find(lengths_, shape[axis], &Length::symbol)->next;
    return shape;
  }

  // Writes each state as soon as its value is there: a later step that can fail would force a copy.
  void write_states(bool at_end) {
    for (State& state : states_) {
      const Value next = rewriter_[state.next];
      if (state.written || !next || !sizes_fit_) continue;
      if (state.growing_axes.empty()) {
        write(state.input.name(), builder_.reshape(next, to_shape(state.capacity)));
      } else if (state.growing_axes.size() == 1 && appending(state) != nullptr) {
        append(state, *appending(state), state.input.shape()[state.growing_axes[0]]);
      } else if (at_end) {
        replace(state, builder_.reshape(next, next_shape(state)));
      } else {
        continue;
      }
      state.written = true;
    }
  }

  // The states leave the results of the `if`, since passing one through it would copy it.
  void convert_branches(const Node& node) {
    std::vector<State*> inside;
    for (State& state : states_) {
      if (is_written_in_branches(state, node)) inside.push_back(&state);
    }
    Values kept = node.outputs;
    for (const State* state : inside) std::erase(kept, state->next);
    std::vector<Shape> shapes = mapped(kept, &Value::shape);
    // A length that only the branches know comes out as a number.
    std::vector<std::pair<Value, int>> measured;
    for (const Dim& symbol : symbols_bound_by(node)) {
      const auto has_symbol = [&](Value output) { return std::ranges::count(output.shape(), symbol) > 0; };
      if (std::ranges::any_of(kept, has_symbol)) continue;
      const Value output = *std::ranges::find_if(node.outputs, has_symbol);
      measured.emplace_back(output, std::ranges::find(output.shape(), symbol) - output.shape().begin());
      shapes.emplace_back();
    }
    const Values before = mapped(inside, [&](const State* state) { return rewriter_[state->input]; });
    std::vector<Block> regions;
    regions.reserve(node.regions.size());
    for (const Block& branch : node.regions) {
      regions.push_back(builder_.region([&] {
        convert_branch(branch, inside);
        Values results = mapped(kept, [&](Value output) { return rewriter_[result_in(branch, output)]; });
        for (const auto& [output, axis] : measured)
          results.push_back(builder_.size(result_in(branch, output).shape()[axis]));
        return results;
      }));
    }
    builder_.set_location(node.location);
    const Values results = builder_.add_node(op::If{shapes}, rewriter_[node.inputs], std::move(regions));
    for (std::size_t i = 0; i < kept.size(); ++i) rewriter_.set(kept[i], results[i]);
    for (std::size_t i = 0; i < measured.size(); ++i)
      builder_.add_node(op::BindSize{measured[i].first.shape()[measured[i].second]}, {results[kept.size() + i]});
    for (std::size_t i = 0; i < inside.size(); ++i) {
      rewriter_.set(inside[i]->input, before[i]);
      read_again(*inside[i], inside[i]->next);
      inside[i]->written = true;
    }
  }

  void convert_branch(const Block& branch, const std::vector<State*>& states) {
    const auto concats = mapped(states, [&](const State* state) { return appending_in(branch, *state); });
    // What was read outside a branch would be copied before the branch could change it.
    for (State* state : states) read_again(*state, state->input);
    std::map<Dim, Dim, DimOrder> fitting;
    for (const auto& node : branch.nodes) {
      rewriter_.visit(*node);
      for (std::size_t i = 0; i < states.size(); ++i) {
        if (concats[i] != node.get()) continue;
        const Dim &length = states[i]->input.shape()[node->axis()], &next = node->output().shape()[node->axis()];
        const bool is_checked = std::ranges::find(lengths_, length, &Length::symbol)->checked.has_value();
        if (!fitting.contains(next)) fitting[next] = is_checked ? next : within_capacity(length, next);
        // Counting back from the checked size keeps the check from being pruned.
        append(*states[i], *node, fitting[next] - (next - length));
      }
    }
    for (std::size_t i = 0; i < states.size(); ++i) {
      const State& state = *states[i];
      const Value next = result_in(branch, state.next);
      if (state.growing_axes.empty() && next != state.input) write(state.input.name(), rewriter_[next]);
    }
  }

  void read_again(State& state, Value old) {
    state.buffer = builder_.add(op::Read{state.input.name(), state.input.dtype(), to_shape(state.capacity)});
    rewriter_.set(old, front_of(state.buffer, old.shape()));
  }

  void append(const State& state, const Node& concat, Dim end) {
    const std::int64_t axis = concat.axis();
    Value buffer = state.buffer;
    for (std::size_t i = 1; i < concat.inputs.size(); ++i) {
      const Value part = rewriter_[concat.inputs[i]];
      const Value places = ops::add(builder_, ops::positions(builder_, part.shape()[axis]), builder_.size(end));
      buffer = ops::scatter(builder_, buffer, part, {places}, axis);
      end = end + part.shape()[axis];
    }
    write(state.input.name(), buffer);
    // What follows reads the buffer where it is, so that the cache is never copied.
    for (const Value old : {state.input, concat.output()}) rewriter_.set(old, front_of(buffer, old.shape()));
  }

  void replace(const State& state, Value next) {
    Shape room;
    for (int axis = 0; axis < next.rank(); ++axis) room.push_back(max(state.capacity[axis] - next.shape()[axis], 0));
    const Value padded = ops::pad(builder_, next, Shape(next.rank(), 0), room);
    write(state.input.name(), builder_.reshape(padded, to_shape(state.capacity)));
  }

  const Graph& graph_;
  std::vector<Variable>& variables_;
  Builder builder_;
  Rewriter rewriter_;
  std::vector<State> states_;
  std::vector<Length> lengths_;
  Values inputs_;  // Those of the old graph that stay.
  std::set<std::string> size_names_;
  std::set<Dim, DimOrder> available_;  // The symbols that have values so far.
  bool sizes_fit_ = false;             // Whether every state's next shape has been checked.
};

}  // namespace

Graph keep_state(const Graph& graph, const std::vector<std::string>& names, std::vector<Variable>& variables) {
  return Converter(graph, names, variables).convert();
}

}  // namespace ingot
