// Tells the functions of a library whose result can change from call to call, as that of rand or of a clock does.
#pragma once

#include "frontend/cpp/capture/syntax.h"

namespace ingot::capture {

bool has_hidden_state(const FunctionDecl& function);

}  // namespace ingot::capture
