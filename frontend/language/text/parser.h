// Reads the statements and declarations of a text graph.
#pragma once

#include "frontend/language/text/syntax.h"

namespace ingot::text {

Program parse_program(const Source& source);

}  // namespace ingot::text
