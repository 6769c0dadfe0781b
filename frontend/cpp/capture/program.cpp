#include "frontend/cpp/capture/program.h"

namespace ingot::capture {
namespace {

std::vector<const Stmt*> roots_of(const FunctionDecl& definition) {
  std::vector<const Stmt*> roots;
  if (const auto* constructor = dyn_cast<CXXConstructorDecl>(&definition)) {
    for (const CXXCtorInitializer* initializer : constructor->inits()) roots.push_back(initializer->getInit());
  }
  roots.push_back(definition.getBody());
  return roots;
}

}  // namespace

Function::Function(const FunctionDecl& definition) : declaration(definition), body(definition.getBody()) {
  for (const Stmt* root : roots_of(definition)) {
    walk(root, [&](const Stmt& statement) {
      statements.push_back(&statement);
      for (const Stmt* part : parts_of(statement)) parents_[part] = &statement;
    });
  }
}

bool Function::contains(const Stmt* outer, const Stmt& inner) const {
  for (const Stmt* at = &inner; at != nullptr; at = parent(*at)) {
    if (at == outer) return true;
  }
  return false;
}

const Stmt* Function::target_of(const Stmt& jump) const {
  if (isa<ReturnStmt>(jump)) return nullptr;
  const Stmt* at = parent(jump);
  while (!is_loop(*at) && !(isa<SwitchStmt>(at) && isa<BreakStmt>(jump))) at = parent(*at);
  return at;
}

const FunctionDecl& Function::pattern() const {
  const FunctionDecl* pattern = &declaration;
  for (const FunctionDecl* next = pattern; next != nullptr && next->hasBody();) {
    pattern = next->getDefinition();
    next = pattern->getTemplateInstantiationPattern();
    if (next == pattern) break;
  }
  return *pattern;
}

std::vector<const FunctionDecl*> call_operators_of(QualType type) {
  std::vector<const FunctionDecl*> operators;
  const CXXRecordDecl* record = type.getNonReferenceType()->getAsCXXRecordDecl();
  if (record == nullptr || !record->hasDefinition()) return operators;
  for (const Decl* member : record->getDefinition()->decls()) {
    const FunctionDecl* function = member->getAsFunction();
    if (function == nullptr || function->getOverloadedOperator() != OO_Call) continue;
    if (const auto* generic = dyn_cast<FunctionTemplateDecl>(member)) {
      llvm::append_range(operators, generic->specializations());
    } else {
      operators.push_back(function);
    }
  }
  return operators;
}

Program::Program(ASTContext& context) : context(context) {
  find_graphs(*context.getTranslationUnitDecl());
  while (!waiting_.empty()) {
    const Decl* next = waiting_.back();
    waiting_.pop_back();
    // Library code is followed too, since it calls the user's lambdas, operators and constructors.
    const auto* function = dyn_cast<FunctionDecl>(next);
    if (function != nullptr && is_users(*function) && !function->isDefaulted() && !function->isImplicit())
      by_definition_[function] = &functions.emplace_back(*function);
    for (const Stmt* root : function != nullptr ? roots_of(*function) : std::vector<const Stmt*>{})
      walk(root, [&](const Stmt& statement) { follow(statement); });
    // A global's first value is computed eagerly, but the functions that it holds may be called in a trace.
    if (const auto* variable = dyn_cast<VarDecl>(next)) {
      walk(variable->getAnyInitializer(), [&](const Stmt& statement) {
        const QualType type = isa<Expr>(statement) ? cast<Expr>(statement).getType() : QualType();
        if (type.isNull()) return;
        if (isa<LambdaExpr>(statement) || type->isFunctionPointerType() || is_class(type, "std", {"function"}))
          follow(statement);
        if (isa<CXXConstructExpr>(statement) && type->getAsCXXRecordDecl() != nullptr &&
            type->getAsCXXRecordDecl()->isPolymorphic())
          follow(statement);
      });
    }
  }
  for (const FunctionDecl* declaration : escaping_) {
    if (const Function* function = find(declaration)) indirect.push_back(function);
  }
}

void Program::find_graphs(const DeclContext& scope) {
  for (const Decl* declaration : scope.decls()) {
    if (isa<NamespaceDecl, LinkageSpecDecl>(declaration) && is_users(*declaration))
      find_graphs(*cast<DeclContext>(declaration));
    const auto* function = dyn_cast<FunctionDecl>(declaration);
    if (function != nullptr && function->isMain() && function->doesThisDeclarationHaveABody()) main = function;
    const auto* variable = dyn_cast<VarDecl>(declaration);
    if (variable == nullptr || variable->getIdentifier() == nullptr || !variable->getName().starts_with("ingot_graph_"))
      continue;
    walk(variable->getInit(), [&](const Stmt& statement) { follow(statement); });
  }
}

void Program::reach(const Decl* declaration) {
  if (const auto* function = dyn_cast_or_null<FunctionDecl>(declaration)) {
    declaration = function->hasBody() && !function->isDependentContext() ? function->getDefinition() : nullptr;
  } else if (const auto* variable = dyn_cast_or_null<VarDecl>(declaration)) {
    if (variable->hasLocalStorage() || !is_users(*variable)) return;
  } else {
    return;
  }
  if (declaration != nullptr && reached_.insert(declaration).second) waiting_.push_back(declaration);
}

void Program::follow(const Stmt& statement) {
  const auto let_escape = [&](const FunctionDecl* function) {
    reach(function);
    escaping_.insert(function);
  };
  const Call call = call_of(statement);
  reach(call.callee);
  reach(destructor_of(statement));
  if (const auto* name = dyn_cast<DeclRefExpr>(&statement)) reach(name->getDecl());
  if (const auto* member = dyn_cast<MemberExpr>(&statement)) reach(member->getMemberDecl());
  if (const auto* lambda = dyn_cast<LambdaExpr>(&statement)) {
    for (const FunctionDecl* function : call_operators_of(lambda->getType())) reach(function);
  }
  if (const auto* constructor = dyn_cast_or_null<CXXConstructorDecl>(call.callee)) {
    for (const CXXMethodDecl* method : constructor->getParent()->methods()) {
      if (method->isVirtual()) let_escape(method);
    }
  }
  // Any use of a function but a call, and a function object that a std::function or a pointer takes.
  std::vector<const Expr*> passed = call.arguments;
  if (isa_and_nonnull<CXXConversionDecl>(call.callee)) passed.push_back(call.object);
  if (const auto* expression = dyn_cast<Expr>(&statement); expression != nullptr && !isa<CallExpr>(expression)) {
    if (isa<UnaryOperator, ImplicitCastExpr>(expression)) passed.push_back(cast<Expr>(*expression->child_begin()));
  }
  for (const Expr* argument : passed) {
    const auto* name = dyn_cast<DeclRefExpr>(argument->IgnoreParenImpCasts());
    if (const auto* function = name != nullptr ? dyn_cast<FunctionDecl>(name->getDecl()) : nullptr) {
      if (!isa<CXXMethodDecl>(function)) let_escape(function);
    }
    if (call.callee == nullptr || is_users(*call.callee) || is_in_namespace(*call.callee, "ingot")) continue;
    for (const FunctionDecl* function : call_operators_of(argument->getType())) let_escape(function);
  }
}

const Function* Program::find(const FunctionDecl* declaration) const {
  const auto found = by_definition_.find(declaration != nullptr ? declaration->getDefinition() : nullptr);
  return found != by_definition_.end() ? found->second : nullptr;
}

void Program::error(SourceLocation place, const std::string& message) const {
  is_repeated_ = !blamed_.insert(place).second;
  report(DiagnosticsEngine::Error, place, message);
}

void Program::note(SourceLocation place, const std::string& message) const {
  report(DiagnosticsEngine::Note, place, message);
}

void Program::report(DiagnosticsEngine::Level level, SourceLocation place, const std::string& message) const {
  DiagnosticsEngine& engine = context.getDiagnostics();
  if (!is_repeated_) engine.Report(place, engine.getCustomDiagID(level, "%0")) << message;
}

}  // namespace ingot::capture
