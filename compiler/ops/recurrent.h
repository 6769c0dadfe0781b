// Recurrent layers, with ONNX's order of gates: z, r, h for a GRU and i, o, f, c for an LSTM.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

enum class Cell : std::uint8_t { rnn, gru, lstm };

// The first three tensors are required, and any other may be null.
struct Recurrence {
  Cell cell = Cell::rnn;
  Value x;                  // [length, batch, features]
  Value input_weights;      // [gates * hidden, features]
  Value recurrent_weights;  // [gates * hidden, hidden]
  Value bias;               // [2 * gates * hidden]: that of the input product, then that of the recurrent one.
  Value initial_hidden;     // [batch, hidden]
  Value initial_cell;       // [batch, hidden]
  Value lengths;            // [batch]. Past its length, a sequence keeps its state and gives zeros.
  Value peepholes;          // [3 * hidden]
  bool reverse = false;
  bool linear_before_reset = false;  // The GRU of PyTorch and cuDNN.
  bool couple_input_forget = false;
  bool quantized = false;  // x, and each hidden state, is rounded to 8 bits of its own range before it is multiplied.
  std::optional<double> clip;  // Bounds what goes into each gate's activation.
  // One for an RNN, two for a GRU, three for an LSTM; or none, for sigmoid on the gates and tanh elsewhere.
  std::vector<std::function<Value(Value)>> activations;
};

// Every step's hidden state as [length, batch, hidden], the last hidden state, and for an LSTM the last cell state.
Values recurrent(Builder& builder, Recurrence layer);

// One direction, or two of which the second runs backwards. The weights and states have an axis for them first, and so
// do the activations. The results have it before [batch, hidden]. With `batch_first`, x, the states and the results
// have the batch's axis first.
Values stacked_recurrent(Builder& builder, const Recurrence& all, int directions, bool batch_first);

// Weights or a bias whose gates are as in PyTorch and Paddle: i, f, g, o for an LSTM, and r, z, n for a GRU.
Value in_onnx_order(Builder& builder, Value gates, Cell cell);

}  // namespace ingot::ops
