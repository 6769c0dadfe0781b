// Convolution and pooling, with their gradients.
#include <algorithm>

#include "compiler/ops/adaptive_pools.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/windows.h"
#include "compiler/transforms/autodiff/gradients.h"
#include "frontend/pytorch/shared.h"

namespace ingot::pytorch {
namespace {

Ints for_each_axis(Ints list, int rank) {
  if (list.size() == 1) list.resize(rank, list[0]);
  if (std::ssize(list) != rank) fail("{} does not have an entry for each of {} axes", to_string(list), rank);
  return list;
}

ops::Sliding sliding_of(Call& call, int rank) {
  const bool is_named = call.has("padding") && call.argument("padding").kind == Argument::Kind::text;
  const Shape padding = is_named ? Shape() : call.sizes("padding");
  return ops::Sliding{call.integers("stride"), call.integers("dilation"), padding, padding}.expanded(rank);
}

Value convolve(Call& call, Value x, Value weights, Value bias) {
  Builder& builder = call.builder;
  const int rank = weights.rank() - 2;
  if (rank < 1) fail("the weights {} have too few axes", to_string(weights.type()));
  ops::Sliding sliding = sliding_of(call, rank);
  for (int axis = 0; axis < rank && call.text("padding", "") == "same"; ++axis) {
    const Dim total = (weights.shape()[axis + 2] - 1) * sliding.dilations[axis];
    sliding.before[axis] = floor_divide(total, 2);
    sliding.after[axis] = total - sliding.before[axis];
  }
  const bool is_transposed = call.flag("transposed", call.name().starts_with("conv_transpose"));
  const Ints extra = call.integers("output_padding");
  for (int axis = 0; axis < rank && is_transposed && !extra.empty(); ++axis)
    sliding.after[axis] = sliding.after[axis] - for_each_axis(extra, rank)[axis];
  const std::int64_t groups = call.integer("groups", 1);
  return with_batch(builder, x, rank, [&](Value images) {
    return Values{is_transposed ? ops::conv_transpose(builder, images, weights, bias, sliding, groups)
                                : ops::conv(builder, images, weights, bias, sliding, groups)};
  })[0];
}

Value convolution(Call& call) {
  call.ignore({"benchmark", "deterministic", "allow_tf32"});
  const Value x = call.operand(0, call.dtype()), weights = call.operand("weight", call.dtype());
  return convolve(call, x, weights, call.optional_operand("bias", call.dtype()));
}

Results convolution_backward(Call& call) {
  call.ignore({"bias_sizes", "output_mask"});
  const Value cotangent = call.self();
  Values results = gradients_of(call.builder, cotangent, {call.tensor("input"), call.tensor("weight")},
                                [&](const Values& in) { return convolve(call, in[0], in[1], {}); });
  Ints axes = identity_permutation(cotangent.rank());
  std::erase(axes, 1);
  results.push_back(ops::sum(call.builder, cotangent, axes, false));
  return results;
}

struct Pool {
  Ints window;
  ops::Sliding sliding;
  bool ceil_mode;

