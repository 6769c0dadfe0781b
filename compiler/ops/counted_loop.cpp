#include "compiler/ops/counted_loop.h"

#include "compiler/ops/elementwise.h"

namespace ingot::ops {

Values counted_loop(Builder& builder, const Dim& count, Values initial, const LoopStep& step) {
  if (count == 0) return initial;
  if (count == 1) return step(builder.size(0), initial);
  initial.insert(initial.begin(), builder.size(0));
  const auto parameters = [&] {
    Values carried;
    for (const Value value : initial) carried.push_back(builder.parameter(carried.empty() ? "step" : "", value.type()));
    return carried;
  };
  std::vector<Block> regions;
  regions.push_back(builder.region([&] { return Values{less(builder, parameters()[0], builder.size(count))}; }));
  regions.push_back(builder.region([&] {
    const Values carried = parameters();
    Values next = step(carried[0], {carried.begin() + 1, carried.end()});
    next.insert(next.begin(), add(builder, carried[0], 1));
    return next;
  }));
  const Values results = builder.add_node(Op::while_, initial, {}, std::move(regions));
  return {results.begin() + 1, results.end()};
}

}  // namespace ingot::ops
