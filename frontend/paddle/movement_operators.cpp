// Operators that rearrange elements.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/registry.h"
#include "compiler/support/shape_error.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

// A listed axis that is not 1 stays. For an open one, the declared rank says which is meant.
Value squeeze_ones(Call& call) {
  const Value x = call.tensor();
  if (x.rank() == 0) return x;
  std::set<std::int64_t> listed;
  for (const std::int64_t axis : call.integers("axis")) listed.insert(ops::normalize_axis(axis, x.rank()));
  Ints axes = listed.empty() ? identity_permutation(x.rank()) : Ints(listed.begin(), listed.end());
  std::erase_if(axes, [&](std::int64_t axis) { return provably_different(x.shape()[axis], 1); });
  const Variables& results = call.operation.outputs.empty() ? Variables() : call.operation.outputs[0];
  const std::optional<Ints> declared =
      results.empty() ? std::nullopt : call.reading.program.variables[results[0]].shape;
  const bool keeps_open = declared ? std::ssize(*declared) > x.rank() - std::ssize(axes) : listed.empty();
  if (keeps_open) std::erase_if(axes, [&](std::int64_t axis) { return x.shape()[axis] != 1; });
  return ops::squeeze(call.builder, x, axes);
}

// Each axis counts in the result so far.
Value unsqueeze_in_turn(Call& call) {
  Value x = call.tensor();
  for (const std::int64_t axis : call.integers("axis")) x = ops::expand_dims(call.builder, x, {axis});
  return x;
}

Value flatten_range(Call& call) {
  const Value x = call.tensor();
  if (x.rank() == 0) return call.builder.reshape(x, {1});
  const int first = ops::normalize_axis(call.integer("start_axis", 1), x.rank()),
            last = ops::normalize_axis(call.integer("stop_axis", 1), x.rank());
  if (first > last) fail("its first axis is after its last");
  Shape shape = x.shape();
  shape[last] = element_count(Shape(shape.begin() + first, shape.begin() + last + 1));
  shape.erase(shape.begin() + first, shape.begin() + last);
  return call.builder.reshape(x, shape);
}

Results split_tensor(Call& call) {
  const Value x = call.tensor();
  const int axis = ops::normalize_axis(call.integer("axis", 0), x.rank());
  const std::int64_t count = call.integer("num", 0);
  if (count > 0 && (call.operation.outputs.empty() || count != std::ssize(call.operation.outputs[0])))
    fail("it does not have {} results", count);
  return Results::lists({count > 0
                             ? ops::split_evenly(call.builder, x, count, axis)
                             : ops::split_with_rest(call.builder, x, call.sizes("sections", x.shape()[axis]), axis)});
}

Results split_into_rows(Call& call) {
  const std::int64_t axis = call.integer("axis", 0);
  const Shape ones(call.operation.outputs.empty() ? 0 : call.operation.outputs[0].size(), 1);
  return Results::lists({mapped(ops::split(call.builder, call.tensor(), ones, axis),
                                [&](Value part) { return ops::squeeze(call.builder, part, {axis}); })});
}

// A size of -1 keeps the tensor's own.
Value expand_to(Call& call) {
  const Value x = call.tensor();
  Shape shape = call.op == "expand"   ? call.sizes("shape", call.reading.most_boxes)
                : call.has_input("y") ? call.tensor("y").shape()
                                      : call.sizes("target_shape");
  if (std::ssize(shape) < x.rank()) fail_on_shape("cannot expand {} to {}", to_string(x.type()), to_string(shape));
  for (int i = 1; i <= x.rank(); ++i) {
    if (shape[shape.size() - i] == -1) shape[shape.size() - i] = x.shape()[x.rank() - i];
  }
  return ops::broadcast_to(call.builder, x, shape);
}

// pad3d lists its amounts from the last axis of space, and pad from the first of all.
Value pad_axes(Call& call) {
  const Value x = call.op == "pad" ? call.tensor() : call.channels_first(call.tensor());
  const Shape amounts = call.sizes("paddings");
  const int count = x.rank() - (call.op == "pad" ? 0 : 2);
  if (std::ssize(amounts) != 2 * static_cast<std::int64_t>(count))
    fail_on_shape("{} does not suit {}", to_string(amounts), to_string(x.type()));
  Shape before(x.rank()), after(x.rank());
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t axis = call.op == "pad3d" ? x.rank() - 1 - i : i;
    std::tie(before[axis], after[axis]) = std::tie(amounts[2 * i], amounts[2 * i + 1]);
  }
  const std::string mode = call.text("mode", "constant");
  const Value padded = ops::pad(call.builder, x, before, after,
                                mode == "replicate"  ? "edge"
                                : mode == "circular" ? "wrap"
                                                     : mode,
                                call.scalar("pad_value", x.dtype(), 0));
  return call.op == "pad" ? padded : call.as_laid_out(padded);
}

