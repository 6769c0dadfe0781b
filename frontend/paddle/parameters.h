// A .pdiparams file: tensors one after another, with no names, in the order of the names that the program has for them.
#pragma once

#include "frontend/common/formats.h"
#include "frontend/paddle/program.h"

namespace ingot::paddle {

// By their variables. `path` is not read if the program stores nothing.
std::map<std::size_t, StoredTensor> read_parameters(const Program& program, const std::string& path,
                                                    const ModelRequest& request);

}  // namespace ingot::paddle
