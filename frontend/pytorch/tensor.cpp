#include "frontend/pytorch/tensor.h"

#include <ranges>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "frontend/common/context.h"

namespace ingot::pytorch {
namespace {

[[noreturn]] void refuse_change(const char* what) {
  throw reader::Refusal(Error(fmt::format("changing {} in place is not supported", what), "change a clone() of it"));
}

// The step's input, as it is once its result has become `changed`.
Value undo_step(Builder& builder, const ingot::Node& step, Value changed) {
  const Value whole = step.inputs[0];
  if (step.op == Op::map) return builder.add(op::Cast{Fn::bitcast, whole.dtype()}, {changed});
  if (step.op == Op::transpose) return builder.transpose(changed, inverse_permutation(step.as<op::Transpose>().axes));
  if (step.op == Op::gather)
    return ops::scatter(builder, whole, changed, {step.inputs.begin() + 1, step.inputs.end()}, step.axis());
  if (step.op == Op::broadcast && element_count(whole.shape()) != element_count(changed.shape()))
    refuse_change("an expanded tensor");
  if (step.op != Op::slice) return builder.reshape(changed, whole.shape());

  const auto [starts, shape, strides] = step.as<op::Slice>();
  int axis = 0;  // Views cut one axis at a time.
  while (axis + 1 < whole.rank() && shape[axis] == whole.shape()[axis] && starts[axis] == 0) ++axis;
  const Value offsets = ops::multiply(builder, ops::positions(builder, shape[axis]), builder.size(strides[axis]));
  return ops::scatter(builder, whole, changed, {ops::add(builder, offsets, builder.size(starts[axis]))}, axis);
}

}  // namespace

std::vector<const ingot::Node*> Tensor::steps() const {
  std::vector<const ingot::Node*> found;
  for (Value value = value_; value != base_; value = found.back()->inputs[0]) {
    const ingot::Node* node = value.node();
    const bool moves =
        node != nullptr && (node->op == Op::reshape || node->op == Op::transpose || node->op == Op::slice ||
                            node->op == Op::broadcast || node->op == Op::gather);
    if (!moves && value.map_if(Fn::stop_gradient) == nullptr && value.map_if(Fn::bitcast) == nullptr)
      refuse_change("a tensor with this kind of view");
    found.push_back(node);
  }
  return found;
}

Value Tensor::read(Builder& builder) {
  if (base_ == storage_->contents) return value_;
  Value value = storage_->contents;
  const std::vector<const ingot::Node*> path = steps();
  for (const ingot::Node* step : std::views::reverse(path)) {
    Values inputs = step->inputs;
    inputs[0] = value;
    value = builder.add(step->op, std::move(inputs), step->attributes);
  }
  base_ = storage_->contents;
  return value_ = value;
}

void Tensor::write(Builder& builder, Value value) {
  if (!storage_->is_writable) refuse_change("an operand of a branch or a loop, or a view from einsum or meshgrid");
  read(builder);
  for (const ingot::Node* step : steps()) {
    if (step->output().map_if(Fn::stop_gradient) == nullptr) value = undo_step(builder, *step, value);
  }
  storage_->contents = value;
}

Tensor Tensor::view(Value value) const {
  Tensor result = *this;
  result.value_ = value;
  return result;
}

}  // namespace ingot::pytorch
