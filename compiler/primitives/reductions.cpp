// Primitives that join or order elements along axes. The reference accumulates floats in f64.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/primitives/family.h"
#include "compiler/primitives/scalar.h"

namespace ingot::primitives {
namespace {

Array widened(const Array& x) { return is_float(x.dtype()) ? converted(x, DType::f64) : x; }

Type reduced_input(const Node& node) {
  expect_inputs(node, 1);
  expect_computable(node, node.inputs[0].dtype());
  reducer_identity(node.function(), node.inputs[0].dtype());
  return node.inputs[0].type();
}

Types infer_reduce(const Node& node) {
  Type type = reduced_input(node);
  const Ints axes = node.as<op::Reduce>().axes;
  std::int64_t previous = -1;
  for (const std::int64_t axis : axes) {
    if (axis <= previous || axis >= type.rank()) {
      fail("cannot reduce {} over {}: the axes must be ascending and below its rank", to_string(node.inputs[0].type()),
           to_string(axes));
    }
    type.shape[axis] = 1;
    previous = axis;
  }
  return {type};
}

Array evaluate_reduce(const Node& node, Arrays inputs, const Sizes& sizes) {
  const ScalarFunction& function = scalar_function(node.function());
  const Array x = widened(inputs[0]);
  Array result = filled(reducer_identity(function.id, x.dtype()), output_shape(node, sizes));
  Walk target = stretched_walk(x.shape(), result.shape());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const std::int64_t at = target.next();
    apply(function, result, at, x, i, result, at);
  }
  return converted(result, inputs[0].dtype());
}

Types infer_window(const Node& node) {
  Type type = reduced_input(node);
  const int rank = type.rank();
  expect_lists(node, rank, {"window", "strides", "dilations"});
  const auto [function, window, strides, dilations, before, after] = node.as<op::Window>();
  for (int axis = 0; axis < rank; ++axis) {
    type.shape[axis] =
        window_count(type.shape[axis], window[axis], strides[axis], dilations[axis], before[axis] + after[axis]);
  }
  return {type};
}

Array evaluate_window(const Node& node, Arrays inputs, const Sizes& sizes) {
  const auto [reducer, extents, strides, dilations, padding, after] = node.as<op::Window>();
  const ScalarFunction& function = scalar_function(reducer);
  const Ints window = evaluate(extents), before = evaluate(padding, sizes);
  const Array x = widened(inputs[0]);
  Array result = filled(reducer_identity(function.id, x.dtype()), output_shape(node, sizes));
  Ints position(x.rank()), tap(x.rank());
  for (std::int64_t i = 0; i < result.size(); ++i, advance(position, result.shape())) {
    do {
      std::int64_t place = 0;
      bool inside = true;
      for (int axis = 0; axis < x.rank() && inside; ++axis) {
        const std::int64_t at = position[axis] * strides[axis] + tap[axis] * dilations[axis] - before[axis];
        inside = at >= 0 && at < x.shape()[axis];
        place = place * x.shape()[axis] + at;
      }
      if (inside) apply(function, result, i, x, place, result, i);
    } while (advance(tap, window));
  }
  return converted(result, inputs[0].dtype());
}

// Calls visit(first, stride, length) for each line of elements along the axis.
void for_each_line(const Ints& shape, std::int64_t axis,
                   const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& visit) {
  const std::int64_t stride = row_major_strides(shape)[axis], length = shape[axis];
  for (std::int64_t block = 0; block < element_count(shape); block += stride * length) {
    for (std::int64_t i = 0; i < stride; ++i) visit(block + i, stride, length);
  }
}

Types infer_cumulative(const Node& node) {
  const Type type = reduced_input(node);
  axis_attribute(node, type.rank());
  return {type};
}

Array evaluate_cumulative(const Node& node, Arrays inputs, const Sizes&) {
  const ScalarFunction& function = scalar_function(node.function());
  Array result = widened(inputs[0]).clone();
  for_each_line(result.shape(), node.axis(), [&](std::int64_t first, std::int64_t stride, std::int64_t length) {
    for (std::int64_t at = first + stride; at < first + length * stride; at += stride)
      apply(function, result, at - stride, result, at, result, at);
  });
  return converted(result, inputs[0].dtype());
}

Types infer_sort(const Node& node) {
  expect_inputs(node, 1);
  axis_attribute(node, node.inputs[0].rank());
  expect_computable(node, node.inputs[0].dtype());
  node.as<op::Sort>();
  return {{DType::i64, node.inputs[0].shape()}};
}

Array evaluate_sort(const Node& node, Arrays inputs, const Sizes&) {
  const Array& x = inputs[0];
  const auto less = [&](std::int64_t i, std::int64_t j) {
    if (is_float(x.dtype())) return std::isnan(x.real(j)) ? !std::isnan(x.real(i)) : x.real(i) < x.real(j);
    if (is_signed(x.dtype())) return x.integer(i) < x.integer(j);
    return static_cast<std::uint64_t>(x.integer(i)) < static_cast<std::uint64_t>(x.integer(j));
  };
  const bool descending = node.as<op::Sort>().descending;
  Array result(DType::i64, x.shape());
  for_each_line(x.shape(), node.axis(), [&](std::int64_t first, std::int64_t stride, std::int64_t length) {
    Ints order(length);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](std::int64_t i, std::int64_t j) {
      if (less(first + i * stride, first + j * stride)) return !descending;
      return less(first + j * stride, first + i * stride) ? descending : i < j;
    });
    for (std::int64_t i = 0; i < length; ++i) result.set_integer(first + i * stride, order[i]);
  });
  return result;
}

