// Fusion. It looks only at primitives' traits and at how each value is read, so it finds a layer norm or an epilogue
// however a model spells it.
//
// Every kernel has one result, its root. Going backwards, a node joins a kernel if that kernel alone reads it, and
// about once for each element; otherwise it is the root of a new one. Views, sources, dequantisation and masks of
// positions cost next to nothing to repeat, so each kernel takes its own copy of them.
#include <algorithm>
#include <deque>
#include <ranges>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/primitives/scalar.h"

namespace ingot {
namespace {

// These bound the recursion of lowering, and the size of one function for the C++ compiler.
constexpr int kDeepestChain = 64;
// A reshape can double the length of an index expression, so it counts as this many links of a chain.
constexpr int kReshapeDepth = 10;
constexpr int kMostMembers = 192;
constexpr int kSmallPart = 16;

// The latest contraction or reduction that a value depends on.
struct Ancestry {
  const Node* heavy = nullptr;
  std::size_t position = 0;
  bool follows = false;  // Only elementwise work lies between, so the value is best computed in that node's kernel.
};

struct Group {
  const Node* root;
  const Block* block;
  const Node* epilogue_of;  // The contraction that the root follows, if any.
  std::size_t number;       // Later kernels have lower ones.
  bool has_contraction = false;
  bool has_stash = false;
  std::optional<Ints> row_axes;  // What its reductions run over.
  int members = 0;
};

// All the ways in which a value is read, merged.
struct Demand {
  bool escapes = false;  // Something needs it in memory.
  bool shared = false;   // It is read by two kernels, in two orders, or many times over.
  Group* group = nullptr;
  int frame = 0;     // Values in one frame are read at the same index. Frame 0 is the root's.
  bool flat = true;  // It is read in the root's own row-major order.
  int pass = 0;      // Which sweep over a row reads it; 0 is the last, and -1 means several.
  Ints stretched;    // The axes along which a reader broadcasts it.
  int depth = 0;

  bool used() const { return escapes || shared || group != nullptr; }

  void merge(const Demand& other) {
    escapes = escapes || other.escapes;
    shared = shared || other.shared;
    depth = std::max(depth, other.depth);
    if (other.group == nullptr) return;
    if (group == nullptr) {
      std::tie(group, frame, flat, pass, stretched) =
          std::tie(other.group, other.frame, other.flat, other.pass, other.stretched);
      return;
    }
    const bool same_stretch = stretched.empty() || other.stretched.empty() || stretched == other.stretched;
    shared = shared || group != other.group || frame != other.frame || !same_stretch;
    flat = flat && other.flat;
    if (pass != other.pass) pass = -1;
    if (stretched.empty()) stretched = other.stretched;
  }
};

// The axes on which `small` has size 1 and `large` does not.
Ints stretched_axes(const Shape& small, const Shape& large) {
  Ints axes;
  for (std::size_t axis = 0; axis < large.size(); ++axis) {
    if (large[axis] != 1 && (small.empty() || small[axis] == 1)) axes.push_back(static_cast<std::int64_t>(axis));
  }
  return axes;
}

Ints reduced_axes(const Node& reduce) { return stretched_axes(reduce.output().shape(), reduce.inputs[0].shape()); }

bool is_heavy(const Node& node) { return trait_of(node) == Trait::contraction || trait_of(node) == Trait::reduction; }

bool is_expensive(const Node& node) {
  return node.op == Op::map ? scalar_function(node.function()).expensive : trait_of(node) == Trait::stencil;
}

bool is_weight(const Node& node) {
  return node.op == Op::constant && (node.output().constant()->size() != 1 || node.output().dtype() == DType::string);
}

bool widens_integers(const Node& node) {
  return node.op == Op::map && node.function() == Fn::cast && is_integer(node.output().dtype()) &&
         is_integer(node.inputs[0].dtype()) && size_of(node.inputs[0].dtype()) <= 2 &&
         size_of(node.output().dtype()) > 2;
}

// Whether the map widens integers, or makes f32 of bytes or of 16-bit floats, or then shifts or scales it by a
// constant, or scales short blocks of shifted bytes. Repeating that costs less than storing it would.
bool dequantises(const Node& node, int steps = 3) {
  if (widens_integers(node)) return true;
  if (node.op != Op::map || node.output().dtype() != DType::f32 || steps == 0) return false;
  const Value x = node.inputs[0];
  if (node.function() == Fn::cast) return x.dtype() == DType::u8 || x.dtype() == DType::i8 || is_half(x.dtype());
  if (node.function() != Fn::subtract && node.function() != Fn::multiply) return false;
  const Value other = node.inputs[1];
  const bool by_blocks = x.map_if(Fn::subtract) != nullptr && x.rank() > 0 && other.rank() > 0 &&
                         other.shape().back() == 1 && x.shape().back().is_constant() &&
                         is_block_size(x.shape().back().value());
  return (other.constant() != nullptr || by_blocks) && x.shape() == node.output().shape() && x.node() != nullptr &&
         dequantises(*x.node(), steps - 1);
}

// Whether the map compares each of some positions with each of others, as a causal mask does. Stored, it would grow as
// their product.
bool compares_positions(const Node& node) {
  const auto is_positions = [&](Value input) {
    return is_integer(input.dtype()) && input.rank() > 0 &&
           !stretched_axes(input.shape(), node.output().shape()).empty();
  };
  return node.op == Op::map && node.output().dtype() == DType::boolean &&
         std::ranges::all_of(node.inputs, is_positions);
}

class Fusion {
 public:
  Fusion(const Graph& graph, bool merge) : merge_(merge) { group_block(graph.body); }

