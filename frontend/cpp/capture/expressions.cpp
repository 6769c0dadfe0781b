// A number that depends on a tensor becomes a capture::Scalar, and the operators that skip an operand become calls.
#include "frontend/cpp/capture/rewrite.h"

namespace ingot::capture {
namespace {

class ExpressionRewriter {
 public:
  ExpressionRewriter(const Plan& plan, Edits& edits, const Function& function)
      : dependence_(plan.dependence), paths_(plan.paths.at(&function)), edits_(edits), function_(function) {}

  void run() {
    for (const Stmt* statement : function_.statements) {
      if (const auto* declaration = dyn_cast<DeclStmt>(statement)) declare(*declaration);
      const auto* expression = dyn_cast<Expr>(statement);
      if (expression == nullptr || without_implicit(expression) != expression) continue;
      edits_.subject = expression->getExprLoc();
      if (assigns_vector(*expression) && is_seen_by_other_paths(*expression))
        edits_.wrap(edits_.expression(*call_of(*expression).object), "ingot::capture::elements{", "}");
      const auto* choice = dyn_cast<ConditionalOperator>(expression);
      const bool is_traced = dependence_.is_traced(expression);
      if (is_traced && !stays_symbolic(*expression)) {
        if (reads_tensor(*expression)) continue;
        edits_.wrap(edits_.expression(*expression), "ingot::capture::plain(", ")");
      }
      if (is_traced || (choice != nullptr && dependence_.is_traced(choice->getCond()))) rewrite(*expression);
    }
  }

 private:
  bool is_seen_by_other_paths(const Expr& assignment) const {
    const auto* name = dyn_cast<DeclRefExpr>(call_of(assignment).object->IgnoreParenImpCasts());
    const auto* variable = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
    if (!variable || variable->getType()->isReferenceType() || !variable->hasLocalStorage() ||
        owner_of(*variable) != &function_.declaration)
      return true;
    return llvm::any_of(paths_.shadows, [&](const Shadow& shadow) {
      return paths_.covers(shadow, assignment) && paths_.outlives({{variable}}, shadow);
    });
  }

  // A static local is given its value once, so that is no part of the graph.
  void initialise_eagerly(const DeclStmt& declaration) {
    const auto* variable = dyn_cast<VarDecl>(*declaration.decl_begin());
    const Stmt* block = function_.parent(declaration);
    const Span span = edits_.statement(declaration);
    if (!variable || !variable->isStaticLocal() || variable->hasConstantInitialization() || !span.is_valid() ||
        !isa<CompoundStmt>(block) || isa_and_nonnull<SwitchStmt>(function_.parent(*block)))
      return;
    const std::string name = "ingot_once_" + variable->getNameAsString();
    edits_.wrap(span, "std::optional<ingot::Eagerly> " + name + "(std::in_place); ", " " + name + ".reset();");
  }

  void declare(const DeclStmt& declaration) {
    initialise_eagerly(declaration);
    const auto* variable = declaration.isSingleDecl() ? dyn_cast<VarDecl>(declaration.getSingleDecl()) : nullptr;
    if (!dependence_.has(variable) || variable->getType()->getContainedAutoType() != nullptr) return;
    edits_.subject = variable->getLocation();
    edits_.wrap(edits_.span(variable->getTypeSourceInfo()->getTypeLoc().getSourceRange()), "ingot::capture::Scalar<",
                ">");
  }

  // Whether what uses a number can take a Scalar.
  bool stays_symbolic(const Expr& number) const {
    const Stmt* user = function_.parent(number);
    while (isa_and_nonnull<Expr>(user) && without_implicit(cast<Expr>(user)) == &number) user = function_.parent(*user);
    if (user == nullptr) return false;
    if (const auto* declaration = dyn_cast<DeclStmt>(user))
      return declaration->isSingleDecl() && dependence_.has(declaration->getSingleDecl());
    if (isa<ReturnStmt>(user)) return dependence_.has(&function_.declaration);
    const auto* expression = dyn_cast<Expr>(user);
    if (expression == nullptr || isa<ConditionalOperator>(user) || dependence_.is_traced(expression))
      return !isa<CallExpr>(user);
    if (const auto* comma = dyn_cast<BinaryOperator>(user)) return comma->isCommaOp();
    const FunctionDecl* callee = call_of(*user).callee;
    if (isa_and_nonnull<CXXConstructorDecl>(callee))
      return is_class(expression->getType(), "ingot", {"Argument", "Operand", "Index"});
    return callee != nullptr && is_in_namespace(*callee, "ingot") && is_named(*callee, {"scalar", "print"});
  }

  void rewrite(const Expr& expression) {
    const Span whole = edits_.expression(expression);
    const auto* logic = dyn_cast<BinaryOperator>(&expression);
    if (const auto* choice = dyn_cast<ConditionalOperator>(&expression)) {
      edits_.wrap(whole, "ingot::capture::pick(", "; })");
      edits_.replace(edits_.span(choice->getQuestionLoc()), ", [&] { return");
      edits_.replace(edits_.span(choice->getColonLoc()), "; }, [&] { return");
      edits_.wrap(edits_.expression(*choice->getTrueExpr()), " ", "");
      edits_.wrap(edits_.expression(*choice->getFalseExpr()), " ", "");
    } else if (logic != nullptr && logic->isLogicalOp()) {
      edits_.wrap(whole, logic->getOpcode() == BO_LAnd ? "ingot::capture::both(" : "ingot::capture::either(", "); })");
      edits_.replace(edits_.span(logic->getOperatorLoc()), ", [&] { return ingot::capture::truth(");
    } else if (const auto* cast = dyn_cast<ExplicitCastExpr>(&expression)) {
      const Span type = edits_.span(cast->getTypeInfoAsWritten()->getTypeLoc().getSourceRange());
      const Expr* written = cast->getSubExprAsWritten();
      if (const auto* braces = dyn_cast<InitListExpr>(written)) written = braces->getInit(0);
      const Span operand = edits_.expression(*written);
      edits_.wrap(operand, "", ")");
      edits_.replace(whole.until(operand), "ingot::capture::as<" + edits_.text(type) + ">(");
      if (operand.end != whole.end) edits_.replace(operand.finish().through(whole), "");
    } else if (reads_tensor(expression)) {
      read(clang::cast<CXXMemberCallExpr>(expression));
    }
  }

  void read(const CXXMemberCallExpr& call) {
    // Whatever takes a condition takes the tensor itself.
    if (isa<CXXConversionDecl>(call.getMethodDecl())) return;
    const auto* member = cast<MemberExpr>(call.getCallee()->IgnoreParens());
    const Span dot = edits_.span(member->getOperatorLoc());
    edits_.wrap(edits_.expression(call).until(dot),
                member->isArrow() ? "ingot::capture::Items{*" : "ingot::capture::Items{", "}");
    edits_.replace(dot, ".");
  }

  const Dependence& dependence_;
  const Paths& paths_;
  Edits& edits_;
  const Function& function_;
};

}  // namespace

void rewrite_expressions(const Program& program, const Plan& plan, Edits& edits) {
  for (const Function& function : program.functions) ExpressionRewriter(plan, edits, function).run();
}

}  // namespace ingot::capture
