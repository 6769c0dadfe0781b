// The gradient of an `if`: another on the same condition, which takes in the cotangents of what the branches use from
// outside and gives them back with its own shares added.
#include <algorithm>

#include "compiler/primitives/backward.h"
#include "compiler/transforms/autodiff/residuals.h"
#include "compiler/transforms/autodiff/sweep.h"

namespace ingot::autodiff {

void sweep_branches(Sweep& outer, Node& node, Block& home) {
  Builder& builder = outer.builder;
  Values cotangents, before;
  for (const Value output : node.outputs) cotangents.push_back(outer.sum(output));
  const Values keys = outer.activity.outer_keys(node);
  const Names written = written_variables(node);
  const auto passes_through = [&](Value key) { return written.contains(key.name()) && outer.sum(key); };
  if (keys.empty() || (cotangents == Values(cotangents.size()) && std::ranges::none_of(keys, passes_through))) return;
  for (const Value key : keys) before.push_back(outer.take(key));

  std::vector<Block> regions;
  const auto shapes = mapped(keys, &Value::shape);
  for (const int taken : {0, 1}) {
    Block &forward = node.regions[taken], &other = node.regions[1 - taken];
    Residuals residuals(builder, node, forward, home);
    Block& branch = regions.emplace_back(builder.region([&] {
      Sweep sweep(builder, outer.activity, outer.counters);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (before[i]) sweep.give(keys[i], before[i]);
      }
      for (std::size_t i = 0; i < cotangents.size(); ++i) {
        if (cotangents[i]) sweep.give(forward.results[i], cotangents[i]);
      }
      sweep.visit_all(forward);
      return mapped(keys, [&](Value key) { return sweep.take_or_zeros(key); });
    }));
    builder.set_location(node.location);
    residuals.resolve(branch, 0, [&](Value value) {
      forward.results.push_back(value);
      other.results.push_back(residuals.add_to(other, [&] { return backward::filled(builder, value.type(), 0); }));
      std::vector<Shape> declared = node.as<op::If>().shapes;
      declared.push_back(value.shape());
      node.attributes = op::If{declared}.fields().written();
      return residuals.add_output(value.type());
    });
  }
  const Values after = builder.add_node(op::If{shapes}, {node.inputs[0]}, std::move(regions));
  for (std::size_t i = 0; i < keys.size(); ++i) outer.give(keys[i], after[i]);
}

}  // namespace ingot::autodiff
