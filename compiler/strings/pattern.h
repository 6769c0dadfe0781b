// Compiles a regular expression to the table that runtime/text/pattern.h runs.
#pragma once

#include "compiler/ir/array.h"

namespace ingot::strings {

// Of the matches that start at a place, it finds the longest, or else the one that Perl would. Throws an Error if the
// pattern is wrong or the table too large.
Array compile_pattern(const std::string& pattern, bool finds_longest);

}  // namespace ingot::strings
