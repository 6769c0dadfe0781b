// Primitives that rearrange elements by a rule known when compiling.

#include "compiler/primitives/family.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

Array read_along(const Array& from, const Ints& shape, Walk walk) {
  Array result(from.dtype(), shape);
  for (std::int64_t i = 0; i < result.size(); ++i) copy_element(from, walk.next(), result, i);
  return result;
}

// Copies `piece` into `whole`, with its first element at `corner`.
void place(const Array& piece, const Ints& corner, Array& whole) {
  const Ints strides = row_major_strides(whole.shape());
  std::int64_t offset = 0;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    INGOT_ASSERT(corner[axis] >= 0 && corner[axis] + piece.shape()[axis] <= whole.shape()[axis]);
    offset += corner[axis] * strides[axis];
  }
  Walk walk(piece.shape(), strides, offset);
  for (std::int64_t i = 0; i < piece.size(); ++i) copy_element(piece, i, whole, walk.next());
}

Types infer_reshape(const Node& node) {
  expect_inputs(node, 1);
  const Value x = node.inputs[0];
  const Shape shape = node.as<op::Reshape>().shape;
  if (provably_different(element_count(x.shape()), element_count(shape))) {
    fail_on_shape("cannot reshape {} to {}: the element counts differ", to_string(x.type()), to_string(shape));
  }
  return {{x.dtype(), shape}};
}

Array evaluate_reshape(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Ints shape = output_shape(node, sizes);
  if (element_count(shape) != inputs[0].size()) {
    fail_on_shape("cannot reshape {} to {}: the element counts differ", to_string(inputs[0].type()), to_string(shape));
  }
  return inputs[0].reshaped(shape);
}

Types infer_transpose(const Node& node) {
  expect_inputs(node, 1);
  const Value x = node.inputs[0];
  const Ints axes = node.as<op::Transpose>().axes, all = identity_permutation(x.rank());
  if (!std::is_permutation(axes.begin(), axes.end(), all.begin(), all.end())) {
    fail_on_shape("cannot transpose {} by {}: each axis must appear once", to_string(x.type()), to_string(axes));
  }
  return {{x.dtype(), permute(x.shape(), axes)}};
}

Array evaluate_transpose(const Node& node, Arrays inputs, const Sizes&) {
  const Ints axes = node.as<op::Transpose>().axes, shape = permute(inputs[0].shape(), axes);
  return read_along(inputs[0], shape, Walk(shape, permute(row_major_strides(inputs[0].shape()), axes)));
}

void check_broadcast(const Type& from, const Shape& to) {
  bool fits = from.shape.size() == to.size();
  for (int axis = 0; fits && axis < from.rank(); ++axis) {
    const Dim& size = from.shape[axis];
    fits = size == 1 || size == to[axis] || !provably_different(size, 1) || !provably_different(size, to[axis]);
  }
  if (!fits) fail_on_shape("cannot broadcast {} to {}", to_string(from), to_string(to));
}

Types infer_broadcast(const Node& node) {
  expect_inputs(node, 1);
  const Shape shape = node.as<op::Broadcast>().shape;
  check_broadcast(node.inputs[0].type(), shape);
  return {{node.inputs[0].dtype(), shape}};
}

Array evaluate_broadcast(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Ints shape = output_shape(node, sizes);
  check_broadcast(inputs[0].type(), to_shape(shape));
  return read_along(inputs[0], shape, stretched_walk(shape, inputs[0].shape()));
}

void check_slice(const Type& from, const Shape& starts, const Shape& shape, const Ints& steps) {
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (steps[axis] == 0) fail("a slice of {} has a step of 0", to_string(from));
    if (shape[axis].low() < 1) continue;
    for (const Dim& end : {starts[axis], starts[axis] + (shape[axis] - 1) * steps[axis]}) {
      if (end.high() < 0 || provably_less_equal(from.shape[axis], end)) {
        fail_on_shape("a slice of {} reaches position {} on axis {}", to_string(from), to_string(end), axis);
      }
    }
  }
}

Types infer_slice(const Node& node) {
  expect_inputs(node, 1);
  const Value x = node.inputs[0];
  expect_lists(node, x.rank());
  const auto [starts, shape, steps] = node.as<op::Slice>();
  check_slice(x.type(), starts, shape, steps);
  return {{x.dtype(), shape}};
}

