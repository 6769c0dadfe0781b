#include "frontend/cpp/capture/plan.h"

#include <clang/Basic/SourceManager.h>

namespace ingot::capture {
namespace {

// The tensor that a statement assigns with one of Ingot's operators, if it does.
const Expr* assigned_tensor(const Stmt& statement) {
  const auto* call = dyn_cast<CXXOperatorCallExpr>(&statement);
  if (call == nullptr || !is_tensor(call->getArg(0)->getType())) return nullptr;
  const bool steps = call->getOperator() == OO_PlusPlus || call->getOperator() == OO_MinusMinus;
  return steps || call->isAssignmentOp() ? call->getArg(0)->IgnoreParenImpCasts() : nullptr;
}

bool may_assign(const Program& program, const Expr* expression) {
  bool found = false;
  walk(expression, [&](const Stmt& part) {
    const Call call = call_of(part);
    if (!isa<CallExpr>(part)) return;
    found = found || assigned_tensor(part) || !call.callee || !is_in_namespace(*call.callee, "ingot") ||
            program.find(call.callee);
  });
  return found;
}

bool is_always_true(const Expr* condition, const ASTContext& context) {
  bool value = false;
  return condition == nullptr || (condition->EvaluateAsBooleanCondition(value, context) && value);
}

bool has_plain_conjunct(const Expr* condition, const Dependence& dependence) {
  if (!dependence.is_traced(condition)) return true;
  const auto* both = dyn_cast<BinaryOperator>(without_implicit(condition));
  return both != nullptr && both->getOpcode() == BO_LAnd &&
         (has_plain_conjunct(both->getLHS(), dependence) || has_plain_conjunct(both->getRHS(), dependence));
}

// A loop's parts that run on every pass.
std::vector<const Stmt*> repeated_parts(const Stmt& loop) {
  std::vector<const Stmt*> parts = parts_of(loop);
  if (const auto* counted = dyn_cast<ForStmt>(&loop)) std::erase(parts, counted->getInit());
  return parts;
}

// A local number that is given its value once, and is neither changed nor referred to.
const VarDecl* constant_number(const Stmt& statement, const Program& program, const Changes& changes) {
  const auto* declaration = dyn_cast<DeclStmt>(&statement);
  const auto* variable =
      declaration && declaration->isSingleDecl() ? dyn_cast<VarDecl>(declaration->getSingleDecl()) : nullptr;
  if (!variable || !variable->hasLocalStorage() || variable->getType()->isReferenceType() ||
      !is_number(variable->getType()))
    return nullptr;
  for (const Function& function : program.functions) {
    if (llvm::any_of(changes.in(function), [&](const Change& change) { return change.root.variable == variable; }))
      return nullptr;
  }
  return variable;
}

bool returns_traced_number(const Function& function, const Paths& paths, const Dependence& dependence) {
  const QualType type = function.declaration.getReturnType();
  const auto* method = dyn_cast<CXXMethodDecl>(&function.declaration);
  if (!is_number(type) || type->isReferenceType() || isa<CXXConversionDecl>(function.declaration) ||
      (method != nullptr && method->isVirtual()))
    return false;
  return llvm::any_of(function.statements, [&](const Stmt* statement) {
    const auto* exit = dyn_cast<ReturnStmt>(statement);
    return exit != nullptr && (paths.uncertain_jumps.contains(exit) || dependence.is_traced(exit->getRetValue()));
  });
}

}  // namespace

const Expr* without_implicit(const Expr* expression) {
  expression = expression->IgnoreParenImpCasts();
  const auto* braces = dyn_cast<InitListExpr>(expression);
  const bool is_one_number = braces != nullptr && braces->getNumInits() == 1 && is_number(braces->getType());
  return is_one_number ? without_implicit(braces->getInit(0)) : expression;
}

bool reads_tensor(const Expr& expression) {
  const Call call = call_of(expression);
  if (call.object == nullptr || call.callee == nullptr || !is_in_namespace(*call.callee, "ingot")) return false;
  if (isa<CXXConversionDecl>(call.callee)) return call.callee->getReturnType()->isBooleanType();
  if (!is_named(*call.callee, {"item"})) return false;
  // `x.size(0).item<int>()` is how plain code asks for a fixed size.
  const Call source = call_of(*call.object->IgnoreUnlessSpelledInSource());
  return source.callee == nullptr || !is_named(*source.callee, {"size"});
}

bool Dependence::has(const Decl* declaration) const {
  if (const auto* function = dyn_cast_or_null<FunctionDecl>(declaration))
    return function->hasBody() && functions.contains(function->getBody()->getBeginLoc());
  return declaration != nullptr && variables.contains(declaration->getLocation());
}

bool Dependence::is_traced(const Expr* expression) const {
  if (expression == nullptr) return false;
  expression = without_implicit(expression);
  if (expression->getType().isNull() || !is_number(expression->getType())) return false;
  if (reads_tensor(*expression) || has(call_of(*expression).callee)) return true;
  if (const auto* name = dyn_cast<DeclRefExpr>(expression)) return has(name->getDecl());
  if (const auto* cast = dyn_cast<ExplicitCastExpr>(expression)) return is_traced(cast->getSubExpr());
  if (const auto* unary = dyn_cast<UnaryOperator>(expression))
    return unary->isArithmeticOp() && is_traced(unary->getSubExpr());
  if (const auto* binary = dyn_cast<BinaryOperator>(expression))
    return !binary->isAssignmentOp() &&
           (is_traced(binary->getRHS()) || (!binary->isCommaOp() && is_traced(binary->getLHS())));
  const auto* choice = dyn_cast<ConditionalOperator>(expression);
  return choice &&
         (is_traced(choice->getCond()) || is_traced(choice->getTrueExpr()) || is_traced(choice->getFalseExpr()));
}

Paths::Paths(const Program& program, const Function& function, const Dependence& dependence,
             const std::vector<Change>& changes)
    : program_(program), function_(function), dependence_(dependence) {
  const auto add = [&](const Expr* condition, std::initializer_list<const Stmt*> arms) {
    if (!dependence.is_traced(condition)) return false;
    for (const Stmt* arm : arms) {
      if (arm != nullptr) shadows.push_back({condition->getBeginLoc(), {arm}, nullptr, arm});
    }
    return true;
  };
  // Inner statements come first, since what ends a loop decides its kind.
  for (const Stmt* statement : llvm::reverse(function.statements)) {
    if (const auto* branch = dyn_cast<IfStmt>(statement)) {
      if (add(branch->getCond(), {branch->getThen(), branch->getElse()})) branches.push_back(branch);
    } else if (const auto* cases = dyn_cast<SwitchStmt>(statement)) {
      if (add(cases->getCond(), {cases->getBody()})) branches.push_back(cases);
    } else if (const auto* choice = dyn_cast<ConditionalOperator>(statement)) {
      add(choice->getCond(), {choice->getTrueExpr(), choice->getFalseExpr()});
    } else if (const auto* logic = dyn_cast<BinaryOperator>(statement); logic != nullptr && logic->isLogicalOp()) {
      add(logic->getLHS(), {logic->getRHS()});
    } else if (is_loop(*statement) && !isa<CXXForRangeStmt>(statement)) {
      add_loop(*statement, changes);
    }
  }
  add_jumps(nullptr);
}

void Paths::add_loop(const Stmt& loop, const std::vector<Change>& changes) {
  add_jumps(&loop);
  bool has_certain_exit = false, has_uncertain_exit = false;
  walk(body_of(loop), [&](const Stmt& jump) {
    if (!isa<ReturnStmt>(jump) && !(isa<BreakStmt>(jump) && function_.target_of(jump) == &loop)) return;
    (is_uncertain(jump, &loop) ? has_uncertain_exit : has_certain_exit) = true;
  });
  const Expr* condition = condition_of(loop);
  const bool is_traced = dependence_.is_traced(condition);
  if (!is_traced && !(has_uncertain_exit && is_always_true(condition, program_.context))) return;

  Shadow shadow{is_traced ? condition->getBeginLoc() : loop.getBeginLoc(), repeated_parts(loop), nullptr,
                body_of(loop)};
  const bool counts = llvm::any_of(
      changes, [&](const Change& change) { return covers(shadow, *change.statement) && outlives(change, shadow); });
  if (counts && (has_certain_exit || (is_traced && has_plain_conjunct(condition, dependence_)))) {
    // Plain code bounds it, so it is unrolled, and its condition acts as a break.
    if (!is_traced) return;
    loops[&loop] = Loop::unrolled;
    shadow.scope = &loop;
  } else if (!is_traced) {
    loops[&loop] = Loop::endless;
  } else {
    const bool is_simple = !has_certain_exit && !has_uncertain_exit && !may_assign(program_, condition);
    loops[&loop] = is_simple ? Loop::simple : Loop::general;
  }
  shadows.push_back(shadow);
}

// Whether a tensor decides that a jump is taken, given that control has entered `within`.
bool Paths::is_uncertain(const Stmt& jump, const Stmt* within) const {
  return llvm::any_of(shadows, [&](const Shadow& shadow) {
    if (!covers(shadow, jump)) return false;
    // All paths that have not yet left take the same jump.
    const bool leaves_alike = shadow.after != nullptr && !isa<ContinueStmt>(shadow.after) &&
                              (isa<ReturnStmt>(shadow.after) || function_.target_of(*shadow.after) == within);
    return within == nullptr || (!leaves_alike && function_.contains(within, *shadow.scope));
  });
}

void Paths::add_jumps(const Stmt* within) {
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Stmt* jump : function_.statements) {
      if (!is_jump(*jump) || uncertain_jumps.contains(jump)) continue;
      if (within != nullptr && !function_.contains(within, *jump)) continue;
      const Stmt* target = function_.target_of(*jump);
      if (!is_uncertain(*jump, target)) continue;
      uncertain_jumps.insert(jump);
      shadows.push_back(shadow_of_jump(*jump, target));
      has_grown = true;
    }
  }
}

