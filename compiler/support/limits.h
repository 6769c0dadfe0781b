// Limits that keep a small file from asking for minutes or gigabytes. docs/reference/command-line.md states them.
#pragma once

#include <cstdint>

#include "compiler/support/error.h"

namespace ingot {

// In one graph once its calls are inlined, counting those of a loop's body each time that it is typed.
inline constexpr std::int64_t kMostGraphNodes = 1'000'000;

// Of a constant that a file describes without holding its elements, unless they are all zero.
inline constexpr std::int64_t kMostImpliedBytes = std::int64_t{1} << 30;

inline Error too_many_nodes() {
  return Error(
      fmt::format("the graph is too large: once its calls are inlined it has more than {} nodes", kMostGraphNodes),
      "use a loop in place of repeated calls, and nest loops less deeply");
}

}  // namespace ingot
