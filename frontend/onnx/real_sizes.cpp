#include "frontend/onnx/real_sizes.h"

#include <cmath>

#include "compiler/interpreter/interpreter.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kLargestDenominator = 1 << 12;
constexpr int kMostNodes = 200;

struct Fraction {
  Dim numerator;
  std::int64_t denominator = 1;  // Positive.

  // A float holds it exactly. Any other fraction was rounded, and is only good for taking its floor or ceiling.
  bool exact() const { return (denominator & (denominator - 1)) == 0; }
  Dim floor() const { return floor_divide(numerator, denominator); }
  Dim ceil() const { return ceil_divide(numerator, denominator); }
};
using Fractions = std::vector<Fraction>;

std::optional<Fraction> to_fraction(double real) {
  for (std::int64_t denominator = 1; denominator <= kLargestDenominator && std::abs(real) < 1e12; denominator *= 2) {
    const double numerator = real * static_cast<double>(denominator);
    if (numerator == std::floor(numerator)) return Fraction{static_cast<std::int64_t>(numerator), denominator};
  }
  return std::nullopt;
}

std::optional<Fraction> apply(const std::string& function, const Fraction& a, const Fraction& b) {
  if (function == "floor") return Fraction{a.floor()};
  if (function == "ceil") return Fraction{a.ceil()};
  if (function == "cast") return a;
  if (!a.exact() || !b.exact() || a.denominator > kLargestDenominator || b.denominator > kLargestDenominator)
    return std::nullopt;
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  const std::int64_t common = a.denominator * b.denominator;
  if (function == "add") return Fraction{left + right, common};
  if (function == "subtract") return Fraction{left - right, common};
  if (function == "negative") return Fraction{-a.numerator, a.denominator};
  if (function == "maximum") return Fraction{max(left, right), common};
  if (function == "minimum") return Fraction{min(left, right), common};
  if (function == "multiply") return Fraction{a.numerator * b.numerator, common};
  if (function == "divide" && right.is_constant() && right.value() > 0) return Fraction{left, right.value()};
  return std::nullopt;
}

std::optional<Fractions> fractions_of(Value value, int& budget);

std::optional<Fractions> computed_fractions(const Node& node, std::size_t count, int& budget) {
  std::vector<Fractions> inputs;
  for (const Value input : node.inputs) {
    auto fractions = fractions_of(input, budget);
    if (!fractions) return std::nullopt;
    inputs.push_back(std::move(*fractions));
  }
  Fractions result;
  if (node.op == Op::concat || node.op == Op::reshape) {
    for (const Fractions& input : inputs) result.insert(result.end(), input.begin(), input.end());
    return result;
  }
  if (node.op == Op::reduce && count == 1 && !inputs[0].empty()) {
    std::optional<Fraction> total = inputs[0][0];
    for (std::size_t i = 1; total && i < inputs[0].size(); ++i)
      total = apply(node.attributes.text("function"), *total, inputs[0][i]);
    return total ? std::optional(Fractions{*total}) : std::nullopt;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const auto element = [&](const Fractions& input) { return input[input.size() == 1 ? 0 : i]; };
    std::optional<Fraction> fraction;
    if (node.op == Op::map) {
      fraction = apply(node.attributes.text("function"), element(inputs.front()), element(inputs.back()));
    } else if (node.op == Op::broadcast) {
      fraction = element(inputs[0]);
    } else if (node.op == Op::slice && node.inputs[0].rank() == 1 && is_static(node.attributes.dims("starts"))) {
      fraction = inputs[0][node.attributes.integers("starts")[0] + i * node.attributes.integers("steps")[0]];
    }
    if (!fraction) return std::nullopt;
    result.push_back(*fraction);
  }
  return result;
}

std::optional<Fractions> fractions_of(Value value, int& budget) {
  const Dim count = element_count(value.shape());
  if (--budget < 0 || value.rank() > 1 || !count.is_constant() || count.value() > 2 * kLargestRank) return std::nullopt;
  Fractions result;
  if (value.known()) {
    for (const Dim& size : *value.known()) result.push_back({size});
    return result;
  }
  if ((value.dtype() != DType::f32 && value.dtype() != DType::f64) || value.node() == nullptr) return std::nullopt;
  const auto constant = evaluate_constant(value);
  if (!constant) return computed_fractions(*value.node(), count.value(), budget);
  for (const double real : constant->reals()) {
    const auto fraction = to_fraction(real);
    if (!fraction) return std::nullopt;
    result.push_back(*fraction);
  }
  return result;
}

}  // namespace

std::optional<Shape> truncated_sizes(Value value) try {
  int budget = kMostNodes;
  const auto fractions = fractions_of(value, budget);
  if (!fractions) return std::nullopt;
  Shape sizes;
  for (const auto& [numerator, denominator] : *fractions) {
    sizes.push_back(denominator == 1
                        ? numerator
                        : floor_divide(max(numerator, 0), denominator) - floor_divide(max(-numerator, 0), denominator));
  }
  return sizes;
} catch (const Error&) {
  return std::nullopt;  // Too large for a Dim, so not a size.
}

}  // namespace ingot::onnx
