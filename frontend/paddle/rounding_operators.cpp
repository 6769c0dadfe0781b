// The operators that PaddleSlim puts in a quantised .pdmodel. A scale is the largest magnitude that can be held.
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

using ops::divide, ops::maximum, ops::minimum, ops::multiply;

double steps_of(Call& call) { return std::exp2(call.real("bit_length", 8) - 1) - 1; }

// A `round_type` of 0 rounds halves to even, and has one step more below zero. The other rounds them away.
Value in_steps(Call& call, Value x, Value scale, int usual_type) {
  Builder& builder = call.builder;
  const double steps = steps_of(call);
  const Value safe = ops::where(builder, ops::less(builder, 1e-30, scale), scale, ops::add(builder, scale, 1e-6));
  const Value scaled = multiply(builder, multiply(builder, divide(builder, 1, safe), steps), x);
  const bool to_even = call.integer("round_type", usual_type) == 0;
  const Value rounded = to_even ? builder.map(Fn::round, {scaled}) : ops::round_away(builder, scaled);
  return minimum(builder, maximum(builder, rounded, to_even ? -steps - 1 : -steps), steps);
}

Value from_steps(Call& call, Value x, Value scale) {
  return divide(call.builder, multiply(call.builder, call.builder.cast(x, scale.dtype()), scale), steps_of(call));
}

Value round_to(Call& call, Value scale) { return from_steps(call, in_steps(call, call.tensor(), scale, 1), scale); }

Value round_to_own_range(Call& call) {
  const Value x = call.tensor();
  Ints axes = identity_permutation(x.rank());
  if (call.op == "round_channels") std::erase(axes, ops::normalize_axis(call.integer("quant_axis", 0), x.rank()));
  return round_to(call, ops::reduce(call.builder, Fn::maximum, call.builder.map(Fn::abs, {x}), axes, true));
}

Value round_to_stored_range(Call& call) {
  if (!call.flag("is_test")) call.refuse("its training mode", "call eval() on the layer before saving it");
  return round_to(call, call.builder.reshape(call.tensor("inscale"), {}));
}

Value convert_linearly(Call& call) {
  const Value x = call.tensor();
  if (call.flag("only_observer")) return x;
  Shape shape(x.rank(), 1);
  if (const std::int64_t axis = call.integer("quant_axis", 0); axis >= 0)
    shape[ops::normalize_axis(axis, x.rank())] = element_count(call.tensor("scale").shape());
  const Value scale = call.builder.reshape(call.tensor("scale"), shape);
  return call.op == "to_steps" ? in_steps(call, x, scale, 0) : from_steps(call, x, scale);
}

}  // namespace

void add_rounding_operators(OperatorTable& table) {
  table.add("round_tensor round_channels", "x", round_to_own_range);
  table.add("round_to_range", "x inscale", round_to_stored_range);
  table.add("to_steps from_steps", "x scale", convert_linearly);
}

}  // namespace ingot::paddle
