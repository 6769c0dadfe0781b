#include "compiler/ir/known.h"

#include <algorithm>

#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

using Known = std::optional<std::vector<Dim>>;

std::vector<Dim> elements_of(const Array& array) { return to_shape(array.integers()); }

Array to_array(Value value) {
  return Array::from_integers(value.dtype(), evaluate(value.shape()), evaluate(*value.known()));
}

// Repeated multiplication can double a polynomial at each step, so past this it is left to run time.
constexpr int kLongestKnown = 100;

// 1 or 0, as a Dim.
Dim is_positive(const Dim& a) { return min(max(a, 0), 1); }
Dim differs(const Dim& a, const Dim& b) { return provably_different(a, b) ? 1 : min(max(a - b, b - a), 1); }

std::optional<Dim> apply_symbolic(Fn function, const std::vector<Dim>& arguments, DType result) {
  const Dim& a = arguments.front();
  const Dim& b = arguments.back();
  const bool natural = provably_less_equal(0, a) && b.low() > 0;
  if (function == Fn::add) return a + b;
  if (function == Fn::subtract) return a - b;
  if (function == Fn::multiply) return a * b;
  if (function == Fn::negative) return -a;
  if (function == Fn::abs) return max(a, -a);
  if (function == Fn::relu) return max(a, 0);
  if (function == Fn::maximum || function == Fn::logical_or) return max(a, b);
  if (function == Fn::minimum || function == Fn::logical_and) return min(a, b);
  if (function == Fn::logical_not) return 1 - a;
  if (function == Fn::floor_divide || (function == Fn::truncate_divide && natural)) return floor_divide(a, b);
  if (function == Fn::truncate_divide && b.low() >= 0) return floor_divide(max(a, 0), b) - floor_divide(max(-a, 0), b);
  if ((function == Fn::remainder && b.low() > 0) || (function == Fn::fmod && natural)) return modulo(a, b);
  if (function == Fn::equal) return 1 - differs(a, b);
  if (function == Fn::not_equal) return differs(a, b);
  if (function == Fn::less) return is_positive(b - a);
  if (function == Fn::greater) return is_positive(a - b);
  if (function == Fn::less_equal) return is_positive(b - a + 1);
  if (function == Fn::greater_equal) return is_positive(a - b + 1);
  if (function == Fn::where) return a == 0 ? b : a == 1 ? arguments[1] : b + a * (arguments[1] - b);
  if (function == Fn::cast) return result == DType::boolean ? differs(a, 0) : a;
  return std::nullopt;
}

Known map_known(const Node& node, Assumptions& assumptions) {
  const Value output = node.output();
  std::vector<std::vector<Dim>> arguments(element_count(output.shape()).value());
  for (const Value input : node.inputs) {
    const Ints places = stretched_places(output.shape(), input.shape());
    for (std::size_t i = 0; i < places.size(); ++i) arguments[i].push_back((*input.known())[places[i]]);
  }
  std::vector<Dim> result;
  for (const std::vector<Dim>& given : arguments) {
    const auto element = apply_to_sizes(node.function(), given, output.dtype(), assumptions);
    if (!element || !looks_like_size(*element, output.dtype())) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

Known reduce_known(const Node& node, Assumptions& assumptions) {
  const Value input = node.inputs.front(), output = node.output();
  const Ints places = stretched_places(input.shape(), output.shape());
  std::vector<std::optional<Dim>> totals(element_count(output.shape()).value());
  for (std::size_t i = 0; i < places.size(); ++i) {
    std::optional<Dim>& total = totals[places[i]];
    const Dim& element = (*input.known())[i];
    total = total ? apply_to_sizes(node.function(), {*total, element}, output.dtype(), assumptions) : element;
    if (!total) return std::nullopt;
  }
  std::vector<Dim> result;
  for (const std::optional<Dim>& total : totals) {
    if (!total || !looks_like_size(*total, output.dtype())) return std::nullopt;
    result.push_back(*total);
  }
  return result;
}

Known computed_known(const Node& node, Assumptions& assumptions) {
  if (std::ranges::all_of(node.inputs, [](Value input) { return is_static(*input.known()); })) {
    std::vector<Array> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), to_array);
    return elements_of(primitive(node.op).evaluate(node, inputs, {}));
  }
  if (node.op == Op::map) return map_known(node, assumptions);
  if (node.op == Op::reduce) return reduce_known(node, assumptions);
  const std::optional<Ints> places = moved_places(node);
  if (!places) return std::nullopt;
  std::vector<Dim> table;
  for (const Value input : node.inputs) table.insert(table.end(), input.known()->begin(), input.known()->end());
  return permute(table, *places);
}

}  // namespace

