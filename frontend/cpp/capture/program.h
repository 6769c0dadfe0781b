// The user's functions that the graphs of a file can reach. Only these are checked and rewritten.
#pragma once

#include <llvm/ADT/SetVector.h>

#include <deque>
#include <map>
#include <set>

#include "frontend/cpp/capture/syntax.h"

namespace ingot::capture {

// A function, a lambda, or one instance of a template. All instances share the places of their source.
struct Function {
  explicit Function(const FunctionDecl& definition);

  const FunctionDecl& declaration;
  const Stmt* body;
  std::vector<const Stmt*> statements;  // All that run as part of it, parents first.

  const Stmt* parent(const Stmt& statement) const { return parents_.lookup(&statement); }
  bool contains(const Stmt* outer, const Stmt& inner) const;
  // The loop or switch that a jump belongs to, or null for a return.
  const Stmt* target_of(const Stmt& jump) const;
  // What it was instantiated from, or else itself.
  const FunctionDecl& pattern() const;

 private:
  llvm::DenseMap<const Stmt*, const Stmt*> parents_;
};

class Program {
 public:
  explicit Program(ASTContext& context);

  ASTContext& context;
  std::deque<Function> functions;
  const FunctionDecl* main = nullptr;
  // What a call through a pointer, a std::function or a virtual method may run.
  std::vector<const Function*> indirect;

  const Function* find(const FunctionDecl* declaration) const;

  // `message` is plain text.
  void error(SourceLocation place, const std::string& message) const;
  void note(SourceLocation place, const std::string& message) const;

 private:
  void find_graphs(const DeclContext& scope);
  void reach(const Decl* declaration);
  void follow(const Stmt& statement);
  void report(DiagnosticsEngine::Level level, SourceLocation place, const std::string& message) const;

  llvm::DenseSet<const Decl*> reached_;
  std::vector<const Decl*> waiting_;
  llvm::SetVector<const FunctionDecl*> escaping_;
  std::map<const FunctionDecl*, const Function*> by_definition_;
  mutable std::set<SourceLocation> blamed_;  // Each instance of a template would say the same.
  mutable bool is_repeated_ = false;
};

// The call operators of a lambda or a function object, with each instance of a template.
std::vector<const FunctionDecl*> call_operators_of(QualType type);

}  // namespace ingot::capture
