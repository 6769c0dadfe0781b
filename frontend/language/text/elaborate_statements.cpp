// Assignments and branches. A jump sets a flag, and what follows it becomes a branch on that flag.
#include <algorithm>
#include <array>

#include "compiler/analysis/queries.h"
#include "compiler/ops/creation.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {

struct Branch {
  Block block;
  std::map<std::string, Operand> changes;
  std::optional<ShapeError> failure;   // Why it cannot be typed.
  std::optional<bool> jumped = false;  // Nothing if only some paths through it jump.
};

namespace {

// A shape like this one that means something outside the block.
Shape seen_outside(Shape shape, const Block& block) {
  if (is_static(shape)) return shape;
  InnerSizes inner;
  inner.note(block);
  std::ranges::replace_if(shape, [&](const Dim& size) { return inner.appear_in(size); }, 0);
  return shape;
}

// A list of tensors stays a list: its items need not be alike.
bool can_join(const Operand& operand) {
  const auto is_scalar = [](const Operand& item) { return item.rank() == 0; };
  return operand.is_numeric() &&
         (operand.is_literal() || std::all_of(operand.items.begin(), operand.items.end(), is_scalar));
}

// A name that an `if` gives a value, with what each branch has for it. One of them is null if it does not matter.
struct Joined {
  std::string name;
  std::array<const Operand*, 2> operands;
  DType dtype;
};

void assignment(Context& context, const Statement& statement) {
  const std::vector<Target>& targets = statement.targets;
  Operand values{Operand::Kind::results};
  for (const Expression& value : statement.values) {
    const bool paired = targets.size() == statement.values.size();
    values.items.push_back(paired ? evaluate_as(context, value, targets[values.items.size()].type)
                                  : evaluate(context, value));
  }
  assign_all(context, statement, statement.values.size() == 1 ? std::move(values.items[0]) : std::move(values));
}

Branch build_branch(Context& context, const std::function<void()>& action) {
  Branch branch;
  try {
    branch.block = context.within({}, [&] {
      const Scope::Layer layer(context.frame->scope);
      context.placing_errors(action);
      branch.changes = layer.changes();
      if (context.frame->carried != nullptr) branch.jumped = context.frame->scope.find(kJumped)->known_flag();
      return Values();
    });
  } catch (const ShapeError& error) {
    branch.failure = error;
    branch.block = failing_branch(context, error);
  }
  return branch;
}

// Adds the `if`, with a result for each needed name that the branches leave different.
void join(Context& context, Value condition, Position position, const Onward& onward, Branch& first, Branch& second) {
  context.move_to(position);
  const std::array<Branch*, 2> branches = {&first, &second};
  const std::string place = "at " + brief(context.builder.location());
  Names changed;
  for (const Branch* branch : branches) {
    for (const auto& [name, operand] : branch->changes) changed.insert(name);
  }
  std::map<std::string, Operand> settled;
  std::vector<Joined> joined;
  std::optional<Value> negated;
  for (const std::string& name : changed) {
    const bool is_flag = name == kLeft || name == kJumped;
    if (name.starts_with(kHiddenMark) && !is_flag) continue;
    if (name == kJumped && !onward.statements_follow) continue;
    const bool carried = is_flag || (context.frame->carried != nullptr && context.frame->carried->contains(name));
    std::array<const Operand*, 2> operands{};
    bool missing = !carried && !onward.needed.contains(name);
    for (int side = 0; side < 2; ++side) {
      if (branches[side]->failure || (branches[side]->jumped == true && !carried)) continue;
      const auto found = branches[side]->changes.find(name);
      const Operand* operand =
          found != branches[side]->changes.end() ? &found->second : context.frame->scope.find(name);
      const bool has_value = operand != nullptr && operand->kind != Operand::Kind::unusable;
      // A name may be needed only where a jump takes it to the loop's next pass.
      if (!has_value && branches[side]->jumped == false && !onward.needed.contains(name)) continue;
      operands[side] = operand;
      missing = missing || operand == nullptr;
    }
    if (missing || (operands[0] == nullptr && operands[1] == nullptr)) {
      settled[name] = Operand::unusable("is not assigned on every path through the branch " + place);
      continue;
    }
    const Operand& a = *(operands[0] != nullptr ? operands[0] : operands[1]);
    const Operand& b = *(operands[1] != nullptr ? operands[1] : operands[0]);
    const bool both = operands[0] != nullptr && operands[1] != nullptr;
    const Operand* outer = context.frame->scope.find(name);
    if (a.kind == Operand::Kind::unusable || b.kind == Operand::Kind::unusable) {
      settled[name] = a.kind == Operand::Kind::unusable ? a : b;
    } else if (same(a, b) && (both || a.is_literal() || (outer != nullptr && same(a, *outer)))) {
      settled[name] = a;
    } else if (is_flag && a.kind == Operand::Kind::number && b.kind == Operand::Kind::number) {
      if (a.known_flag() == false && !negated) negated = context.builder.map(Fn::logical_not, {condition});
      settled[name] = Operand::of(a.known_flag() == true ? condition : *negated);
    } else {
      const bool ranks_fit = a.rank() == b.rank() || a.kind == Operand::Kind::number || b.kind == Operand::Kind::number;
      std::optional<DType> dtype;
      try {
        if (ranks_fit && can_join(a) && can_join(b)) dtype = common_dtype({&a, &b});
      } catch (const Mistake&) {
        dtype.reset();  // That matters only if the name is used again.
      }
      if (dtype) joined.push_back({name, operands, *dtype});
      settled[name] =
          Operand::unusable(fmt::format("is {} or {} after the branch {}", describe(a), describe(b), place));
    }
  }

  // A number, or a value that does not matter, takes its shape from the other branch, so those come second.
  std::array<Values, 2> results = {Values(joined.size()), Values(joined.size())};
  for (const bool followers : {false, true}) {
    for (int side = 0; side < 2; ++side) {
      branches[side]->block = context.within(std::move(branches[side]->block), [&] {
        for (std::size_t i = 0; i < joined.size(); ++i) {
          const Operand* operand = joined[i].operands[side];
          if (followers != (operand == nullptr || operand->kind == Operand::Kind::number)) continue;
          const Value other = results[1 - side][i];
          results[side][i] = operand != nullptr ? tensor(context, *operand, joined[i].dtype)
                                                : context.builder.scalar(joined[i].dtype, 0);
          if (!followers || !other || other.rank() == 0) continue;
          results[side][i] =
              ops::full(context.builder, seen_outside(other.shape(), branches[1 - side]->block), results[side][i]);
        }
        return results[side];
      });
    }
  }
  if (!joined.empty() || !first.block.nodes.empty() || !second.block.nodes.empty()) {
    const Values outputs = context.builder.if_else(condition, std::move(first.block), std::move(second.block));
    for (std::size_t i = 0; i < joined.size(); ++i) {
      Operand& result = settled[joined[i].name] = Operand::of(outputs[i]);
      for (const Operand* operand : joined[i].operands) {
        if (operand != nullptr && operand->is_weakly_typed()) result.weak_type = operand->weak_type;
      }
      if (!joined[i].name.starts_with(kHiddenMark)) context.builder.label(outputs[i], joined[i].name);
    }
  }
  for (auto& [name, operand] : settled) context.frame->scope.set(name, std::move(operand));
}

void if_statement(Context& context, const Statement& statement, bool statements_follow) {
  const Onward onward{statement.needed, statements_follow};
  const Operand test = condition(context, statement.values[0]);
  if (const std::optional<bool> known = test.known_flag())
    return run(context, statement.bodies[*known ? 0 : 1].statements, onward);
  // Outside all blocks every name is kept, for --output.
  const Onward kept{context.block_depth == 1 ? statement.assigned : statement.needed, statements_follow};
  Branch first = build_branch(context, [&] { run(context, statement.bodies[0].statements, onward); });
  Branch second = build_branch(context, [&] { run(context, statement.bodies[1].statements, onward); });
  if (first.failure && second.failure) throw ShapeError(*first.failure);
  join(context, test.tensor, statement.position, kept, first, second);
}

void skip_if_jumped(Context& context, std::span<const Statement> statements, const Onward& onward) {
  const Position position = statements[0].position;
  const Override depth(context.block_depth, context.deeper(context.block_depth, kDeepestNesting, position));
  const Operand jumped = *context.frame->scope.find(kJumped);
  const bool always_leaves = same(jumped, *context.frame->scope.find(kLeft));
  const auto assume = [&](bool has_jumped) {
    context.frame->scope.set(kJumped, Operand::of_flag(has_jumped));
    if (always_leaves || !has_jumped) context.frame->scope.set(kLeft, Operand::of_flag(has_jumped));
  };
  Branch skipped = build_branch(context, [&] { assume(true); });
  Branch rest = build_branch(context, [&] { assume(false), run(context, statements, onward); });
  join(context, jumped.tensor, position, onward, skipped, rest);
}

}  // namespace

