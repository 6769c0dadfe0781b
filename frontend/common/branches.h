// A choice between two graphs. They may give different ranks, as where PyTorch squeezes an open axis. No value can have
// both, so then the rest of the graph is read after each branch.
#pragma once

#include "frontend/common/context.h"
#include "frontend/common/datum.h"

namespace ingot::reader {

using ReadBranch = std::function<Data(bool is_then)>;

struct Fork {
  Value condition;
  Type then_type, else_type;  // Of the first result that differs.
};

// The results, or a Fork if their ranks differ. A branch that cannot be typed fails the call that takes it.
std::variant<Data, Fork> if_else(Context& context, Value condition, const ReadBranch& read);

// The results of the graph that holds a fork. `read` reads a branch and then all that follows it. The work comes out of
// the context's budget, and once that is spent the condition must be known.
Data follow(Context& context, const Fork& fork, const ReadBranch& read);

}  // namespace ingot::reader
