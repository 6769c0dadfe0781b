// On a microcontroller, a chain saves RAM: only a strip of each inner result is ever in memory. This cuts a graph's
// kernels into the chains that give the lowest peak: first counting the inputs, and then not, since the caller may
// keep those elsewhere. It has as few links as those peaks allow.
#include <algorithm>
#include <limits>
#include <numeric>

#include "codegen/cpu/chains.h"

namespace ingot::codegen {
namespace {

// A link costs flash and a little time, so it must lower the peak by more than one part in this many.
constexpr std::int64_t kLeastSavedPart = 16;

Value storage_of(Value value) {
  while (value.node_if(Op::reshape) != nullptr) value = value.node()->inputs[0];
  return value;
}

std::int64_t most_bytes(const Type& type) { return std::min(byte_count(type).high(), kLargestSize); }

class StripFinder {
 public:
  StripFinder(const Graph& graph, const GenerateOptions& options) : setting_{options}, uses_(count_uses(graph.body)) {
    for (const auto& node : graph.body.nodes) {
      if (node->op != Op::constant && node->op != Op::reshape) steps_.push_back(node.get());
    }
    count_live_bytes(graph.body);
  }

  std::vector<ChainPlan> find() const {
    Runs runs;
    for (std::size_t last = 0; last < steps_.size(); ++last) runs.push_back(runs_ending_in(last));
    keep_lowest(runs, [&](std::size_t first, const Run& run) { return run.bytes + live_inputs_[first]; });
    keep_lowest(runs, [](std::size_t, const Run& run) { return run.bytes; });
    return with_fewest_links(runs);
  }

 private:
  // Consecutive steps that run as one, and the memory that is in use meanwhile.
  struct Run {
    std::size_t links;
    std::int64_t bytes;
    ChainPlan plan;
  };
  using Runs = std::vector<std::vector<Run>>;  // By their last step, shortest first.

  // Drops the runs that need notably more than the lowest peak.
  static void keep_lowest(Runs& runs, const std::function<std::int64_t(std::size_t first, const Run&)>& bytes) {
    Ints lowest = {0};  // The peak of the steps before each.
    for (std::size_t last = 0; last < runs.size(); ++last) {
      std::int64_t peak = std::numeric_limits<std::int64_t>::max();
      for (const Run& run : runs[last])
        peak = std::min(peak, std::max(bytes(last - run.links, run), lowest[last - run.links]));
      lowest.push_back(peak);
    }
    const std::int64_t limit = lowest.back() + lowest.back() / kLeastSavedPart;
    for (std::size_t last = 0; last < runs.size(); ++last)
      std::erase_if(runs[last], [&](const Run& run) { return bytes(last - run.links, run) > limit; });
  }

  // Results are in the caller's memory, which is not the planner's to save.
  void count_live_bytes(const Block& body) {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      for (const Value operand : operands_of(*steps_[i])) last_uses_[storage_of(operand)] = i;
    }
    for (const Value result : body.results) results_.insert(storage_of(result));
    live_ = live_inputs_ = Ints(steps_.size() + 1);
    const auto note = [&](Ints& live, Value value, std::size_t first) {
      const std::size_t* last = last_uses_.find(value);
      if (last == nullptr) return;
      live[first] += bytes_of(value);
      live[*last + 1] -= bytes_of(value);
    };
    for (const Value input : body.parameters) note(live_inputs_, input, 0);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      for (const Value output : steps_[i]->outputs) note(live_, output, i + 1);
    }
    for (Ints* live : {&live_, &live_inputs_}) std::partial_sum(live->begin(), live->end(), live->begin());
  }

  std::int64_t bytes_of(Value value) const { return results_.contains(value) ? 0 : most_bytes(value.type()); }

  static std::int64_t scratch_bytes(const Kernel& kernel) {
    std::int64_t bytes = 0;
    for (const Parameter& each : kernel.parameters)
      bytes += each.role == Parameter::Role::scratch ? most_bytes(each.type) : 0;
    return bytes;
  }

