// Branches and loops over carried tensors, in the thread's trace. Each part runs on the tensors as its region has them.
#pragma once

#include "frontend/cpp/eager/trace.h"

namespace ingot::v1::detail {

void trace_branch(const Tensor& condition, const Action& then, const Action& otherwise, Carrying carrying);

// The body runs once, and again each time that what is carried has grown.
void trace_loop(const std::function<Tensor()>& condition, const Action& body, Carrying carrying);

}  // namespace ingot::v1::detail
