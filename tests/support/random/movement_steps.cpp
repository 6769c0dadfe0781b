// Steps that make, move and look up elements.
#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "tests/support/random/generator.h"

namespace ingot::testing {
namespace {

Drawn any_tensor(Generator& generator, int least_rank = 1) {
  return generator.pick_or_input([&](const Drawn& x) { return x.rank() >= least_rank; }, DType::f32, least_rank + 1);
}

void source(Generator& generator) {
  Builder& builder = generator.builder;
  const Drawn like = any_tensor(generator);
  const int axis = generator.any_axis(like);
  const DType dtype = generator.any_dtype();
  const std::int64_t kind = generator.between(0, 3);
  if (kind == 0 && dtype != DType::boolean) {
    generator.keep(builder.iota(dtype, like.shape(), axis), rounded({generator.most(like.shape()[axis])}, dtype));
  } else if (kind == 1) {
    generator.keep(builder.sizes(like.shape(), {like.rank()}));
  } else if (kind == 3 && dtype == DType::f32) {
    const std::int64_t rows = generator.fixed_size() + 1, bits = generator.choose({2, 4});
    const Value codes = builder.constant(generator.random_array(DType::u8, {rows, 1, 2 * bits}));
    const Value scales = builder.constant(Array::from_reals(DType::bf16, {rows, 1}, std::vector(rows, -0.25)));
    generator.keep(builder.add(op::Blocks{bits}, {codes, scales}), {2, 0, 2});
  } else {
    const Shape shape = generator.any_shape(static_cast<int>(generator.between(0, 4)));
    const Drawn x = kind == 2 ? generator.input(dtype, shape) : generator.constant(dtype, shape);
    generator.keep(x.value, x.bounds);
  }
}

void reshape(Generator& generator) {
  const Drawn x = any_tensor(generator);
  Shape shape = x.shape();
  for (std::int64_t changes = generator.between(1, 2); changes > 0 && !shape.empty(); --changes) {
    const std::int64_t axis = generator.between(0, std::ssize(shape) - 1);
    const std::int64_t factor = generator.choose({1, 2, 2, 3, 4});
    if (shape[axis] == 1) {
      shape.erase(shape.begin() + axis);
    } else if (axis > 0 && generator.one_in(2)) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      shape.erase(shape.begin() + axis);
    } else if (modulo(shape[axis], factor) == 0) {
      shape[axis] = floor_divide(shape[axis], factor);
      shape.insert(shape.begin() + axis + generator.between(0, 1), factor);
    }
  }
  if (generator.one_in(8)) std::reverse(shape.begin(), shape.end());
  generator.keep(generator.builder.reshape(x.value, shape), x.bounds);
}

void transpose(Generator& generator) {
  const Drawn x = any_tensor(generator, 2);
  generator.keep(generator.builder.transpose(x.value, generator.any_permutation(x.rank())), x.bounds);
}

void broadcast(Generator& generator) {
  const Drawn x = any_tensor(generator, 0);
  Shape shape = x.shape();
  shape.insert(shape.begin() + generator.between(0, x.rank()), 1);
  const Value source = generator.builder.reshape(x.value, shape);
  for (Dim& size : shape) {
    if (size == 1 && !generator.one_in(3)) size = generator.one_in(2) ? any_tensor(generator).shape()[0] : 3;
  }
  // Even a node that is not kept is run by the interpreter.
  if (generator.most(shape) > 1e7) return;
  generator.keep(generator.builder.broadcast(source, shape), x.bounds);
}

// Two open sizes that broadcast, as one of them is sometimes 1.
void broadcast_open_sizes(Generator& generator) {
  if (generator.depth() > 0 || !generator.one_in(2)) return;
  Shape first = {generator.open_size(), generator.fixed_size()};
  Shape second = {generator.one_or_open(), first[1]};
  if (generator.one_in(2)) {
    std::swap(first[0], first[1]);
    std::swap(second[0], second[1]);
  }
  const Drawn a = generator.input(DType::f32, first);
  const Drawn sum = arithmetic(generator, Fn::add, generator.input(DType::f32, second), a);
  generator.keep(sum.value, sum.bounds);
}

void slice(Generator& generator) {
  const Drawn x = any_tensor(generator);
  Shape starts(x.rank(), 0);
  Shape shape = x.shape();
  Ints steps(x.rank(), 1);
  for (std::int64_t changes = generator.between(1, 2); changes > 0; --changes) {
    const int axis = generator.any_axis(x);
    const Dim& size = x.shape()[axis];
    const std::int64_t skipped =
        generator.between(0, std::max<std::int64_t>(size.low() / 2, size.is_constant() ? 0 : 1));
    const std::int64_t dropped = generator.between(0, std::max<std::int64_t>(size.low(), 0) / 3);
    steps[axis] = generator.choose({1, 1, 1, 2, 3, -1, -2});
    shape[axis] = ceil_divide(max(size - skipped - dropped, 0), std::abs(steps[axis]));
    starts[axis] = steps[axis] > 0 ? Dim(skipped) : size - 1 - skipped;
  }
  generator.keep(generator.builder.slice(x.value, starts, shape, steps), x.bounds);
}

void pad(Generator& generator) {
  const Drawn x = any_tensor(generator);
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (generator.one_in(2)) continue;
    before[axis] = generator.between(0, 2);
    after[axis] = generator.between(0, 3);
  }
  const Drawn filler = generator.one_in(3) ? generator.operand(x.dtype(), {}) : generator.scalar(x.dtype(), 0);
  generator.keep(generator.builder.add(Op::pad, {x.value, filler.value}, {{"before", before}, {"after", after}}),
                 either(x.bounds, filler.bounds));
}

