#include "frontend/language/text/unit.h"

#include <algorithm>
#include <filesystem>
#include <variant>

#include "compiler/ir/verify.h"
#include "compiler/ops/random.h"
#include "compiler/support/limits.h"
#include "frontend/common/files.h"
#include "frontend/common/foreign_formats.h"
#include "frontend/common/outside_models.h"
#include "frontend/common/system.h"
#include "frontend/language/text/elaborator.h"
#include "frontend/language/text/liveness.h"

namespace ingot::text {
namespace {

// A file's random_state seeds all its declarations, so it goes before the first that draws, with the constants that
// it may be made from.
void put_seed_before_draws(std::vector<Declaration>& declarations) {
  const auto is_seed = [](const Declaration& declaration) { return declaration.target.name() == ops::kRandomState; };
  const auto draws = [](const Declaration& declaration) {
    bool found = false;
    for_each_part(declaration.value, [&](const Expression& part) {
      const Operator* op = is_call(part) ? find_operator(part.text) : nullptr;
      found = found || (op != nullptr && op->find_parameter("seed") != nullptr);
    });
    return found;
  };
  const auto seed = std::ranges::find_if(declarations, is_seed);
  if (seed == declarations.end()) return;
  std::stable_partition(std::find_if(declarations.begin(), seed, draws), seed + 1, [&](const Declaration& declaration) {
    return is_seed(declaration) || declaration.kind == Declaration::Kind::constant;
  });
}

class Loader {
 public:
  explicit Loader(Reading& reading) : reading_(reading) {}

  // `prefix` goes before the names of the unit's variables, so that each import has its own.
  void resolve(Unit& unit, const std::string& prefix) {
    Names taken;
    const auto claim = [&](const std::string& name, Position position) {
      if (!taken.insert(name).second) {
        unit.source.refuse(position, fmt::format("'{}' is defined twice", name), "rename one of the two");
      }
    };
    for (GraphSyntax& graph : unit.program.graphs) {
      claim(graph.body.name, graph.body.position);
      mark_needed_names(graph);
      unit.graphs[graph.body.name] = &graph;
    }
    importers_.push_back(identity(unit.source.path()));
    for (const Import& import : unit.program.imports) {
      claim(import.name, import.position);
      unit.imports[import.name] = load(unit.source, import, prefix);
      declare_weights(unit, import, prefix);
    }
    importers_.pop_back();
    taken.clear();  // Values are never called, so they may share a name with a graph.
    for (const auto& [name, place] : unit.variables) taken.insert(name);
    put_seed_before_draws(unit.program.declarations);
    for (const Declaration& declaration : unit.program.declarations) {
      claim(declaration.target.name(), declaration.target.place.position);
      declare(unit, declaration, prefix);
    }
    for (const GraphSyntax& graph : unit.program.graphs) check_names(unit, graph);
  }

  // What --trainable could name in the outside models that have been imported.
  const std::vector<StoredTensor>& stored_tensors() const { return stored_tensors_; }

 private:
  static std::string identity(const std::string& path) { return real_path(path).string(); }

  Imported load(const Source& importer, const Import& import, const std::string& prefix) {
    constexpr int kMostImports = 1000;
    Imported result{path_beside(importer.path(), import.file)};
    result.format = format_of(result.path);
    if (import.name == kOperatorPrefix) importer.refuse(import.position, "an import cannot be called 'ingot'");
    refuse_foreign_format(result.path);
    if (result.format == nullptr) {
      importer.refuse(import.position, fmt::format("cannot import '{}'", import.file),
                      fmt::format("an import is a model ({}); arrays come from load()", listed_extensions()));
    }
    const std::string file = identity(result.path);
    if (file.empty()) {
      importer.refuse(import.position, fmt::format("there is no file '{}'", result.path),
                      "an import is relative to the file that names it");
    }
    if (std::count(importers_.begin(), importers_.end(), file) > 0) {
      importer.refuse(import.position, fmt::format("'{}' imports itself, directly or through others", import.file),
                      "move what the files share into one of its own");
    }
    if (++imports_ > kMostImports || importers_.size() > kDeepestNesting) {
      importer.refuse(import.position, "the model has too many imports", "merge some of the files");
    }
    if (reading_.options.on_file) reading_.options.on_file(result.path);
    if (result.format->parse == nullptr) return result;
    result.unit = std::make_unique<Unit>(Unit{Source(result.path, read_file(result.path))});
    Unit& unit = *result.unit;
    unit.program = result.format->parse(unit.source);
    resolve(unit, prefix + import.name + ".");
    return result;
  }

