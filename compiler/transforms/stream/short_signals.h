// A stream is worked out for a long signal, but a result for the signal so far must be right for a short one too.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::stream {

// Throws a refusal if such a result uses a size that stops growing, as mean(x[-300:]) does, unless the graph takes no
// signal that is too short to reach it.
void require_right_when_short(const Graph& whole, const std::string& size);

}  // namespace ingot::stream
