// In TensorFlow 1, control flow is part of the data flow. A Switch sends a tensor down one of two edges, the other is
// dead, and a Merge passes on whichever is not. A loop's nodes lie between Enter and Exit.
//
// So each node has a scope: the loops and the sides of conditions that it is inside. From the deepest outwards, the
// nodes of each scope become functions, and the Merge or Exit nodes that end it become the results of one If or While.
#include <algorithm>
#include <deque>
#include <numeric>

#include "compiler/support/mapped.h"
#include "frontend/common/context.h"
#include "frontend/tensorflow/library.h"

namespace ingot::tensorflow {
namespace {

bool is_op(const NodeDef& node, std::string_view op) {
  return node.op == op || (node.op.starts_with("Ref") && node.op.substr(3) == op);
}

[[noreturn]] void refuse_form(const NodeDef& node) {
  throw reader::Refusal(
      Error(fmt::format("the control flow at '{}' is not in the form of tf.cond or tf.while_loop", node.name),
            "save the model with tf.compat.v1.enable_control_flow_v2()"));
}

struct Scope {
  std::size_t parent = 0;
  int depth = 0;
  Port condition;    // For a side of one. Its index is doubled, and then 1 is added for the true side.
  std::string loop;  // For a loop, its frame's name.
};

class Functionaliser {
 public:
  Functionaliser(Function& function, Library& library) : function_(function), library_(library) {}

  void run() {
    nodes_.assign(function_.nodes.begin(), function_.nodes.end());
    for (NodeDef& node : nodes_) places_[node.name] = &node;
    for (const NodeDef& node : nodes_) scope_of_[&node] = find_scope(node);
    // The nodes that end each scope, by the first of the two sides of a condition.
    std::map<std::pair<int, std::size_t>, std::vector<NodeDef*>> ends;
    for (NodeDef& node : nodes_) {
      const bool joins_branches = is_op(node, "Merge") && !starts_trip(node);
      if (!joins_branches && !is_op(node, "Exit")) continue;
      std::size_t scope = scope_at(node.inputs.at(0));
      if (joins_branches) scope = side_of(scopes_[scope].parent, scopes_[scope].condition, 0);
      ends[{-scopes_[scope].depth, scope}].push_back(&node);
    }
    for (const NodeDef& node : nodes_) {
      if (starts_trip(node)) carried_[scope_of_[&node]].push_back(&node);
      if (is_op(node, "Switch") && node_of(node.inputs[1]).op == "LoopCond") tests_[scope_of_[&node]] = node.inputs[1];
    }
    for (const auto& [key, enders] : ends) {
      if (!scopes_[key.second].loop.empty()) {
        make_loop(key.second, enders);
        continue;
      }
      for (const std::vector<NodeDef*>& merges : in_groups(enders)) make_branch(key.second, merges);
    }
    function_.nodes.assign(std::make_move_iterator(nodes_.begin()), std::make_move_iterator(nodes_.end()));
  }

 private:
  const NodeDef& node_of(const Port& port) const {
    static const NodeDef argument;
    const auto found = places_.find(port.node);
    return found == places_.end() ? argument : *found->second;
  }

  bool starts_trip(const NodeDef& node) const {
    return is_op(node, "Merge") && node.inputs.size() == 2 && is_op(node_of(node.inputs[1]), "NextIteration");
  }

  std::size_t inner_scope(std::size_t parent, const Port& condition, const std::string& loop) {
    constexpr int kDeepest = 32;
    if (scopes_[parent].depth >= kDeepest) fail("its control flow is nested more than {} deep", kDeepest);
    const auto [entry, is_new] = numbers_.try_emplace({parent, condition, loop}, scopes_.size());
    if (is_new) scopes_.push_back({parent, scopes_[parent].depth + 1, condition, loop});
    return entry->second;
  }

  std::size_t side_of(std::size_t parent, Port condition, std::int64_t side) {
    condition.index = condition.index / 2 * 2 + side;
    return inner_scope(parent, condition, {});
  }

  // tf.cond reads its condition both directly and through an Identity.
  Port condition_of(const NodeDef& choice) {
    Port port = choice.inputs[1];
    while (scope_of_.contains(&node_of(port)) && node_of(port).op == "Identity" && node_of(port).inputs.size() == 1)
      port = node_of(port).inputs[0];
    port.index *= 2;
    return port;
  }

  std::size_t scope_at(const Port& port) {
    const NodeDef& node = node_of(port);
    const auto found = scope_of_.find(&node);
    if (found == scope_of_.end()) return 0;
    if (!is_op(node, "Switch") || node_of(node.inputs[1]).op == "LoopCond") return found->second;
    return side_of(found->second, condition_of(node), port.output == "output_true" || port.index == 1 ? 1 : 0);
  }

