#include "frontend/language/text/liveness.h"

#include <algorithm>

namespace ingot::text {
namespace {

void add_reads(const Expression& expression, Names& live) {
  for_each_part(expression, [&](const Expression& part) {
    if (part.kind == Expression::Kind::name) live.insert(part.text);
  });
}

void add_reads(const std::vector<Expression>& expressions, Names& live) {
  for (const Expression& expression : expressions) add_reads(expression, live);
}

const std::string& root_name(const Expression& place) {
  return place.kind == Expression::Kind::subscript ? root_name(place.operands[0]) : place.text;
}

// Adds what the statements assign to `assigned`, if there is one.
void mark_assigned(std::vector<Statement>& statements, Names* assigned) {
  for (Statement& statement : statements) {
    const bool control = !statement.bodies.empty() && statement.kind != Statement::Kind::nested;
    Names* own = control ? &statement.assigned : assigned;
    for (const Target& target : statement.targets) {
      if (own != nullptr) own->insert(root_name(target.place));
    }
    for (Body& body : statement.bodies) mark_assigned(body.statements, control ? own : nullptr);
    if (control && assigned != nullptr) assigned->insert(own->begin(), own->end());
  }
}

void mark_needed(Statement& statement, const Names& live) {
  statement.needed.clear();
  for (const std::string& name : statement.assigned) {
    if (live.contains(name)) statement.needed.insert(name);
  }
}

// Turns `live` from the names live after the statements into those live before them. `at_loop_head` is what a jump
// needs. Without `mark` it only asks what the statements read, which takes one walk even through loops.
void walk_back(std::vector<Statement>& statements, Names& live, const Names& at_loop_head, bool mark);

void walk_loop(Statement& loop, Names& live, bool mark) {
  Names read_first;
  walk_back(loop.bodies[0].statements, read_first, {}, false);
  if (loop.kind == Statement::Kind::count) read_first.erase(loop.targets[0].name());
  live.merge(read_first);
  if (loop.kind == Statement::Kind::repeat) add_reads(loop.values, live);
  if (!mark) return;
  mark_needed(loop, live);
  // Only names that the loop assigns matter to the statements inside it.
  Names inside = loop.needed;
  walk_back(loop.bodies[0].statements, inside, loop.needed, true);
}

void walk_branch(Statement& branch, Names& live, const Names& at_loop_head, bool mark) {
  mark_needed(branch, live);
  Names other = branch.needed;
  walk_back(branch.bodies[0].statements, live, at_loop_head, mark);
  walk_back(branch.bodies[1].statements, other, at_loop_head, mark);
  live.merge(other);
}

void walk_back(std::vector<Statement>& statements, Names& live, const Names& at_loop_head, bool mark) {
  for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
    if (statement->kind == Statement::Kind::branch) {
      walk_branch(*statement, live, at_loop_head, mark);
    } else if (statement->kind == Statement::Kind::repeat || statement->kind == Statement::Kind::count) {
      walk_loop(*statement, live, mark);
    } else if (statement->kind == Statement::Kind::leave || statement->kind == Statement::Kind::skip) {
      live.insert(at_loop_head.begin(), at_loop_head.end());
    } else {
      for (const Target& target : statement->targets) {
        if (target.place.kind == Expression::Kind::name) live.erase(target.name());
      }
      for (const Target& target : statement->targets) {
        if (target.place.kind != Expression::Kind::name) add_reads(target.place, live);
        if (target.type) add_reads(target.type->shape, live);
      }
      for (Body& region : statement->bodies) {
        Names inside;
        if (region.results) add_reads(*region.results, inside);
        walk_back(region.statements, inside, {}, mark);
        for (const Target& parameter : region.parameters) inside.erase(parameter.name());
        live.merge(inside);
      }
    }
    add_reads(statement->values, live);
  }
}

}  // namespace

void for_each_part(const Expression& expression, const std::function<void(const Expression&)>& visit) {
  visit(expression);
  for (const Expression& operand : expression.operands) for_each_part(operand, visit);
}

void mark_needed_names(GraphSyntax& graph) {
  std::vector<Statement>& statements = graph.body.statements;
  const auto is_flat = [](const Statement& statement) { return statement.bodies.empty(); };
  if (std::all_of(statements.begin(), statements.end(), is_flat)) return;
  mark_assigned(statements, nullptr);
  Names live;
  for (const Target& output : graph.outputs) {
    live.insert(output.name());
    if (output.type) add_reads(output.type->shape, live);
  }
  if (graph.body.results) add_reads(*graph.body.results, live);
  walk_back(statements, live, {}, true);
}

}  // namespace ingot::text
