#include "compiler/ops/random.h"

#include <limits>
#include <numbers>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

constexpr std::string_view kOwnCountPrefix = "random_draws.";

Value word(Builder& builder, std::uint64_t bits) {
  return builder.constant(Array::from_integers(DType::u64, {}, {static_cast<std::int64_t>(bits)}));
}

Value shifted(Builder& builder, Value x, int count) { return builder.map(Fn::right_shift, {x, word(builder, count)}); }

// Word `index` of the SplitMix64 sequence, from a place that `key` gives. The key comes in first, so that two draws of
// one shape have no work in common, which would be stored.
Value split_mix(Builder& builder, Value key, Value index) {
  const Value step = word(builder, 0x9e3779b97f4a7c15);
  const auto stirred = [&](Value x, int count) {
    return builder.map(Fn::bitwise_xor, {x, shifted(builder, x, count)});
  };
  Value x = multiply(builder, add(builder, index, add(builder, key, step)), step);
  x = multiply(builder, stirred(x, 30), word(builder, 0xbf58476d1ce4e5b9));
  x = multiply(builder, stirred(x, 27), word(builder, 0x94d049bb133111eb));
  return stirred(x, 31);
}

Value read_words(Builder& builder, const std::string& variable, const Ints& shape) {
  return builder.add(op::Read{variable, DType::u64, to_shape(shape)});
}

// Exporters give the nodes of different models the same names, so the file is part of it.
std::string own_count_name(const Location& place, std::uint64_t seed) {
  const Origin origin = place ? *place : Origin{};
  const std::string file = origin.file.substr(origin.file.find_last_of('/') + 1);
  const std::string node = origin.node.empty() ? fmt::format("{}.{}", origin.line, origin.column) : origin.node;
  return fmt::format("{}{}.{}.{}", kOwnCountPrefix, file, node, seed);
}

// Advances the state, and gives the u64 scalar from which all of one draw follows.
Value next_key(Builder& builder, Seed seed) {
  const std::string shared(kRandomState);
  const Value state = read_words(builder, shared, {2});
  const auto part = [&](int index) { return builder.reshape(narrow(builder, state, 0, index, 1), {}); };
  const Value stream = split_mix(builder, part(0), word(builder, seed ? 1 : 0));
  if (!seed) {
    const Value one_draw = builder.constant(Array::from_integers(DType::u64, {2}, {0, 1}));
    builder.add_node(op::Write{shared}, {add(builder, state, one_draw)});
    return split_mix(builder, stream, part(1));
  }
  const std::string own = own_count_name(builder.location(), *seed);
  const Value count = read_words(builder, own, {});
  builder.add_node(op::Write{own}, {add(builder, count, word(builder, 1))});
  return split_mix(builder, split_mix(builder, stream, word(builder, *seed)), count);
}

Value random_bits(Builder& builder, Value key, const Shape& shape) {
  for (const Dim& size : shape)
    builder.require_less_equal(0, size, fmt::format("the shape {} has a negative size", to_string(shape)));
  return split_mix(builder, key, builder.reshape(builder.iota(DType::u64, {element_count(shape)}, 0), shape));
}

// In [0, 1): as many of the top bits as an f32 or an f64 holds. Processors convert signed integers faster.
Value random_fraction(Builder& builder, Value key, const Shape& shape, DType dtype) {
  const bool single = dtype == DType::f32;
  const Value top = shifted(builder, random_bits(builder, key, shape), single ? 40 : 11);
  return multiply(builder, builder.cast(builder.cast(top, single ? DType::i32 : DType::i64), dtype),
                  single ? 0x1p-24 : 0x1p-53);
}

// For angles up to a quarter turn either way, by a Taylor series. It runs in vectors, unlike the C library's.
Value sine(Builder& builder, Value angle, int terms) {
  const Value square = multiply(builder, angle, angle);
  Value series = builder.scalar(angle.dtype(), 1);
  for (int k = terms - 1; k > 0; --k)
    series = add(builder, multiply(builder, series, multiply(builder, square, -1.0 / (2 * k * (2 * k + 1)))), 1);
  return multiply(builder, series, angle);
}

void expect_float(std::string_view name, Value x) {
  if (!is_float(x.dtype())) fail("{} takes floats, not {}", name, to_string(x.type()));
}