std::optional<Dim> apply_to_sizes(Fn function, const std::vector<Dim>& arguments, DType result,
                                  Assumptions& assumptions) {
  std::optional<Dim> value = apply_symbolic(function, arguments, result);
  if (!value || result == DType::boolean) return value;
  const Dim& divisor = arguments.back();
  if (is_quotient(function) && cancels_divisor(arguments.front(), divisor)) {
    assumptions.push_back(
        {1, max(divisor, -divisor), fmt::format("a size is divided by {}, which is 0", to_string(divisor))});
  }
  // Generated code checks the magnitudes of 64-bit sizes for itself.
  if (result == DType::i64) return value;
  const auto lowest = lowest_integer(result), highest = static_cast<std::int64_t>(highest_integer(result));
  if (value->low() >= lowest && value->high() <= highest) return value;
  // Exporters keep sizes in i32 freely. In any other type, a size that may not fit is left to wrap.
  if (result != DType::i32 || provably_less_equal(highest + 1, *value) || provably_less_equal(*value, lowest - 1))
    return std::nullopt;
  const std::string message = fmt::format("the size {} does not fit in i32", to_string(*value));
  assumptions.push_back({lowest, *value, message});
  assumptions.push_back({*value, highest, message});
  return value;
}

bool looks_like_size(const Dim& value, DType dtype) {
  if (written_length(value) > kLongestKnown) return false;
  if (value.is_constant() || (dtype != DType::i32 && dtype != DType::i64)) return true;
  const auto within = [](std::int64_t number, int bits) { return number >> bits == 0 || number >> bits == -1; };
  const auto modest = [&](const Term& term) { return within(term.coefficient, dtype == DType::i32 ? 16 : 40); };
  return within(value.offset(), dtype == DType::i32 ? 30 : 62) && std::ranges::all_of(value.terms(), modest);
}

Ints stretched_places(const Shape& larger, const Shape& smaller) {
  const Ints shape = evaluate(larger), operand = evaluate(smaller);
  Ints places(element_count(shape));
  for (std::size_t i = 0; i < places.size(); ++i) {
    std::int64_t position = static_cast<std::int64_t>(i), stride = 1;
    for (std::size_t axis = operand.size(); axis-- > 0;) {
      if (operand[axis] != 1) places[i] += position % shape[axis] * stride;
      position /= shape[axis];
      stride *= operand[axis];
    }
  }
  return places;
}

// Runs the node on its inputs' places.
std::optional<Ints> moved_places(const Node& node) {
  const bool replaces = node.op == Op::scatter && node.function() == Fn::replace;
  const bool rearranges = trait_of(node) == Trait::view || trait_of(node) == Trait::assembly;
  if (node.op != Op::gather && !replaces && !rearranges) return std::nullopt;
  const std::size_t data_inputs = node.op == Op::gather ? 1 : replaces ? 2 : node.inputs.size();
  std::vector<Array> inputs;
  std::int64_t next = 0;
  for (const Value input : node.inputs) {
    if (inputs.size() >= data_inputs) {
      if (!input.known() || !is_static(*input.known())) return std::nullopt;
      inputs.push_back(to_array(input));
      continue;
    }
    Array& places = inputs.emplace_back(DType::i64, evaluate(input.shape()));
    for (std::int64_t i = 0; i < places.size(); ++i) places.set_integer(i, next++);
  }
  return primitive(node.op).evaluate(node, inputs, {}).integers();
}

Known infer_known(const Node& node, Assumptions& assumptions) {
  if (node.outputs.size() != 1 || primitive(node.op).evaluate == nullptr) return std::nullopt;
  const Type& type = node.output().type();
  if (is_float(type.dtype) || is_storage_type(type.dtype) || type.dtype == DType::u64 || !is_static(type.shape))
    return std::nullopt;
  if (element_count(type.shape).value() > kMostKnownElements) return std::nullopt;
  if (node.op == Op::sizes) return node.as<op::Sizes>().values;
  if (has_symbolic_attribute(node)) return std::nullopt;
  if (!std::ranges::all_of(node.inputs, [](Value input) { return input.known().has_value(); })) return std::nullopt;
  try {
    return computed_known(node, assumptions);
  } catch (const Error&) {
    return std::nullopt;  // An overflow or a bad index is for run time to deal with.
  }
}

}  // namespace ingot
