// Questions about Clang's syntax tree that the rest of the tool shares.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/StmtCXX.h>

#include <vector>

namespace ingot::capture {

using namespace clang;

// Visits the statement and all that runs as part of it, parents first. That leaves out the bodies of lambdas.
void walk(const Stmt* root, llvm::function_ref<void(const Stmt&)> visit);
std::vector<const Stmt*> parts_of(const Stmt& statement);

bool is_loop(const Stmt& statement);
bool is_jump(const Stmt& statement);
const Expr* condition_of(const Stmt& statement);  // Of an if, a switch, or a loop other than range-for. May be null.
const Stmt* body_of(const Stmt& statement);       // Of a loop or a switch.

bool is_in_namespace(const Decl& declaration, StringRef outermost);
bool is_users(const Decl& declaration);  // Neither the system's headers nor Ingot's have it.
bool is_named(const NamedDecl& declaration, std::initializer_list<StringRef> names);

// These look through references and const.
bool is_class(QualType type, StringRef outermost, std::initializer_list<StringRef> names);
bool is_tensor(QualType type);
bool is_number(QualType type);  // An arithmetic type or an enumeration.
bool is_vector_of_tensors(QualType type);
// A tensor, or an array, pair, tuple or struct of such. Assigning one does nothing but assign tensors.
bool holds_only_tensors(QualType type);

// Of a call or a construction. `object` is null unless it calls a method, and is not among the arguments.
struct Call {
  const FunctionDecl* callee = nullptr;
  const Expr* object = nullptr;
  std::vector<const Expr*> arguments;
};
Call call_of(const Stmt& statement);
const FunctionDecl* destructor_of(const Stmt& statement);  // Of the object that it makes, if it makes one.

// The function that a local variable lasts as long as. For `[n = 0]`, that is the one around the lambda.
const DeclContext* owner_of(const VarDecl& variable);

}  // namespace ingot::capture
