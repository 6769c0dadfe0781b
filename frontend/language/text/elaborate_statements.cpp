// Assignments and branches. A jump sets a flag, and what follows it becomes a branch on that flag.
#include <algorithm>
#include <array>

#include "compiler/ops/creation.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {

struct Elaborator::Branch {
  Block block;
  std::map<std::string, Operand> changes;
  std::optional<ShapeError> failure;   // Why it cannot be typed.
  std::optional<bool> jumped = false;  // Nothing if only some paths through it jump.
};

namespace {

using Kind = Statement::Kind;

// A shape like this one that means something outside the block.
Shape seen_outside(Shape shape, const Block& block) {
  if (is_static(shape)) return shape;
  for (const auto& node : block.nodes) {
    for (const Dim& symbol : symbols_bound_by(*node)) {
      for (Dim& size : shape) {
        if (symbol.as_symbol() != nullptr && mentions(size, symbol.as_symbol()->name)) size = 0;
      }
    }
  }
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

}  // namespace

void Elaborator::run(std::span<const Statement> statements, const Onward& onward) {
  for (std::size_t i = 0; i < statements.size(); ++i) {
    const Statement& statement = statements[i];
    if (frame_->carried != nullptr) {
      const std::optional<bool> jumped = frame_->scope.find(kJumped)->known_flag();
      if (!jumped) return skip_if_jumped(statements.subspan(i), onward);
      if (*jumped) return;
    }
    if (statement.kind == Kind::assign) {
      assignment(statement);
    } else if (statement.kind == Kind::leave || statement.kind == Kind::skip) {
      if (statement.kind == Kind::leave) frame_->scope.set(kLeft, Operand::of_flag(true));
      frame_->scope.set(kJumped, Operand::of_flag(true));
    } else {
      const Override depth(block_depth_, deeper(block_depth_, kDeepestNesting, statement.position));
      if (statement.kind == Kind::branch) {
        if_statement(statement, onward.statements_follow || i + 1 < statements.size());
      } else if (statement.kind == Kind::nested) {
        nested_statement(statement);
      } else {
        loop_statement(statement);
      }
    }
  }
}

void Elaborator::assignment(const Statement& statement) {
  const std::vector<Target>& targets = statement.targets;
  Operand values{Operand::Kind::results};
  for (const Expression& value : statement.values) {
    const bool paired = targets.size() == statement.values.size();
    values.items.push_back(paired ? evaluate_as(value, targets[values.items.size()].type) : evaluate(value));
  }
  assign_all(statement, statement.values.size() == 1 ? std::move(values.items[0]) : std::move(values));
}

void Elaborator::assign_all(const Statement& statement, Operand values) {
  const std::vector<Target>& targets = statement.targets;
  if (targets.empty()) return;
  // One name may hold several results as a list, except in JSON, which has no way to take them out again.
  const bool unpacks = values.kind == Operand::Kind::results && (values.items.empty() || targets[0].local);
  if (targets.size() == 1 && !unpacks) {
    return assign(targets[0], std::move(values));
  }
  if (!values.is_list() || values.items.size() != targets.size()) {
    refuse(
        statement.position,
        fmt::format("cannot assign {} to {} name{}", describe(values), targets.size(), targets.size() == 1 ? "" : "s"),
        "give one name for each value");
  }
  for (std::size_t i = 0; i < targets.size(); ++i) assign(targets[i], std::move(values.items[i]));
}

void Elaborator::assign(const Target& target, Operand operand) {
  if (target.type) {
    const std::string what = fmt::format("'{}'", target.name());
    move_to(target.place.position);
    operand = Operand::of(with_declared_sizes(with_dtype_and_rank(operand, target, what), *target.type, what, false));
    const auto is_bound = [](const Expression& axis) { return axis.kind == Expression::Kind::comparison; };
    if (std::any_of(target.type->shape.begin(), target.type->shape.end(), is_bound)) {
      frame_->declared[target.name()] = &*target.type;
    }
  }
  assign(target.place, std::move(operand), target.local);
}

void Elaborator::assign(const Expression& place, Operand operand, bool local) {
  if (place.kind == Expression::Kind::subscript) {
    const Operand whole = evaluate(place.operands[0]);
    const std::vector<ops::Index> where = indices(place);
    const DType dtype = common_dtype({&whole, &operand});
    const Value x = tensor(whole, dtype);
    const Value updated = ops::assign_subscript(builder_, x, where, tensor(operand, dtype));
    return assign(place.operands[0], Operand::of(updated), false);
  }
  const std::string& name = place.text;
  const Unit& unit = frame_->unit;
  if (!local && frame_->scope.find(name) == nullptr) {
    if (const auto variable = unit.variables.find(name); variable != unit.variables.end()) {
      move_to(place.position);
      return write_variable(variable->second, operand);
    }
    if (unit.constants.contains(name)) {
      refuse(place.position, fmt::format("'{}' is a constant", name), "declare it with `var`, or use another name");
    }
  }
  frame_->shadowed_sizes.erase(name);
  if (operand.kind == Operand::Kind::size || operand.kind == Operand::Kind::array) {
    move_to(place.position);
    operand = Operand::of(tensor(operand));
  }
  if (operand.kind == Operand::Kind::tensor && !name.starts_with(kHiddenMark)) builder_.label(operand.tensor, name);
  const auto declared = frame_->declared.find(name);
  if (declared != frame_->declared.end() && block_depth_ > 0) offer_bounds(operand, *declared->second);
  frame_->scope.set(name, std::move(operand));
}

// Opens the block again, or a new one, and closes it whatever happens.
Block Elaborator::within(Block block, const std::function<Values()>& build) {
  builder_.open(std::move(block));
  Values results;
  try {
    results = build();
  } catch (...) {
    builder_.close({});
    throw;
  }
  return builder_.close(std::move(results));
}

// Stands for a branch that cannot be typed at these sizes. It has results like those of `other`, though none are used.
Block Elaborator::failing_branch(const ShapeError& error, const Block* other) {
  reading_.warnings.push_back(
      format_report("warning", error.message(), "a call that takes this branch will fail", error.location()));
  return within({}, [&] {
    builder_.set_location(error.location());
    builder_.add_node(Op::assert_, {tensor(Operand::of_flag(false))}, {{"message", error.message()}});
    Values results;
    if (other == nullptr) return results;
    for (const Value result : other->results)
      results.push_back(ops::zeros(builder_, seen_outside(result.shape(), *other), result.dtype()));
    return results;
  });
}

Elaborator::Branch Elaborator::build_branch(const Action& action) {
  Branch branch;
  try {
    branch.block = within({}, [&] {
      const Scope::Layer layer(frame_->scope);
      placing_errors(action);
      branch.changes = layer.changes();
      if (frame_->carried != nullptr) branch.jumped = frame_->scope.find(kJumped)->known_flag();
      return Values();
    });
  } catch (const ShapeError& error) {
    branch.failure = error;
    branch.block = failing_branch(error);
  }
  return branch;
}

void Elaborator::if_statement(const Statement& statement, bool statements_follow) {
  const Onward onward{statement.needed, statements_follow};
  const Operand test = condition(statement.values[0]);
  if (const std::optional<bool> known = test.known_flag())
    return run(statement.bodies[*known ? 0 : 1].statements, onward);
  // Outside all blocks every name is kept, for --output.
  const Onward kept{block_depth_ == 1 ? statement.assigned : statement.needed, statements_follow};
  Branch first = build_branch([&] { run(statement.bodies[0].statements, onward); });
  Branch second = build_branch([&] { run(statement.bodies[1].statements, onward); });
  if (first.failure && second.failure) throw ShapeError(*first.failure);
  join(test.tensor, statement.position, kept, first, second);
}

void Elaborator::skip_if_jumped(std::span<const Statement> statements, const Onward& onward) {
  const Position position = statements[0].position;
  const Override depth(block_depth_, deeper(block_depth_, kDeepestNesting, position));
  const Operand jumped = *frame_->scope.find(kJumped);
  const bool always_leaves = same(jumped, *frame_->scope.find(kLeft));
  const auto assume = [&](bool has_jumped) {
    frame_->scope.set(kJumped, Operand::of_flag(has_jumped));
    if (always_leaves || !has_jumped) frame_->scope.set(kLeft, Operand::of_flag(has_jumped));
  };
  Branch skipped = build_branch([&] { assume(true); });
  Branch rest = build_branch([&] { assume(false), run(statements, onward); });
  join(jumped.tensor, position, onward, skipped, rest);
}

// Adds the `if`, with a result for each needed name that the branches leave different.
void Elaborator::join(Value condition, Position position, const Onward& onward, Branch& first, Branch& second) {
  move_to(position);
  const std::array<Branch*, 2> branches = {&first, &second};
  const std::string place = "at " + brief(builder_.location());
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
    const bool carried = is_flag || (frame_->carried != nullptr && frame_->carried->contains(name));
    std::array<const Operand*, 2> operands{};
    bool missing = !carried && !onward.needed.contains(name);
    for (int side = 0; side < 2; ++side) {
      if (branches[side]->failure || (branches[side]->jumped == true && !carried)) continue;
      const auto found = branches[side]->changes.find(name);
      const Operand* operand = found != branches[side]->changes.end() ? &found->second : frame_->scope.find(name);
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
    const Operand* outer = frame_->scope.find(name);
    if (a.kind == Operand::Kind::unusable || b.kind == Operand::Kind::unusable) {
      settled[name] = a.kind == Operand::Kind::unusable ? a : b;
    } else if (same(a, b) && (both || a.is_literal() || (outer != nullptr && same(a, *outer)))) {
      settled[name] = a;
    } else if (is_flag && a.kind == Operand::Kind::number && b.kind == Operand::Kind::number) {
      if (a.known_flag() == false && !negated) negated = builder_.map("logical_not", {condition});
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
      branches[side]->block = within(std::move(branches[side]->block), [&] {
        for (std::size_t i = 0; i < joined.size(); ++i) {
          const Operand* operand = joined[i].operands[side];
          if (followers != (operand == nullptr || operand->kind == Operand::Kind::number)) continue;
          const Value other = results[1 - side][i];
          results[side][i] =
              operand != nullptr ? tensor(*operand, joined[i].dtype) : builder_.scalar(joined[i].dtype, 0);
          if (!followers || !other || other.rank() == 0) continue;
          results[side][i] =
              ops::full(builder_, seen_outside(other.shape(), branches[1 - side]->block), results[side][i]);
        }
        return results[side];
      });
    }
  }
  if (!joined.empty() || !first.block.nodes.empty() || !second.block.nodes.empty()) {
    const Values outputs = builder_.if_else(condition, std::move(first.block), std::move(second.block));
    for (std::size_t i = 0; i < joined.size(); ++i) {
      Operand& result = settled[joined[i].name] = Operand::of(outputs[i]);
      for (const Operand* operand : joined[i].operands) {
        if (operand != nullptr && operand->is_pliable()) result.pliable = operand->pliable;
      }
      if (!joined[i].name.starts_with(kHiddenMark)) builder_.label(outputs[i], joined[i].name);
    }
  }
  for (auto& [name, operand] : settled) frame_->scope.set(name, std::move(operand));
}

}  // namespace ingot::text
