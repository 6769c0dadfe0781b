#include "compiler/ir/builder.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "compiler/ir/known.h"
#include "compiler/ir/last_axis.h"
#include "compiler/ir/primitive.h"
#include "compiler/support/limits.h"
#include "compiler/support/shape_error.h"
#include "compiler/support/unbounded_size.h"

namespace ingot {
namespace {

void check_form(const Node& node) {
  const Primitive& definition = primitive(node.op);
  INGOT_ASSERT(std::all_of(node.inputs.begin(), node.inputs.end(), [](Value input) { return bool(input); }));
  if (node.regions.size() != definition.regions.size()) {
    fail("{} takes {} regions, but has {}", definition.name, definition.regions.size(), node.regions.size());
  }
  for (const std::string_view name : definition.attributes) node.attributes.at(name);
  for (const auto& [name, attribute] : node.attributes.entries()) {
    const bool listed = std::count(definition.attributes.begin(), definition.attributes.end(), name) > 0;
    if (!listed && !(node.op == Op::map && name == "dtype")) fail("{} has no attribute '{}'", definition.name, name);
  }
}

void check_type(const Type& type) {
  if (type.rank() > kLargestRank) fail("a tensor has {} axes, and the limit is {}", type.rank(), kLargestRank);
  Ints least;
  least.reserve(type.shape.size());
  for (const Dim& size : type.shape) {
    if (size.high() < 0) fail_on_shape("the shape {} has a negative size", to_string(type.shape));
    least.push_back(std::max<std::int64_t>(size.low(), 0));
  }
  element_count(least);
}

std::vector<Block> both(Block first, Block second) {
  std::vector<Block> regions(2);
  regions[0] = std::move(first);
  regions[1] = std::move(second);
  return regions;
}

// A name that needs no quotes: "/head/Range" gives head_Range.
std::string plain_name(const std::string& hint) {
  std::string name;
  for (const unsigned char c : hint) {
    if (std::isalnum(c) != 0 || c == '_' || c >= 0x80) {
      name += static_cast<char>(c);
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  return name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "size" + name : name;
}

}  // namespace

Builder::Builder(std::string graph_name, SizeRanges ranges) : ranges_(std::move(ranges)) {
  graph_.name = std::move(graph_name);
  open();
}

Value Builder::define(Type type, const Node* node) {
  note_symbols(type.shape);
  auto& definitions = open_blocks_.back().definitions;
  definitions.push_back(std::make_unique<Definition>(Definition{std::move(type), node, {}, {}, values_made_++}));
  return Value(definitions.back().get());
}

void Builder::note_symbols(const Shape& shape) {
  for (const Dim& size : shape) {
    if (const Atom* symbol = size.as_symbol()) symbol_names_.insert(symbol->name);
  }
}

Value Builder::parameter(const std::string& name, Type type) {
  try {
    check_type(type);
  } catch (const Error& error) {
    rethrow(error, error.at(location_));
  }
  const Value value = define(std::move(type), nullptr);
  open_blocks_.back().parameters.push_back(value);
  label(value, name);
  return value;
}

const Node& Builder::append(Op op, Values inputs, Attributes attributes, std::vector<Block> regions) {
  auto node = std::make_unique<Node>(
      Node{op, std::move(inputs), std::move(attributes), std::move(regions), {}, location_, nodes_made_++});
  std::vector<Type> types;
  try {
    if (nodes_made_ > kMostGraphNodes) throw too_many_nodes();
    check_form(*node);
    types = primitive(op).infer(*node);
    for (const Type& type : types) check_type(type);
  } catch (const Error& error) {
    rethrow(error, error.at(location_));
  }
  for (Type& type : types) {
    type.last_axis = infer_last_axis(*node, node->outputs.size(), type);
    node->outputs.push_back(define(std::move(type), node.get()));
  }
  if (op == Op::bind_size) note_symbols({node->as<op::BindSize>().symbol});
  if (op == Op::require) required_.back().insert(node->as<op::Require>().zero);
  Assumptions assumptions;
  if (auto known = infer_known(*node, assumptions)) {
    for (const auto& [least, most, message] : assumptions) require_less_equal(least, most, message);
    node->output().definition()->known = std::move(known);
  }
  return *open_blocks_.back().nodes.emplace_back(std::move(node));
}

Values Builder::add_node(Op op, Values inputs, Attributes attributes, std::vector<Block> regions) {
  return append(op, std::move(inputs), std::move(attributes), std::move(regions)).outputs;
}

Value Builder::add(Op op, Values inputs, Attributes attributes) {
  return append(op, std::move(inputs), std::move(attributes), {}).output();
}

Block Builder::region(const std::function<Values()>& build) {
  const std::size_t depth = open_blocks_.size();
  open();
  try {
    return close(build());
  } catch (...) {
    open_blocks_.resize(depth);
    required_.resize(depth);
    throw;
  }
}

void Builder::open(Block block) {
  open_blocks_.push_back(std::move(block));
  required_.emplace_back();
}

Block Builder::close(Values results) {
  Block block = std::move(open_blocks_.back());
  open_blocks_.pop_back();
  required_.pop_back();
  block.results = std::move(results);
  return block;
}

void Builder::label(Value value, const std::string& name) {
  if (name.empty()) return;
  if (value.name().empty()) value.definition()->name = name;
  if (open_blocks_.size() == 1) graph_.labels.insert_or_assign(name, value);
}

Graph Builder::finish(Values outputs, std::vector<std::string> output_names) {
  INGOT_ASSERT(open_blocks_.size() == 1 && outputs.size() == output_names.size());
  graph_.body = close(std::move(outputs));
  graph_.output_names = std::move(output_names);
  return std::move(graph_);
}

Dim Builder::input_size(const std::string& name, SizeRange range) {
  if (name.starts_with('\0')) return input_size("_" + name, range);  // Kernels keep such names for their own variables.

  if (const auto found = ranges_.find(name); found != ranges_.end()) {
    if (found->second.low > range.high || found->second.high < range.low) {
      throw Error(option(Option::dim, name) +
                      fmt::format(" is outside the model's own range for it, {}..{}", range.low, range.high),
                  {}, location_);
    }
    range = {std::max(range.low, found->second.low), std::min(range.high, found->second.high)};
  }
  symbol_names_.insert(name);
  return range.low == range.high ? Dim(range.low) : Dim::symbol(name, range.low, range.high);
}

Dim Builder::new_size(const std::string& hint, const std::optional<Dim>& capacity) {
  const std::string stem = plain_name(hint);
  std::string name = stem;
  int& suffix = last_suffixes_.try_emplace(stem, 1).first->second;
  while (!symbol_names_.insert(name).second) name = fmt::format("{}_{}", stem, ++suffix);
  auto range = ranges_.find(name);
  if (range == ranges_.end()) range = ranges_.find(stem);
  if (range != ranges_.end())
    return Dim::symbol(name, 0, capacity ? min(*capacity, range->second.high) : range->second.high);
  if (capacity) return Dim::symbol(name, 0, *capacity);
  const Message cure = "give it a bound: " + option(Option::dim, stem, "0..4096");
  throw UnboundedSize(Error("this makes a tensor whose size depends on data", cure, location_), stem);
}

bool Builder::has_range(const std::string& hint) const { return ranges_.contains(plain_name(hint)); }

Value Builder::constant(Array value) { return add(op::Constant{std::move(value)}); }
Value Builder::scalar(DType dtype, double value) { return constant(Array::scalar(dtype, value)); }

Value Builder::sizes(const Shape& values, const Ints& shape) {
  if (is_static(values)) return constant(Array::from_integers(DType::i64, shape, evaluate(values)));
  return add(op::Sizes{values, shape});
}

Value Builder::iota(DType dtype, const Shape& shape, int axis) { return add(op::Iota{dtype, shape, axis}); }

Dim Builder::to_size(Value scalar, const std::string& hint, const std::optional<Dim>& capacity) {
  if (scalar.known() && scalar.known()->size() == 1) return scalar.known()->front();
  Dim symbol = new_size(hint, capacity);
  add_node(op::BindSize{symbol}, {scalar});
  return symbol;
}

Value Builder::map(Fn function, Values inputs) {
  const auto [shared, is_new] = map_attributes_.try_emplace(function);
  if (is_new) shared->second = op::Map{function}.fields().written();
  return add(Op::map, std::move(inputs), shared->second);
}

Value Builder::cast(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() != DType::string && dtype != DType::string) return add(op::Cast{Fn::cast, dtype}, {x});
  const DType number = dtype == DType::string ? x.dtype() : dtype;
  const Ints is_u64 = {number == DType::u64 ? 1 : 0};
  if (dtype != DType::string)
    return cast(add(holds_reals(number) ? op::Strings{"to_real"} : op::Strings{"to_integer", {}, is_u64}, {x}), dtype);
  if (!holds_reals(number)) return add(op::Strings{"from_integer", {}, is_u64}, {cast(x, DType::i64)});
  return add(op::Strings{"from_real", {}, {0, number != DType::f64 ? 1 : 0}}, {cast(x, DType::f64)});
}

Value Builder::reshape(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const Dim from = element_count(x.shape()), to = element_count(shape);
  if (from != to) {
    require_equal(
        from, to,
        fmt::format("cannot reshape {} to {}: the element counts differ", to_string(x.type()), to_string(shape)));
  }
  return add(op::Reshape{shape}, {x});
}

Value Builder::transpose(Value x, const Ints& axes) {
  return axes == identity_permutation(x.rank()) ? x : add(op::Transpose{axes}, {x});
}

Value Builder::broadcast(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  for (std::size_t axis = 0; axis < shape.size() && shape.size() == x.shape().size(); ++axis) {
    const Dim& size = x.shape()[axis];
    if (size == 1 || size == shape[axis] || (size.is_constant() && shape[axis].is_constant())) continue;
    // Zero where the size is 1 or the target. A product would say the same, but could overflow.
    const auto distance = [&](const Dim& other) { return max(size - other, other - size); };
    require_zero(min(distance(1), distance(shape[axis])),
                 fmt::format("cannot broadcast {} to {}", to_string(x.type()), to_string(shape)));
  }
  return add(op::Broadcast{shape}, {x});
}

Value Builder::slice(Value x, const Shape& starts, const Shape& shape, const Ints& steps) {
  return add(op::Slice{starts, shape, steps}, {x});
}

Value Builder::reduce(Fn function, Value x, const Ints& axes) { return add(op::Reduce{function, axes}, {x}); }

Values Builder::if_else(Value condition, Block then_block, Block else_block) {
  std::set<std::string> local;
  for (const Block* block : {&then_block, &else_block}) {
    for (const auto& node : block->nodes) {
      for (const Dim& symbol : symbols_bound_by(*node)) local.insert(symbol.as_symbol()->name);
    }
  }
  const auto outside = [&](const Dim& size) {
    return upper_bound(size, [&](const Atom& symbol) { return local.contains(symbol.name); });
  };
  // Axes that differ in the same way share a symbol, so that results which matched in each branch still do.
  std::vector<std::array<Dim, 3>> joined;
  const auto join = [&](const Dim& a, const Dim& b, const std::string& hint) {
    if (a == b && outside(a) == a) return a;
    for (const auto& [left, right, symbol] : joined) {
      if (left == a && right == b) return symbol;
    }
    return joined.emplace_back(std::array{a, b, new_size(hint, max(outside(a), outside(b)))})[2];
  };
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < std::min(then_block.results.size(), else_block.results.size()); ++i) {
    const Value a = then_block.results[i], b = else_block.results[i];
    Shape& shape = shapes.emplace_back(a.shape());
    for (int axis = 0; axis < a.rank() && a.rank() == b.rank(); ++axis) {
      shape[axis] =
          join(a.shape()[axis], b.shape()[axis], fmt::format("{}_{}", a.name().empty() ? "branch" : a.name(), axis));
    }
  }
  return add_node(op::If{shapes}, {condition}, both(std::move(then_block), std::move(else_block)));
}

Values Builder::while_loop(Values initial, Block condition, Block body) {
  return add_node(Op::while_, std::move(initial), {}, both(std::move(condition), std::move(body)));
}

void Builder::require_zero(const Dim& zero, const std::string& message) {
  if (provably_less_equal(zero, 0) && provably_less_equal(0, zero)) return;
  if (provably_different(zero, 0)) throw ShapeError(message, {}, location_);
  if (!is_required(zero)) add_node(op::Require{zero, message});
}

bool Builder::is_required(const Dim& zero) const {
  return std::ranges::any_of(required_,
                             [&](const auto& known) { return known.contains(zero) || known.contains(-zero); });
}

bool Builder::is_less_equal(const Dim& a, const Dim& b) const {
  return provably_less_equal(a, b) || is_required(max(a - b, 0));
}

void Builder::require_equal(const Dim& a, const Dim& b, const std::string& message) { require_zero(a - b, message); }

void Builder::require_less_equal(const Dim& a, const Dim& b, const std::string& message) {
  if (!provably_less_equal(a, b)) require_zero(max(a - b, 0), message);
}

}  // namespace ingot
