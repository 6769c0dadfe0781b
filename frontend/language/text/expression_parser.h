// Reads expressions and types from tokens. parser.cpp builds statements and declarations on it.
#pragma once

#include "frontend/language/text/lexer.h"
#include "frontend/language/text/syntax.h"

namespace ingot::text {

class ExpressionParser {
 public:
  ExpressionParser(const Source& source, std::vector<Token> tokens) : source_(source), tokens_(std::move(tokens)) {}

  Expression expression();
  std::vector<Expression> expressions();  // One or more, between commas.
  Expression postfix();                   // A name or a literal, with any calls, subscripts and members.
  Expression call(const Token& callee);   // From the opening parenthesis on.
  TypeSyntax type();
  Expression name(std::string_view purpose);

  const Source& source() const { return source_; }
  const Token& peek(std::size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  const Token& take();
  bool at(std::string_view text, std::size_t ahead = 0) const;  // A symbol, or a word that is not in backquotes.
  bool at_name(std::size_t ahead = 0) const;
  bool accept(std::string_view text);
  void expect(std::string_view text, std::string hint = {});
  void skip_newlines();
  // "expected `wanted`, but found ..." at the next token.
  [[noreturn]] void unexpected(std::string_view wanted, std::string hint = {}) const;

 private:
  Expression binary(int level);
  Expression unary();
  Expression primary();
  Expression number();
  Expression subscript_item();
  void add_arguments(Expression& call);
  bool more_items(const Token& opener, std::string_view closer, bool first);
  void descend();

  const Source& source_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int depth_ = 0;
};

// An expression of that kind with these operands, which are moved rather than copied as a braced list would be.
template <typename... Operands>
Expression make_expression(Expression::Kind kind, Position position, std::string text, Operands... operands) {
  Expression result{kind, position, std::move(text)};
  (result.operands.push_back(std::move(operands)), ...);
  return result;
}

// The whole of `text` as one expression. See tokenize for `fixed`.
Expression parse_expression(const Source& source, std::string_view text, std::optional<Position> fixed = {});

// The element type of that name. Throws an Error that lists the choices.
DType dtype_named(const Source& source, Position position, const std::string& name);

}  // namespace ingot::text
