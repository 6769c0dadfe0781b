// Steps that join elements: reductions, products, convolutions and the layers made of them.
#include <algorithm>
#include <cmath>

#include "compiler/ops/convolution.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/signal.h"
#include "compiler/ops/suppression.h"
#include "compiler/ops/systems.h"
#include "compiler/ops/trees.h"
#include "tests/support/random/generator.h"

namespace ingot::testing {
namespace {

bool has_axes(const Drawn& x) { return x.rank() > 0; }
bool is_float_tensor(const Drawn& x) { return x.rank() > 0 && is_float(x.dtype()); }

// The interpreter has to do this many multiplications in reasonable time.
bool is_affordable(const Generator& generator, Value result, double terms) {
  return generator.most(result.shape()) * terms <= (generator.large() ? 2e7 : 5e5);
}

Fn any_reducer(Generator& generator, DType dtype, double count) {
  if (dtype == DType::boolean) return generator.choose({Fn::logical_and, Fn::logical_or});
  if ((!is_float(dtype) || count <= 4) && generator.one_in(4)) return Fn::multiply;
  return generator.choose({Fn::add, Fn::add, Fn::maximum, Fn::minimum});
}

// Keeps the result of joining up to `count` elements of x.
void keep_reduced(Generator& generator, Fn function, Value result, const Drawn& x, double count) {
  if (!is_float(x.dtype())) {
    generator.keep(result);
  } else if (function == Fn::add) {
    generator.keep(result, sum_of(x.bounds, count, x.dtype()));
  } else if (function == Fn::multiply) {
    Bounds bounds;
    for (int i = 0; i < count; ++i) bounds = rounded(product(bounds, either(x.bounds, {})), x.dtype());
    generator.keep(result, bounds);
  } else {
    // With nothing to choose from, the extreme is infinite.
    const double limit = std::exp2(std::ceil(std::log2(x.bounds.magnitude + 1)));
    const Drawn finite = clipped(generator, {result, {HUGE_VAL, x.bounds.error, x.bounds.grain}}, -limit, limit);
    generator.keep(finite.value, finite.bounds);
  }
}

Ints some_axes(Generator& generator, const Drawn& x) {
  if (generator.one_in(3)) return {x.rank() - 1};
  Ints axes = generator.any_permutation(x.rank());
  axes.resize(generator.between(1, x.rank()));
  std::sort(axes.begin(), axes.end());
  return axes;
}

void reduce(Generator& generator) {
  const Drawn x = generator.pick_or_input(has_axes, DType::f32, 2);
  const Ints axes = some_axes(generator, x);
  const double count = generator.most(permute(x.shape(), axes));
  const Fn function = any_reducer(generator, x.dtype(), count);
  keep_reduced(generator, function, ops::reduce(generator.builder, function, x.value, axes, !generator.one_in(3)), x,
               count);
}

void cumulative(Generator& generator) {
  const Drawn x = generator.pick_or_input(has_axes, DType::f32, 2);
  const int axis = generator.any_axis(x);
  const double count = generator.most(x.shape()[axis]);
  const Fn function = any_reducer(generator, x.dtype(), count);
  const Value result = generator.builder.add(Op::cumulative, {x.value}, {{"function", function}, {"axis", axis}});
  keep_reduced(generator, function, result, x, count);
}

void window(Generator& generator) {
  const Drawn x = generator.pick_or_input(has_axes, DType::f32, 3);
  Ints window(x.rank(), 1), strides = window, dilations = window, before(x.rank(), 0), after = before;
  for (std::int64_t changes = generator.between(1, 2); changes > 0; --changes) {
    const int axis = generator.any_axis(x);
    window[axis] = generator.between(1, 3);
    strides[axis] = generator.between(1, 2);
    dilations[axis] = generator.choose({1, 1, 2});
    before[axis] = generator.between(0, 2);
    after[axis] = generator.between(0, 2);
  }
  const auto count = static_cast<double>(element_count(window));
  const Fn function = any_reducer(generator, x.dtype(), count);
  const Attributes attributes = {{"function", function},   {"window", window}, {"strides", strides},
                                 {"dilations", dilations}, {"before", before}, {"after", after}};
  keep_reduced(generator, function, generator.builder.add(Op::window, {x.value}, attributes), x, count);
}

void order(Generator& generator) {
  Builder& builder = generator.builder;
  const auto sortable = [](const Drawn& x) { return has_axes(x) && x.exact() && x.dtype() != DType::boolean; };
  const Drawn x = generator.pick_or_input(sortable, DType::f32, 2);
  const int axis = generator.any_axis(x);
  if (x.shape()[axis].low() > 0 && generator.one_in(2)) {
    generator.keep(ops::argmax(builder, x.value, axis, generator.one_in(2)));
  } else if (generator.one_in(2)) {
    generator.keep(ops::argsort(builder, x.value, axis, generator.one_in(2)));
  } else {
    generator.keep(ops::sort(builder, x.value, axis, generator.one_in(2)), x.bounds);
  }
}

void fourier(Generator& generator) {
  const Drawn x = generator.pick_or_input(is_float_tensor, DType::f32, 2);
  const int axis = generator.any_axis(x);
  const Dim length = generator.one_in(3) ? Dim(generator.between(1, 80)) : x.shape()[axis] + generator.between(1, 3);
  const bool inverse = generator.one_in(2), real = generator.one_in(2);
  const Value given = real && !inverse ? x.value : ops::as_complex(generator.builder, x.value);
  const Value result =
      ops::fourier(generator.builder, given, {inverse, real, length, axis, inverse ? "forward" : "backward"});
  // The roots of unity are rounded, so no result is exact.
  const Bounds term = {x.bounds.magnitude, x.bounds.error + 64 * unit_roundoff(DType::f64) * x.bounds.magnitude};
  generator.keep(result, rounded({2 * generator.most(length) * term.magnitude, 2 * generator.most(length) * term.error},
                                 x.dtype()));
}

// The diagonal outweighs the rest of each row, so rounding errors grow by a small factor at most.
void factorise(Generator& generator) {
  Builder& builder = generator.builder;
  const DType dtype = generator.choose({DType::f32, DType::f64});
  const std::int64_t n = generator.between(1, 20);
  const Dim count = generator.any_size();
  const Drawn x = generator.operand(dtype, {count, n, n}),
              b = generator.operand(dtype, {count, n, generator.fixed_size()});
  if (!x.exact() || !b.exact()) return;
  const Value small = ops::divide(builder, builder.map(Fn::jacobian_seed, {x.value}),
                                  4 * static_cast<double>(n) * (x.bounds.magnitude + 1));
  const Value a = ops::add(builder, small, ops::eye(builder, n, n, 0, dtype));
  const double error = 16 * static_cast<double>(n) * unit_roundoff(dtype);
  generator.keep(ops::cholesky(builder, a), {2, error});
  generator.keep(ops::solve(builder, ops::flip(builder, a, {1}), b.value),
                 {2 * b.bounds.magnitude, error * b.bounds.magnitude});
}

void suppress(Generator& generator) {
  Builder& builder = generator.builder;
  const Dim batch = generator.between(1, 2), count = generator.any_size();
  const DType dtype = generator.choose({DType::f32, DType::f32, DType::f64});
  const Drawn boxes = generator.operand(dtype, {batch, count, 4});
  const Drawn scores = generator.operand(dtype, {batch, generator.between(1, 2), count});
  if (!boxes.exact() || !scores.exact()) return;
  ops::Suppression settings{builder.scalar(dtype, generator.choose({0.0, 0.125, 0.5}))};
  if (generator.one_in(2)) settings.score_threshold = builder.scalar(dtype, 0);
  if (generator.one_in(2)) settings.limit = builder.size(generator.between(0, 5));
  settings.centered = generator.one_in(2);
  generator.keep(ops::non_max_suppression(builder, boxes.value, scores.value, settings));
}

// Each tree takes its children from its own leaves and earlier splits. Votes are integers, so their sums are exact.
void forest(Generator& generator) {
  using Test = ops::Forest::Test;
  const std::int64_t features = generator.between(1, 5), targets = generator.between(1, 3);
  const Drawn x = generator.operand(generator.choose({DType::f32, DType::f64}), {generator.any_size(), features});
  if (!x.exact()) return;
  const std::int64_t trees = generator.between(1, 20), leaves = generator.between(2, 9);
  ops::Forest drawn;
  drawn.leaves = trees * leaves;
  for (std::int64_t tree = 0; tree < trees; ++tree) {
    Ints open;
    for (std::int64_t leaf = tree * leaves; leaf < (tree + 1) * leaves; ++leaf) {
      open.push_back(leaf);
      drawn.votes.push_back({leaf, generator.between(0, targets - 1), static_cast<double>(generator.between(-4, 4))});
    }
    while (open.size() > 1) {
      const auto at = open.begin() + generator.between(0, std::ssize(open) - 2);
      drawn.splits.push_back({generator.between(0, features - 1), static_cast<double>(generator.between(-8, 8)) / 4,
                              at[0], at[1], generator.choose({Test::at_most, Test::below, Test::equal}),
                              generator.one_in(2)});
      *open.erase(at) = drawn.leaves + std::ssize(drawn.splits) - 1;
    }
    drawn.roots.push_back(open[0]);
  }
  generator.keep(ops::walk_forest(generator.builder, x.value, drawn, targets, Fn::add),
                 {4 * static_cast<double>(trees)});
}

// Reductions that are broadcast back over their input, in the many ways that a normalisation can be spelled.
void normalise(Generator& generator) {
  Builder& builder = generator.builder;
  Drawn x =
      generator.pick_or_input([](const Drawn& y) { return has_axes(y) && y.dtype() != DType::boolean; }, DType::f32, 3);
  Ints axes = some_axes(generator, x);
  for (std::int64_t rounds = generator.between(1, 3); rounds > 0; --rounds) {
    if (generator.one_in(4)) axes = some_axes(generator, x);
    if (is_float(x.dtype()) && generator.one_in(3)) {
      x = {builder.map(Fn::tanh, {x.value}), {1, x.bounds.error + 10 * unit_roundoff(x.dtype())}};
    }
    // The extreme of an empty row is infinite, but there is then nothing to broadcast it over.
    const Fn function = generator.choose({Fn::add, Fn::maximum, Fn::minimum});
    const double count = function == Fn::add ? generator.most(permute(x.shape(), axes)) : 1;
    Drawn total = {builder.reduce(function, x.value, axes), sum_of(x.bounds, count, x.dtype())};
    if (is_float(x.dtype())) total = clipped(generator, total, -4, 4);
    if (function == Fn::add && generator.one_in(4)) generator.keep(total.value, total.bounds);
    if (generator.one_in(4)) total.value = builder.broadcast(total.value, x.shape());
    x = arithmetic(generator, generator.choose({Fn::subtract, Fn::subtract, Fn::multiply, Fn::maximum}), x, total);
    if (rounds == 1 || generator.one_in(4)) generator.keep(x.value, x.bounds);
  }
}

Drawn softmax_of(Generator& generator, Drawn x, int axis) {
  x = clipped(generator, x, -16, 16);
  const double roundings = 16 + 2 * x.bounds.magnitude + 2 * std::sqrt(generator.most(x.shape()[axis]));
  const double own = size_of(x.dtype()) == 2 ? 4 * unit_roundoff(x.dtype()) : roundings * unit_roundoff(x.dtype());
  return {ops::softmax(generator.builder, x.value, {axis}), {1, x.bounds.error + own}};
}

void softmax(Generator& generator) {
  const Drawn x = generator.pick_or_input(is_float_tensor, DType::f32, 2);
  const Drawn result = softmax_of(generator, x, generator.one_in(3) ? generator.any_axis(x) : x.rank() - 1);
  generator.keep(result.value, result.bounds);
}

void layer_norm(Generator& generator) {
  const Drawn x = clipped(generator, generator.pick_or_input(is_float_tensor, DType::f32, 2), -4, 4);
  const int axis = generator.one_in(4) ? generator.any_axis(x) : x.rank() - 1;
  const Shape features(x.shape().begin() + axis, x.shape().end());
  const Drawn scale = generator.constant(x.dtype(), features);
  const Drawn bias = generator.constant(x.dtype(), features);
  // So large an epsilon keeps a row of equal elements well conditioned.
  const Value result = ops::layer_norm(generator.builder, x.value, scale.value, bias.value, axis, 1).result;
  const double root = std::sqrt(generator.most(features));
  const double normal = std::min(root, 2 * x.bounds.magnitude);
  const double unit = unit_roundoff(x.dtype() == DType::f64 ? DType::f64 : DType::f32);
  const double error = 2 * (x.bounds.error + unit * (4 + root) * x.bounds.magnitude) * (2 + normal);
  generator.keep(result, rounded({2 * normal + 2, error}, x.dtype(), 4));
}

// Per-channel arithmetic and perhaps an activation, as follow a product or a convolution.
void keep_with_epilogue(Generator& generator, Drawn x, int channel_axis) {
  Shape channels(x.rank(), 1);
  channels[channel_axis] = x.shape()[channel_axis];
  for (std::int64_t count = generator.between(0, 3); count > 0; --count) {
    const Drawn operand = generator.one_in(4) ? generator.partner(x) : generator.constant(x.dtype(), channels);
    x = arithmetic(generator, generator.choose({Fn::add, Fn::add, Fn::subtract, Fn::multiply}), x, operand);
  }
  if (generator.one_in(2)) x.value = generator.builder.map(Fn::relu, {x.value});
  if (is_float(x.dtype()) && x.bounds.magnitude > 64 && !generator.one_in(4)) x = clipped(generator, x, -32, 32);
  generator.keep(x.value, x.bounds);
}

// An operand of this shape, often stored with its axes in another order.
Drawn strided_operand(Generator& generator, DType dtype, const Shape& shape) {
  if (generator.one_in(2)) return generator.operand(dtype, shape);
  const Ints axes = generator.any_permutation(static_cast<int>(shape.size()));
  const Drawn stored = generator.operand(dtype, permute(shape, inverse_permutation(axes)));
  return {generator.builder.transpose(stored.value, axes), stored.bounds};
}

// Half of the constants get all their digits. Rewrites that round leave weights with few alone.
Drawn as_trained(Generator& generator, const Drawn& weights) {
  const Array* exact = weights.value.constant();
  if (exact == nullptr || weights.dtype() != DType::f32 || generator.one_in(2)) return weights;
  std::vector<double> values = exact->reals();
  for (double& value : values) value = (value + 0.01) * 0.9;
  const double magnitude = weights.bounds.magnitude + 0.01;
  return {generator.builder.constant(Array::from_reals(DType::f32, exact->shape(), values)),
          {magnitude, weights.bounds.error + 16 * unit_roundoff(DType::f32) * magnitude}};
}

Drawn multiply(Generator& generator, const Drawn& a, const Drawn& b) {
  return {generator.builder.add(Op::dot, {a.value, b.value}),
          sum_of(product(a.bounds, b.bounds), generator.most(a.shape().back()), a.dtype())};
}

void matmul(Generator& generator) {
  const auto is_matrix = [](const Drawn& x) { return x.rank() >= 2 && x.dtype() != DType::boolean; };
  const Drawn x = generator.pick_or_input(is_matrix, DType::f32, 2);
  const bool x_on_left = !generator.one_in(4);
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    if (generator.one_in(3)) shape[axis] = shape[axis] == 1 ? 2 : 1;
  }
  const Dim inner = shape[x.rank() - (x_on_left ? 1 : 2)];
  const Dim outer = generator.one_in(6) ? x.shape()[0] : generator.fixed_size();
  shape[x.rank() - 2] = x_on_left ? inner : outer;
  shape[x.rank() - 1] = x_on_left ? outer : inner;
  if (x_on_left && !generator.one_in(3)) shape = {inner, outer};
  if (generator.most(shape) > 70'000) return;
  const Drawn other = as_trained(generator, strided_operand(generator, x.dtype(), shape));
  const Drawn result = x_on_left ? multiply(generator, x, other) : multiply(generator, other, x);
  if (is_affordable(generator, result.value, generator.most(inner))) {
    keep_with_epilogue(generator, result, x.rank() - (x_on_left ? 1 : 2));
  }
}

// Long enough in some direction to be split into blocks, and among threads.
void long_matmul(Generator& generator) {
  if (!generator.large()) return;
  const Ints sizes = permute(
      Ints{generator.choose({1, 5, 13, 50}), generator.choose({17, 70, 130}), generator.choose({300, 530, 1100})},
      generator.any_permutation(3));
  const Drawn a = strided_operand(generator, DType::f32, to_shape({sizes[0], sizes[1]}));
  const Drawn b = strided_operand(generator, DType::f32, to_shape({sizes[1], sizes[2]}));
  keep_with_epilogue(generator, multiply(generator, a, b), 1);
}

void attention(Generator& generator) {
  Builder& builder = generator.builder;
  const Dim length = generator.one_in(2) ? generator.any_size() : generator.between(1, 20);
  if (generator.most(length) > 70) return;
  const Shape shape = {generator.between(1, 2), length, generator.between(1, 3), generator.choose({3, 8, 16})};
  const auto heads = [&](const Ints& axes) {
    const Drawn x = generator.input(DType::f32, shape);
    return Drawn{builder.transpose(builder.broadcast(x.value, shape), axes), x.bounds};
  };
  const Drawn query = heads({0, 2, 1, 3});
  const Drawn scores = multiply(generator, query, heads({0, 2, 3, 1}));
  const Drawn weights =
      softmax_of(generator, arithmetic(generator, Fn::multiply, scores, generator.scalar(DType::f32, 0.125)), 3);
  const Drawn mixed = multiply(generator, weights, heads({0, 2, 1, 3}));
  // The weights of a row sum to 1, and their errors are in proportion to them.
  generator.keep(builder.reshape(builder.transpose(mixed.value, {0, 2, 1, 3}), {shape[0], length, shape[2] * shape[3]}),
                 {2, 4 * weights.bounds.error});
}

// A tensor to use as [batch, channels, space...].
Drawn feature_maps(Generator& generator) {
  const Drawn x = generator.pick([](const Drawn& y) {
    return y.rank() >= 3 && y.rank() <= 5 && y.dtype() != DType::boolean && y.shape()[1].is_constant() &&
           y.shape()[1] != 0 && y.shape()[1].value() <= 70;
  });
  if (x.value && !generator.one_in(5)) return x;
  Shape shape = {generator.choose({1, 1, 2}), generator.choose({1, 3, 4, 8, 16, 17, 24, 32})};
  const std::int64_t space = generator.choose({1, 2, 2, 2, 2, 3});
  for (int axis = 0; axis < space; ++axis) {
    const Dim size = generator.any_size();
    shape.push_back(size.is_constant() ? generator.between(1, space == 3 ? 4 : generator.large() ? 30 : 9) : size);
  }
  return generator.input(generator.one_in(8) ? generator.choose({DType::f64, DType::f16, DType::i32}) : DType::f32,
                         shape);
}

void convolve(Generator& generator, const Drawn& x) {
  Builder& builder = generator.builder;
  const std::int64_t channels = x.shape()[1].value();
  std::int64_t groups = generator.choose<std::int64_t>({1, 1, 1, 2, channels});
  if (channels % groups != 0) groups = 1;
  const std::int64_t per_group = groups > 2 ? generator.choose({1, 1, 1, 2}) : generator.choose({1, 3, 8, 16, 19, 35});
  const bool transposed = generator.one_in(6);
  const bool pointwise = generator.one_in(4);
  Shape shape = transposed ? Shape{channels, per_group} : Shape{per_group * groups, channels / groups};
  ops::Sliding sliding;
  double terms = static_cast<double>(channels) / static_cast<double>(groups);
  for (int axis = 2; axis < x.rank(); ++axis) {
    const std::int64_t taps = pointwise ? 1 : generator.choose({1, 2, 3, 3, 3, x.rank() < 5 ? 5 : 1});
    shape.emplace_back(taps);
    terms *= static_cast<double>(taps);
    sliding.strides.push_back(generator.choose({1, 1, 1, 2, 3}));
    sliding.dilations.push_back(generator.choose({1, 1, 1, 2}));
    sliding.before.emplace_back(generator.one_in(3) ? generator.between(0, 2) : taps / 2);
    sliding.after.emplace_back(generator.one_in(3) ? generator.between(0, 2) : taps / 2);
    // The window must fit at every size.
    const std::int64_t room = x.shape()[axis].low() + sliding.before.back().value();
    sliding.after.back() = max(sliding.after.back(), (taps - 1) * sliding.dilations.back() + 1 - room);
    if (transposed) sliding.before.back() = sliding.after.back() = generator.between(-1, (taps - 1) / 2);
  }
  const Drawn weights = generator.one_in(6) ? generator.input(x.dtype(), shape)
                                            : as_trained(generator, generator.constant(x.dtype(), shape));
  const Value result = transposed ? ops::conv_transpose(builder, x.value, weights.value, {}, sliding, groups)
                                  : ops::conv(builder, x.value, weights.value, {}, sliding, groups);
  if (!is_affordable(generator, result, terms)) return;
  keep_with_epilogue(generator, {result, sum_of(product(x.bounds, weights.bounds), terms, x.dtype())}, 1);
}

void conv(Generator& generator) { convolve(generator, feature_maps(generator)); }

void pool(Generator& generator) {
  const Drawn x = feature_maps(generator);
  const Ints window(x.rank() - 2, generator.between(2, 3));
  const auto count = static_cast<double>(element_count(window));
  const ops::Sliding sliding = {{generator.between(1, 2)}, {}, {1}, {1}};
  const bool ceil_mode = generator.one_in(3);
  if (element_count(Shape(x.shape().begin() + 2, x.shape().end())).low() == 0) return;
  if (is_float(x.dtype()) && generator.one_in(2)) {
    if (element_count(x.shape()).low() == 0) return;
    const Value mean = ops::average_pool(generator.builder, x.value, window, sliding, ceil_mode, generator.one_in(2));
    generator.keep(mean, {x.bounds.magnitude, x.bounds.error + 8 * unit_roundoff(x.dtype()) * x.bounds.magnitude});
  } else {
    keep_reduced(generator, Fn::maximum, ops::max_pool(generator.builder, x.value, window, sliding, ceil_mode), x,
                 count);
  }
}

// Convolutions with other work between them, for the layout pass to push transposes through.
void network(Generator& generator) {
  for (std::int64_t layers = generator.between(2, 3); layers > 0; --layers) {
    conv(generator);
    generator.take_steps(1);
  }
}

}  // namespace

std::span<const Step> layer_steps() {
  static constexpr Step kSteps[] = {
      {reduce, 7},      {cumulative, 1}, {window, 2},   {order, 2},     {softmax, 2}, {layer_norm, 2},
      {matmul, 8},      {attention, 1},  {conv, 5},     {pool, 2},      {network, 2}, {normalise, 5},
      {long_matmul, 8}, {fourier, 1},    {suppress, 1}, {factorise, 1}, {forest, 1},
  };
  return kSteps;
}

}  // namespace ingot::testing
