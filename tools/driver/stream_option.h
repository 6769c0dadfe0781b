// The option that makes a model take its signal in blocks.
#pragma once

#include "tools/driver/load.h"

namespace ingot {

// Fixes the signals' other open sizes in `options`, with a note: as the `given` inputs have them, or else to 1. Returns
// whether there were any, in which case the model must be read again.
bool fix_sizes_beside_stream(const Module& module, LoadOptions& options, const GivenInputs* given);

// Applies the stream and the precision, in the order that suits them.
void apply_stream_and_precision(LoadedModel& model, const LoadOptions& options);

}  // namespace ingot
