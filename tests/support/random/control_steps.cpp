// Steps for branches, loops, variables, effects and sizes that depend on data.
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "tests/support/random/generator.h"

namespace ingot::testing {
namespace {

constexpr int kDeepestNesting = 2;
constexpr std::int64_t kMostIterations = 4;
// What holds of a carried value or a variable every time round.
constexpr Bounds kSettled = {2, 0, 3};

// An exact x brought within kSettled. It wraps around, since clipping would soon make every element the same.
Value settled(Generator& generator, const Drawn& x) {
  Builder& builder = generator.builder;
  if (!is_float(x.dtype())) return x.value;
  Value value = x.value;
  if (x.bounds.magnitude > 2) value = builder.map(Fn::fmod, {value, builder.scalar(x.dtype(), 1.875)});
  if (x.bounds.grain <= 3) return value;
  return ops::divide(builder, builder.map(Fn::floor, {ops::multiply(builder, value, 8)}), 8);
}

// A new exact value of x's type, made from x and from whatever else is in scope.
Drawn successor(Generator& generator, const Drawn& x) {
  const Drawn other = generator.operand(x.dtype(), x.shape());
  if (!other.exact()) return x;
  if (generator.one_in(4)) return other;
  if (x.dtype() == DType::boolean) return {generator.builder.map(Fn::logical_xor, {x.value, other.value})};
  const Drawn next = arithmetic(generator, generator.choose({Fn::add, Fn::subtract, Fn::multiply}), other, x);
  return next.exact() ? next : other;
}

// An i64 scalar from 0 to `most`, which is sometimes known when compiling.
Value small_count(Generator& generator, std::int64_t most) {
  Builder& builder = generator.builder;
  return builder.map(Fn::remainder, {generator.operand(DType::i64, {}).value, builder.scalar(DType::i64, most + 1)});
}

Value condition(Generator& generator) {
  Builder& builder = generator.builder;
  if (generator.one_in(2)) return generator.operand(DType::boolean, {}).value;
  const Value mask = mask_from(generator, generator.pick_or_input(is_exact, DType::f32, 1));
  const Value count = ops::sum(builder, builder.cast(mask, DType::i32), identity_permutation(mask.rank()), false);
  return builder.cast(ops::elementwise(builder, Fn::bitwise_and, {count, 1}), DType::boolean);
}

void branch(Generator& generator) {
  if (generator.depth() >= kDeepestNesting) return;
  const Value test = condition(generator);
  std::vector<Drawn> likes(generator.between(1, 3));
  for (Drawn& like : likes) like = generator.pick([](const Drawn&) { return true; });
  std::vector<Bounds> bounds(likes.size(), Bounds{0});
  const auto build = [&] {
    generator.take_steps(static_cast<int>(generator.between(0, 3)));
    Values results;
    for (std::size_t i = 0; i < likes.size(); ++i) {
      // Often any value of that rank, so that the branches disagree about sizes.
      const bool any_size = generator.one_in(4);
      const Drawn result = generator.pick([&](const Drawn& x) {
        return x.dtype() == likes[i].dtype() &&
               (any_size ? x.rank() == likes[i].rank() : x.shape() == likes[i].shape());
      });
      const Drawn changed = result.exact() && generator.one_in(2) ? successor(generator, result) : result;
      results.push_back(changed.value);
      bounds[i] = either(bounds[i], changed.bounds);
    }
    return results;
  };
  Block first = generator.region(build);
  Block second = generator.region(build);
  const Values results = generator.builder.if_else(test, std::move(first), std::move(second));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!generator.one_in(6)) generator.keep(results[i], bounds[i]);
  }
}

