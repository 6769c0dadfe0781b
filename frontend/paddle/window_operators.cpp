// Convolutions and pools.
#include <limits>

#include "compiler/ops/adaptive_pools.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/sampling.h"
#include "compiler/ops/windows.h"
#include "compiler/support/shape_error.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

Shape space_in(Value x) {
  if (x.rank() < 3) fail_on_shape("expected [batch, channels, space...], not {}", to_string(x.type()));
  return {x.shape().begin() + 2, x.shape().end()};
}

// The amounts of padding are one for each axis, or each axis's two in turn.
ops::Sliding sliding_over(Call& call, Value x, const Shape& window) {
  const Shape space = space_in(x), amounts = to_shape(call.integers("paddings"));
  ops::Sliding sliding{call.integers("strides"), call.integers("dilations")};
  const std::string algorithm = call.text("padding_algorithm");
  if (algorithm == "SAME") return ops::pad_same(space, window, {sliding.strides}, true);
  for (std::size_t i = 0; i < amounts.size() && algorithm != "VALID"; ++i) {
    const bool is_paired = amounts.size() == 2 * space.size();
    if (!is_paired || i % 2 == 0) sliding.before.push_back(amounts[i]);
    if (!is_paired || i % 2 == 1) sliding.after.push_back(amounts[i]);
  }
  return sliding.expanded(static_cast<int>(space.size()));
}

Value convolution(Call& call) {
  const Value x = call.channels_first(call.tensor("input")), filter = call.tensor("filter");
  return call.as_laid_out(
      ops::conv(call.builder, x, filter, {}, sliding_over(call, x, space_in(filter)), call.integer("groups", 1)));
}

Value transposed_convolution(Call& call) {
  const Value x = call.channels_first(call.tensor()),
              filter = require_rank(call.tensor("filter"), x.rank(), "the filter");
  const Shape space = space_in(x), window = space_in(filter), wanted = call.sizes("output_size"),
              extra = call.sizes("output_padding");
  ops::Sliding sliding = sliding_over(call, x, window);
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const Dim whole = (space[axis] - 1) * sliding.strides[axis] + (window[axis] - 1) * sliding.dilations[axis] + 1;
    if (axis < wanted.size()) {
      sliding.after[axis] = whole - sliding.before[axis] - wanted[axis];
    } else if (axis < extra.size()) {
      sliding.after[axis] = sliding.after[axis] - extra[axis];
    }
  }
  return call.as_laid_out(
      ops::conv_transpose(call.builder, x, filter, call.optional_tensor("bias"), sliding, call.integer("groups", 1)));
}

// Under `ceil_mode`, Paddle keeps a last window that starts past the input. If there can be one, this pads for it, and
// returns that nothing is left to round up.
bool rounds_up(Call& call, Value x, const Ints& window, ops::Sliding& sliding) {
  if (!call.flag("ceil_mode") || window.size() != sliding.strides.size()) return call.flag("ceil_mode");
  bool may_start_past = false;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const Dim end = space_in(x)[axis] + sliding.before[axis], stride = std::max<std::int64_t>(sliding.strides[axis], 1);
    const Dim last = ceil_divide(end + sliding.after[axis] - window[axis], stride) * stride;
    may_start_past = may_start_past || !(provably_less_equal(sliding.after[axis] + stride, window[axis]) ||
                                         provably_less_equal(last + 1, end));
  }
  if (!may_start_past) return true;
  if (call.text("pooling_type") == "avg") call.refuse("a last window that may be empty", "turn off its ceil_mode");
  for (std::size_t axis = 0; axis < window.size(); ++axis)
    sliding.after[axis] = sliding.after[axis] + sliding.strides[axis] - 1;
  return false;
}

// That of an empty window is the lowest finite number.
Value largest_in_windows(Call& call, Value x, const Ints& window, ops::Sliding sliding) {
  const bool ceil_mode = rounds_up(call, x, window, sliding);
  const Value pooled = ops::max_pool(call.builder, x, window, sliding, ceil_mode);
  return ceil_mode == call.flag("ceil_mode") ? pooled
                                             : ops::maximum(call.builder, pooled, std::numeric_limits<float>::lowest());
}

Value pool_images(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.channels_first(call.tensor());
  const bool averages = call.text("pooling_type") == "avg", is_global = call.flag("global_pooling");
  if (is_global || call.flag("adaptive")) {
    const Shape counts = is_global ? Shape(space_in(x).size(), 1) : call.sizes("kernel_size");
    return call.as_laid_out(ops::adaptive_pool(builder, x, counts, averages));
  }
  Ints window = call.integers("kernel_size");
  ops::Sliding sliding = sliding_over(call, x, to_shape(window));
  // Paddle counts windows by a division that rounds towards zero, so an axis that is a little too short gets one.
  for (std::size_t axis = 0; axis < std::min(window.size(), sliding.strides.size()); ++axis) {
    const Dim padded = space_in(x)[axis] + sliding.before[axis] + sliding.after[axis];
    if (padded.is_constant() && padded.value() < window[axis] && window[axis] - padded.value() < sliding.strides[axis])
      window[axis] = padded.value();
  }
  if (!averages) return call.as_laid_out(largest_in_windows(call, x, window, sliding));
  const bool ceil_mode = rounds_up(call, x, window, sliding);
  return call.as_laid_out(ops::average_pool(builder, x, window, sliding, ceil_mode, !call.flag("exclusive", true)));
}

Values pool_with_positions(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor();
  if (call.flag("global_pooling")) return ops::adaptive_max_with_positions(builder, x, Shape(space_in(x).size(), 1));
  if (call.flag("adaptive")) return ops::adaptive_max_with_positions(builder, x, call.sizes("kernel_size"));
  const Ints window = call.integers("kernel_size");
  const ops::Sliding sliding = sliding_over(call, x, to_shape(window));
  const Value pooled = largest_in_windows(call, x, window, sliding);
  return {pooled, ops::max_pool_positions(builder, x, pooled, window, sliding)};
}

// Its amounts are those before both axes, and then those after.
Value fold_or_unfold(Call& call) {
  const Shape amounts = call.sizes("paddings");
  if (amounts.size() != 4) fail("it needs four amounts of padding");
  const ops::Sliding sliding{
      call.integers("strides"), call.integers("dilations"), {amounts[0], amounts[1]}, {amounts[2], amounts[3]}};
  if (call.op == "unfold") return ops::unfold(call.builder, call.tensor(), call.integers("kernel_sizes"), sliding);
  return ops::fold(call.builder, call.tensor(), call.sizes("output_sizes"), call.sizes("kernel_sizes"), sliding);
}

}  // namespace

void add_window_operators(OperatorTable& table) {
  table.add("conv2d depthwise_conv2d conv3d", "input filter", convolution);
  table.add("conv2d_transpose depthwise_conv2d_transpose conv3d_transpose", "x filter output_size",
            transposed_convolution);
  table.add("deformable_conv", "x offset filter mask", [](Call& call) {
    const Value x = call.tensor(), filter = call.tensor("filter");
    return ops::deform_conv(call.builder, x, filter, call.tensor("offset"), {}, call.optional_tensor("mask"),
                            sliding_over(call, x, space_in(filter)), call.integer("groups", 1),
                            call.integer("deformable_groups", 1));
  });
  table.add("pool2d pool3d", "x kernel_size", pool_images);
  table.add("max_pool2d_with_index", "x", [](Call& call) {
    const Values both = pool_with_positions(call);
    return Values{both[0], call.builder.cast(both[1], DType::i32)};
  });
  table.add("fold unfold", "x", fold_or_unfold);
}

}  // namespace ingot::paddle