  std::size_t find_scope(const NodeDef& node) {
    const std::size_t least = is_op(node, "Switch") || is_op(node, "Merge") ? 2 : 0;
    const bool passes_one =
        is_op(node, "Enter") || is_op(node, "Exit") || is_op(node, "NextIteration") || node.op == "LoopCond";
    if ((least > 0 && node.inputs.size() != least) || (passes_one && node.inputs.size() != 1)) refuse_form(node);
    if (starts_trip(node)) return scope_at(node.inputs[0]);
    if (is_op(node, "Merge")) {
      const std::size_t first = scope_at(node.inputs[0]), second = scope_at(node.inputs[1]);
      const Scope scope = scopes_[first];
      if (scope.condition.node.empty() ||
          second != side_of(scope.parent, scope.condition, 1 - scope.condition.index % 2))
        refuse_form(node);
      return scope.parent;
    }
    std::size_t deepest = 0;
    const auto include = [&](std::size_t scope) {
      deepest = scopes_[scope].depth > scopes_[deepest].depth ? scope : deepest;
    };
    for (const Port& input : node.inputs) include(scope_at(input));
    for (const std::string& name : node.after) {
      if (const auto found = scope_of_.find(&node_of({name})); found != scope_of_.end()) include(found->second);
    }
    if (is_op(node, "Enter")) return inner_scope(deepest, {}, "/" + node.text("frame_name"));
    if (is_op(node, "Exit") && scopes_[deepest].loop.empty()) refuse_form(node);
    return is_op(node, "Exit") ? scopes_[deepest].parent : deepest;
  }

  // Merges whose branches share a node belong to one tf.cond, and an effect in it must happen once.
  std::vector<std::vector<NodeDef*>> in_groups(const std::vector<NodeDef*>& merges) {
    std::vector<std::size_t> leaders(merges.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](std::size_t i) {
      while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
      return i;
    };
    std::map<const NodeDef*, std::size_t> reached_by;
    for (std::size_t i = 0; i < merges.size(); ++i) {
      const int outer = scopes_[scope_of_[merges[i]]].depth;
      for (std::vector<Port> pending = merges[i]->inputs; !pending.empty();) {
        const NodeDef& node = node_of(pending.back());
        pending.pop_back();
        if (!scope_of_.contains(&node) || scopes_[scope_of_[&node]].depth <= outer) continue;
        const auto [entry, is_new] = reached_by.try_emplace(&node, i);
        leaders[leader_of(i)] = leader_of(entry->second);
        if (!is_new) continue;
        pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
        for (const std::string& name : node.after) pending.push_back({name});
      }
    }
    std::map<std::size_t, std::vector<NodeDef*>> groups;
    for (std::size_t i = 0; i < merges.size(); ++i) groups[leader_of(i)].push_back(merges[i]);
    return mapped(groups, [](const auto& group) { return group.second; });
  }

  // Copies what the results need of a scope. What they need from outside it joins the inputs of `caller`, whose places
  // `arguments` has, and so do a loop's own values.
  Function extract(std::size_t scope, std::vector<Port> results, NodeDef& caller,
                   std::map<Port, std::size_t>& arguments) {
    std::set<const NodeDef*> inside;
    std::vector<const NodeDef*> pending;
    const auto is_inside = [&](const NodeDef& node) { return scope_of_.contains(&node) && scope_of_[&node] == scope; };
    const auto include = [&](const NodeDef& node) {
      if (inside.insert(&node).second) pending.push_back(&node);
    };
    const auto is_door = [&](const NodeDef& node) {
      return is_op(node, "Enter") || (is_op(node, "Switch") && is_inside(node) == !scopes_[scope].loop.empty());
    };
    const auto redirect = [&](Port& port) {
      for (std::size_t steps = 0; is_door(node_of(port)) && steps < 2; ++steps) {
        const NodeDef& door = node_of(port);
        if (is_op(door, "Enter")) caller.after.insert(caller.after.end(), door.after.begin(), door.after.end());
        port = door.inputs[0];
        if (!is_inside(node_of(port))) break;
      }
      if (starts_trip(node_of(port))) port = {port.node};
      if (is_inside(node_of(port)) && !arguments.contains(port)) return include(node_of(port));
      const auto [entry, is_new] = arguments.try_emplace(port, arguments.size());
      if (is_new) caller.inputs.push_back(port);
      port = {fmt::format(":{}", entry->second)};
    };
    std::ranges::for_each(results, redirect);
    std::vector<NodeDef> copies;
    while (!pending.empty()) {
      NodeDef copy = *pending.back();
      pending.pop_back();
      std::ranges::for_each(copy.inputs, redirect);
      std::erase_if(copy.after, [&](const std::string& name) {
        const NodeDef& source = node_of({name});
        const bool is_plumbing = is_door(source) || starts_trip(source) || source.op == "LoopCond";
        if (is_op(source, "Enter")) caller.after.push_back(source.inputs[0].node);
        if (!is_inside(source) && !is_plumbing) caller.after.push_back(name);
        if (is_inside(source) && !is_plumbing) include(source);
        return !is_inside(source) || is_plumbing;
      });
      if (is_op(copy, "NextIteration") || copy.op == "LoopCond") copy.op = "Identity";
      copies.push_back(std::move(copy));
    }
    std::ranges::reverse(copies);
    return {{}, std::move(copies), std::move(results)};
  }

