#include "compiler/ops/integer_products.h"

#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// The same differences, from values of that type. The zero point is null if it is known to be 0.
Offset stored_as(Builder& builder, Offset operand, DType dtype) {
  auto& [values, zero_point] = operand;
  if (values.dtype() != DType::i8 && values.dtype() != DType::u8)
    fail("an integer product takes i8 or u8, not {}", to_string(values.type()));
  if (!zero_point && values.dtype() == dtype) return operand;
  if (!zero_point) zero_point = builder.scalar(values.dtype(), 0);
  if (zero_point.dtype() != values.dtype())
    fail("the zero point of {} cannot be {}", to_string(values.type()), to_string(zero_point.type()));
  if (values.dtype() != dtype) operand = {flip_sign(builder, values), flip_sign(builder, zero_point)};
  const std::optional<Array> known = evaluate_constant(zero_point);
  if (known && std::ranges::count(known->integers(), 0) == known->size()) zero_point = {};
  if (zero_point && zero_point.rank() > 0) zero_point = align_to(builder, zero_point, values.shape());
  return operand;
}

Value differences(Builder& builder, const Offset& operand) {
  const Value wide = builder.cast(operand.values, DType::i32);
  return operand.zero_point ? subtract(builder, wide, builder.cast(operand.zero_point, DType::i32)) : wide;
}

bool varies_along(Value zero_point, int axis) {
  return zero_point && zero_point.rank() > 0 && zero_point.shape()[axis] != 1;
}

// Sum((a - za) * (b - zb)) is sum(a * b) - zb * sum(a) - za * sum(b - zb). `product` comes last, so that fusion makes
// the rest its epilogue.
Value corrected(Builder& builder, const Offset& a, const Offset& b, Value bias, const Ints& depth_axes_of_b,
                const std::function<Value()>& sums_of_a, const std::function<Value()>& product) {
  const auto times = [&](Value zero_point, Value sums) {
    return multiply(builder, builder.cast(zero_point, DType::i32), sums);
  };
  if (a.zero_point) {
    const Value sums_of_b = builder.reduce(Fn::add, differences(builder, b), depth_axes_of_b);
    const Value term = times(a.zero_point, builder.map(Fn::negative, {sums_of_b}));
    bias = bias ? add(builder, bias, term) : term;
  }
  const Value by_rows = b.zero_point ? times(b.zero_point, sums_of_a()) : Value();
  const Value sums = by_rows ? subtract(builder, product(), by_rows) : product();
  return bias ? add(builder, sums, bias) : sums;
}

}  // namespace

Value flip_sign(Builder& builder, Value x) {
  const bool to_unsigned = x.dtype() == DType::i8;
  const DType dtype = to_unsigned ? DType::u8 : DType::i8;
  const Value bits = builder.add(op::Cast{Fn::bitcast, dtype}, {x});
  return builder.map(Fn::bitwise_xor, {bits, builder.scalar(dtype, to_unsigned ? 128 : -128)});
}

Value integer_matmul(Builder& builder, const Offset& a, const Offset& b, Value bias) {
  const Offset left = stored_as(builder, a, DType::u8), right = stored_as(builder, b, DType::i8);
  const int across = left.values.rank() - 1, down = right.values.rank() - 2;
  if (across < 0 || down < -1)
    fail_on_shape("cannot multiply {} by {} as matrices", to_string(a.values.type()), to_string(b.values.type()));
  if (across == 0 || down < 0) {
    const auto as_matrix = [&](const Offset& vector, int axis) -> Offset {
      const Value zero_point = vector.zero_point;
      return {expand_dims(builder, vector.values, {axis}),
              zero_point && zero_point.rank() > 0 ? expand_dims(builder, zero_point, {axis}) : zero_point};
    };
    const Value sums = down < 0 ? squeeze(builder, integer_matmul(builder, left, as_matrix(right, 1)), {-1})
                                : squeeze(builder, integer_matmul(builder, as_matrix(left, 0), right), {-2});
    return bias ? add(builder, sums, bias) : sums;
  }
  if (varies_along(left.zero_point, across) || varies_along(right.zero_point, down)) {
    const Value wide = differences(builder, left), sums = matmul(builder, wide, differences(builder, right));
    return bias ? add(builder, sums, bias) : sums;
  }
  return corrected(
      builder, left, right, bias, {down},
      [&] { return builder.reduce(Fn::add, builder.cast(left.values, DType::i32), {across}); },
      [&] { return matmul(builder, left.values, right.values); });
}

Value integer_conv(Builder& builder, op::Conv conv, const Offset& x, const Offset& weights, Value bias) {
  Offset image = stored_as(builder, x, DType::u8);
  const Offset filter = stored_as(builder, weights, DType::i8);
  const std::optional<Array> fill = image.zero_point ? evaluate_constant(image.zero_point) : Array(DType::u8, {});
  if (fill) {
    conv.fill = fill->integer(0);
  } else {
    INGOT_ASSERT(element_count(conv.input_dilations) == 1);
    const auto of_space = [](Shape& amounts) {
      Shape all = std::exchange(amounts, Shape(amounts.size()));
      all.insert(all.begin(), 0);
      all.emplace_back(0);
      return all;
    };
    const Shape before = of_space(conv.before), after = of_space(conv.after);
    image.values = pad(builder, image.values, before, after, "constant", builder.reshape(image.zero_point, {}));
  }
  const auto sums_of_windows = [&] {
    Shape shape = filter.values.shape();
    const Dim outputs = floor_divide(std::exchange(shape.back(), conv.groups), conv.groups);
    const Value ones = builder.broadcast(builder.reshape(builder.scalar(DType::i8, 1), Shape(shape.size(), 1)), shape);
    const Value sums = builder.add(conv, {image.values, ones});
    return conv.groups > 1 ? repeat(builder, sums, outputs, -1) : sums;
  };
  return corrected(builder, image, filter, bias, identity_permutation(filter.values.rank() - 1), sums_of_windows,
                   [&] { return builder.add(conv, {image.values, filter.values}); });
}

Value integer_conv(Builder& builder, const Offset& x, const Offset& weights, Value bias, const Sliding& sliding,
                   std::int64_t groups) {
  return conv(builder, x.values, weights.values, {}, sliding, groups,
              [&](const op::Conv& primitive, Value image, Value filter) {
                const auto by_output = [&](Value each) {
                  return each && each.rank() > 0 ? flatten(builder, each) : each;
                };
                return integer_conv(builder, primitive, {image, x.zero_point}, {filter, by_output(weights.zero_point)},
                                    by_output(bias));
              });
}

}  // namespace ingot::ops
