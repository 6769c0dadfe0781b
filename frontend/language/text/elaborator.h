// Turns the syntax of a graph into nodes, by running it on operands in place of numbers. Each file handles one kind of
// syntax, and these are the functions by which they call each other.
#pragma once

#include <span>

#include "compiler/ops/registry.h"
#include "compiler/ops/subscript.h"
#include "compiler/support/shape_error.h"
#include "frontend/language/text/context.h"

namespace ingot::text {

// In a loop's body these two are flags: whether `break` has run, and whether `break` or `continue` has.
inline constexpr const char* kLeft = "\xff<left>";
inline constexpr const char* kJumped = "\xff<jumped>";

bool is_call(const Expression& expression);
bool is_builtin(const Expression& call);  // A cast, len, load or the like, which no operator implements.
bool has_operator_prefix(const Expression& call);
bool is_from_import(const Unit& unit, const Expression& call);  // As in `file.graph(x)`.
// If the expression is `vmap(f, ...)`, a call of f that has no arguments yet.
std::optional<Expression> mapped_callee(const Unit& unit, const Expression& call);
// Whether evaluating it could fail the call or have an effect, so that `and` and `or` must be able to skip it.
bool needs_guard(const Expression& expression);

// One axis of a declared type that may bring in a name: `n`, `?`, `n <= 8` or `1 <= n <= 8`.
struct AxisName {
  std::string name;  // Empty for ?.
  std::optional<Dim> low, high;
};

// What must survive a list of statements.
struct Onward {
  const Names& needed;
  bool statements_follow = false;  // In the same pass through a loop's body.
};

struct Argument {
  std::string keyword;  // Empty if positional.
  Operand operand;
  const Expression* syntax;
};

inline std::string size_key(const std::string& name) { return kHiddenMark + ("size " + name); }

// elaborate_graphs.cpp
Operand top_level_value(Context& context, const Unit& unit, const Declaration& declaration);
Graph public_graph(Context& context, const Unit& unit, const GraphSyntax& graph, bool report_inputs);
Operand call_graph(Context& context, const Unit& unit, const GraphSyntax& graph, const std::vector<Argument>& arguments,
                   Position position);
Operand call_import(Context& context, const Imported& import, const std::string& graph_name,
                    const std::vector<Argument>& arguments, Position position);

// elaborate_operands.cpp
Value tensor(Context& context, const Operand& operand, std::optional<DType> literal_dtype = {});
Operand condition(Context& context, const Expression& expression);
Attribute attribute(Context& context, const Operand& operand, Parameter::Kind kind, const std::string& name,
                    const std::optional<Dim>& capacity = {});
Value as_size_if_bounded(Context& context, Value scalar);

// elaborate_types.cpp
std::optional<Dim> named_size(Context& context, const std::string& name);
Dim size_of_axis(Context& context, const Expression& axis);
std::optional<AxisName> axis_name(Context& context, const Expression& axis);
Dim introduce_size(Context& context, const Expression& axis);
Operand evaluate_as(Context& context, const Expression& expression, const std::optional<TypeSyntax>& type);
Value with_dtype_and_rank(Context& context, const Operand& operand, const Target& target, const std::string& what);
Value with_declared_sizes(Context& context, Value x, const TypeSyntax& type, const std::string& what, bool is_result);
void offer_bounds(Context& context, const Operand& operand, const TypeSyntax& type);

// elaborate_expressions.cpp
Operand evaluate(Context& context, const Expression& expression);
Operand look_up(Context& context, const Expression& name);
Operand binary(Context& context, const std::string& symbol, const Operand& left, const Operand& right);
Operand logical(Context& context, const std::string& symbol, const Operand& left, bool guarded,
                const std::function<Operand()>& right);
std::vector<ops::Index> indices(Context& context, const Expression& subscript);

// elaborate_calls.cpp
Operand call(Context& context, const Expression& expression);
Operand load(Context& context, const std::vector<Argument>& arguments);
Operand apply(Context& context, std::string_view name, const std::vector<Operand>& operands);
Value read_variable(Context& context, std::size_t place);
void write_variable(Context& context, std::size_t place, const Operand& operand);

// elaborate_statements.cpp
void run(Context& context, std::span<const Statement> statements, const Onward& onward);
void assign_all(Context& context, const Statement& statement, Operand values);
void assign(Context& context, const Target& target, Operand operand);
void assign(Context& context, const Expression& place, Operand operand, bool local);
Block failing_branch(Context& context, const ShapeError& error, const Block* other = nullptr);

// elaborate_loops.cpp
void loop_statement(Context& context, const Statement& statement);

// elaborate_regions.cpp
void nested_statement(Context& context, const Statement& statement);

}  // namespace ingot::text
