#include "frontend/cpp/capture/refusals.h"

namespace ingot::capture {
namespace {

constexpr const char* kCause = "a tensor decides here whether it runs";

void refuse_changes(const Program& program, const Paths& paths, const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    const auto shadow = llvm::find_if(paths.shadows, [&](const Shadow& each) {
      return paths.covers(each, *change.statement) && paths.outlives(change, each);
    });
    if (shadow == paths.shadows.end()) continue;
    const VarDecl* variable = change.root.variable;
    const std::string name = variable == nullptr ? "a member of this object"
                             : is_number(variable->getType())
                                 ? "the plain " + variable->getType().getNonReferenceType().getAsString() + " '" +
                                       variable->getNameAsString() + "'"
                                 : "a part of '" + variable->getNameAsString() + "' that is not a tensor";
    const SourceLocation place = cast<Expr>(change.statement)->getExprLoc();
    if (const FunctionDecl* library = change.root.library) {
      program.error(place, "'" + library->getNameAsString() +
                               "' has a state of its own, and a graph would call it only once; under a tensor "
                               "condition, use Ingot's operators, such as ingot::random");
    } else {
      program.error(place, name + " is changed under a tensor condition; keep it in an ingot::Tensor");
    }
    if (change.origin != place) program.note(change.origin, "it is changed here");
    program.note(shadow->cause, kCause);
  }
}

// Whether it runs whenever a tensor says so, rather than by a plain condition, which tracing settles.
const Shadow* shadow_directly_over(const Stmt& statement, const Function& function, const Paths& paths) {
  for (const Stmt* at = &statement; at != nullptr; at = function.parent(*at)) {
    for (const Shadow& shadow : paths.shadows) {
      if (shadow.after == nullptr && llvm::is_contained(shadow.whole, at)) return &shadow;
    }
    if (isa<IfStmt, SwitchStmt, ConditionalOperator>(at)) break;
  }
  return nullptr;
}

// Whether the object that `named` stands for can change once `from` has run.
bool may_change_after(const Program& program, const Function& function, const Expr& named, const Stmt& from) {
  const Expr* object = named.IgnoreParenImpCasts();
  if (const auto* choice = dyn_cast<ConditionalOperator>(object)) {
    return may_change_after(program, function, *choice->getTrueExpr(), from) ||
           may_change_after(program, function, *choice->getFalseExpr(), from);
  }
  const auto* name = dyn_cast<DeclRefExpr>(object);
  const auto* variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  if (variable == nullptr) return object->isGLValue();
  if (variable->getType()->isReferenceType() && variable->getInit() != nullptr && !isa<ParmVarDecl>(variable))
    return may_change_after(program, function, *variable->getInit(), from);
  if (object->getType().isConstQualified()) return false;
  if (variable->getType()->isReferenceType() || !variable->hasLocalStorage() ||
      owner_of(*variable) != &function.declaration)
    return true;
  return llvm::any_of(function.statements, [&](const Stmt* statement) {
    const auto* use = dyn_cast<DeclRefExpr>(statement);
    if (use == nullptr || use->getDecl() != variable || function.contains(&from, *use)) return false;
    const Stmt* user = function.parent(*use);
    if (const auto* cast = dyn_cast_or_null<ImplicitCastExpr>(user))
      return cast->isGLValue() && !cast->getType().isConstQualified();
    // An assignment that comes earlier leaves nothing behind that could change it later.
    const bool assigns = isa_and_nonnull<CXXOperatorCallExpr, BinaryOperator>(user);
    return !assigns ||
           !program.context.getSourceManager().isBeforeInTranslationUnit(use->getLocation(), from.getBeginLoc());
  });
}

// A captured choice gives a copy, which differs from a reference if that is kept while the original changes.
bool is_kept_by_reference(const Program& program, const Function& function, const ConditionalOperator& choice) {
  if (!choice.isLValue()) return false;
  const Stmt* user = function.parent(choice);
  while (isa_and_nonnull<ParenExpr, CastExpr, ConditionalOperator, MemberExpr, ExprWithCleanups>(user) &&
         cast<Expr>(user)->isLValue())
    user = function.parent(*user);
  if (isa_and_nonnull<ReturnStmt>(user)) return function.declaration.getReturnType()->isReferenceType();
  if (const auto* unary = dyn_cast_or_null<UnaryOperator>(user)) return unary->getOpcode() == UO_AddrOf;
  if (isa_and_nonnull<InitListExpr>(user)) return true;
  const FunctionDecl* callee = user != nullptr ? call_of(*user).callee : nullptr;
  if (callee != nullptr && is_in_namespace(*callee, "std"))
    return is_named(*callee, {"cref", "tie", "addressof", "as_const"});
  return isa_and_nonnull<DeclStmt, LambdaExpr>(user) && may_change_after(program, function, choice, *user);
}

void refuse_choice(const Program& program, const Function& function, const ConditionalOperator& choice) {
  const QualType type = choice.getType();
  const auto* reader = dyn_cast_or_null<Expr>(function.parent(choice));
  while (isa_and_nonnull<ParenExpr, ConditionalOperator>(reader))
    reader = dyn_cast_or_null<Expr>(function.parent(*reader));
  const bool is_only_read = isa_and_nonnull<ImplicitCastExpr>(reader) || type.isConstQualified() || !choice.isLValue();
  if (!type->isVoidType() && !is_number(type) && !holds_only_tensors(type) && !is_class(type, "ingot", {"Variable"})) {
    program.error(choice.getQuestionLoc(),
                  "a tensor can choose between tensors or numbers, but not values of type " + type.getAsString());
  } else if (is_only_read && is_kept_by_reference(program, function, choice)) {
    program.error(choice.getQuestionLoc(),
                  "a tensor cannot choose what a reference stands for while that may change; take a copy");
  } else if (!is_only_read && !isa_and_nonnull<CompoundStmt>(function.parent(choice))) {
    program.error(choice.getQuestionLoc(), "a tensor cannot choose what is assigned or referred to; write an if");
  }
}

void refuse_statements(const Program& program, const Function& function, const Paths& paths,
                       const Dependence& dependence) {
  for (const Stmt* statement : function.statements) {
    const SourceLocation place = statement->getBeginLoc();
    const FunctionDecl* callee = call_of(*statement).callee;
    const auto* choice = dyn_cast<ConditionalOperator>(statement);
    const auto* shortened = dyn_cast<BinaryConditionalOperator>(statement);
    if (isa<GotoStmt, IndirectGotoStmt>(statement) && !paths.shadows.empty()) {
      program.error(place, "goto cannot be captured in a function that branches on a tensor; use break or continue");
    } else if (isa<CXXThrowExpr>(statement) || (callee != nullptr && callee->isNoReturn())) {
      if (const Shadow* shadow = shadow_directly_over(*statement, function, paths)) {
        program.error(place, "a graph cannot throw or exit under a tensor condition; use ingot::assert_");
        program.note(shadow->cause, kCause);
      }
    } else if (choice != nullptr && dependence.is_traced(choice->getCond())) {
      refuse_choice(program, function, *choice);
    } else if (shortened != nullptr && is_tensor(shortened->getCommon()->getType())) {
      program.error(place, "?: needs its middle operand to be captured");
    }
  }
}

}  // namespace

void report_refusals(const Program& program, const Changes& changes, const Plan& plan) {
  for (const Function& function : program.functions) {
    refuse_changes(program, plan.paths.at(&function), changes.in(function));
    refuse_statements(program, function, plan.paths.at(&function), plan.dependence);
  }
}

}  // namespace ingot::capture
