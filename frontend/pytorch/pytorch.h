// Reads the .pt2 archives that torch.export.save writes. Nothing in them is unpickled.
#pragma once

#include "frontend/common/formats.h"

namespace ingot {

std::unique_ptr<ModelReader> open_pytorch(const ModelRequest& request);

// Whether the reader has an operator, named as an archive does: "torch.ops.aten.add.Tensor".
bool reads_pytorch_operator(std::string_view target);

}  // namespace ingot