  std::int64_t bytes_alone(std::size_t step) const {
    const Node& node = *steps_[step];
    if (node.op != Op::kernel) return live_[step];
    const Kernel kernel = lower_alone(node, setting_);
    const auto gives_way = [&](const Parameter& input) {
      const Value stored = input.heirs.empty() ? Value() : storage_of(input.value);
      return stored && stored.node_if(Op::kernel) != nullptr && last_uses_.at(stored) == step &&
             byte_count(stored.type()) == byte_count(node.output().type());
    };
    return live_[step] + scratch_bytes(kernel) +
           (std::ranges::any_of(kernel.parameters, gives_way) ? 0 : bytes_of(node.output()));
  }

  // Adds the kernel before the chain's first, if that alone reads its result.
  bool extend(ChainPlan& plan, const Node& before) const {
    for (auto [link, uses] : read_by_lines(*plan.stages.front(), plan.links.front(), setting_)) {
      if (sole_producer(link.value, uses, uses_) != &before || !band_weights(before, link, setting_)) continue;
      const std::optional<Dim> width = line_width(before, link);
      if (!width) continue;
      link.width = *width;
      plan.stages.insert(plan.stages.begin(), &before);
      plan.links.insert(plan.links.begin(), link);
      return true;
    }
    return false;
  }

  std::vector<Run> runs_ending_in(std::size_t last) const {
    std::vector<Run> runs = {{0, bytes_alone(last)}};
    const Node& node = *steps_[last];
    if (node.op != Op::kernel) return runs;
    const Shape& shape = node.output().shape();
    std::optional<Link> result = Link{node.output(), 1, 1};
    if (shape.size() == 4) std::tie(result->items, result->lines) = std::tie(shape[0], shape[1]);
    if (shape.size() != 4 || shape[1] == 1 || !band_weights(node, *result, setting_))
      result = natural_lines(node, setting_);
    if (!result || result->lines.high() < 2 || !band_weights(node, *result, setting_)) return runs;
    ChainPlan plan{{&node}, {*result}, lines_for_tiles(node, *result)};
    for (std::size_t links = 1; links <= kMostLinks && links <= last && extend(plan, *steps_[last - links]); ++links) {
      const std::int64_t scratch = scratch_bytes(lower_chain(plan, setting_));
      runs.push_back({links, live_[last - links] + scratch + bytes_of(node.output()), plan});
    }
    return runs;
  }

  // A band of a few rows would leave part of a tile empty.
  static std::int64_t lines_for_tiles(const Node& kernel, const Link& result) {
    constexpr std::int64_t kTallestTile = 4;
    const Shape& shape = kernel.output().shape();
    const Dim rows = floor_divide(element_count(Shape(shape.begin(), shape.end() - 1)), result.items * result.lines);
    return rows.high() > 0 && rows.high() < kTallestTile ? kTallestTile / rows.high() : 1;
  }

  static std::vector<ChainPlan> with_fewest_links(const Runs& runs) {
    constexpr std::size_t kNever = std::numeric_limits<std::size_t>::max() / 2;
    std::vector<std::size_t> fewest(runs.size() + 1, kNever);
    std::vector<const Run*> chosen(runs.size());
    fewest[0] = 0;
    for (std::size_t last = 0; last < runs.size(); ++last) {
      for (const Run& run : runs[last]) {
        const std::size_t links = fewest[last - run.links] + run.links;
        if (links < fewest[last + 1]) std::tie(fewest[last + 1], chosen[last]) = std::tuple(links, &run);
      }
    }
    std::vector<ChainPlan> plans;
    for (std::size_t end = runs.size(); end > 0; end -= chosen[end - 1]->links + 1) {
      if (chosen[end - 1]->links > 0) plans.push_back(chosen[end - 1]->plan);
    }
    return plans;
  }

  Setting setting_;
  ValueMap<int> uses_;
  std::vector<const Node*> steps_;
  ValueMap<std::size_t> last_uses_;
  ValueSet results_;
  Ints live_, live_inputs_;  // The bytes that are in use as each step starts.
};

}  // namespace

std::vector<ChainPlan> find_strips(const Graph& graph, const GenerateOptions& options) {
  return StripFinder(graph, options).find();
}

}  // namespace ingot::codegen
