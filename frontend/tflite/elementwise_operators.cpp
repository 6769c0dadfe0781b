// Arithmetic, comparisons, activations and conversions of real numbers and plain integers.
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/sizes.h"
#include "frontend/tflite/hybrid.h"

namespace ingot::tflite {
namespace {

Value apply_to_two(Call& call, Fn function) {
  const Value a = call.values(0), b = call.values(1);
  return ops::elementwise(call.builder, function, {a, b});
}

// Integers divide as in C, and bools multiply as a logical and.
Value plain_arithmetic(Call& call, Fn function) {
  const DType dtype = call.values(0).dtype();
  if (function == Fn::divide && is_integer(dtype)) function = Fn::truncate_divide;
  if (function == Fn::multiply && dtype == DType::boolean) function = Fn::logical_and;
  return clamp_result(call, apply_to_two(call, function));
}

Value plain_multiply(Call& call) {
  if (call.output_tensor().kind != Tensor::Kind::complex) return plain_arithmetic(call, Fn::multiply);
  const auto product = [&](int left, int right) {
    call.part = left;
    const Value a = call.values(0);
    call.part = right;
    return ops::multiply(call.builder, a, call.values(1));
  };
  const Values products = {product(0, 0), product(1, 1), product(0, 1), product(1, 0)};
  return ops::stack(
      call.builder,
      {ops::subtract(call.builder, products[0], products[1]), ops::add(call.builder, products[2], products[3])}, -1);
}

Value plain_sum_of_all(Call& call) {
  Value total = call.values(0);
  for (int input = 1; input < call.input_count(); ++input) total = ops::add(call.builder, total, call.values(input));
  return total;
}

Value select_elements(Call& call) {
  Value condition = call.values(0);
  const Value a = call.stored(1), b = call.stored(2);
  // The first version takes a vector to choose among rows.
  if (call.name() == "SELECT" && condition.rank() == 1 && a.rank() > 1) {
    Shape shape(a.rank(), 1);
    shape[0] = condition.shape()[0];
    condition = call.builder.reshape(condition, shape);
  }
  return ops::where(call.builder, condition, a, b);
}

Value cast_elements(Call& call) {
  Builder& builder = call.builder;
  const bool is_complex = call.input_tensor(0).kind == Tensor::Kind::complex;
  const bool becomes_complex = call.output_tensor().kind == Tensor::Kind::complex;
  if (call.output_tensor().bits < 8) call.refuse("a result that is packed below a byte");
  if (!becomes_complex) call.part = 0;
  const Value x = ops::cast_keeping_sizes(builder, call.values(0), call.output_tensor().dtype);
  return is_complex || !becomes_complex ? x : ops::stack(builder, {x, ops::zeros(builder, x.shape(), x.dtype())}, -1);
}

// Between types of different widths, a last axis holds the parts of the wider element, least significant first.
Value reinterpret(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.values(0);
  const DType dtype = call.output_tensor().dtype;
  const std::int64_t from = size_of(x.dtype()), to = size_of(dtype);
  if (from == to) return ops::bitcast(builder, x, dtype);
  const auto unsigned_of = [](std::int64_t bytes) { return *parse_dtype(fmt::format("u{}", 8 * bytes)); };
  const DType wide = unsigned_of(std::max(from, to));
  const Dim count = std::max(from, to) / std::min(from, to);
  const Value shifts =
      ops::multiply(builder, ops::positions(builder, count, 0, 1, wide), 8.0 * static_cast<double>(std::min(from, to)));
  const Value bits = ops::bitcast(builder, x, unsigned_of(from));
  if (from > to) {
    const Value parts = ops::elementwise(builder, Fn::right_shift, {ops::expand_dims(builder, bits, {-1}), shifts});
    return ops::bitcast(builder, builder.cast(parts, unsigned_of(to)), dtype);
  }
  const Value parts = ops::with_size(builder, builder.cast(bits, wide), ops::normalize_axis(-1, x.rank()), count,
                                     "the last axis must hold the parts of one element");
  return ops::bitcast(
      builder, ops::sum(builder, ops::elementwise(builder, Fn::left_shift, {parts, shifts}), {-1}, false), dtype);
}

// The range is moved so that 0 is one of its steps.
Value fake_quantize(Call& call) {
  Builder& builder = call.builder;
  const float low = call.options.real(0), high = call.options.real(1);
  const std::int64_t bits = call.options.integer(2);
  if (call.options.flag(3)) call.refuse("narrow_range");
  if (bits < 1 || bits > 24 || !(low < high)) fail("cannot round to {} bits from {} to {}", bits, low, high);
  const auto last = static_cast<float>((1 << bits) - 1);
  const float scale = (high - low) / last, zero = std::round(std::fmin(std::fmax(-low / scale, 0.0F), last));
  const float first = -zero * scale;
  const Value x = ops::minimum(builder, ops::maximum(builder, call.values(0), first), (last - zero) * scale);
  const Value steps = ops::round_away(builder, ops::multiply(builder, ops::subtract(builder, x, first), 1 / scale));
  return ops::add(builder, ops::multiply(builder, steps, scale), first);
}

Value bucketize(Call& call) {
  Builder& builder = call.builder;
  const std::vector<float> listed = call.options.list<float>(0);
  const Value x = call.values(0);
  const DType dtype = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Value bounds = builder.constant(Array::from_reals(dtype, {std::ssize(listed)}, {listed.begin(), listed.end()}));
  const Value is_below = ops::less(builder, ops::expand_dims(builder, builder.cast(x, dtype), {-1}), bounds);
  return ops::sum(builder, builder.cast(builder.map(Fn::logical_not, {is_below}), DType::i32), {-1}, false);
}

void add_scalar_functions(OperatorTable& table) {
  const std::pair<const char*, Fn> of_one[] = {
      {"ABS", Fn::abs},          {"CEIL", Fn::ceil},    {"COS", Fn::cos},     {"ELU", Fn::elu},
      {"EXP", Fn::exp},          {"FLOOR", Fn::floor},  {"LOG", Fn::log},     {"LOGICAL_NOT", Fn::logical_not},
      {"LOGISTIC", Fn::sigmoid}, {"NEG", Fn::negative}, {"ROUND", Fn::round}, {"SIGN", Fn::sign},
      {"SIN", Fn::sin},          {"SQRT", Fn::sqrt},    {"TANH", Fn::tanh}};
  for (const auto& [names, function] : of_one)
    table.add(names, [function = function](Call& call) { return call.builder.map(function, {call.values(0)}); });
  const std::pair<const char*, Fn> of_two[] = {{"ATAN2", Fn::arctan2},
                                               {"BITWISE_XOR", Fn::bitwise_xor},
                                               {"EQUAL", Fn::equal},
                                               {"FLOOR_DIV", Fn::floor_divide},
                                               {"FLOOR_MOD", Fn::remainder},
                                               {"GREATER", Fn::greater},
                                               {"GREATER_EQUAL", Fn::greater_equal},
                                               {"LESS", Fn::less},
                                               {"LESS_EQUAL", Fn::less_equal},
                                               {"LOGICAL_AND", Fn::logical_and},
                                               {"LOGICAL_OR", Fn::logical_or},
                                               {"NOT_EQUAL", Fn::not_equal},
                                               {"POW", Fn::power},
                                               {"RIGHT_SHIFT", Fn::right_shift},
                                               {"STABLEHLO_SHIFT_LEFT", Fn::left_shift},
                                               {"STABLEHLO_MAXIMUM", Fn::maximum},
                                               {"STABLEHLO_MINIMUM", Fn::minimum}};
  for (const auto& [names, function] : of_two)
    table.add(names, [function = function](Call& call) { return apply_to_two(call, function); });
}

void add_plain_activations(OperatorTable& table) {
  table.add("RELU", [](Call& call) { return activate(call.builder, call.values(0), Activation::relu); });
  table.add("RELU6", [](Call& call) { return activate(call.builder, call.values(0), Activation::relu6); });
  table.add("RELU_N1_TO_1",
            [](Call& call) { return activate(call.builder, call.values(0), Activation::relu_n1_to_1); });
  table.add("RELU_0_TO_1", [](Call& call) {
    return ops::minimum(call.builder, activate(call.builder, call.values(0), Activation::relu), 1);
  });
  table.add("LEAKY_RELU", [](Call& call) {
    const Value x = call.values(0);
    return ops::leaky_relu(call.builder, x, call.builder.scalar(x.dtype(), call.options.real(0)));
  });
  table.add("PRELU", [](Call& call) {
    const Value x = call.values(0);
    return ops::leaky_relu(call.builder, x, call.values(1));
  });
  table.add("GELU", [](Call& call) { return ops::gelu(call.builder, call.values(0), call.options.flag(0)); });
  table.add("HARD_SWISH", [](Call& call) { return ops::hard_swish(call.builder, call.values(0)); });
}

}  // namespace

void add_elementwise_operators(OperatorTable& table) {
  add_scalar_functions(table);
  add_plain_activations(table);
  table.add("ADD STABLEHLO_ADD", [](Call& call) { return plain_arithmetic(call, Fn::add); }, Complex::by_parts);
  table.add("SUB", [](Call& call) { return plain_arithmetic(call, Fn::subtract); }, Complex::by_parts);
  table.add("MUL STABLEHLO_MULTIPLY", plain_multiply, Complex::whole);
  table.add("DIV", [](Call& call) { return plain_arithmetic(call, Fn::divide); });
  table.add("ADD_N", plain_sum_of_all);
  table.add("STABLEHLO_AND", [](Call& call) {
    return apply_to_two(call, call.values(0).dtype() == DType::boolean ? Fn::logical_and : Fn::bitwise_and);
  });
  table.add("RSQRT",
            [](Call& call) { return ops::divide(call.builder, 1, call.builder.map(Fn::sqrt, {call.values(0)})); });
  table.add("SQUARE", [](Call& call) { return ops::multiply(call.builder, call.values(0), call.values(0)); });
  table.add("SQUARED_DIFFERENCE", [](Call& call) {
    const Value difference = apply_to_two(call, Fn::subtract);
    return ops::multiply(call.builder, difference, difference);
  });
  for (const auto& [name, function] : {std::pair("MAXIMUM", Fn::maximum), std::pair("MINIMUM", Fn::minimum)}) {
    table.add_for_any_type(
        name,
        [function = function](Call& call) {
          const Value a = call.stored(0), b = call.stored(1);
          return ops::elementwise(call.builder, function, {a, b});
        },
        Complex::refused);
  }
  table.add_for_any_type("SELECT SELECT_V2", select_elements);
  table.add_for_any_type("CAST", cast_elements, Complex::whole);
  table.add_for_any_type("BITCAST", reinterpret, Complex::refused);
  table.add("DEQUANTIZE",
            [](Call& call) { return call.builder.cast(real_values(call, 0), call.output_tensor().dtype); });
  table.add_for_any_type("DENSIFY", [](Call& call) { return call.values(0); });  // Constants are read as dense.
  table.add("FAKE_QUANT", fake_quantize);
  table.add("BUCKETIZE", bucketize);
}

}  // namespace ingot::tflite
