#include <algorithm>

#include "compiler/analysis/settled.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/merge_sizes.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

using Step = Graph (*)(Graph, const PassOptions&);

// What a user sees as one pass: a transformation, with the steps that prepare for it and tidy up after it.
struct Pass {
  std::string name;
  std::vector<Step> steps;
  bool required = false;       // Runs at -O0 too.
  bool spares_shared = false;  // Leaves the weights of several graphs alone, as every pass does at -Os.
};

const std::vector<Pass>& pipeline() {
  static const std::vector<Pass> passes = {
      // Comes before folding can widen a quantised weight.
      {"integers", {compute_in_integers}},
      {"simplify", {expose_blocks, simplify}},
      // Merging first keeps a weight that is transposed in many places from being copied for each.
      {"fold-constants", {merge_duplicates, fold_constants, simplify}},
      {"merge-duplicates", {merge_duplicates, merge_sizes}},
      {"prune", {prune}},
      {"trim", {trim}},
      // Needs constant weights, and use counts that dead nodes do not inflate.
      {"fold-weights", {fold_weights}},
      {"hoist", {hoist, hoist_products}},
      // Padding comes last, since simplify folds a pad into the convolution after it.
      {"layout",
       {choose_layouts, split_transposed_convolutions, stand_sequences_upright, simplify, merge_duplicates,
        fold_constants, pad_thin_convolutions}},
      // Needs the layout settled, to tell which products have an epilogue.
      {"merge-products", {merge_products}, false, true},
      // Comes last, since the passes before it look for weights that are plain constants.
      {"narrow-weights", {narrow_weights}},
      {"fuse", {dissolve_kernels, expand_forests, guard_sizes, fuse, straighten, order_kernels}, true},
  };
  return passes;
}

std::set<const std::byte*> weights_in_several_graphs(const Module& module) {
  std::unordered_map<const std::byte*, const Graph*> first_user;
  std::set<const std::byte*> shared;
  for (const Graph& graph : module.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op != Op::constant) return;
      const std::byte* elements = node.output().constant()->data();
      if (first_user.try_emplace(elements, &graph).first->second != &graph) shared.insert(elements);
    });
  }
  return shared;
}

std::set<DType> narrow_weight_types(const Module& module) {
  std::set<DType> types;
  for (const Graph& graph : module.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      const Array* array = node.op == Op::constant ? node.output().constant() : nullptr;
      if (array != nullptr && is_half(array->dtype()) && array->size() > kSmallElements) types.insert(array->dtype());
    });
  }
  return types;
}

// For each revision of a graph, the steps that have found nothing to do in it.
using IdleSteps = std::map<std::uint64_t, std::set<Step>>;

void run_pass(const Pass& pass, Module& module, PassOptions options, IdleSteps& idle) {
  if ((options.small || pass.spares_shared) && module.graphs.size() > 1) {
    options.shared_weights = weights_in_several_graphs(module);
    idle.clear();  // What a step may do now depends on the other graphs too.
  }
  bool changed = false;
  try {
    for (Graph& graph : module.graphs) {
      for (const Step step : pass.steps) {
        const std::uint64_t revision = graph.revision;
        if (!idle[revision].insert(step).second) continue;
        Scales scales = std::move(graph.scales);
        std::optional<Streaming> streaming = graph.streaming;
        graph = step(std::move(graph), options);
        graph.streaming = std::move(streaming);
        graph.scales = std::move(scales);
        changed = changed || graph.revision != revision;
      }
    }
    if (changed) verify(module);
  } catch (const Error& error) {
    throw InternalError(fmt::format("the pass '{}' broke the graph: {}", pass.name, error.what()));
  }
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : pipeline()) names.push_back(pass.name);
  return names;
}

Module run_passes(Module module, PassOptions options, const std::string& last) {
  const std::vector<std::string> names = pass_names();
  if (!last.empty() && std::find(names.begin(), names.end(), last) == names.end()) {
    std::string choices;
    for (const std::string& name : names) choices += (choices.empty() ? "" : ", ") + name;
    throw Error(fmt::format("there is no pass called '{}'", last), "the passes are " + choices);
  }
  // What is wrong before the first pass is the model's fault.
  verify(module);
  for (Graph& graph : module.graphs) graph.labels.clear();
  if (options.narrow_weights) options.weight_types = narrow_weight_types(module);
  if (options.is_for_host) options.unwritten = unwritten_variables(module);
  IdleSteps idle;
  for (const Pass& pass : pipeline()) {
    if (options.optimise || pass.required) run_pass(pass, module, options, idle);
    if (pass.name == last) break;
  }
  return module;
}

}  // namespace ingot
