// Primitives that make a tensor from nothing or from constants, and the one that makes a size from a tensor.
#include <algorithm>

#include "compiler/primitives/family.h"

namespace ingot::primitives {
namespace {

Types infer_constant(const Node& node) {
  expect_inputs(node, 0);
  return {node.as<op::Constant>().value.type()};
}

Array evaluate_constant(const Node& node, Arrays, const Sizes&) { return node.as<op::Constant>().value; }

Types infer_sizes(const Node& node) {
  expect_inputs(node, 0);
  const auto [values, shape] = node.as<op::Sizes>();
  if (element_count(shape) != std::ssize(values))
    fail("the sizes {} do not fill the shape {}", to_string(values), to_string(shape));
  return {{DType::i64, to_shape(shape)}};
}

Array evaluate_sizes(const Node& node, Arrays, const Sizes& sizes) {
  return Array::from_integers(DType::i64, output_shape(node, sizes), evaluate(node.as<op::Sizes>().values, sizes));
}

Types infer_iota(const Node& node) {
  expect_inputs(node, 0);
  const auto iota = node.as<op::Iota>();
  const Type type{iota.dtype, iota.shape};
  axis_attribute(node, type.rank());
  return {type};
}

Array evaluate_iota(const Node& node, Arrays, const Sizes& sizes) {
  Array result(node.output().dtype(), output_shape(node, sizes));
  Ints strides(result.rank());
  strides[node.axis()] = 1;
  Walk position(result.shape(), strides);
  for (std::int64_t i = 0; i < result.size(); ++i) result.set_integer(i, position.next());
  return result;
}

Types infer_blocks(const Node& node) {
  const Values& inputs = node.inputs;
  if (inputs.size() != 3) expect_inputs(node, 2);
  if (std::ranges::any_of(inputs, [](Value each) { return each.constant() == nullptr; }))
    fail("dequantize_blocks takes constants: for other tensors, use dequantize");
  const std::int64_t bits = node.as<op::Blocks>().bits;
  const Array& codes = *inputs[0].constant();
  if ((bits != 2 && bits != 4 && bits != 8) || codes.dtype() != DType::u8 || codes.rank() != 3 || codes.size() == 0 ||
      !is_block_size(codes.shape()[2] * 8 / bits)) {
    fail(
        "{} is not u8[rows, blocks, bytes] with 16, 32, 64, 128 or 256 codes of {} bits in a block, which may be 2, 4 "
        "or 8",
        to_string(codes.type()), bits);
  }
  const Shape shape = {codes.shape()[0], codes.shape()[1]};
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    const DType dtype = inputs[i].dtype();
    if (inputs[i].shape() == shape && (dtype == DType::f32 || (i == 1 ? is_half(dtype) : dtype == DType::u8))) continue;
    fail("the {} must be {} of the shape {}, not {}", i == 1 ? "scales" : "zero points",
         i == 1 ? "f32, f16 or bf16" : "f32 or u8", to_string(shape), to_string(inputs[i].type()));
  }
  return {{DType::f32, {shape[0], shape[1] * (codes.shape()[2] * 8 / bits)}}};
}

Array evaluate_blocks(const Node& node, Arrays inputs, const Sizes& sizes) {
  Array result(DType::f32, output_shape(node, sizes));
  const std::int64_t bits = node.as<op::Blocks>().bits, length = result.size() / inputs[1].size();
  auto* const reals = reinterpret_cast<float*>(result.mutable_data());
  for (std::int64_t block = 0; block < inputs[1].size(); ++block) {
    const auto scale = static_cast<float>(inputs[1].real(block));
    const auto zero = static_cast<float>(inputs.size() > 2 ? inputs[2].real(block) : 1 << (bits - 1));
    for (std::int64_t i = block * length; i < (block + 1) * length; ++i) {
      const int code = std::to_integer<int>(inputs[0].data()[i * bits / 8]) >> i * bits % 8 & ((1 << bits) - 1);
      reals[i] = (static_cast<float>(code) - zero) * scale;
    }
  }
  return result;
}

Types infer_bind_size(const Node& node) {
  expect_inputs(node, 1);
  expect_scalar(node, node.inputs[0], DType::i64);
  const Dim symbol = node.as<op::BindSize>().symbol;
  if (symbol.as_symbol() == nullptr) fail("bind_size needs a new name, but has {}", to_string(symbol));
  return {};
}

}  // namespace

std::vector<Primitive> sources() {
  return {
      define<op::Constant>("constant", Trait::source, infer_constant, evaluate_constant),
      define<op::Sizes>("sizes", Trait::source, infer_sizes, evaluate_sizes),
      define<op::Iota>("iota", Trait::source, infer_iota, evaluate_iota),
      define<op::Blocks>("dequantize_blocks", Trait::source, infer_blocks, evaluate_blocks),
      define<op::BindSize>("bind_size", Trait::control, infer_bind_size),
  };
}

}  // namespace ingot::primitives
