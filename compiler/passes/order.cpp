// Orders the kernels between two effects for the lowest peak of memory, by a beam search over the sets that have run.
#include <algorithm>
#include <unordered_set>

#include "compiler/passes/passes.h"

namespace ingot {
namespace {

using Nodes = std::span<std::unique_ptr<Node>>;

// The search takes the square of the kernels times its width, which narrows to keep that below this.
constexpr std::size_t kMostSearchWork = 1 << 21, kWidestBeam = 128;

Value stored_value(Value value) {
  while (value.node_if(Op::reshape) != nullptr) value = value.node()->inputs[0];
  return value;
}

class KernelOrder {
 public:
  // What is `kept` is needed after these nodes too.
  KernelOrder(Nodes nodes, const ValueSet& kept) {
    ValueMap<std::size_t> numbers;
    const auto number_of = [&](Value value) {
      if (const std::size_t* found = numbers.find(value)) return *found;
      const std::int64_t bytes = value.constant() != nullptr ? 0 : byte_count(value.type()).high();
      tensors_.push_back({std::min(bytes, kLargestSize), kept.contains(value)});
      return numbers[value] = tensors_.size() - 1;
    };
    for (const auto& node : nodes) {
      if (node->op != Op::kernel) continue;
      Task task{node.get(), number_of(node->output())};
      for (const Value operand : operands_of(*node)) task.inputs.insert(number_of(stored_value(operand)));
      for (const std::size_t input : task.inputs) tensors_[input].readers.push_back(tasks_.size());
      tensors_[task.output].writer = tasks_.size();
      tasks_.push_back(std::move(task));
    }
  }

  // Empty unless it is better than the present one.
  std::vector<const Node*> find() const {
    const std::size_t width = std::min(kWidestBeam, kMostSearchWork / (tasks_.size() * tasks_.size() + 1));
    if (width == 0) return {};
    Progress present{std::vector<bool>(tasks_.size())};
    std::vector<Progress> beam = {present};
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      present = after(std::move(present), task);
      beam = advanced(beam, width);
    }
    return beam[0].peak < present.peak ? beam[0].order : std::vector<const Node*>();
  }

 private:
  struct Tensor {
    std::int64_t bytes;
    bool is_kept;
    std::optional<std::size_t> writer = {};
    std::vector<std::size_t> readers = {};
  };
  struct Task {
    const Node* node;
    std::size_t output;
    std::set<std::size_t> inputs = {};
  };
  struct Progress {
    std::vector<bool> done;
    std::vector<const Node*> order = {};
    std::int64_t live = 0, peak = 0;  // Beyond what was live at the start.
  };

  bool is_ready(const Progress& progress, std::size_t task) const {
    return !progress.done[task] && std::ranges::all_of(tasks_[task].inputs, [&](std::size_t input) {
      const std::optional<std::size_t> writer = tensors_[input].writer;
      return !writer || progress.done[*writer];
    });
  }

  // The peak once the task has run, and what is then live.
  std::pair<std::int64_t, std::int64_t> cost(const Progress& progress, std::size_t task) const {
    const std::int64_t during = progress.live + tensors_[tasks_[task].output].bytes;
    const auto has_read = [&](std::size_t reader) { return reader == task || progress.done[reader]; };
    std::int64_t live = during;
    for (const std::size_t input : tasks_[task].inputs) {
      const Tensor& tensor = tensors_[input];
      if (!tensor.is_kept && std::ranges::all_of(tensor.readers, has_read)) live -= tensor.bytes;
    }
    return {std::max(progress.peak, during), live};
  }

  Progress after(Progress progress, std::size_t task) const {
    std::tie(progress.peak, progress.live) = cost(progress, task);
    progress.done[task] = true;
    progress.order.push_back(tasks_[task].node);
    return progress;
  }

  std::vector<Progress> advanced(const std::vector<Progress>& beam, std::size_t width) const {
    std::vector<std::tuple<std::pair<std::int64_t, std::int64_t>, std::size_t, std::size_t>> moves;
    for (std::size_t from = 0; from < beam.size(); ++from) {
      for (std::size_t task = 0; task < tasks_.size(); ++task) {
        if (is_ready(beam[from], task)) moves.emplace_back(cost(beam[from], task), from, task);
      }
    }
    std::ranges::sort(moves);
    std::vector<Progress> next;
    std::unordered_set<std::vector<bool>> seen;
    for (auto move = moves.begin(); move != moves.end() && next.size() < width; ++move) {
      Progress progress = after(beam[std::get<1>(*move)], std::get<2>(*move));
      if (seen.insert(progress.done).second) next.push_back(std::move(progress));
    }
    return next;
  }

  std::vector<Tensor> tensors_;
  std::vector<Task> tasks_;
};

// A reshape follows the kernel whose result it has, and all else that is no kernel comes first.
void rearrange(Nodes nodes, const std::vector<const Node*>& kernels) {
  NodeMap<std::size_t> ranks;
  for (std::size_t i = 0; i < kernels.size(); ++i) ranks[kernels[i]] = i + 1;
  std::ranges::stable_sort(nodes, {}, [&](const std::unique_ptr<Node>& node) {
    const Node* maker = stored_value(node->output()).node();
    const std::size_t* rank = maker != nullptr ? ranks.find(maker) : nullptr;
    return rank != nullptr ? *rank : 0;
  });
}

bool order_block(Block& block) {
  ValueSet kept;
  for (const Value result : block.results) kept.insert(stored_value(result));
  const auto is_fixed = [](const std::unique_ptr<Node>& node) {
    return node->op != Op::kernel && node->op != Op::constant && node->op != Op::reshape;
  };
  bool changed = false;
  for (auto end = block.nodes.end(); end != block.nodes.begin();) {
    auto begin = std::find_if(std::make_reverse_iterator(end), block.nodes.rend(), is_fixed).base();
    const std::vector<const Node*> kernels = KernelOrder({begin, end}, kept).find();
    if (!kernels.empty()) rearrange({begin, end}, kernels);
    changed = changed || !kernels.empty();
    if (begin != block.nodes.begin()) --begin;
    for (; end != begin; --end) {
      for (const Value operand : operands_of(*end[-1])) kept.insert(stored_value(operand));
    }
  }
  return changed;
}

}  // namespace

Graph order_kernels(Graph graph, const PassOptions& options) {
  if (options.optimise && options.least_memory && order_block(graph.body)) graph.revision = new_revision();
  return graph;
}

}  // namespace ingot
