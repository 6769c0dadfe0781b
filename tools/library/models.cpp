// Graphs to and from files: loading models, saving and compiling traces, and the graphs that INGOT_GRAPH names.
#include "codegen/generate.h"
#include "compiler/ops/random.h"
#include "frontend/common/command_line.h"
#include "frontend/common/files.h"
#include "frontend/cpp/eager/files_read.h"
#include "frontend/cpp/eager/program.h"
#include "ingot/capture.h"
#include "tools/driver/build.h"

namespace ingot::v1 {

using namespace detail;

namespace {

struct Registered {
  std::string name, signature;
  Body body;
  std::size_t inputs;
  Location place;
};

std::vector<Registered>& registered() {
  static std::vector<Registered> graphs;
  return graphs;
}

core::Graph trace_registered(const Registered& graph, const SizeRanges& ranges, Bindings& bindings) {
  Signature signature;
  try {
    signature = parse_signature(graph.signature, ranges);
  } catch (const core::Error& error) {
    throw core::Error("in the signature: " + error.message(), error.hint(), graph.place);
  }
  if (signature.types.size() != graph.inputs)
    throw core::Error(
        fmt::format("the signature has {} inputs, but {} takes {}", signature.types.size(), graph.name, graph.inputs),
        {}, graph.place);
  const Body placed = [&](const Tensors& inputs) {
    Trace::current()->builder.set_location(graph.place);
    return graph.body(inputs);
  };
  try {
    return trace_graph(placed, graph.name, signature, ranges, bindings);
  } catch (const core::Error& error) {
    throw error.at(graph.place);
  }
}

}  // namespace

bool detail::register_graph(const char* name, const char* signature, Body body, std::size_t inputs, const char* file,
                            int line) {
  const std::string whole = name;
  registered().push_back(
      {whole.substr(whole.rfind(':') + 1), signature, std::move(body), inputs, make_location({file, line, 1})});
  return true;
}

int capture::trace_graphs(const std::vector<std::string>& words) try {
  wording = as_flag;
  if (registered().empty())
    throw core::Error("the file names no graph", "add one, as in INGOT_GRAPH(predict, \"x: f32[batch, 13]\");");
  SizeRanges ranges;
  for (std::size_t i = 2; i < words.size(); i += 3)
    ranges[words[i]] = {std::stoll(words.at(i + 1)), std::stoll(words.at(i + 2))};
  Bindings bindings;
  std::vector<core::Graph> graphs;
  for (const Registered& graph : registered()) graphs.push_back(trace_registered(graph, ranges, bindings));
  save_model({module_of(std::move(graphs), bindings)}, words.at(0));
  std::string files;
  for (const std::string& file : files_read().value()) files += file + '\0';
  write_file(words.at(1), files);
  return 0;
} catch (const std::exception& error) {
  std::fflush(stdout);
  const auto* own = dynamic_cast<const core::Error*>(&error);
  fmt::print(stderr, "{}\n", own != nullptr ? own->report(as_flag) : error.what());
  return 1;
}

Graph load_model(const std::string& path, const ModelOptions& options) {
  return guarded([&] {
    LoadOptions load{.ranges = ranges_of(options.bounds), .graph = options.graph, .one_graph = true};
    load.trainable = options.trainable;
    load.on_warning = [](const std::string& report) { fmt::print(stderr, "{}\n", report); };
    LoadedModel loaded = core::load_model(path, load);
    for (const std::string& file : loaded.files) note_file(file);
    Module module = std::move(loaded.module);
    module.graphs.resize(1);
    auto cells = mapped(module.variables, [](const core::Variable& each) {
      return ops::is_random_variable(each.name) ? random_cell(each)
                                                : make_cell(each.name, each.initial, each.trainable);
    });
    return Access::graph(std::make_shared<Program>(std::move(module), std::move(cells)));
  });
}

void Graph::save(const std::string& path) const {
  guarded([&] { save_model({program_->with_present_values()}, path); });
}

void Graph::compile(const std::string& folder, const std::string& name) const {
  guarded([&] {
    if (name != to_identifier(name))
      throw core::Error(fmt::format("'{}' is not a C identifier", name),
                        fmt::format("call it {}", to_identifier(name)));
    compile_to_folder({program_->with_present_values()}, {.folder = folder, .name = name},
                      {.toolchain = {.cpu = "portable"}});
  });
}

}  // namespace ingot::v1
