// Finds the schedules that are fastest on this machine, by building and timing each.
#pragma once

#include "tools/driver/compare.h"
#include "tools/driver/measurement.h"

namespace ingot {

struct TuningOptions {
  int threads = 1;
  Sampling sampling;    // Of each comparison.
  Tolerance tolerance;  // Between a candidate's results and those of the usual schedules.
  std::function<void(const std::string& text)> on_step, on_note;
};

struct Tuning {
  Answers answers;  // None unless they make the whole graph clearly faster.
  int builds = 0;
  double speed = 1;  // The usual schedules' time over theirs.
};

// For the module's first graph.
Tuning tune(const Module& module, const std::vector<Array>& inputs, BuildOptions build, const TuningOptions& options);

}  // namespace ingot
