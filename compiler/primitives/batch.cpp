#include "compiler/primitives/batch.h"

#include "compiler/primitives/backward.h"

namespace ingot {

Value repeated_in_rows(Builder& builder, Value x, const Dim& count) {
  return backward::stretched(builder, backward::reshaped(builder, x, with_first(1, x.shape())),
                             with_first(count, x.shape()));
}

Value Batch::in_rows(std::size_t input) const {
  return has_rows(input) ? inputs[input] : repeated_in_rows(builder, inputs[input], count);
}

Value with_axis_moved(Builder& builder, Value x, std::int64_t from, std::int64_t to) {
  Ints axes = identity_permutation(x.rank());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return builder.transpose(x, axes);
}

Value batch_alike(const Batch& batch) {
  Values inputs;
  for (std::size_t i = 0; i < batch.inputs.size(); ++i) inputs.push_back(batch.in_rows(i));
  Attributes attributes = batch.node.attributes;
  if (attributes.has("axis")) attributes.set("axis", batch.node.axis() + 1);
  return batch.builder.add(batch.node.op, inputs, attributes);
}

}  // namespace ingot
