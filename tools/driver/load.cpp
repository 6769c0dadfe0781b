#include "tools/driver/load.h"

#include <algorithm>

#include "compiler/transforms/signature.h"
#include "compiler/transforms/variables.h"
#include "frontend/common/derived_inputs.h"
#include "frontend/common/formats.h"
#include "frontend/common/needs_input.h"
#include "tools/driver/checkpoint.h"
#include "tools/driver/gradient_option.h"
#include "tools/driver/stream_option.h"
#include "tools/driver/tuning_file.h"

namespace ingot {
namespace {

constexpr std::string_view kPositions = "positions";  // As the value of --bind.

// What a front end reports as it reads. It outlasts a failed read.
struct Declarations {
  std::vector<InputDeclaration> inputs;  // Of all graphs.
  std::vector<InputDeclaration> latest;  // Of the graph that was read last.
  std::vector<std::string> files;
  std::vector<std::string> accepted;  // The inputs that a call may give, whether or not --output needs them.
};

// A model may be read several times, with other options. C++ is built only once.
struct ModelFile {
  ModelFile(const std::string& path, const LoadOptions& options) : path(path) {
    if (const std::string& file = options.resumed.empty() ? options.checkpoint : options.resumed; !file.empty())
      restored = tensor_names(file);
    if (is_cpp_model(path)) cpp.emplace(path, options.cpp, options.on_warning);
    if (!cpp && !(options.cpp.include_folders.empty() && options.cpp.definitions.empty()))
      throw UsageError("-I and -D are only for a .cpp model", "leave them out", file_location(path));
  }

  std::string path;
  std::optional<CppModel> cpp;
  std::set<std::string> restored;
  bool trains = false;  // Whether the graph that --graph keeps is known to update parameters.
};

Module read_module(ModelFile& model, const LoadOptions& options, Declarations& seen) {
  ReadOptions read{.shapes = options.shapes, .ranges = options.ranges, .on_warning = options.on_warning};
  read.fixed_sizes = options.fixed_sizes;
  read.swappable = options.swappable;
  // Its range is that of a block, and the model is read for signals of any length.
  if (!options.stream.empty()) read.ranges[options.stream] = {};
  for (const auto& binding : options.bindings) {
    if (binding.second == kPositions) {
      read.positions.insert(binding.first);
      continue;
    }
    read.bindings[binding.first] = [&](const Type& type) { return read_value(binding.first, binding.second, type); };
    if (const auto source = array_source(binding.second)) add_once(seen.files, source->path);
  }
  if ((options.one_graph && !options.freeze) || !options.graph.empty()) read.graph = primal_graph(options);
  for (const std::string& name : options.trainable) read.trainable.emplace_back(name == "all" ? kEveryWeight : name);
  read.restored = model.restored;
  read.frozen = options.freeze && !model.trains;
  read.outputs = options.outputs;
  for (const StatePair& state : options.states) {
    read.states.push_back(state.input);
    if (!read.outputs.empty()) read.outputs.push_back(state.output);
  }
  read.on_file = [&](const std::string& file) { add_once(seen.files, file); };
  read.on_inputs = [&](const auto& inputs) {
    seen.inputs.insert(seen.inputs.end(), inputs.begin(), inputs.end());
    seen.latest = inputs;
  };

  return model.cpp ? model.cpp->read(read) : read_model(model.path, read);
}

void add_symbols(std::vector<std::string>& names, const Shape& shape) {
  for (const Dim& dim : shape) {
    for (const Dim& symbol : symbols_of(dim)) add_once(names, symbol.as_symbol()->name);
  }
}

void require_known_inputs(const LoadOptions& options, const Declarations& seen) {
  std::vector<std::string> names;
  for (const InputDeclaration& input : seen.inputs) add_once(names, input.name);
  for (const auto& [name, shape] : options.shapes) require_known(option(Option::shape), "input", name, names);
  for (const auto& [name, text] : options.bindings) require_known(option(Option::bind), "input", name, names);
}

void require_known_sizes(ModelFile& model, const LoadOptions& options, const Declarations& seen, const Module& module) {
  if (options.ranges.empty()) return;
  std::vector<std::string> names;
  for (const InputDeclaration& input : seen.inputs) add_symbols(names, input.type.shape);
  for (const auto& [name, shape] : options.shapes) add_symbols(names, shape);
  for (const Graph& graph : module.graphs) {
    for (const Value input : graph.body.parameters) add_symbols(names, input.shape());
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == Op::bind_size) add_symbols(names, {node.as<op::BindSize>().symbol});
      for (const Value output : node.outputs) add_symbols(names, output.shape());
      // A size that is made more than once, as in a loop's body, is numbered, and takes the bound of its stem.
      for (const Dim& symbol : symbols_bound_by(node)) {
        const std::string& name = symbol.as_symbol()->name;
        const std::size_t end = name.find_last_not_of("0123456789");
        if (end != std::string::npos && name[end] == '_' && options.ranges.contains(name.substr(0, end)))
          names.push_back(name.substr(0, end));
      }
    });
  }

  // A size that --dim fixes is a number by the time that anything reports it. Its name shows only when the model is
  // read without that --dim, and it does not matter here whether the rest can be read that way.
  LoadOptions unfixed = options;
  unfixed.on_warning = [](const std::string&) {};
  if (std::erase_if(unfixed.ranges, [](const auto& entry) { return entry.second.low == entry.second.high; }) > 0) {
    Declarations declared;
    try {
      read_module(model, unfixed, declared);
    } catch (const Error&) {
      if (declared.inputs.empty()) return;
    }
    for (const InputDeclaration& input : declared.inputs) add_symbols(names, input.type.shape);
  }
  for (const auto& [name, range] : options.ranges) require_known(option(Option::dim), "open size", name, names);
}

