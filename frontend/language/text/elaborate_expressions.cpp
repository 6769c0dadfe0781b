// Names, operators and subscripts.
#include <algorithm>
#include <array>
#include <numbers>

#include "compiler/ir/known.h"
#include "compiler/ops/complex.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/scalar.h"
#include "frontend/language/text/elaborator.h"
#include "frontend/language/text/liveness.h"

namespace ingot::text {
namespace {

using Kind = Expression::Kind;

struct BinaryOperator {
  std::string_view symbol;
  std::string_view function;
  std::string_view on_flags = {};  // Where it differs for bool.
};

constexpr std::array<BinaryOperator, 21> kBinaryOperators = {{
    {"+", "add"},
    {"-", "subtract"},
    {"*", "multiply"},
    {"/", "divide"},
    {"//", "floor_divide"},
    {"%", "remainder"},
    {"**", "power"},
    {"@", "matmul"},
    {"==", "equal"},
    {"!=", "not_equal"},
    {"<", "less"},
    {"<=", "less_equal"},
    {">", "greater"},
    {">=", "greater_equal"},
    {"and", "logical_and"},
    {"or", "logical_or"},
    {"&", "bitwise_and", "logical_and"},
    {"|", "bitwise_or", "logical_or"},
    {"^", "bitwise_xor", "logical_xor"},
    {"<<", "left_shift"},
    {">>", "right_shift"},
}};

// An i64 scalar as a Dim, unless it is a tensor that merely holds a constant: arithmetic on those stays in the graph.
std::optional<Dim> as_size(const Operand& operand) {
  const std::optional<Dim> size = operand.known_size();
  if (!size || operand.own_dtype().value_or(DType::i64) != DType::i64) return {};
  return operand.kind == Operand::Kind::tensor && size->is_constant() ? std::nullopt : size;
}

std::optional<Operand> fold_sizes(const std::string& symbol, const Dim& a, const Dim& b) {
  const auto decided = [](bool yes, bool no) {
    return yes || no ? std::optional(Operand::of_flag(yes)) : std::nullopt;
  };
  try {
    if (symbol == "+") return Operand::of_size(a + b);
    if (symbol == "-") return Operand::of_size(a - b);
    if (symbol == "*") return Operand::of_size(a * b);
    if (symbol == "//") return Operand::of_size(floor_divide(a, b));
    if (symbol == "%" && provably_different(b, 0)) return Operand::of_size(modulo(a, b));
    if (symbol == "==") return decided(a == b, provably_different(a, b));
    if (symbol == "!=") return decided(provably_different(a, b), a == b);
    if (symbol == "<=") return decided(provably_less_equal(a, b), provably_less_equal(b + 1, a));
    if (symbol == "<") return fold_sizes("<=", a + 1, b);
    if (symbol == ">") return fold_sizes("<", b, a);
    if (symbol == ">=") return fold_sizes("<=", b, a);
  } catch (const Error&) {
    return {};  // A Dim refuses to overflow, whereas an i64 tensor wraps.
  }
  return {};
}

bool is_flag(const Operand& operand) {
  return operand.is_numeric() && operand.rank() == 0 && operand.suggested_dtype() == DType::boolean;
}

std::size_t count_operands(const Operand& operand) {
  std::size_t count = 1;
  for (const Operand& item : operand.items) count += count_operands(item);
  return count;
}

int nesting_of(const Operand& operand) {
  int nesting = 0;
  for (const Operand& item : operand.items) nesting = std::max(nesting, 1 + nesting_of(item));
  return nesting;
}

// Lists can be built from lists, statement after statement.
void check_list(const Operand& list) {
  constexpr std::size_t kLongestList = 1 << 20;
  if (nesting_of(list) > kLargestRank || count_operands(list) > kLongestList) {
    throw Mistake("this list is too large", "declare its type, as in x: f32[3] = [...], or load() it from a file");
  }
}

}  // namespace

bool needs_guard(const Expression& expression) {
  bool found = false;
  for_each_part(expression, [&](const Expression& part) {
    if (part.kind == Kind::subscript && part.operands[0].kind != Kind::member) found = true;
    if (is_call(part) && !is_builtin(part) && find_scalar_function(part.text) == nullptr) found = true;
  });
  return found;
}
namespace {

Operand list(Context& context, const Expression& expression) {
  Operand result{Operand::Kind::list};
  for (const Expression& item : expression.operands) result.items.push_back(evaluate(context, item));
  check_list(result);
  return result;
}

Operand unary(Context& context, const Expression& expression) {
  const Operand operand = evaluate(context, expression.operands[0]);
  context.move_to(expression.position);
  const bool is_number = operand.kind == Operand::Kind::number;
  if (expression.text == "-") {
    if (is_number && !is_flag(operand)) return Operand::of(operand.number.negated());
    return as_size(operand) ? binary(context, "-", Operand::of(Number()), operand)
                            : apply(context, "negative", {operand});
  }
  if (operand.suggested_dtype() == DType::boolean) {
    return is_number ? Operand::of_flag(operand.number.magnitude == 0) : apply(context, "logical_not", {operand});
  }
  if (expression.text == "not") return binary(context, "==", operand, Operand::of(Number()));
  return is_number ? binary(context, "-", Operand::of(Number::of_integer(-1)), operand)
                   : apply(context, "invert", {operand});
}

Operand chain(Context& context, const Expression& expression) {
  Operand result = evaluate(context, expression.operands[0]);
  for (const Expression& step : std::span(expression.operands).subspan(1)) {
    const auto right = [&] {
      Operand operand = evaluate(context, step.operands[0]);
      context.move_to(step.position);
      return operand;
    };
    context.move_to(step.position);
    result = step.text == "and" || step.text == "or" ? logical(context, step.text, result, needs_guard(step), right)
                                                     : binary(context, step.text, result, right());
  }
  return result;
}

Operand comparison(Context& context, const Expression& expression) {
  Operand left = evaluate(context, expression.operands[0]);
  Operand result;
  for (const Expression& step : std::span(expression.operands).subspan(1)) {
    Operand right = evaluate(context, step.operands[0]);
    context.move_to(step.position);
    const Operand holds = binary(context, step.text, left, right);
    result = result.kind == Operand::Kind::none ? holds : binary(context, "and", result, holds);
    left = std::move(right);
  }
  return result;
}

Operand member(Context& context, const Expression& expression) {
  const Operand operand = evaluate(context, expression.operands[0]);
  context.move_to(expression.position);
  const std::string& name = expression.text;
  if (name == "real" || name == "imag") return apply(context, name, {operand});
  const Value x = tensor(context, operand);
  if (name == "ndim") return Operand::of(Number::of_integer(x.rank()));
  if (name == "size") return Operand::of_size(element_count(x.shape()));
  if (name == "dtype") return {.kind = Operand::Kind::dtype, .dtype = x.dtype()};
  if (name == "T") return Operand::of(context.builder.transpose(x, ops::reversed_axes(x)));
  if (name != "shape") {
    context.refuse(expression.position, fmt::format("a tensor has no '.{}'", name),
                   "it has .shape, .ndim, .size, .dtype, .T, .real and .imag");
  }
  Operand shape{Operand::Kind::shape};
  for (const Dim& size : x.shape()) shape.items.push_back(Operand::of_size(size));
  return shape;
}

// One item or a plain slice of a list. Nothing if the list has to become a tensor first.
std::optional<Operand> list_subscript(Context& context, const Operand& list, const Expression& item) {
  const auto count = static_cast<std::int64_t>(list.items.size());
  const auto constant = [&](const Expression& part, std::optional<std::int64_t> absent) -> std::optional<std::int64_t> {
    if (part.kind == Kind::none) return absent;
    if (part.kind == Kind::ellipsis || needs_guard(part)) return {};
    const std::optional<Dim> size = evaluate(context, part).known_size();
    return size && size->is_constant() ? std::optional(size->value()) : std::nullopt;
  };
  if (item.kind != Kind::slice) {
    const std::optional<std::int64_t> index = constant(item, {});
    if (!index) return {};
    context.move_to(item.position);
    if (*index < -count || *index >= count) fail_on_shape("index {} is out of range for {}", *index, describe(list));
    return list.items[*index < 0 ? *index + count : *index];
  }
  const auto start = constant(item.operands[0], 0);
  const auto stop = constant(item.operands[1], count);
  if (!start || !stop || constant(item.operands[2], 1) != 1) return {};
  const auto clipped = [&](std::int64_t at) { return std::clamp<std::int64_t>(at < 0 ? at + count : at, 0, count); };
  Operand part{list.kind};
  for (std::int64_t i = clipped(*start); i < clipped(*stop); ++i) part.items.push_back(list.items[i]);
  return part;
}

Operand subscript(Context& context, const Expression& expression) {
  const Operand base = evaluate(context, expression.operands[0]);
  if (base.is_list() && expression.operands.size() == 2) {
    if (std::optional<Operand> item = list_subscript(context, base, expression.operands[1])) return *std::move(item);
  }
  context.move_to(expression.position);
  const Value x = tensor(context, base);
  return Operand::of(ops::subscript(context.builder, x, indices(context, expression)));
}

}  // namespace

Operand evaluate(Context& context, const Expression& expression) {
  if (expression.kind == Kind::number) return Operand::of(expression.number);
  if (expression.kind == Kind::name) return look_up(context, expression);
  const Override depth(context.expression_depth,
                       context.deeper(context.expression_depth, 2 * kDeepestNesting, expression.position));
  switch (expression.kind) {
    case Kind::none:
      return {};
    case Kind::string:
      return {.kind = Operand::Kind::string, .text = expression.text};
    case Kind::list:
      return list(context, expression);
    case Kind::unary:
      return unary(context, expression);
    case Kind::chain:
      return chain(context, expression);
    case Kind::comparison:
      return comparison(context, expression);
    case Kind::member:
      return member(context, expression);
    case Kind::subscript:
      return subscript(context, expression);
    case Kind::call:
    case Kind::method:
    case Kind::node:
      return call(context, expression);
    default:
      context.refuse(expression.position, "this has no value here", "? stands for a whole axis of a declared type");
  }
}

Operand look_up(Context& context, const Expression& name) {
  const std::string& text = name.text;
  const Operand* value = context.frame->scope.find(text);
  if (value == nullptr || context.in_type || (context.in_attribute && context.frame->shadowed_sizes.contains(text))) {
    if (const Operand* size = context.frame->scope.find(size_key(text))) return *size;
  }
  if (value != nullptr) {
    if (value->kind != Operand::Kind::unusable) return *value;
    context.refuse(name.position, fmt::format("'{}' {}", text, value->text),
                   "give it a value of one type on every path to here");
  }
  const Unit& unit = context.frame->unit;
  if (const auto variable = unit.variables.find(text); variable != unit.variables.end()) {
    context.move_to(name.position);
    return Operand::of(read_variable(context, variable->second));
  }
  if (const auto constant = unit.constants.find(text); constant != unit.constants.end()) {
    if (constant->second.kind != Operand::Kind::array || constant->second.known_size()) return constant->second;
    // One node serves all uses in a block, so that the weights are stored once.
    const std::string key = kHiddenMark + ("constant " + text);
    if (context.frame->scope.find(key) == nullptr) {
      context.move_to(name.position);
      context.frame->scope.set(key, Operand::of(tensor(context, constant->second)));
      context.builder.label(context.frame->scope.find(key)->tensor, text);
    }
    return *context.frame->scope.find(key);
  }
  if (const std::optional<DType> dtype = parse_dtype(text)) return {.kind = Operand::Kind::dtype, .dtype = *dtype};
  if (text == "newaxis") return {};
  if (text == "pi") return Operand::of(Number::of_real(std::numbers::pi));
  context.refuse(name.position, fmt::format("'{}' has no value yet", text),
                 context.in_type ? "a dimension gets its value from being a whole axis, as in x: f32[n]"
                                 : "assign it before this");
}

Operand binary(Context& context, const std::string& symbol, const Operand& left, const Operand& right) {
  if (left.kind == Operand::Kind::number && right.kind == Operand::Kind::number) {
    if (const std::optional<Number> folded = fold(symbol, left.number, right.number)) return Operand::of(*folded);
  } else if (as_size(left) && as_size(right)) {
    const Dim a = *as_size(left), b = *as_size(right);
    // What may wrap or divide by 0 becomes a node, except in a type, which can hold none.
    const bool is_plain = context.in_type || symbol != "//" || !cancels_divisor(a, b);
    std::optional<Operand> folded = is_plain ? fold_sizes(symbol, a, b) : std::nullopt;
    if (folded && (context.in_type || context.in_attribute || looks_like_size(folded->size, DType::i64)))
      return *std::move(folded);
  }
  const bool has_shape = left.kind == Operand::Kind::shape || right.kind == Operand::Kind::shape;
  if (symbol == "+" && has_shape && left.is_list() && right.is_list()) {
    Operand joined{.kind = Operand::Kind::shape, .items = left.items};
    joined.items.insert(joined.items.end(), right.items.begin(), right.items.end());
    check_list(joined);
    return joined;
  }
  const BinaryOperator& op = *std::find_if(kBinaryOperators.begin(), kBinaryOperators.end(),
                                           [&](const BinaryOperator& entry) { return entry.symbol == symbol; });
  if (symbol == "and" || symbol == "or") {
    const auto truth = [&](const Operand& operand) {
      return operand.suggested_dtype() == DType::boolean ? operand
                                                         : binary(context, "!=", operand, Operand::of(Number()));
    };
    return apply(context, op.function, {truth(left), truth(right)});
  }
  const DType dtype = common_dtype({&left, &right});
  if (symbol == "/" && !is_float(dtype)) {
    const Operand fraction = Operand::of(Number::of_real(1));
    if (left.is_weakly_typed() || right.is_weakly_typed()) common_dtype({&left, &right, &fraction});
    throw Mistake(fmt::format("/ does not divide {}", name_of(dtype)),
                  "use // to round down, or cast first, as in f32(a) / f32(b)");
  }
  return apply(context, dtype == DType::boolean && !op.on_flags.empty() ? op.on_flags : op.function, {left, right});
}

// Element by element, as in NumPy. Between two scalars the right side is skipped where the left one decides, if
// evaluating it could matter: `i < n and x[i] > 0`.
Operand logical(Context& context, const std::string& symbol, const Operand& left, bool guarded,
                const std::function<Operand()>& right) {
  const bool decisive = symbol == "or";
  const Location location = context.builder.location();
  if (left.known_flag() == !decisive) {
    const Operand other = right();
    return other.suggested_dtype() == DType::boolean ? other : binary(context, symbol, left, other);
  }
  if (!is_flag(left) || (!guarded && !left.known_flag())) return binary(context, symbol, left, right());

  bool scalar = true;
  Block evaluated;
  try {
    evaluated = context.within({}, [&] {
      const Scope::Layer layer(context.frame->scope);
      Operand other;
      context.placing_errors([&] { other = right(); });
      scalar = other.rank() == 0;
      return Values{
          tensor(context, is_flag(other) || !scalar ? other : binary(context, "!=", other, Operand::of(Number())))};
    });
  } catch (const ShapeError& error) {
    // As in `i < n and x[0] > 0` on an empty tensor, where the right side is a branch like any other.
    if (!left.known_flag())
      evaluated = context.within(failing_branch(context, error), [&] { return Values{tensor(context, left)}; });
  }
  context.builder.set_location(location);
  if (!scalar) return binary(context, symbol, left, right());
  if (left.known_flag()) return Operand::of_flag(decisive);
  Block skipped = context.within({}, [&] { return Values{tensor(context, Operand::of_flag(decisive))}; });
  if (decisive) std::swap(evaluated, skipped);
  return Operand::of(context.builder.if_else(tensor(context, left), std::move(evaluated), std::move(skipped))[0]);
}

std::vector<ops::Index> indices(Context& context, const Expression& subscript) {
  const auto index = [&](const Expression& part) {
    const Operand operand = evaluate(context, part);
    context.move_to(part.position);
    if (operand.kind == Operand::Kind::none) return Value();
    const bool empty = operand.is_list() && operand.items.empty();
    const Value value = tensor(context, operand, empty ? std::optional(DType::i64) : std::nullopt);
    if (is_float(value.dtype())) {
      throw Mistake(fmt::format("an index cannot be {}", to_string(value.type())), "cast it, as in i64(x)");
    }
    return value;
  };
  std::vector<ops::Index> result;
  for (const Expression& item : std::span(subscript.operands).subspan(1)) {
    if (item.kind == Kind::ellipsis) {
      result.push_back(ops::Index::ellipsis());
    } else if (item.kind == Kind::slice) {
      const Values parts = {index(item.operands[0]), index(item.operands[1]), index(item.operands[2])};
      result.push_back(ops::Index::slice(parts[0], parts[1], parts[2]));
      if (parts[0]) result.back().starts = interval_of(parts[0], context.counters);
    } else {
      const Value value = index(item);
      result.push_back(value ? ops::Index::at(value) : ops::Index::new_axis());
    }
  }
  context.move_to(subscript.position);
  return result;
}

}  // namespace ingot::text
