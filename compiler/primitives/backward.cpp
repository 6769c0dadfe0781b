#include "compiler/primitives/backward.h"

#include <algorithm>

namespace ingot {

Formula map_of(Fn function, const std::vector<Formula>& operands) {
  const auto tensor =
      std::find_if(operands.rbegin(), operands.rend(), [](const Formula& each) { return each.builder != nullptr; });
  Builder& builder = *tensor->builder;
  Values inputs = mapped(operands, [&](const Formula& each) {
    return each.value ? each.value : builder.scalar(tensor->value.dtype(), each.number);
  });
  return {builder, builder.map(function, std::move(inputs))};
}

namespace backward {

Value filled(Builder& builder, const Type& type, double number) {
  return stretched(builder, reshaped(builder, builder.scalar(type.dtype, number), Shape(type.rank(), 1)), type.shape);
}

Value reshaped(Builder& builder, Value x, const Shape& shape) {
  return x.shape() == shape ? x : builder.add(op::Reshape{shape}, {x});
}

Value stretched(Builder& builder, Value x, const Shape& shape) {
  return x.shape() == shape ? x : builder.add(op::Broadcast{shape}, {x});
}

Value padded(Builder& builder, Value x, const Shape& before, const Shape& after, double number) {
  if (before == Shape(x.rank()) && after == before) return x;
  return builder.add(op::Pad{before, after}, {x, builder.scalar(x.dtype(), number)});
}

Value cropped(Builder& builder, Value x, const Shape& shape, const Shape& corner) {
  return x.shape() == shape ? x : builder.slice(x, corner.empty() ? Shape(x.rank()) : corner, shape, Ints(x.rank(), 1));
}

Value flipped(Builder& builder, Value x, const Ints& axes) {
  Shape starts(x.rank());
  Ints steps(x.rank(), 1);
  for (const std::int64_t axis : axes) {
    starts[axis] = x.shape()[axis] - 1;
    steps[axis] = -1;
  }
  return starts == Shape(x.rank()) ? x : builder.slice(x, starts, x.shape(), steps);
}

Value spread(Builder& builder, Value x, int axis, std::int64_t step) {
  if (step == 1) return x;
  Shape apart = x.shape(), together = x.shape(), after(x.rank() + 1);
  apart.insert(apart.begin() + axis + 1, 1);
  after[axis + 1] = step - 1;
  together[axis] = together[axis] * step;
  return reshaped(builder, padded(builder, reshaped(builder, x, apart), Shape(x.rank() + 1), after), together);
}

Value summed_to(Builder& builder, Value x, const Shape& shape) {
  Ints axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] != 1 && (shape.empty() || shape[axis] == 1)) axes.push_back(axis);
  }
  return reshaped(builder, axes.empty() ? x : builder.reduce(Fn::add, x, axes), shape);
}

Formula indicator(const Formula& condition, DType dtype) {
  return choose(condition, 1, {*condition.builder, condition.builder->scalar(dtype, 0)});
}

Formula positions(Builder& builder, const Dim& count, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = count;
  return {builder, builder.iota(DType::i64, shape, axis)};
}

Value transposed_product(Builder& builder, Value a, Value b) {
  Ints axes = identity_permutation(a.rank());
  std::swap(axes[a.rank() - 2], axes[a.rank() - 1]);
  return builder.add(Op::dot, {builder.transpose(a, axes), b});
}

Factors Factors::of(const Formula& x) {
  const Formula is_zero = equals(x, 0);
  return {choose(is_zero, 1, x), indicator(is_zero, x.value.dtype()), choose(is_zero, x, 0)};
}

Formula Factors::without(const Formula& x) const {
  const Factors own = of(x);
  const Formula others = zeros - own.zeros, product = nonzero / own.nonzero;
  return choose(equals(others, 0), product, choose(equals(others, 1), product * (sum - own.sum), 0));
}

}  // namespace backward
}  // namespace ingot
