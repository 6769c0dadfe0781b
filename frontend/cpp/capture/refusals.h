// Diagnostics for what depends on a tensor and cannot become part of a graph.
#pragma once

#include "frontend/cpp/capture/plan.h"

namespace ingot::capture {

void report_refusals(const Program& program, const Changes& changes, const Plan& plan);

}  // namespace ingot::capture
