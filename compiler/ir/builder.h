// Builds a graph node by node, checking types as it goes. It adds the nodes that it is asked for, and checks of
// what it cannot prove about sizes. NumPy's conveniences are in compiler/ops, and optimisation is left to the passes.
#pragma once

#include <deque>
#include <set>

#include "compiler/ir/graph.h"

namespace ingot {

struct SizeRange {
  std::int64_t low = 0;
  std::int64_t high = kLargestSize;
};
using SizeRanges = std::map<std::string, SizeRange>;  // From --dim, by symbol name.

class Builder {
 public:
  explicit Builder(std::string graph_name = "run", SizeRanges ranges = {});

  // New nodes take this location, and so do the Errors that adding them throws.
  void set_location(Location location) { location_ = std::move(location); }
  const Location& location() const { return location_; }

  // Adds a parameter to the open block: an input of the graph, or a parameter of a region.
  Value parameter(const std::string& name, Type type);
  Values add_node(Op op, Values inputs, Attributes attributes = {}, std::vector<Block> regions = {});
  Value add(Op op, Values inputs, Attributes attributes = {});  // For a node with one output.
  template <op::View T>
  Values add_node(T view, Values inputs = {}, std::vector<Block> regions = {}) {
    return add_node(T::kOp, std::move(inputs), view.fields().written(), std::move(regions));
  }
  template <op::View T>
  Value add(T view, Values inputs = {}) {
    return add(T::kOp, std::move(inputs), view.fields().written());
  }

  // Opens a block, calls `build` to add its parameters and nodes and to return its results, and closes it again.
  // If `build` throws, the block is dropped and the builder stays usable.
  Block region(const std::function<Values()>& build);
  // The same in steps, for a front end that learns the results of one branch only after it has built the other.
  void open(Block block = {});
  Block close(Values results);

  // Outermost first. Differentiation walks back over these, and gives their loops and branches more results.
  std::deque<Block>& open_blocks() { return open_blocks_; }

  // The module's variables, if the front end has any. `minimize` finds the parameters there, and adds its own state.
  std::vector<Variable>* variables = nullptr;

  // Names the value for printing if it has no name yet. Outside regions, it also records the name for --output.
  void label(Value value, const std::string& name);
  bool has_label(const std::string& name) const { return graph_.labels.contains(name); }
  Graph finish(Values outputs, std::vector<std::string> output_names);

  // The symbol for an input's axis, within `range` and any --dim range of that name. A constant if only one size fits.
  Dim input_size(const std::string& name, SizeRange range = {});
  // A symbol for a size that depends on data, named `hint` or as near as is free. Its capacity is the smaller of
  // `capacity` and any --dim range of that name; with neither, it throws an Error that names the flag.
  Dim new_size(const std::string& hint, const std::optional<Dim>& capacity);
  bool has_range(const std::string& hint) const;  // Whether --dim bounds the sizes that are named after it.

  Value constant(Array value);
  Value scalar(DType dtype, double value);
  Value sizes(const Shape& values, const Ints& shape);  // A constant, if all the values are.
  Value size(const Dim& value) { return sizes({value}, {}); }
  Value iota(DType dtype, const Shape& shape, int axis);
  // The value of an i64 scalar as a Dim: its known value, or a new_size() bound at run time.
  Dim to_size(Value scalar, const std::string& hint, const std::optional<Dim>& capacity);

  Value map(Fn function, Values inputs);
  Value cast(Value x, DType dtype);              // x itself if nothing would change, as with the next three.
  Value reshape(Value x, const Shape& shape);    // Requires equal element counts.
  Value transpose(Value x, const Ints& axes);    //
  Value broadcast(Value x, const Shape& shape);  // Requires that each axis fits.
  Value slice(Value x, const Shape& starts, const Shape& shape, const Ints& steps);
  Value reduce(Fn function, Value x, const Ints& axes);

  // Builds an `if` from finished branches, with a new symbol wherever their results' sizes may differ.
  Values if_else(Value condition, Block then_block, Block else_block);
  Values while_loop(Values initial, Block condition, Block body);

  // States a fact about sizes: nothing if it can be proved, an Error with `message` if it is provably false, and
  // otherwise a check at run time.
  void require_equal(const Dim& a, const Dim& b, const std::string& message);
  void require_less_equal(const Dim& a, const Dim& b, const std::string& message);
  // Whether that can be proved, or has been required of these very sizes.
  bool is_less_equal(const Dim& a, const Dim& b) const;

 private:
  const Node& append(Op op, Values inputs, Attributes attributes, std::vector<Block> regions);
  Value define(Type type, const Node* node);
  void require_zero(const Dim& zero, const std::string& message);
  bool is_required(const Dim& zero) const;
  void note_symbols(const Shape& shape);

  Graph graph_;
  SizeRanges ranges_;
  std::deque<Block> open_blocks_;
  std::vector<std::set<Dim, DimOrder>> required_;  // What each open block has already checked.
  std::set<std::string> symbol_names_;
  std::map<std::string, int> last_suffixes_;  // That new_size has tried, by stem.
  Location location_;
  std::map<Fn, Attributes> map_attributes_;  // By function, for all its nodes to share.
  std::uint32_t values_made_ = 0;
  std::uint32_t nodes_made_ = 0;
};

}  // namespace ingot
