#include "frontend/language/text/declared_sizes.h"

#include "compiler/ir/rewrite.h"

namespace ingot::text {
namespace {

class Relabeller {
 public:
  explicit Relabeller(DeclaredSizes declared) : declared_(std::move(declared)) {}

  Dim updated(const Dim& size) {
    return substitute(size, [&](const Atom& symbol) -> std::optional<Dim> {
      if (const auto done = symbols_.find(symbol.name); done != symbols_.end()) return done->second;
      const auto name = declared_.names.find(symbol.name);
      const auto bound = declared_.bounds.find(symbol.name);
      const Dim high = bound != declared_.bounds.end() ? bound->second : updated(symbol.operands[0]);
      const Dim result = Dim::symbol(name != declared_.names.end() ? name->second : symbol.name, symbol.low, high);
      return symbols_[symbol.name] = result;
    });
  }

 private:
  DeclaredSizes declared_;
  std::map<std::string, Dim> symbols_;
};

}  // namespace

bool is_provisional(const Atom& symbol) { return symbol.operands[0] == Dim(kProvisionalBound); }

std::optional<std::string> apply_declared_sizes(Graph& graph, const DeclaredSizes& declared) {
  std::set<std::string> used;
  std::vector<std::string> made;
  std::optional<std::string> unbounded;
  for (const Dim& symbol : parameter_symbols(graph.body)) used.insert(symbol.as_symbol()->name);
  for_each_node(graph.body, [&](const Node& node) {
    for (const Dim& size : symbols_bound_by(node)) {
      const Atom* symbol = size.as_symbol();
      if (symbol == nullptr) continue;
      used.insert(symbol->name);
      made.push_back(symbol->name);
      if (!unbounded && is_provisional(*symbol) && !declared.bounds.contains(symbol->name)) unbounded = symbol->name;
    }
  });
  if (unbounded) return unbounded;

  // A symbol that happens to have a declared name gives way to the one that the name was declared for.
  DeclaredSizes complete = declared;
  const std::set<std::string> present = used;
  for (const auto& [old_name, name] : declared.names) used.insert(name);
  for (const std::string& name : made) {
    const std::string stem = name.substr(0, name.find_last_of('_'));
    if (declared.stems.contains(stem) && !declared.names.contains(name) && used.insert(stem).second)
      complete.names[name] = stem;
  }
  for (const auto& [old_name, name] : declared.names) {
    if (!present.contains(name) || declared.names.contains(name)) continue;
    int suffix = 2;
    while (!used.insert(fmt::format("{}_{}", name, suffix)).second) ++suffix;
    complete.names[name] = fmt::format("{}_{}", name, suffix);
  }
  std::erase_if(complete.names, [](const auto& entry) { return entry.first == entry.second; });
  if (complete.names.empty() && complete.bounds.empty()) return {};
  Relabeller relabeller(std::move(complete));
  change_sizes(graph.body, [&](const Dim& size) { return relabeller.updated(size); });
  return {};
}

}  // namespace ingot::text
