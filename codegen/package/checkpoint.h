// The tables behind a library's N_save and N_load, and the two functions. runtime/library/checkpoint.h does their work.
#pragma once

#include "codegen/generate.h"
#include "codegen/kernel/code.h"

namespace ingot::codegen {

// Follows write_entry_points. Without variables, both functions only give a status.
void write_checkpoint_calls(const std::string& name, const CheckpointLayout& layout, CodeWriter& out);

}  // namespace ingot::codegen
