// A call cuts its block into pieces, so that the rings and the arena have fixed sizes, and a piece stays in the cache.
#include "compiler/transforms/stream/stream.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/passes/passes.h"
#include "compiler/primitives/backward.h"
#include "compiler/transforms/stream/follower.h"
#include "compiler/transforms/stream/short_signals.h"
#include "compiler/transforms/variables.h"

namespace ingot {
namespace stream {
namespace {

// In units. Attention's work grows with the square of a piece.
constexpr std::int64_t kShortestPiece = 4, kLongestPiece = 256, kLongestAttendingPiece = 32;
constexpr std::int64_t kPieceBytes = 64 << 10;  // Of its largest tensor.

bool has_size(const Shape& shape, const std::string& size) {
  return std::ranges::any_of(shape, [&](const Dim& each) { return mentions(each, size); });
}

std::int64_t longest_piece(const Graph& graph) {
  std::int64_t most = kLongestPiece;
  for (const auto& definition : graph.body.definitions) {
    const Value value(definition.get());
    if (time_axes(value).size() > 1) most = std::min(most, kLongestAttendingPiece);
    const Dim bytes = byte_count(value.type());
    if (time_axes(value).size() != 1 || symbols_of(bytes).size() != 1) continue;
    const std::int64_t growth = evaluate(bytes, with_units(2)) - evaluate(bytes, with_units(1));
    most = std::min(most, kPieceBytes / std::max<std::int64_t>(growth, 1));
  }
  return std::max(most, kShortestPiece);
}

class Streamer {
 public:
  Streamer(Graph whole, const std::string& size, std::vector<Variable>& variables)
      : whole_(std::move(whole)), builder_(whole_.name), variables_(variables) {
    for_each_node(whole_.body, [](const Node& node) {
      if (node.op == Op::write)
        refuse("it draws random numbers, or keeps state of its own between calls", {}, node.location);
      if (node.op == Op::print || node.op == Op::all_reduce)
        refuse("it has an effect for each call", {}, node.location);
    });
    const Graph as_written = clone(whole_);
    streaming_ = {size, measure_in_units(whole_, size)};
    require_right_when_short(as_written, size, streaming_.multiple);
  }

  Graph run(SizeRange block) {
    declare_inputs(block);
    const Values results = units_.low() > 0 && units_.high() <= most_ ? piece(units_, 0) : all_pieces();
    Graph graph = builder_.finish(results, whole_.output_names);
    graph.scales = whole_.scales;
    graph.streaming = streaming_;
    return prune(std::move(graph), {});
  }

 private:
  Type in_block(Value value) const {
    Type type = value.type();
    for (const std::int64_t axis : time_axes(value)) type.shape[axis] = extent_of(type.shape[axis]).rate * units_;
    return type;
  }

  void declare_inputs(SizeRange block) {
    const std::int64_t multiple = streaming_.multiple;
    const std::string& name = streaming_.size;
    const std::string rule = fmt::format("the strides need a block whose length is a multiple of {}", multiple);
    // With no step at all, there is nothing to sum up.
    const auto is_untimed = [](Value result) { return time_axes(result).empty(); };
    if (std::ranges::any_of(whole_.body.results, is_untimed)) block.low = std::max<std::int64_t>(block.low, 1);
    block = {ceil_divide(block.low, multiple).value() * multiple,
             block.high == kLargestSize ? block.high : block.high / multiple * multiple};
    if (block.high < std::max(block.low, multiple))
      throw Error(option(Option::dim, name) + " allows no block: " + rule);
    const Dim length = builder_.input_size(name, block);
    units_ = floor_divide(length, multiple);
    most_ = std::min(longest_piece(whole_), units_.high());
    for (const Value input : whole_.body.parameters) {
      Type type = input.type();
      for (const std::int64_t axis : time_axes(input)) {
        const auto [rate, offset] = extent_of(type.shape[axis]);
        if (offset != 0 || time_axes(input).size() > 1)
          throw Error(fmt::format("cannot stream the input '{}': it is not a signal of {} steps", input.name(), name));
        type.shape[axis] = floor_divide(length * rate, multiple);
      }
      inputs_.push_back(builder_.parameter(input.name(), type));
    }
    builder_.require_equal(units_ * multiple, length, rule);
  }

