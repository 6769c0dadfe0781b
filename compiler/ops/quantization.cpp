#include "compiler/ops/quantization.h"

#include "compiler/ir/storage.h"
#include "compiler/ops/block_weights.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer_products.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {

Value cast_saturating(Builder& builder, Value x, DType dtype) {
  const double highest = highest_stored(dtype);
  return builder.cast(minimum(builder, maximum(builder, builder.cast(x, DType::f32), -highest), highest), dtype);
}

Value bitcast(Builder& builder, Value x, DType dtype) {
  return x.dtype() == dtype ? x : builder.add(op::Cast{Fn::bitcast, dtype}, {x});
}

Value cast_to_power_of_two(Builder& builder, Value x, std::string_view rounding, bool saturate) {
  // As bits of f32. The least value, 2^-127, is subnormal there, so the step from it to the next is half as long.
  constexpr double kLeast = 0x400000, kStep = 0x800000, kHighest = 0x7f000000, kInfinity = 0x7f800000;
  const Value given =
      elementwise(builder, Fn::bitwise_and, {bitcast(builder, builder.cast(x, DType::f32), DType::u32), 0x7fffffff});
  const Value bits = minimum(builder, maximum(builder, given, kLeast), kHighest);
  const double boost = rounding == "up" ? kStep - 1 : rounding == "nearest" ? kStep / 2 : 0;
  const double first_of_next = rounding == "up" ? kLeast + 1 : kStep - boost / 2;
  const Value exponent = elementwise(builder, Fn::right_shift, {add(builder, bits, boost), 23});
  const Value code = where(builder, less(builder, bits, first_of_next), 0, exponent);
  const Value is_nan = saturate ? less(builder, kInfinity, given) : builder.map(Fn::not_equal, {given, bits});
  return bitcast(builder, builder.cast(where(builder, is_nan, 0xff, code), DType::u8), DType::f8e8m0);
}

Value spread_parameter(Builder& builder, Value parameter, const Shape& shape, std::int64_t axis,
                       std::int64_t block_size) {
  if (!parameter) return parameter;
  if (block_size < 0) fail("the block size {} is negative", block_size);
  if (element_count(parameter.shape()) == 1) return builder.reshape(parameter, {});
  const int rank = static_cast<int>(shape.size()), along = normalize_axis(rank == 1 && axis == 1 ? 0 : axis, rank);
  const std::string what =
      fmt::format("a scale or zero point of shape {} does not fit axis {} of {}{}", to_string(parameter.shape()), along,
                  to_string(shape), block_size > 0 ? fmt::format(" in blocks of {}", block_size) : "");
  if (parameter.rank() != (block_size > 0 ? rank : 1)) throw ShapeError(what);
  if (block_size == 0) {
    Shape line(rank, 1);
    line[along] = shape[along];
    return builder.reshape(with_size(builder, parameter, 0, shape[along], what), line);
  }
  const bool whole_blocks = modulo(shape[along], block_size) == 0;
  for (int i = 0; i < rank; ++i)
    parameter = with_size(builder, parameter, i, i == along ? ceil_divide(shape[i], block_size) : shape[i], what);
  if (whole_blocks) return with_size(builder, repeat(builder, parameter, block_size, along), along, shape[along], what);
  const Value blocks =
      elementwise(builder, Fn::truncate_divide, {positions(builder, shape[along]), static_cast<double>(block_size)});
  return take(builder, parameter, blocks, along);
}

Value quantize_scaled(Builder& builder, Value scaled, Value zero_point, DType dtype, bool saturate) {
  if (dtype == DType::boolean || dtype == DType::f8e8m0 || is_float(dtype))
    fail("cannot quantise to {}: it takes an integer type, or a signed float of 4 or 8 bits", name_of(dtype));
  if (!holds_reals(dtype)) scaled = builder.map(Fn::round, {scaled});
  if (zero_point) scaled = add(builder, scaled, builder.cast(zero_point, scaled.dtype()));
  return holds_reals(dtype) && saturate ? cast_saturating(builder, scaled, dtype) : builder.cast(scaled, dtype);
}