Shadow Paths::shadow_of_jump(const Stmt& jump, const Stmt* target) const {
  const Stmt* scope = target == nullptr ? function_.body : isa<ContinueStmt>(jump) ? body_of(*target) : target;
  Shadow shadow{jump.getBeginLoc(), {}, &jump, scope};
  // A loop that it leaves would have run its earlier statements again.
  for (const Stmt* at = &jump; at != function_.parent(*scope); at = function_.parent(*at)) {
    if (is_loop(*at)) shadow.whole = repeated_parts(*at);
  }
  return shadow;
}

bool Paths::is_before(SourceLocation a, SourceLocation b) const {
  return program_.context.getSourceManager().isBeforeInTranslationUnit(a, b);
}

bool Paths::covers(const Shadow& shadow, const Stmt& statement) const {
  if (llvm::any_of(shadow.whole, [&](const Stmt* part) { return function_.contains(part, statement); })) return true;
  if (shadow.after == nullptr || !function_.contains(shadow.scope, statement)) return false;
  // A default argument or a member's initialiser is written elsewhere, and runs with the statement that holds it.
  for (const Stmt* at = &statement; at != nullptr && !function_.contains(at, *shadow.after);
       at = function_.parent(*at)) {
    if (at->getBeginLoc().isValid() && is_before(shadow.after->getEndLoc(), at->getBeginLoc())) return true;
  }
  return false;
}

