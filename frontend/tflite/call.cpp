#include "frontend/tflite/call.h"

#include "compiler/ops/movement.h"
#include "compiler/support/shape_error.h"

namespace ingot::tflite {

std::string Call::layer_name() const { return output_count() > 0 ? output_tensor().name : name(); }

std::int64_t Call::index_of(int input) const {
  if (!has(input)) fail("input {} is missing", input);
  return operation.inputs[input];
}

const Tensor& Call::output_tensor(int output) const {
  if (output >= output_count()) fail("output {} is missing", output);
  return frame.subgraph.tensors[operation.outputs[output]];
}

const Tensor& Call::intermediate(int position) const {
  if (position >= std::ssize(operation.intermediates) || operation.intermediates[position] == kLeftOut)
    fail("intermediate tensor {} is missing", position);
  return frame.subgraph.tensors[operation.intermediates[position]];
}

Value Call::part_of(int input, Value whole) {
  if (!part || input_tensor(input).kind != Tensor::Kind::complex) return whole;
  return ops::squeeze(builder, ops::narrow(builder, whole, whole.rank() - 1, *part, 1), {-1});
}

Values Call::all_stored() {
  Values all = {stored(0)};
  for (int input = 1; input < input_count(); ++input) all.push_back(stored(input));
  return all;
}

Array Call::constant(int input) {
  const Value value = values(input);
  if (const Array* array = value.constant()) return *array;
  return frame.reading.constant(value, fmt::format("input {} of {}, '{}',", input, name(), input_tensor(input).name));
}

Ints Call::integers(int input) {
  const Array array = constant(input);
  if (!is_integer(array.dtype())) fail("input {} must hold integers, not {}", input, to_string(array.type()));
  return array.integers();
}

std::int64_t Call::integer(int input) {
  const Ints all = integers(input);
  if (all.size() != 1) fail("input {} must be one integer, not {}", input, all.size());
  return all[0];
}

Shape Call::sizes(int input, const std::optional<Dim>& capacity) {
  return frame.reading.sizes(values(input), name(), layer_name(), capacity, /*prefer_known=*/false);
}

void Call::refuse(const std::string& feature, const std::string& hint) const {
  throw reader::Refusal(Error(fmt::format("{} with {} is not supported", name(), feature), hint));
}

Value input_of_type(Call& call, int input, DType dtype) {
  const Value x = call.values(input);
  if (x.dtype() != dtype) fail("input {} must be {}, not {}", input, name_of(dtype), to_string(x.type()));
  return x;
}

void require_rank(Value x, int rank, std::string_view what) {
  if (x.rank() != rank) fail_on_shape("{} must have {} axes, but is {}", what, rank, to_string(x.type()));
}

}  // namespace ingot::tflite
