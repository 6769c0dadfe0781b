// Operators that rearrange elements, of any type.
#include <algorithm>

#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/rearrange.h"
#include "compiler/support/shape_error.h"
#include "frontend/tflite/layers.h"

namespace ingot::tflite {
namespace {

Value reshape_to_sizes(Call& call) {
  const Value x = call.stored(0);
  const bool is_input = call.has(1) && call.values(1).rank() == 1;
  Shape shape = is_input ? call.sizes(1, element_count(x.shape())) : to_shape(call.options.integers(0));
  if (!is_input && (!call.options.has(0) || shape == Shape{0})) shape = to_shape(call.output_tensor().shape);
  // A converter may have written the batch size that it saw, 1, though it declares that size open.
  const Ints& declared = call.output_tensor().signature;
  const bool has_stale_batch = is_static(shape) && !shape.empty() && shape[0] == 1 &&
                               std::ranges::count(shape, -1) == 0 && declared.size() == shape.size() &&
                               declared[0] < 0 && element_count(shape) != 0;
  if (has_stale_batch) shape[0] = -1;
  return ops::reshape(call.builder, x, shape);
}

Value squeeze_axes(Call& call) {
  const Value x = call.stored(0);
  std::set<std::int64_t> axes;
  for (const std::int64_t axis : call.options.integers(0)) axes.insert(ops::normalize_axis(axis, x.rank()));
  if (!axes.empty()) return ops::squeeze(call.builder, x, {axes.begin(), axes.end()});
  // Which axes go would depend on the open sizes. The declared rank says whether they are meant to.
  const bool open_ones_go = std::ranges::count(x.shape(), 1) + std::ssize(call.output_tensor().shape) < x.rank();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& size = x.shape()[axis];
    if (size == 1 || (open_ones_go && !size.is_constant())) {
      axes.insert(axis);
    } else if (!size.is_constant()) {
      call.builder.require_less_equal(1, max(size - 1, 1 - size), "SQUEEZE would remove an open axis of size 1");
    }
  }
  return ops::squeeze(call.builder, x, {axes.begin(), axes.end()});
}

// A loop sets one item of a list as x[:i], the item and x[i + 1:]. A scatter does that without copying the list.
Value as_replacement(Builder& builder, const Values& parts) {
  if (parts.size() != 3) return {};
  const Node *head = parts[0].node_if(Op::slice), *tail = parts[2].node_if(Op::slice);
  if (head == nullptr || tail == nullptr || head->inputs != tail->inputs || parts[0].rank() == 0) return {};
  const Value list = head->inputs[0], item = parts[1];
  const Dim place = parts[0].shape()[0];
  const auto with_first = [](Shape shape, const Dim& size) {
    shape[0] = size;
    return shape;
  };
  const auto takes = [&](const Node* node, const Dim& start, const Dim& end) {
    const auto slice = node->as<op::Slice>();
    return slice.starts == with_first(Shape(list.rank()), start) && slice.steps == Ints(list.rank(), 1) &&
           slice.shape == with_first(list.shape(), end - start);
  };
  const bool fits = item.type() == Type{list.dtype(), with_first(list.shape(), 1)};
  if (place.is_constant() || !fits || !takes(head, 0, place) || !takes(tail, place + 1, list.shape()[0])) return {};
  return ops::scatter(builder, list, ops::squeeze(builder, item, {0}), {builder.size(place)}, 0);
}

Value concatenate_inputs(Call& call) {
  for (int input = 0; input < call.input_count(); ++input) {
    const Tensor& tensor = call.input_tensor(input);
    if (tensor.is_quantized() && call.output_tensor().is_quantized() &&
        tensor.quantization != call.output_tensor().quantization)
      call.refuse("inputs whose scales differ");
  }
  if (fused_activation(call) != Activation::none) call.refuse("a fused activation");
  const std::int64_t axis = call.options.integer(0);
  const Values parts = call.all_stored();
  const Value replaced = axis == 0 ? as_replacement(call.builder, parts) : Value();
  return replaced ? replaced : ops::concatenate(call.builder, parts, axis);
}

Values unpack(Call& call) {
  const Value x = call.stored(0);
  const std::int64_t axis = call.options.integer(1);
  return mapped(ops::split(call.builder, x, Shape(call.output_count(), 1), axis),
                [&](Value part) { return ops::squeeze(call.builder, part, {axis}); });
}

Values split_by_lengths(Call& call) {
  const Value x = call.stored(0);
  const int axis = ops::normalize_axis(call.integer(2), x.rank());
  return ops::split_with_rest(call.builder, x, call.sizes(1, x.shape()[axis]), axis);
}

Value pad_with_constant(Call& call) {
  const Value x = call.stored(0);
  const auto [before, after] = ops::amounts_in_pairs(call.builder, call.sizes(1), x.rank());
  return ops::pad(call.builder, x, before, after, "constant",
                  call.has(2) ? call.builder.reshape(call.stored(2), {}) : stored_zero(call));
}

Value pad_with_mirror(Call& call) {
  const Value x = call.stored(0);
  const auto [before, after] = ops::amounts_in_pairs(call.builder, call.sizes(1), x.rank());
  return ops::pad(call.builder, x, before, after, call.options.flag(0) ? "symmetric" : "reflect");
}

Value exchange_depth_and_space(Call& call) {
  const Value x = call.stored(0);
  require_rank(x, 4, "the input");
  return (call.name() == "SPACE_TO_DEPTH" ? ops::space_to_depth : ops::depth_to_space)(call.builder, x,
                                                                                       call.options.integer(0));
}

Value exchange_batch_and_space(Call& call) {
  const Value x = call.stored(0);
  const Ints blocks = call.integers(1);
  if (std::ssize(blocks) != x.rank() - 2)
    fail_on_shape("the blocks {} do not suit {}", to_string(blocks), to_string(x.type()));
  const auto [before, after] = ops::amounts_in_pairs(call.builder, call.sizes(2), blocks.size());
  if (call.name() == "BATCH_TO_SPACE_ND") return ops::batch_to_space(call.builder, x, blocks, before, after);
  return ops::space_to_batch(call.builder, x, blocks, before, after, stored_zero(call));
}

Value dilate(Call& call) {
  const Value x = call.stored(0);
  const Ints steps = call.integers(1);
  return spread_out(call.builder, x, steps, call.builder.reshape(call.stored(2), {}));
}

}  // namespace

