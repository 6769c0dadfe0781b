#include "compiler/analysis/scalars.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/known.h"
#include "compiler/ir/primitive.h"
#include "compiler/primitives/scalar.h"

namespace ingot {
namespace {

constexpr std::int64_t kMostScalars = 512;  // In a tensor.

bool is_small(Value value) { return is_static(value.shape()) && element_count(value.shape()).value() <= kMostScalars; }

bool holds_plain_scalars(Value value) {
  return is_small(value) &&
         (value.dtype() == DType::f32 || value.dtype() == DType::f64 || value.dtype() == DType::boolean);
}

std::size_t data_inputs_of(const Node& node) {
  return node.op == Op::gather ? 1 : node.op == Op::scatter ? 2 : node.inputs.size();
}

// For each element that a gather or a scatter picks, its place in the first input. Nothing if an index is out of range.
std::optional<Ints> picked_places(const Node& node) {
  const Value x = node.inputs[0];
  const std::size_t first = data_inputs_of(node);
  const Ints shape = evaluate(x.shape()), strides = row_major_strides(shape);
  Ints offsets(element_count(node.inputs[first].shape()).value());
  std::int64_t axis = node.axis();
  for (std::size_t i = first; i < node.inputs.size(); ++i, ++axis) {
    if (node.inputs[i].constant() == nullptr) return std::nullopt;
    for (std::int64_t k = 0; k < std::ssize(offsets); ++k) {
      const std::int64_t index = node.inputs[i].constant()->integer(k);
      if (index < -shape[axis] || index >= shape[axis]) return std::nullopt;
      offsets[k] += (index < 0 ? index + shape[axis] : index) * strides[axis];
    }
  }
  Ints places;
  const std::int64_t block = shape[node.axis()] * strides[node.axis()];
  for (std::int64_t start = 0; start < element_count(shape); start += block) {
    for (const std::int64_t offset : offsets) {
      for (std::int64_t k = 0; k < strides[axis - 1]; ++k) places.push_back(start + offset + k);
    }
  }
  return places;
}

}  // namespace

bool Scalars::can_expand(const Node& node) {
  if (node.op == Op::constant) return true;
  const Values data(node.inputs.begin(), node.inputs.begin() + static_cast<std::ptrdiff_t>(data_inputs_of(node)));
  if (node.outputs.size() != 1 || !holds_plain_scalars(node.output()) || has_symbolic_attribute(node) ||
      !std::ranges::all_of(data, holds_plain_scalars) || !std::ranges::all_of(node.inputs, is_small))
    return false;
  if (node.op == Op::gather || node.op == Op::scatter) return picked_places(node).has_value();
  if (node.op == Op::map) {
    const Fn function = node.function();
    return function != Fn::bitcast && (!is_comparison(function) || node.inputs[0].dtype() != DType::boolean);
  }
  return node.op == Op::reduce || node.op == Op::dot || trait_of(node) == Trait::view ||
         trait_of(node) == Trait::assembly;
}

const Scalars::Tensor& Scalars::tensor(Value value) {
  if (const Tensor* found = tensors_.find(value)) return *found;
  Tensor& made = tensors_[value];
  for (std::int64_t i = 0; i < element_count(value.shape()).value(); ++i) {
    if (value.constant() != nullptr) {
      made.elements.push_back(number(value.dtype(), value.constant()->real(i)));
    } else {
      made.elements.push_back(steps_.size());
      steps_.push_back({.dtype = value.dtype(), .source = value, .place = i});
    }
  }
  return made;
}

void Scalars::alias(Value value, Value same) { tensors_[value] = tensor(same); }

void Scalars::expand(const Node& node) {
  if (node.op == Op::constant) return;
  bool is_seeded = node.output().map_if(Fn::jacobian_seed) != nullptr;
  for (std::size_t i = 0; i < data_inputs_of(node); ++i) is_seeded = tensor(node.inputs[i]).is_seeded || is_seeded;
  Ids result = node.op == Op::map       ? map(node)
               : node.op == Op::reduce  ? reduce(node)
               : node.op == Op::dot     ? dot(node)
               : node.op == Op::scatter ? scatter(node)
                                        : move(node);
  tensors_[node.output()] = {std::move(result), is_seeded && node.output().dtype() != DType::boolean};
}

Scalars::Id Scalars::number(DType dtype, double value) {
  value = Array::scalar(dtype, value).real(0);
  const auto [entry, is_new] = numbers_.try_emplace({dtype, std::bit_cast<std::uint64_t>(value)}, steps_.size());
  if (is_new) steps_.push_back({dtype, value});
  return entry->second;
}

std::optional<Scalars::Id> Scalars::shortcut(Fn function, DType dtype, const std::vector<Operand>& operands) {
  const Operand &a = operands.front(), &b = operands.back();
  const auto is = [&](const Operand& operand, double value) { return steps_[operand.id].number == value; };
  const auto vanishes = [&](const Operand& operand) { return operand.is_seeded && is(operand, 0); };
  switch (function) {
    case Fn::jacobian_seed:
    case Fn::stop_gradient:
      return a.id;
    case Fn::where:
      if (operands[1].id == b.id || steps_[a.id].number) return is(a, 0) ? b.id : operands[1].id;
      break;
    case Fn::negative:
      if (vanishes(a)) return a.id;
      if (steps_[a.id].function == Fn::negative) return steps_[a.id].operands[0];
      break;
    case Fn::add:
      if (vanishes(a) || vanishes(b)) return vanishes(a) ? b.id : a.id;
      break;
    case Fn::subtract:
      if (vanishes(a) || vanishes(b)) return vanishes(b) ? a.id : apply(Fn::negative, dtype, {b});
      break;
    case Fn::multiply:
      if (vanishes(a) || is(b, 1)) return a.id;
      if (vanishes(b) || is(a, 1)) return b.id;
      if (is(a, -1) || is(b, -1)) return apply(Fn::negative, dtype, {is(a, -1) ? b : a});
      break;
    case Fn::divide:
      if (vanishes(a) || is(b, 1)) return a.id;
      // All the columns of a Jacobian share one division.
      if (a.is_seeded && !is(a, 1))
        return apply(Fn::multiply, dtype, {a, {apply(Fn::divide, dtype, {{number(dtype, 1), false}, b}), false}});
      break;
    case Fn::power:
      if (is(b, 1)) return a.id;
      if (is(b, 2)) return apply(Fn::multiply, dtype, {a, a});
      if (is(b, 3)) return apply(Fn::multiply, dtype, {{apply(Fn::multiply, dtype, {a, a}), a.is_seeded}, a});
      break;
    default:
      break;
  }
  return std::nullopt;
}

Scalars::Id Scalars::apply(Fn function, DType dtype, const std::vector<Operand>& operands, bool in_product) {
  if (const std::optional<Id> known = shortcut(function, dtype, operands)) return *known;
  Ids ids = mapped(operands, &Operand::id);
  const ScalarFunction& definition = scalar_function(function);
  if (std::ranges::all_of(ids, [&](Id id) { return steps_[id].number.has_value(); })) {
    const double a = *steps_[ids.front()].number, b = *steps_[ids.back()].number;
    return number(dtype, function == Fn::cast   ? a
                         : is_logical(function) ? static_cast<double>(definition.logical(a != 0, b != 0))
                                                : definition.real(a, b));
  }
  // Which of two zeros is the larger depends on their order.
  if (function == Fn::add || function == Fn::multiply) std::ranges::sort(ids);
  const auto [entry, is_new] = calls_.try_emplace({function, dtype, ids}, steps_.size());
  if (is_new) steps_.push_back({.dtype = dtype, .function = function, .operands = ids, .may_fuse = true});
  steps_[entry->second].may_fuse &= (function == Fn::add || function == Fn::subtract) &&
                                    (in_product || std::ranges::any_of(operands, &Operand::is_seeded));
  return entry->second;
}

Scalars::Ids Scalars::map(const Node& node) {
  const Value y = node.output();
  const auto places = mapped(node.inputs, [&](Value input) { return stretched_places(y.shape(), input.shape()); });
  Ids result;
  for (std::size_t at = 0; at < places[0].size(); ++at) {
    std::vector<Operand> operands;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Tensor& input = tensor(node.inputs[i]);
      operands.push_back({input.elements[places[i][at]], input.is_seeded});
    }
    result.push_back(apply(node.function(), y.dtype(), operands));
  }
  return result;
}

