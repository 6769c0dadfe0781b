#include "compiler/transforms/stream/patterns.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/primitive.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"

namespace ingot::stream {
namespace {

constexpr std::int64_t kMostPatternElements = std::int64_t{1} << 25;

[[noreturn]] void refuse_pattern() { refuse("it uses positions that depend on the length of the whole signal"); }

// The nodes that the value needs, each after those that it needs itself.
void collect_cone(Value value, ValueSet& seen, std::vector<const Node*>& nodes) {
  if (!seen.insert(value)) return;
  if (value.node() == nullptr || primitive(value.node()->op).evaluate == nullptr)
    refuse("the positions that it uses are not known when compiling");
  for (const Value input : value.node()->inputs) collect_cone(input, seen, nodes);
  nodes.push_back(value.node());
}

// With time as its first axis.
Array computed_for(const std::vector<const Node*>& nodes, std::int64_t units) {
  const Sizes sizes = with_units(units);
  ValueMap<Array> arrays;
  for (const Node* node : nodes) {
    if (node->op != Op::constant && element_count(evaluate(node->output().shape(), sizes)) > kMostPatternElements)
      refuse("its windows are too long to follow");
    const std::vector<Array> inputs = mapped(node->inputs, [&](Value input) { return arrays.at(input); });
    arrays[node->output()] = primitive(node->op).evaluate(*node, inputs, sizes);
  }
  Builder builder;
  const Value last = nodes.back()->output();
  const Value moved = ops::moveaxis(builder, builder.constant(arrays.at(last)), time_axes(last)[0], 0);
  return moved.constant() != nullptr
             ? *moved.constant()
             : primitive(Op::transpose).evaluate(*moved.node(), std::array{arrays.at(last)}, {});
}

Pattern find_pattern(const Array& steps, std::int64_t period, std::int64_t units) {
  const std::int64_t length = steps.shape()[0], width = steps.size() / length, middle = units / 2 * period;
  if (width == 0) refuse_pattern();
  Pattern pattern{.period = period, .step = steps.real((middle + period) * width) - steps.real(middle * width)};
  const auto fits = [&](std::int64_t row) {
    const std::int64_t periods = row / period - units / 2;
    for (std::int64_t i = 0; i < width; ++i) {
      const double expected =
          steps.real((middle + row % period) * width + i) + static_cast<double>(periods) * pattern.step;
      if (steps.real(row * width + i) != expected) return false;
    }
    return true;
  };
  std::int64_t first = middle, end = middle;
  while (first > 0 && fits(first - 1)) --first;
  while (end < length && fits(end)) ++end;
  if (first > middle / 2 || end < middle + middle / 2) refuse_pattern();
  if (end < length) pattern.least_delay = period * units - end;
  pattern.head = (first + period - 1) / period * period;
  Ints shape = steps.shape();
  shape[0] = pattern.head + period;
  pattern.table = Array::view(steps.dtype(), shape, steps.data(), std::make_shared<Array>(steps)).clone();
  return pattern;
}

}  // namespace

Pattern Pattern::of(Value value) {
  if (time_axes(value).size() != 1) refuse_pattern();
  ValueSet seen;
  std::vector<const Node*> nodes;
  collect_cone(value, seen, nodes);
  // Long enough for the middle to be far from both ends.
  constexpr std::int64_t kFewUnits = 32, kMargin = 8;
  std::int64_t units = kFewUnits;
  for (const Node* node : nodes) {
    for (const std::int64_t axis : time_axes(node->output())) {
      const auto [rate, offset] = extent_of(node->output().shape()[axis]);
      units = std::max(units, kFewUnits + kMargin * std::abs(offset) / rate);
    }
  }
  const std::int64_t period = extent_of(value.shape()[time_axes(value)[0]]).rate;
  const auto found_for = [&](std::int64_t count) { return find_pattern(computed_for(nodes, count), period, count); };
  Pattern pattern = found_for(units);
  // A bound among its numbers, as in minimum(position, 1000), shows only past it.
  for (const Node* node : nodes) {
    const Array* number = node->output().constant();
    if (number != nullptr && number->size() == 1 &&
        std::abs(number->real(0)) * static_cast<double>(pattern.table.size() * kMargin) < kMostPatternElements)
      units = std::max(units, static_cast<std::int64_t>(std::abs(number->real(0))));
  }
  if (found_for(2 * units + 1) != pattern) refuse_pattern();
  return pattern;
}

std::pair<std::int64_t, std::int64_t> Pattern::range_at(std::int64_t row) const {
  const std::int64_t width = table.size() / table.shape()[0];
  std::pair range(table.integer(row * width), table.integer(row * width));
  for (std::int64_t i = row * width; i < (row + 1) * width; ++i)
    range = {std::min(range.first, table.integer(i)), std::max(range.second, table.integer(i))};
  return range;
}

Value Pattern::at(Builder& builder, Value positions, int axis) const {
  const Formula step_number = map_of(Fn::maximum, {{builder, positions}, 0});
  const Formula periods = map_of(Fn::floor_divide, {map_of(Fn::maximum, {step_number - static_cast<double>(head), 0}),
                                                    static_cast<double>(period)});
  Value rows =
      builder.add(op::Gather{0}, {builder.constant(table), step_number - periods * static_cast<double>(period)});
  if (step != 0) {
    Shape beside(table.rank(), 1);
    beside[0] = positions.shape()[0];
    const Value passed = builder.cast(backward::reshaped(builder, periods, beside), table.dtype());
    rows = builder.map(Fn::add, {rows, ops::multiply(builder, passed, step)});
  }
  return ops::moveaxis(builder, rows, 0, axis);
}

}  // namespace ingot::stream
