// Goes forward from each product of a step, for as long as the kernels that read its gates can wait for each other.
// It looks only at who reads what, so it finds a cell however a model spells it.
#include <algorithm>

#include "codegen/cpu/cells.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// A cell's kernels lie close together, and the search must not be quadratic.
constexpr std::size_t kLongestCell = 48;

class CellFinder {
 public:
  CellFinder(const Graph& graph, const NodeSet& taken, const SettingOf& setting_of)
      : graph_(graph), barred_(taken), setting_of_(setting_of) {}

  void search(const Block& block, std::vector<CellPlan>& found) {
    for (std::size_t i = 0; i < block.nodes.size(); ++i) {
      const Node& node = *block.nodes[i];
      if (node.op != Op::kernel) {
        for (const Block& region : node.regions) search(region, found);
      } else if (is_free(node) && is_step(node)) {
        Chain stages = cell_from(node, std::span(block.nodes).subspan(i + 1));
        if (count_inside(stages)[node.output()] > 1) found.push_back(take(std::move(stages)));
      }
    }
  }

 private:
  bool is_free(const Node& kernel) const { return !barred_.contains(&kernel) && !taken_.contains(&kernel); }

  // Whether it multiplies one step by weights that are already packed.
  bool is_step(const Node& kernel) const {
    if (!any_node(kernel.regions[0], Op::dot)) return false;
    const Setting setting = setting_of_(kernel);
    const std::optional<Product> product = find_product(kernel, setting);
    return product && (product->packing || product->is_prepared()) &&
           (setting.varying != nullptr || product->rows == 1);
  }

  Chain cell_from(const Node& gates, std::span<const std::unique_ptr<Node>> later) const {
    Chain stages = {&gates};
    const auto is_made = [&](Value value) { return std::ranges::count(stages, value.node()) > 0; };
    for (const auto& node : later.first(std::min(later.size(), kLongestCell))) {
      // No stage may wait past an effect, since it could fail first.
      if (node->op != Op::kernel && node->op != Op::constant && node->op != Op::reshape && node->op != Op::read) break;
      const Values operands = operands_of(*node);
      if (std::ranges::none_of(operands, is_made)) continue;
      if (node->op != Op::kernel || !is_free(*node)) break;
      // A GRU that resets its state before the product has a second one.
      const bool joins = node->as<op::Kernel>().stage == "map"
                             ? is_narrower(*node, gates) && !any_node(node->regions[0], is_assembly)
                             : stages.size() > 1 && std::ranges::count(operands, gates.output()) > 0 && is_step(*node);
      if (!joins) break;
      stages.push_back(node.get());
    }
    return stages;
  }

  static bool is_assembly(const Node& node) { return trait_of(node) == Trait::assembly; }

  // Whether it has a part of each row, as a state has of the gates.
  static bool is_narrower(const Node& kernel, const Node& gates) {
    const Dim count = element_count(kernel.output().shape());
    return count != 0 && provably_less_equal(2 * count, element_count(gates.output().shape()));
  }

  static ValueMap<int> count_inside(const Chain& stages) {
    ValueMap<int> uses;
    for (const Node* stage : stages) {
      for (const auto& node : stage->regions[0].nodes) {
        for (const Value input : node->inputs) ++uses[input];
      }
    }
    return uses;
  }

  CellPlan take(Chain stages) {
    if (!uses_) uses_ = count_uses(graph_.body);
    ValueMap<int> inside = count_inside(stages);
    CellPlan cell{std::move(stages)};
    for (const Node* stage : cell.stages) {
      taken_.insert(stage);
      if ((*uses_)[stage->output()] > inside[stage->output()]) cell.exposed.insert(stage->output());
    }
    return cell;
  }

  const Graph& graph_;
  const NodeSet& barred_;
  const SettingOf& setting_of_;
  std::optional<ValueMap<int>> uses_;
  NodeSet taken_;
};

}  // namespace

std::vector<CellPlan> find_cells(const Graph& graph, const NodeSet& taken, const SettingOf& setting_of) {
  std::vector<CellPlan> found;
  CellFinder(graph, taken, setting_of).search(graph.body, found);
  return found;
}

}  // namespace ingot::codegen
