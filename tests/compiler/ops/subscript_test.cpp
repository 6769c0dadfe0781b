#include "compiler/ops/subscript.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/verify.h"
#include "compiler/ops/elementwise.h"

namespace ingot {
namespace {

using Bound = std::optional<std::int64_t>;

// range(size)[start:stop:step], as Python's reference defines it.
Ints python_slice(std::int64_t size, Bound start, Bound stop, std::int64_t step) {
  const std::int64_t first = step > 0 ? 0 : -1;
  const std::int64_t last = step > 0 ? size : size - 1;
  const auto resolve = [&](Bound bound, std::int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, first, last) : absent;
  };
  const std::int64_t end = resolve(stop, step > 0 ? last : first);
  Ints places;
  for (std::int64_t i = resolve(start, step > 0 ? first : last); step > 0 ? i < end : i > end; i += step)
    places.push_back(i);
  return places;
}

Array counting(std::int64_t size) {
  Ints values(size);
  std::iota(values.begin(), values.end(), 0);
  return Array::from_integers(DType::i64, {size}, values);
}

Array integer(std::int64_t value) { return Array::from_integers(DType::i64, {}, {value}); }

// A module whose graph gives x[item], and x after x[item] = -1.
Module read_and_assign(Builder& builder, Value x, const ops::Index& item) {
  Module module;
  module.graphs.push_back(
      builder.finish({ops::subscript(builder, x, {item}), ops::assign_subscript(builder, x, {item}, builder.size(-1))},
                     {"read", "assigned"}));
  verify(module);
  return module;
}

void check_slice(const Module& module, std::vector<Array> others, std::int64_t size, Bound start, Bound stop,
                 std::int64_t step) {
  INFO("range(", size, ")[", start ? std::to_string(*start) : "", ":", stop ? std::to_string(*stop) : "", ":", step,
       "]");
  others.insert(others.begin(), counting(size));
  const std::vector<Array> outputs = Interpreter(module).run(module.graphs[0], others);
  const Ints places = python_slice(size, start, stop, step);
  Ints assigned = counting(size).integers();
  for (const std::int64_t place : places) assigned[place] = -1;
  CHECK(to_string(outputs[0].integers()) == to_string(places));
  CHECK(to_string(outputs[1].integers()) == to_string(assigned));
}

constexpr Bound kBounds[] = {std::nullopt, INT64_MIN, -6, -3, -1, 0, 1, 3, 6, INT64_MAX};
constexpr std::int64_t kSteps[] = {1, 2, -1, -3};
constexpr std::int64_t kSizes[] = {0, 1, 3, 5};

TEST_CASE("a slice with constant bounds follows Python at every size, fixed or open") {
  for (const std::int64_t step : kSteps) {
    for (const Bound start : kBounds) {
      for (const Bound stop : kBounds) {
        const auto build = [&](const Dim& size) {
          Builder builder;
          const Value x = builder.parameter("x", {DType::i64, {size}});
          return read_and_assign(builder, x,
                                 ops::Index::slice(start ? builder.size(*start) : Value(),
                                                   stop ? builder.size(*stop) : Value(), builder.size(step)));
        };
        const Module open = build(Dim::symbol("n"));
        for (const std::int64_t size : kSizes) {
          check_slice(open, {}, size, start, stop, step);
          if (size != 1) check_slice(build(size), {}, size, start, stop, step);
        }
      }
    }
  }
}

TEST_CASE("a slice follows Python where its bounds are data, or sizes of either sign") {
  for (const std::int64_t step : kSteps) {
    for (const bool symbolic : {false, true}) {
      Builder builder;
      const Value x = builder.parameter("x", {DType::i64, {builder.input_size("n")}});
      const auto bound = [&](const std::string& name) {
        if (!symbolic) return builder.parameter(name, {DType::i64, {}});
        return builder.size(builder.parameter(name, {DType::i64, {builder.input_size(name)}}).shape()[0] - 7);
      };
      const Module module = read_and_assign(
          builder, x, ops::Index{ops::Index::Kind::slice, {}, bound("start"), bound("stop"), builder.size(step)});
      const auto argument = [&](std::int64_t value) { return symbolic ? counting(value + 7) : integer(value); };
      for (const std::int64_t size : kSizes) {
        for (const std::int64_t start : {-6, -3, -1, 0, 2, 5}) {
          for (const std::int64_t stop : {-6, -3, -1, 0, 2, 5})
            check_slice(module, {argument(start), argument(stop)}, size, start, stop, step);
        }
      }
    }
  }
}

TEST_CASE("a slice follows Python where its step is data") {
  for (const Bound start : kBounds) {
    for (const Bound stop : kBounds) {
      Builder builder;
      const Value x = builder.parameter("x", {DType::i64, {builder.input_size("n")}});
      const Module module = read_and_assign(
          builder, x,
          ops::Index::slice(start ? builder.size(*start) : Value(), stop ? builder.size(*stop) : Value(),
                            builder.parameter("step", {DType::i64, {}})));
      for (const std::int64_t step : kSteps) {
        for (const std::int64_t size : {0, 5}) check_slice(module, {integer(step)}, size, start, stop, step);
      }
      CHECK_THROWS_AS(Interpreter(module).run(module.graphs[0], {counting(3), integer(0)}), Error);
    }
  }
}

TEST_CASE("a sliding slice is cut short at the ends, unless it is one element") {
  for (const std::int64_t length : {1, 2}) {
    Builder builder;
    const Value x = builder.parameter("x", {DType::i64, {builder.input_size("n")}});
    const Value i = builder.parameter("i", {DType::i64, {}});
    const Module module = read_and_assign(builder, x, ops::Index::slice(i, ops::add(builder, i, builder.size(length))));
    CHECK(is_static(module.graphs[0].body.results[0].shape()) == (length == 1));
    for (std::int64_t start = -7; start <= 7; ++start) {
      if (length > 1 || !python_slice(5, start, start + 1, 1).empty()) {
        check_slice(module, {integer(start)}, 5, start, start + length, 1);
      } else {
        CHECK_THROWS_WITH_AS(Interpreter(module).run(module.graphs[0], {counting(5), integer(start)}),
                             doctest::Contains("does not fit"), Error);
      }
    }
  }
}

TEST_CASE("a constant index is checked against an open size") {
  Builder builder;
  const Value x = builder.parameter("x", {DType::i64, {builder.input_size("n")}});
  const Module module = read_and_assign(builder, x, ops::Index::at(builder.size(-3)));
  CHECK(Interpreter(module).run(module.graphs[0], {counting(5)})[0].integer(0) == 2);
  CHECK_THROWS_WITH_AS(Interpreter(module).run(module.graphs[0], {counting(2)}), doctest::Contains("out of range"),
                       Error);
}

}  // namespace
}  // namespace ingot
