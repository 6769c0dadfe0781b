// The tensors that a model stores: its variables, with their values, and a frozen graph's weights.
#pragma once

#include "frontend/common/formats.h"
#include "frontend/tensorflow/frame.h"

namespace ingot::tensorflow {

// Runs what a loader would, which restores the checkpoint, and then notes what the signatures do with each tensor.
// Those that they never use are dropped.
void find_stored_tensors(Contents& contents, const std::vector<const Function*>& signatures,
                         const ModelRequest& request);

}  // namespace ingot::tensorflow