void add_movement_operators(OperatorTable& table) {
  table.add_for_any_type("RESHAPE", reshape_to_sizes);
  table.add_for_any_type("SQUEEZE", squeeze_axes);
  table.add_for_any_type("EXPAND_DIMS", [](Call& call) {
    const Value x = call.stored(0);
    return ops::expand_dims(call.builder, x, {call.integer(1)});
  });
  table.add_for_any_type("TRANSPOSE", [](Call& call) {
    const Value x = call.stored(0);
    return ops::transpose(call.builder, x, call.integers(1));
  });
  table.add_for_any_type("REVERSE_V2", [](Call& call) {
    const Value x = call.stored(0);
    return ops::flip(call.builder, x, call.integers(1));
  });
  table.add_for_any_type("TILE", [](Call& call) {
    const Value x = call.stored(0);
    return ops::tile(call.builder, x, call.sizes(1));
  });
  table.add_for_any_type("CONCATENATION", concatenate_inputs);
  table.add_for_any_type(
      "PACK", [](Call& call) { return ops::stack(call.builder, call.all_stored(), call.options.integer(1)); });
  table.add_for_any_type("UNPACK", unpack);
  table.add_for_any_type("SPLIT", [](Call& call) {
    const Value x = call.stored(1);
    return ops::split_evenly(call.builder, x, call.output_count(), call.integer(0));
  });
  table.add_for_any_type("SPLIT_V", split_by_lengths);
  table.add_for_any_type("PAD PADV2", pad_with_constant);
  table.add_for_any_type("MIRROR_PAD", pad_with_mirror);
  table.add_for_any_type("SPACE_TO_DEPTH DEPTH_TO_SPACE", exchange_depth_and_space);
  table.add_for_any_type("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", exchange_batch_and_space);
  table.add_for_any_type("DILATE", dilate);
}

}  // namespace ingot::tflite
