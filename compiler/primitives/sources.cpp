// Primitives that make a tensor from nothing, and the one that makes a size from a tensor.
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
      define<op::BindSize>("bind_size", Trait::control, infer_bind_size),
  };
}

}  // namespace ingot::primitives
