// Taking a kernel's loop nests apart, so that their iterations can be dealt to a GPU's threads.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// Loops that may run as one, outermost first and without their bodies, and what they run. Statements that stood
// between the loops are at the start of `body`.
struct Nest {
  std::vector<For> loops;
  Statements body;

  Dim count() const;
  Dim position() const;  // Of an iteration, among them all.
};

// Takes off the loop that ends `body`, and so on inwards, for as long as those run over a box, no other loop precedes
// them, and they are or are not `ordered`.
Nest peel(Statements body, bool ordered = false);

// One loop over all the iterations of a nest, whose body starts by working out the nest's counters.
For collapse(Kernel& kernel, Nest nest);

// Those of `earlier` that `later` needs, followed by `later`.
Statements with_needed(const Statements& earlier, Statements later);

// What an open size is taken to be where a schedule depends on it.
std::int64_t typical(const Dim& size);

}  // namespace ingot::codegen
