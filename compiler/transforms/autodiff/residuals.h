// A backward region is first built on the forward region's own values, which it cannot see. This finds them, and puts
// in their place what is cheap to compute again, or else what the forward node is made to keep.
#pragma once

#include "compiler/analysis/queries.h"
#include "compiler/ir/builder.h"

namespace ingot::autodiff {

// One region of an `if` or a `while` that is in `home`.
class Residuals {
 public:
  Residuals(Builder& builder, Node& node, Block& region, Block& home);

  // Whether the value, of the region or from outside it, is the same wherever and whenever the node runs.
  bool is_invariant(Value value);
  // The variable that the value reads, if it does that and the node never writes it.
  const std::string* unwritten_variable(Value value) const;

  // The largest that a type can be, in sizes that mean something outside the node.
  Type capacity(Type type) const;
  bool has_inner_sizes(Value value) const { return capacity(value.type()) != value.type(); }

  // Given a value of the forward region at its capacity, has the node keep it, and adds the nodes that get it back.
  using Keep = std::function<Value(Value)>;
  // The nodes of `backward` that `keep` needs must be the first `ready`.
  void resolve(Block& backward, std::size_t ready, const Keep& keep);

  // For `keep`: add nodes to the end of a region of the node, or just before the node; give the node another output.
  Value add_to(Block& region, const std::function<Value()>& build);
  Value add_before(const std::function<Value()>& build);
  Value add_output(const Type& type);

 private:
  Value restore(Value value, const Keep& keep);
  bool is_cheaper_again(const Node& node);

  Builder& builder_;
  Node& node_;
  Block& region_;
  Block& home_;
  Names written_;
  std::vector<Dim> symbols_;  // Those that get their values in the region, in order.
  ValueSet inside_;
  ValueMap<bool> invariant_;
  ValueMap<Value> restored_;
};

// Gives these symbols new names throughout the block.
void rename_sizes(Builder& builder, Block& block, const std::vector<Dim>& symbols);

// x with zeros after it, up to `shape`.
Value padded_to(Builder& builder, Value x, const Shape& shape);

}  // namespace ingot::autodiff
