#include "frontend/language/text/listing.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/primitive.h"
#include "frontend/language/text/lexer.h"
#include "frontend/language/text/syntax.h"

namespace ingot::text {
namespace {

std::string format_element(const Array& array, std::int64_t index, Quote json_quote) {
  if (array.dtype() == DType::string)
    return (json_quote != nullptr ? json_quote : spell_string)(std::string(array.text(index)));
  std::string text = element_to_string(array, index);
  if (!holds_reals(array.dtype())) return text;
  const double value = array.real(index);
  if (text == "nan" && std::signbit(value)) text = "-nan";
  if (text == "-0") text = "-0.0";
  return json_quote != nullptr && !std::isfinite(value) ? '"' + text + '"' : text;
}

void append_elements(std::string& text, const Array& array, int axis, std::int64_t& index, Quote json_quote) {
  if (axis == array.rank()) {
    text += format_element(array, index++, json_quote);
    return;
  }
  text += '[';
  for (std::int64_t i = 0; i < array.shape()[axis]; ++i) {
    if (i > 0) text += ", ";
    append_elements(text, array, axis + 1, index, json_quote);
  }
  text += ']';
}

// Whether the node's sizes fit only because of checks made elsewhere.
bool relies_on_checks(const Node& node) {
  if (node.op != Op::reshape && node.op != Op::broadcast) return false;
  const Shape& from = node.inputs[0].shape();
  const Shape& to = node.output().shape();
  if (node.op == Op::reshape) return element_count(from) != element_count(to);
  return !std::equal(from.begin(), from.end(), to.begin(),
                     [](const Dim& a, const Dim& b) { return a == b || a == Dim(1); });
}

}  // namespace

std::string NamePool::claim_like(const std::string& wanted) {
  if (claim(wanted)) return wanted;
  next_number_.try_emplace(wanted + "_", 2);
  return claim_numbered(wanted + "_");
}

std::string NamePool::claim_numbered(const std::string& stem) {
  for (int& number = next_number_[stem];;) {
    if (std::string name = stem + std::to_string(number++); claim(name)) return name;
  }
}

GraphListing::GraphListing(const Module& module, const Graph& graph) : graph_(graph) {
  // Inputs keep their names whatever else has them. All other values give way to variables and sizes.
  for (const Value input : graph.body.parameters) names_[input] = pool_.claim_like(input.name());
  for (const Variable& variable : module.variables) pool_.claim(variable.name);
  const auto claim_symbols = [&](const std::vector<Dim>& symbols) {
    for (const Dim& symbol : symbols) {
      if (symbol.as_symbol() != nullptr) pool_.claim(symbol.as_symbol()->name);
    }
  };
  for (const Dim& symbol : parameter_symbols(graph.body)) input_sizes_.insert(symbol.as_symbol()->name);
  claim_symbols(parameter_symbols(graph.body));
  for_each_node(graph.body, [&](const Node& node) { claim_symbols(symbols_bound_by(node)); });
  for (std::size_t i = 0; i < graph.output_names.size(); ++i) {
    const std::string& name = graph.output_names[i];
    if (!name.empty() && pool_.claim(name)) names_.try_emplace(graph.body.results[i], name);
  }
  name_values(graph.body);
}

void GraphListing::name_values(const Block& block) {
  const auto give_name = [&](Value value, const char* stem) {
    if (names_.contains(value)) return;
    const bool has_name = !value.name().empty() && value.name()[0] != kHiddenMark;
    names_[value] = has_name ? pool_.claim_like(value.name()) : pool_.claim_numbered(stem);
  };
  for (const Value parameter : block.parameters) give_name(parameter, "p");
  for (const auto& node : block.nodes) {
    for (const Value output : node->outputs) give_name(output, node->op == Op::constant ? "c" : "t");
    for (const Block& region : node->regions) name_values(region);
  }
}

bool GraphListing::outputs_are_named() const {
  std::set<std::string> seen;
  for (std::size_t i = 0; i < graph_.output_names.size(); ++i) {
    const std::string& wanted = graph_.output_names[i];
    if (name(graph_.body.results[i]) != wanted || !seen.insert(wanted).second) return false;
  }
  return true;
}

void GraphListing::introduce(const std::vector<Dim>& symbols) {
  for (const Dim& symbol : symbols) {
    if (symbol.as_symbol() != nullptr) introduced_.insert(symbol.as_symbol()->name);
  }
}

std::string GraphListing::axis(const Dim& size) {
  const Atom* symbol = size.as_symbol();
  std::string text = to_string(size, spelling());
  if (symbol == nullptr || introduced_.erase(symbol->name) == 0) return text;
  if (symbol->low > 0) text = fmt::format("{} <= {}", symbol->low, text);
  if (input_sizes_.contains(symbol->name) && symbol->operands[0] == Dim(kLargestSize)) return text;
  return text + " <= " + to_string(symbol->operands[0], spelling());
}

Spelling GraphListing::spelling() const {
  // Only the bounds of an input come before any definition, and those were written out in the source too.
  return {spell_name, [this](const Dim& atom) {
            const auto found = size_names_.find(atom);
            return found != size_names_.end() ? spell_name(found->second)
                                              : '(' + to_string(*atom.as_atom(), spelling()) + ')';
          }};
}

void GraphListing::define_size(const Dim& size, SizeDefinitions& definitions, const std::string& name) {
  for (const Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol || (atom->is_long() && size_names_.contains(to_dim(atom)))) continue;
      for (const Dim& operand : atom->operands) define_size(operand, definitions);
      if (!atom->is_long()) continue;
      definitions.push_back({name.empty() ? pool_.claim_numbered("size") : name, to_string(*atom, spelling())});
      size_names_.emplace(to_dim(atom), definitions.back().name);
      if (!named_in_regions_.empty()) named_in_regions_.back().push_back(to_dim(atom));
    }
  }
}

