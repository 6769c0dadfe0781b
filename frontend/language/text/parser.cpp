#include "frontend/language/text/parser.h"

#include <algorithm>
#include <span>

#include "frontend/common/trainable.h"
#include "frontend/language/text/expression_parser.h"
#include "frontend/language/text/liveness.h"

namespace ingot::text {
namespace {

using Kind = Expression::Kind;

struct Case {
  std::vector<Expression> tests;  // Any of which selects it.
  Body body;
};

Expression any_test(std::span<const Case> cases) {
  Expression chain{Kind::chain, cases[0].body.position};
  for (const Case& each : cases) {
    for (const Expression& test : each.tests) {
      chain.operands.push_back(chain.operands.empty() ? test : make_expression(Kind::step, test.position, "or", test));
    }
  }
  return chain;
}

// A `break` or `continue` that belongs to the loop that has these statements.
const Statement* find_jump(const std::vector<Statement>& statements) {
  for (const Statement& statement : statements) {
    if (statement.kind == Statement::Kind::leave || statement.kind == Statement::Kind::skip) return &statement;
    for (const Body& body : statement.bodies) {
      const Statement* jump = statement.kind == Statement::Kind::branch ? find_jump(body.statements) : nullptr;
      if (jump != nullptr) return jump;
    }
  }
  return nullptr;
}

// How many statements and expressions there are.
std::size_t weight(const std::vector<Statement>& statements) {
  std::size_t total = statements.size();
  const auto count = [&](const Expression&) { ++total; };
  for (const Statement& statement : statements) {
    for (const Target& target : statement.targets) for_each_part(target.place, count);
    for (const Expression& value : statement.values) for_each_part(value, count);
    for (const Body& body : statement.bodies) total += weight(body.statements);
  }
  return total;
}

// The cases as nested branches. The last is taken when no other is. A long switch is halved, so that it nests little.
Body lower_cases(std::span<Case> cases) {
  constexpr std::size_t kLongestChain = 16;
  if (cases.size() == 1) return std::move(cases[0].body);
  const std::size_t split = cases.size() > kLongestChain ? cases.size() / 2 : 1;
  Statement branch{Statement::Kind::branch, cases[0].body.position};
  branch.values.push_back(any_test(cases.first(split)));
  branch.bodies.push_back(lower_cases(cases.first(split)));
  branch.bodies.push_back(lower_cases(cases.subspan(split)));
  Body body{branch.position};
  body.statements.push_back(std::move(branch));
  return body;
}

class Parser : ExpressionParser {
 public:
  explicit Parser(const Source& source) : ExpressionParser(source, tokenize(source, source.text())) {}

  Program program() {
    Program result;
    skip_separators();
    if (accept("ingot")) version();
    for (skip_separators(); peek().kind != Token::Kind::end; skip_separators()) {
      if (at("import")) {
        result.imports.push_back(import_line());
      } else if (at("const") || at("var") || at("param")) {
        result.declarations.push_back(declaration());
      } else if (at("graph") || at("private")) {
        result.graphs.push_back(graph());
        continue;
      } else {
        unexpected("graph, const, var, param or import",
                   at("{") ? "a JSON graph's file name must end in .json" : "statements belong inside a graph");
      }
      end_statement();
    }
    return result;
  }

 private:
  void skip_separators() {
    for (skip_newlines(); accept(";");) skip_newlines();
  }

  bool at_statement_end() const {
    return peek().kind == Token::Kind::newline || peek().kind == Token::Kind::end || at(";") || at("}");
  }

  void end_statement() {
    if (!at_statement_end()) unexpected("the end of the statement");
  }

  // Steps over line ends only if `text` follows them.
  bool accept_below(std::string_view text) {
    std::size_t ahead = 0;
    while (peek(ahead).kind == Token::Kind::newline) ++ahead;
    if (!at(text, ahead)) return false;
    skip_newlines();
    return accept(text);
  }

  void version() {
    const std::optional<Number> number = peek().kind == Token::Kind::number ? parse_number(peek().text) : std::nullopt;
    if (!number || number->kind != Number::Kind::integer) unexpected("a format version", "write `ingot 1`");
    check_version(source(), take().position, number->magnitude);
    end_statement();
  }

