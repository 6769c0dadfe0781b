// ONNX Runtime's operators on weights that are quantised in blocks.
#include "compiler/ops/block_weights.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

std::int64_t code_bits(Call& call) {
  const std::int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) call.refuse(fmt::format("bits={}", bits), "quantise to 2, 4 or 8 bits");
  return bits;
}

// Each row's zero points fill whole bytes, unless they are floats.
ops::BlockWeights packed_weights(Call& call, Value codes, const Dim& rows, const Dim& blocks, std::int64_t bits) {
  Builder& builder = call.builder;
  const Value scales = builder.reshape(call.input(2), {rows, blocks});
  Value zeros = call.optional_input(3);
  if (zeros && zeros.dtype() == DType::u8) {
    const Value bytes = builder.reshape(zeros, {rows, ceil_divide(blocks * bits, 8)});
    zeros = ops::narrow(builder, ops::unpack_codes(builder, bytes, bits), 1, 0, blocks);
  }
  return {codes, scales, zeros ? builder.reshape(zeros, {rows, blocks}) : zeros, bits};
}

Results matmul_n_bits(Call& call) {
  constexpr std::int64_t kAllowsBytes = 4;  // The lower levels allow 16-bit floats, for which f32 will do.
  Builder& builder = call.builder;
  const std::int64_t depth = call.integer("K"), columns = call.integer("N"), block = call.integer("block_size");
  const std::int64_t bits = code_bits(call);
  if (call.flag("weight_prepacked")) call.refuse("weight_prepacked");
  if (block < 1 || block * bits % 8 != 0 || depth < 0 || columns < 0) fail("K, N and block_size are out of range");
  const Dim blocks = ceil_divide(depth, block);
  const Value codes = builder.reshape(call.input(1), {columns, blocks, block * bits / 8});
  const Value x = ops::with_size(builder, call.input(0), call.input(0).rank() - 1, depth, "the input does not fit K");
  const ops::BlockWeights weights = packed_weights(call, codes, columns, blocks, bits);
  Value product = ops::block_matmul(builder, x, weights, call.integer("accuracy_level", 0) == kAllowsBytes);
  if (const Value bias = call.optional_input(5))
    product = ops::add(builder, product, ops::align_to(builder, builder.cast(bias, DType::f32), product.shape()));
  return builder.cast(product, x.dtype());
}

Value dequantized_table(Call& call) {
  Builder& builder = call.builder;
  const Value data = call.input(0);
  const int axis = ops::normalize_axis(call.integer("quantize_axis", 1), data.rank());
  const std::int64_t block = call.integer("block_size", 128);
  if (data.dtype() != DType::u8) {
    call.ignore({"bits"});
    if (block == 0)
      return ops::multiply(builder, builder.cast(data, DType::f32), builder.cast(call.input(2), DType::f32));
    return ops::dequantize_along(builder, data, call.input(2), call.optional_input(3), axis, block);
  }
  if (axis != data.rank() - 1) call.refuse("packed data whose quantize_axis is not the last");
  const std::int64_t bits = code_bits(call);
  if (block < 1 || block * bits % 8 != 0) fail("block_size is out of range");
  Shape shape = data.shape();
  const Dim bytes = shape.back(), rows = element_count(Shape(shape.begin(), shape.end() - 1));
  const Dim blocks = ceil_divide(bytes, block * bits / 8), spare = blocks * (block * bits / 8) - bytes;
  Value codes = builder.reshape(data, {rows, bytes});
  if (spare != 0) codes = ops::pad(builder, codes, {0, 0}, {0, spare});
  codes = builder.reshape(codes, {rows, blocks, block * bits / 8});
  shape.back() = bytes * (8 / bits);
  const ops::BlockWeights weights = packed_weights(call, codes, rows, blocks, bits);
  return builder.reshape(ops::dequantize_blocks(builder, weights, shape.back()), shape);
}

// An index that is out of range gives zeros.
Results gather_block_quantized(Call& call) {
  Builder& builder = call.builder;
  const Value table = dequantized_table(call), indices = builder.cast(call.input(1), DType::i64);
  const int axis = ops::normalize_axis(call.integer("gather_axis", 0), table.rank());
  const Dim& count = table.shape()[axis];
  const Value lowest = builder.size(-count), nearest = ops::clip(builder, indices, lowest, builder.size(count - 1));
  const Value rows = ops::take(builder, table, nearest, axis);
  Shape shape(rows.rank(), 1);
  std::ranges::copy(indices.shape(), shape.begin() + axis);
  const Value is_inside = builder.reshape(ops::equal(builder, nearest, indices), shape);
  return builder.cast(ops::where(builder, is_inside, rows, 0), call.input(2).dtype());
}

}  // namespace

void add_block_operators(OperatorTable& table) {
  table["com.microsoft.MatMulNBits"] = matmul_n_bits;
  table["com.microsoft.GatherBlockQuantized"] = gather_block_quantized;
}

}  // namespace ingot::onnx