void concat(Generator& generator) {
  const Drawn x = any_tensor(generator);
  const int axis = generator.any_axis(x);
  Values pieces = {x.value};
  Bounds bounds = x.bounds;
  for (std::int64_t more = generator.between(0, 3); more > 0; --more) {
    Shape shape = x.shape();
    if (generator.one_in(2)) shape[axis] = generator.between(0, 5);
    const Drawn piece = generator.operand(x.dtype(), shape);
    pieces.insert(generator.one_in(2) ? pieces.begin() : pieces.end(), piece.value);
    bounds = either(bounds, piece.bounds);
  }
  generator.keep(generator.builder.add(Op::concat, pieces, {{"axis", axis}}), bounds);
}

// Index tensors for one or two axes of x from `axis`. None if that axis may be empty.
Values draw_indices(Generator& generator, const Drawn& x, int axis) {
  const std::int64_t size = x.shape()[axis].low();
  if (size < 1) return {};
  if (generator.one_in(3)) {
    Ints evenly_spaced;
    const std::int64_t step = generator.between(1, 3);
    for (std::int64_t i = generator.between(-size, size - 1); i < size; i += step) evenly_spaced.push_back(i);
    if (generator.one_in(2)) return {generator.builder.scalar(DType::i64, evenly_spaced[0])};
    return {generator.builder.constant(Array::from_integers(DType::i64, {std::ssize(evenly_spaced)}, evenly_spaced))};
  }
  Shape shape(generator.between(0, 2));
  for (Dim& length : shape) length = generator.between(1, 6);
  Values indices = {generator.index_below(x.shape()[axis], shape)};
  if (axis + 1 < x.rank() && x.shape()[axis + 1].low() > 0 && generator.one_in(3)) {
    indices.push_back(generator.index_below(x.shape()[axis + 1], shape));
  }
  return indices;
}

void gather(Generator& generator) {
  const Drawn x = any_tensor(generator);
  const int axis = generator.any_axis(x);
  Values inputs = draw_indices(generator, x, axis);
  if (inputs.empty()) return;
  inputs.insert(inputs.begin(), x.value);
  generator.keep(generator.builder.add(Op::gather, inputs, {{"axis", axis}}), x.bounds);
}

void scatter(Generator& generator) {
  const Drawn x = any_tensor(generator);
  const int axis = generator.any_axis(x);
  Values inputs = draw_indices(generator, x, axis);
  if (inputs.empty()) return;
  const double collisions = generator.most(inputs[0].shape());
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis, shape.begin() + axis + std::ssize(inputs));
  shape.insert(shape.begin() + axis, inputs[0].shape().begin(), inputs[0].shape().end());
  if (generator.most(shape) > 20'000) return;
  const Drawn updates = generator.operand(x.dtype(), shape);
  inputs.insert(inputs.begin(), {x.value, updates.value});
  const Fn function = generator.one_in(2)           ? Fn::replace
                      : x.dtype() == DType::boolean ? Fn::logical_or
                                                    : generator.choose({Fn::add, Fn::add, Fn::maximum, Fn::minimum});
  const Bounds bounds = either(x.bounds, updates.bounds);
  generator.keep(generator.builder.add(op::Scatter{axis, function}, inputs),
                 function == Fn::add ? sum_of(bounds, collisions + 1, x.dtype()) : bounds);
}

}  // namespace

std::span<const Step> movement_steps() {
  static constexpr Step kSteps[] = {
      {source, 3}, {reshape, 6}, {transpose, 7}, {broadcast, 3}, {broadcast_open_sizes, 1},
      {slice, 5},  {pad, 2},     {concat, 3},    {gather, 4},    {scatter, 2},
  };
  return kSteps;
}

}  // namespace ingot::testing
