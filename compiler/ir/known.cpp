#include "compiler/ir/known.h"

#include <algorithm>

#include "compiler/primitives/primitive.h"

namespace ingot {
namespace {

// Enough for the pads of a tensor of the largest rank.
constexpr std::int64_t kMostKnownElements = 2 * kLargestRank;

using Known = std::optional<std::vector<Dim>>;

std::vector<Dim> elements_of(const Array& array) { return to_shape(array.integers()); }

Array to_array(Value value) {
  return Array::from_integers(value.dtype(), evaluate(value.shape()), evaluate(*value.known()));
}

// Repeated arithmetic on a size can double its expression at each step, so past this it is left to run time.
constexpr int kMostAtoms = 100;

bool within_budget(const Dim& dim, int& budget) {
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (--budget < 0) return false;
      if (atom->kind != Atom::Kind::symbol &&
          !(within_budget(atom->operands[0], budget) && within_budget(atom->operands[1], budget)))
        return false;
    }
  }
  return true;
}

// 1 or 0, as a Dim.
Dim is_positive(const Dim& a) { return min(max(a, 0), 1); }
Dim differs(const Dim& a, const Dim& b) { return provably_different(a, b) ? 1 : min(max(a - b, b - a), 1); }

std::optional<Dim> apply_symbolic(std::string_view function, const std::vector<Dim>& arguments, DType result) {
  const Dim& a = arguments.front();
  const Dim& b = arguments.back();
  const bool natural = provably_less_equal(0, a) && b.low() > 0;
  if (function == "add") return a + b;
  if (function == "subtract") return a - b;
  if (function == "multiply") return a * b;
  if (function == "negative") return -a;
  if (function == "abs") return max(a, -a);
  if (function == "relu") return max(a, 0);
  if (function == "maximum" || function == "logical_or") return max(a, b);
  if (function == "minimum" || function == "logical_and") return min(a, b);
  if (function == "logical_not") return 1 - a;
  if (function == "floor_divide" || (function == "truncate_divide" && natural)) return floor_divide(a, b);
  if (function == "truncate_divide" && b.low() >= 0) return floor_divide(max(a, 0), b) - floor_divide(max(-a, 0), b);
  if ((function == "remainder" && b.low() > 0) || (function == "fmod" && natural)) return modulo(a, b);
  if (function == "equal") return 1 - differs(a, b);
  if (function == "not_equal") return differs(a, b);
  if (function == "less") return is_positive(b - a);
  if (function == "greater") return is_positive(a - b);
  if (function == "less_equal") return is_positive(b - a + 1);
  if (function == "greater_equal") return is_positive(a - b + 1);
  if (function == "where") return a == 0 ? b : a == 1 ? arguments[1] : b + a * (arguments[1] - b);
  if (function == "cast") return result == DType::boolean ? differs(a, 0) : a;
  return std::nullopt;
}

// Whether the value cannot wrap. Exporters keep sizes in i32 freely, so a modest multiple of a size is taken to fit
// that and i64. A large one, as in a hash of a size, is meant to wrap.
bool fits(const Dim& value, DType dtype) {
  if (int budget = kMostAtoms; !within_budget(value, budget)) return false;
  if (dtype == DType::boolean) return true;
  if ((dtype == DType::i32 || dtype == DType::i64) && !value.is_constant()) {
    const auto within = [](std::int64_t number, int bits) { return number >> bits == 0 || number >> bits == -1; };
    const auto modest = [&](const Term& term) { return within(term.coefficient, dtype == DType::i32 ? 16 : 40); };
    return within(value.offset(), dtype == DType::i32 ? 30 : 62) &&
           std::all_of(value.terms().begin(), value.terms().end(), modest);
  }
  return value.low() >= lowest_integer(dtype) && value.high() <= static_cast<std::int64_t>(highest_integer(dtype));
}

