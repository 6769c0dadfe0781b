#include "tools/driver/stream_option.h"

#include "compiler/interpreter/interpreter.h"
#include "compiler/passes/passes.h"
#include "compiler/transforms/stream/stream.h"
#include "tools/driver/precision.h"

namespace ingot {

bool fix_sizes_beside_stream(const Module& module, LoadOptions& options, const GivenInputs* given) {
  if (options.stream.empty()) return false;
  std::vector<std::string> names;
  for (const Graph& graph : module.graphs) {
    for (const Dim& symbol : parameter_symbols(graph.body)) add_once(names, symbol.as_symbol()->name);
  }
  require_known(option(Option::stream), "open size of an input", options.stream, names);
  const std::vector<Dim> others = sizes_beside(module, options.stream);
  if (others.empty()) return false;
  const Graph& graph = module.graph();
  const Sizes sizes = given != nullptr ? bind_inputs(graph, read_or_seed_inputs(graph, *given, {})) : Sizes();
  for (const Dim& other : others) {
    const std::string& name = other.as_symbol()->name;
    if (options.ranges.contains(name)) {
      throw Error(fmt::format("a stream's history has one shape, so '{}' cannot stay open", name),
                  "fix it: " + option(Option::dim, name, "1"));
    }
    const std::int64_t size = sizes.contains(name) ? sizes.at(name) : std::max<std::int64_t>(other.low(), 1);
    options.ranges[name] = {size, size};
    if (!options.on_warning) continue;
    const std::string flag = options.wording({Option::dim, name, std::to_string(size)});
    options.on_warning(format_report("note", fmt::format("the stream fixes '{}', as by {}", name, flag), {}, nullptr));
  }
  return true;
}

// Calibration takes whole signals, and history that is rounded before it is stored is rounded only once. Scales that
// are found at run time can only be those of a block.
void apply_stream_and_precision(LoadedModel& model, const LoadOptions& options) {
  const Precision type = options.precision.type;
  const bool streams_first = options.precision.calibration.empty() && type != Precision::bf16 && type != Precision::f16;
  if (options.stream.empty() || !streams_first) apply_precision(model, options);
  if (options.stream.empty()) return;
  for (Graph& graph : model.module.graphs) {
    Scales scales = graph.scales;
    if (type != Precision::f32) graph = compute_in_integers(std::move(graph), {});
    graph.scales = std::move(scales);
  }
  const auto block = options.ranges.find(options.stream);
  stream_graphs(model.module, options.stream, block != options.ranges.end() ? block->second : SizeRange());
  if (!streams_first) return;
  const auto streams = mapped(model.module.graphs, &Graph::streaming);
  apply_precision(model, options);
  for (std::size_t i = 0; i < streams.size(); ++i) model.module.graphs[i].streaming = streams[i];
}

}  // namespace ingot
