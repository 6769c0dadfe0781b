// Parses the part of Python in which an archive writes open sizes and guards.
#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "frontend/common/context.h"
#include "frontend/pytorch/numbers.h"

namespace ingot::pytorch {
namespace {

constexpr int kDeepestExpression = 200;

struct Infix {
  std::string_view spelling, function;
  int precedence;
};
constexpr int kNot = 3, kComparison = 4, kSign = 10;
// A spelling comes before those that it starts with.
constexpr Infix kInfixes[] = {{"or ", "or_", 1},     {"and ", "and_", 2}, {"<<", "lshift", 7}, {">>", "rshift", 7},
                              {"==", "eq", 4},       {"!=", "ne", 4},     {"<=", "le", 4},     {">=", "ge", 4},
                              {"<", "lt", 4},        {">", "gt", 4},      {"|", "or_", 5},     {"&", "and_", 6},
                              {"+", "add", 8},       {"-", "sub", 8},     {"**", "pow", 11},   {"*", "mul", 9},
                              {"//", "floordiv", 9}, {"/", "truediv", 9}, {"%", "mod", 9}};

class ExpressionParser {
 public:
  ExpressionParser(Builder& builder, std::string_view text, const Names& names)
      : builder_(builder), whole_(text), rest_(text), names_(names) {}

  Value parse() {
    const Value value = expression();
    if (!at("") || !rest_.empty()) refuse();
    return value;
  }

 private:
  [[noreturn]] void refuse() const {
    throw reader::Refusal(Error(fmt::format("cannot read this expression of sizes: {}", whole_.substr(0, 200)),
                                "export the model with fixed sizes"));
  }

  bool at(std::string_view text) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.starts_with(text);
  }
  bool take(std::string_view text) {
    if (!at(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  void expect(std::string_view text) {
    if (!take(text)) refuse();
  }
  std::string until(char end) {
    const std::size_t length = rest_.find(end);
    if (length == std::string_view::npos) refuse();
    return std::string(std::exchange(rest_, rest_.substr(length + 1)).substr(0, length));
  }
  std::string word(std::string_view more = "_") {
    const auto is_part = [&](unsigned char c) {
      return std::isalnum(c) != 0 || more.find(c) != std::string_view::npos;
    };
    const std::size_t length = std::ranges::find_if_not(rest_, is_part) - rest_.begin();
    return std::string(std::exchange(rest_, rest_.substr(length)).substr(0, length));
  }
  Value apply(std::string_view function, Values numbers) {
    return apply_to_numbers(builder_, function, std::move(numbers));
  }

  Value expression() {
    const reader::Nested nested(depth_);
    const Value first = operation(0);
    if (!take("if ")) return first;
    const Value condition = operation(0);
    expect("else ");
    return apply("ite", {condition, first, expression()});
  }

  Value operation(int least) {
    const reader::Nested nested(depth_);
    if (depth_ > kDeepestExpression) refuse();
    Value left = take("not ") ? apply("not", {operation(kNot)}) : take("-") ? apply("neg", {operation(kSign)}) : atom();
    for (Value compared;;) {
      const Infix* infix = std::ranges::find_if(kInfixes, [&](const Infix& each) { return at(each.spelling); });
      if (infix == std::end(kInfixes) || infix->precedence < least) return left;
      expect(infix->spelling);
      const Value right = operation(infix->precedence > kSign ? kSign : infix->precedence + 1);
      const bool chains = infix->precedence == kComparison && compared;  // As in 0 <= n < 8.
      const Value result = apply(infix->function, {chains ? compared : left, right});
      left = chains ? apply("and_", {left, result}) : result;
      compared = infix->precedence == kComparison ? right : Value();
    }
  }

  Value number(std::string_view& text) {
    std::int64_t integer = 0;
    double real = 0;
    const auto whole = std::from_chars(text.data(), text.data() + text.size(), integer);
    const auto any = std::from_chars(text.data(), text.data() + text.size(), real);
    if (any.ec != std::errc()) refuse();
    text.remove_prefix(any.ptr - text.data());
    return whole.ec == std::errc() && whole.ptr == any.ptr ? builder_.size(integer) : builder_.scalar(DType::f64, real);
  }

  Value atom() {
    if (take("(")) {
      const Value inner = expression();
      expect(")");
      return inner;
    }
    if (at("L[")) return input();
    if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return number(rest_);
    const std::string name = word("_.");
    for (const std::string_view truth : {"True", "true", "False", "false"}) {
      if (name == truth) return builder_.scalar(DType::boolean, truth.size() == 4 ? 1 : 0);
    }
    expect("(");
    if (name == "Symbol" || name == "Float") {
      expect("'");
      const std::string text = until('\'');
      until(')');
      std::string_view digits = text;
      if (name == "Symbol" && !names_.symbol) refuse();
      return name == "Symbol" ? names_.symbol(text) : builder_.cast(number(digits), DType::f64);
    }
    if (!is_number_function(name)) refuse();
    Values arguments = {expression()};
    while (take(",")) arguments.push_back(expression());
    expect(")");
    return apply(name, std::move(arguments));
  }

  Value input() {
    if (!names_.input) refuse();
    expect("L");
    std::vector<std::string> path;
    while (true) {
      if (take("['")) {
        path.push_back(until('\''));
        expect("]");
      } else if (take("[")) {
        path.push_back(until(']'));
      } else if (!take(".")) {
        return names_.input(path, "", 0);
      } else if (std::string name = word(); !take("()")) {
        path.push_back(std::move(name));
      } else {
        std::int64_t index = 0;
        const std::string digits = take("[") ? until(']') : "0";
        if (std::from_chars(digits.data(), digits.data() + digits.size(), index).ec != std::errc()) refuse();
        return names_.input(path, name, index);
      }
    }
  }

  Builder& builder_;
  std::string_view whole_, rest_;
  const Names& names_;
  int depth_ = 0;
};

}  // namespace

Value evaluate_expression(Builder& builder, std::string_view text, const Names& names) {
  return ExpressionParser(builder, text, names).parse();
}

std::optional<std::string> symbol_in(std::string_view expression) {
  constexpr std::string_view kStart = "Symbol('";
  if (!expression.starts_with(kStart)) return std::nullopt;
  expression.remove_prefix(kStart.size());
  return std::string(expression.substr(0, expression.find('\'')));
}

}  // namespace ingot::pytorch