  std::optional<Values> replace(Rewriter& rewriter, const Node& node) const {
    if (!computes(node) || kept_.contains(&node)) return std::nullopt;
    if (!roots_.contains(&node)) return Values(1);
    std::string stage = "map";
    ValueMap<Value> copies;
    std::vector<Block> body;
    body.push_back(rewriter.builder().region([&] { return Values{copy_in(rewriter, node, copies, stage)}; }));
    rewriter.builder().set_location(node.location);
    return rewriter.builder().add_node(op::Kernel{stage}, {}, std::move(body));
  }

 private:
  static bool computes(const Node& node) { return primitive(node.op).evaluate != nullptr; }

  bool in_memory(Value value) const {
    const Node* node = value.node();
    if (node == nullptr || !computes(*node)) return true;
    // A scalar is a literal in the code, even where it is also stored.
    return (roots_.contains(node) || kept_.contains(node)) && (node->op != Op::constant || is_weight(*node));
  }

  Value copy_in(Rewriter& rewriter, const Node& node, ValueMap<Value>& copies, std::string& stage) const {
    if (const Value* found = copies.find(node.output())) return *found;
    Values inputs = mapped(node.inputs, [&](Value input) {
      return in_memory(input) ? rewriter[input] : copy_in(rewriter, *input.node(), copies, stage);
    });
    const Trait trait = trait_of(node);
    if (trait == Trait::contraction) stage = "contraction";
    if (trait == Trait::library) stage = "library";
    if ((trait == Trait::reduction || trait == Trait::stencil) && stage == "map") stage = "row";
    rewriter.builder().set_location(node.location);
    const Value copy = rewriter.builder().add(node.op, std::move(inputs), node.attributes);
    rewriter.builder().label(copy, node.output().name());
    return copies[node.output()] = copy;
  }

  static ValueMap<Ancestry> trace_ancestry(const Block& block) {
    ValueMap<Ancestry> ancestry;
    // An epilogue ends at a value that anything outside it needs, since that value is stored anyway.
    ValueSet ends;
    for (const Value result : block.results) ends.insert(result);
    for (std::size_t i = 0; i < block.nodes.size(); ++i) {
      const Node& node = *block.nodes[i];
      const Values operands = operands_of(node);
      Ancestry latest = is_heavy(node) ? Ancestry{&node, i + 1, true} : Ancestry{};
      for (const Value operand : operands) {
        if (const Ancestry& other = ancestry[operand]; other.position > latest.position)
          latest = {other.heavy, other.position};
      }
      for (const Value operand : operands) {
        if ((node.op != Op::map && node.op != Op::reshape) || ancestry[operand].heavy != latest.heavy)
          ends.insert(operand);
      }
      for (const Value output : node.outputs) ancestry[output] = latest;
    }
    for (const auto& node : block.nodes) {
      if (node->op != Op::map && node->op != Op::reshape) continue;
      Ancestry& own = ancestry[node->output()];
      own.follows = own.heavy != nullptr && std::all_of(node->inputs.begin(), node->inputs.end(), [&](Value input) {
                      const Ancestry& other = ancestry[input];
                      if (other.heavy != own.heavy) return true;
                      if (trait_of(*own.heavy) == Trait::reduction) return other.follows && node->op == Op::map;
                      return other.follows && !ends.contains(input) &&
                             element_count(input.shape()) == element_count(node->output().shape());
                    });
      // An outer product, as of each row's scale with each column's, is cheaper to compute where it is read.
      const auto is_smaller = [&](Value input) {
        return !stretched_axes(input.shape(), node->output().shape()).empty();
      };
      if (node->op == Op::map && std::ranges::all_of(node->inputs, is_smaller)) own.follows = false;
    }
    end_epilogues_early(block, ancestry);
    return ancestry;
  }

