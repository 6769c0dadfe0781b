#include "frontend/language/text/expression_parser.h"

namespace ingot::text {
namespace {

using Kind = Expression::Kind;

// Python's precedence, loosest first.
constexpr int kNotLevel = 3;
constexpr int kComparisonLevel = 4;

int level_of(const Token& token) {
  if (token.kind != Token::Kind::symbol) return 0;
  const std::string_view text = token.text;
  if (text == "," || text == ")" || text == "]") return 0;
  if (text == "or") return 1;
  if (text == "and") return 2;
  if (text == "<" || text == "<=" || text == ">" || text == ">=" || text == "==" || text == "!=") {
    return kComparisonLevel;
  }
  if (text == "|") return 5;
  if (text == "^") return 6;
  if (text == "&") return 7;
  if (text == "<<" || text == ">>") return 8;
  if (text == "+" || text == "-") return 9;
  if (text == "*" || text == "/" || text == "//" || text == "%" || text == "@") return 10;
  return 0;
}

std::string describe(const Token& token) {
  if (token.kind == Token::Kind::end) return "the end of the text";
  if (token.kind == Token::Kind::newline) return "the end of the line";
  return token.kind == Token::Kind::string ? "a string" : fmt::format("'{}'", token.text);
}

}  // namespace

const Token& ExpressionParser::take() {
  const Token& token = peek();
  ++next_;
  return token;
}

bool ExpressionParser::at(std::string_view text, std::size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Kind::symbol || token.kind == Token::Kind::word) && token.text == text;
}

bool ExpressionParser::at_name(std::size_t ahead) const {
  return peek(ahead).kind == Token::Kind::word || peek(ahead).kind == Token::Kind::quoted_name;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!at(text)) return false;
  ++next_;
  return true;
}

void ExpressionParser::expect(std::string_view text, std::string hint) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text), std::move(hint));
}

void ExpressionParser::skip_newlines() {
  while (peek().kind == Token::Kind::newline) ++next_;
}

void ExpressionParser::unexpected(std::string_view wanted, std::string hint) const {
  source_.refuse(peek().position, fmt::format("expected {}, but found {}", wanted, describe(peek())), std::move(hint));
}

void ExpressionParser::descend() {
  if (++depth_ > kDeepestNesting) {
    source_.refuse(peek().position, fmt::format("this expression nests more than {} deep", kDeepestNesting),
                   "give some of its parts names of their own");
  }
}

Expression ExpressionParser::name(std::string_view purpose) {
  if (!at_name()) {
    const bool reserved = spell_name(peek().text + "_") == peek().text + "_" && !peek().text.empty();
    unexpected(purpose, reserved ? fmt::format("to use it as a name, write `{}` in backquotes", peek().text) : "");
  }
  const Token& token = take();
  return {Kind::name, token.position, token.text};
}

Expression ExpressionParser::expression() { return binary(1); }

std::vector<Expression> ExpressionParser::expressions() {
  std::vector<Expression> result;
  result.push_back(expression());
  while (accept(",")) {
    skip_newlines();
    result.push_back(expression());
  }
  return result;
}

Expression ExpressionParser::binary(int level) {
  const int outer_depth = depth_;
  descend();
  Expression left;
  if (level <= kNotLevel && at("not")) {
    const Position position = take().position;
    left = make_expression(Kind::unary, position, "not", binary(kNotLevel));
  } else {
    left = unary();
  }
  for (int found = level_of(peek()); found >= level; found = level_of(peek())) {
    const Position position = peek().position;
    left = make_expression(found == kComparisonLevel ? Kind::comparison : Kind::chain, position, {}, std::move(left));
    while (level_of(peek()) == found) {
      const Token& symbol = take();
      skip_newlines();
      left.operands.push_back(make_expression(Kind::step, symbol.position, symbol.text, binary(found + 1)));
    }
  }
  depth_ = outer_depth;
  return left;
}

Expression ExpressionParser::unary() {
  const int outer_depth = depth_;
  Expression result;
  if (at("-") || at("+") || at("~")) {
    descend();
    const Token& symbol = take();
    result = unary();
    if (symbol.text == "-" && result.kind == Kind::number && result.number.kind != Number::Kind::boolean) {
      result.number = result.number.negated();
      result.position = symbol.position;
    } else if (symbol.text != "+") {
      result = make_expression(Kind::unary, symbol.position, symbol.text, std::move(result));
    }
  } else {
    result = postfix();
    if (at("**")) {
      descend();
      const Position position = take().position;
      result = make_expression(Kind::chain, position, {}, std::move(result),
                               make_expression(Kind::step, position, "**", unary()));
    }
  }
  depth_ = outer_depth;
  return result;
}

