#include "codegen/package/interface.h"

#include <algorithm>

#include "codegen/generate.h"
#include "codegen/package/embedded.h"
#include "compiler/analysis/queries.h"

namespace ingot::codegen {
namespace {

const std::set<std::string>& library_calls() {
  static const std::set<std::string> names = {"create", "destroy", "memory_bytes", "reset", "get", "set",
                                              "save",   "load",    "status_text",  "error", "info"};
  return names;
}

// The header's other names. A graph may have one of these, and its function then gets a suffix.
std::set<std::string> other_names() {
  std::set<std::string> names = {"model",           "call",         "sizes",      "profile",
                                 "memory_in_use",   "h_included",   "weights",    "instance",
                                 "instruction_set", "MEMORY_BYTES", "load_memory"};
  constexpr std::string_view kPrefix = "ingot_";
  const std::string_view api = runtime_files().at("core/api.h");
  for (std::size_t at = api.find(kPrefix); at != std::string_view::npos; at = api.find(kPrefix, at)) {
    at += kPrefix.size();
    names.emplace(api.substr(at, api.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", at) - at));
  }
  return names;
}

std::string claim_stem(const std::string& graph, std::set<std::string>& taken, const Interface& interface) {
  // A keyword is fine after the model's prefix.
  std::string stem = to_identifier("g" + graph).substr(1);
  if (library_calls().contains(stem)) {
    throw Error(fmt::format("a graph cannot be called '{}', as every library has a call of that name", graph),
                "rename the graph");
  }
  const auto names = [&] {
    std::vector<std::string> own = {stem, stem + "_dims", stem + "_sizes", stem + "_reserve", stem + "_memory_bytes"};
    if (interface.on_device) own.push_back(stem + "_async");
    if (interface.is_micro) own.push_back(stem + "_input");
    return own;
  };
  const auto clashes = [&](const std::vector<std::string>& wanted) {
    return std::any_of(wanted.begin(), wanted.end(), [&](const std::string& name) { return taken.contains(name); });
  };
  const std::string base = stem;
  for (int suffix = 2; clashes(names()); ++suffix) stem = fmt::format("{}_{}", base, suffix);
  for (const std::string& name : names()) taken.insert(name);
  return stem;
}

// The macros go by position, since converters give tensors long names that change from one conversion to the next.
void add_scales(const Graph& graph, const std::string& prefix, std::vector<TensorInterface>& tensors) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto found = graph.scales.find(tensors[i].name);
    if (found == graph.scales.end()) continue;
    tensors[i].scale = found->second;
    tensors[i].macros = fmt::format("{}_{}", prefix, i);
  }
}

// Keeps a graph, a tensor or a size from taking the name of such a macro.
std::string unlike_macros(const std::string& name) {
  const std::string identifier = to_identifier(name);
  const bool is_of_tensor =
      (identifier.ends_with("_SCALE") || identifier.ends_with("_ZERO_POINT") || identifier.ends_with("_DELAY")) &&
      identifier.find("PUT_") != std::string::npos;
  return is_of_tensor || identifier.ends_with("_BLOCK_MULTIPLE") ? name + '_' : name;
}

GraphInterface describe_graph(const Graph& graph, const std::string& model, std::string stem) {
  GraphInterface result{graph.name, std::move(stem)};
  result.streaming = graph.streaming;
  const std::string guard = model + "_h_included", memory = model + "_MEMORY_BYTES";  // The header's macros.
  // A program may well have included <windows.h>, which makes macros of these words.
  Identifiers parameters({"model", "dims", guard, memory, "near", "far", "small", "interface", "pascal", "IN", "OUT"});
  Identifiers fields({guard, memory});
  for (const Value input : graph.body.parameters)
    result.inputs.push_back({input.name(), parameters.claim(unlike_macros(input.name())), input.type()});
  for (std::size_t i = 0; i < graph.body.results.size(); ++i) {
    result.outputs.push_back(
        {graph.output_names[i], parameters.claim(unlike_macros(graph.output_names[i])), graph.body.results[i].type()});
  }
  add_scales(graph, fmt::format("{}_{}_INPUT", model, result.stem), result.inputs);
  add_scales(graph, fmt::format("{}_{}_OUTPUT", model, result.stem), result.outputs);
  for (const Dim& symbol : parameter_symbols(graph.body))
    result.sizes.push_back({fields.claim(unlike_macros(symbol.as_symbol()->name)), symbol});
  result.input_size_count = static_cast<int>(result.sizes.size());
  for (const auto* tensors : {&result.inputs, &result.outputs}) {
    for (const TensorInterface& tensor : *tensors) {
      for (int axis = 0; axis < tensor.type.rank(); ++axis) {
        const Dim& size = tensor.type.shape[axis];
        if (size.is_constant() || std::any_of(result.sizes.begin(), result.sizes.end(),
                                              [&](const SizeField& field) { return field.size == size; }))
          continue;
        const Atom* symbol = size.as_symbol();
        result.sizes.push_back(
            {fields.claim(symbol != nullptr ? symbol->name : fmt::format("{}_{}", tensor.name, axis)), size});
      }
    }
  }
  return result;
}

// C finds a variable by its name, and two must not look the same to it.
std::string without_nul(const std::string& name) {
  std::string result;
  for (const char c : name) result += c == '\0' ? std::string("\\0") : std::string(1, c);
  return result;
}

std::string parameter_list(const Interface& interface, const GraphInterface& graph) {
  std::string parameters = interface.name + "_model* model";
  for (const auto& [type, name] : graph_parameters(interface, graph)) parameters += fmt::format(", {} {}", type, name);
  return parameters;
}

}  // namespace

Interface describe_interface(const Module& module, const std::string& name, const Target& target) {
  // With these prefixes, the library's calls would take the place of the C library's own, such as timer_create.
  static const std::set<std::string> system_prefixes = {"aio",     "cnd", "epoll", "memfd", "mtx",     "pkey",
                                                        "pthread", "sem", "thrd",  "timer", "timerfd", "tss"};
  if (system_prefixes.contains(name)) {
    throw Error(fmt::format("a model cannot be called '{}', as the C library has functions with that prefix", name),
                "give it another name: " + option(Option::name, {}, name + "_model"));
  }
  const bool on_device = target.device != Device::cpu;
  if ((on_device || target.is_micro()) && std::ranges::any_of(module.graphs, has_strings)) {
    throw Error(fmt::format("the model has strings, which {} cannot take", on_device ? "a GPU" : "a microcontroller"),
                "export it with numbers for its categories and labels, or build it for a CPU");
  }
  Interface interface{.name = name, .is_micro = target.is_micro(), .on_device = on_device};
  std::set<std::string> taken = other_names();
  if (on_device) taken.insert({"call_async", "synchronize", "device_bytes", "ingot_kernel"});
  if (interface.is_micro) taken.insert({"MEMORY_BYTES_WITH_INPUTS", "WEIGHTS_SECTION"});
  for (const Graph& graph : module.graphs)
    interface.graphs.push_back(describe_graph(graph, name, claim_stem(unlike_macros(graph.name), taken, interface)));
  for (const Variable& variable : module.variables)
    interface.variables.push_back({without_nul(variable.name), {}, variable.initial.type(), variable.is_kept});
  return interface;
}

std::vector<std::pair<std::string, std::string>> graph_parameters(const Interface& interface,
                                                                  const GraphInterface& graph) {
  const auto element = [&](const TensorInterface& tensor) {
    if (tensor.type.dtype == DType::string) return interface.name + "_string_view";
    return std::string(tensor.type.dtype == DType::boolean ? "bool" : stored_type(tensor.type.dtype));
  };
  std::vector<std::pair<std::string, std::string>> parameters;
  if (!graph.sizes.empty()) parameters.emplace_back(fmt::format("{}_{}_dims*", interface.name, graph.stem), "dims");
  for (const TensorInterface& input : graph.inputs)
    parameters.emplace_back(fmt::format("const {}*", element(input)), input.parameter);
  for (const TensorInterface& output : graph.outputs)
    parameters.emplace_back(fmt::format("{}*", element(output)), output.parameter);
  return parameters;
}

std::string graph_signature(const Interface& interface, const GraphInterface& graph) {
  return fmt::format("int {}_{}({})", interface.name, graph.stem, parameter_list(interface, graph));
}

std::string async_signature(const Interface& interface, const GraphInterface& graph) {
  Identifiers names;
  for (const auto& [type, name] : graph_parameters(interface, graph)) names.claim(name);
  return fmt::format("int {}_{}_async({}, void* {})", interface.name, graph.stem, parameter_list(interface, graph),
                     names.claim("stream"));
}

}  // namespace ingot::codegen
