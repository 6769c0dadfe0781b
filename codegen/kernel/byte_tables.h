// An activation between two quantisations has only 256 results. Looking them up is faster than a sigmoid or an erf, and
// gives the interpreter's bits on every target.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::codegen {

struct ByteTable {
  Value source;  // u8, of the result's shape.
  Array results;
};

// Nothing unless the region makes this u8 value from one other by elementwise work, some of it expensive. `positions`
// has the region's nodes, numbered in order.
std::optional<ByteTable> find_byte_table(Value bytes, const std::unordered_map<const Node*, int>& positions);

}  // namespace ingot::codegen
