#include "compiler/ops/complex.h"

#include <algorithm>
#include <set>

#include "compiler/ir/last_axis.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"
#include "compiler/primitives/scalar.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

Value part(Builder& builder, Value z, int index) {
  if (z.rank() == 0) fail_on_shape("a complex tensor has a last axis of 2, unlike {}", to_string(z.type()));
  const int last = z.rank() - 1;
  z = with_size(builder, z, last, 2,
                fmt::format("a complex tensor has a last axis of 2, unlike {}", to_string(z.type())));
  return squeeze(builder, narrow(builder, z, last, index, 1), {last});
}

Value from_parts(Builder& builder, Value real, Value imaginary) {
  return marked(stack(builder, broadcast_arrays(builder, {real, imaginary}), -1), LastAxis::complex);
}

// Squares of f32 cannot overflow in f64. Those of f64 are taken relative to the larger side.
Value hypot(Builder& builder, Value a, Value b) {
  if (!is_float(a.dtype()) || a.dtype() != b.dtype())
    fail("hypot takes floats of one type, not {} and {}", to_string(a.type()), to_string(b.type()));
  const auto length = [&](Value x, Value y) {
    const Value first = multiply(builder, x, x);
    return builder.map(Fn::sqrt, {add(builder, first, multiply(builder, y, y))});
  };
  // As in C, an infinite side decides the length, even if the other is NaN.
  const auto is_infinite = [&](Value side) { return equal(builder, builder.map(Fn::abs, {side}), HUGE_VAL); };
  const auto or_infinity = [&](Value result) {
    const Value first = is_infinite(a);
    return where(builder, elementwise(builder, Fn::logical_or, {first, is_infinite(b)}), HUGE_VAL, result);
  };
  const Value x = builder.cast(a, DType::f64), y = builder.cast(b, DType::f64);
  if (a.dtype() != DType::f64) return or_infinity(builder.cast(length(x, y), a.dtype()));
  const Value side = builder.map(Fn::abs, {x}), larger = maximum(builder, side, builder.map(Fn::abs, {y}));
  const Value unit = minimum(builder, maximum(builder, larger, 0x1p-1000), 0x1p1000);
  const Value scaled = divide(builder, x, unit);
  return or_infinity(multiply(builder, length(scaled, divide(builder, y, unit)), unit));
}

bool has_two_parts(Value x) { return x.rank() > 0 && x.shape().back() != 1; }

bool is_number(Value x, double number) {
  return x.constant() != nullptr && x.rank() == 0 && x.constant()->real(0) == number;
}

bool has_meaning_for_parts(Fn function, const Values& operands) {
  const Value a = operands.front(), b = operands.back();
  if (function == Fn::add || function == Fn::subtract || function == Fn::where) {
    return std::ranges::all_of(std::span(operands).last(2),
                               [](Value x) { return has_two_parts(x) || is_number(x, 0); });
  }
  if (function == Fn::multiply) return !has_two_parts(a) || !has_two_parts(b);
  if (function == Fn::divide) return !has_two_parts(b);
  return function == Fn::negative || function == Fn::stop_gradient || function == Fn::isnan || function == Fn::isinf;
}

}  // namespace

Value modulus(Builder& builder, Value z) {
  const Value real = part(builder, z, 0);
  return hypot(builder, real, part(builder, z, 1));
}

Value parts_of(Builder& builder, Value z) {
  return is_complex(z) ? marked(builder.add(op::Reshape{z.shape()}, {z}), LastAxis::pair) : z;
}

void require_meaning_for_parts(std::string_view name, const Values& operands) {
  if (std::ranges::none_of(operands, is_complex)) return;
  const ScalarFunction* known = find_scalar_function(name);
  if (known != nullptr && has_meaning_for_parts(known->id, operands)) return;
  const Fn function = known != nullptr ? known->id : Fn::replace;
  const bool adds = function == Fn::add || function == Fn::subtract || function == Fn::where;
  throw Error(fmt::format("{} would act on each part of a complex tensor alone", name),
              fmt::format("{}; to act on each part, write parts(z)",
                          function == Fn::multiply ? "use complex_multiply"
                          : adds                   ? "make the other operand complex, as in complex(x, 0)"
                                                   : "work with abs(z), angle(z), real(z) or imag(z)"));
}