// The flat position in `operand` that each element of a tensor of `shape` reads, where axes of size 1 stretch.
std::int64_t stretched_position(std::int64_t position, const Ints& shape, const Ints& operand) {
  std::int64_t result = 0, stride = 1;
  for (std::size_t axis = operand.size(); axis-- > 0;) {
    if (operand[axis] != 1) result += position % shape[axis] * stride;
    position /= shape[axis];
    stride *= operand[axis];
  }
  return result;
}

Known map_known(const Node& node) {
  const Value output = node.output();
  const Ints shape = evaluate(output.shape());
  std::vector<Dim> result;
  for (std::int64_t i = 0; i < element_count(shape); ++i) {
    std::vector<Dim> arguments;
    for (const Value input : node.inputs) {
      arguments.push_back((*input.known())[stretched_position(i, shape, evaluate(input.shape()))]);
    }
    const std::optional<Dim> element = apply_symbolic(node.attributes.text("function"), arguments, output.dtype());
    if (!element || !fits(*element, output.dtype())) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

Known reduce_known(const Node& node) {
  const Value input = node.inputs.front(), output = node.output();
  const Ints from = evaluate(input.shape()), to = evaluate(output.shape());
  std::vector<std::optional<Dim>> totals(element_count(to));
  for (std::int64_t i = 0; i < element_count(from); ++i) {
    std::optional<Dim>& total = totals[stretched_position(i, from, to)];
    const Dim& element = (*input.known())[i];
    total = total ? apply_symbolic(node.attributes.text("function"), {*total, element}, output.dtype()) : element;
  }
  std::vector<Dim> result;
  for (const std::optional<Dim>& total : totals) {
    if (!total || !fits(*total, output.dtype())) return std::nullopt;
    result.push_back(*total);
  }
  return result;
}

// Runs a node that only moves elements on their places in a table, and looks the result up again.
Known moved_known(const Node& node, std::size_t data_inputs) {
  std::vector<Dim> table;
  std::vector<Array> inputs;
  for (const Value input : node.inputs) {
    if (inputs.size() >= data_inputs) {
      if (!is_static(*input.known())) return std::nullopt;
      inputs.push_back(to_array(input));
      continue;
    }
    Array& places = inputs.emplace_back(DType::i64, evaluate(input.shape()));
    for (std::int64_t i = 0; i < places.size(); ++i) places.set_integer(i, std::ssize(table) + i);
    table.insert(table.end(), input.known()->begin(), input.known()->end());
  }
  return permute(table, primitive(node.op).evaluate(node, inputs, {}).integers());
}

}  // namespace

Known infer_known(const Node& node) {
  if (node.outputs.size() != 1 || primitive(node.op).evaluate == nullptr) return std::nullopt;
  const Type& type = node.output().type();
  if (is_float(type.dtype) || is_storage_type(type.dtype) || type.dtype == DType::u64 || !is_static(type.shape))
    return std::nullopt;
  if (element_count(type.shape).value() > kMostKnownElements) return std::nullopt;
  if (node.op == Op::sizes) return node.attributes.dims("values");
  if (has_symbolic_attribute(node)) return std::nullopt;
  if (!std::all_of(node.inputs.begin(), node.inputs.end(), [](Value input) { return input.known().has_value(); }))
    return std::nullopt;
  try {
    if (std::all_of(node.inputs.begin(), node.inputs.end(), [](Value input) { return is_static(*input.known()); })) {
      std::vector<Array> inputs(node.inputs.size());
      std::transform(node.inputs.begin(), node.inputs.end(), inputs.begin(), to_array);
      return elements_of(primitive(node.op).evaluate(node, inputs, {}));
    }
    if (node.op == Op::map) return map_known(node);
    if (node.op == Op::reduce) return reduce_known(node);
    if (node.op == Op::gather) return moved_known(node, 1);
    if (node.op == Op::scatter && node.attributes.text("function") == "replace") return moved_known(node, 2);
    if (trait_of(node) == Trait::view || trait_of(node) == Trait::assembly)
      return moved_known(node, node.inputs.size());
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // An overflow or a bad index is for run time to deal with.
  }
}

}  // namespace ingot