Value quantize(Builder& builder, Value x, Value scale, Value zero_point, DType dtype, bool saturate) {
  const Value scaled = divide(builder, builder.cast(x, DType::f32), builder.cast(scale, DType::f32));
  return quantize_scaled(builder, scaled, zero_point, dtype, saturate);
}

Value centered(Builder& builder, Value x, Value zero_point) {
  x = builder.cast(x, DType::f32);
  return zero_point ? subtract(builder, x, builder.cast(zero_point, DType::f32)) : x;
}

Value dequantize(Builder& builder, Value x, Value scale, Value zero_point) {
  return multiply(builder, centered(builder, x, zero_point), builder.cast(scale, DType::f32));
}

Value scaled_sums(Builder& builder, Value sums, Value scale) {
  return multiply(builder, builder.cast(sums, DType::f32), scale);
}

Value requantize(Builder& builder, Value sums, Value scale, Value result_scale, Value zero_point, DType dtype) {
  return quantize_scaled(builder, scaled_sums(builder, sums, divide(builder, scale, result_scale)), zero_point, dtype);
}

Quantized quantize_dynamically(Builder& builder, Value x) {
  x = builder.cast(x, DType::f32);
  const Ints axes = identity_permutation(x.rank());
  const Value low = minimum(builder, reduce(builder, Fn::minimum, x, axes, false), 0);
  const Value high = maximum(builder, reduce(builder, Fn::maximum, x, axes, false), 0);
  const Value range = subtract(builder, high, low);
  // ONNX's formula divides 0 by 0 where every element is 0. This is ONNX Runtime's way out.
  const Value scale = where(builder, equal(builder, range, 0), 1, divide(builder, range, 255));
  const Value zero_point = quantize(builder, builder.map(Fn::negative, {low}), scale, {}, DType::u8);
  return {quantize(builder, x, scale, zero_point, DType::u8), scale, zero_point};
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

Value spread(Builder& builder, Inputs in, std::size_t index, Settings at) {
  return ops::spread_parameter(builder, in[index], in[0].shape(), at.integer("axis"), at.integer("block_size"));
}

}  // namespace

void add_quantization_operators(Table& table) {
  std::vector<Parameter> parameters = {input("x", Literal::own), input("scale", Literal::own),
                                       optional_input("zero_point", Literal::own), defaulted("axis", Kind::integer, -1),
                                       defaulted("block_size", Kind::integer, 0)};
  table.add("dequantize",
            "(x - zero_point) * scale, as f32. Each is one number, or one for each place or block along the axis",
            parameters, [](Builder& builder, Inputs in, Settings at) {
              return ops::dequantize_along(builder, in[0], in[1], in[2], at.integer("axis"), at.integer("block_size"));
            });
  parameters.insert(parameters.begin() + 3, required("dtype", Kind::dtype));
  table.add("quantize", "x / scale rounded, plus zero_point, and saturated to the type: the inverse of dequantize",
            parameters, [](Builder& builder, Inputs in, Settings at) {
              const Value scale = spread(builder, in, 1, at);
              return ops::quantize(builder, in[0], scale, spread(builder, in, 2, at), at.dtype("dtype"));
            });
  table.add("integer_matmul", "(a - a_zero_point) @ (b - b_zero_point) of i8 or u8 operands, exactly, as i32",
            {input("a", Literal::own), input("b", Literal::own), optional_input("a_zero_point", Literal::own),
             optional_input("b_zero_point", Literal::own)},
            [](Builder& builder, Inputs in, Settings) {
              return ops::integer_matmul(builder, {in[0], in[2]}, {in[1], in[3]});
            });
}

}  // namespace ingot::table