void require_parts_apart(std::string_view name, const Values& inputs, const Values& results) {
  static const std::set<std::string_view> along_axes = {
      "argmax", "argmin", "argsort", "cumprod", "cumsum",  "diff", "flip", "log_softmax", "logsumexp", "max", "mean",
      "min",    "norm",   "prod",    "roll",    "softmax", "sort", "std",  "sum",         "top_k",     "var"};
  if (inputs.empty() || !is_complex(inputs[0]) || !along_axes.contains(name) || is_complex(results.front())) return;
  throw Error(fmt::format("{} would take the two parts of a complex tensor for separate numbers", name),
              "work with abs(z), or name an axis before the last; to act on the parts, write parts(z)");
}

Ints reversed_axes(Value x) {
  if (is_complex(x)) {
    throw Error("reversing the axes would move the two parts of a complex tensor to the front",
                "give the axes, as in transpose(z, [1, 0, 2]); to act on the parts, write parts(z)");
  }
  const Ints same = identity_permutation(x.rank());
  return {same.rbegin(), same.rend()};
}

}  // namespace ingot::ops

namespace ingot::table {

void add_complex_operators(Table& table) {
  const Parameter z = input("z");
  table.add("complex", "A complex tensor, with its two parts along a new last axis", {input("real"), input("imag")},
            [](Builder& builder, Inputs in, Settings) { return ops::from_parts(builder, in[0], in[1]); });
  table.add("polar", "A complex tensor from magnitudes and angles", {input("abs"), input("angle")},
            [](Builder& builder, Inputs in, Settings) {
              const Value real = ops::multiply(builder, in[0], builder.map(Fn::cos, {in[1]}));
              return ops::from_parts(builder, real, ops::multiply(builder, in[0], builder.map(Fn::sin, {in[1]})));
            });
  table.add("real", "The real part of a complex tensor: z[..., 0]", {z},
            [](Builder& builder, Inputs in, Settings) { return ops::part(builder, in[0], 0); });
  table.add("imag", "The imaginary part of a complex tensor: z[..., 1]", {z},
            [](Builder& builder, Inputs in, Settings) { return ops::part(builder, in[0], 1); });
  table.add("parts", "A complex tensor as a real one, with its two parts along the last axis", {z},
            [](Builder& builder, Inputs in, Settings) { return ops::parts_of(builder, in[0]); });
  table.add("conj", "The conjugate of a complex tensor", {z}, [](Builder& builder, Inputs in, Settings) {
    const Value real = ops::part(builder, in[0], 0);
    return ops::from_parts(builder, real, builder.map(Fn::negative, {ops::part(builder, in[0], 1)}));
  });
  table.add("angle", "The angle of each element of a complex tensor", {z}, [](Builder& builder, Inputs in, Settings) {
    return builder.map(Fn::arctan2, {ops::part(builder, in[0], 1), ops::part(builder, in[0], 0)});
  });
  table.add("complex_abs", "The magnitude of each element of a complex tensor", {z},
            [](Builder& builder, Inputs in, Settings) { return ops::modulus(builder, in[0]); });
  table.add("complex_multiply", "The product of two complex tensors", {input("a"), input("b")},
            [](Builder& builder, Inputs in, Settings) {
              Values terms;
              for (const int i : {0, 1, 2, 3}) {
                const Value left = ops::part(builder, in[0], i / 2);
                terms.push_back(ops::multiply(builder, left, ops::part(builder, in[1], i % 2)));
              }
              const Value real = ops::subtract(builder, terms[0], terms[3]);
              return ops::from_parts(builder, real, ops::add(builder, terms[1], terms[2]));
            });
  table.add("hypot", "sqrt(a * a + b * b), without overflow", {input("a"), input("b")},
            [](Builder& builder, Inputs in, Settings) { return ops::hypot(builder, in[0], in[1]); });
}

}  // namespace ingot::table
