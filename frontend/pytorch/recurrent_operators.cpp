// Recurrent layers and their cells.
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/recurrent.h"
#include "frontend/pytorch/shared.h"

namespace ingot::pytorch {
namespace {

// One direction of one layer, with no input and no state yet. `parameters` are the two matrices, and perhaps the two
// biases.
ops::Recurrence layer_of(Call& call, Values parameters) {
  Builder& builder = call.builder;
  const std::string& name = call.name();
  ops::Recurrence layer{name.starts_with("lstm")  ? ops::Cell::lstm
                        : name.starts_with("gru") ? ops::Cell::gru
                                                  : ops::Cell::rnn};
  for (Value& each : parameters) {
    if (!each) fail("None is not a weight");
    each = ops::in_onnx_order(builder, builder.cast(each, call.dtype()), layer.cell);
  }
  layer.input_weights = parameters[0];
  layer.recurrent_weights = parameters[1];
  if (parameters.size() > 2) layer.bias = ops::concatenate(builder, {parameters[2], parameters[3]}, 0);
  layer.linear_before_reset = true;
  if (name.starts_with("rnn_relu")) layer.activations = {[&builder](Value x) { return builder.map(Fn::relu, {x}); }};
  return layer;
}

Values states_of(Call& call) {
  Values states = call.tensors("hx");
  if (states.size() != (call.name().starts_with("lstm") ? 2 : 1) || !states.front() || !states.back())
    fail("it has the wrong number of states");
  return mapped(states, [&](Value state) { return call.builder.cast(state, call.dtype()); });
}

// The outputs of all steps, then the last states.
Values run_layer(Builder& builder, ops::Recurrence layer, Value x, const Values& states) {
  layer.x = x;
  layer.initial_hidden = states[0];
  if (states.size() > 1) layer.initial_cell = states[1];
  return ops::recurrent(builder, std::move(layer));
}

Results recurrent_layers(Call& call) {
  Builder& builder = call.builder;
  if (call.has("batch_sizes")) call.refuse("a packed sequence", "pad the sequences, and mask the results");
  const Values parameters = call.tensors("params"), initial = states_of(call);
  const std::int64_t layers = call.integer("num_layers"), directions = call.flag("bidirectional") ? 2 : 1,
                     each = call.flag("has_biases") ? 4 : 2;
  if (layers < 1 || std::ssize(parameters) != layers * directions * each) call.refuse("projections");
  const double dropout = call.real("dropout");
  const bool batch_first = call.flag("batch_first"),
             drops = call.trains(call.flag("train") && dropout != 0 && layers > 1);
  Value x = call.operand(0, call.dtype());
  if (batch_first) x = ops::swapaxes(builder, x, 0, 1);
  std::vector<Values> last(initial.size());
  for (std::int64_t first = 0; first < layers * directions; first += directions) {
    if (first > 0 && drops) x = drop_out(builder, x, dropout, x.shape())[0];
    Values outputs;
    for (std::int64_t i = first; i < first + directions; ++i) {
      ops::Recurrence layer = layer_of(call, {parameters.begin() + i * each, parameters.begin() + (i + 1) * each});
      layer.reverse = i > first;
      const Values results = run_layer(
          builder, layer, x, mapped(initial, [&](Value all) { return ops::take(builder, all, builder.size(i), 0); }));
      outputs.push_back(results[0]);
      for (std::size_t state = 0; state < last.size(); ++state) last[state].push_back(results[state + 1]);
    }
    x = directions == 1 ? outputs[0] : ops::concatenate(builder, outputs, -1);
  }
  Values results = {batch_first ? ops::swapaxes(builder, x, 0, 1) : x};
  for (const Values& states : last) results.push_back(ops::stack(builder, states, 0));
  return results;
}

Results recurrent_cell(Call& call) {
  Values parameters = {call.tensor("w_ih"), call.tensor("w_hh")};
  if (call.has("b_ih") || call.has("b_hh"))
    parameters.insert(parameters.end(), {call.tensor("b_ih"), call.tensor("b_hh")});
  const ops::Recurrence layer = layer_of(call, parameters);
  const Value x = ops::expand_dims(call.builder, call.operand(0, call.dtype()), {0});
  const Values results = run_layer(call.builder, layer, x, states_of(call));
  return Values(results.begin() + 1, results.end());
}

}  // namespace

void add_recurrent_operators(OperatorTable& table) {
  table.add("lstm gru rnn_tanh rnn_relu", recurrent_layers);
  table.add("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", recurrent_cell);
}

}  // namespace ingot::pytorch
