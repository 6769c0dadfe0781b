// A kernel on a few elements costs more to call, and to pass its result through memory, than to compute. So a run of
// such kernels becomes one, which the back ends write as straight-line code on scalars.
//
// A kernel has one result. Those of a run are laid end to end in it, and cut apart again afterwards.
#include <algorithm>
#include <deque>

#include "compiler/analysis/scalars.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/primitives/scalar.h"

namespace ingot {
namespace {

// Costs are in scalar operations.
constexpr std::int64_t kCallCost = 48;      // Of a kernel's call, its loops and the wait for its stores.
constexpr std::int64_t kUsefulLanes = 6;    // In vectors that are seldom full.
constexpr std::int64_t kFunctionCost = 16;  // Of an f32 exp or the like, which has a vector form.
constexpr std::int64_t kShortestDoubleLoop = 64;
constexpr std::size_t kFewestKernels = 4;
constexpr std::size_t kMostScalarSteps = 8192;  // More would take the C++ compiler seconds.
constexpr std::int64_t kMostScalarFlops = 16384;
constexpr std::int64_t kLargestScalarCopy = 32;

bool has_costly_vector_form(Fn function, DType dtype) {
  const bool is_library_call = function >= Fn::sin && function <= Fn::arctanh && function != Fn::tanh;
  return dtype == DType::f32 && scalar_function(function).expensive && function != Fn::sqrt && !is_library_call;
}

std::int64_t cost_in_vectors(const Node& node) {
  const std::int64_t flops = count_flops(node).value();
  const Value y = node.output();
  const bool is_tiled = node.op == Op::dot && y.shape().back() != 1;
  // Loops on f64 take two registers at a time, and a part of those an element at a time.
  const bool is_short = node.op != Op::map || element_count(y.shape()).value() < kShortestDoubleLoop;
  if (y.dtype() == DType::f64 && !is_tiled && is_short) return 2 * flops;
  const bool is_costly = node.op == Op::map && has_costly_vector_form(node.function(), y.dtype());
  return ceil_divide(flops, kUsefulLanes).value() * (is_costly ? kFunctionCost : 1);
}

struct Run {
  std::vector<const Node*> members;  // Kernels, and reshapes of their results.
  std::size_t kernels = 0;
  Values results;
};

// Gathers one run.
class Collector {
 public:
  bool is_full() const { return scalars_.steps().size() > kMostScalarSteps; }
  bool feeds(const Node& node) const {
    return std::ranges::any_of(operands_of(node), [&](Value operand) { return inside_.contains(operand); });
  }

  bool try_add(const Node& node) {
    if (node.op == Op::reshape && feeds(node)) {
      scalars_.alias(node.output(), node.inputs[0]);
    } else if (node.op == Op::kernel && pays(node)) {
      scalars_.alias(node.output(), node.regions[0].results[0]);
      ++run.kernels;
    } else {
      return false;
    }
    inside_.insert(node.output());
    run.members.push_back(&node);
    return true;
  }

  Run run;

 private:
  bool pays(const Node& kernel) {
    const auto& nodes = kernel.regions[0].nodes;
    if (!std::ranges::all_of(nodes, [](const auto& node) { return Scalars::can_expand(*node); }) ||
        nodes.back()->op == Op::constant || count_flops(kernel).value() > kMostScalarFlops)
      return false;
    const std::size_t first = scalars_.steps().size();
    std::int64_t in_vectors = 0;
    for (const auto& node : nodes) {
      scalars_.expand(*node);
      in_vectors += cost_in_vectors(*node);
    }
    std::int64_t in_scalars = 0;
    for (const Scalars::Step& step : std::span(scalars_.steps()).subspan(first)) {
      if (!step.operands.empty()) in_scalars += has_costly_vector_form(step.function, step.dtype) ? kFunctionCost : 1;
      if (step.source) ++in_scalars;
    }
    // Leaving it out would cut the run in two.
    return in_scalars <= in_vectors + (feeds(kernel) ? 3 : 1) * kCallCost;
  }

  Scalars scalars_;
  ValueSet inside_;
};

class Straightener {
 public:
  explicit Straightener(const Graph& graph) : uses_(count_uses(graph.body)) { find_runs(graph.body); }

  bool finds_any() const { return !runs_.empty(); }