  Value result_of(Follower& follower, Value old_result) {
    if (time_axes(old_result).empty()) {
      streaming_.delays.emplace_back();
      return follower.untimed(old_result);
    }
    const Stream result = follower.clock.delayed(follower.stream(old_result), 0);
    streaming_.delays.emplace_back(result.delay);
    return follower.clock.cleaned(result, builder_.scalar(old_result.dtype(), 0)).value;
  }

  // That many units, from `first` on.
  Values piece(const Dim& units, const Dim& first) {
    Clock clock(builder_, units, most_, "ingot.stream.", variables_);
    Follower follower(clock);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Value old_input = whole_.body.parameters[i];
      follower[old_input].value = inputs_[i];
      for (const std::int64_t each : time_axes(old_input)) {
        const int axis = static_cast<int>(each);
        const std::int64_t rate = extent_of(old_input.shape()[axis]).rate;
        const Value steps = ops::narrow(builder_, inputs_[i], axis, first * rate, units * rate);
        follower[old_input] = {Followed::Kind::stream, {}, {steps, axis, rate}};
      }
    }
    for (const auto& node : whole_.body.nodes) follower.visit(*node);
    builder_.set_location(nullptr);
    Values results = mapped(whole_.body.results, [&](Value result) { return result_of(follower, result); });
    clock.advance();
    return results;
  }

  Values all_pieces() {
    const Values empty =
        mapped(whole_.body.results, [&](Value result) { return backward::filled(builder_, in_block(result), 0); });
    return ops::counted_loop(builder_, ceil_divide(units_, most_), empty, [&](Value number, const Values& so_far) {
      const Value done = ops::multiply(builder_, number, builder_.size(most_));
      const Dim first = builder_.to_size(done, "done", units_);
      const Dim units = Dim::symbol(builder_.new_size("piece", most_).as_symbol()->name, 1, most_);
      builder_.add_node(op::BindSize{units}, {builder_.size(min(units_ - first, most_))});
      Values results = piece(units, first);
      for (std::size_t i = 0; i < results.size(); ++i) {
        for (const std::int64_t axis : time_axes(whole_.body.results[i])) {
          const std::int64_t rate = extent_of(whole_.body.results[i].shape()[axis]).rate;
          const Value places =
              ops::add(builder_, backward::positions(builder_, units * rate, 0, 1).value, builder_.size(first * rate));
          results[i] = builder_.add(op::Scatter{axis}, {so_far[i], results[i], places});
        }
      }
      return results;
    });
  }

  Graph whole_;
  Builder builder_;
  std::vector<Variable>& variables_;
  Streaming streaming_;
  Values inputs_;
  Dim units_;  // In a block.
  std::int64_t most_ = 1;
};

}  // namespace
}  // namespace stream

void stream_graphs(Module& module, const std::string& size, SizeRange block) {
  const std::set<std::string> written = accessed_variables(module, Op::write);
  for (Variable& variable : module.variables) variable.is_kept = !written.contains(variable.name);
  for (Graph& graph : module.graphs) {
    if (std::ranges::none_of(graph.body.parameters, [&](Value input) { return stream::has_size(input.shape(), size); }))
      continue;
    const Scales scales = graph.scales;
    for (const auto pass : {dissolve_kernels, expose_blocks, simplify, merge_duplicates, prune})
      graph = pass(std::move(graph), {});
    graph.scales = scales;
    graph = stream::Streamer(std::move(graph), size, module.variables).run(block);
  }
}

std::vector<Dim> sizes_beside(const Module& module, const std::string& size) {
  std::vector<Dim> others;
  for (const Graph& graph : module.graphs) {
    for (const Value input : graph.body.parameters) {
      for (const Dim& axis : stream::has_size(input.shape(), size) ? input.shape() : Shape()) {
        for (const Dim& symbol : symbols_of(axis)) {
          if (!mentions(symbol, size) && std::ranges::count(others, symbol) == 0) others.push_back(symbol);
        }
      }
    }
  }
  return others;
}

}  // namespace ingot
