#include "tools/driver/precision.h"

#include <algorithm>

#include "compiler/ir/primitive.h"
#include "compiler/passes/passes.h"
#include "compiler/transforms/quantize_blocks.h"
#include "tools/driver/calibration.h"

namespace ingot {
namespace {

void require_known_layers(const std::vector<std::string>& patterns, const std::vector<std::vector<Layer>>& graphs,
                          const LayerNames& known) {
  for (const std::string& pattern : patterns) {
    std::vector<std::string> names;
    bool is_found = false;
    for (const std::vector<Layer>& layers : graphs) {
      for (const Layer& layer : layers) {
        is_found = is_found || known.matches(layer, pattern);
        names.push_back(layer.name());
      }
    }
    if (!is_found) require_known(option(Option::keep), "layer", pattern, names);
  }
}

}  // namespace

void choose_precision(const std::string& name, LoadOptions& load, BuildOptions& build) {
  PrecisionOptions& precision = load.precision;
  const std::map<std::string, Precision> types = {
      {"", Precision::as_written}, {"f32", Precision::f32},   {"tf32", Precision::tf32}, {"bf16", Precision::bf16},
      {"f16", Precision::f16},     {"int8", Precision::int8}, {"int4", Precision::int4}};
  if (!types.contains(name))
    throw UsageError(option(Option::precision, {}, name) + " is not one of f32, tf32, bf16, f16, int8, int4");
  precision.type = types.at(name);
  build.allows_tf32 = precision.type == Precision::tf32;
  if (build.allows_tf32 && build.device == Device::cpu)
    throw UsageError(option(Option::precision, {}, name) + " is only for CUDA", "on a CPU, the nearest is bf16 or f16");
  const Message bytes = option(Option::precision, {}, "int8");
  if (precision.type != Precision::int8 && !precision.calibration.empty())
    throw UsageError(option(Option::calibrate) + " needs " + bytes);
  if (precision.type <= Precision::f32 && !precision.kept.empty())
    throw UsageError(option(Option::keep) + " needs " + bytes + ", int4, bf16 or f16");
  build.passes.integers = build.passes.narrow_weights = precision.type != Precision::f32;
  precision.cache = build.cache;
}

// An activation on a tie may round either way. A byte has as many significant bits as bf16, and tf32 as f16.
DType coarsest_type(Precision precision) {
  if (precision == Precision::f16 || precision == Precision::tf32) return DType::f16;
  return precision <= Precision::f32 ? DType::f32 : DType::bf16;
}

void apply_precision(LoadedModel& model, const LoadOptions& options) {
  const PrecisionOptions& precision = options.precision;
  if (precision.type == Precision::as_written || precision.type == Precision::tf32) return;
  for (Graph& graph : model.module.graphs) graph = widen_products(graph);
  if (precision.type == Precision::f32) return;
  const auto note = [&](const std::string& message, const std::string& hint) {
    if (options.on_warning) options.on_warning(format_report("note", message, hint, nullptr));
  };
  if (precision.on_step) precision.on_step("lowering the precision");
  const LayerNames names(model.module);
  const Module reals = run_passes(std::move(model.module), {.narrow_weights = false}, "layout");
  std::vector<std::vector<Layer>> layers = mapped(reals.graphs, find_layers);
  require_known_layers(precision.kept, layers, names);
  if (std::ranges::all_of(layers, &std::vector<Layer>::empty)) {
    note("the precision stays as it is, since no product or convolution has constant f32 weights",
         reals.variables.empty() ? "" : "make constants of the params with " + options.wording({Option::freeze}));
  }
  for (std::vector<Layer>& of_graph : layers) {
    std::erase_if(of_graph, [&](const Layer& layer) {
      return std::ranges::any_of(precision.kept,
                                 [&](const std::string& pattern) { return names.matches(layer, pattern); });
    });
  }

  std::optional<Calibration> calibration;
  if (!precision.calibration.empty()) calibration.emplace(reals, precision).measure_ranges(layers[0]);
  if (calibration && reals.graphs.size() > 1)
    note(fmt::format("the data is for graph '{}', so the others are scaled at run time", reals.graphs[0].name), "");
  model.module = {reals.variables};
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const DType half = precision.type == Precision::f16 ? DType::f16 : DType::bf16;
    const Graph& graph = reals.graphs[i];
    model.module.graphs.push_back(precision.type == Precision::int8 ? quantize_layers(graph, layers[i])
                                  : precision.type == Precision::int4
                                      ? quantize_in_blocks(graph, layers[i])
                                      : prune(narrow_layers(graph, layers[i], half), {}));
  }
  for (const std::string& text : precision.calibration) {
    if (const auto source = array_source(text)) add_once(model.files, source->path);
  }
  if (calibration && options.on_warning && !layers[0].empty())
    options.on_warning(calibration->report(model.module, layers[0], options.wording));
}

}  // namespace ingot
