// Makes a graph of whole signals take them in consecutive blocks. docs/design-notes.md says how.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// Changes each graph that has the open size, which must have been read without `block`, the range of a block's length.
// Adds variables for what it remembers. Throws an Error, which names the layer, if a graph cannot stream.
void stream_graphs(Module& module, const std::string& size, SizeRange block = {});

// The other open sizes of the inputs that have that one. What a stream remembers has a fixed shape, so they need
// values.
std::vector<Dim> sizes_beside(const Module& module, const std::string& size);

}  // namespace ingot