bool Paths::outlives(const Change& change, const Shadow& shadow) const {
  const VarDecl* variable = change.root.variable;
  if (!change.root.is_local()) return true;
  const auto is_within = [&](const Stmt& scope) {
    return !is_before(variable->getLocation(), scope.getBeginLoc()) &&
           !is_before(scope.getEndLoc(), variable->getLocation());
  };
  const bool is_own = owner_of(*variable) == &function_.declaration;
  if (is_within(*shadow.scope) || (is_own && shadow.scope == function_.body)) return false;
  if (!is_own || !is_loop(*shadow.scope)) return true;
  // A counter that is declared before its loop is the loop's own, if nothing else names it.
  for (const Stmt* at = function_.parent(*shadow.scope); at != nullptr; at = function_.parent(*at)) {
    if (is_loop(*at) && !is_within(*body_of(*at))) return true;
  }
  return llvm::any_of(function_.statements, [&](const Stmt* statement) {
    const auto* name = dyn_cast<DeclRefExpr>(statement);
    return name != nullptr && name->getDecl() == variable && !function_.contains(shadow.scope, *name);
  });
}

Plan::Plan(const Program& program, const Changes& changes) {
  for (std::size_t known = -1; known != dependence.variables.size() + dependence.functions.size();) {
    known = dependence.variables.size() + dependence.functions.size();
    paths.clear();
    for (const Function& function : program.functions) {
      for (const Stmt* statement : function.statements) {
        const VarDecl* variable = constant_number(*statement, program, changes);
        if (variable && dependence.is_traced(variable->getInit())) dependence.variables.insert(variable->getLocation());
      }
      const Paths& own =
          paths.try_emplace(&function, program, function, dependence, changes.in(function)).first->second;
      if (returns_traced_number(function, own, dependence)) dependence.functions.insert(function.body->getBeginLoc());
    }
  }
  for (const auto& [function, own] : paths) {
    for (const Stmt* branch : own.branches) branches.insert(branch->getBeginLoc());
    for (const auto& [loop, kind] : own.loops) {
      loops[loop->getBeginLoc()] = std::max(loops[loop->getBeginLoc()], kind);
      const Shadow pass{.scope = body_of(*loop)};
      for (const Stmt* part : repeated_parts(*loop)) {
        walk(part, [&](const Stmt& statement) {
          const auto* name = dyn_cast_or_null<DeclRefExpr>(assigned_tensor(statement));
          const auto* variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
          if (variable != nullptr && variable->hasLocalStorage() && own.outlives({{variable}}, pass))
            carried[loop->getBeginLoc()].insert(variable->getName().str());
        });
      }
    }
  }
}

}  // namespace ingot::capture
