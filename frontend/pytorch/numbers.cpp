#include "frontend/pytorch/numbers.h"

#include <algorithm>

#include "compiler/ops/sizes.h"

namespace ingot::pytorch {
namespace {

constexpr std::int64_t kLargestUnrolledPower = 8;

// Python's name for it. `where`, `cast` and `stop_gradient` stand for a choice, float() and a number as it is.
std::optional<Fn> number_function(std::string_view name) {
  using enum Fn;
  static const std::map<std::string_view, Fn> functions = {{"add", add},
                                                           {"Add", add},
                                                           {"sub", subtract},
                                                           {"mul", multiply},
                                                           {"Mul", multiply},
                                                           {"truediv", divide},
                                                           {"IntTrueDiv", divide},
                                                           {"FloatTrueDiv", divide},
                                                           {"Rational", divide},
                                                           {"floordiv", floor_divide},
                                                           {"FloorDiv", floor_divide},
                                                           {"CleanDiv", floor_divide},
                                                           {"mod", remainder},
                                                           {"Mod", remainder},
                                                           {"PythonMod", remainder},
                                                           {"pow", power},
                                                           {"Pow", power},
                                                           {"PowByNatural", power},
                                                           {"FloatPow", power},
                                                           {"max", maximum},
                                                           {"Max", maximum},
                                                           {"min", minimum},
                                                           {"Min", minimum},
                                                           {"neg", negative},
                                                           {"abs", abs},
                                                           {"Abs", abs},
                                                           {"sqrt", sqrt},
                                                           {"pos", stop_gradient},
                                                           {"Integer", stop_gradient},
                                                           {"Identity", stop_gradient},
                                                           {"float", cast},
                                                           {"ToFloat", cast},
                                                           {"int", trunc},
                                                           {"trunc", trunc},
                                                           {"TruncToInt", trunc},
                                                           {"floor", floor},
                                                           {"FloorToInt", floor},
                                                           {"ceil", ceil},
                                                           {"ceiling", ceil},
                                                           {"CeilToInt", ceil},
                                                           {"round", round},
                                                           {"RoundToInt", round},
                                                           {"eq", equal},
                                                           {"Equality", equal},
                                                           {"ne", not_equal},
                                                           {"Unequality", not_equal},
                                                           {"lt", less},
                                                           {"le", less_equal},
                                                           {"gt", greater},
                                                           {"ge", greater_equal},
                                                           {"and_", bitwise_and},
                                                           {"And", bitwise_and},
                                                           {"or_", bitwise_or},
                                                           {"Or", bitwise_or},
                                                           {"not", logical_not},
                                                           {"Not", logical_not},
                                                           {"lshift", left_shift},
                                                           {"rshift", right_shift},
                                                           {"ite", where}};
  for (const std::string_view prefix : {"_operator.", "builtins.", "math.", "torch.sym_", "torch._sym_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const auto found = functions.find(name);
  return found != functions.end() ? std::optional(found->second) : std::nullopt;
}

Value apply_to_one(Builder& builder, Fn function, Value x) {
  if (function == Fn::stop_gradient) return x;
  if (function == Fn::logical_not) return builder.map(function, {builder.cast(x, DType::boolean)});
  if (function == Fn::cast) return builder.cast(x, DType::f64);
  if (function == Fn::sqrt) return builder.map(function, {builder.cast(x, DType::f64)});
  const bool rounds = function == Fn::floor || function == Fn::ceil || function == Fn::trunc || function == Fn::round;
  if (!is_float(x.dtype())) x = builder.cast(x, DType::i64);
  if (!rounds) return builder.map(function, {x});
  return is_float(x.dtype()) ? ops::cast_keeping_sizes(builder, builder.map(function, {x}), DType::i64) : x;
}

Value apply_to_two(Builder& builder, Fn function, Value a, Value b) {
  const bool of_flags = a.dtype() == DType::boolean && b.dtype() == DType::boolean;
  if (of_flags && (function == Fn::bitwise_and || function == Fn::bitwise_or))
    return builder.map(function == Fn::bitwise_and ? Fn::logical_and : Fn::logical_or, {a, b});
  const std::optional<Dim> exponent =
      function == Fn::power && b.known() ? std::optional(b.known()->front()) : std::nullopt;
  if (exponent && exponent->is_constant() && exponent->value() > 0 && exponent->value() <= kLargestUnrolledPower) {
    Value product = a;
    for (std::int64_t i = 1; i < exponent->value(); ++i) product = apply_to_two(builder, Fn::multiply, product, a);
    return product;
  }
  const bool is_real =
      is_float(a.dtype()) || is_float(b.dtype()) || function == Fn::divide || (exponent && exponent->high() < 0);
  a = builder.cast(a, is_real ? DType::f64 : DType::i64);
  return builder.map(function, {a, builder.cast(b, a.dtype())});
}

}  // namespace

bool is_number_function(std::string_view name) { return number_function(name).has_value(); }

Value apply_to_numbers(Builder& builder, std::string_view name, Values numbers) {
  const std::optional<Fn> function = number_function(name);
  if (!function || numbers.empty()) fail("the function '{}' of sizes is not supported", name);
  if (*function == Fn::where) return builder.map(Fn::where, std::move(numbers));
  if (numbers.size() == 1) return apply_to_one(builder, *function, numbers[0]);
  Value result = numbers[0];
  for (const Value next : std::span(numbers).subspan(1)) result = apply_to_two(builder, *function, result, next);
  return result;
}

Value as_number(Builder& builder, Value x) {
  const DType dtype = holds_reals(x.dtype()) ? DType::f64 : x.dtype() == DType::boolean ? x.dtype() : DType::i64;
  return builder.cast(builder.reshape(x, {}), dtype);
}

void require_true(Builder& builder, Value condition, const std::string& message) {
  condition = builder.cast(builder.reshape(condition, {}), DType::boolean);
  if (condition.known()) return builder.require_equal(condition.known()->front(), 1, message);
  builder.add_node(op::Assert{message}, {condition});
}

}  // namespace ingot::pytorch
