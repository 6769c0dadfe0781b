// Operators that rearrange elements.
#include <algorithm>

#include "compiler/ops/elements.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/rearrange.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"
#include "frontend/tensorflow/sliding.h"

namespace ingot::tensorflow {
namespace {

Value with_declared_shape(Call& call) {
  const std::vector<DeclaredShape>& shapes = call.node.attribute("shape").shapes;
  Value x = call.tensor(0);
  if (shapes.empty() || !shapes[0]) return x;
  const Ints& shape = *shapes[0];
  const std::string misfit = fmt::format("{} does not have the shape {}", to_string(x.type()), to_string(shape));
  if (std::ssize(shape) != x.rank()) throw ShapeError(misfit);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] >= 0) x = ops::with_size(call.builder, x, axis, shape[axis], misfit);
  }
  return x;
}

Value squeeze_listed(Call& call) {
  const Value x = call.tensor(0);
  if (!call.integers("squeeze_dims").empty()) return ops::squeeze(call.builder, x, call.integers("squeeze_dims"));
  return ops::squeeze_fixed(call.builder, x);
}

std::int64_t result_count(const Call& call, std::string_view name) {
  constexpr std::int64_t kMostResults = 1 << 16;
  if (call.integer(name) < 1 || call.integer(name) > kMostResults)
    fail("it cannot have {} results", call.integer(name));
  return call.integer(name);
}

Values unpack_rows(Call& call) {
  const std::int64_t axis = call.integer("axis", 0);
  if (call.integer("num") == 0) return {};
  return mapped(ops::split(call.builder, call.tensor(0), Shape(result_count(call, "num"), 1), axis),
                [&](Value part) { return ops::squeeze(call.builder, part, {axis}); });
}

Values split_by_sizes(Call& call) {
  const Value x = call.tensor(0);
  const int axis = ops::normalize_axis(call.integer(2), x.rank());
  return ops::split_with_rest(call.builder, x, call.sizes(1, x.shape()[axis]), axis);
}

Value pad_tensor(Call& call) {
  const Value x = call.tensor(0);
  const auto [before, after] = ops::amounts_in_pairs(call.builder, call.sizes(1), x.rank());
  const std::string mode = call.node.text("mode");
  return ops::pad(call.builder, x, before, after,
                  mode.empty()        ? "constant"
                  : mode == "REFLECT" ? "reflect"
                                      : "symmetric",
                  call.count() > 2 ? call.scalar(2) : Value());
}

Value roll_axes(Call& call) {
  Value x = call.tensor(0);
  const Ints axes = call.integers(2);
  if (element_count(call.tensor(1).shape()) != std::ssize(axes)) fail("it needs a shift for each axis");
  for (std::int64_t i = 0; i < std::ssize(axes); ++i)
    x = ops::roll(call.builder, x, call.builder.cast(ops::element_of(call.builder, call.tensor(1), i), DType::i64),
                  axes[i]);
  return x;
}

Value exchange_depth_and_space(Call& call) {
  const auto move = call.node.op == "SpaceToDepth" ? ops::space_to_depth : ops::depth_to_space;
  return as_laid_out(call, move(call.builder, channels_last(call, call.tensor(0)), call.integer("block_size")));
}

Value batch_to_space(Call& call) {
  const Ints blocks = call.integers(1);
  const auto [before, after] = ops::amounts_in_pairs(call.builder, call.sizes(2), blocks.size());
  if (const Value direct = dilated_convolution(call, blocks, before, after)) return direct;
  return ops::batch_to_space(call.builder, call.tensor(0), blocks, before, after);
}

Value checked_for_numbers(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor(0), is_finite = ops::less(builder, builder.map(Fn::abs, {x}), HUGE_VAL);
  builder.add_node(op::Assert{call.node.text("message") + ": the tensor has a NaN or an infinity"},
                   {ops::reduce(builder, Fn::logical_and, is_finite, identity_permutation(x.rank()), false)});
  return x;
}