Expression ExpressionParser::postfix() {
  const int outer_depth = depth_;
  Expression result = primary();
  while (at("[") || at(".")) {
    descend();
    const Token& opener = take();
    if (opener.text == "[") {
      result = make_expression(Kind::subscript, opener.position, {}, std::move(result), subscript_item());
      while (more_items(opener, "]", false)) result.operands.push_back(subscript_item());
    } else {
      Expression member = name("a name after the dot");
      result = make_expression(at("(") ? Kind::method : Kind::member, member.position, member.text, std::move(result));
      if (result.kind == Kind::method) add_arguments(result);
    }
  }
  depth_ = outer_depth;
  return result;
}

// Steps over the comma before an item, or over the closing bracket if no item follows.
bool ExpressionParser::more_items(const Token& opener, std::string_view closer, bool first) {
  if (!first && !accept(",") && !at(closer)) {
    const bool far = opener.position.line != peek().position.line;
    unexpected(fmt::format("',' or '{}'", closer),
               far ? fmt::format("the '{}' on line {} is still open", opener.text, opener.position.line) : "");
  }
  return !accept(closer);
}

Expression ExpressionParser::subscript_item() {
  const Position position = peek().position;
  if (accept("...")) return {Kind::ellipsis, position};
  const auto part = [&] { return at(":") || at(",") || at("]") ? Expression{Kind::none, position} : expression(); };
  Expression start = at(":") ? part() : expression();
  if (!accept(":")) return start;
  Expression stop = part();
  Expression step = accept(":") ? part() : Expression{Kind::none, position};
  return make_expression(Kind::slice, position, {}, std::move(start), std::move(stop), std::move(step));
}

void ExpressionParser::add_arguments(Expression& call) {
  const Token& opener = take();
  bool keywords = false;
  for (bool first = true; more_items(opener, ")", first); first = false) {
    if (at_name() && at("=", 1)) {
      const Token& keyword = take();
      take();
      call.operands.push_back(make_expression(Kind::keyword, keyword.position, keyword.text, expression()));
      keywords = true;
    } else {
      if (keywords) unexpected("name=value", "positional arguments come before named ones");
      call.operands.push_back(expression());
    }
  }
}

Expression ExpressionParser::call(const Token& callee) {
  Expression result{Kind::call, callee.position, callee.text};
  add_arguments(result);
  return result;
}

Expression ExpressionParser::number() {
  const Token& token = take();
  const std::string text = token.text == "True" ? "true" : token.text == "False" ? "false" : token.text;
  const std::optional<Number> number = parse_number(text);
  if (!number) {
    source_.refuse(token.position, fmt::format("'{}' is not a number", text),
                   "numbers look like 12, 0.5 or 1e-3, and take a type as in f32(1)");
  }
  return {Kind::number, token.position, {}, {}, *number};
}

Expression ExpressionParser::primary() {
  const Token& token = peek();
  if (token.kind == Token::Kind::number) return number();
  if (at_name()) return at("(", 1) ? call(take()) : name("a name");
  if (token.kind == Token::Kind::string) return {Kind::string, token.position, take().text};
  if (at("[") || at("(")) {
    const bool square = take().text == "[";
    Expression list{Kind::list, token.position};
    for (bool first = true; more_items(token, square ? "]" : ")", first); first = false) {
      list.operands.push_back(expression());
      if (first && !square && accept(")")) return std::move(list.operands[0]);
    }
    return list;
  }
  if (at("true") || at("false") || at("True") || at("False") || at("inf") || at("nan")) return number();
  if (accept("none") || accept("None")) return {Kind::none, token.position};
  if (accept("?")) return {Kind::open_size, token.position};
  unexpected("a value", at("//") || at("/") ? "a comment begins with #" : "");
}

TypeSyntax ExpressionParser::type() {
  const Expression element = name("a type, such as f32[batch, 3]");
  TypeSyntax result{dtype_named(source_, element.position, element.text)};
  if (at("[")) result.shape = primary().operands;
  return result;
}

Expression parse_expression(const Source& source, std::string_view text, std::optional<Position> fixed) {
  ExpressionParser parser(source, tokenize(source, text, fixed));
  parser.skip_newlines();
  Expression result = parser.expression();
  parser.skip_newlines();
  if (parser.peek().kind != Token::Kind::end) parser.unexpected("nothing more");
  return result;
}

DType dtype_named(const Source& source, Position position, const std::string& name) {
  if (const std::optional<DType> dtype = parse_dtype(name)) return *dtype;
  std::string choices = "the types are";
  for (int i = 0; i < kDTypeCount; ++i) {
    choices += fmt::format(" {}", name_of(static_cast<DType>(i)));
  }
  source.refuse(position, fmt::format("unknown element type '{}'", name), choices);
}

}  // namespace ingot::text
