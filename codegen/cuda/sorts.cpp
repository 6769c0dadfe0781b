#include "codegen/cuda/sorts.h"

#include "codegen/cuda/rows.h"
#include "codegen/kernel/elements.h"

namespace ingot::codegen {
namespace {

const Node* sort_behind(Value value) {
  const Node* kernel = value.node_if(Op::kernel);
  return kernel != nullptr ? kernel->regions[0].results[0].node_if(Op::sort) : nullptr;
}

}  // namespace

SortedStarts find_sorted_starts(const Graph& graph) {
  SortedStarts starts;
  const auto read = [&](Value value, const Node* reader) {
    const Node* sort = sort_behind(value);
    if (sort == nullptr) return;
    std::int64_t end = kLargestSize;
    if (reader != nullptr && reader->op == Op::slice) {
      const auto [first, shape, steps] = reader->as<op::Slice>();
      const std::int64_t axis = sort->axis();
      end = (first[axis] + max((shape[axis] - 1) * steps[axis], 0) + 1).high();
    }
    starts[value] = std::max(starts[value], end);
  };
  for (const Value result : graph.body.results) read(result, nullptr);
  for_each_node(graph.body, [&](const Node& node) {
    for (const Value input : node.inputs) read(input, &node);
    for (const Block& region : node.regions) {
      for (const Value result : region.results) read(result, nullptr);
    }
  });
  return starts;
}

Launch launch_sort(Kernel& kernel, const Sorting& sorting) {
  const auto& [outer, length, inner, kept, keys, order, descending] = sorting;
  const Dim count = outer * length * inner, end = max(length, 2), run = kernel.new_position(end, "run");
  const Arguments arguments = {{"run", run},
                               {"outer", outer},
                               {"length", length},
                               {"inner", inner},
                               {"kept", max(kept, 1)},
                               {"keys", keys},
                               {"spare", add_scratch(kernel, {DType::i64, {length.high() > kMergedRuns ? count : 1}})},
                               {"order", order}};
  const Invoke call{"cuda/sort", "argsort", {Argument::flag("Descending", descending)}, arguments};
  return {ceil_divide(count, kBlockThreads), {call}, Launch::Rounds{run, end, kMergedRuns}};
}

Kernel lower_sort(const Node& kernel, const SortedStarts& starts) {
  const Node& sort = *sort_behind(kernel.output());
  const Shape& shape = sort.output().shape();
  const auto axis = shape.begin() + sort.axis();
  const std::int64_t* start = starts.find(kernel.output());
  Emitter emitter;
  const std::string keys = Elements(emitter, kernel.regions[0]).dense_buffer(sort.inputs[0]);
  Kernel lowered = emitter.finish(kernel.output().type());
  Launch launch = launch_sort(
      lowered, {element_count(Shape(shape.begin(), axis)), *axis, element_count(Shape(axis + 1, shape.end())),
                start != nullptr && *start < axis->high() ? min(*axis, *start) : *axis, keys, Emitter::kOutput,
                sort.as<op::Sort>().descending});
  lowered.body.emplace_back(std::move(launch));
  return lowered;
}

}  // namespace ingot::codegen
