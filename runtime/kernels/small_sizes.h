// The scratch that small_contraction.h needs. Generated code sizes its memory by this, so the compiler includes it too.
#pragma once

namespace ingot_runtime {

constexpr int kWidestSmallStep = 16;
// The room for the rows that any tile gathers, whose elements have `size` bytes.
constexpr int strip_bytes(int depth, int size) {
  return size > 1 ? 2 * size * depth : 4 * ((depth + kWidestSmallStep - 1) / kWidestSmallStep * kWidestSmallStep);
}

}  // namespace ingot_runtime