  Import import_line() {
    const std::string form = "write import \"net.onnx\" as net";
    take();
    if (peek().kind != Token::Kind::string) unexpected("a file name in quotes", form);
    const Token& file = take();
    expect("as", form);
    Import result{file.position, file.text, name("a name for the import").text};
    if (!accept("trainable")) return result;
    if (at_statement_end()) {
      result.trainable.emplace_back(kEveryWeight);
      return result;
    }
    const std::string listed = R"(write trainable alone for every weight, or trainable ["fc.weight", "head.*"])";
    expect("[", listed);
    while (!accept("]")) {
      if (peek().kind != Token::Kind::string) unexpected("a weight's name in quotes", listed);
      result.trainable.push_back(take().text);
      if (!accept(",") && !at("]")) unexpected("',' or ']'");
    }
    return result;
  }

  Target declared_name(std::string_view purpose) {
    Target target{name(purpose)};
    if (accept(":")) target.type = type();
    return target;
  }

  std::vector<Target> declared_names(std::string_view purpose) {
    std::vector<Target> targets;
    expect("(");
    while (!accept(")")) {
      targets.push_back(declared_name(purpose));
      if (!accept(",") && !at(")")) unexpected("',' or ')'");
    }
    return targets;
  }

  Declaration declaration() {
    const std::string& word = take().text;
    Declaration result{word == "const" ? Declaration::Kind::constant
                       : word == "var" ? Declaration::Kind::variable
                                       : Declaration::Kind::parameter};
    result.target = declared_name("a name");
    expect("=", "give it a value, such as = 0 or = load(\"w.npy\")");
    skip_newlines();
    result.value = expression();
    return result;
  }

  GraphSyntax graph() {
    GraphSyntax result{accept("private")};
    expect("graph");
    const Expression title = name("a name for the graph");
    std::vector<Target> inputs = declared_names("an input's name");
    if (accept_below("->")) {
      skip_newlines();
      result.outputs = at("(") ? declared_names("an output's name") : std::vector{declared_name("an output's name")};
    }
    result.body = block("return");
    result.body.position = title.position;
    result.body.name = title.text;
    result.body.parameters = std::move(inputs);
    return result;
  }

  void descend_block() {
    if (++block_depth_ > kDeepestNesting) {
      source().refuse(peek().position, fmt::format("blocks nest more than {} deep here", kDeepestNesting),
                      "each `else if` counts as one; a switch may have any number of cases");
    }
  }

  // `closing_word` is `return` or `yield` where the block may end with one.
  Body block(std::string_view closing_word = {}) {
    descend_block();
    skip_newlines();
    Body body{peek().position};
    expect("{", at(":") ? "blocks go in braces" : at("=") ? "to compare, write ==" : "");
    for (skip_separators(); !accept("}"); skip_separators()) {
      if (peek().kind == Token::Kind::end || (at("graph") && at_name(1))) {
        unexpected("'}'", fmt::format("the '{{' on line {} is still open", body.position.line));
      }
      if (at("return") || at("yield")) {
        results(body, closing_word);
      } else {
        statement(body.statements);
      }
    }
    --block_depth_;
    return body;
  }

  void results(Body& body, std::string_view closing_word) {
    const Token& word = take();
    body.results = at_statement_end() ? std::vector<Expression>() : expressions();
    skip_separators();
    if (word.text == closing_word && at("}")) return;
    if (word.text == "yield") source().refuse(word.position, "`yield` can only be the last statement of a region");
    source().refuse(word.position, "`return` can only be the last statement of a graph",
                    "assign to the outputs' names instead");
  }

  void statement(std::vector<Statement>& statements) {
    const Position position = peek().position;
    if (at_nested_node()) {
      statements.push_back(nested_node({Statement::Kind::nested, position}));
    } else if (at("if")) {
      statements.push_back(branch());
    } else if (at_list_loop()) {
      add_list_loop(statements);
    } else if (at("while") || at("for")) {
      statements.push_back(loop());
    } else if (at("switch")) {
      add_switch(statements);
    } else if (at("break") || at("continue")) {
      if (loop_depth_ == 0) {
        source().refuse(position, fmt::format("`{}` is outside any loop", peek().text),
                        "the cases of a switch do not fall through, so they need no `break`");
      }
      statements.push_back({take().text == "break" ? Statement::Kind::leave : Statement::Kind::skip, position});
      end_statement();
    } else if ((at("const") || at("var") || at("param") || at("import")) && at_name(1)) {
      source().refuse(position, fmt::format("`{}` belongs at the top level", peek().text), "move it above the graph");
    } else if (at("elif") && !at("=", 1)) {
      source().refuse(position, "there is no `elif`", "write `else if`");
    } else {
      statements.push_back(assignment());
      end_statement();
    }
  }