// The diagonal of a matrix, or the matrix that has a vector there.
Value diagonal_either_way(Call& call) {
  Builder& builder = call.builder;
  const Value x = ops::with_rank(builder, call.tensor(), 1);
  const std::int64_t offset = call.integer("offset", 0);
  if (x.rank() > 1) return ops::diagonal_of(builder, require_rank(x, 2, "the matrix"), offset, 0, 1);
  const Dim side = x.shape()[0] + max(offset, -Dim(offset));
  return ops::with_diagonal(builder, ops::full(builder, {side, side}, call.scalar("padding_value", x.dtype(), 0)), x,
                            offset);
}

Value roll_tensor(Call& call) {
  const Ints axes = call.integers("axis");
  const Values shifts = call.integer_scalars("shifts");
  if (shifts.size() != std::max<std::size_t>(axes.size(), 1)) fail("it needs a shift for each axis");
  Value x = call.tensor();
  if (axes.empty())
    return call.builder.reshape(ops::roll(call.builder, ops::flatten(call.builder, x), shifts[0], 0), x.shape());
  for (std::size_t i = 0; i < axes.size(); ++i) x = ops::roll(call.builder, x, shifts[i], axes[i]);
  return x;
}

// A size of -1 takes all that follows the offset.
Value crop_tensor(Call& call) {
  Value x = call.tensor();
  const Shape sizes = call.sizes("shape"), offsets = call.sizes("offsets");
  if (std::ssize(sizes) != x.rank() || offsets.size() != sizes.size())
    fail("it needs a size and an offset for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim rest = x.shape()[axis] - offsets[axis], size = sizes[axis] == -1 ? rest : sizes[axis];
    call.builder.require_less_equal(0, min(min(offsets[axis], size), rest - size), "the part lies outside the tensor");
    x = ops::narrow(call.builder, x, axis, offsets[axis], size);
  }
  return x;
}

Results grids_of(Call& call) {
  const Values lines = mapped(call.tensors("x"), [&](Value x) { return ops::flatten(call.builder, x); });
  return Results::lists({apply_operator(call.builder, "meshgrid", lines, {{"indexing", "ij"}})});
}

}  // namespace

void add_movement_operators(OperatorTable& table) {
  table.add("reshape", "x shape", [](Call& call) {
    const Value x = call.tensor();
    return ops::reshape(call.builder, x, call.sizes("shape", element_count(x.shape())), true);
  });
  table.add("flatten", "x", flatten_range);
  table.add("flatten_to_matrix", "x",
            [](Call& call) { return ops::as_matrix(call.builder, call.tensor(), call.integer("axis", 1)); });
  table.add("squeeze", "x axis", squeeze_ones);
  table.add("unsqueeze", "x axis", unsqueeze_in_turn);
  table.add("transpose", "x",
            [](Call& call) { return ops::transpose(call.builder, call.tensor(), call.integers("perm")); });
  table.add("flip", "x", [](Call& call) { return ops::flip(call.builder, call.tensor(), call.integers("axis")); });
  table.add("roll", "x shifts", roll_tensor);
  table.add("concat", "x axis",
            [](Call& call) { return ops::concatenate(call.builder, call.tensors("x"), call.integer("axis", 0)); });
  table.add("stack", "x",
            [](Call& call) { return ops::stack(call.builder, call.tensors("x"), call.integer("axis", 0)); });
  table.add("split", "x sections axis", split_tensor);
  table.add("split_with_num", "x axis", split_tensor);
  table.add("unbind unstack", "x", split_into_rows);
  table.add("expand", "x shape", expand_to);
  table.add("expand_as", "x y", expand_to);
  table.add("tile", "x repeat_times",
            [](Call& call) { return ops::tile(call.builder, call.tensor(), call.sizes("repeat_times")); });
  table.add("repeat_interleave repeat_interleave_with_tensor_index", "x repeats", [](Call& call) {
    const Value repeats =
        call.has_input("repeats") ? call.tensor("repeats") : call.builder.size(call.integer("repeats"));
    return ops::repeat_each(call.builder, call.tensor(), repeats, call.integer("axis", 0));
  });
  table.add("broadcast_tensors", "x",
            [](Call& call) { return Results::lists({ops::broadcast_arrays(call.builder, call.tensors("x"))}); });
  table.add("crop", "x shape offsets", crop_tensor);
  table.add("meshgrid", "x", grids_of);
  table.add("pad", "x pad_value", pad_axes);
  table.add("pad3d", "x paddings", pad_axes);
  table.add("diag", "x", diagonal_either_way);
  table.add("diagonal", "x", [](Call& call) {
    return ops::diagonal_of(call.builder, call.tensor(), call.integer("offset", 0), call.integer("axis1", 0),
                            call.integer("axis2", 1));
  });
}

}  // namespace ingot::paddle
