// Checks a stream against one call on the whole signal, both on the interpreter.
#pragma once

#include <string>

#include "compiler/ir/graph.h"

namespace ingot::testing {

struct Streamed {
  std::string difference;  // The first, in words. Empty if there is none.
  Streaming streaming;
};

// `body` makes y of the input x, an f32[1, 2, time]. `noise(n)` gives fixed numbers, in that shape.
Streamed try_stream(const std::string& body, std::uint64_t seed = 0, const std::string& declarations = {});

}  // namespace ingot::testing