// The remainder of 64 bits favours no value by more than the span over 2^64.
Value integers(Builder& builder, Value low, Value high, const Shape& shape, Seed seed) {
  if (!is_integer(low.dtype())) fail("integers takes integer bounds, not {}", to_string(low.type()));
  const Value ordered = less(builder, low, high);
  builder.add_node(op::Assert{"integers needs low < high"},
                   {reduce(builder, Fn::logical_and, ordered, identity_permutation(ordered.rank()), false)});
  const Value first = align_to(builder, builder.cast(low, DType::u64), shape);
  const Value span = subtract(builder, align_to(builder, builder.cast(high, DType::u64), shape), first);
  const Value offset = builder.map(Fn::remainder, {random_bits(builder, next_key(builder, seed), shape), span});
  return builder.cast(add(builder, first, offset), low.dtype());
}

Value permutation(Builder& builder, Value x, std::int64_t axis, Seed seed) {
  if (x.rank() == 0) x = arange(builder, builder.scalar(x.dtype(), 0), x, builder.scalar(x.dtype(), 1));
  const Value keys = random_bits(builder, next_key(builder, seed), {x.shape()[normalize_axis(axis, x.rank())]});
  return take(builder, x, argsort(builder, keys, 0, false), axis);
}

}  // namespace

bool is_random_variable(const std::string& name) { return name == kRandomState || name.starts_with(kOwnCountPrefix); }

void declare_random_variables(Module& module) {
  for (const Graph& graph : module.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op != Op::read) return;
      const std::string& name = node.variable();
      if (!is_random_variable(name)) return;
      const Type& type = node.output().type();
      const Variable* declared = module.find_variable(name);
      if (declared == nullptr) {
        module.variables.push_back({name, Array(type.dtype, evaluate(type.shape))});
      } else if (declared->initial.type() != type) {
        throw Error(fmt::format("random numbers need the variable '{}' as {}, but it is declared as {}", name,
                                to_string(type), to_string(declared->initial.type())),
                    "give it that type, or another name", node.location);
      }
    });
  }
}

Value uniform(Builder& builder, Value low, Value high, const Shape& shape, Seed seed) {
  expect_float("uniform", low);
  low = align_to(builder, low, shape);
  high = align_to(builder, high, shape);
  const Value first = widen(builder, low), span = subtract(builder, widen(builder, high), first);
  const Value fraction = random_fraction(builder, next_key(builder, seed), shape, first.dtype());
  const Value result = builder.cast(add(builder, multiply(builder, fraction, span), first), low.dtype());
  // Rounding can reach the upper bound, which is excluded.
  return where(builder, equal(builder, result, high), low, result);
}

// Box and Muller's transform. In f64 every engine takes the C library's logarithm, so they agree to the last bit.
Value normal(Builder& builder, Value mean, Value deviation, const Shape& shape, Seed seed) {
  expect_float("normal", mean);
  const Value key = next_key(builder, seed);
  const auto fraction = [&](int index) {
    return random_fraction(builder, split_mix(builder, key, word(builder, index)), shape, DType::f64);
  };
  const Value energy = multiply(builder, builder.map(Fn::log, {subtract(builder, 1, fraction(0))}), -2);
  const Value radius = builder.map(Fn::sqrt, {energy});
  const Value angle = multiply(builder, subtract(builder, fraction(1), 0.5), std::numbers::pi);
  const Value standard = multiply(builder, radius, sine(builder, angle, mean.dtype() == DType::f64 ? 11 : 7));
  const auto wide = [&](Value x) { return align_to(builder, builder.cast(x, DType::f64), shape); };
  const Value spread = multiply(builder, standard, wide(deviation));
  return builder.cast(add(builder, spread, wide(mean)), mean.dtype());
}

Value bernoulli(Builder& builder, Value probability, Seed seed) {
  expect_float("bernoulli", probability);
  const Value wide = widen(builder, probability);
  return less(builder, random_fraction(builder, next_key(builder, seed), wide.shape(), wide.dtype()), wide);
}

