#include "frontend/tensorflow/library.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "compiler/ir/type.h"
#include "compiler/support/mapped.h"

namespace ingot::tensorflow {
namespace {

using Places = std::unordered_map<std::string_view, std::size_t>;

Places places_of(const std::vector<NodeDef>& nodes) {
  Places places;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!places.emplace(nodes[i].name, i).second)
      fail_on_damage(fmt::format("two nodes are called '{}'", nodes[i].name));
  }
  return places;
}

void for_each_source(const NodeDef& node, const std::function<void(const std::string&)>& visit) {
  for (const Port& input : node.inputs) visit(input.node);
  for (const std::string& name : node.after) visit(name);
}

void keep_needed_in_order(Function& function) {
  const Places places = places_of(function.nodes);
  const std::set<std::string_view> arguments(function.arguments.begin(), function.arguments.end());
  std::vector<bool> needed(function.nodes.size());
  std::vector<std::size_t> pending;
  const auto need = [&](const std::string& name) {
    const auto found = places.find(name);
    if ((found == places.end()) != arguments.contains(name))
      fail_on_damage(fmt::format("'{}' is not defined exactly once", name));
    if (found == places.end() || needed[found->second]) return;
    needed[found->second] = true;
    pending.push_back(found->second);
  };
  for (const Port& result : function.results) need(result.node);
  for (const std::string& effect : function.effects) need(effect);
  while (!pending.empty()) {
    const NodeDef& node = function.nodes[pending.back()];
    pending.pop_back();
    for_each_source(node, need);
  }
  std::vector<NodeDef> kept;
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) kept.push_back(std::move(function.nodes[i]));
  }
  function.nodes = mapped(running_order(kept), [&](std::size_t i) { return std::move(kept[i]); });
}

}  // namespace

std::vector<std::size_t> running_order(const std::vector<NodeDef>& nodes) {
  const Places places = places_of(nodes);
  std::vector<std::vector<std::size_t>> readers(nodes.size());
  std::vector<int> waits(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for_each_source(nodes[i], [&](const std::string& name) {
      const auto found = places.find(name);
      if (found == places.end() || nodes[found->second].op.ends_with("NextIteration")) return;
      readers[found->second].push_back(i);
      ++waits[i];
    });
    if (waits[i] == 0) ready.push(i);
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::size_t reader : readers[order.back()]) {
      if (--waits[reader] == 0) ready.push(reader);
    }
  }
  if (const auto stuck = std::ranges::find_if(waits, [](int count) { return count > 0; }); stuck != waits.end())
    fail("the graph has a cycle, at or before '{}'", nodes[stuck - waits.begin()].name);
  return order;
}

const Function& Library::operator[](const std::string& name) {
  if (const auto found = ready_.find(name); found != ready_.end()) return found->second;
  const auto found = written_.find(name);
  if (found == written_.end()) fail_on_damage(fmt::format("there is no function '{}'", name));
  return ready_[name] = prepare(found->second);
}

std::string Library::add(Function function) {
  std::string name = fmt::format("part {}", written_.size());
  while (has(name)) name += '\'';
  written_[name] = std::move(function);
  return name;
}

Function Library::prepare(Function function) {
  keep_needed_in_order(function);
  const auto is_dataflow = [](const NodeDef& node) { return node.op == "Merge" || node.op == "RefMerge"; };
  if (std::ranges::none_of(function.nodes, is_dataflow)) return function;
  make_control_functional(function, *this);
  keep_needed_in_order(function);
  return function;
}

Function Library::cut(const std::vector<NodeDef>& graph, const std::vector<Port>& fed, std::vector<Port> results,
                      std::vector<std::string> effects) {
  // No node's name has a colon.
  const auto argument_for = [](const Port& port) { return fmt::format("{}:{}", port.node, port.index); };
  Function function{mapped(fed, argument_for), graph, std::move(results), std::move(effects)};
  const std::set<Port> given(fed.begin(), fed.end());
  const auto redirect = [&](Port& port) {
    if (given.contains(port)) port = {argument_for(port)};
  };
  for (NodeDef& node : function.nodes) {
    std::ranges::for_each(node.inputs, redirect);
    std::erase_if(node.after, [&](const std::string& name) { return given.contains({name}); });
  }
  std::ranges::for_each(function.results, redirect);
  return prepare(std::move(function));
}

std::vector<std::string> Library::called_by(const NodeDef& node) const {
  std::vector<std::string> names;
  if (has(node.op)) names.push_back(node.op);
  for (const auto& [key, attribute] : node.attributes)
    names.insert(names.end(), attribute.functions.begin(), attribute.functions.end());
  return names;
}

}  // namespace ingot::tensorflow