  // An epilogue that widens its integers again, for another kernel to finish, is better cut while they are narrow.
  static void end_epilogues_early(const Block& block, ValueMap<Ancestry>& ancestry) {
    const auto follows_product = [&](Value value) {
      const Ancestry& own = ancestry[value];
      return own.follows && trait_of(*own.heavy) == Trait::contraction;
    };
    ValueSet narrowed, cut;
    for (const auto& node : std::views::reverse(block.nodes)) {
      if (node->outputs.size() != 1 || !follows_product(node->output())) continue;
      if (!narrowed.contains(node->output()) && size_of(node->output().dtype()) > 2) continue;
      for (const Value input : node->inputs) {
        if (ancestry[input].heavy == ancestry[node->output()].heavy) narrowed.insert(input);
      }
    }
    for (const auto& node : block.nodes) {
      if (node->outputs.size() != 1 || !follows_product(node->output())) continue;
      const Node* heavy = ancestry[node->output()].heavy;
      const auto is_cut = [&](Value input) { return cut.contains(input) && ancestry[input].heavy == heavy; };
      if (std::ranges::none_of(node->inputs, is_cut) && (!widens_integers(*node) || narrowed.contains(node->output())))
        continue;
      cut.insert(node->output());
      ancestry[node->output()].follows = false;
    }
  }

  void group_block(const Block& block) {
    ValueMap<Ancestry> ancestry = trace_ancestry(block);
    for (const Value result : block.results) demands_[result].escapes = true;
    for (auto position = block.nodes.rbegin(); position != block.nodes.rend(); ++position) {
      const Node& node = **position;
      if (!computes(node)) {
        for (const Value input : node.inputs) demands_[input].escapes = true;
        for (const Block& region : node.regions) group_block(region);
      } else if (const Demand demand = demands_[node.output()]; demand.used()) {
        place(node, block, demand, ancestry[node.output()]);
      }
    }
  }

  void place(const Node& node, const Block& block, Demand demand, const Ancestry& ancestry) {
    const Trait trait = trait_of(node);
    const bool stored = demand.escapes || demand.depth > kDeepestChain || would_outlast_source(node, demand);
    if (node.op == Op::constant || (node.op == Op::reshape && stored)) {
      if (stored || is_weight(node)) kept_.insert(&node);
      for (const Value input : node.inputs) demands_[input].escapes = true;
      return;
    }
    const bool repeatable =
        trait == Trait::source || trait == Trait::view || (merge_ && (dequantises(node) || compares_positions(node)));
    if (stored || (!repeatable && !join(node, block, demand, ancestry))) {
      const bool in_epilogue = ancestry.follows && trait_of(*ancestry.heavy) == Trait::contraction;
      Group& group = groups_.emplace_back(Group{&node, &block, in_epilogue ? ancestry.heavy : nullptr, groups_.size()});
      group.has_contraction = trait == Trait::contraction;
      if (trait == Trait::reduction) group.row_axes = reduced_axes(node);
      roots_.insert(&node);
      demand = {.group = &group};
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) demands_[node.inputs[i]].merge(input_demand(node, i, demand));
  }

  // Whether a small part of a tensor would be read only after a kernel that could have worked in that tensor's memory.
  // With `old = ring[i]; ring[i] = new` in a loop, that would copy the whole ring on every pass.
  bool would_outlast_source(const Node& node, const Demand& demand) const {
    if ((node.op != Op::gather && node.op != Op::slice) || demand.group == nullptr) return false;
    const Value source = node.inputs[0];
    const Demand* others = demands_.find(source);
    if (others == nullptr || others->group == nullptr || others->escapes || source.constant() != nullptr) return false;
    const Group& overwriter = *others->group;
    return overwriter.number > demand.group->number && overwriter.block == demand.group->block &&
           overwriter.root->output().type() == source.type() &&
           (overwriter.root->op == Op::scatter ||
            provably_less_equal(element_count(node.output().shape()) * kSmallPart, element_count(source.shape())));
  }

