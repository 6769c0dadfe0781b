// Evaluates first and rewrites afterwards, so that a chain of steps on a large weight holds two copies at most.
#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// What -Os always stores, in bytes: less than the code of a kernel that would compute it.
constexpr std::int64_t kSmallBytes = 256;
// A few seconds of the interpreter's time.
constexpr std::int64_t kMostFlops = std::int64_t{1} << 33;
// How many steps a constant may be recomputed through when it is not stored.
constexpr int kLongestRecipe = 8;
// All folds together may grow the weights this many times, which lets 8-bit weights become f64, and by this much more.
constexpr std::int64_t kGrowthFactor = 8;
constexpr std::int64_t kGrowthBytes = std::int64_t{16} << 20;

// A value that depends on constants alone.
struct Constant {
  std::optional<Array> array;  // Absent if it is not worth storing, or once its last user has been folded.
  bool folded = false;         // Its node is replaced.
  std::int64_t information;    // How many stored elements it is made from.
  std::int64_t source_bytes;   // And their bytes.
  int steps = 0;               // The nodes to evaluate in order to get it; 0 if it is stored.
};

std::int64_t size_of(Value value) { return element_count(value.shape()).value(); }

class Folder {
 public:
  Folder(const Graph& graph, const PassOptions& options)
      : small_(options.small), spares_memory_(options.least_memory), uses_(count_uses(graph.body)) {
    for (const std::byte* elements : options.shared_weights) ++storage_uses_[elements];
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op != Op::constant) return;
      const Array& array = *node.output().constant();
      store(node.output(), array);
      allowance_ += kGrowthFactor * array.byte_count();
    });
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op != Op::constant) consider(node);
    });
  }

  const Constant* find(Value value) const { return constants_.find(value); }
  bool folds_any() const { return folds_any_; }

 private:
  void store(Value value, const Array& array) {
    constants_[value] = {array, value.node()->op != Op::constant, array.size(), array.byte_count()};
    storage_uses_[array.data()] += uses_[value];
  }

  void consider(const Node& node) {
    if (!std::all_of(node.inputs.begin(), node.inputs.end(), [&](Value x) { return find(x); })) return;
    if (!is_evaluable(node) || node.op == Op::blocks) return;
    std::int64_t information = 0, source_bytes = 0;
    std::int64_t largest = size_of(node.output());
    int steps = 1;
    for (const Value input : node.inputs) {
      information += find(input)->information;
      source_bytes += find(input)->source_bytes;
      steps += find(input)->steps;
      largest = std::max(largest, size_of(input));
    }
    const bool expands = node.op == Op::broadcast || largest > std::max(kSmallElements, information);
    const std::int64_t growth = growth_from(node);
    // What is not folded takes RAM, of which a microcontroller has less than of flash. So there a weight may be copied.
    const bool is_copy = spares_memory_ && byte_count(node.output().type()).value() <= source_bytes;
    const bool must_not_grow = small_ && !is_copy && node.op != Op::reduce;
    // Bytes that are widened only to be summed, as for a zero point, add no more than the sums.
    const bool is_passed_through = must_not_grow && growth > kSmallBytes && node.op == Op::map;
    if (expands || is_passed_through) {
      // A user may still fold through it, as when broadcast scales multiply a quantised weight.
      if (steps <= kLongestRecipe) constants_[node.output()] = {std::nullopt, false, information, source_bytes, steps};
      return;
    }
    if (growth > (must_not_grow ? kSmallBytes : allowance_) || count_flops(node).value() > kMostFlops) return;
    const std::optional<Array> result = compute(node, std::max(kSmallElements, information));
    if (!result) return;
    allowance_ -= growth;
    folds_any_ = true;
    store(node.output(), *result);
    for (const Value input : node.inputs) release(input);
  }

  // The bytes that folding the node would add to the weights. Storage is freed only if nothing else reads it.
  std::int64_t growth_from(const Node& node) const {
    if (node.op == Op::reshape && find(node.inputs[0])->array) return 0;  // It shares its input's elements.
    std::int64_t growth = byte_count(node.output().type()).value();
    std::unordered_map<const std::byte*, int> reads;
    for (const Value input : node.inputs) {
      const std::optional<Array>& array = find(input)->array;
      if (array && ++reads[array->data()] == storage_uses_.at(array->data())) growth -= array->byte_count();
    }
    return growth;
  }

  // Evaluates the node, and the unstored values that it needs, unless one of them has more than `limit` elements.
  std::optional<Array> compute(const Node& node, std::int64_t limit) const {
    if (size_of(node.output()) > limit) return std::nullopt;
    std::vector<Array> inputs;
    for (const Value input : node.inputs) {
      std::optional<Array> array = find(input)->array;
      if (!array) array = compute(*input.node(), limit);
      if (!array) return std::nullopt;
      inputs.push_back(std::move(*array));
    }
    return try_evaluate(node, inputs);
  }

  void release(Value value) {
    std::optional<Array>& array = constants_[value].array;
    if (!array) return;
    --storage_uses_[array->data()];
    if (--uses_[value] == 0) array.reset();
  }

  bool small_;
  bool spares_memory_;
  bool folds_any_ = false;
  ValueMap<int> uses_;  // By nodes that have not been folded.
  std::unordered_map<const std::byte*, int> storage_uses_;
  ValueMap<Constant> constants_;
  std::int64_t allowance_ = kGrowthBytes;
};

}  // namespace

Graph fold_constants(Graph graph, const PassOptions& options) {
  const Folder folder(graph, options);
  if (!folder.folds_any()) return graph;
  const auto replace = [&](Rewriter& rewriter, const Node& node, const Values&) -> std::optional<Values> {
    const Constant* constant = node.outputs.size() == 1 ? folder.find(node.output()) : nullptr;
    if (!constant || !constant->folded) return std::nullopt;
    return Values{constant->array ? rewriter.builder().constant(*constant->array) : Value()};
  };
  return prune(rewrite(graph, replace), options);
}

}  // namespace ingot