  std::optional<Values> replace(Rewriter& rewriter, const Node& node, const Values&) const {
    const Run* const* found = run_of_.find(&node);
    if (found == nullptr) return std::nullopt;
    const Run& run = **found;
    if (&node != run.members.back()) return Values(1);
    for (const DType dtype : {DType::f32, DType::f64, DType::boolean}) {
      Values results = run.results;
      std::erase_if(results, [&](Value result) { return result.dtype() != dtype; });
      if (!results.empty()) write_kernel(rewriter, run, results);
    }
    return rewriter[node.outputs];
  }

 private:
  void find_runs(const Block& block) {
    auto collector = std::make_unique<Collector>();
    for (const auto& node : block.nodes) {
      for (const Block& region : node->regions) {
        if (node->op != Op::kernel) find_runs(region);
      }
      const bool is_added = collector->try_add(*node);
      if ((!is_added && collector->feeds(*node)) || collector->is_full())
        keep(std::move(std::exchange(collector, std::make_unique<Collector>())->run));
    }
    keep(std::move(collector->run));
  }

  void keep(Run run) {
    const auto has_doubles = [](const Node* member) { return member->output().dtype() == DType::f64; };
    if (run.kernels < kFewestKernels && std::ranges::none_of(run.members, has_doubles)) return;
    ValueMap<int> inner_uses;
    const auto count = [&](const Node& node) {
      for (const Value input : node.inputs) ++inner_uses[input];
    };
    for (const Node* member : run.members) {
      count(*member);
      for (const Block& region : member->regions) for_each_node(region, count);
    }
    for (const Node* member : run.members) {
      const int* uses = uses_.find(member->output());
      if (uses != nullptr && *uses > inner_uses[member->output()]) run.results.push_back(member->output());
    }
    const Run& kept = runs_.emplace_back(std::move(run));
    for (const Node* member : kept.members) run_of_[member] = &kept;
  }

  static Value add_kernel(Builder& builder, std::string_view stage, const std::function<Value()>& build) {
    std::vector<Block> body;
    body.push_back(builder.region([&] { return Values{build()}; }));
    return builder.add_node(op::Kernel{std::string(stage)}, {}, std::move(body))[0];
  }

  // The members that the results need, in order.
  static std::vector<const Node*> needed_by(const Run& run, const Values& results) {
    ValueSet needed;
    for (const Value result : results) needed.insert(result);
    std::vector<const Node*> members;
    for (auto member = run.members.rbegin(); member != run.members.rend(); ++member) {
      if (!needed.contains((*member)->output())) continue;
      for (const Value operand : operands_of(**member)) needed.insert(operand);
      members.push_back(*member);
    }
    std::ranges::reverse(members);
    return members;
  }

  static void write_kernel(Rewriter& rewriter, const Run& run, const Values& results) {
    Builder& builder = rewriter.builder();
    const Value all = add_kernel(builder, kScalarStage, [&] {
      Rewriter inner(builder, nullptr);
      for (const Node* member : needed_by(run, results)) {
        for (const Value operand : operands_of(*member)) {
          if (!inner[operand]) inner.set(operand, rewriter[operand]);
        }
        if (member->op == Op::reshape) {
          inner.visit(*member);
        } else {
          inner.set(member->output(), inner.splice(member->regions[0], {})[0]);
        }
      }
      const auto flat = [&](Value result) { return builder.reshape(inner[result], {element_count(result.shape())}); };
      return builder.add(op::Concat{0}, mapped(results, flat));
    });
    Dim start = 0;
    for (const Value result : results) {
      const Dim count = element_count(result.shape());
      const Value part = results.size() == 1
                             ? all
                             : add_kernel(builder, count.value() <= kLargestScalarCopy ? kScalarStage : "map",
                                          [&] { return builder.slice(all, {start}, {count}, {1}); });
      rewriter.set(result, builder.reshape(part, result.shape()));
      start = start + count;
    }
  }

  ValueMap<int> uses_;
  std::deque<Run> runs_;
  NodeMap<const Run*> run_of_;
};

}  // namespace

Graph straighten(Graph graph, const PassOptions& options) {
  if (!options.optimise || options.small || !options.straight_lines) return graph;
  const Straightener straightener(graph);
  if (!straightener.finds_any()) return graph;
  return rewrite(graph, std::bind_front(&Straightener::replace, &straightener));
}

}  // namespace ingot
