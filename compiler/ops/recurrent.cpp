#include "compiler/ops/recurrent.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

int gate_count(Cell cell) {
  if (cell == Cell::rnn) return 1;
  return cell == Cell::gru ? 3 : 4;
}

Value fit(Builder& builder, Value x, const Shape& shape, std::string_view role) {
  if (!x) return x;
  const std::string what =
      fmt::format("the {} of a recurrent layer must be {}, not {}", role, to_string(shape), to_string(x.shape()));
  if (x.rank() != std::ssize(shape)) throw ShapeError(what);
  for (int axis = 0; axis < x.rank(); ++axis) x = with_size(builder, x, axis, shape[axis], what);
  return x;
}

// A layer with everything that does not depend on the state computed once, ahead of the loop.
class Stepper {
 public:
  Stepper(Builder& builder, const Recurrence& layer)
      : builder_(builder), layer_(layer), hidden_(layer.recurrent_weights.shape()[1]) {
    const Dim width = hidden_ * gate_count(layer.cell);
    projected_ = matmul(builder, operand(layer.x), builder.transpose(layer.input_weights, {1, 0}));
    weights_ = builder.transpose(layer.recurrent_weights, {1, 0});
    if (layer.bias) {
      Value recurrent_bias = narrow(builder, layer.bias, 0, width, width);
      if (layer.cell == Cell::gru && layer.linear_before_reset) {
        // The reset gate scales this part, so it cannot join the others.
        candidate_bias_ = gates(recurrent_bias, 2);
        recurrent_bias = pad(builder, gates(recurrent_bias, 0, 2), {0}, {hidden_});
      }
      projected_ = add(builder, projected_, add(builder, narrow(builder, layer.bias, 0, 0, width), recurrent_bias));
    }
    if (layer.cell == Cell::gru && !layer.linear_before_reset) {
      candidate_weights_ = gates(weights_, 2);
      weights_ = gates(weights_, 0, 2);
    }
  }

  // The states after the step at `time`, followed by that step's output.
  Values step(Value time, const Values& states) {
    const Value input = take(builder_, projected_, time, 0);
    const Value recurrent = matmul(builder_, operand(states[0]), weights_);
    Values next;
    switch (layer_.cell) {
      case Cell::rnn:
        next = {activate(0, add(builder_, input, recurrent))};
        break;
      case Cell::gru:
        next = {gru(input, recurrent, states[0])};
        break;
      case Cell::lstm:
        next = lstm(add(builder_, input, recurrent), states[1]);
        break;
    }
    Value output = next[0];
    if (layer_.lengths) {
      const Value running = less(builder_, time, expand_dims(builder_, builder_.cast(layer_.lengths, DType::i64), {1}));
      output = where(builder_, running, output, 0);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(builder_, running, next[i], states[i]);
    }
    next.push_back(output);
    return next;
  }

 private:
  Value operand(Value x) {
    if (!layer_.quantized) return x;
    const auto [values, scale, zero_point] = quantize_dynamically(builder_, x);
    return dequantize(builder_, values, scale, zero_point);
  }

  Value gates(Value x, int first, int count = 1) {
    return narrow(builder_, x, x.rank() - 1, hidden_ * first, hidden_ * count);
  }

  Value activate(std::size_t which, Value x, bool clipped = true) {
    if (layer_.clip && clipped) x = minimum(builder_, maximum(builder_, x, -*layer_.clip), *layer_.clip);
    if (which < layer_.activations.size()) return layer_.activations[which](x);
    return builder_.map(which == 0 && layer_.cell != Cell::rnn ? Fn::sigmoid : Fn::tanh, {x});
  }

  Value gru(Value input, Value recurrent, Value hidden) {
    const auto gate = [&](int index) {
      const Value from_input = gates(input, index);
      return activate(0, add(builder_, from_input, gates(recurrent, index)));
    };
    const Value update = gate(0);
    const Value reset = gate(1);
    Value remembered;
    if (layer_.linear_before_reset) {
      remembered = gates(recurrent, 2);
      if (candidate_bias_) remembered = add(builder_, remembered, candidate_bias_);
      remembered = multiply(builder_, reset, remembered);
    } else {
      remembered = matmul(builder_, multiply(builder_, reset, hidden), candidate_weights_);
    }
    const Value candidate = activate(1, add(builder_, gates(input, 2), remembered));
    return add(builder_, candidate, multiply(builder_, update, subtract(builder_, hidden, candidate)));
  }

