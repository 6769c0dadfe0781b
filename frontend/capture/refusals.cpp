#include "frontend/capture/refusals.h"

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
    program.error(place, name + " is changed under a tensor condition; keep it in an ingot::Tensor");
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

void refuse_choice(const Program& program, const Function& function, const ConditionalOperator& choice) {
  const QualType type = choice.getType();
  const auto* reader = dyn_cast_or_null<Expr>(function.parent(choice));
  while (isa_and_nonnull<ParenExpr, ConditionalOperator>(reader))
    reader = dyn_cast_or_null<Expr>(function.parent(*reader));
  const bool is_only_read = isa_and_nonnull<ImplicitCastExpr>(reader) || type.isConstQualified() || !choice.isLValue();
  if (!type->isVoidType() && !is_number(type) && !holds_only_tensors(type) && !is_class(type, "ingot", {"Variable"})) {
    program.error(choice.getQuestionLoc(),
                  "a tensor can choose between tensors or numbers, but not values of type " + type.getAsString());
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
