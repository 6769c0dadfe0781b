// Reads a JSON graph into the syntax tree that text graphs have.
#pragma once

#include "frontend/language/text/syntax.h"

namespace ingot::json {

// Records in `source` the JSON pointers that the tree's positions stand for.
text::Program read_program(text::Source& source);

}  // namespace ingot::json