Dim input_flops(const Node& node) { return element_count(node.inputs[0].shape()); }
Dim window_flops(const Node& node) {
  return element_count(node.output().shape()) * element_count(node.as<op::Window>().window);
}

void reduce_gradient(Backward& back) {
  const Formula x = back(back.node.inputs[0]), g = back(back.cotangent);
  const Fn function = back.node.function();
  const auto over_axes = [&](Fn reducer, Value part) {
    return back(back.builder.reduce(reducer, part, back.node.as<op::Reduce>().axes));
  };
  if (function == Fn::add) return back.give(0, backward::stretched(back.builder, g, x.value.shape()));
  if (function == Fn::multiply) {
    const backward::Factors own = backward::Factors::of(x);
    return back.give(0, g * backward::Factors{over_axes(Fn::multiply, own.nonzero), over_axes(Fn::add, own.zeros),
                                              over_axes(Fn::add, own.sum)}
                                .without(x));
  }
  // Equal extremes share evenly.
  const Formula wins = equals(x, back(back.node.output())) | map_of(Fn::isnan, {x});
  back.give(0, choose(wins, g / over_axes(Fn::add, backward::indicator(wins, x.value.dtype())), 0));
}

Value reduce_tangent(const Forward& forward) {
  const Node& node = forward.node;
  if (node.function() == Fn::add) return linear_tangent(forward);
  const Joining join = [&](Fn reducer, const Values& parts) {
    return forward.builder.reduce(reducer, parts[0], node.as<op::Reduce>().axes);
  };
  if (node.function() == Fn::multiply) return product_tangent(forward, 1, join);
  const Formula x = forward(node.inputs[0]), wins = equals(x, forward(node.output())) | map_of(Fn::isnan, {x});
  const Formula count = forward(join(Fn::add, {backward::indicator(wins, x.value.dtype())}));
  return forward(join(Fn::add, {choose(wins, forward(forward.tangents[0]), 0)})) / map_of(Fn::maximum, {count, 1});
}

Value reduce_batch(const Batch& batch) {
  const auto [function, axes] = batch.node.as<op::Reduce>();
  return batch.builder.reduce(function, batch.inputs[0], mapped(axes, [](std::int64_t axis) { return axis + 1; }));
}

Value window_batch(const Batch& batch) {
  const auto [function, window, strides, dilations, before, after] = batch.node.as<op::Window>();
  return batch.builder.add(op::Window{function, with_first(1, window), with_first(1, strides), with_first(1, dilations),
                                      with_first(0, before), with_first(0, after)},
                           batch.inputs);
}

// For a running extreme, the index on each axis of the latest element that equals it.
Values latest_extremes(Builder& builder, const Node& node) {
  const Formula x(builder, node.inputs[0]), y(builder, node.output());
  Values indices;
  for (int each = 0; each < x.value.rank(); ++each) indices.push_back(builder.iota(DType::i64, x.value.shape(), each));
  Value& position = indices[node.axis()];
  position = builder.add(op::Cumulative{Fn::maximum, node.axis()}, {choose(equals(x, y), {builder, position}, 0)});
  return indices;
}

void cumulative_gradient(Backward& back) {
  Builder& builder = back.builder;
  const Formula x = back(back.node.inputs[0]), y = back(back.node.output()), g = back(back.cotangent);
  const Fn function = back.node.function();
  const int axis = static_cast<int>(back.node.axis());
  const auto running = [&](Fn reducer, Value part) { return back(builder.add(op::Cumulative{reducer, axis}, {part})); };
  const auto onward = [&](Value part) {
    return back(backward::flipped(builder, running(Fn::add, backward::flipped(builder, part, {axis})), {axis}));
  };
  if (function == Fn::add) return back.give(0, onward(g));
  if (function == Fn::multiply) {
    const backward::Factors own = backward::Factors::of(x);
    const Formula zeros = running(Fn::add, own.zeros), terms = g * running(Fn::multiply, own.nonzero),
                  second = choose(equals(zeros, 2), terms, 0);
    const Formula of_zero =
        onward(choose(equals(zeros, 1), terms, second * running(Fn::add, own.sum))) - x * onward(second);
    return back.give(0, choose(equals(x, 0), of_zero, onward(g * y) / own.nonzero));
  }
  back.give(0, builder.add(op::Scatter{0, Fn::add},
                           with_first(back.take(0), with_first(g.value, latest_extremes(builder, back.node)))));
}

Value cumulative_tangent(const Forward& forward) {
  Builder& builder = forward.builder;
  const Node& node = forward.node;
  if (node.function() == Fn::add) return linear_tangent(forward);
  if (node.function() != Fn::multiply)
    return builder.add(op::Gather{0}, with_first(forward.tangents[0], latest_extremes(builder, node)));
  return product_tangent(forward, 1, [&](Fn reducer, const Values& parts) {
    return builder.add(op::Cumulative{reducer, node.axis()}, parts);
  });
}

}  // namespace

std::vector<Primitive> reductions() {
  return {
      define<op::Reduce>("reduce", Trait::reduction, infer_reduce, evaluate_reduce, reduce_gradient, reduce_tangent,
                         reduce_batch, input_flops),
      define<op::Window>("reduce_window", Trait::stencil, infer_window, evaluate_window, window_gradient,
                         window_tangent, window_batch, window_flops),
      define<op::Cumulative>("cumulative", Trait::library, infer_cumulative, evaluate_cumulative, cumulative_gradient,
                             cumulative_tangent, batch_alike, input_flops),
      define<op::Sort>("argsort", Trait::library, infer_sort, evaluate_sort, nullptr, nullptr, batch_alike),
  };
}

}  // namespace ingot::primitives
