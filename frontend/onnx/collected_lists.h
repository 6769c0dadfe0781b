// TorchScript collects a loop's results in a sequence: SequenceEmpty, one SequenceInsert a trip, and
// ConcatFromSequence. That is a stacked output of the Loop, which needs no sequence.
#pragma once

#include "frontend/onnx/proto.h"

namespace ingot::onnx {

// The operator that takes the place of ConcatFromSequence, with its attributes, on a stacked output.
inline constexpr const char* kInternalDomain = "ingot";
inline constexpr const char* kJoinStacked = "JoinStacked";

// Rewrites each such list, in the graph and in those inside it. A sequence that is used in any other way is left alone.
void stack_collected_lists(GraphProto& graph);

}  // namespace ingot::onnx
