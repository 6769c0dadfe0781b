// Steps that apply scalar functions.
#include <algorithm>
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/neural.h"
#include "compiler/primitives/scalar.h"
#include "tests/support/random/generator.h"

namespace ingot::testing {
namespace {

// A smooth function on an interval where it is well conditioned.
struct Smooth {
  Fn id;
  double low;
  double high;
  double slope;
  double magnitude;
};

constexpr Smooth kSmooth[] = {
    {Fn::sqrt, 0.25, 16, 1, 4},
    {Fn::exp, -16, 2, 7.4, 7.4},
    {Fn::expm1, -16, 2, 7.4, 6.4},
    {Fn::log, 0.25, 16, 4, 2.8},
    {Fn::log1p, -0.5, 16, 2, 2.9},
    {Fn::sin, -64, 64, 1, 1},
    {Fn::cos, -64, 64, 1, 1},
    {Fn::tan, -1, 1, 3.5, 1.6},
    {Fn::arcsin, -0.75, 0.75, 1.6, 0.9},
    {Fn::arccos, -0.75, 0.75, 1.6, 2.5},
    {Fn::arctan, -64, 64, 1, 1.6},
    {Fn::sinh, -2, 2, 3.8, 3.7},
    {Fn::cosh, -2, 2, 3.7, 3.8},
    {Fn::tanh, -4096, 4096, 1, 1},
    {Fn::arcsinh, -16, 16, 1, 3.5},
    {Fn::arccosh, 1.5, 16, 0.9, 3.5},
    {Fn::arctanh, -0.75, 0.75, 2.3, 1},
    {Fn::erf, -4096, 4096, 1.2, 1},
    {Fn::sigmoid, -4096, 4096, 0.25, 1},
    {Fn::softplus, -64, 8, 1, 8.1},
    {Fn::elu, -64, 8, 1, 8},
};

// Vector maths is good to a few units in the last place. The 16-bit types compute in f32 and round once.
double library_error(DType dtype, double magnitude) {
  return magnitude * (size_of(dtype) == 2 ? 2 : 10) * unit_roundoff(dtype);
}

bool holds_floats(const Drawn& x) { return is_float(x.dtype()); }

// A float between 0.5 and 4 for each element of x.
Drawn positive(Generator& generator, const Drawn& x) {
  return clipped(generator, {generator.builder.map(Fn::abs, {x.value}), x.bounds}, 0.5, 4);
}

void smooth_function(Generator& generator) {
  const Smooth& function = kSmooth[generator.between(0, std::ssize(kSmooth) - 1)];
  const Drawn x = clipped(generator, generator.pick_or_input(holds_floats, DType::f32, 2), function.low, function.high);
  generator.keep(generator.builder.map(function.id, {x.value}),
                 {function.magnitude, function.slope * x.bounds.error + library_error(x.dtype(), function.magnitude)});
}

void smooth_pair(Generator& generator) {
  Builder& builder = generator.builder;
  const Drawn x = generator.pick_or_input(holds_floats, DType::f32, 2);
  const DType dtype = x.dtype();
  const auto keep = [&](Value value, double magnitude, double error) {
    generator.keep(value, {magnitude, error + library_error(dtype, magnitude)});
  };
  switch (generator.between(0, 4)) {
    case 0:
      generator.keep(builder.map(Fn::divide, {x.value, builder.scalar(dtype, generator.choose({1, 2, -4}))}),
                     rounded({x.bounds.magnitude, x.bounds.error, x.bounds.grain + 2}, dtype));
      break;
    case 1: {
      const Drawn y = positive(generator, generator.partner(x));
      keep(builder.map(Fn::divide, {x.value, y.value}), 2 * x.bounds.magnitude,
           2 * x.bounds.error + 5 * x.bounds.magnitude * y.bounds.error);
      break;
    }
    case 2: {
      const Drawn y = positive(generator, generator.partner(x));
      keep(builder.map(Fn::arctan2, {x.value, y.value}), 1.6, 2 * (x.bounds.error + y.bounds.error));
      break;
    }
    case 3: {
      const Drawn base = positive(generator, x);
      const Drawn exponent = clipped(generator, generator.partner(x), -1, 1);
      keep(builder.map(Fn::power, {base.value, exponent.value}), 4, 5 * base.bounds.error + 6 * exponent.bounds.error);
      break;
    }
    default: {
      const Drawn base = clipped(generator, x, -2, 2);
      keep(builder.map(Fn::power, {base.value, builder.scalar(dtype, generator.between(0, 3))}), 8,
           13 * base.bounds.error);
    }
  }
}

void basic_arithmetic(Generator& generator) {
  const auto is_number = [](const Drawn& x) { return x.dtype() != DType::boolean; };
  Drawn a = generator.pick_or_input(is_number, DType::f32, 2);
  if (generator.one_in(4)) {
    generator.keep(generator.builder.map(generator.choose({Fn::negative, Fn::abs, Fn::relu, Fn::relu}), {a.value}),
                   a.bounds);
    return;
  }
  Drawn b = generator.one_in(8) ? a : generator.partner(a);
  if (generator.one_in(3)) std::swap(a, b);
  const Fn function =
      generator.choose({Fn::add, Fn::add, Fn::subtract, Fn::multiply, Fn::multiply, Fn::maximum, Fn::minimum});
  const Drawn result = arithmetic(generator, function, a, b);
  generator.keep(result.value, result.bounds);
}

// Any row of the table, on integers or bools, for which every function is exact and total.
void integer_function(Generator& generator) {
  const auto dtype =
      static_cast<DType>(generator.between(static_cast<int>(DType::i8), static_cast<int>(DType::boolean)));
  const Drawn a = generator.pick_or_input([](const Drawn& x) { return !holds_floats(x); }, dtype, 2);
  if (generator.one_in(16)) {  // It takes only one type, so chance would seldom bring it up.
    const auto narrowed = [&](const Drawn& x) { return generator.builder.cast(x.value, DType::i32); };
    generator.keep(generator.builder.map(Fn::multiply_high, {narrowed(a), narrowed(generator.partner(a))}));
    return;
  }
  const auto functions = scalar_functions();
  const ScalarFunction* function = nullptr;
  do {
    function = &functions[generator.between(0, std::ssize(functions) - 1)];
  } while (!function->accepts(a.dtype()) || function->id == Fn::where || function->id == Fn::cast);
  Values inputs = {a.value};
  if (function->arity == 2) inputs.push_back(generator.partner(a).value);
  generator.keep(generator.builder.map(function->id, inputs));
}

// Functions with jumps, which only exact floats may enter.
void discontinuous_function(Generator& generator) {
  Builder& builder = generator.builder;
  const Drawn x = generator.pick_or_input([](const Drawn& y) { return holds_floats(y) && y.exact(); }, DType::f32, 2);
  if (generator.one_in(2)) {
    const Fn function = generator.choose({Fn::floor, Fn::ceil, Fn::round, Fn::trunc, Fn::sign});
    generator.keep(builder.map(function, {x.value}), {std::ceil(x.bounds.magnitude)});
    return;
  }
  const Drawn y = positive(generator, generator.partner(x));
  const Bounds bounds = rounded({2 * x.bounds.magnitude + 4, 0, std::max(x.bounds.grain, y.bounds.grain)}, x.dtype());
  if (!y.exact() || bounds.error > 0) return;
  const Value divisor = generator.one_in(2) ? builder.map(Fn::negative, {y.value}) : y.value;
  generator.keep(builder.map(generator.choose({Fn::floor_divide, Fn::remainder, Fn::fmod}), {x.value, divisor}),
                 bounds);
}

void comparison(Generator& generator) {
  const Drawn x = generator.pick_or_input(is_exact, DType::f32, 2);
  const Value mask = mask_from(generator, x);
  const Drawn a = generator.one_in(2) ? x : generator.operand(generator.any_dtype(), x.shape());
  const Drawn b = generator.one_in(2) ? generator.scalar(a.dtype(), 1) : generator.operand(a.dtype(), x.shape());
  if (generator.one_in(3)) {
    generator.keep(mask);
  } else {
    generator.keep(generator.builder.map(Fn::where, {mask, a.value, b.value}), either(a.bounds, b.bounds));
  }
}

void cast(Generator& generator) {
  Builder& builder = generator.builder;
  Drawn x = generator.pick([](const Drawn&) { return true; });
  const DType dtype = generator.any_dtype();
  if (!is_float(dtype) && !x.exact()) return;
  if (is_float(dtype) && is_integer(x.dtype())) {
    x = {builder.map(Fn::fmod, {x.value, builder.scalar(x.dtype(), 7)}), {6}};
  }
  generator.keep(builder.add(Op::map, {x.value}, {{"function", "cast"}, {"dtype", dtype}}), rounded(x.bounds, dtype));
}

// Between integers, since a float's bits would show every rounding.
void bitcast(Generator& generator) {
  const Drawn x = generator.pick_or_input([](const Drawn& y) { return is_integer(y.dtype()); }, DType::i32, 2);
  const int other_sign = (static_cast<int>(DType::u8) - static_cast<int>(DType::i8)) * (is_signed(x.dtype()) ? 1 : -1);
  const auto dtype = static_cast<DType>(static_cast<int>(x.dtype()) + other_sign);
  generator.keep(generator.builder.add(Op::map, {x.value}, {{"function", "bitcast"}, {"dtype", dtype}}));
}

void activation(Generator& generator) {
  Builder& builder = generator.builder;
  const Drawn x = generator.pick_or_input(holds_floats, DType::f32, 2);
  const std::int64_t kind = generator.between(0, 3);
  const Value result = kind < 2    ? ops::gelu(builder, x.value, kind == 0)
                       : kind == 2 ? ops::silu(builder, x.value)
                                   : ops::hard_swish(builder, x.value);
  generator.keep(result, {x.bounds.magnitude, 1.5 * x.bounds.error + 2 * library_error(x.dtype(), x.bounds.magnitude)});
}

// NaN and infinity would swamp whatever came after them, so these go straight to an output.
void special_values(Generator& generator) {
  if (generator.depth() > 0) return;
  Builder& builder = generator.builder;
  const DType dtype = generator.one_in(4) ? generator.choose({DType::f16, DType::bf16, DType::f64}) : DType::f32;
  const Shape shape = generator.any_shape(2);
  Value x = generator.special_input(dtype, shape);
  if (generator.one_in(2)) {
    const Value y = generator.one_in(2) ? generator.special_input(dtype, shape) : builder.scalar(dtype, 0);
    x = builder.map(generator.choose({Fn::add, Fn::subtract, Fn::multiply, Fn::maximum, Fn::minimum}), {x, y});
  }
  double error = 0;
  switch (generator.between(0, 5)) {
    case 0:
      x = builder.map(generator.choose({Fn::isnan, Fn::isinf}), {x});
      break;
    case 1:
      x = builder.map(generator.choose({Fn::relu, Fn::abs, Fn::sign, Fn::floor, Fn::round, Fn::negative}), {x});
      break;
    case 2:
      x = builder.map(
          generator.choose({Fn::exp, Fn::tanh, Fn::sigmoid, Fn::erf, Fn::log, Fn::sqrt, Fn::softplus, Fn::elu}), {x});
      error = library_error(dtype, 55);
      break;
    case 3:
      x = builder.cast(x, generator.choose({DType::i32, DType::i64, DType::u8, DType::boolean, DType::f16}));
      break;
    case 4:
      x = builder.reduce(generator.choose({Fn::maximum, Fn::minimum}), x, {generator.between(0, 1)});
      break;
    default:
      x = builder.add(Op::sort, {x}, {{"axis", 1}, {"descending", generator.one_in(2)}});
  }
  generator.add_output({x, {HUGE_VAL, error}});
}

}  // namespace

Drawn arithmetic(Generator& generator, Fn function, const Drawn& a, const Drawn& b) {
  Bounds bounds = either(a.bounds, b.bounds);
  if (function == Fn::multiply) bounds = product(a.bounds, b.bounds);
  if (function == Fn::add || function == Fn::subtract) {
    bounds = {a.bounds.magnitude + b.bounds.magnitude, a.bounds.error + b.bounds.error, bounds.grain};
  }
  return {ops::elementwise(generator.builder, function, {a.value, b.value}), rounded(bounds, a.dtype())};
}

Drawn clipped(Generator& generator, const Drawn& x, double low, double high) {
  Builder& builder = generator.builder;
  const double reach = x.bounds.magnitude + x.bounds.error;
  Value value = x.value;
  if (-reach < low) value = ops::maximum(builder, value, low);
  if (reach > high) value = ops::minimum(builder, value, high);
  if (value == x.value) return x;
  const double magnitude = std::max(low, std::min(x.bounds.magnitude, std::max(-low, high)));
  return {value, {magnitude, x.bounds.error, std::max(x.bounds.grain, 2)}};
}

Value mask_from(Generator& generator, const Drawn& x) {
  Drawn y = generator.partner(x);
  if (!y.exact() || (y.rank() > 0 && y.shape() != x.shape())) y = generator.scalar(x.dtype(), 1);
  const Fn function =
      generator.choose({Fn::equal, Fn::not_equal, Fn::less, Fn::less_equal, Fn::greater, Fn::greater_equal});
  return generator.builder.map(function, {x.value, y.value});
}

std::span<const Step> map_steps() {
  static constexpr Step kSteps[] = {
      {basic_arithmetic, 16}, {smooth_function, 6}, {smooth_pair, 3},
      {integer_function, 6},  {comparison, 4},      {cast, 5},
      {activation, 2},        {special_values, 2},  {discontinuous_function, 3},
      {bitcast, 1},
  };
  return kSteps;
}

}  // namespace ingot::testing
