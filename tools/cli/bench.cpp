// `ingot bench`: latency, memory, and where the time goes.
#include <cmath>
#include <nlohmann/json.hpp>

#include "frontend/common/files.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/driver/precision.h"
#include "tools/driver/tuner.h"
#include "tools/driver/tuning_file.h"
#include "tools/reports/format.h"

namespace ingot::cli {
namespace {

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
                              arguments.sampling.profile ? ", with a timer on every kernel" : "")},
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
  return format_table(table, "ll") + (arguments.sampling.profile ? "\n" + profile_table(result.kernels) : "");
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
  if (arguments.sampling.profile) report["kernels"] = json::array();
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

Tuning tune_and_write(const LoadedModel& model, const std::vector<Array>& inputs, const Arguments& arguments,
                      BuildOptions& build) {
  const std::string path =
      arguments.destination.empty() ? model_name_of(arguments.model) + ".tuning.json" : arguments.destination;
  require_room_for_tuning(path, model);
  // It takes minutes, so a log gets the steps too.
  const auto on_step = [](const std::string& step) { shows_progress() ? show_progress(step) : write_message(step); };
  const auto on_note = [](const std::string& note) { write_message(format_report("note", note, {}, {})); };
  const Tolerance tolerance{.coarsest = coarsest_type(arguments.load.precision.type)};
  Tuning tuning =
      tune(model.module, inputs, build, {arguments.run.threads, arguments.sampling, tolerance, on_step, on_note});
  build.answers = tuning.answers;
  write_tuning(path, model.module.graph(), build, arguments.run.threads);
  write_message(fmt::format("wrote {} after {}: {}", path, count_of(tuning.builds, "build"),
                            tuning.answers.empty()
                                ? "nothing is clearly faster than the usual schedules"
                                : fmt::format("{}, for {:.2f} times the speed",
                                              count_of(std::ssize(tuning.answers), "change"), tuning.speed)));
  return tuning;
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
  const Tuning tuning = arguments.tune ? tune_and_write(loaded, inputs, arguments, build) : Tuning();
  if (arguments.sampling.profile) build.toolchain.flags.emplace_back(kProfileFlag);
  CompiledModel model(loaded.module, build, arguments.run.threads);
  model.print = [](std::string_view) {};
  if (build.device == Device::cuda_emulator)
    write_message(format_report("note", "these are the emulator's times, which say nothing about a GPU's", {}, {}));
  show_progress("measuring");
  const Measurement result = measure(model, graph, inputs, build, arguments.sampling);
  nlohmann::json report = as_json(result, arguments);
  if (arguments.tune)
    report["tuning"] = {{"builds", tuning.builds}, {"changes", tuning.answers.size()}, {"speed", tuning.speed}};
  write_output(arguments.json ? format_json(report) : as_text(result, arguments));
  return kDone;
}

}  // namespace ingot::cli
