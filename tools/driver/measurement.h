// Times a graph's calls, and each of its kernels.
#pragma once

#include <algorithm>
#include <cmath>

#include "tools/driver/compiled_model.h"

namespace ingot {

struct Latency {
  std::vector<double> samples;  // Seconds a call, ascending.
  std::int64_t calls_per_sample = 1;

  // By nearest rank.
  double percentile(double share) const {
    const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(samples.size())));
    return samples[std::max<std::size_t>(rank, 1) - 1];
  }
};

struct KernelTime {
  const KernelCall* kernel;
  double seconds;  // The mean for one call of the graph.
  double flops;
  std::string tile;

  double gigaflops_per_second() const { return seconds > 0 ? flops / seconds * 1e-9 : 0; }
};

struct Measurement {
  std::string graph;
  std::vector<std::pair<std::string, Type>> inputs;
  Latency latency;
  std::int64_t weight_bytes = 0;
  std::int64_t instance_bytes = 0;
  std::string device;  // Under CUDA, its name.
  std::int64_t device_bytes = 0;
  std::vector<KernelTime> kernels;  // Slowest first.
};

struct Sampling {
  double seconds = 2;
  std::int64_t runs = 0;  // If not 0, exactly so many samples in place of that time.
  bool profile = false;   // Whether to time each kernel.
};

inline constexpr const char* kProfileFlag = "-DINGOT_PROFILE";

// For a profile, the model must have been built with that flag.
Measurement measure(CompiledModel& model, const Graph& graph, const std::vector<Array>& inputs,
                    const BuildOptions& build, const Sampling& sampling);

}  // namespace ingot
