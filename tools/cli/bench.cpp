// `ingot bench`: latency, memory, and where the time goes.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "compiler/interpreter/interpreter.h"
#include "tools/cli/commands.h"
#include "tools/cli/format.h"
#include "tools/cli/terminal.h"
#include "tools/driver/compiled_model.h"
#include "tools/driver/gpu.h"

namespace ingot::cli {
namespace {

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

Latency sample_latency(CompiledModel::Call& call, std::int64_t calls_per_sample, const Arguments& arguments) {
  constexpr std::int64_t kFewestSamples = 5;
  Latency latency{.calls_per_sample = calls_per_sample};
  const std::int64_t fewest = arguments.runs > 0 ? arguments.runs : kFewestSamples;
  for (double left = arguments.runs > 0 ? 0 : arguments.seconds; left > 0 || std::ssize(latency.samples) < fewest;) {
    const double time = time_calls(call, calls_per_sample);
    latency.samples.push_back(time / static_cast<double>(calls_per_sample));
    left -= time;
  }
  std::ranges::sort(latency.samples);
  return latency;
}

Measurement measure(CompiledModel& model, const Graph& graph, const std::vector<Array>& inputs,
                    const Arguments& arguments) {
  Measurement result{.graph = graph.name, .weight_bytes = model.library().weight_bytes};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    result.inputs.emplace_back(graph.body.parameters[i].name(), inputs[i].type());
  }
  CompiledModel::Call call = model.prepare(graph, inputs);
  const std::int64_t calls_per_sample = warm_up(call, arguments.seconds / 10);
  const auto before = arguments.profile ? model.profile() : std::vector<CompiledModel::KernelUse>();
  result.latency = sample_latency(call, calls_per_sample, arguments);
  result.instance_bytes = model.memory_in_use();
  if (const BuildOptions& build = arguments.run.build; build.device != Device::cpu) {
    result.device = build.device == Device::cuda ? find_gpu(build.cuda.device).name : "emulator";
    result.device_bytes = model.device_bytes();
  }
  if (!arguments.profile) return result;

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

std::string profile_table(const std::vector<KernelTime>& kernels) {
  constexpr std::size_t kMostSources = 3;
  double total = 0;
  for (const KernelTime& entry : kernels) total += entry.seconds;
  Table table = {{"time", "share", "GFLOP/s", "kernel", "stage", "precision", "tile", "computes", "from"}};
  for (const KernelTime& entry : kernels) {
    std::vector<std::string> sources = entry.kernel->sources;
    if (sources.size() > kMostSources) {
      sources[kMostSources - 1] = fmt::format("and {} more", sources.size() - kMostSources + 1);
      sources.resize(kMostSources);
    }
    table.push_back({format_seconds(entry.seconds), fmt::format("{:.1f}%", total > 0 ? 100 * entry.seconds / total : 0),
                     fmt::format("{:.1f}", entry.gigaflops_per_second()), entry.kernel->function, entry.kernel->stage,
                     entry.kernel->precision, entry.tile, entry.kernel->description, join(sources)});
  }
  return format_table(table, "rrrllllll");
}

std::string as_text(const Measurement& result, const Arguments& arguments) {
  const Latency& latency = result.latency;
  std::vector<std::string> inputs;
  inputs.reserve(result.inputs.size());
  for (const auto& [name, type] : result.inputs) inputs.push_back(fmt::format("{}: {}", name, to_string(type)));
  Table table = {
      {"graph", fmt::format("{}({})", result.graph, join(inputs))},
      {result.device.empty() ? "threads" : "device",
       result.device.empty() ? std::to_string(arguments.run.threads) : result.device},
      {"samples", fmt::format("{} of {} each{}", latency.samples.size(), count_of(latency.calls_per_sample, "call"),
                              arguments.profile ? ", with a timer on every kernel" : "")},
      {"median", format_seconds(latency.percentile(0.5))},
      {"tail", fmt::format("p90 {}, p99 {}", format_seconds(latency.percentile(0.9)),
                           format_seconds(latency.percentile(0.99)))},
      {"range", fmt::format("{} to {}", format_seconds(latency.percentile(0)), format_seconds(latency.percentile(1)))},
      {"memory", fmt::format("{} an instance, and {} of weights that instances share",
                             format_bytes(result.instance_bytes), format_bytes(result.weight_bytes))},
  };
  if (!result.device.empty()) {
    table.back().back() =
        fmt::format("{} on the device and {} on the host; the weights take {}", format_bytes(result.device_bytes),
                    format_bytes(result.instance_bytes), format_bytes(result.weight_bytes));
  }
  return format_table(table, "ll") + (arguments.profile ? "\n" + profile_table(result.kernels) : "");
}

nlohmann::json as_json(const Measurement& result, const Arguments& arguments) {
  using nlohmann::json;
  json report = {{"version", 1}, {"model", arguments.model}, {"graph", result.graph}, {"inputs", json::array()}};
  for (const auto& [name, type] : result.inputs)
    report["inputs"].push_back({{"name", name}, {"dtype", name_of(type.dtype)}, {"shape", evaluate(type.shape, {})}});
  report["threads"] = arguments.run.threads;
  report["samples"] = result.latency.samples.size();
  report["calls_per_sample"] = result.latency.calls_per_sample;
  for (const auto& [key, share] :
       {std::pair("median_ms", 0.5), {"p90_ms", 0.9}, {"p99_ms", 0.99}, {"min_ms", 0.0}, {"max_ms", 1.0}})
    report[key] = result.latency.percentile(share) * 1e3;
  report["memory_bytes"] = result.instance_bytes;
  report["weight_bytes"] = result.weight_bytes;
  if (!result.device.empty()) report.update({{"device", result.device}, {"device_bytes", result.device_bytes}});
  if (arguments.profile) report["kernels"] = json::array();
  for (const KernelTime& entry : result.kernels) {
    const KernelCall& kernel = *entry.kernel;
    report["kernels"].push_back({{"function", kernel.function},
                                 {"stage", kernel.stage},
                                 {"precision", kernel.precision},
                                 {"tile", entry.tile},
                                 {"description", kernel.description},
                                 {"sources", kernel.sources},
                                 {"mean_ms", entry.seconds * 1e3},
                                 {"flops", std::llround(entry.flops)},
                                 {"gflops_per_second", entry.gigaflops_per_second()}});
  }
  return report;
}

}  // namespace

int bench(const Arguments& arguments) {
  show_progress("reading the model");
  GivenInputs given = arguments.inputs;
  LoadedModel loaded = load_model_for(arguments.model, arguments.load, given);
  loaded.module.graphs.resize(1);
  const Graph& graph = loaded.module.graph();
  const std::vector<Array> inputs = read_or_seed_inputs(graph, given, arguments.seeding);

  BuildOptions build = arguments.run.build;
  if (arguments.profile) build.toolchain.flags.emplace_back("-DINGOT_PROFILE");
  CompiledModel model(loaded.module, build, arguments.run.threads);
  model.print = [](std::string_view) {};
  if (build.device == Device::cuda_emulator)
    write_message(format_report("note", "these are the emulator's times, which say nothing about a GPU's", {}, {}));
  show_progress("measuring");
  const Measurement result = measure(model, graph, inputs, arguments);
  write_output(arguments.json ? format_json(as_json(result, arguments)) : as_text(result, arguments));
  return kDone;
}

}  // namespace ingot::cli