// Splits each --state IN=OUT that has several equals signs after the longest name of an input.
LoadOptions with_states_split(ModelFile& model, LoadOptions options) {
  const auto is_ambiguous = [](const StatePair& state) { return state.input.find('=') != std::string::npos; };
  if (std::ranges::none_of(options.states, is_ambiguous)) return options;
  Declarations declared;
  try {
    read_module(model, {.on_warning = [](const std::string&) {}}, declared);
  } catch (const Error&) {
    if (declared.inputs.empty()) return options;
  }
  for (StatePair& state : options.states) {
    const std::string text = state.input + "=" + state.output;
    for (std::size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
      if (std::ranges::count(declared.inputs, text.substr(0, at), &InputDeclaration::name) > 0)
        state = {text.substr(0, at), text.substr(at + 1)};
    }
  }
  for (const StatePair& state : options.states) {
    if (std::ranges::count(options.states, state.input, &StatePair::input) > 1)
      throw UsageError(option(Option::state) + fmt::format(" is given twice for '{}'", state.input), "keep one");
  }
  return options;
}

// Gives the variables their first values, once the graphs are final. Returns those that the module no longer has.
std::vector<Variable> settle_variables(Module& module, const LoadOptions& options) {
  const std::set<std::string> read = accessed_variables(module, Op::read),
                              written = accessed_variables(module, Op::write);
  std::set<std::string> needed = written;
  Leniency leniency;
  for (const Variable& variable : module.variables) {
    const bool is_written = written.contains(variable.name);
    const bool is_unused = (options.freeze || !options.graph.empty()) && !read.contains(variable.name) && !is_written;
    // State that only inference has, such as that of --state, is in no training checkpoint.
    if (is_unused || (options.freeze && !variable.trainable && is_written)) leniency.optional.insert(variable.name);
    if (!options.freeze && !is_unused) needed.insert(variable.name);
  }
  if (!options.checkpoint.empty()) restore(read_checkpoint(options.checkpoint), module.variables, leniency);
  return fold_variables(module, needed);
}

LoadedModel load(ModelFile& model, const LoadOptions& options, Declarations& seen) {
  Module module;
  try {
    module = read_module(model, options, seen);
    // Imported layers were read as for predicting.
    if (options.freeze && !options.graph.empty() && !model.trains) {
      model.trains = std::ranges::any_of(module.graphs, [&](const Graph& graph) {
        return graph.name == primal_graph(options) && updates_parameters(module, graph);
      });
      if (model.trains && !model.cpp) module = read_module(model, options, seen);
    }
  } catch (const NeedsInput&) {
    // A misspelt flag is the likely reason that the input is still open.
    require_known_inputs(options, seen);
    throw;
  }
  try {
    require_known_inputs(options, seen);
    require_known_sizes(model, options, seen, module);
    const auto dropped =
        options.freeze && options.graph.empty() ? drop_training_graphs(module) : std::vector<std::string>();
    if (!dropped.empty() && options.on_warning)
      options.on_warning(format_report(
          "note", options.wording({Option::freeze}) + " leaves out the graphs that update parameters: " + join(dropped),
          {}, nullptr));
    seen.accepted = change_signatures(module, primal_graph(options), options.outputs, options.states);
    for (const std::string& cotangent : add_gradient_entry(module, options)) seen.accepted.push_back(cotangent);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw error.at(file_location(model.path));
  }
  std::vector<Variable> omitted = settle_variables(module, options);
  if (!options.checkpoint.empty()) add_once(seen.files, options.checkpoint);
  return {std::move(module), seen.files, std::move(omitted)};
}

void note(const LoadOptions& options, const std::string& text) {
  if (options.on_warning) options.on_warning(format_report("note", text, {}, nullptr));
}

void fix_shape(const InputDeclaration& input, const Shape& shape, LoadOptions& options) {
  note(options, fmt::format("input '{}' is fixed to the shape {}, as by --shape", input.name, to_string(shape)));
  options.shapes[input.name] = shape;
}

