#include "compiler/transforms/autodiff/residuals.h"

#include <algorithm>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/primitives/backward.h"

namespace ingot::autodiff {
namespace {

// Builds nodes aside, and moves them into `block` at a position.
Value insert(Builder& builder, Block& block, std::size_t position, const std::function<Value()>& build) {
  Block added = builder.region([&] { return Values{build()}; });
  block.nodes.insert(block.nodes.begin() + static_cast<std::ptrdiff_t>(position),
                     std::make_move_iterator(added.nodes.begin()), std::make_move_iterator(added.nodes.end()));
  std::ranges::move(added.definitions, std::back_inserter(block.definitions));
  std::ranges::copy(added.parameters, std::back_inserter(block.parameters));
  return added.results[0];
}

void for_each_use(Block& block, const std::function<void(Value&)>& visit) {
  for (const auto& node : block.nodes) {
    std::ranges::for_each(node->inputs, visit);
    for (Block& region : node->regions) for_each_use(region, visit);
  }
  std::ranges::for_each(block.results, visit);
}

}  // namespace

Value padded_to(Builder& builder, Value x, const Shape& shape) {
  Shape after = shape;
  for (int axis = 0; axis < x.rank(); ++axis) after[axis] = after[axis] - x.shape()[axis];
  return backward::padded(builder, x, Shape(x.rank()), after);
}

Residuals::Residuals(Builder& builder, Node& node, Block& region, Block& home)
    : builder_(builder), node_(node), region_(region), home_(home), written_(written_variables(node)) {
  if (node.op == Op::while_) symbols_ = symbols_bound_by(node);
  for (const auto& inner : region.nodes) std::ranges::copy(symbols_bound_by(*inner), std::back_inserter(symbols_));
  for (const auto& definition : region.definitions) inside_.insert(Value(definition.get()));
}

const std::string* Residuals::unwritten_variable(Value value) const {
  const Node* read = inside_.contains(value) ? value.node_if(Op::read) : nullptr;
  return read != nullptr && !written_.contains(read->variable()) ? &read->variable() : nullptr;
}

bool Residuals::is_invariant(Value value) {
  if (!inside_.contains(value) || unwritten_variable(value) != nullptr) return true;
  if (const bool* known = invariant_.find(value)) return *known;
  const Node* node = value.node();
  Names mentioned;
  if (node != nullptr) collect_symbols(node->attributes, mentioned);
  return invariant_[value] =
             node != nullptr && primitive(node->op).evaluate != nullptr &&
             std::ranges::none_of(symbols_,
                                  [&](const Dim& symbol) { return mentioned.contains(symbol.as_symbol()->name); }) &&
             std::ranges::all_of(node->inputs, [&](Value input) { return is_invariant(input); });
}

Type Residuals::capacity(Type type) const {
  for (Dim& size : type.shape) {
    const Dim given = size;
    size = upper_bound(size, [&](const Atom& symbol) {
      return std::ranges::any_of(symbols_, [&](const Dim& inner) { return inner.as_symbol()->name == symbol.name; });
    });
    if (size != given && size.low() >= kProvisionalBound) {
      throw Error(fmt::format("the gradient must keep a tensor of the size {}, whose bound is not known here",
                              to_string(given)),
                  "give the bound with " + option(Option::dim) +
                      ", or where the tensor gets its first value, as in y: f32[length <= 64] = start",
                  node_.location);
    }
  }
  return type;
}

Value Residuals::add_to(Block& region, const std::function<Value()>& build) {
  return insert(builder_, region, region.nodes.size(), build);
}

Value Residuals::add_before(const std::function<Value()>& build) {
  const auto place = std::ranges::find(home_.nodes, &node_, &std::unique_ptr<Node>::get);
  return insert(builder_, home_, place - home_.nodes.begin(), build);
}

Value Residuals::add_output(const Type& type) {
  const Value output = add_to(home_, [&] { return builder_.parameter("", type); });
  home_.parameters.pop_back();
  output.definition()->node = &node_;
  return node_.outputs.emplace_back(output);
}

// A slice is kept rather than all that it was cut from.
bool Residuals::is_cheaper_again(const Node& node) {
  const Trait trait = trait_of(node);
  if (trait == Trait::source || (trait == Trait::view && node.op != Op::slice)) return true;
  if (trait == Trait::view || trait == Trait::lookup) return is_invariant(node.inputs[0]);
  return node.op == Op::while_ || node.op == Op::if_ || trait == Trait::effect
             ? false
             : node_.op == Op::while_ && is_invariant(node.output());
}

Value Residuals::restore(Value value, const Keep& keep) {
  if (!inside_.contains(value)) return value;
  if (const Value* found = restored_.find(value)) return *found;
  const Node* node = value.node();
  Value again;
  if (unwritten_variable(value) != nullptr) {
    again = add_before([&] { return builder_.add(Op::read, {}, node->attributes); });
  } else if (node != nullptr && is_cheaper_again(*node)) {
    const Values inputs = mapped(node->inputs, [&](Value input) { return restore(input, keep); });
    again = builder_.add(node->op, inputs, node->attributes);
  } else {
    const Value whole = add_to(region_, [&] { return padded_to(builder_, value, capacity(value.type()).shape); });
    again = backward::cropped(builder_, keep(whole), value.shape());
  }
  return restored_[value] = again;
}

void Residuals::resolve(Block& backward, std::size_t ready, const Keep& keep) {
  // Loops and branches inside the region have gained outputs by now.
  for (const auto& definition : region_.definitions) inside_.insert(Value(definition.get()));
  Block fetched = builder_.region([&] {
    for (const Dim& symbol : symbols_) {
      const Value size = keep(add_to(region_, [&] { return builder_.size(symbol); }));
      builder_.add_node(op::BindSize{symbol}, {size});
    }
    for_each_use(backward, [&](Value& value) { value = restore(value, keep); });
    return Values();
  });
  backward.nodes.insert(backward.nodes.begin() + static_cast<std::ptrdiff_t>(ready),
                        std::make_move_iterator(fetched.nodes.begin()), std::make_move_iterator(fetched.nodes.end()));
  std::ranges::move(fetched.definitions, std::back_inserter(backward.definitions));
  // A loop's own symbols still have their last values out here, so the backward region needs others.
  rename_sizes(builder_, backward, symbols_);
}

void rename_sizes(Builder& builder, Block& block, const std::vector<Dim>& symbols) {
  if (symbols.empty()) return;
  std::map<std::string, std::string> names;
  for (const Dim& symbol : symbols)
    names[symbol.as_symbol()->name] = builder.new_size("kept_" + symbol.as_symbol()->name, 0).as_symbol()->name;
  const std::function<Dim(const Dim&)> renamed = [&](const Dim& size) {
    return substitute(size, [&](const Atom& symbol) -> std::optional<Dim> {
      const auto found = names.find(symbol.name);
      return Dim::symbol(found != names.end() ? found->second : symbol.name, symbol.low, renamed(symbol.operands[0]));
    });
  };
  change_sizes(block, renamed);
}

}  // namespace ingot::autodiff
