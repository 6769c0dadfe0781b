#include "codegen/kernel/blocks.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kRowsInPanel = 16, kCodesInQuad = 4;

std::string packed_input(Emitter& emitter, const Node& node, std::size_t index) {
  if (index >= node.inputs.size()) return "";
  const Array& array = *node.inputs[index].constant();
  const std::int64_t rows = array.shape()[0];
  return emitter.weight({array, Packing{.layout = {array.dtype(), kRowsInPanel, index == 0 ? kCodesInQuad : 1},
                                        .batches = 1,
                                        .depth = array.size() / rows,
                                        .groups = 1,
                                        .columns = rows,
                                        .is_transposed = true,
                                        .code_bits = index == 0 ? node.as<op::Blocks>().bits : 0}});
}

Dim place_in_panels(const Dim& row, std::int64_t lines, const Dim& line) {
  return (floor_divide(row, kRowsInPanel) * lines + line) * kRowsInPanel + modulo(row, kRowsInPanel);
}

}  // namespace

PackedBlocks::PackedBlocks(Emitter& emitter, const Node& node)
    : bits(node.as<op::Blocks>().bits),
      blocks(node.inputs[0].shape()[1].value()),
      block(node.output().shape()[1].value() / blocks),
      codes(packed_input(emitter, node, 0)),
      scales(packed_input(emitter, node, 1)),
      zeros(packed_input(emitter, node, 2)),
      emitter_(emitter),
      node_(node) {}

Scalar PackedBlocks::of_block(const std::string& buffer, Value source, const Dim& row, const Dim& k) const {
  return emitter_.cast(emitter_.load(buffer, source.dtype(), place_in_panels(row, blocks, floor_divide(k, block))),
                       DType::f32);
}

Scalar PackedBlocks::scale(const Dim& row, const Dim& k) const { return of_block(scales, node_.inputs[1], row, k); }

Scalar PackedBlocks::zero(const Dim& row, const Dim& k) const {
  return zeros.empty() ? emitter_.literal(DType::f32, 1 << (bits - 1)) : of_block(zeros, node_.inputs[2], row, k);
}

Scalar PackedBlocks::at(const Dim& row, const Dim& k) const {
  const std::int64_t fields = 8 / bits, in_line = fields * kCodesInQuad;
  const Dim offset =
      place_in_panels(row, blocks * block / in_line, floor_divide(k, in_line)) * kCodesInQuad + modulo(k, kCodesInQuad);
  Scalar code = emitter_.cast(emitter_.load(codes, DType::u8, offset), DType::i32);
  if (fields > 1) {
    const Scalar shift =
        emitter_.cast(emitter_.index(modulo(floor_divide(k, kCodesInQuad), fields) * bits), DType::i32);
    code = emitter_.call(Fn::right_shift, DType::i32, {code, shift});
    code = emitter_.call(Fn::bitwise_and, DType::i32, {code, emitter_.literal(DType::i32, (1 << bits) - 1)});
  }
  const Scalar centred = emitter_.call(Fn::subtract, DType::f32, {emitter_.cast(code, DType::f32), zero(row, k)});
  return emitter_.call(Fn::multiply, DType::f32, {centred, scale(row, k)});
}

}  // namespace ingot::codegen
