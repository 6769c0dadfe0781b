
#include "compiler/ops/registry.h"
#include "frontend/language/text/elaborator.h"
#include "frontend/language/text/liveness.h"

namespace ingot::text {
namespace {

using Kind = Expression::Kind;

class NameChecker {
 public:
  NameChecker(const Unit& unit, const GraphSyntax& graph) : unit_(unit), graph_(graph) {}

  void run() {
    for (const Target& output : graph_.outputs) collect_sizes(output);
    collect(graph_.body);
    check(graph_.body);
  }

 private:
  void collect_all(const Expression& expression) {
    for_each_part(expression, [&](const Expression& part) {
      if (part.kind == Kind::name) names_.insert(part.text);
    });
  }

  void collect_sizes(const Target& target) {
    if (!target.type) return;
    for (const Expression& axis : target.type->shape) collect_all(axis);
  }

  void collect(const std::vector<Target>& targets) {
    for (const Target& target : targets) {
      if (target.place.kind == Kind::name) names_.insert(target.name());
      collect_sizes(target);
    }
  }

  void collect(const Body& body) {
    collect(body.parameters);
    for (const Statement& statement : body.statements) {
      collect(statement.targets);
      for (const Body& inner : statement.bodies) collect(inner);
      for (const Expression& value : statement.values) {
        for (const Expression& argument : value.operands) {
          if (argument.kind == Kind::keyword && (argument.text == "symbol" || argument.text == "shapes")) {
            collect_all(argument);
          }
        }
      }
    }
  }

  void check(const Body& body) {
    for (const Statement& statement : body.statements) {
      for (const Expression& value : statement.values) {
        if (statement.kind == Statement::Kind::nested) {
          check_operands(value, 0);
        } else {
          check(value);
        }
      }
      for (const Target& target : statement.targets) check(target.place);
      for (const Body& inner : statement.bodies) check(inner);
    }
    if (!body.results) return;
    for (const Expression& result : *body.results) check(result);
  }

  void check_operands(const Expression& expression, std::size_t first) {
    for (std::size_t i = first; i < expression.operands.size(); ++i) check(expression.operands[i]);
  }

  void check(const Expression& expression) {
    if (const std::optional<Expression> callee = mapped_callee(unit_, expression)) {
      check(*callee);
      return check_operands(expression, has_operator_prefix(expression) ? 2 : 1);
    }
    const bool qualified = is_from_import(unit_, expression);
    if (expression.kind == Kind::name) check_value(expression);
    if (is_call(expression) && !qualified) check_callee(expression);
    check_operands(expression, qualified || has_operator_prefix(expression) ? 1 : 0);
  }

  void check_value(const Expression& use) const {
    const std::string& name = use.text;
    if (names_.contains(name) || unit_.constants.contains(name) || unit_.variables.contains(name)) return;
    if (parse_dtype(name) || name == "newaxis" || name == "pi") return;
    std::vector<std::string> candidates(names_.begin(), names_.end());
    for (const auto& [known, value] : unit_.constants) candidates.push_back(known);
    for (const auto& [known, place] : unit_.variables) candidates.push_back(known);
    const bool callable = unit_.graphs.contains(name) || unit_.imports.contains(name);
    unit_.source.refuse(
        use.position, fmt::format("unknown name '{}'", name),
        callable ? fmt::format("it is a graph: call it, as in {}(x)", name) : suggest(name, candidates));
  }

  void check_callee(const Expression& call) const {
    const std::string& name = call.text;
    const Operator* op = find_operator(name);
    if (call.kind == Kind::call) {
      if (unit_.imports.contains(name)) return;
      if (unit_.graphs.contains(name) && (name != graph_.body.name || op == nullptr)) return;
    }
    if (op != nullptr) return check_keywords(call, *op);
    if (is_builtin(call)) return;
    std::vector<std::string> candidates;
    candidates.reserve(unit_.graphs.size() + unit_.imports.size() + all_operators().size());
    for (const auto& [known, graph] : unit_.graphs) candidates.push_back(known);
    for (const auto& [known, import] : unit_.imports) candidates.push_back(known);
    for (const Operator& known : all_operators()) candidates.emplace_back(known.name);
    std::string hint = suggest(name, candidates);
    if (call.kind == Kind::node && (unit_.graphs.contains(name) || unit_.imports.contains(name))) {
      hint = R"(to call a graph, write "call" in place of "op")";
    }
    unit_.source.refuse(call.position, fmt::format("unknown operator '{}'", name),
                        hint.empty() ? "`ingot ops` lists them all" : hint);
  }

  void check_keywords(const Expression& call, const Operator& op) const {
    for (const Expression& argument : call.operands) {
      if (argument.text == kUnchecked && can_be_unchecked(op.name)) continue;
      try {
        if (argument.kind == Kind::keyword) op.parameter(argument.text);
      } catch (const Error& error) {
        unit_.source.refuse(argument.position, error.message(), error.hint());
      }
    }
  }

  const Unit& unit_;
  const GraphSyntax& graph_;
  Names names_;
};

}  // namespace

void check_names(const Unit& unit, const GraphSyntax& graph) { NameChecker(unit, graph).run(); }

}  // namespace ingot::text