// A variable of TensorFlow 1 is used through one node, NAME/read, which shares its memory and so sees later changes.
Item pass_on(Call& call) {
  const Item& item = call.item(0);
  if (item.kind != Item::Kind::reference) return item;
  const bool is_view = call.node.name.ends_with("/read") && call.node.after.empty();
  return is_view && call.reading.variables.contains(item.text) ? item : call.tensor(0);
}

}  // namespace

void add_movement_operators(OperatorTable& table) {
  table.add("Identity Snapshot PlaceholderWithDefault DeepCopy", pass_on, kAnything);
  table.add("IdentityN", [](Call& call) { return call.inputs; }, kAnything);
  table.add(
      "StopGradient PreventGradient",
      [](Call& call) {
        const Value x = call.tensor(0);
        return is_float(x.dtype()) ? call.builder.map(Fn::stop_gradient, {x}) : x;
      },
      kByParts);
  table.add_effect("CheckNumerics", 0, checked_for_numbers);
  table.add("EnsureShape", with_declared_shape, kByParts);
  table.add(
      "Reshape",
      [](Call& call) {
        const Value x = call.tensor(0);
        return ops::reshape(call.builder, x, call.sizes(1, element_count(x.shape())));
      },
      kByParts);
  table.add("Squeeze", squeeze_listed, kByParts);
  table.add(
      "ExpandDims", [](Call& call) { return ops::expand_dims(call.builder, call.tensor(0), {call.integer(1)}); },
      kByParts);
  table.add(
      "Transpose", [](Call& call) { return ops::transpose(call.builder, call.tensor(0), call.integers(1)); }, kByParts);
  table.add("InvertPermutation", [](Call& call) {
    const Ints axes = call.integers(0);
    return sizes_as(call.builder,
                    to_shape(inverse_permutation(ops::normalize_axes(axes, static_cast<int>(axes.size())))),
                    call.tensor(0).dtype());
  });
  table.add(
      "ReverseV2", [](Call& call) { return ops::flip(call.builder, call.tensor(0), call.integers(1)); }, kByParts);
  table.add("Roll", roll_axes, kByParts);
  table.add("Tile", [](Call& call) { return ops::tile(call.builder, call.tensor(0), call.sizes(1)); }, kByParts);
  table.add(
      "BroadcastTo", [](Call& call) { return ops::broadcast_to(call.builder, call.tensor(0), call.sizes(1)); },
      kByParts);
  table.add(
      "ConcatV2",
      [](Call& call) {
        return ops::concatenate(call.builder, call.tensors(0, call.count() - 1), call.integer(call.count() - 1));
      },
      kByParts);
  table.add(
      "Concat",
      [](Call& call) { return ops::concatenate(call.builder, call.tensors(1, call.count()), call.integer(0)); },
      kByParts);
  table.add(
      "Pack",
      [](Call& call) { return ops::stack(call.builder, call.tensors(0, call.count()), call.integer("axis", 0)); },
      kByParts);
  table.add("Unpack", unpack_rows, kByParts);
  table.add(
      "Split",
      [](Call& call) {
        return ops::split_evenly(call.builder, call.tensor(1), result_count(call, "num_split"), call.integer(0));
      },
      kByParts);
  table.add("SplitV", split_by_sizes, kByParts);
  table.add("Pad PadV2 MirrorPad", pad_tensor, kByParts);
  table.add("SpaceToDepth DepthToSpace", exchange_depth_and_space);
  table.add("SpaceToBatchND", [](Call& call) {
    const Ints blocks = call.integers(1);
    const auto [before, after] = ops::amounts_in_pairs(call.builder, call.sizes(2), blocks.size());
    return ops::space_to_batch(call.builder, call.tensor(0), blocks, before, after);
  });
  table.add("BatchToSpaceND", batch_to_space);
}

}  // namespace ingot::tensorflow