  // Adds the node to the kernel that reads it, if that repeats no real work and spoils no better kernel.
  bool join(const Node& node, const Block& block, Demand& demand, const Ancestry& ancestry) const {
    const Trait trait = trait_of(node);
    if (!merge_ || demand.shared || trait == Trait::assembly || trait == Trait::library) return false;
    if (demand.group->block != &block || demand.group->members >= kMostMembers) return false;
    Group group = *demand.group;
    const bool follows_row = ancestry.follows && trait_of(*ancestry.heavy) == Trait::reduction;
    if (trait == Trait::contraction) {
      if (!demand.flat || group.has_contraction || group.row_axes) return false;
      if (group.epilogue_of != nullptr && group.epilogue_of != &node) return false;
      group.has_contraction = true;
    } else if (ancestry.follows && !follows_row && group.epilogue_of != ancestry.heavy) {
      return false;
    }
    if (!demand.stretched.empty() && (!follows_row || demand.stretched != reduced_axes(*ancestry.heavy))) return false;
    if (follows_row) {
      // A value that a reduction is broadcast back over must stay in the root's frame, where rows are inner loops.
      const bool spreads = !demand.stretched.empty() || node.output().shape() != ancestry.heavy->output().shape();
      const Ints axes = reduced_axes(*ancestry.heavy);
      if (group.has_contraction || group.epilogue_of != nullptr || (spreads && demand.frame != 0)) return false;
      if (group.row_axes && group.row_axes != axes) return false;
      group.row_axes = axes;
      // A row's one value is computed before the sweeps that read it, however many they are.
      if (node.output().shape() == ancestry.heavy->output().shape() && !axes.empty()) demand.pass = 0;
    }
    if (demand.pass < 0 && is_expensive(node)) {
      // One such value can wait in the result's own memory between sweeps, as softmax's exponentials do.
      if (group.has_stash || demand.frame != 0 || node.op != Op::map || !reduced_.contains(node.output())) return false;
      if (node.output().type() != group.root->output().type()) return false;
      group.has_stash = true;
      demand.pass = 0;
    }
    ++group.members;
    *demand.group = group;
    return true;
  }

  // How the node reads one of its inputs, given how it is read itself.
  Demand input_demand(const Node& node, std::size_t index, const Demand& own) {
    const Value input = node.inputs[index];
    Demand demand{.group = own.group, .frame = own.frame, .flat = false, .pass = own.pass, .depth = own.depth + 1};
    switch (trait_of(node)) {
      case Trait::elementwise:
        demand.stretched = stretched_axes(input.shape(), node.output().shape());
        demand.flat = own.flat && demand.stretched.empty();
        demand.shared = !demand.stretched.empty() && (own.frame != 0 || input.rank() == 0);
        if (dequantises(node)) demand.shared = demand.shared || own.shared || !own.stretched.empty();
        if (compares_positions(node)) demand.shared = true;
        break;
      case Trait::reduction:
        demand.pass = ++counter_;
        reduced_.insert(input);
        break;
      case Trait::view:
        demand.frame = ++counter_;
        demand.flat = own.flat && node.op == Op::reshape;
        if (node.op == Op::reshape && !own.flat) demand.depth += kReshapeDepth;
        demand.shared = own.shared || !own.stretched.empty() || node.op == Op::broadcast;
        break;
      case Trait::assembly:
        demand.frame = ++counter_;
        demand.shared = input.rank() == 0;
        break;
      default:
        demand.shared = true;
    }
    return demand;
  }

  bool merge_;
  int counter_ = 0;
  std::deque<Group> groups_;
  ValueMap<Demand> demands_;
  ValueSet reduced_;  // Inputs of reductions.
  NodeSet roots_;
  NodeSet kept_;  // Constants and reshapes that stay outside kernels, as plain memory.
};

}  // namespace

Graph dissolve_kernels(Graph graph, const PassOptions&) {
  if (!any_node(graph.body, Op::kernel)) return graph;
  return rewrite(graph, [](Rewriter& rewriter, const Node& node, const Values&) -> std::optional<Values> {
    if (node.op != Op::kernel) return std::nullopt;
    return rewriter.splice(node.regions[0], {});
  });
}

Graph fuse(Graph graph, const PassOptions& options) {
  const Fusion fusion(graph, options.optimise);
  graph = rewrite(graph,
                  [&](Rewriter& rewriter, const Node& node, const Values&) { return fusion.replace(rewriter, node); });
  return graph;
}

}  // namespace ingot