Value categorical(Builder& builder, Value logits, const Dim& count, Seed seed) {
  expect_float("categorical", logits);
  if (logits.rank() == 0) fail_on_shape("categorical needs an axis of classes, but has {}", to_string(logits.type()));
  const int last = logits.rank() - 1;
  const Dim classes = logits.shape()[last];
  builder.require_less_equal(1, classes, "there are no classes to draw from");
  const Value wide = builder.cast(logits, DType::f64);
  const Value top = reduce(builder, Fn::maximum, wide, {last});
  const Value possible = less(builder, builder.scalar(DType::f64, -std::numeric_limits<double>::infinity()), top);
  builder.add_node(op::Assert{"to draw a class, no logit may be NaN and one must be above -inf"},
                   {reduce(builder, Fn::logical_and, possible, identity_permutation(possible.rank()), false)});
  // Logits of infinity, as at a temperature of 0, share all the weight.
  const Value weights = where(builder, equal(builder, wide, top), builder.scalar(DType::f64, 1),
                              builder.map(Fn::exp, {subtract(builder, wide, top)}));
  const Value ends = cumulative(builder, Fn::add, weights, last);
  Shape shape = logits.shape();
  shape[last] = count;
  const Value fraction = random_fraction(builder, next_key(builder, seed), shape, DType::f64);
  const Value target = multiply(builder, fraction, narrow(builder, ends, last, classes - 1, 1));
  const Value passed =
      elementwise(builder, Fn::less_equal, {expand_dims(builder, ends, {last}), expand_dims(builder, target, {-1})});
  return sum(builder, builder.cast(passed, DType::i64), {last + 1}, false);
}

Values dropout(Builder& builder, Value x, Value ratio, Value training, Seed seed) {
  if (ratio.rank() != 0 || training.type() != Type{DType::boolean, {}}) {
    fail("dropout takes a scalar ratio and a bool scalar, not {} and {}", to_string(ratio.type()),
         to_string(training.type()));
  }
  const auto keep_all = [&] { return Values{x, full(builder, x.shape(), builder.scalar(DType::boolean, 1))}; };
  const auto drop_some = [&] {
    expect_float("dropout", x);
    const Value wide = widen(builder, x), share = builder.cast(ratio, wide.dtype());
    const Value fraction = random_fraction(builder, next_key(builder, seed), x.shape(), wide.dtype());
    const Value kept = builder.map(Fn::greater_equal, {fraction, share});
    const Value scaled = multiply(builder, wide, divide(builder, 1, subtract(builder, 1, share)));
    return Values{builder.cast(where(builder, kept, scaled, 0), x.dtype()), kept};
  };
  const std::optional<Array> known_ratio = evaluate_constant(ratio), known_flag = evaluate_constant(training);
  if ((known_flag && known_flag->integer(0) == 0) || (known_ratio && known_ratio->real(0) == 0)) return keep_all();
  if (known_ratio && !(known_ratio->real(0) > 0 && known_ratio->real(0) <= 1))
    fail("the ratio of dropout is {}, which is not between 0 and 1", element_to_string(*known_ratio, 0));
  if (known_flag) return drop_some();
  Block dropping = builder.region(drop_some);
  return builder.if_else(training, std::move(dropping), builder.region(keep_all));
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

ops::Seed seed_of(Settings at) { return at.has("seed") ? ops::Seed(at.integer("seed")) : std::nullopt; }

// Calls `draw` as NumPy would: the two parameters default to 0 and 1, and give the shape unless `size` does.
template <auto draw>
Value distribution(Builder& builder, Inputs in, Settings at) {
  const Value given = in.empty() ? Value() : in[0] ? in[0] : in[1];
  const DType dtype = at.has("dtype")                    ? at.dtype("dtype")
                      : given && is_float(given.dtype()) ? given.dtype()
                                                         : DType::f32;
  const auto parameter = [&](int i) { return given && in[i] ? builder.cast(in[i], dtype) : builder.scalar(dtype, i); };
  const Value first = parameter(0), second = parameter(1);
  const Shape shape = at.has("size") ? at.dims("size") : ops::broadcast_shapes({first.shape(), second.shape()});
  return draw(builder, first, second, shape, seed_of(at));
}

void require_bounds_fit(Builder& builder, Value low, Value high, DType dtype) {
  const DType own = low.dtype();
  const auto require = [&](Value bound, Fn comparison, std::int64_t limit) {
    const Value each =
        ops::elementwise(builder, comparison, {bound, builder.constant(Array::from_integers(own, {}, {limit}))});
    const Value all = ops::reduce(builder, Fn::logical_and, each, identity_permutation(each.rank()), false);
    const std::string message = fmt::format("the bounds of integers reach outside {}", name_of(dtype));
    const std::optional<Array> known = evaluate_constant(all);
    if (known && known->integer(0) == 0) throw Error(message, "give a wider dtype");
    if (!known) builder.add_node(op::Assert{message}, {all});
  };
  if (lowest_integer(dtype) > lowest_integer(own)) require(low, Fn::greater_equal, lowest_integer(dtype));
  if (highest_integer(dtype) < highest_integer(own))
    require(high, Fn::less_equal, static_cast<std::int64_t>(highest_integer(dtype) + 1));
}

Value integers(Builder& builder, Inputs in, Settings at) {
  Value low = in[1] ? in[0] : builder.scalar(in[0].dtype(), 0), high = in[1] ? in[1] : in[0];
  const Shape shape = at.has("size") ? at.dims("size") : ops::broadcast_shapes({low.shape(), high.shape()});
  const Value drawn = ops::integers(builder, low, high, shape, seed_of(at));
  if (!at.has("dtype")) return drawn;
  if (!holds_reals(at.dtype("dtype"))) require_bounds_fit(builder, low, high, at.dtype("dtype"));
  return builder.cast(drawn, at.dtype("dtype"));
}

}  // namespace

