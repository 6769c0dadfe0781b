// One operation, as the function for its operator sees it. Inputs and outputs go by their positions.
#pragma once

#include "frontend/tflite/frame.h"
#include "frontend/tflite/operators.h"

namespace ingot::tflite {

class Call {
 public:
  Call(Frame& frame, const Operation& operation)
      : builder(frame.reading.builder), frame(frame), operation(operation), options(operation.options) {}

  Builder& builder;
  Frame& frame;
  const Operation& operation;
  const Table& options;     // Its fields go by their numbers in the schema.
  std::optional<int> part;  // If set, complex inputs give only their real (0) or imaginary (1) parts.

  const std::string& name() const { return operation.name; }  // "CONV_2D"
  std::string layer_name() const;                             // That of its first output.

  int input_count() const { return static_cast<int>(operation.inputs.size()); }
  int output_count() const { return static_cast<int>(operation.outputs.size()); }
  bool has(int input) const { return input < input_count() && operation.inputs[input] != kLeftOut; }

  // What the file declares: types and quantisation. Take sizes from the values, since the declared ones may be stale.
  const Tensor& input_tensor(int input) const { return frame.subgraph.tensors[index_of(input)]; }
  const Tensor& output_tensor(int output = 0) const;
  const Tensor& intermediate(int position) const;

  // For int8, the stored form is u8 with 128 added, and the true values are i8. For other types they are the same.
  Value stored(int input) { return part_of(input, frame.stored(index_of(input))); }
  Value values(int input) { return part_of(input, frame.values(index_of(input))); }
  Value optional_values(int input) { return has(input) ? values(input) : Value(); }
  Values all_stored();
  // Sets the variable tensor that is this input, from either form in any shape of as many elements.
  void update(int input, Value value) { frame.update(index_of(input), value); }
  // What the operation keeps for itself. See OwnState.
  Value state(int position) { return frame.read_variable(state_name(position)); }
  void set_state(int position, Value value) { frame.write_variable(state_name(position), value); }

  // These must be known when compiling, and are true values.
  Array constant(int input);
  Ints integers(int input);
  std::int64_t integer(int input);
  // The elements of a small integer tensor, which may follow from open sizes or from data.
  Shape sizes(int input, const std::optional<Dim>& capacity = {});

  [[noreturn]] void refuse(const std::string& feature, const std::string& hint = {}) const;

  std::int64_t index_of(int input) const;  // Among the subgraph's tensors. Throws an Error if it is left out.

 private:
  const std::string& state_name(int position) const { return frame.reading.stored.own_state(operation)[position]; }
  Value part_of(int input, Value whole);
};

Value input_of_type(Call& call, int input, DType dtype);      // Its true values. Throws an Error if they are not that.
void require_rank(Value x, int rank, std::string_view what);  // `what` is "the input" or the like.

}  // namespace ingot::tflite
