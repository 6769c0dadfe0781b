// Arithmetic whose meaning for complex numbers is not that of their parts.
#include "compiler/ops/complex.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/registry.h"
#include "frontend/pytorch/call.h"
#include "frontend/pytorch/operators.h"

namespace ingot::pytorch {
namespace {

struct Parts {
  Value real, imaginary;
};

Parts parts_at(Call& call, int position) {
  const Value z = ops::parts_of(call.builder, call.complex(position));
  const Value real = ops::take(call.builder, z, call.builder.size(0), -1);
  return {real, ops::take(call.builder, z, call.builder.size(1), -1)};
}

template <typename Times>
Parts complex_product(Builder& builder, const Parts& a, const Parts& b, const Times& times) {
  const Value reals = times(a.real, b.real), imaginaries = times(a.imaginary, b.imaginary);
  const Value first = times(a.real, b.imaginary), second = times(a.imaginary, b.real);
  return {ops::subtract(builder, reals, imaginaries), ops::add(builder, first, second)};
}

Value complex_matmul(Call& call) {
  Builder& builder = call.builder;
  const Parts a = parts_at(call, 0), b = parts_at(call, 1);
  const Parts product = complex_product(builder, a, b, [&](Value x, Value y) { return ops::matmul(builder, x, y); });
  return ops::stack(builder, {product.real, product.imaginary}, -1);
}

// The divisor is scaled to a length of 1 first, so that its square cannot overflow.
Value complex_quotient(Call& call) {
  Builder& builder = call.builder;
  const Parts a = parts_at(call, 0), b = parts_at(call, 1);
  const Value length = apply_operator(builder, "hypot", {b.real, b.imaginary})[0];
  const auto shrunk = [&](Value x) { return ops::divide(builder, x, length); };
  const Parts unit = {shrunk(b.real), shrunk(builder.map(Fn::negative, {b.imaginary}))};
  const Parts turned =
      complex_product(builder, a, unit, [&](Value x, Value y) { return ops::multiply(builder, x, y); });
  return ops::stack(builder, {shrunk(turned.real), shrunk(turned.imaginary)}, -1);
}

Results complex_exponential(Call& call) {
  const Parts z = parts_at(call, 0);
  return apply_operator(call.builder, "polar", {call.builder.map(Fn::exp, {z.real}), z.imaginary});
}

}  // namespace

void add_complex_operators(OperatorTable& table) {
  for (const char* name : {"matmul", "linalg_matmul", "mm", "bmm", "mv", "dot"})
    table.rows.at(name).on_complex = complex_matmul;
  for (const char* name : {"div", "divide", "true_divide"}) table.rows.at(name).on_complex = complex_quotient;
  table.rows.at("exp").on_complex = complex_exponential;
}

}  // namespace ingot::pytorch
