// Describes a view for routines that read it in place, as runtime/kernels/spacing.h takes it.
#pragma once

#include "codegen/kernel/elements.h"

namespace ingot::codegen {

struct Spacing {
  Dim stride, turn = 0, rewind = 0;

  bool turns() const { return rewind != 0; }
  Argument argument(std::string_view name) const;
};

// How `offset` changes as `position` counts up to `count`. Nothing unless that is by even steps, with at most one turn
// back, and the same whatever the kernel's other counters are.
std::optional<Spacing> find_spacing(const Dim& offset, const Dim& position, const Dim& count);

// A convolution's input, in its computed type.
struct ImageInput {
  std::string buffer;
  Dim start;
  Spacing images, lines, pixels;

  Arguments arguments() const;
};
// It is copied only if the kernel computes it, if its channels lie apart, or if its pixels do and the routine
// `needs_whole_lines`.
ImageInput find_images(Value x, Emitter& emitter, Elements& elements, bool needs_whole_lines);

}  // namespace ingot::codegen
