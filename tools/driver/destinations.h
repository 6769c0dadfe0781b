// What a command may replace. It never replaces a file that it reads, nor one of another kind than it writes.
#pragma once

#include <string>
#include <vector>

#include "compiler/support/message.h"

namespace ingot {

// Throws an Error if `path` is one of the `inputs`. `hint` says how to choose another.
void require_not_input(const std::string& path, const std::vector<std::string>& inputs, const Message& hint);

// Throws an Error if a file is there whose extension is that of a model or of arrays, other than `own_extension`.
void require_no_other_kind(const std::string& path, const std::string& own_extension, const std::string& hint);

}  // namespace ingot