  // Makes variables of an outside model's state, and params of the weights that its import or --trainable names.
  void declare_weights(Unit& unit, const Import& import, const std::string& prefix) {
    Imported& imported = unit.imports.at(import.name);
    if (imported.unit && !import.trainable.empty()) {
      unit.source.refuse(import.position, "only the weights of another framework's model can be made trainable",
                         fmt::format("declare them with `param` in '{}'", import.file));
    }
    const bool may_train =
        !import.trainable.empty() || reading_.options.swappable || !reading_.options.trainable.empty();
    if (imported.unit || (!may_train && !imported.format->may_have_state)) return;
    std::vector<StoredTensor> tensors = stored_tensors_of(*imported.format, imported.path, reading_.options);
    try {
      require_matches(import.trainable, tensors);
    } catch (const Error& error) {
      unit.source.refuse(import.position, error.message(), error.hint());
    }
    std::vector<std::pair<StoredTensor, bool>> choices;
    for (const StoredTensor& stored : tensors) {
      StoredTensor& whole = stored_tensors_.emplace_back(stored);
      whole.name = prefix + import.name + "." + stored.name;
      choices.emplace_back(whole, is_chosen(import.trainable, stored) || is_chosen(reading_.options.trainable, whole));
    }
    const bool trains = std::ranges::any_of(choices, [](const auto& choice) { return choice.second; });
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const std::optional<Variable> variable =
          variable_for(choices[i].first, choices[i].second, trains, reading_.options);
      if (!variable) continue;
      imported.trainable.emplace(tensors[i].name, variable->name);
      unit.variables[import.name + "." + tensors[i].name] = reading_.variables.size();
      reading_.variables.push_back(*variable);
    }
  }

  void declare(Unit& unit, const Declaration& declaration, const std::string& prefix) {
    const std::string& name = declaration.target.name();
    Builder scratch;
    Context context{reading_, scratch};
    Operand value = top_level_value(context, unit, declaration);
    if (declaration.kind == Declaration::Kind::constant) {
      unit.constants[name] = std::move(value);
      return;
    }
    // All files draw from one generator, or two imports would draw the same numbers. The outermost gives its start.
    const Variable variable{name == ops::kRandomState ? name : prefix + name, *value.array,
                            declaration.kind == Declaration::Kind::parameter};
    std::vector<Variable>& all = reading_.variables;
    const auto earlier = name == ops::kRandomState ? std::ranges::find(all, name, &Variable::name) : all.end();
    unit.variables[name] = earlier - all.begin();
    (earlier == all.end() ? all.emplace_back() : *earlier) = variable;
  }

