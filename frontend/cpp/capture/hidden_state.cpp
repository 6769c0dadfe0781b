#include "frontend/cpp/capture/hidden_state.h"

#include <clang/AST/Attr.h>
#include <set>

namespace ingot::capture {
namespace {

// With no body to read, a function is trusted if its declaration says that it has no state, or if it only prints.
bool is_trusted(const FunctionDecl& function) {
  const auto* method = dyn_cast<CXXMethodDecl>(&function);
  if (method != nullptr && !method->isStatic()) return true;  // Its signature shows what it changes.
  if (function.hasAttr<ConstAttr>() || function.hasAttr<PureAttr>() || function.isNoReturn()) return true;
  if (function.isOverloadedOperator() || function.isTemplateInstantiation()) return true;
  if (is_named(function, {"puts", "fputs", "putchar", "putc", "fputc", "fflush", "perror"})) return true;
  return function.getBuiltinID() != 0 && !is_named(function, {"scanf", "fscanf", "fread", "strtok"});
}

bool changes_static(const Stmt& statement) {
  const auto* unary = dyn_cast<UnaryOperator>(&statement);
  const auto* binary = dyn_cast<BinaryOperator>(&statement);
  const Call call = call_of(statement);
  const auto* method = dyn_cast_or_null<CXXMethodDecl>(call.callee);
  const Expr* target = unary != nullptr && unary->isIncrementDecrementOp() ? unary->getSubExpr()
                       : binary != nullptr && binary->isAssignmentOp()     ? binary->getLHS()
                       : method != nullptr && !method->isConst()           ? call.object
                                                                           : nullptr;
  const auto* name = target != nullptr ? dyn_cast<DeclRefExpr>(target->IgnoreParenImpCasts()) : nullptr;
  const auto* variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  return variable != nullptr && variable->hasGlobalStorage() && !is_in_namespace(*variable, "std");
}

bool has_hidden_state(const FunctionDecl& function, std::set<const FunctionDecl*>& seen, bool is_called_by_user) {
  if (is_in_namespace(function, "ingot") || function.isConstexpr() || !seen.insert(&function).second) return false;
  if (const auto* method = dyn_cast<CXXMethodDecl>(&function);
      method != nullptr && is_named(*method->getParent(), {"random_device"}))
    return function.getOverloadedOperator() == OO_Call;
  // Inside a library, what takes arguments is most often its own compiled part.
  if (!function.hasBody()) return (is_called_by_user || function.getNumParams() == 0) && !is_trusted(function);
  // The standard library's own state, such as that of locales, changes no number.
  if (is_in_namespace(function, "std")) return false;
  bool found = false;
  walk(function.getBody(), [&](const Stmt& statement) {
    const FunctionDecl* callee = call_of(statement).callee;
    found = found || changes_static(statement) || (callee != nullptr && has_hidden_state(*callee, seen, false));
  });
  return found;
}

}  // namespace

bool has_hidden_state(const FunctionDecl& function) {
  std::set<const FunctionDecl*> seen;
  return has_hidden_state(function, seen, true);
}

}  // namespace ingot::capture
