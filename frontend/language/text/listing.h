// What the text printer and the JSON printer share: a name for every value, sizes with their bounds, and constants.
#pragma once

#include <set>
#include <unordered_set>

#include "frontend/language/text/text.h"

namespace ingot::text {

// Hands out names that differ from each other, as near to the wanted ones as it can.
class NamePool {
 public:
  bool claim(const std::string& name) { return taken_.insert(name).second; }
  std::string claim_like(const std::string& wanted);
  std::string claim_numbered(const std::string& stem);

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> next_number_;
};

// The names of one graph's values and sizes. Reading a graph printed with them and naming it again gives the same ones.
class GraphListing {
 public:
  GraphListing(const Module& module, const Graph& graph);

  const std::string& name(Value value) const { return names_.at(value); }
  // Whether each output's value has the output's own name.
  bool outputs_are_named() const;

  // Symbols that are about to be defined. The next time that each is a whole axis, axis() gives it with its bounds.
  void introduce(const std::vector<Dim>& symbols);
  std::string axis(const Dim& size);
  // The symbols that the graph's outputs show and its inputs do not.
  std::vector<Dim> output_symbols() const;

  // Long sizes are written once, as `sizes` nodes, and then by name until the end of that block.
  struct SizeDefinition {
    std::string name, expression;
  };
  using SizeDefinitions = std::vector<SizeDefinition>;
  // Those to write before the node. If it is such a definition itself, it is the last of them, and `is_defined` is set.
  SizeDefinitions define_sizes(const Node& node, bool& is_defined);
  void enter_region() { named_in_regions_.emplace_back(); }
  void leave_region();

 private:
  void name_values(const Block& block);
  void define_size(const Dim& size, SizeDefinitions& definitions, const std::string& name = {});
  Spelling spelling() const;

  const Graph& graph_;
  NamePool pool_;
  std::unordered_map<Value, std::string> names_;
  std::set<std::string> input_sizes_, introduced_;
  std::map<Dim, std::string, DimOrder> size_names_;
  std::vector<std::vector<Dim>> named_in_regions_;
};

// Decides which constants go to the weights file, and collects them.
class WeightStore {
 public:
  explicit WeightStore(std::string file) : file_(std::move(file)) {}  // With no name, nothing is stored.

  const std::string& file() const { return file_; }
  // The array's key in the file, or nothing if it is to be written in place.
  std::optional<std::string> store(const std::string& name, const Array& array);
  std::map<std::string, Array> take() { return std::move(weights_); }

 private:
  std::string file_;
  NamePool pool_;
  std::map<std::string, Array> weights_;
  std::multimap<const std::byte*, std::string> keys_;
};

using Quote = std::string (*)(const std::string& text);
// Nested lists, or one element where all are the same. For JSON, `json_quote` writes strings, inf and nan.
std::string format_elements(const Array& array, Quote json_quote = nullptr);

// The attributes to write for a node other than a constant, in the order of its primitive.
std::vector<std::pair<std::string, Attribute>> listed_attributes(const Node& node);

}  // namespace ingot::text
