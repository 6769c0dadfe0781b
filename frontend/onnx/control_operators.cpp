// ONNX's If, Loop and Scan.

#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/common/branches.h"
#include "frontend/common/loops.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

Results if_node(Call& call) {
  const Value condition = call.builder.reshape(call.input(0), {});
  const std::array graphs = {&call.graph("then_branch"), &call.graph("else_branch")};
  const auto results = if_else(call.importer, condition,
                               [&](bool is_then) { return call.import_subgraph(*graphs[is_then ? 0 : 1], {}); });
  if (const Data* data = std::get_if<Data>(&results)) return *data;
  call.check_all_read();
  throw UnequalRanks{std::get<Fork>(results), graphs};
}

Results loop(Call& call) {
  Builder& builder = call.builder;
  const GraphProto& graph = call.graph("body");
  // Some exporters declare the trip's number and the condition as vectors of one element.
  const auto as_declared = [&](Value scalar, std::size_t index) {
    const bool is_vector =
        index < graph.inputs.size() && graph.inputs[index].shape && graph.inputs[index].shape->size() == 1;
    return is_vector ? builder.reshape(scalar, {1}) : scalar;
  };
  const auto body = [&](Value trip, const Data& states) {
    Data arguments = {as_declared(trip, 0), as_declared(builder.scalar(DType::boolean, 1), 1)};
    arguments.insert(arguments.end(), states.begin(), states.end());
    return call.import_subgraph(graph, arguments);
  };
  return call.run_loop({call.scalar_input(0), call.scalar_input(1), call.data_from(2), body, call.captured_by(graph)});
}

// The last `count` of Scan's inputs, which leaves the states.
Values take_scanned(Values& inputs, std::int64_t count) {
  if (count < 1 || count > std::ssize(inputs)) fail("cannot scan {} of {} inputs", count, inputs.size());
  Values scanned(inputs.end() - count, inputs.end());
  inputs.resize(inputs.size() - count);
  return scanned;
}

// One item of the batch in opset 8. With a `length`, only so many steps are made, and the outputs end in zeros.
Data scan_item(Call& call, const Values& states, const Values& scanned, Value length) {
  Builder& builder = call.builder;
  Ints backwards = call.integers("directions");
  if (backwards.empty()) backwards.resize(scanned.size());
  if (backwards.size() != scanned.size()) fail("directions needs {} entries, not {}", scanned.size(), backwards.size());
  const Dim longest = scanned[0].shape()[0];
  const Value steps = length ? builder.cast(length, DType::i64) : builder.size(longest);
  if (length) {
    const Value fits = ops::equal(builder, steps, ops::clip(builder, steps, builder.size(0), builder.size(longest)));
    builder.add_node(op::Assert{"a length in sequence_lens is out of range"}, {fits});
  }
  const auto body = [&](Value trip, const Data& carried) {
    Values arguments = mapped(carried, &Datum::tensor);
    const Value made = ops::add(builder, trip, 1);
    for (std::size_t i = 0; i < scanned.size(); ++i)
      arguments.push_back(
          ops::take(builder, scanned[i], backwards[i] != 0 ? ops::subtract(builder, steps, made) : trip, 0));
    Values next = call.import_graph(call.graph("body"), arguments);
    next.insert(next.begin(), length ? ops::less(builder, made, steps) : builder.scalar(DType::boolean, 1));
    return Data(next.begin(), next.end());
  };
  const Value starts = length ? ops::less(builder, 0, steps) : Value();
  Data results = call.run_loop({builder.size(longest), starts, {states.begin(), states.end()}, body});
  for (std::size_t i = states.size(); length && i < results.size(); ++i) {
    Value& output = results[i].tensor;
    const Shape none(output.rank(), 0);
    Shape missing = none;
    missing[0] = longest - output.shape()[0];
    output = builder.add(op::Pad{none, missing}, {output, builder.scalar(output.dtype(), 0)});
  }
  return results;
}

// In opset 8 every tensor has a batch axis first, and each of the batch is scanned by itself.
Results scan_batch(Call& call) {
  Builder& builder = call.builder;
  Values states = call.inputs_from(1);
  Values scanned = take_scanned(states, call.integer("num_scan_inputs"));
  Value lengths = call.optional_input(0);
  const Shape first = scanned[0].shape();
  const auto fit = [&](Value& x, int axes) {
    if (x.rank() < axes) fail("{} lacks the axis of the batch or of the sequence", to_string(x.type()));
    for (int axis = 0; axis < axes; ++axis)
      x = ops::with_size(builder, x, axis, first[axis], "the inputs must have one batch size and one length");
  };
  for (Value& sequence : scanned) fit(sequence, 2);
  for (Value& state : states) fit(state, 1);
  if (lengths) fit(lengths, 1);
  const auto body = [&](Value item, const Data&) {
    const auto items_of = [&](Values tensors) {
      for (Value& x : tensors) x = ops::take(builder, x, item, 0);
      return tensors;
    };
    const Values initial = items_of(states);
    const Value length = lengths ? builder.reshape(items_of({lengths})[0], {}) : Value();
    Data next = scan_item(call, initial, items_of(scanned), length);
    next.insert(next.begin(), builder.scalar(DType::boolean, 1));
    return next;
  };
  return call.run_loop({builder.size(first[0]), {}, {}, body});
}

Results scan(Call& call) {
  if (call.opset() < 9) return scan_batch(call);
  Builder& builder = call.builder;
  const GraphProto& graph = call.graph("body");
  Values states = call.inputs_from(0);
  Values scanned = take_scanned(states, call.integer("num_scan_inputs"));
  const auto per_tensor = [&](std::string_view attribute, std::size_t count) {
    const Ints list = call.integers(attribute);
    if (!list.empty() && list.size() != count) fail("{} needs {} entries, not {}", attribute, count, list.size());
    return list.empty() ? Ints(count, 0) : list;
  };

  const Ints input_axes = per_tensor("scan_input_axes", scanned.size());
  const Ints input_backwards = per_tensor("scan_input_directions", scanned.size());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = ops::moveaxis(builder, scanned[i], input_axes[i], 0);
    scanned[i] =
        ops::with_size(builder, scanned[i], 0, scanned[0].shape()[0], "the scanned inputs must have one length");
    if (input_backwards[i] != 0) scanned[i] = ops::flip(builder, scanned[i], {0});
  }
  const auto body = [&](Value trip, const Data& carried) {
    Values arguments = mapped(carried, &Datum::tensor);
    for (const Value sequence : scanned) arguments.push_back(ops::take(builder, sequence, trip, 0));
    Values next = call.import_graph(graph, arguments);
    next.insert(next.begin(), builder.scalar(DType::boolean, 1));
    return Data(next.begin(), next.end());
  };
  Data results = call.run_loop({builder.size(scanned[0].shape()[0]), {}, {states.begin(), states.end()}, body});

  const Ints output_axes = per_tensor("scan_output_axes", results.size() - states.size());
  const Ints output_backwards = per_tensor("scan_output_directions", output_axes.size());
  for (std::size_t i = 0; i < output_axes.size(); ++i) {
    Value& output = results[states.size() + i].tensor;
    output =
        ops::moveaxis(builder, output_backwards[i] != 0 ? ops::flip(builder, output, {0}) : output, 0, output_axes[i]);
  }
  return results;
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  table["If"] = if_node;
  table["Loop"] = loop;
  table["Scan"] = scan;
}

}  // namespace ingot::onnx