void run(Context& context, std::span<const Statement> statements, const Onward& onward) {
  for (std::size_t i = 0; i < statements.size(); ++i) {
    const Statement& statement = statements[i];
    if (context.frame->carried != nullptr) {
      const std::optional<bool> jumped = context.frame->scope.find(kJumped)->known_flag();
      if (!jumped) return skip_if_jumped(context, statements.subspan(i), onward);
      if (*jumped) return;
    }
    if (statement.kind == Statement::Kind::assign) {
      assignment(context, statement);
    } else if (statement.kind == Statement::Kind::leave || statement.kind == Statement::Kind::skip) {
      if (statement.kind == Statement::Kind::leave) context.frame->scope.set(kLeft, Operand::of_flag(true));
      context.frame->scope.set(kJumped, Operand::of_flag(true));
    } else {
      const Override depth(context.block_depth,
                           context.deeper(context.block_depth, kDeepestNesting, statement.position));
      if (statement.kind == Statement::Kind::branch) {
        if_statement(context, statement, onward.statements_follow || i + 1 < statements.size());
      } else if (statement.kind == Statement::Kind::nested) {
        nested_statement(context, statement);
      } else {
        loop_statement(context, statement);
      }
    }
  }
}

void assign_all(Context& context, const Statement& statement, Operand values) {
  const std::vector<Target>& targets = statement.targets;
  if (targets.empty()) return;
  // One name may hold several results as a list, except in JSON, which has no way to take them out again.
  const bool unpacks = values.kind == Operand::Kind::results && (values.items.empty() || targets[0].local);
  if (targets.size() == 1 && !unpacks) {
    return assign(context, targets[0], std::move(values));
  }
  if (!values.is_list() || values.items.size() != targets.size()) {
    context.refuse(
        statement.position,
        fmt::format("cannot assign {} to {} name{}", describe(values), targets.size(), targets.size() == 1 ? "" : "s"),
        "give one name for each value");
  }
  for (std::size_t i = 0; i < targets.size(); ++i) assign(context, targets[i], std::move(values.items[i]));
}