  explicit Pool(Call& call)
      : window(for_each_axis(call.integers("kernel_size"), call.spatial_rank())),
        sliding(sliding_of(call, call.spatial_rank())),
        ceil_mode(call.flag("ceil_mode")) {
    if (call.integers("stride").empty()) sliding.strides = window;
  }
};

Results max_pool(Call& call) {
  const Pool pool(call);
  return with_batch(call.builder, call.self(), call.spatial_rank(), [&](Value x) {
    Values results = {ops::max_pool(call.builder, x, pool.window, pool.sliding, pool.ceil_mode)};
    if (call.wants(1))
      results.push_back(ops::max_pool_positions(call.builder, x, results[0], pool.window, pool.sliding));
    return results;
  });
}

// Adds each element of `values` at its position in its channel of a result whose channels have the shape `space`.
Value unpool(Builder& builder, Value values, Value positions, const Shape& space, Fn function) {
  if (std::ssize(space) > values.rank()) fail("{} has too few axes", to_string(values.type()));
  Shape shape(values.shape().begin(), values.shape().end() - std::ssize(space));
  const Dim channels = element_count(shape),
            count = element_count(Shape(values.shape().end() - std::ssize(space), values.shape().end()));
  const Value empty = ops::zeros(builder, {channels, element_count(space)}, values.dtype());
  const Value places = builder.reshape(positions, {channels, count});
  shape.insert(shape.end(), space.begin(), space.end());
  return builder.reshape(
      ops::scatter_elements(builder, empty, places, builder.reshape(values, {channels, count}), 1, function), shape);
}

Value max_pool_backward(Call& call) {
  call.ignore({"kernel_size", "stride", "padding", "dilation", "ceil_mode"});
  const Value x = call.tensor("self"), cotangent = call.wide(0);
  const Shape space =
      mapped(axes_between(-call.spatial_rank(), 0), [&](std::int64_t axis) { return size_along(x, axis); });
  return unpool(call.builder, cotangent, call.tensor("indices"), space, Fn::add);
}

Value average_pool(Call& call, Value images) {
  Builder& builder = call.builder;
  const Pool pool(call);
  const bool counts_padding = call.flag("count_include_pad", true);
  return with_batch(builder, images, call.spatial_rank(), [&](Value x) {
    if (!call.has("divisor_override"))
      return Values{ops::average_pool(builder, x, pool.window, pool.sliding, pool.ceil_mode, counts_padding)};
    return Values{ops::divide(builder, ops::sum_pool(builder, x, pool.window, pool.sliding, pool.ceil_mode),
                              call.real("divisor_override"))};
  })[0];
}

Value pool_adaptively(Builder& builder, Value images, const Shape& counts, bool averages) {
  return with_batch(builder, images, static_cast<int>(counts.size()),
                    [&](Value x) { return Values{ops::adaptive_pool(builder, x, counts, averages)}; })[0];
}

Results adaptive_pool(Call& call) {
  const Value x = call.wide(0);
  Shape counts = call.sizes("output_size");
  if (counts.size() == 1) counts.resize(call.spatial_rank(), counts[0]);
  if (call.wants(1)) {
    return with_batch(call.builder, x, static_cast<int>(counts.size()),
                      [&](Value images) { return ops::adaptive_max_with_positions(call.builder, images, counts); });
  }
  return pool_adaptively(call.builder, x, counts, call.name().find("avg") != std::string::npos);
}

Value adaptive_pool_backward(Call& call) {
  const Value cotangent = call.wide(0);
  const Shape counts =
      mapped(axes_between(-call.spatial_rank(), 0), [&](std::int64_t axis) { return size_along(cotangent, axis); });
  return gradients_of(call.builder, cotangent, {call.wide("self")},
                      [&](const Values& in) { return pool_adaptively(call.builder, in[0], counts, true); })[0];
}

Value windows_as_columns(Call& call) {
  const Ints window = for_each_axis(call.integers("kernel_size"), 2);
  const ops::Sliding sliding = sliding_of(call, 2);
  return with_batch(call.builder, call.self(), 2,
                    [&](Value x) { return Values{ops::unfold(call.builder, x, window, sliding)}; })[0];
}

}  // namespace

Values with_batch(Builder& builder, Value x, int spatial_rank, const std::function<Values(Value)>& layer) {
  if (x.rank() == spatial_rank + 2) return layer(x);
  if (x.rank() != spatial_rank + 1) fail("{} does not have {} axes of space", to_string(x.type()), spatial_rank);
  return mapped(layer(ops::expand_dims(builder, x, {0})), [&](Value y) { return ops::squeeze(builder, y, {0}); });
}

void add_convolution_operators(OperatorTable& table) {
  table.add("conv#d conv_transpose#d convolution _convolution", convolution);
  table.add("convolution_backward", convolution_backward);
  table.add("max_pool#d max_pool#d_with_indices", max_pool);
  table.add("max_pool#d_with_indices_backward adaptive_max_pool#d_backward", max_pool_backward);
  table.add("max_unpool#d", [](Call& call) {
    call.ignore({"stride", "padding"});
    const Value values = call.self(), positions = call.tensor("indices");
    return unpool(call.builder, values, positions, call.sizes("output_size"), Fn::replace);
  });
  table.add("avg_pool#d", [](Call& call) { return average_pool(call, call.wide(0)); });
  table.add("avg_pool#d_backward", [](Call& call) {
    const Value cotangent = call.wide(0);
    return gradients_of(call.builder, cotangent, {call.wide("self")},
                        [&](const Values& in) { return average_pool(call, in[0]); });
  });
  table.add("adaptive_avg_pool#d _adaptive_avg_pool#d adaptive_max_pool#d", adaptive_pool);
  table.add("_adaptive_avg_pool#d_backward", adaptive_pool_backward);
  table.add("im2col", windows_as_columns);
  table.add("col2im", [](Call& call) {
    const Shape space = call.sizes("output_size"), window = to_shape(for_each_axis(call.integers("kernel_size"), 2));
    return with_batch(call.builder, call.wide(0), 1,
                      [&](Value x) { return Values{ops::fold(call.builder, x, space, window, sliding_of(call, 2))}; });
  });
}

}  // namespace ingot::pytorch
