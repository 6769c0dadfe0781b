#include "compiler/ops/block_weights.h"

#include <cmath>

#include "compiler/analysis/queries.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// The same numbers in the first of these types that holds them, or else as f32.
Value narrowest(Builder& builder, const Array& array, std::initializer_list<DType> types) {
  for (const DType dtype : types) {
    if (array.dtype() == dtype) return builder.constant(array);
    if (const std::optional<Array> narrow = exactly_as(array, dtype)) return builder.constant(*narrow);
  }
  return builder.constant(array.dtype() == DType::f32 ? array
                                                      : Array::from_reals(DType::f32, array.shape(), array.reals()));
}

// Null unless the primitive can hold them.
Value as_primitive(Builder& builder, const BlockWeights& weights, std::int64_t block) {
  const std::optional<Array> codes = evaluate_constant(weights.codes), scales = evaluate_constant(weights.scales);
  const std::optional<Array> zeros = weights.zeros ? evaluate_constant(weights.zeros) : std::nullopt;
  if (!is_block_size(block) || !codes || codes->size() == 0 || !scales || (weights.zeros && !zeros)) return {};
  Values inputs = {builder.constant(*codes)};
  // Scales that were worked out from 16-bit weights seldom need more bits, and they are a fifth of what is read.
  inputs.push_back(narrowest(builder, *scales, {DType::bf16, DType::f16}));
  if (zeros && !(is_uniform(*zeros) && zeros->real(0) == 1 << (weights.bits - 1)))
    inputs.push_back(narrowest(builder, *zeros, {DType::u8}));
  return builder.add(op::Blocks{weights.bits}, inputs);
}

// With all of the last block.
Value whole_blocks(Builder& builder, const BlockWeights& weights) {
  const auto& [codes, scales, zeros, bits] = weights;
  if (bits != 2 && bits != 4 && bits != 8) fail("codes have 2, 4 or 8 bits, not {}", bits);
  if (codes.dtype() != DType::u8 || codes.rank() != 3 || !is_static(codes.shape()))
    fail_on_shape("packed codes are u8[rows, blocks, bytes] of a fixed size, not {}", to_string(codes.type()));
  const Shape shape = {codes.shape()[0], codes.shape()[1]};
  for (const Value each : {scales, zeros}) {
    if (each && each.shape() != shape)
      fail_on_shape("{} does not have an element for each block of {}", to_string(each.type()),
                    to_string(codes.type()));
  }
  const std::int64_t block = codes.shape()[2].value() * 8 / bits;
  if (const Value packed = as_primitive(builder, weights, block)) return packed;
  const Value centre = zeros ? expand_dims(builder, zeros, {-1}) : builder.scalar(DType::f32, 1 << (bits - 1));
  const Value numbers = unpack_codes(builder, codes, bits);
  return builder.reshape(dequantize(builder, numbers, expand_dims(builder, scales, {-1}), centre),
                         {shape[0], shape[1] * block});
}

// The back ends look for this form: u8 less 128, each block of which is multiplied by a scale.
Value rounded_blocks(Builder& builder, Value x, const Dim& blocks) {
  Shape shape = x.shape();
  shape.back() = blocks;
  shape.push_back(floor_divide(x.shape().back(), blocks));
  const Value split = builder.reshape(x, shape);
  const Value largest = builder.reduce(Fn::maximum, builder.map(Fn::abs, {split}), {x.rank()});
  // The floor keeps 0 from being divided by 0. A block with an infinity or a NaN gives no finite number.
  const Value scale = divide(builder, maximum(builder, largest, 1e-35), 127);
  const Value zero = builder.scalar(DType::f32, 128), steps = builder.map(Fn::round, {divide(builder, split, scale)});
  const Value bytes = builder.cast(add(builder, steps, zero), DType::u8);
  return builder.reshape(dequantize(builder, bytes, scale, zero), x.shape());
}

}  // namespace

