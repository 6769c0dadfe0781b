// Sorting on a GPU, of which top_k needs only a part.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// For the results of a graph's sorts, how many positions at the start of each line anything reads. One that is missing
// is read whole.
using SortedStarts = ValueMap<std::int64_t>;
SortedStarts find_sorted_starts(const Graph& graph);

// The keys and the order are [outer][length][inner].
struct Sorting {
  Dim outer, length, inner, kept;
  std::string keys, order;
  bool descending = false;
};
Launch launch_sort(Kernel& kernel, const Sorting& sorting);

Kernel lower_sort(const Node& kernel, const SortedStarts& starts);

}  // namespace ingot::codegen
