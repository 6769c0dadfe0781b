#include "compiler/analysis/dependence.h"

#include <algorithm>

namespace ingot {
namespace {

void spread_through_control(Dependence& dependence, const Node& node) {
  ValueSet& marked = dependence.marked;
  const bool loops = node.op == Op::while_;
  const auto mark_results = [&] {
    const bool all = dependence.follows_conditions && dependence.has_marked_condition(node);
    const Values& first = loops ? node.inputs : node.regions[0].results;
    bool found = false;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!all && !marked.contains(first[i]) && !marked.contains(node.regions.back().results[i])) continue;
      found = marked.insert(node.outputs[i]) || found;
      for (const Block& region : node.regions) {
        if (loops) marked.insert(region.parameters[i]);
      }
    }
    return found;
  };
  mark_results();
  do {
    for (const Block& region : node.regions) dependence.spread_through(region);
  } while (mark_results() && loops);
}

}  // namespace

bool Dependence::has_marked_condition(const Node& control) const {
  if (control.op == Op::kernel) return false;
  return marked.contains(control.op == Op::if_ ? control.inputs[0] : control.regions[0].results[0]);
}

void Dependence::spread_through(const Block& block) {
  const auto is_marked = [&](Value value) { return marked.contains(value); };
  for (const auto& node : block.nodes) {
    if (!node->regions.empty()) {
      spread_through_control(*this, *node);
    } else if (node->outputs.size() == 1 && std::ranges::any_of(node->inputs, is_marked) && hands_on(*node)) {
      marked.insert(node->output());
    }
  }
}

}  // namespace ingot