  void attach(NodeDef& caller, const std::string& key, Function function, std::size_t arguments) {
    for (std::size_t i = 0; i < arguments; ++i) function.arguments.push_back(fmt::format(":{}", i));
    caller.attributes[key].functions = {library_.add(std::move(function))};
  }

  // Each of `enders` becomes the caller's result in the same place. A null one is skipped.
  void replace(const std::vector<NodeDef*>& enders, NodeDef caller, std::size_t scope) {
    while (places_.contains(caller.name)) caller.name += '_';
    for (std::int64_t i = 0; i < std::ssize(enders); ++i) {
      if (enders[i] != nullptr) *enders[i] = {enders[i]->name, "Identity", {{caller.name, {}, i}}};
    }
    NodeDef& added = nodes_.emplace_back(std::move(caller));
    places_[added.name] = &added;
    scope_of_[&added] = scope;
  }

  void make_branch(std::size_t first_side, const std::vector<NodeDef*>& merges) {
    const Scope scope = scopes_[first_side];
    NodeDef caller{merges[0]->name, "If", {scope.condition}};
    caller.inputs[0].index /= 2;
    std::map<Port, std::size_t> arguments;
    std::vector<Function> sides;
    for (const int side : {0, 1}) {
      const std::size_t inner = side_of(scope.parent, scope.condition, side);
      const auto result_of = [&](const NodeDef* merge) {
        return merge->inputs[scope_at(merge->inputs[0]) == inner ? 0 : 1];
      };
      sides.push_back(extract(inner, mapped(merges, result_of), caller, arguments));
    }
    attach(caller, "else_branch", std::move(sides[0]), arguments.size());
    attach(caller, "then_branch", std::move(sides[1]), arguments.size());
    replace(merges, std::move(caller), scope.parent);
  }

  void make_loop(std::size_t scope, const std::vector<NodeDef*>& exits) {
    if (!tests_.contains(scope)) refuse_form(*exits[0]);
    NodeDef caller{scopes_[scope].loop.substr(1), "While"};
    std::map<Port, std::size_t> arguments;
    std::vector<Port> next;
    for (const NodeDef* merge : carried_[scope]) {
      const NodeDef& enter = node_of(merge->inputs[0]);
      if (!is_op(enter, "Enter")) refuse_form(*merge);
      arguments.emplace(Port{merge->name}, arguments.size());
      caller.inputs.push_back(enter.inputs[0]);
      caller.after.insert(caller.after.end(), enter.after.begin(), enter.after.end());
      next.push_back(merge->inputs[1]);
    }
    std::vector<NodeDef*> enders(next.size());
    for (NodeDef* exit : exits) {
      const NodeDef& choice = node_of(exit->inputs[0]);
      const auto found = is_op(choice, "Switch") ? arguments.find({choice.inputs[0].node}) : arguments.end();
      if (found == arguments.end() || enders[found->second] != nullptr) refuse_form(*exit);
      enders[found->second] = exit;
    }
    Function condition = extract(scope, {tests_[scope]}, caller, arguments),
             body = extract(scope, next, caller, arguments);
    while (body.results.size() < arguments.size()) body.results.push_back({fmt::format(":{}", body.results.size())});
    attach(caller, "cond", std::move(condition), arguments.size());
    attach(caller, "body", std::move(body), arguments.size());
    replace(enders, std::move(caller), scopes_[scope].parent);
  }

  Function& function_;
  Library& library_;
  std::deque<NodeDef> nodes_;
  std::map<std::string, NodeDef*> places_;
  std::vector<Scope> scopes_ = {{}};
  std::map<std::tuple<std::size_t, Port, std::string>, std::size_t> numbers_;
  std::map<const NodeDef*, std::size_t> scope_of_;
  std::map<std::size_t, std::vector<const NodeDef*>> carried_;  // The Merge of each of a loop's values.
  std::map<std::size_t, Port> tests_;                           // A loop's condition.
};

}  // namespace

void make_control_functional(Function& function, Library& library) { Functionaliser(function, library).run(); }

}  // namespace ingot::tensorflow