GraphListing::SizeDefinitions GraphListing::define_sizes(const Node& node, bool& is_defined) {
  SizeDefinitions definitions;
  const Dim value = node.op == Op::sizes && node.output().rank() == 0 ? node.as<op::Sizes>().values[0] : 0;
  is_defined = value.as_atom() != nullptr && value.as_atom()->is_long() && !size_names_.contains(value);
  if (is_defined) define_size(value, definitions, name(node.output()));
  for (const auto& entry : node.attributes.entries())
    for_each_dim(entry.second, [&](const Dim& size) { define_size(size, definitions); });
  for (const Value output : node.outputs) {
    for (const Dim& size : output.shape()) define_size(size, definitions);
  }
  for (const Dim& symbol : symbols_bound_by(node)) define_size(symbol.as_symbol()->operands[0], definitions);
  return definitions;
}

void GraphListing::leave_region() {
  for (const Dim& atom : named_in_regions_.back()) size_names_.erase(atom);
  named_in_regions_.pop_back();
}

std::vector<Dim> GraphListing::output_symbols() const {
  std::vector<Dim> symbols;
  for (const Value output : graph_.body.results) {
    for (const Dim& size : output.shape()) {
      if (size.as_symbol() != nullptr && !input_sizes_.contains(size.as_symbol()->name)) {
        symbols.push_back(size);
      }
    }
  }
  return symbols;
}

std::optional<std::string> WeightStore::store(const std::string& name, const Array& array) {
  constexpr std::int64_t kMostElementsInPlace = 32;
  if (file_.empty() || array.size() <= kMostElementsInPlace || is_uniform(array) || array.dtype() == DType::string)
    return {};
  // Graphs that share a constant share its elements.
  for (auto [entry, end] = keys_.equal_range(array.data()); entry != end; ++entry) {
    if (weights_.at(entry->second).type() == array.type()) return entry->second;
  }
  // A key must be UTF-8, and the format keeps one for itself.
  const bool usable = name != "__metadata__" && spell_string(name).find("\\x") == std::string::npos;
  std::string key = pool_.claim_like(usable ? name : "weight");
  keys_.emplace(array.data(), key);
  weights_.emplace(key, array);
  return key;
}

std::string format_elements(const Array& array, Quote json_quote) {
  if (array.size() == 0) return "[]";
  if (is_uniform(array)) return format_element(array, 0, json_quote);
  std::string text;
  std::int64_t index = 0;
  append_elements(text, array, 0, index, json_quote);
  return text;
}

std::vector<std::pair<std::string, Attribute>> listed_attributes(const Node& node) {
  // The rest of these two follows from the variable, and from the branches.
  if (node.op == Op::read) return {{"variable", node.variable()}};
  if (node.op == Op::if_ && symbols_bound_by(node).empty()) return {};
  Attributes rest = written_attributes(node);
  std::vector<std::pair<std::string, Attribute>> listed;
  for (const std::string_view name : primitive(node.op).attributes) {
    if (!rest.has(name)) continue;
    listed.emplace_back(name, rest.at(name));
    rest.erase(std::string(name));
  }
  listed.insert(listed.end(), rest.entries().begin(), rest.entries().end());
  if (relies_on_checks(node)) listed.emplace_back(kUnchecked, true);
  return listed;
}

}  // namespace ingot::text
