// Goes back from each kernel for as long as it alone reads a large result, a few lines at a time.
#include <algorithm>
#include <set>

#include "codegen/cpu/chains.h"

namespace ingot::codegen {
namespace {

// Each thread computes the lines that its share overlaps again, so an item needs this many times as many.
constexpr std::int64_t kLeastLinesPerOverlap = 8;

// Where a line is one row of a product, a band is whole tiles, and enough of them to pay for reading the weights.
constexpr std::int64_t kLeastRows = 24;
// With fewer, the threads' windows together would be about as large as the results that they stand in for.
constexpr std::int64_t kLeastBands = 8;

std::int64_t least_band(const Node& last) { return any_node(last.regions[0], Op::dot) ? kLeastRows : 1; }

class Finder {
 public:
  Finder(const Graph& graph, const Setting& setting, const NodeSet& taken)
      : graph_(graph), setting_(setting), barred_(taken) {}

  void search(const Block& block, std::vector<ChainPlan>& found) {
    for (auto position = block.nodes.rbegin(); position != block.nodes.rend(); ++position) {
      const Node& node = **position;
      if (node.op != Op::kernel) {
        for (const Block& region : node.regions) search(region, found);
      } else if (!taken_.contains(&node) && !barred_.contains(&node) &&
                 std::ranges::any_of(operands_of(node), [&](Value x) { return may_be_large(x); })) {
        if (std::optional<ChainPlan> plan = chain_ending_in(node, block)) found.push_back(std::move(*plan));
      }
    }
  }

 private:
  bool may_be_large(Value value) const {
    return byte_count(value.type()).high() >= setting_.options.target.cache_bytes;
  }

  // An open image or sequence is taken to be large, and an open batch to be small.
  bool is_large(const Link& link, const Node& last) const {
    if (byte_count(link.value.type()).low() >= setting_.options.target.cache_bytes) return true;
    if (link.width.is_constant() && any_node(last.regions[0], Op::dot)) return false;
    return (link.lines * link.width).high() >= setting_.options.target.cache_bytes;
  }

  // The kernel of this block whose result is `value`, if nothing but `uses` of it need that.
  const Node* producer(Value value, int uses, const Block& block) {
    if (!uses_) uses_ = count_uses(graph_.body);
    const Node* kernel = sole_producer(value, uses, *uses_);
    if (kernel == nullptr) return nullptr;
    if (indexed_.insert(&block).second) {
      for (const auto& node : block.nodes) homes_[node.get()] = &block;
    }
    return homes_[kernel] == &block ? kernel : nullptr;
  }

  std::optional<ChainPlan> chain_ending_in(const Node& last, const Block& block) {
    const std::optional<Link> result = natural_lines(last, setting_);
    std::optional<std::int64_t> weights = result ? band_weights(last, *result, setting_) : std::nullopt;
    if (!weights || (result->items * ceil_divide(result->lines, least_band(last))).high() < kLeastBands)
      return std::nullopt;
    ChainPlan plan{{&last}, {*result}, least_band(last)};
    Dim overlap = 0;
    const auto extend = [&](const std::pair<Link, int>& reading) {
      auto [link, uses] = reading;
      const Node* kernel = may_be_large(link.value) ? producer(link.value, uses, block) : nullptr;
      if (kernel == nullptr || barred_.contains(kernel)) return false;
      const std::optional<std::int64_t> more = band_weights(*kernel, link, setting_);
      const Dim wider = overlap * link.stride + max(link.span - link.stride, 0);
      if (!more || *weights + *more > kMostBandWeightBytes || wider.high() > link.lines.high() / kLeastLinesPerOverlap)
        return false;
      const std::optional<Dim> width = line_width(*kernel, link);
      if (!width) return false;
      link.width = *width;
      if (!is_large(link, last)) return false;
      *weights += *more;
      overlap = wider;
      plan.stages.insert(plan.stages.begin(), kernel);
      plan.links.insert(plan.links.begin(), link);
      taken_.insert(kernel);
      return true;
    };
    while (plan.stages.size() <= kMostLinks &&
           std::ranges::any_of(read_by_lines(*plan.stages.front(), plan.links.front(), setting_), extend)) {
    }
    return plan.stages.size() > 1 ? std::optional(std::move(plan)) : std::nullopt;
  }

  const Graph& graph_;
  const Setting& setting_;
  const NodeSet& barred_;
  std::optional<ValueMap<int>> uses_;  // These are filled in only for a graph that has large values.
  NodeMap<const Block*> homes_;
  std::set<const Block*> indexed_;
  NodeSet taken_;
};

}  // namespace

std::vector<ChainPlan> find_chains(const Graph& graph, const Setting& setting, const NodeSet& taken) {
  std::vector<ChainPlan> found;
  if (setting.options.target.cache_bytes > 0) Finder(graph, setting, taken).search(graph.body, found);
  return found;
}

}  // namespace ingot::codegen
