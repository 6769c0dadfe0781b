// Checks the IR's invariants: values and symbols are defined before use and used in scope, every node obeys its
// primitive's type rule, and variables are used at their declared types.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// Throws an Error at the first node that breaks one. After a pass that is Ingot's bug, and the caller says so.
void verify(const Module& module);

}  // namespace ingot
