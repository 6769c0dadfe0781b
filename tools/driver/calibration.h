// Runs a module's first graph on sample inputs, to find the ranges of its activations and what quantising them costs.
#pragma once

#include "compiler/transforms/quantize.h"
#include "tools/driver/batches.h"

namespace ingot {

class Runner;

class Calibration {
 public:
  // Both must outlive it. The files are mapped, and only one example is in memory at a time.
  Calibration(const Module& module, const PrecisionOptions& options);

  // Gives a range to each layer that the data reaches with more than zeros. Throws an Error if one meets NaN or
  // infinity.
  void measure_ranges(std::vector<Layer>& layers);
  // Each output's error, and the layers that cause the most, as a note for the user.
  std::string report(const Module& quantized, const std::vector<Layer>& layers, Wording wording) const;

 private:
  using Arrays = std::vector<Array>;

  Arrays example(std::int64_t number) const;
  Arrays call(Runner& runner, std::int64_t number) const;
  void join_dependent_rows(Runner& runner, const Module& watched, std::size_t layers);
  std::unique_ptr<Runner> start(const Module& module, std::int64_t calls) const;
  // The outputs for `count` examples from all over the data, starting from the variables' first values.
  std::vector<Arrays> sample(Runner& runner, std::int64_t count, const std::string& step) const;

  const Module& module_;
  const PrecisionOptions& options_;
  std::optional<Batches> batches_;  // Unless the graph takes one example with no batch axis.
  Arrays data_;
  Ints order_;
  std::int64_t count_ = 0;
  double flops_ = 0;  // Of one call.
};

}  // namespace ingot