void add_random_operators(Table& table) {
  const Parameter size = defaulted("size", Kind::sizes), dtype = defaulted("dtype", Kind::dtype);
  const Parameter seed = defaulted("seed", Kind::integer);
  table.add("random", "Random floats from 0 up to 1", {size, dtype, seed}, distribution<ops::uniform>);
  table.add("uniform", "Random floats from low up to high, by default 0 and 1",
            {optional_input("low"), optional_input("high"), size, dtype, seed}, distribution<ops::uniform>);
  table.add("standard_normal", "Normally distributed floats with mean 0 and deviation 1", {size, dtype, seed},
            distribution<ops::normal>);
  table.add("normal", "Normally distributed floats with mean loc and deviation scale, by default 0 and 1",
            {optional_input("loc"), optional_input("scale"), size, dtype, seed}, distribution<ops::normal>);
  table.add("integers", "Random integers from low up to high; with one bound, from 0 up to it",
            {input("low"), optional_input("high"), size, dtype, seed}, integers);
  table.operators.back().takes_bounds = true;
  table.add("permutation", "x shuffled along an axis, or arange(x) for a scalar",
            {input("x"), defaulted("axis", Kind::integer, 0), seed}, [](Builder& builder, Inputs in, Settings at) {
              return ops::permutation(builder, in[0], at.integer("axis"), seed_of(at));
            });
  table.add("bernoulli", "True at random, with probability p", {input("p"), size, seed},
            [](Builder& builder, Inputs in, Settings at) {
              const Value p = at.has("size") ? ops::full(builder, at.dims("size"), in[0]) : in[0];
              return ops::bernoulli(builder, p, seed_of(at));
            });
  table.add("categorical",
            "A random position along the last axis, with the probabilities softmax(logits); or an axis of `size` such",
            {input("logits"), defaulted("size", Kind::size), seed}, [](Builder& builder, Inputs in, Settings at) {
              const Value drawn = ops::categorical(builder, in[0], at.has("size") ? at.dim("size") : 1, seed_of(at));
              return at.has("size") ? drawn : ops::squeeze(builder, drawn, {-1});
            });
  table.add("dropout", "Zeros each element with probability p, by default 0.5, and divides the rest by 1 - p",
            {input("x"), optional_input("p", Literal::own), optional_input("training", Literal::boolean), seed},
            [](Builder& builder, Inputs in, Settings at) {
              const Value ratio = in[1] ? in[1] : builder.scalar(DType::f32, 0.5);
              return ops::dropout(builder, in[0], ratio, in[2] ? in[2] : builder.scalar(DType::boolean, 1),
                                  seed_of(at))[0];
            });
}

}  // namespace ingot::table