  Statement branch() {
    Statement result{Statement::Kind::branch, take().position};
    result.values.push_back(expression());
    result.bodies.push_back(block());
    result.bodies.push_back({result.position});
    if (!accept_below("else")) return result;
    if (at("if")) {
      descend_block();
      result.bodies[1].position = peek().position;
      result.bodies[1].statements.push_back(branch());
      --block_depth_;
    } else {
      result.bodies[1] = block();
    }
    return result;
  }

  Statement loop() {
    Statement result{at("for") ? Statement::Kind::count : Statement::Kind::repeat, peek().position};
    take();
    if (result.kind == Statement::Kind::repeat) {
      result.values.push_back(expression());
    } else {
      const std::string form = "write for k in range(start, stop), with an optional step, or for x in [a, b]";
      result.targets.push_back({name("a name for the counter"), {}, true});
      expect("in", form);
      if (!at("range") || !at("(", 1)) unexpected("range(...)", form);
      Expression range = call(take());
      if (range.operands.empty() || range.operands.size() > 3 || range.operands.back().kind == Kind::keyword) {
        source().refuse(range.position, "range takes one to three positional arguments", form);
      }
      result.values = std::move(range.operands);
    }
    ++loop_depth_;
    result.bodies.push_back(block());
    --loop_depth_;
    return result;
  }

  bool at_list_loop() const {
    if (!at("for")) return false;
    std::size_t ahead = 2;
    while (at(",", ahead)) ahead += 2;
    return at("in", ahead) && (at("[", ahead + 1) || at("(", ahead + 1));
  }

  // `for a, b in [(x, 1), (y, 2)]` repeats its body for each item, so the items may differ in type and shape.
  void add_list_loop(std::vector<Statement>& statements) {
    const Position position = take().position;
    std::vector<Target> names;
    do {
      names.push_back({name("a name for the item"), {}, true});
    } while (accept(","));
    expect("in");
    Expression list = postfix();
    if (list.kind != Kind::list) source().refuse(list.position, "expected range(...) or a list such as [a, b]");
    ++loop_depth_;
    const std::vector<Statement> body = block().statements;
    --loop_depth_;
    if (const Statement* jump = find_jump(body))
      source().refuse(jump->position, "a loop over a list cannot use `break` or `continue`", "use `if` or a range");
    constexpr std::size_t kMostRepeated = 1 << 18;
    repeated_ += list.operands.size() * weight(body);
    if (repeated_ > kMostRepeated) source().refuse(position, "the loops over lists are too long", "loop over a range");

    // As in Python, the whole list is evaluated first.
    std::vector<Statement> passes;
    std::size_t count = 0;
    for (Expression& item : list.operands) {
      const bool spread = names.size() > 1 && item.kind == Kind::list;
      Statement naming{Statement::Kind::assign, item.position, names};
      for (Expression& value : spread ? std::span(item.operands) : std::span(&item, 1)) {
        const Expression held{Kind::name, value.position,
                              fmt::format("{}item{} {}", kHiddenMark, block_depth_, count++)};
        statements.push_back({Statement::Kind::assign, held.position, {{held}}, {std::move(value)}});
        naming.values.push_back(held);
      }
      if (spread && naming.values.size() != names.size())
        source().refuse(naming.position, fmt::format("this item needs {} values, one for each name", names.size()));
      passes.push_back(std::move(naming));
      passes.insert(passes.end(), body.begin(), body.end());
    }
    std::ranges::move(passes, std::back_inserter(statements));
  }

