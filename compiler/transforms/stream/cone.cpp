#include "compiler/transforms/stream/cone.h"

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "compiler/ops/movement.h"

namespace ingot::stream {
namespace {

constexpr std::int64_t kMostPatternElements = std::int64_t{1} << 25;
// Of all nodes together, in the long signal that confirms a pattern. That takes some hundredths of a second.
constexpr std::int64_t kConfirmingElements = std::int64_t{1} << 22;
constexpr std::int64_t kFewUnits = 32, kMargin = 8, kLongestHead = 8192;

// The least and the greatest magnitude among a map's constant operands, leaving out 0 and what is no bound.
std::optional<std::pair<double, double>> constant_range(const Node& map) {
  std::optional<std::pair<double, double>> range;
  for (const Value input : map.inputs) {
    const std::optional<Array> numbers = time_axes(input).empty() ? evaluate_constant(input) : std::nullopt;
    for (std::int64_t i = 0; numbers && i < numbers->size(); ++i) {
      const double size = std::abs(numbers->real(i));
      if (size > 0 && size < kNoBound)
        range = range ? std::pair(std::min(range->first, size), std::max(range->second, size)) : std::pair(size, size);
    }
  }
  return range;
}

// Scaling by f32(1 / n), written with n itself. Null for any other node.
Value without_reciprocal(Builder& builder, const Node& node, const Values& inputs) {
  const Value y = node.output();
  const bool multiplies = y.map_if(Fn::multiply) != nullptr;
  if (y.dtype() != DType::f32 || (!multiplies && y.map_if(Fn::divide) == nullptr)) return {};
  for (std::size_t side = multiplies ? 0 : 1; side < 2; ++side) {
    const Array* scale = node.inputs[side].constant();
    if (scale == nullptr || scale->size() != 1 || node.inputs[1 - side].shape() != y.shape()) continue;
    const double whole = std::round(1 / scale->real(0));
    if (std::isfinite(whole) && static_cast<float>(1 / whole) == scale->real(0))
      return builder.map(multiplies ? Fn::divide : Fn::multiply, {inputs[1 - side], builder.scalar(DType::f64, whole)});
  }
  return {};
}

}  // namespace

Cone::Cone(Value value) {
  ValueSet seen;
  collect(value, seen);
}

void Cone::collect(Value value, ValueSet& seen) {
  if (!seen.insert(value)) return;
  if (value.node() == nullptr || primitive(value.node()->op).evaluate == nullptr)
    refuse("the positions that it uses are not known when compiling");
  if (reads_table(*value.node())) refuse("the positions that it uses come from a stored table");
  for (const Value input : value.node()->inputs) collect(input, seen);
  nodes_.push_back(value.node());
}

Array Cone::computed_for(std::int64_t units) const {
  const Sizes sizes = with_units(units);
  ValueMap<Array> arrays;
  for (const Node* node : nodes_) {
    if (node->op != Op::constant && element_count(evaluate(node->output().shape(), sizes)) > kMostPatternElements)
      refuse("the positions that it uses take too long to repeat");
    const std::vector<Array> inputs = mapped(node->inputs, [&](Value input) { return arrays.at(input); });
    arrays[node->output()] = primitive(node->op).evaluate(*node, inputs, sizes);
  }
  Builder builder;
  const Value last = nodes_.back()->output();
  const Value moved = ops::moveaxis(builder, builder.constant(arrays.at(last)), time_axes(last)[0], 0);
  return moved.constant() != nullptr
             ? *moved.constant()
             : primitive(Op::transpose).evaluate(*moved.node(), std::array{arrays.at(last)}, {});
}

Value Cone::in_doubles(Builder& builder) const {
  ValueMap<Value> copies;
  for (const Node* node : nodes_) {
    const Value y = node->output();
    const DType dtype = is_float(y.dtype()) ? DType::f64 : y.dtype();
    const Values inputs = mapped(node->inputs, [&](Value input) { return copies.at(input); });
    Value copy = without_reciprocal(builder, *node, inputs);
    if (node->op == Op::iota) copy = builder.iota(dtype, y.shape(), static_cast<int>(node->axis()));
    if (y.map_if(Fn::cast) != nullptr) copy = inputs[0];
    copies[y] = builder.cast(copy ? copy : builder.add(node->op, inputs, node->attributes), dtype);
  }
  return copies.at(nodes_.back()->output());
}

Cone::Samples Cone::samples() const {
  Samples found{kFewUnits, kFewUnits};
  for (const Node* node : nodes_) {
    for (const std::int64_t axis : time_axes(node->output())) {
      const auto [rate, offset] = extent_of(node->output().shape()[axis]);
      found.least = std::max(found.least, kFewUnits - offset / rate);
      found.brief = std::max(found.brief, kFewUnits + kMargin * std::abs(offset) / rate);
    }
  }
  const double bound = std::min(last_bound(), kNoBound);
  found.settled = found.brief + kMargin * std::min(static_cast<std::int64_t>(bound), kLongestHead);
  std::int64_t elements = 1;  // In a unit, of all values.
  for (const Node* node : nodes_) {
    const auto count_for = [&](std::int64_t units) {
      return element_count(evaluate(node->output().shape(), with_units(units)));
    };
    elements += count_for(kFewestUnits + 1) - count_for(kFewestUnits);
  }
  if (bound > 0) found.confirming = std::max(kConfirmingElements / elements, static_cast<std::int64_t>(2 * bound));
  return found;
}

double Cone::last_bound() const {
  ValueMap<double> growth;  // In a unit, of the values that count positions.
  double last = 0;
  for (const Node* node : nodes_) {
    const Value y = node->output();
    double own = HUGE_VAL;
    if (node->op == Op::iota && is_timed(y.shape()[node->axis()]))
      own = static_cast<double>(extent_of(y.shape()[node->axis()]).rate);
    for (const Value input : node->inputs) {
      if (const double* found = growth.find(input)) own = std::min(own, *found);
    }
    if (own == HUGE_VAL) continue;
    const Fn function = node->op == Op::map ? node->function() : Fn::where;
    const auto [least, greatest] =
        (function != Fn::where ? constant_range(*node) : std::nullopt).value_or(std::pair(1, 1));
    if (function == Fn::multiply) {
      own *= least;
    } else if (function == Fn::divide || function == Fn::floor_divide) {
      own /= greatest;
    } else {
      last = std::max(last, greatest / own);
    }
    last = std::max(last, 1 / own);
    if (y.dtype() != DType::boolean) growth[y] = own;
  }
  return last;
}

}  // namespace ingot::stream
