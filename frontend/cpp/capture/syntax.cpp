#include "frontend/cpp/capture/syntax.h"

#include <clang/AST/ASTLambda.h>
#include <clang/Basic/SourceManager.h>

namespace ingot::capture {
namespace {

std::vector<QualType> type_arguments(QualType type) {
  std::vector<QualType> types;
  const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(type.getNonReferenceType()->getAsCXXRecordDecl());
  for (const TemplateArgument& argument : instance->getTemplateArgs().asArray()) {
    const bool is_pack = argument.getKind() == TemplateArgument::Pack;
    for (const TemplateArgument& each : is_pack ? argument.pack_elements() : llvm::ArrayRef(argument)) {
      if (each.getKind() == TemplateArgument::Type) types.push_back(each.getAsType());
    }
  }
  return types;
}

}  // namespace

std::vector<const Stmt*> parts_of(const Stmt& statement) {
  std::vector<const Stmt*> parts;
  const auto* lambda = dyn_cast<LambdaExpr>(&statement);
  for (const Stmt* part : statement.children()) {
    if (part != nullptr && (lambda == nullptr || part != lambda->getBody())) parts.push_back(part);
  }
  // A constructor that nobody wrote still runs the members' initialisers.
  const auto* made = dyn_cast<CXXConstructExpr>(&statement);
  if (const CXXConstructorDecl* constructor = made != nullptr ? made->getConstructor() : nullptr;
      constructor && constructor->isDefaultConstructor() && constructor->isDefaulted() && is_users(*constructor)) {
    for (const CXXCtorInitializer* initializer : constructor->inits()) parts.push_back(initializer->getInit());
  }
  if (const auto* member = dyn_cast<CXXDefaultInitExpr>(&statement); member && is_users(*member->getField()))
    parts.push_back(member->getExpr());
  if (const auto* argument = dyn_cast<CXXDefaultArgExpr>(&statement); argument && is_users(*argument->getParam()))
    parts.push_back(argument->getExpr());
  return parts;
}

void walk(const Stmt* root, llvm::function_ref<void(const Stmt&)> visit) {
  if (root == nullptr) return;
  visit(*root);
  for (const Stmt* part : parts_of(*root)) walk(part, visit);
}

bool is_loop(const Stmt& statement) { return isa<WhileStmt, ForStmt, DoStmt, CXXForRangeStmt>(statement); }
bool is_jump(const Stmt& statement) { return isa<BreakStmt, ContinueStmt, ReturnStmt>(statement); }

const Expr* condition_of(const Stmt& statement) {
  if (const auto* branch = dyn_cast<IfStmt>(&statement)) return branch->getCond();
  if (const auto* choice = dyn_cast<SwitchStmt>(&statement)) return choice->getCond();
  if (const auto* loop = dyn_cast<WhileStmt>(&statement)) return loop->getCond();
  if (const auto* loop = dyn_cast<ForStmt>(&statement)) return loop->getCond();
  if (const auto* loop = dyn_cast<DoStmt>(&statement)) return loop->getCond();
  return nullptr;
}

const Stmt* body_of(const Stmt& statement) {
  if (const auto* choice = dyn_cast<SwitchStmt>(&statement)) return choice->getBody();
  if (const auto* loop = dyn_cast<WhileStmt>(&statement)) return loop->getBody();
  if (const auto* loop = dyn_cast<ForStmt>(&statement)) return loop->getBody();
  if (const auto* loop = dyn_cast<DoStmt>(&statement)) return loop->getBody();
  return cast<CXXForRangeStmt>(statement).getBody();
}

bool is_in_namespace(const Decl& declaration, StringRef outermost) {
  const NamespaceDecl* found = nullptr;
  for (const DeclContext* context = declaration.getDeclContext(); context != nullptr; context = context->getParent()) {
    if (const auto* space = dyn_cast<NamespaceDecl>(context)) found = space;
  }
  return found != nullptr && found->getName() == outermost;
}

bool is_users(const Decl& declaration) {
  const SourceManager& sources = declaration.getASTContext().getSourceManager();
  return declaration.getLocation().isValid() && !sources.isInSystemHeader(declaration.getLocation());
}

bool is_named(const NamedDecl& declaration, std::initializer_list<StringRef> names) {
  return declaration.getIdentifier() != nullptr && llvm::is_contained(names, declaration.getName());
}

bool is_class(QualType type, StringRef outermost, std::initializer_list<StringRef> names) {
  const CXXRecordDecl* record = type.getNonReferenceType()->getAsCXXRecordDecl();
  return record != nullptr && is_named(*record, names) && is_in_namespace(*record, outermost);
}

bool is_tensor(QualType type) { return is_class(type, "ingot", {"Tensor"}); }

bool is_number(QualType type) {
  type = type.getNonReferenceType();
  return type->isRealType() || type->isEnumeralType();
}

bool is_vector_of_tensors(QualType type) {
  return is_class(type, "std", {"vector"}) && is_tensor(type_arguments(type)[0]);
}

bool holds_only_tensors(QualType type) {
  type = type.getNonReferenceType();
  if (is_tensor(type) || is_class(type, "std", {"_Swallow_assign", "__ignore_t", "__ignore_type"})) return true;
  if (type->isArrayType()) return holds_only_tensors(type->getAsArrayTypeUnsafe()->getElementType());
  if (is_class(type, "std", {"array", "pair", "tuple"})) return llvm::all_of(type_arguments(type), holds_only_tensors);
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (record == nullptr || !record->hasDefinition() || record->isLambda() || !is_users(*record)) return false;
  return llvm::all_of(record->fields(), [](const FieldDecl* field) { return holds_only_tensors(field->getType()); }) &&
         llvm::all_of(record->bases(), [](const CXXBaseSpecifier& base) { return holds_only_tensors(base.getType()); });
}

Call call_of(const Stmt& statement) {
  if (const auto* made = dyn_cast<CXXConstructExpr>(&statement))
    return {made->getConstructor(), nullptr, {made->arg_begin(), made->arg_end()}};
  const auto* expression = dyn_cast<CallExpr>(&statement);
  if (expression == nullptr) return {};
  Call call{expression->getDirectCallee(), nullptr, {expression->arg_begin(), expression->arg_end()}};
  if (const auto* member = dyn_cast<CXXMemberCallExpr>(expression)) {
    call.object = member->getImplicitObjectArgument();
  } else if (isa<CXXOperatorCallExpr>(expression) && isa_and_nonnull<CXXMethodDecl>(call.callee)) {
    call.object = call.arguments.front();
    call.arguments.erase(call.arguments.begin());
  }
  return call;
}

const FunctionDecl* destructor_of(const Stmt& statement) {
  if (!isa<CXXConstructExpr, InitListExpr>(statement) || cast<Expr>(statement).getType().isNull()) return nullptr;
  const CXXRecordDecl* record = cast<Expr>(statement).getType()->getAsCXXRecordDecl();
  return record != nullptr && record->hasDefinition() ? record->getDestructor() : nullptr;
}

const DeclContext* owner_of(const VarDecl& variable) {
  const DeclContext* context = variable.getDeclContext();
  return variable.isInitCapture() && isLambdaCallOperator(context) ? context->getParent()->getParent() : context;
}

}  // namespace ingot::capture