// Sets --shape or --bind for one input from what the user gave for it. False if that would change nothing.
bool fix_input(const InputDeclaration& input, NeedsInput::Need need, const Declarations& seen, LoadOptions& options,
               GivenInputs& inputs) {
  std::vector<std::string> names;
  const std::vector<std::string> states = mapped(options.states, &StatePair::input);
  for (const InputDeclaration& other : seen.latest) {
    const bool is_kept = is_state(states, other.name) || is_cache_switch(states, other.name, other.type);
    if (!options.bindings.contains(other.name) && !is_kept) names.push_back(other.name);
  }
  for (const std::string& cotangent : expected_cotangents(options, names)) names.push_back(cotangent);
  inputs = {.named = match_inputs(names, inputs)};
  const auto text = inputs.named.find(input.name);
  if (text == inputs.named.end()) return false;

  if (need == NeedsInput::Need::value) {
    note(options, fmt::format("input '{}' is fixed to the given value, as by --bind", input.name));
    options.bindings.insert(inputs.named.extract(text));
  } else {
    const Shape shape = to_shape(read_value(input.name, text->second, input.type).shape());
    if (options.shapes.contains(input.name) && options.shapes.at(input.name) == shape) return false;
    fix_shape(input, shape, options);
  }
  return true;
}

// Sets --shape for each input that may depart from its declared sizes, and does. False if there is none.
bool follow_given_sizes(const Graph& graph, const Declarations& seen, LoadOptions& options, const GivenInputs& inputs) {
  if (std::ranges::none_of(seen.latest, &InputDeclaration::takes_other_sizes)) return false;
  const auto texts = match_inputs(mapped(graph.body.parameters, [](Value input) { return input.name(); }), inputs);
  const std::size_t before = options.shapes.size();
  for (const InputDeclaration& input : seen.latest) {
    if (!texts.contains(input.name) || options.shapes.contains(input.name)) continue;
    const Shape shape = to_shape(read_value(input.name, texts.at(input.name), input.type).shape());
    const auto fits = [](const Dim& declared, const Dim& size) { return !declared.is_constant() || declared == size; };
    if (std::ssize(shape) == input.type.rank() && !std::ranges::equal(input.type.shape, shape, fits))
      fix_shape(input, shape, options);
  }
  return options.shapes.size() > before;
}

// The inputs that --output has removed may still be given: by name, or by more files than the others take.
void forget_unused_inputs(const Graph& graph, const std::vector<std::string>& accepted, GivenInputs& inputs) {
  const auto is_used = [&](const std::string& name) {
    return std::ranges::count(graph.body.parameters, name, &Value::name) > 0;
  };
  const auto takes_file = [&](const std::string& name) { return is_used(name) && !inputs.named.contains(name); };
  if (std::ssize(inputs.files) > std::ranges::count_if(accepted, takes_file))
    inputs = {.named = match_inputs(accepted, inputs)};
  for (const std::string& name : accepted) {
    if (!is_used(name)) inputs.named.erase(name);
  }
}

}  // namespace

LoadedModel load_model(const std::string& path, const LoadOptions& options) {
  ModelFile model(path, options);
  Declarations seen;
  LoadOptions settled = with_states_split(model, options);
  LoadedModel loaded = load(model, settled, seen);
  if (fix_sizes_beside_stream(loaded.module, settled, nullptr)) loaded = load(model, settled, seen = {});
  apply_stream_and_precision(loaded, settled);
  require_tuned_graph(loaded, options);
  return loaded;
}

LoadedModel load_model_for(const std::string& path, LoadOptions options, GivenInputs& inputs) {
  ModelFile file(path, options);
  options = with_states_split(file, std::move(options));
  LoadedModel model;
  while (true) {
    Declarations seen;
    try {
      model = load(file, options, seen);
      forget_unused_inputs(model.module.graph(), seen.accepted, inputs);
      if (follow_given_sizes(model.module.graph(), seen, options, inputs)) continue;
      if (!fix_sizes_beside_stream(model.module, options, &inputs)) break;
    } catch (const Error& error) {
      const auto* needs = dynamic_cast<const NeedsInput*>(&error);
      const auto input = std::ranges::find_if(seen.latest, [&](const InputDeclaration& declared) {
        if (options.bindings.contains(declared.name)) return false;
        if (needs != nullptr) return declared.name == needs->input();
        return !declared.rank_known && !options.shapes.contains(declared.name);
      });
      const NeedsInput::Need need = needs != nullptr ? needs->need() : NeedsInput::Need::shape;
      if (input == seen.latest.end() || !fix_input(*input, need, seen, options, inputs)) throw;
    }
  }
  apply_stream_and_precision(model, options);
  require_tuned_graph(model, options);
  return model;
}

}  // namespace ingot
