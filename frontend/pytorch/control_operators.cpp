// cond, while_loop, scan and map.
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/common/branches.h"
#include "frontend/common/loops.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {
namespace {

using reader::Data;

Values list_at(Call& call, int position) { return call.has(position) ? call.tensors(position) : Values(); }

Values followed_by(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values run_graph_at(Call& call, int position, const Values& arguments) {
  const std::shared_ptr<const Graph>& graph = call.argument(position).graph;
  if (!graph) fail("argument {} is not a graph", position);
  const auto operands = mapped(arguments, [](Value x) { return x ? Tensor(x, /*is_writable=*/false) : Tensor(); });
  Values results;
  for (Tensor& result : Frame(call.frame.reading, *graph).run(operands)) {
    if (!result) call.refuse("None among its results");
    results.push_back(result.read(call.builder));
  }
  return results;
}

Data data_of(Call& call, const Values& values) {
  if (std::ranges::count(values, Value()) > 0) call.refuse("None among its carried values");
  return {values.begin(), values.end()};
}

Value as_condition(Builder& builder, const Values& results) {
  if (results.size() != 1) fail("a condition must be one value");
  return builder.cast(builder.reshape(results[0], {}), DType::boolean);
}

Results branch(Call& call) {
  const Value condition = as_condition(call.builder, {call.self()});
  const Values operands = list_at(call, 3);
  const auto results = reader::if_else(call.frame.reading, condition, [&](bool is_then) {
    return data_of(call, run_graph_at(call, is_then ? 1 : 2, operands));
  });
  for (const int position : {1, 2}) call.argument(position);
  if (!std::holds_alternative<Data>(results)) call.refuse("results of different ranks");
  return mapped(std::get<Data>(results), &reader::Datum::tensor);
}

Results while_loop(Call& call) {
  call.ignore({"mutated_arg_indices"});
  const Values initial = list_at(call, 2), others = list_at(call, 3);
  const auto holds = [&](const Values& carried) {
    return as_condition(call.builder, run_graph_at(call, 0, followed_by(carried, others)));
  };
  const auto body = [&](Value, const Data& states) {
    const Values next = run_graph_at(call, 1, followed_by(mapped(states, &reader::Datum::tensor), others));
    return data_of(call, followed_by({holds(next)}, next));
  };
  const reader::Loop loop{{}, holds(initial), data_of(call, initial), body};
  return mapped(reader::run_loop(call.frame.reading, "while_loop", call.node_name(), loop), &reader::Datum::tensor);
}

// The last carried values, then the stacked results.
Results over_rows(Call& call, const Values& initial, Values sequences, const Values& others) {
  Builder& builder = call.builder;
  call.ignore({"mutated_arg_indices"});
  if (data_of(call, sequences).empty()) call.refuse("nothing to go over");
  const Dim length = size_along(sequences[0], 0);
  for (Value& x : sequences)
    x = ops::with_size(builder, x, ops::normalize_axis(0, x.rank()), length, "the sequences must have one length");
  const auto body = [&](Value trip, const Data& states) {
    const Values rows = mapped(sequences, [&](Value x) { return ops::take(builder, x, trip, 0); });
    const Values next =
        run_graph_at(call, 0, followed_by(followed_by(mapped(states, &reader::Datum::tensor), rows), others));
    return data_of(call, followed_by({builder.scalar(DType::boolean, 1)}, next));
  };
  const reader::Loop loop{builder.size(length), {}, data_of(call, initial), body};
  return mapped(reader::run_loop(call.frame.reading, "scan", call.node_name(), loop), &reader::Datum::tensor);
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  const auto add = [&](std::string_view name, const std::function<Results(Call&)>& build) {
    table.add(name, build, Sharing::never, Complex::whole);
  };
  add("higher_order.cond", branch);
  add("higher_order.while_loop", while_loop);
  add("higher_order.scan", [](Call& call) {
    const Values initial = list_at(call, 1), sequences = list_at(call, 2);
    return over_rows(call, initial, sequences, list_at(call, 3));
  });
  add("higher_order.map_impl", [](Call& call) {
    const Values sequences = list_at(call, 1);
    return over_rows(call, {}, sequences, list_at(call, 2));
  });
}

}  // namespace ingot::pytorch
