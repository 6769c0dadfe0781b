// A stream is worked out for a long signal, but a result for the signal so far must be right for a short one too.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::stream {

// It takes each size as a long signal's formula gives it, but not below 0. This throws a refusal if that is wrong for
// the shortest signal that the graph takes, as it is for the 300 steps of mean(x[-300:]).
void require_right_when_short(const Graph& whole, const std::string& size, std::int64_t multiple);

}  // namespace ingot::stream
