// What code changes that is not a tensor. A trace runs every path once, so it cannot follow such a change on one path.
#pragma once

#include "frontend/cpp/capture/program.h"

namespace ingot::capture {

// The variable that holds an object, or that leads to it.
struct Root {
  const VarDecl* variable = nullptr;      // Null for `this`.
  bool is_indirect = false;               // The object is one that the variable refers or points to.
  const FunctionDecl* library = nullptr;  // If set, the object is some state that this function hides, as rand does.

  bool is_local() const { return variable != nullptr && variable->hasLocalStorage() && !is_indirect; }
  auto operator<=>(const Root&) const = default;
};

struct Change {
  Root root;
  const Stmt* statement;  // In the function that is asked about. It may be a call that leads to the change.
  SourceLocation origin;  // Of the change itself.
};

class Changes {
 public:
  explicit Changes(const Program& program);

  const std::vector<Change>& in(const Function& function) const { return changes_.at(&function); }

 private:
  std::vector<Change> find(const Function& function) const;
  void add_call(const Function& callee, const Call& call, const Stmt& statement, std::vector<Change>& found) const;
  void add_callback(const Function& callback, const Expr& object, const Call& call, const Stmt& statement,
                    std::vector<Change>& found) const;

  const Program& program_;
  std::map<const Function*, std::vector<Change>> changes_;
};

// Whether this assigns one vector of tensors to another, which the rewritten source does tensor by tensor.
bool assigns_vector(const Stmt& statement);

}  // namespace ingot::capture
