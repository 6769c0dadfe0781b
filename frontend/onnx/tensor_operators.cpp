// ONNX's operators that make tensors and rearrange them.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elements.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/sizes.h"
#include "compiler/ops/subscript.h"
#include "frontend/onnx/strings.h"

namespace ingot::onnx {
namespace {

Shape sizes_between(Value x, std::int64_t first, std::int64_t end) {
  return {x.shape().begin() + first, x.shape().begin() + end};
}

Results constant(Call& call) {
  Builder& builder = call.builder;
  if (call.has("value_float")) return builder.scalar(DType::f32, call.real("value_float"));
  if (call.has("value_int")) return builder.size(call.integer("value_int"));
  if (call.has("value_floats")) {
    const std::vector<double> values = call.reals("value_floats");
    return builder.constant(Array::from_reals(DType::f32, {std::ssize(values)}, values));
  }
  if (call.has("value_ints")) {
    const Ints values = call.integers("value_ints");
    return builder.constant(Array::from_integers(DType::i64, {std::ssize(values)}, values));
  }
  if (call.has("sparse_value")) return builder.constant(call.tensor("sparse_value"));
  if (call.has("value_string")) return ops::text_scalar(builder, call.text("value_string"));
  if (call.has("value_strings")) return builder.constant(texts_of(call, "value_strings"));
  return builder.constant(call.tensor("value"));
}

Results constant_of_shape(Call& call) {
  const Array value = call.has("value") ? call.tensor("value") : Array();
  if (value.size() != 1) fail("the value must have one element, not {}", value.size());
  const Shape shape = call.sizes(call.input(0));
  return ops::full(call.builder, shape, call.builder.constant(value.reshaped({})));
}

Results range(Call& call) {
  call.ignore({"stash_type"});  // Narrow floats are always counted in f32.
  Values bounds;
  for (std::size_t i = 0; i < 3; ++i) bounds.push_back(call.builder.reshape(call.input(i), {}));
  Value result;
  call.importer.with_bound(bounds,
                           [&] { result = ops::arange(call.builder, bounds[0], bounds[1], bounds[2], call.name()); });
  return result;
}

Results eye_like(Call& call) {
  const Value x = call.input(0);
  if (x.rank() != 2) fail("expected a matrix, not {}", to_string(x.type()));
  return ops::eye(call.builder, x.shape()[0], x.shape()[1], call.integer("k", 0), call.dtype("dtype", x.dtype()));
}

Results one_hot(Call& call) {
  Builder& builder = call.builder;
  const Dim depth = call.sizes(builder.cast(builder.reshape(call.input(1), {}), DType::i64))[0];
  Value indices = builder.cast(call.input(0), DType::i64);
  if (call.opset() >= 11) {
    const Value negative = ops::less(builder, indices, 0);
    indices = ops::where(builder, negative, ops::add(builder, indices, builder.size(depth)), indices);
  }
  const Values off_and_on = ops::split_evenly(builder, builder.reshape(call.input(2), {2}), 2, 0);
  return ops::where(builder, ops::one_hot(builder, indices, depth, call.integer("axis", -1)), off_and_on[1],
                    off_and_on[0]);
}

Results shape(Call& call) {
  const Value x = call.input(0);
  const auto edge = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const std::int64_t start = edge(call.integer("start", 0));
  const std::int64_t end = std::max(start, edge(call.integer("end", x.rank())));
  return call.builder.sizes(sizes_between(x, start, end), {end - start});
}

// The shape for Reshape, with any 0 or -1 that depends on data replaced by the size that it stands for.
Value spelled_out_shape(Builder& builder, Value x, Value shape, bool zero_copies) {
  if (shape.rank() != 1 || !is_static(shape.shape()) || shape.shape()[0].value() > kLargestRank) return shape;
  Values entries;
  std::vector<bool> is_data;
  Value others = builder.size(1);
  for (int axis = 0; axis < shape.shape()[0].value(); ++axis) {
    Value entry = builder.cast(ops::element_of(builder, shape, axis), DType::i64);
    const std::optional<Shape> known = ops::exact_sizes(builder, entry);
    is_data.push_back(!known);
    if (known) entry = builder.size(known->front());
    if (zero_copies && axis < x.rank() && (!known || known->front() == 0))
      entry = ops::where(builder, ops::equal(builder, entry, 0), builder.size(x.shape()[axis]), entry);
    entries.push_back(entry);
    others = ops::multiply(builder, others, builder.map(Fn::abs, {entry}));
  }
  const Value rest = builder.map(Fn::floor_divide, {builder.size(element_count(x.shape())), others});
  for (std::size_t axis = 0; axis < entries.size(); ++axis) {
    if (is_data[axis]) entries[axis] = ops::where(builder, ops::equal(builder, entries[axis], -1), rest, entries[axis]);
  }
  return ops::stack(builder, entries, 0);
}

Results reshape(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const bool zero_copies = !call.flag("allowzero");
  Value shape = call.input(1);
  if (!is_integer(shape.dtype())) fail("expected integer sizes, not {}", to_string(shape.type()));
  if (!ops::follows_from_sizes(shape)) shape = spelled_out_shape(builder, x, shape, zero_copies);
  // Each size could be the element count, so open ones would make a buffer of that count to the power of the rank.
  return ops::reshape(builder, x, call.sizes(shape, element_count(x.shape()), true), zero_copies);
}

Results squeeze(Call& call) {
  const Value x = call.input(0);
  if (const auto axes = call.axes(13); axes && !axes->empty()) return ops::squeeze(call.builder, x, *axes);
  for (const Dim& size : x.shape()) {
    if (size != 1 && !provably_different(size, 1)) {
      call.importer.blame(Shape{size}, Error(fmt::format("the rank of {} after Squeeze depends on whether {} is 1",
                                                         to_string(x.type()), to_string(size))));
    }
  }
  return ops::squeeze(call.builder, x);
}

Results unsqueeze(Call& call) {
  const auto axes = call.axes(13);
  if (!axes) fail("the axes are missing");
  return ops::expand_dims(call.builder, call.input(0), *axes);
}

Results transpose(Call& call) {
  const Value x = call.input(0);
  const Ints same = identity_permutation(x.rank());
  return ops::transpose(call.builder, x, call.has("perm") ? call.integers("perm") : Ints(same.rbegin(), same.rend()));
}

Results expand(Call& call) {
  const Value x = call.input(0);
  Shape shape = call.sizes(call.input(1));
  for (const Dim& size : shape)
    call.builder.require_less_equal(0, size, fmt::format("the shape {} has a negative size", to_string(shape)));
  return ops::broadcast_to(call.builder, x, ops::broadcast_shapes({x.shape(), shape}));
}

Results concat(Call& call) {
  const std::int64_t axis = call.integer("axis");
  Values parts = call.inputs_from(0);
  // PyTorch lets a tensor of shape [0] join tensors of any shape.
  const auto is_empty_list = [](Value part) { return part.shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, is_empty_list)) std::erase_if(parts, is_empty_list);
  return parts.size() == 1 ? parts[0] : ops::concatenate(call.builder, parts, axis);
}

Results split(Call& call) {
  const Value x = call.input(0);
  const int axis = ops::normalize_axis(call.integer("axis", 0), x.rank());
  const Dim size = x.shape()[axis];
  const auto count = static_cast<std::int64_t>(call.output_count());
  Shape lengths;
  if (call.opset() < 13) {
    lengths = to_shape(call.integers("split"));
  } else if (const Value given = call.optional_input(1)) {
    lengths = call.sizes(given, size);
  }
  if (count == 0 || call.integer("num_outputs", count) != count || (!lengths.empty() && std::ssize(lengths) != count)) {
    fail("the number of parts differs from the number of outputs, {}", count);
  }
  if (lengths.empty() && call.opset() < 18) return ops::split_evenly(call.builder, x, count, axis);
  if (lengths.empty()) {
    lengths.assign(count, ceil_divide(size, count));
    lengths.back() = size - lengths[0] * (count - 1);
  }
  return ops::split(call.builder, x, lengths, axis);
}

Results slice(Call& call) {
  Builder& builder = call.builder;
  const auto list = [&](std::size_t index, std::string_view attribute) {
    if (call.opset() >= 10) return ops::flatten(builder, call.input(index));
    const Ints values = call.integers(attribute);
    return builder.sizes(to_shape(values), {std::ssize(values)});
  };
  const Value starts = list(1, "starts");
  const Value ends = list(2, "ends");
  if (!is_static(starts.shape()))
    call.importer.blame(starts.shape(), Error("the number of axes of Slice must be known when compiling"));
  Value x = call.input(0);
  const std::int64_t count = starts.shape()[0].value();
  if (count > x.rank()) fail("cannot slice {} axes of {}", count, to_string(x.type()));
  Ints axes = call.opset() < 10 ? call.integers("axes") : Ints();
  Ints steps(count, 1);
  if (call.opset() >= 10 && call.optional_input(3)) axes = call.constant_integers(call.input(3), "axes");
  if (call.opset() >= 10 && call.optional_input(4)) steps = call.constant_integers(call.input(4), "steps");
  axes = axes.empty() ? identity_permutation(static_cast<int>(count)) : ops::normalize_axes(axes, x.rank());
  if (std::ssize(axes) != count || std::ssize(steps) != count || provably_different(ends.shape()[0], count))
    fail("the starts, ends, axes and steps differ in length");
  for (std::int64_t i = 0; i < count; ++i) {
    Value start = ops::take(builder, starts, builder.size(i), 0);
    Value end = ops::take(builder, ends, builder.size(i), 0);
    // Going backwards from before the first element gives that element, where NumPy would give none.
    const bool at_least_last = start.known() && start.known()->front().low() >= -1;
    if (steps[i] < 0 && !at_least_last) {
      start = ops::maximum(builder, builder.cast(start, DType::i64), builder.size(-x.shape()[axes[i]]));
    }
    // This is how tf2onnx writes "to the end".
    if (steps[i] > 0 && end.known() == Shape{1'000'000'000} && !x.shape()[axes[i]].is_constant()) end = {};
    x = ops::slice_axis(builder, x, axes[i], start, end, steps[i], call.name());
  }
  return x;
}

Results tile(Call& call) {
  const Shape repeats = call.sizes(call.input(1));
  if (std::ssize(repeats) != call.input(0).rank())
    fail("the repeats {} do not fit {}", to_string(repeats), to_string(call.input(0).type()));
  return ops::tile(call.builder, call.input(0), repeats);
}

Results pad(Call& call) {
  const Value x = call.input(0);
  const bool old = call.opset() < 11;
  const Shape pads = old ? to_shape(call.integers("pads")) : call.sizes(call.input(1));
  Value value = old ? call.builder.scalar(x.dtype(), call.real("value", 0)) : call.optional_input(2);
  if (value) value = element_count(value.shape()) == 0 ? Value() : call.builder.reshape(value, {});
  Ints axes = identity_permutation(x.rank());
  if (call.optional_input(3)) axes = ops::normalize_axes(call.constant_integers(call.input(3), "axes"), x.rank());
  if (pads.size() != 2 * axes.size()) fail("the pads {} do not fit {} axes", to_string(pads), axes.size());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  return ops::pad(call.builder, x, before, after, call.choice("mode", {"constant", "reflect", "edge", "wrap"}), value);
}

std::int64_t block_size(Call& call) {
  const std::int64_t block = call.integer("blocksize");
  if (call.input(0).rank() != 4 || block < 1)
    fail("cannot cut {} into blocks of {}", to_string(call.input(0).type()), block);
  return block;
}

Results depth_to_space(Call& call) {
  Builder& builder = call.builder;
  const Dim block = block_size(call);
  const Value x = call.input(0);
  const Shape& size = x.shape();
  const Dim channels = floor_divide(size[1], block * block);
  const Value blocks = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                           ? builder.transpose(builder.reshape(x, {size[0], block, block, channels, size[2], size[3]}),
                                               {0, 3, 4, 1, 5, 2})
                           : builder.transpose(builder.reshape(x, {size[0], channels, block, block, size[2], size[3]}),
                                               {0, 1, 4, 2, 5, 3});
  return builder.reshape(blocks, {size[0], channels, size[2] * block, size[3] * block});
}

Results space_to_depth(Call& call) {
  Builder& builder = call.builder;
  const Dim block = block_size(call);
  const Value x = call.input(0);
  const Shape& size = x.shape();
  const bool depth_first = call.opset() < 28 || call.choice("mode", {"DCR", "CRD"}) == "DCR";
  const Dim height = floor_divide(size[2], block);
  const Dim width = floor_divide(size[3], block);
  const Value blocks = builder.transpose(builder.reshape(x, {size[0], size[1], height, block, width, block}),
                                         depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4});
  return builder.reshape(blocks, {size[0], size[1] * block * block, height, width});
}

}  // namespace

void add_tensor_operators(OperatorTable& table) {
  table["Constant"] = constant;
  table["ConstantOfShape"] = constant_of_shape;
  table["Range"] = range;
  table["EyeLike"] = eye_like;
  table["OneHot"] = one_hot;
  table["Trilu"] = [](Call& call) {
    return ops::triangle(call.builder, call.input(0), call.scalar_input(1), call.flag("upper", true));
  };

  table["Shape"] = shape;
  table["Reshape"] = reshape;
  table["Flatten"] = [](Call& call) { return ops::as_matrix(call.builder, call.input(0), call.integer("axis", 1)); };
  table["Squeeze"] = squeeze;
  table["Unsqueeze"] = unsqueeze;
  table["Transpose"] = transpose;
  table["Expand"] = expand;
  table["Concat"] = concat;
  table["Split"] = split;
  table["Slice"] = slice;
  table["Tile"] = tile;
  table["Pad"] = pad;
  table["DepthToSpace"] = depth_to_space;
  table["SpaceToDepth"] = space_to_depth;
}

}  // namespace ingot::onnx
