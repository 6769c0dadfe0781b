#include "tools/driver/measurement.h"

#include <chrono>

#include "compiler/interpreter/interpreter.h"
#include "tools/driver/gpu.h"

namespace ingot {
namespace {

double time_calls(CompiledModel::Call& call, std::int64_t count) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < count; ++i) call.wrapping_around();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Returns how many calls make one sample.
std::int64_t warm_up(CompiledModel::Call& call, double seconds) {
  // Reading the clock takes some 30 ns, which would show in a shorter sample.
  constexpr double kShortestSample = 5e-6;
  double fastest = time_calls(call, 1);
  for (double spent = fastest; spent < seconds;) {
    const double time = time_calls(call, 1);
    fastest = std::min(fastest, time);
    spent += time;
  }
  return static_cast<std::int64_t>(std::ceil(kShortestSample / std::max(fastest, 1e-8)));
}

Latency sample_latency(CompiledModel::Call& call, std::int64_t calls_per_sample, const Sampling& sampling) {
  constexpr std::int64_t kFewestSamples = 5;
  Latency latency{.calls_per_sample = calls_per_sample};
  const std::int64_t fewest = sampling.runs > 0 ? sampling.runs : kFewestSamples;
  for (double left = sampling.runs > 0 ? 0 : sampling.seconds; left > 0 || std::ssize(latency.samples) < fewest;) {
    const double time = time_calls(call, calls_per_sample);
    latency.samples.push_back(time / static_cast<double>(calls_per_sample));
    left -= time;
  }
  std::ranges::sort(latency.samples);
  return latency;
}

}  // namespace

Measurement measure(CompiledModel& model, const Graph& graph, const std::vector<Array>& inputs,
                    const BuildOptions& build, const Sampling& sampling) {
  Measurement result{.graph = graph.name, .weight_bytes = model.library().weight_bytes};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    result.inputs.emplace_back(graph.body.parameters[i].name(), inputs[i].type());
  }
  CompiledModel::Call call = model.prepare(graph, inputs);
  const std::int64_t calls_per_sample = warm_up(call, sampling.seconds / 10);
  const auto before = sampling.profile ? model.profile() : std::vector<CompiledModel::KernelUse>();
  result.latency = sample_latency(call, calls_per_sample, sampling);
  result.instance_bytes = model.memory_in_use();
  if (build.device != Device::cpu) {
    result.device = build.device == Device::cuda ? find_gpu(build.cuda.device).name : "emulator";
    result.device_bytes = model.device_bytes();
  }
  if (!sampling.profile) return result;

  const auto after = model.profile();
  const Sizes sizes = bind_inputs(graph, inputs);
  const auto calls = static_cast<double>(std::ssize(result.latency.samples) * calls_per_sample);
  for (std::size_t i = 0; i < after.size(); ++i) {
    const KernelCall& kernel = model.library().kernel_calls[i];
    const double runs = static_cast<double>(after[i].runs - before[i].runs) / calls;
    result.kernels.push_back({&kernel, static_cast<double>(after[i].nanoseconds - before[i].nanoseconds) * 1e-9 / calls,
                              static_cast<double>(evaluate(kernel.flops, sizes)) * runs,
                              kernel.tile(model.usable_tiles())});
  }
  std::ranges::stable_sort(result.kernels, std::greater(), &KernelTime::seconds);
  return result;
}

}  // namespace ingot