  void add_switch(std::vector<Statement>& statements) {
    Statement subject{Statement::Kind::assign, take().position};
    const Expression held{Kind::name, subject.position, fmt::format("{}switch{}", kHiddenMark, block_depth_)};
    subject.targets.push_back({held});
    subject.values.push_back(expression());
    skip_newlines();
    expect("{");
    std::vector<Case> cases;
    std::optional<Body> fallback;
    Names seen;
    for (skip_separators(); !accept("}"); skip_separators()) {
      if (at("default")) {
        if (fallback) source().refuse(peek().position, "this switch already has a default");
        take();
        fallback = block();
        continue;
      }
      if (!accept("case")) unexpected("case, default or '}'");
      Case each;
      for (Expression& label : expressions()) {
        const Position position = label.position;
        if (label.kind == Kind::number && !seen.insert(to_string(label.number)).second) {
          source().refuse(position, fmt::format("this switch already has a case {}", to_string(label.number)));
        }
        each.tests.push_back(make_expression(Kind::comparison, position, {}, held,
                                             make_expression(Kind::step, position, "==", std::move(label))));
      }
      each.body = block();
      cases.push_back(std::move(each));
    }
    cases.push_back({{}, fallback ? std::move(*fallback) : Body{subject.position}});
    statements.push_back(std::move(subject));
    for (Statement& lowered : lower_cases(cases).statements) statements.push_back(std::move(lowered));
  }

  // `if(c) then {...}` and the like differ from statements and calls by the region's name after the parenthesis.
  bool at_nested_node() const {
    if (!at("(", 1) || (!at("if") && !at("while") && !at("kernel"))) return false;
    std::size_t ahead = 2;
    for (int open = 1; open > 0 && peek(ahead).kind != Token::Kind::end; ++ahead) {
      open += at("(", ahead) ? 1 : at(")", ahead) ? -1 : 0;
    }
    return peek(ahead).kind == Token::Kind::word;
  }

  Statement nested_node(Statement result) {
    result.kind = Statement::Kind::nested;
    result.values.push_back(call(take()));
    const int outer_loops = std::exchange(loop_depth_, 0);
    while (peek().kind == Token::Kind::word || at("else")) {
      const Token& title = take();
      std::vector<Target> parameters = at("(") ? declared_names("a parameter's name") : std::vector<Target>();
      Body& region = result.bodies.emplace_back(block("yield"));
      region.position = title.position;
      region.name = title.text;
      region.parameters = std::move(parameters);
    }
    loop_depth_ = outer_loops;
    return result;
  }

  void check_place(const Expression& place) const {
    if (place.kind == Kind::subscript) return check_place(place.operands[0]);
    if (place.kind != Kind::name) source().refuse(place.position, "only a name or a subscript of one can be assigned");
  }

  Statement assignment() {
    Statement result{Statement::Kind::assign, peek().position};
    if (!at_name()) {
      unexpected("a statement", at("//") || at("/") ? "a comment begins with #"
                                : at("=", 1)        ? fmt::format("as a name it needs backquotes: `{}`", peek().text)
                                                    : "");
    }
    do {
      Target& target = result.targets.emplace_back(Target{postfix()});
      if (target.place.kind == Kind::name && accept(":")) target.type = type();
    } while (accept(","));

    const Expression& first = result.targets[0].place;
    const bool alone = result.targets.size() == 1;
    if (alone && (first.kind == Kind::call || first.kind == Kind::method) && at_statement_end()) {
      result.values.push_back(std::move(result.targets[0].place));
      result.targets.clear();
      return result;
    }
    const Token& symbol = peek();
    const bool updates = alone && symbol.kind == Token::Kind::symbol && symbol.text.size() > 1 &&
                         symbol.text.back() == '=' && !at("==") && !at("!=") && !at("<=") && !at(">=");
    if (!updates && !at("=")) unexpected("'='", "a statement is an assignment, a call or control flow");
    for (const Target& target : result.targets) check_place(target.place);
    take();
    skip_newlines();
    if (updates) {
      Expression step =
          make_expression(Kind::step, symbol.position, symbol.text.substr(0, symbol.text.size() - 1), expression());
      result.values.push_back(make_expression(Kind::chain, symbol.position, {}, first, std::move(step)));
    } else if (at_nested_node()) {
      return nested_node(std::move(result));
    } else {
      result.values = expressions();
    }
    return result;
  }

  int block_depth_ = 0;
  int loop_depth_ = 0;
  std::size_t repeated_ = 0;  // The weight of all the copies that loops over lists have made.
};

}  // namespace

Program parse_program(const Source& source) { return Parser(source).program(); }

}  // namespace ingot::text
