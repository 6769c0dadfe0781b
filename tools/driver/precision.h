// --precision, --calibrate and --keep.
#pragma once

#include "tools/driver/load.h"

namespace ingot {

// Quantises the model if the options ask for that, and then reports the error that calibration has shown.
void apply_precision(LoadedModel& model, const LoadOptions& options);

}  // namespace ingot
