#include "compiler/analysis/block_operands.h"

#include <utility>

namespace ingot {
namespace {

Value before_reshapes(Value x) { return x.node_if(Op::reshape) != nullptr ? before_reshapes(x.node()->inputs[0]) : x; }

}  // namespace

std::optional<BlockOperands> find_block_operands(const Node& product) {
  const Node* turn = product.op == Op::dot ? product.inputs[1].node_if(Op::transpose) : nullptr;
  const Node* weights = turn != nullptr ? turn->inputs[0].node_if(Op::blocks) : nullptr;
  if (weights == nullptr || turn->as<op::Transpose>().axes != Ints{1, 0}) return std::nullopt;
  BlockOperands operands{weights};
  const Node* scaling = before_reshapes(product.inputs[0]).map_if(Fn::multiply);
  const Node* centring = scaling != nullptr ? scaling->inputs[0].map_if(Fn::subtract) : nullptr;
  const Array* zero = centring != nullptr ? centring->inputs[1].constant() : nullptr;
  if (zero == nullptr || zero->size() != 1 || zero->real(0) != 128) return operands;
  const Node* widening = centring->inputs[0].map_if(Fn::cast);
  if (widening == nullptr || widening->inputs[0].dtype() != DType::u8 || widening->output().rank() == 0)
    return operands;
  const Value bytes = widening->inputs[0], scales = scaling->inputs[1];
  Shape shape = bytes.shape();
  if (std::exchange(shape.back(), 1) * weights->inputs[0].shape()[1] != weights->output().shape()[1]) return operands;
  return scales.shape() == shape ? BlockOperands{weights, bytes, scales} : operands;
}

}  // namespace ingot