Value unpack_codes(Builder& builder, Value bytes, std::int64_t bits) {
  if (bits == 8) return bytes;
  const Value fields = positions(builder, 8 / bits, bytes.rank(), bytes.rank() + 1, DType::u8);
  const Value shifts = multiply(builder, fields, static_cast<double>(bits));
  const Value moved = elementwise(builder, Fn::right_shift, {expand_dims(builder, bytes, {-1}), shifts});
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  return builder.reshape(elementwise(builder, Fn::bitwise_and, {moved, std::exp2(bits) - 1}), shape);
}

Value dequantize_blocks(Builder& builder, const BlockWeights& weights, const Dim& length) {
  const Value whole = whole_blocks(builder, weights);
  builder.require_less_equal(length, whole.shape()[1], "the blocks are too few for a row");
  return length == whole.shape()[1] ? whole : narrow(builder, whole, 1, 0, length);
}

Value block_matmul(Builder& builder, Value x, const BlockWeights& weights, bool rounds) {
  const Value whole = whole_blocks(builder, weights);
  if (x.rank() == 0) fail_on_shape("cannot multiply a scalar by a matrix");
  x = builder.cast(x, DType::f32);
  Shape spare(x.rank());
  spare.back() = whole.shape()[1] - x.shape().back();
  builder.require_less_equal(0, spare.back(), "the blocks are too few for a row");
  if (spare.back() != 0) x = pad(builder, x, Shape(x.rank()), spare);
  if (rounds && whole.node_if(Op::blocks) != nullptr) x = rounded_blocks(builder, x, weights.codes.shape()[1]);
  return matmul(builder, x, builder.transpose(whole, {1, 0}));
}

std::optional<BlockWeights> as_block_weights(Builder& builder, Value x, Value scales, Value zeros, std::int64_t axis,
                                             std::int64_t block) {
  const std::int64_t bits = bits_of(x.dtype());
  if (x.rank() != 2 || x.constant() == nullptr || holds_reals(x.dtype()) || x.dtype() == DType::boolean || bits > 8 ||
      !is_block_size(block))
    return std::nullopt;
  const Array& given = *x.constant();
  const bool is_turned = normalize_axis(axis, 2) == 0;
  const std::int64_t rows = given.shape()[is_turned ? 1 : 0], length = given.shape()[is_turned ? 0 : 1];
  const std::int64_t blocks = ceil_divide(length, block).value(), bytes = block * bits / 8;
  const auto by_rows = [&](Value each) {
    return is_turned && each.rank() == 2 ? builder.transpose(each, {1, 0}) : each;
  };
  // A signed code is raised to an unsigned one, and its zero point with it.
  const std::int64_t lift = -lowest_integer(x.dtype());
  const Shape shape = {rows, blocks};
  scales = by_rows(scales);
  zeros = zeros ? builder.cast(by_rows(zeros), DType::f32) : ops::zeros(builder, shape, DType::f32);
  if (scales.shape() != shape || zeros.shape() != shape) return std::nullopt;
  Array codes(DType::u8, {rows, blocks, bytes});
  std::byte* const packed = codes.mutable_data();
  for (std::int64_t i = 0; i < given.size(); ++i) {
    const std::int64_t row = is_turned ? i % rows : i / length, bit = (is_turned ? i / rows : i % length) * bits;
    packed[row * blocks * bytes + bit / 8] |= static_cast<std::byte>((given.integer(i) + lift) << bit % 8);
  }
  return BlockWeights{builder.constant(codes), scales, add(builder, zeros, static_cast<double>(lift)), bits};
}

Value dequantize_along(Builder& builder, Value x, Value scales, Value zeros, std::int64_t axis, std::int64_t block) {
  if (const std::optional<BlockWeights> weights = as_block_weights(builder, x, scales, zeros, axis, block)) {
    const int along = normalize_axis(axis, 2);
    const Value rows = dequantize_blocks(builder, *weights, x.shape()[along]);
    return along == 1 ? rows : builder.transpose(rows, {1, 0});
  }
  // Converting first keeps that work small.
  const auto spread = [&](Value each) {
    return each ? spread_parameter(builder, builder.cast(each, DType::f32), x.shape(), axis, block) : each;
  };
  const Value scale = spread(scales);
  return dequantize(builder, x, scale, spread(zeros));
}

}  // namespace ingot::ops