void assign(Context& context, const Target& target, Operand operand) {
  if (target.type) {
    const std::string what = fmt::format("'{}'", target.name());
    context.move_to(target.place.position);
    operand = Operand::of(
        with_declared_sizes(context, with_dtype_and_rank(context, operand, target, what), *target.type, what, false));
    const auto is_bound = [](const Expression& axis) { return axis.kind == Expression::Kind::comparison; };
    if (std::any_of(target.type->shape.begin(), target.type->shape.end(), is_bound)) {
      context.frame->declared[target.name()] = &*target.type;
    }
  }
  assign(context, target.place, std::move(operand), target.local);
}

void assign(Context& context, const Expression& place, Operand operand, bool local) {
  if (place.kind == Expression::Kind::subscript) {
    const Operand whole = evaluate(context, place.operands[0]);
    const std::vector<ops::Index> where = indices(context, place);
    const DType dtype = common_dtype({&whole, &operand});
    const Value x = tensor(context, whole, dtype);
    const Value updated = ops::assign_subscript(context.builder, x, where, tensor(context, operand, dtype));
    return assign(context, place.operands[0], Operand::of(updated), false);
  }
  const std::string& name = place.text;
  const Unit& unit = context.frame->unit;
  if (!local && context.frame->scope.find(name) == nullptr) {
    if (const auto variable = unit.variables.find(name); variable != unit.variables.end()) {
      context.move_to(place.position);
      return write_variable(context, variable->second, operand);
    }
    if (unit.constants.contains(name)) {
      context.refuse(place.position, fmt::format("'{}' is a constant", name),
                     "declare it with `var`, or use another name");
    }
  }
  context.frame->shadowed_sizes.erase(name);
  if (operand.kind == Operand::Kind::size || operand.kind == Operand::Kind::array) {
    context.move_to(place.position);
    operand = Operand::of(tensor(context, operand));
  }
  if (operand.kind == Operand::Kind::tensor && !name.starts_with(kHiddenMark))
    context.builder.label(operand.tensor, name);
  const auto declared = context.frame->declared.find(name);
  if (declared != context.frame->declared.end() && context.block_depth > 0)
    offer_bounds(context, operand, *declared->second);
  context.frame->scope.set(name, std::move(operand));
}

// Stands for a branch that cannot be typed at these sizes. It has results like those of `other`, though none are used.
Block failing_branch(Context& context, const ShapeError& error, const Block* other) {
  context.reading.warnings.push_back(
      format_report("warning", error.message().text(), "a call that takes this branch will fail", error.location()));
  return context.within({}, [&] {
    context.builder.set_location(error.location());
    context.builder.add_node(op::Assert{error.message().text()}, {tensor(context, Operand::of_flag(false))});
    Values results;
    if (other == nullptr) return results;
    for (const Value result : other->results)
      results.push_back(ops::zeros(context.builder, seen_outside(result.shape(), *other), result.dtype()));
    return results;
  });
}

}  // namespace ingot::text
