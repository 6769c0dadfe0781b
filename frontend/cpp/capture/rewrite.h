// Turns a plan into edits, which call <ingot/capture.h>. Statements come first, so that their text goes outside.
#pragma once

#include "frontend/cpp/capture/edits.h"
#include "frontend/cpp/capture/plan.h"

namespace ingot::capture {

void rewrite_statements(const Program& program, const Plan& plan, Edits& edits);
void rewrite_expressions(const Program& program, const Plan& plan, Edits& edits);

}  // namespace ingot::capture
