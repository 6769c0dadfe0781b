// Where a routine finds an operand that it reads in place: a whole tensor, a part of one, or a window on a ring buffer.
#pragma once

#include "../core/scalar.h"

namespace ingot_runtime {
namespace {

// Positions along an axis are `stride` elements apart. In a ring, those from `turn` on lie `rewind` further back.
struct Spacing {
  Index stride, turn, rewind;

  template <bool MayTurn = true>
  INGOT_INLINE Index at(Index position) const {
    return position * stride - (MayTurn && position >= turn ? rewind : 0);
  }
  bool is_even(Index apart) const { return stride == apart && rewind == 0; }
};

// Of images whose channels lie together.
struct ImageLayout {
  Index start;
  Spacing images, lines, pixels;

  INGOT_INLINE Index line(Index image, Index y) const { return start + images.at(image) + lines.at(y); }
};

}  // namespace
}  // namespace ingot_runtime
