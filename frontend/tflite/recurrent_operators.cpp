// LSTM, RNN and SVDF layers on real data, with real or quantised weights. Each keeps its state in variable tensors.
#include <array>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "frontend/tflite/hybrid.h"

namespace ingot::tflite {
namespace {

constexpr int kNoInput = std::numeric_limits<int>::max() / 2;  // Nor is there one at any position near it.

// One direction of a layer. The numbers are positions among the inputs.
struct Direction {
  Value x;  // [length, batch, features]
  int weights, state;
  bool asymmetric;
  bool backwards = false;
  Value extra = {};  // A second input, which has weights of its own.
  int extra_weights = kNoInput;
};

// The matrices at these inputs, [outputs, depth] each, as one operand. Any that is left out is skipped.
Weights joined_weights(Call& call, int first, int count) {
  Values values, scales;
  for (int input = first; input < first + count; ++input) {
    if (!call.has(input)) continue;
    require_rank(call.values(input), 2, "a matrix of weights");
    const Weights each = weights_of(call, input, call.builder.transpose(call.values(input), {1, 0}));
    values.push_back(each.values);
    if (each.scales) scales.push_back(each.scales);
  }
  if (values.empty()) fail("input {} is missing", first);
  const Value all = ops::concatenate(call.builder, values, 1);
  return {all, scales.empty() ? Value() : ops::concatenate(call.builder, scales, 0)};
}

Value joined_vectors(Call& call, int first, int count) {
  Values vectors;
  for (int input = first; input < first + count; ++input) {
    if (call.has(input)) vectors.push_back(ops::flatten(call.builder, real_values(call, input)));
  }
  return vectors.empty() ? Value() : ops::concatenate(call.builder, vectors, 0);
}

// The products of the inputs do not depend on the state, so those of all steps are made at once.
Value input_products(Call& call, const Direction& layer, int gates) {
  const Value products =
      multiply_by(call.builder, layer.x, joined_weights(call, layer.weights, gates), layer.asymmetric);
  if (!layer.extra) return products;
  const Weights weights = joined_weights(call, layer.extra_weights, gates);
  return ops::add(call.builder, products, multiply_by(call.builder, layer.extra, weights, layer.asymmetric));
}

// `step` takes one step's products and the states, and gives the next states. The first of those is the output.
Value run_steps(Call& call, const Direction& layer, Value products, int state_count,
                const std::function<Values(Value, const Values&)>& step) {
  Builder& builder = call.builder;
  const Dim length = products.shape()[0];
  Values carried;
  for (int i = 0; i < state_count; ++i) {
    const Value state = call.values(layer.state + i);
    const Dim rows = state.rank() == 2 ? state.shape()[0] : products.shape()[1];
    products = ops::with_size(builder, products, 1, rows, "the batch size must be that of the layer's state");
    carried.push_back(ops::reshape(builder, state, {rows, -1}));
  }
  carried.push_back(ops::zeros(builder, {length, carried[0].shape()[0], carried[0].shape()[1]}, DType::f32));
  carried = ops::counted_loop(builder, length, carried, [&](Value count, const Values& now) {
    const Value time = layer.backwards ? ops::subtract(builder, builder.size(length - 1), count) : count;
    Values next = step(ops::take(builder, products, time, 0), now);
    next.push_back(ops::scatter(builder, now.back(), next[0], {time}, 0));
    return next;
  });
  for (int i = 0; i < state_count; ++i) call.update(layer.state + i, carried[i]);
  return carried.back();
}

Value run_rnn(Call& call, const Direction& layer) {
  Builder& builder = call.builder;
  const Value products = ops::add(builder, input_products(call, layer, 1), call.values(layer.weights + 2));
  const Weights recurrent = joined_weights(call, layer.weights + 1, 1);
  return run_steps(call, layer, products, 1, [&](Value given, const Values& states) {
    const Value total = ops::add(builder, given, multiply_by(builder, states[0], recurrent, layer.asymmetric));
    return Values{activate(builder, total, fused_activation(call))};
  });
}

// The gates are input, forget, cell and output. Without the first, it is 1 less the second.
Value run_real_lstm(Call& call, const Direction& layer, int norms = kNoInput) {
  enum Offset : std::uint8_t { recurrent_weights = 4, peepholes = 8, biases = 11, projection = 15, projection_bias };
  Builder& builder = call.builder;
  const int first = layer.weights, first_gate = call.has(first) ? 0 : 1;
  const auto vector_at = [&](int input) { return joined_vectors(call, input, 1); };
  const auto clip = [&](Value x, double most) {
    return most > 0 ? ops::minimum(builder, ops::maximum(builder, x, -most), most) : x;
  };
  const bool normalizes = call.has(norms + 1), is_diagonal = call.values(first + recurrent_weights + 1).rank() == 1;
  const int recurrent_first = first + recurrent_weights + first_gate, gates = 4 - first_gate;
  const Weights recurrent = is_diagonal ? Weights{joined_vectors(call, recurrent_first, gates)}
                                        : joined_weights(call, recurrent_first, gates);
  const Weights projector = call.has(first + projection) ? joined_weights(call, first + projection, 1) : Weights();
  // All are read now, since what is first read inside the loop could not be used after it.
  const std::array looks = {vector_at(first + peepholes), vector_at(first + peepholes + 1), Value(),
                            vector_at(first + peepholes + 2)};
  std::array<Value, 4> scales, shifts;
  for (int gate = first_gate; gate < 4; ++gate) {
    scales[gate] = vector_at(norms + gate);
    shifts[gate] = ops::flatten(builder, call.values(first + biases + gate));
  }
  const Value last_bias = vector_at(first + projection_bias);
  Value products = input_products(call, layer, 4);
  if (!normalizes)
    products = ops::add(builder, products, ops::concatenate(builder, {shifts.begin() + first_gate, shifts.end()}, 0));

  return run_steps(call, layer, products, 2, [&](Value given, const Values& states) {
    const Value remembered = is_diagonal
                                 ? ops::multiply(builder, ops::tile(builder, states[0], {1, gates}), recurrent.values)
                                 : multiply_by(builder, states[0], recurrent, layer.asymmetric);
    const Values totals = ops::split_evenly(builder, ops::add(builder, given, remembered), gates, 1);
    const auto gate = [&](int index, Value cell) {
      Value x = totals[index - first_gate];
      if (looks[index]) x = ops::add(builder, x, ops::multiply(builder, looks[index], cell));
      if (normalizes) x = ops::layer_norm(builder, x, scales[index], shifts[index], 1, 1e-8).result;
      return index == 2 ? activate(builder, x, fused_activation(call)) : builder.map(Fn::sigmoid, {x});
    };
    const Value forget = gate(1, states[1]),
                input = first_gate == 0 ? gate(0, states[1]) : ops::subtract(builder, 1, forget);
    const Value kept = ops::multiply(builder, forget, states[1]);
    const Value cell = clip(ops::add(builder, kept, ops::multiply(builder, input, gate(2, {}))), call.options.real(1));
    const Value shown = gate(3, cell);
    Value output = ops::multiply(builder, shown, activate(builder, cell, fused_activation(call)));
    if (projector.values) {
      output = multiply_by(builder, output, projector, layer.asymmetric);
      output = clip(last_bias ? ops::add(builder, output, last_bias) : output, call.options.real(2));
    }
    return Values{output, cell};
  });
}

// It also turns a result back.
Value time_first(Call& call, Value x, bool is_so) {
  require_rank(x, 3, "a sequence");
  return is_so ? x : call.builder.transpose(x, {1, 0, 2});
}

Value as_one_step(Call& call) {
  require_rank(call.values(0), 2, "the input");
  return ops::expand_dims(call.builder, call.values(0), {0});
}

// An extra input with no weights of its own takes the place of the input for the backward direction.
Values both_ways(Call& call, Direction forward, Direction backward, int extra, bool is_time_first, bool merges,
                 const std::function<Value(const Direction&)>& run) {
  forward.x = backward.x = time_first(call, call.values(0), is_time_first);
  backward.backwards = true;
  if (call.has(extra) && element_count(call.values(extra).shape()) != 0) {
    const Value x = time_first(call, call.values(extra), is_time_first);
    const int last_weights = call.input_count() - 1;
    const bool has_weights = call.has(last_weights) && element_count(call.values(last_weights).shape()) != 0;
    if (has_weights) {
      forward.extra = backward.extra = x;
    } else {
      backward.x = x;
    }
  }
  const Values results = {time_first(call, run(forward), is_time_first),
                          time_first(call, run(backward), is_time_first)};
  return merges ? Values{ops::concatenate(call.builder, results, 2)} : results;
}

// Each filter remembers its last results, and weighs them by age. `rank` filters add up to a unit.
Value real_svdf(Call& call) {
  Builder& builder = call.builder;
  require_rank(call.values(0), 2, "the input");
  const Value newest = multiply_by(builder, call.values(0), joined_weights(call, 1, 1), call.options.flag(2));
  const Value by_age = real_values(call, 2);
  require_rank(by_age, 2, "the weights over time");
  const Dim filters = by_age.shape()[0], memory = by_age.shape()[1], rank = call.options.integer(0);
  if (rank.value() < 1 || memory == 0)
    fail("it cannot have the rank {} and a memory of {}", to_string(rank), to_string(memory));
  const Value old = ops::reshape(builder, call.values(4), {-1, filters, memory});
  const Dim batch = old.shape()[0];
  const Value state = ops::concatenate(
      builder, {ops::narrow(builder, old, 2, 1, memory - 1), builder.reshape(newest, {batch, filters, 1})}, 2);
  call.update(4, state);
  const Value terms =
      builder.reshape(ops::multiply(builder, state, by_age), {batch, floor_divide(filters, rank), rank * memory});
  const Value sums = ops::sum(builder, terms, {2}, false);
  return activate(builder, call.has(3) ? ops::add(builder, sums, call.values(3)) : sums, fused_activation(call));
}

}  // namespace

void add_recurrent_operators(OperatorTable& table) {
  table.add("RNN", [](Call& call) {
    return ops::squeeze(call.builder, run_rnn(call, {as_one_step(call), 1, 4, call.options.flag(1)}), {0});
  });
  table.add("UNIDIRECTIONAL_SEQUENCE_RNN", [](Call& call) {
    const Value x = time_first(call, call.values(0), call.options.flag(0));
    return time_first(call, run_rnn(call, {x, 1, 4, call.options.flag(2)}), call.options.flag(0));
  });
  table.add("BIDIRECTIONAL_SEQUENCE_RNN", [](Call& call) {
    const bool asymmetric = call.options.flag(3);
    return both_ways(call, {.weights = 1, .state = 4, .asymmetric = asymmetric, .extra_weights = 10},
                     {.weights = 5, .state = 8, .asymmetric = asymmetric, .extra_weights = 11}, 9, call.options.flag(0),
                     call.options.flag(2), [&](const Direction& layer) { return run_rnn(call, layer); });
  });
  table.add("LSTM", [](Call& call) {
    if (call.options.byte(3) != 0) call.refuse("the basic kernel");
    return ops::squeeze(call.builder, run_real_lstm(call, {as_one_step(call), 1, 18, call.options.flag(4)}, 20), {0});
  });
  table.add("UNIDIRECTIONAL_SEQUENCE_LSTM", [](Call& call) {
    const Value x = time_first(call, call.values(0), call.options.flag(3));
    return time_first(call, run_real_lstm(call, {x, 1, 18, call.options.flag(4)}, 20), call.options.flag(3));
  });
  table.add("BIDIRECTIONAL_SEQUENCE_LSTM", [](Call& call) {
    const bool asymmetric = call.options.flag(5);
    return both_ways(call, {.weights = 1, .state = 35, .asymmetric = asymmetric, .extra_weights = 40},
                     {.weights = 18, .state = 37, .asymmetric = asymmetric, .extra_weights = 44}, 39,
                     call.options.flag(4, true), call.options.flag(3),
                     [&](const Direction& layer) { return run_real_lstm(call, layer); });
  });
  table.add("SVDF", real_svdf);
}

}  // namespace ingot::tflite
