// --precision, --calibrate and --keep.
#pragma once

#include "tools/driver/build.h"

namespace ingot {

// Sets the options for a precision by its name, or for the model's own if that is empty. The cache, the calibration
// data and the kept layers must be set already. Throws a UsageError if they do not go with it.
void choose_precision(const std::string& name, LoadOptions& load, BuildOptions& build);

// Quantises the model if the options ask for that, and then reports the error that calibration has shown.
void apply_precision(LoadedModel& model, const LoadOptions& options);

// The float type whose rounding errors results may have.
DType coarsest_type(Precision precision);

}  // namespace ingot