Array evaluate_slice(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Ints shape = output_shape(node, sizes), starts = evaluate(node.as<op::Slice>().starts, sizes);
  if (element_count(shape) == 0) return {inputs[0].dtype(), shape};
  const Ints steps = node.as<op::Slice>().steps;
  check_slice(inputs[0].type(), to_shape(starts), to_shape(shape), steps);
  Ints strides = row_major_strides(inputs[0].shape());
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    offset += starts[axis] * strides[axis];
    strides[axis] *= shape[axis] > 1 ? steps[axis] : 0;
  }
  return read_along(inputs[0], shape, Walk(shape, strides, offset));
}

void check_padding(const Shape& before, const Shape& after) {
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis].high() < 0 || after[axis].high() < 0) {
      fail_on_shape("cannot pad by a negative amount: {} before and {} after", to_string(before), to_string(after));
    }
  }
}

Types infer_pad(const Node& node) {
  expect_inputs(node, 2);
  Type type = node.inputs[0].type();
  expect_scalar(node, node.inputs[1], type.dtype);
  expect_lists(node, type.rank());
  const auto [before, after] = node.as<op::Pad>();
  check_padding(before, after);
  for (int axis = 0; axis < type.rank(); ++axis) type.shape[axis] = before[axis] + type.shape[axis] + after[axis];
  return {type};
}

Array evaluate_pad(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Ints before = evaluate(node.as<op::Pad>().before, sizes);
  check_padding(to_shape(before), to_shape(evaluate(node.as<op::Pad>().after, sizes)));
  Array result = filled(inputs[1], output_shape(node, sizes));
  place(inputs[0], before, result);
  return result;
}

Types infer_concat(const Node& node) {
  expect_at_least(node, 1);
  const Value first = node.inputs[0];
  const int axis = axis_attribute(node, first.rank());
  Dim total = 0;
  for (const Value piece : node.inputs) {
    expect_same_dtype(node, first, piece);
    Shape others = piece.shape();
    if (piece.rank() == first.rank()) others[axis] = first.shape()[axis];
    if (others != first.shape()) {
      fail_on_shape("cannot concatenate {} and {} along axis {}: their other axes differ", to_string(first.type()),
                    to_string(piece.type()), axis);
    }
    total = total + piece.shape()[axis];
  }
  Type type = first.type();
  type.shape[axis] = total;
  return {type};
}

Array evaluate_concat(const Node& node, Arrays inputs, const Sizes& sizes) {
  Array result(inputs[0].dtype(), output_shape(node, sizes));
  const std::int64_t axis = node.axis();
  Ints corner(result.rank());
  for (const Array& piece : inputs) {
    place(piece, corner, result);
    corner[axis] += piece.shape()[axis];
  }
  return result;
}

void reshape_gradient(Backward& back) { back.give(0, back.cotangent); }

Value reshape_batch(const Batch& batch) {
  return backward::reshaped(batch.builder, batch.inputs[0], with_first(batch.count, batch.node.output().shape()));
}

void transpose_gradient(Backward& back) {
  back.give(0, back.builder.transpose(back.cotangent, inverse_permutation(back.node.as<op::Transpose>().axes)));
}

Value transpose_batch(const Batch& batch) {
  const Ints axes = mapped(batch.node.as<op::Transpose>().axes, [](std::int64_t axis) { return axis + 1; });
  return batch.builder.transpose(batch.inputs[0], with_first(0, axes));
}

void broadcast_gradient(Backward& back) {
  Builder& builder = back.builder;
  const Shape& from = back.node.inputs[0].shape();
  Shape shape = back.cotangent.shape();
  for (std::size_t axis = 0; axis < from.size(); ++axis) shape[axis] = from[axis] == 1 ? 1 : shape[axis];
  Value share = backward::summed_to(builder, back.cotangent, shape);
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    if (from[axis] == shape[axis]) continue;
    // Only at run time is it known whether this axis was stretched.
    const Value total = builder.reduce(Fn::add, share, {axis});
    Shape after(from.size());
    after[axis] = max(from[axis] - shape[axis], 0);
    shape[axis] = from[axis];
    const Value same = backward::cropped(builder, backward::padded(builder, share, Shape(from.size()), after), shape);
    share = choose(equals(back(builder.size(from[axis])), 1), back(total), back(same));
  }
  back.give(0, share);
}

Value broadcast_batch(const Batch& batch) {
  return backward::stretched(batch.builder, batch.inputs[0], with_first(batch.count, batch.node.output().shape()));
}