Scalars::Ids Scalars::reduce(const Node& node) {
  const Value y = node.output();
  const Tensor& x = tensor(node.inputs[0]);
  Ids result(element_count(y.shape()).value(), number(y.dtype(), reducer_identity(node.function(), y.dtype()).real(0)));
  const Ints places = stretched_places(node.inputs[0].shape(), y.shape());
  for (std::size_t i = 0; i < places.size(); ++i) {
    Id& total = result[places[i]];
    total = apply(node.function(), y.dtype(), {{total, x.is_seeded}, {x.elements[i], x.is_seeded}});
  }
  return result;
}

Scalars::Ids Scalars::dot(const Node& node) {
  const auto leading = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const Value y = node.output();
  const Tensor &a = tensor(node.inputs[0]), &b = tensor(node.inputs[1]);
  const Ints lefts = stretched_places(leading(y), leading(node.inputs[0])),
             rights = stretched_places(leading(y), leading(node.inputs[1]));
  const std::int64_t rows = y.shape().end()[-2].value(), columns = y.shape().back().value(),
                     depth = node.inputs[0].shape().back().value();
  const bool is_seeded = a.is_seeded || b.is_seeded;
  Ids result(element_count(y.shape()).value(), number(y.dtype(), 0));
  for (std::int64_t at = 0; at < std::ssize(result); ++at) {
    const std::int64_t matrix = at / (rows * columns), row = at / columns % rows;
    for (std::int64_t k = 0; k < depth; ++k) {
      const Id term = apply(Fn::multiply, y.dtype(),
                            {{a.elements[(lefts[matrix] * rows + row) * depth + k], a.is_seeded},
                             {b.elements[(rights[matrix] * depth + k) * columns + at % columns], b.is_seeded}});
      result[at] = apply(Fn::add, y.dtype(), {{result[at], is_seeded}, {term, is_seeded}}, true);
    }
  }
  return result;
}

Scalars::Ids Scalars::scatter(const Node& node) {
  const Tensor &x = tensor(node.inputs[0]), &updates = tensor(node.inputs[1]);
  const bool is_seeded = x.is_seeded || updates.is_seeded;
  const Ints places = *picked_places(node);
  Ids result = x.elements;
  for (std::size_t i = 0; i < places.size(); ++i) {
    Id& element = result[places[i]];
    element = node.function() == Fn::replace ? updates.elements[i]
                                             : apply(node.function(), node.output().dtype(),
                                                     {{element, is_seeded}, {updates.elements[i], is_seeded}});
  }
  return result;
}

Scalars::Ids Scalars::move(const Node& node) {
  if (node.op == Op::gather) return permute(elements(node.inputs[0]), *picked_places(node));
  Ids all;
  for (const Value input : node.inputs) std::ranges::copy(elements(input), std::back_inserter(all));
  return permute(all, *moved_places(node));
}

}  // namespace ingot
