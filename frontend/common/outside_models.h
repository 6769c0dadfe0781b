// What every format with a ModelReader has in common: how it becomes a module, a call in a graph, and params.
#pragma once

#include "frontend/common/formats.h"

namespace ingot {

// A module whose first graph is `run`.
Module read_outside_model(const Format& format, const std::string& path, const ReadOptions& options);

// Adds the model's nodes to the open block, and returns its outputs. The arguments are checked against its inputs.
Values import_outside_model(const Format& format, Builder& builder, const std::string& path, const ReadOptions& options,
                            ModelCall call);

// Those that can be made params.
std::vector<StoredTensor> stored_tensors_of(const Format& format, const std::string& path, const ReadOptions& options);

}  // namespace ingot
