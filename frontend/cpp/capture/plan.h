// Decides what depends on tensors, and so what is rewritten. Decisions are kept by their place in the source, since
// the instances of a template share their text.
#pragma once

#include "frontend/cpp/capture/changes.h"

namespace ingot::capture {

// The kinds of <ingot/capture.h>, each able to stand in for those before it.
enum class Loop : std::uint8_t { simple, general, endless, unrolled };

// The numbers that depend on tensors: `item`, a tensor as a condition, and whatever is computed from those.
struct Dependence {
  std::set<SourceLocation> variables;  // Locals that are given such a number once.
  std::set<SourceLocation> functions;  // Those that return one.

  bool is_traced(const Expr* expression) const;
  bool has(const Decl* declaration) const;
};

// Whether this calls `item` or the conversion to bool on a tensor.
bool reads_tensor(const Expr& expression);
const Expr* without_implicit(const Expr* expression);

// Code that runs on only some of the paths that a tensor chooses between.
struct Shadow {
  SourceLocation cause;            // The condition or the jump.
  std::vector<const Stmt*> whole;  // It covers these,
  const Stmt* after = nullptr;     // and whatever in `scope` follows this jump.
  // Those declared in here are not seen again by the paths that skip it, so they are free to change.
  const Stmt* scope = nullptr;
};

// What one function's statements depend on.
struct Paths {
  Paths(const Program& program, const Function& function, const Dependence& dependence,
        const std::vector<Change>& changes);

  std::vector<const Stmt*> branches;  // The if and switch statements on tensors.
  std::map<const Stmt*, Loop> loops;  // Those with a tensor for a condition, and endless ones that a tensor ends.
  std::vector<Shadow> shadows;
  std::set<const Stmt*> uncertain_jumps;

  bool covers(const Shadow& shadow, const Stmt& statement) const;
  // Whether the paths that skip the shadow could see the change.
  bool outlives(const Change& change, const Shadow& shadow) const;

 private:
  void add_loop(const Stmt& loop, const std::vector<Change>& changes);
  void add_jumps(const Stmt* within);
  bool is_uncertain(const Stmt& jump, const Stmt* within) const;
  Shadow shadow_of_jump(const Stmt& jump, const Stmt* target) const;
  bool is_before(SourceLocation a, SourceLocation b) const;

  const Program& program_;
  const Function& function_;
  const Dependence& dependence_;
};

struct Plan {
  Plan(const Program& program, const Changes& changes);

  Dependence dependence;
  std::map<const Function*, Paths> paths;

  std::set<SourceLocation> branches;
  std::map<SourceLocation, Loop> loops;
  std::map<SourceLocation, std::set<std::string>> carried;  // For each loop, the tensors that it assigns by name.
};

}  // namespace ingot::capture