  Values lstm(Value total, Value cell) {
    const auto gate = [&](int index, Value seen) {
      Value x = gates(total, index);
      if (layer_.peepholes) x = add(builder_, x, multiply(builder_, gates(layer_.peepholes, index), seen));
      return activate(0, x);
    };
    const Value input = gate(0, cell);
    const Value forget = layer_.couple_input_forget ? subtract(builder_, 1, input) : gate(2, cell);
    const Value kept = multiply(builder_, forget, cell);
    const Value next_cell = add(builder_, kept, multiply(builder_, input, activate(1, gates(total, 3))));
    const Value output = gate(1, next_cell);
    return {multiply(builder_, output, activate(2, next_cell, false)), next_cell};
  }

  Builder& builder_;
  const Recurrence& layer_;
  Dim hidden_;
  Value projected_;  // The input product and the biases, for every step.
  Value weights_;
  Value candidate_weights_;
  Value candidate_bias_;
};

// Returns the outputs of all steps, then the final states.
Values run_steps(Builder& builder, Stepper& stepper, const Values& states, const Dim& length, bool reverse) {
  Shape outputs_shape = states[0].shape();
  outputs_shape.insert(outputs_shape.begin(), length);
  Values initial = {builder.size(0), zeros(builder, outputs_shape, states[0].dtype())};
  initial.insert(initial.end(), states.begin(), states.end());
  const auto parameters = [&] {
    constexpr const char* kNames[] = {"step", "outputs", "hidden", "cell"};
    Values carried;
    for (std::size_t i = 0; i < initial.size(); ++i) carried.push_back(builder.parameter(kNames[i], initial[i].type()));
    return carried;
  };
  std::vector<Block> regions;
  regions.push_back(builder.region([&] { return Values{less(builder, parameters()[0], builder.size(length))}; }));
  regions.push_back(builder.region([&] {
    const Values carried = parameters();
    const Value time = reverse ? subtract(builder, builder.size(length - 1), carried[0]) : carried[0];
    const Values next = stepper.step(time, {carried.begin() + 2, carried.end()});
    Values results = {add(builder, carried[0], 1), scatter(builder, carried[1], next.back(), {time}, 0)};
    results.insert(results.end(), next.begin(), next.end() - 1);
    return results;
  }));
  const Values results = builder.add_node(Op::while_, initial, {}, std::move(regions));
  return {results.begin() + 1, results.end()};
}

}  // namespace

Values recurrent(Builder& builder, Recurrence layer) {
  if (layer.x.rank() != 3 || layer.input_weights.rank() != 2 || layer.recurrent_weights.rank() != 2) {
    fail_on_shape("a recurrent layer takes [length, batch, features] and two matrices, not {}, {} and {}",
                  to_string(layer.x.type()), to_string(layer.input_weights.type()),
                  to_string(layer.recurrent_weights.type()));
  }
  const Dim length = layer.x.shape()[0];
  const Dim batch = layer.x.shape()[1];
  const Dim hidden = layer.recurrent_weights.shape()[1];
  const Dim width = hidden * gate_count(layer.cell);
  layer.input_weights = fit(builder, layer.input_weights, {width, layer.input_weights.shape()[1]}, "input weights");
  layer.recurrent_weights = fit(builder, layer.recurrent_weights, {width, hidden}, "recurrent weights");
  layer.bias = fit(builder, layer.bias, {2 * width}, "bias");
  layer.lengths = fit(builder, layer.lengths, {batch}, "lengths");
  layer.peepholes = fit(builder, layer.peepholes, {3 * hidden}, "peepholes");
  Values states = {layer.initial_hidden};
  if (layer.cell == Cell::lstm) states.push_back(layer.initial_cell);
  for (Value& state : states)
    state = state ? fit(builder, state, {batch, hidden}, "initial state")
                  : zeros(builder, {batch, hidden}, layer.x.dtype());

  Stepper stepper(builder, layer);
  if (length != 1) return run_steps(builder, stepper, states, length, layer.reverse);
  Values results = stepper.step(builder.size(0), states);
  results.insert(results.begin(), expand_dims(builder, results.back(), {0}));
  results.pop_back();
  return results;
}