void slice_gradient(Backward& back) {
  Builder& builder = back.builder;
  const Shape& whole = back.node.inputs[0].shape();
  const Ints steps = back.node.as<op::Slice>().steps;
  Shape before = back.node.as<op::Slice>().starts, after(whole.size()), shape = back.cotangent.shape();
  Value share = back.cotangent;
  Ints cut;
  for (int axis = 0; axis < std::ssize(whole); ++axis) {
    if (steps[axis] < 0) {
      share = backward::flipped(builder, share, {axis});
      before[axis] = before[axis] + (shape[axis] - 1) * steps[axis];
    }
    // An empty slice may start anywhere, and one of a single element may have any step.
    if (shape[axis].low() < 1) before[axis] = min(max(before[axis], 0), whole[axis]);
    if (shape[axis].high() > 1 && std::abs(steps[axis]) > 1) {
      share = backward::spread(builder, share, axis, std::abs(steps[axis]));
      shape[axis] = min(share.shape()[axis], whole[axis] - before[axis]);
    }
    after[axis] = whole[axis] - before[axis] - shape[axis];
    if (shape[axis] != whole[axis]) cut.push_back(axis);
  }
  share = backward::cropped(builder, share, shape);
  if (cut.size() == 1) return back.give_stretch(0, static_cast<int>(cut[0]), before[cut[0]], share);
  back.give(0, backward::padded(builder, share, before, after));
}

Value slice_batch(const Batch& batch) {
  const auto [starts, shape, steps] = batch.node.as<op::Slice>();
  return batch.builder.slice(batch.inputs[0], with_first(0, starts), with_first(batch.count, shape),
                             with_first(1, steps));
}

void pad_gradient(Backward& back) {
  Builder& builder = back.builder;
  const Value x = back.node.inputs[0];
  const Shape before = back.node.as<op::Pad>().before;
  if (back.wants(0)) back.give(0, backward::cropped(builder, back.cotangent, x.shape(), before));
  if (!back.wants(1)) return;
  const Value inside = backward::filled(builder, {DType::boolean, x.shape()}, 0);
  const Value border = backward::padded(builder, inside, before, back.node.as<op::Pad>().after, 1);
  back.give(1, backward::summed_to(builder, choose(back(border), back(back.cotangent), 0), {}));
}

Value pad_batch(const Batch& batch) {
  Builder& builder = batch.builder;
  const auto [before, after] = batch.node.as<op::Pad>();
  const op::Pad pad{with_first(0, before), with_first(0, after)};
  const Value x = batch.in_rows(0), value = batch.inputs[1];
  if (!batch.has_rows(1)) return builder.add(pad, {x, value});
  const Value inside = backward::filled(builder, {DType::boolean, x.shape()}, 1);
  return builder.map(Fn::where, {backward::padded(builder, inside, pad.before, pad.after),
                                 backward::padded(builder, x, pad.before, pad.after),
                                 backward::reshaped(builder, value, with_first(batch.count, Shape(x.rank() - 1, 1)))});
}

void concat_gradient(Backward& back) {
  const std::int64_t axis = back.node.axis();
  Shape corner(back.cotangent.rank());
  for (std::size_t i = 0; i < back.node.inputs.size(); ++i) {
    const Shape& shape = back.node.inputs[i].shape();
    if (back.wants(i)) back.give(i, backward::cropped(back.builder, back.cotangent, shape, corner));
    corner[axis] = corner[axis] + shape[axis];
  }
}

}  // namespace

std::vector<Primitive> movements() {
  return {
      define<op::Reshape>("reshape", Trait::view, infer_reshape, evaluate_reshape, reshape_gradient, linear_tangent,
                          reshape_batch),
      define<op::Transpose>("transpose", Trait::view, infer_transpose, evaluate_transpose, transpose_gradient,
                            linear_tangent, transpose_batch),
      define<op::Broadcast>("broadcast_to", Trait::view, infer_broadcast, evaluate_broadcast, broadcast_gradient,
                            linear_tangent, broadcast_batch),
      define<op::Slice>("strided_slice", Trait::view, infer_slice, evaluate_slice, slice_gradient, linear_tangent,
                        slice_batch),
      define<op::Pad>("pad_with", Trait::assembly, infer_pad, evaluate_pad, pad_gradient, linear_tangent, pad_batch),
      define<op::Concat>("concatenate", Trait::assembly, infer_concat, evaluate_concat, concat_gradient, linear_tangent,
                         batch_alike),
  };
}

}  // namespace ingot::primitives
