// What an instance keeps in device memory for its kernels, besides tensors. Both host and device code include this.
#pragma once

#include "../core/limits.h"

namespace ingot_runtime {
namespace {

struct State {
  // 0, or the number of the first place that has failed since the host last looked. The host does not wait for each
  // kernel, so later ones still run, except those that would change a variable.
  int fault;
  unsigned finished_pieces[kMostPieces];  // Of each tile of a split product. They are 0 between kernels.
};

}  // namespace
}  // namespace ingot_runtime