Values stacked_recurrent(Builder& builder, const Recurrence& all, int directions, bool batch_first) {
  const int each = all.cell == Cell::lstm ? 3 : all.cell == Cell::gru ? 2 : 1;
  if (!all.activations.empty() && std::ssize(all.activations) < directions * each)
    fail("expected {} activations, not {}", directions * each, all.activations.size());
  const Value x = batch_first ? swapaxes(builder, all.x, 0, 1) : all.x;
  std::vector<Values> outputs;
  for (int direction = 0; direction < directions; ++direction) {
    Recurrence layer = all;
    layer.x = x;
    for (Value* part : {&layer.input_weights, &layer.recurrent_weights, &layer.bias, &layer.initial_hidden,
                        &layer.initial_cell, &layer.peepholes}) {
      const bool is_state = part == &layer.initial_hidden || part == &layer.initial_cell;
      if (*part) *part = take(builder, *part, builder.size(direction), is_state && batch_first ? 1 : 0);
    }
    layer.reverse = all.reverse || direction == 1;
    const auto first = all.activations.begin();
    if (!all.activations.empty()) layer.activations.assign(first + direction * each, first + (direction + 1) * each);
    const Values results = recurrent(builder, std::move(layer));
    outputs.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) outputs[i].push_back(results[i]);
  }
  Values results;
  for (const Values& parts : outputs) {
    const Value joined = directions == 1 ? expand_dims(builder, parts[0], {-3}) : stack(builder, parts, -3);
    results.push_back(batch_first ? moveaxis(builder, joined, -2, 0) : joined);
  }
  return results;
}

Value in_onnx_order(Builder& builder, Value gates, Cell cell) {
  const Ints order = cell == Cell::lstm ? Ints{0, 3, 1, 2} : cell == Cell::gru ? Ints{1, 0, 2} : Ints{0};
  return concatenate(builder, permute(split_evenly(builder, gates, std::ssize(order), 0), order), 0);
}

}  // namespace ingot::ops

namespace ingot::table {

void add_recurrent_operators(Table& table) {
  const auto add = [&](std::string_view name, std::string_view summary, ops::Cell cell) {
    std::vector<Parameter> parameters = {input("x"), input("input_weights"), input("recurrent_weights"),
                                         optional_input("bias"), optional_input("hidden")};
    if (cell == ops::Cell::lstm) parameters.push_back(optional_input("cell"));
    parameters.push_back(optional_input("lengths", Literal::index));
    parameters.push_back(defaulted("reverse", Kind::flag, false));
    if (cell == ops::Cell::gru) parameters.push_back(defaulted("linear_before_reset", Kind::flag, false));
    table
        .add_many(name, summary, std::move(parameters),
                  [cell](Builder& builder, Inputs in, Settings at) {
                    ops::Recurrence layer{
                        cell, in[0], in[1], in[2], in[3], in[4], cell == ops::Cell::lstm ? in[5] : Value(), in.back()};
                    layer.reverse = at.flag("reverse");
                    layer.linear_before_reset = cell == ops::Cell::gru && at.flag("linear_before_reset");
                    return ops::recurrent(builder, std::move(layer));
                  })
        .results = cell == ops::Cell::lstm ? 3 : 2;
  };
  add("rnn",
      "A tanh layer over [length, batch, features], with one direction of ONNX's weights. Gives all outputs and the "
      "last state",
      ops::Cell::rnn);
  add("gru",
      "A GRU over [length, batch, features], with gates z, r, h as in ONNX. Gives all outputs and the last state",
      ops::Cell::gru);
  add("lstm",
      "An LSTM over [length, batch, features], with gates i, o, f, c as in ONNX. Gives all outputs and the last hidden "
      "and cell states",
      ops::Cell::lstm);
}

}  // namespace ingot::table