void loop(Generator& generator) {
  if (generator.depth() >= kDeepestNesting) return;
  Builder& builder = generator.builder;
  const Value count = small_count(generator, kMostIterations);
  Values initial = {builder.scalar(DType::i64, 0)};
  std::vector<Type> types = {initial[0].type()};
  for (std::int64_t more = generator.between(1, 3); more > 0; --more) {
    initial.push_back(settled(generator, generator.pick_or_input(is_exact, DType::f32, 2)));
    types.push_back(initial.back().type());
  }
  const bool grows = types.back().rank() > 0 && generator.one_in(3);
  const int axis = grows ? generator.any_axis({initial.back()}) : 0;
  if (grows) types.back().shape[axis] = builder.new_size("grown", types.back().shape[axis] + kMostIterations);

  const auto parameters = [&] {
    Values values;
    for (const Type& type : types) values.push_back(builder.parameter("", type));
    return values;
  };
  std::vector<Block> regions;
  regions.push_back(generator.region([&] { return Values{builder.map(Fn::less, {parameters()[0], count})}; }));
  regions.push_back(generator.region([&] {
    Values carried = parameters();
    for (const Value value : carried) generator.keep(value, kSettled);
    generator.take_steps(static_cast<int>(generator.between(1, 5)));
    carried[0] = ops::add(builder, carried[0], 1);
    for (std::size_t i = 1; i < carried.size(); ++i) {
      if (!generator.one_in(6)) carried[i] = settled(generator, successor(generator, {carried[i], kSettled}));
    }
    if (grows) {
      Shape shape = types.back().shape;
      shape[axis] = 1;
      const Drawn row = generator.operand(types.back().dtype, shape);
      if (row.exact())
        carried.back() = builder.add(Op::concat, {carried.back(), settled(generator, row)}, {{"axis", axis}});
    } else if (carried.size() > 2 && types[1] == types[2] && generator.one_in(2)) {
      std::swap(carried[1], carried[2]);
    }
    return carried;
  }));
  for (const Value result : builder.add_node(Op::while_, initial, {}, std::move(regions))) {
    if (!generator.one_in(4)) generator.keep(result, kSettled);
  }
}

void variable(Generator& generator) {
  Builder& builder = generator.builder;
  if (generator.variables().empty() || generator.one_in(4)) {
    const Drawn like = generator.pick([](const Drawn& x) { return is_static(x.shape()); });
    generator.add_variable(like.value ? like.value.type() : Type{DType::f32, {5}});
  }
  const auto [name, type] = generator.variables()[generator.between(0, std::ssize(generator.variables()) - 1)];
  const Attributes read = {{"variable", name}, {"dtype", type.dtype}, {"shape", type.shape}};
  const Drawn before = generator.keep(builder.add(Op::read, {}, read), kSettled);
  if (generator.one_in(4)) return;
  builder.add_node(Op::write, {settled(generator, successor(generator, before))}, {{"variable", name}});
  if (generator.one_in(3)) generator.keep(builder.add(Op::read, {}, read), kSettled);
}

void effect(Generator& generator) {
  Builder& builder = generator.builder;
  const Value count = small_count(generator, 5);
  builder.add_node(Op::assert_, {ops::less(builder, count, 6)}, {{"message", "a remainder is \"small\""}});
  Drawn x = generator.pick([&](const Drawn& y) { return y.exact() && generator.most(y.shape()) <= 40; });
  if (!x.value) x.value = count;
  // Adding 0 makes -0 print as 0.
  if (is_float(x.dtype())) x.value = ops::add(builder, x.value, 0.0);
  builder.add_node(Op::print, {count, x.value}, {{"format", "{} {{and}} 100% {}"}});
}

void all_reduce(Generator& generator) {
  const Drawn x = generator.pick_or_input([](const Drawn& y) { return is_float(y.dtype()) || is_integer(y.dtype()); },
                                          DType::f32, 1);
  generator.keep(generator.builder.add(Op::all_reduce, {x.value}), x.bounds);
}

void data_dependent_size(Generator& generator) {
  Builder& builder = generator.builder;
  const auto suits = [&](const Drawn& x) { return x.exact() && x.rank() > 0 && generator.most(x.shape()) <= 3000; };
  const Drawn x = generator.pick_or_input(suits, DType::f32, 1);
  if (generator.one_in(2)) {
    const Values places = ops::nonzero(builder, mask_from(generator, x));
    generator.keep(places[0]);
    if (element_count(x.shape()).high() > 0) generator.keep(ops::gather(builder, x.value, places, 0), x.bounds);
    return;
  }
  const int axis = generator.any_axis(x);
  const Dim& size = x.shape()[axis];
  const Dim count =
      builder.to_size(ops::minimum(builder, small_count(generator, 7), builder.size(size)), "count", size);
  generator.keep(ops::narrow(builder, x.value, axis, generator.one_in(2) ? Dim(0) : size - count, count), x.bounds);
}

}  // namespace

std::span<const Step> control_steps() {
  static constexpr Step kSteps[] = {{branch, 3}, {loop, 3},       {variable, 3},
                                    {effect, 1}, {all_reduce, 1}, {data_dependent_size, 2}};
  return kSteps;
}

}  // namespace ingot::testing