  Reading& reading_;
  std::vector<std::string> importers_;
  std::vector<StoredTensor> stored_tensors_;
  int imports_ = 0;
};

// The statements that inlining is sure to run: those outside branches and loops. It refuses a graph whose calls
// multiply at once, where building it would take seconds to reach the limit.
std::int64_t count_inlined(const Unit& unit, const GraphSyntax& graph,
                           std::map<const GraphSyntax*, std::int64_t>& counts, int depth = 0) {
  // Recursion and deep nesting are refused later, with the place of the call.
  if (depth > kDeepestNesting || !counts.try_emplace(&graph).second) return counts[&graph];
  std::int64_t count = std::ssize(graph.body.statements);
  const auto add_calls = [&](const Expression& value) {
    for_each_part(value, [&](const Expression& part) {
      if (part.kind != Expression::Kind::call || !unit.graphs.contains(part.text)) return;
      count += count_inlined(unit, *unit.graphs.at(part.text), counts, depth + 1);
      if (count > kMostGraphNodes) throw too_many_nodes().at(unit.source.locate(part.position));
    });
  };
  for (const Statement& statement : graph.body.statements) std::ranges::for_each(statement.values, add_calls);
  if (graph.body.results) std::ranges::for_each(*graph.body.results, add_calls);
  return counts[&graph] = count;
}

// A size that depends on data needs its bound when it is made, but a declared type gives one only further on. So the
// graph is built again with a provisional bound for each such size, which a declaration must then replace.
Graph build_graph(Reading& reading, const Unit& unit, const GraphSyntax& syntax) {
  SizeRanges ranges = reading.options.ranges;
  std::map<std::string, std::variant<Error, NeedsInput>> unbounded;
  const std::size_t earlier_warnings = reading.warnings.size();
  for (;;) {
    Builder builder(syntax.body.name, ranges);
    builder.variables = &reading.variables;
    Context context{reading, builder};
    Graph graph;
    try {
      graph = public_graph(context, unit, syntax, unbounded.empty());
    } catch (const Error& error) {
      const std::optional<std::string> name = size_needing_bound(error);
      if (!name || !ranges.emplace(*name, SizeRange{0, kProvisionalBound}).second) throw;
      if (const auto* needs = dynamic_cast<const NeedsInput*>(&error)) unbounded.emplace(*name, *needs);
      unbounded.emplace(*name, error);
      reading.warnings.resize(earlier_warnings);
      continue;
    }
    if (const std::optional<std::string> left = apply_declared_sizes(graph, context.declared_sizes)) {
      // A symbol is named after its flag, with a suffix where that name was taken.
      INGOT_ASSERT(!unbounded.empty());
      const auto after = unbounded.upper_bound(*left);
      const auto& [name, cause] = *(after == unbounded.begin() ? after : std::prev(after));
      if (const auto* needs = std::get_if<NeedsInput>(&cause)) throw NeedsInput(*needs);
      const auto& error = std::get<Error>(cause);
      const Error problem(error.message(), error.hint() + ", or declare an output's type, as in y: f32[count <= 4096]",
                          error.location());
      blame_input(graph.body.parameters, causes_of_size(graph.body, *left), problem);
      throw UnboundedSize(problem, name);
    }
    return graph;
  }
}

}  // namespace

Module build_module(Source source, Program program, const ReadOptions& options) {
  Reading reading{options};
  Unit unit{std::move(source), std::move(program)};
  Loader loader(reading);
  loader.resolve(unit, {});
  try {
    require_matches(options.trainable, loader.stored_tensors());
  } catch (const Error& error) {
    throw error.at(file_location(unit.source.path()));
  }
  Module module;
  std::map<const GraphSyntax*, std::int64_t> counts;
  for (const GraphSyntax& graph : unit.program.graphs) {
    if (graph.is_private) continue;
    count_inlined(unit, graph, counts);
    try {
      module.graphs.push_back(build_graph(reading, unit, graph));
    } catch (const Error& error) {
      const bool needs_flag = dynamic_cast<const NeedsInput*>(&error) != nullptr || size_needing_bound(error);
      const bool wanted =
          !options.graph || (options.graph->empty() ? module.graphs.empty() : *options.graph == graph.body.name);
      // Flags are meant for the wanted graph, and need not suit another that has the same names.
      const bool has_flags = !options.shapes.empty() || !options.ranges.empty() || !options.bindings.empty();
      if (wanted || !(needs_flag || has_flags)) throw;
    }
  }
  if (module.graphs.empty()) {
    unit.source.refuse({}, "the file has no public graph", "a model needs at least one graph that is not private");
  }
  module.variables = std::move(reading.variables);
  try {
    ops::declare_random_variables(module);
    verify(module);
  } catch (const Error& error) {
    throw error.at(unit.source.locate({}));
  }
  Names reported;
  for (const std::string& warning : reading.warnings) {
    if (options.on_warning && reported.insert(warning).second) options.on_warning(warning);
  }
  return module;
}

}  // namespace ingot::text
