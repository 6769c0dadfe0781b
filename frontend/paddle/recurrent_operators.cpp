// Recurrent layers, and the last step of a beam search.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/recurrent.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

// The weights are a pair for each layer and direction, and then the biases likewise. The states are stacked in that
// order.
Results recurrent_layers(Call& call) {
  Builder& builder = call.builder;
  const std::string mode = call.text("mode", "RNN_TANH");
  const ops::Cell cell = mode == "LSTM" ? ops::Cell::lstm : mode == "GRU" ? ops::Cell::gru : ops::Cell::rnn;
  const Values weights = call.tensors("weight_list"), initial = call.tensors("pre_state");
  const std::size_t directions = call.flag("is_bidirec") ? 2 : 1, count = weights.size() / 4;
  if (count == 0 || weights.size() % (4 * directions) != 0 || initial.size() != (cell == ops::Cell::lstm ? 2 : 1))
    fail("its weights and states do not suit its layers");
  Value x = call.tensor();
  std::vector<Values> states(initial.size());
  Values outputs;
  for (std::size_t i = 0; i < count; ++i) {
    const auto gates = [&](std::size_t place) { return ops::in_onnx_order(builder, weights[place], cell); };
    const auto state = [&](std::size_t which) {
      return which < initial.size() ? ops::take(builder, initial[which], builder.size(static_cast<std::int64_t>(i)), 0)
                                    : Value();
    };
    const Value bias = ops::concatenate(builder, {gates(2 * (count + i)), gates(2 * (count + i) + 1)}, 0);
    ops::Recurrence layer{cell, x,        gates(2 * i), gates(2 * i + 1),
                          bias, state(0), state(1),     call.optional_tensor("sequence_length")};
    layer.reverse = i % directions == 1;
    layer.linear_before_reset = true;
    if (mode == "RNN_RELU") layer.activations = {[&](Value sums) { return builder.map(Fn::relu, {sums}); }};
    const Values results = ops::recurrent(builder, layer);
    outputs.push_back(results[0]);
    for (std::size_t which = 0; which < states.size(); ++which) states[which].push_back(results[which + 1]);
    if (outputs.size() == directions) x = ops::concatenate(builder, std::exchange(outputs, {}), -1);
  }
  return Results::lists({{x}, {}, mapped(states, [&](const Values& each) { return ops::stack(builder, each, 0); })});
}

// From the last step back, each beam takes the token of the beam that it came from. Both are [steps, batch, beams].
Value follow_parents(Call& call) {
  Builder& builder = call.builder;
  const Value tokens = require_rank(call.tensor("ids"), 3, "the tokens");
  const Value parents = ops::with_shape(builder, builder.cast(call.tensor("parents"), DType::i64), tokens.shape(),
                                        "the parents must have the tokens' shape");
  const Shape& shape = tokens.shape();
  const Value own = ops::broadcast_to(builder, ops::positions(builder, shape[2]), {shape[1], shape[2]});
  return ops::counted_loop(builder, shape[0], {tokens, own}, [&](Value step, const Values& carried) {
    const Value time = ops::subtract(builder, builder.size(shape[0] - 1), step);
    const auto chosen = [&](Value all) {
      return ops::take_along_axis(builder, ops::take(builder, all, time, 0), carried[1], 1);
    };
    return Values{ops::scatter(builder, carried[0], chosen(tokens), {time}, 0), chosen(parents)};
  })[0];
}

}  // namespace

void add_recurrent_operators(OperatorTable& table) {
  table.add("rnn", "x pre_state weight_list sequence_length dropout_state", recurrent_layers);
  table.add("gather_tree", "ids parents", follow_parents);
}

}  // namespace ingot::paddle
