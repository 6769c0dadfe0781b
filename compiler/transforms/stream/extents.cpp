#include "compiler/transforms/stream/extents.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/rewrite.h"
#include "compiler/primitives/backward.h"

namespace ingot::stream {
namespace {

const std::string& units_name() {
  static const std::string name = "<units of the signal>";
  return name;
}

constexpr std::int64_t kLongestUnit = std::int64_t{1} << 16;

// How many times longer a unit must be for the innermost divisions in the size to come out whole.
std::int64_t missing_factor(const Dim& size, std::set<const Atom*>& seen) {
  std::int64_t factor = 1;
  for (const Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol || !mentions(*atom, units_name()) || !seen.insert(atom.get()).second)
        continue;
      const Dim &a = atom->operands[0], &b = atom->operands[1];
      const std::optional<Dim> rate = linear_coefficient(a, units_name());
      const bool divides = atom->kind == Atom::Kind::floor_divide && b.is_constant() && rate && rate->is_constant();
      factor = std::lcm(factor, divides ? b.value() / std::gcd(b.value(), rate->value())
                                        : std::lcm(missing_factor(a, seen), missing_factor(b, seen)));
      if (factor > kLongestUnit) return factor;
    }
  }
  return factor;
}

std::optional<int> follow_reshape(const Shape& from, const Shape& to, int axis) {
  const auto before = [](const Shape& shape, int end) {
    return element_count(Shape(shape.begin(), shape.begin() + end));
  };
  for (int other = 0; other < std::ssize(to); ++other) {
    if (to[other] == from[axis] && before(to, other) == before(from, axis)) return other;
  }
  return std::nullopt;
}

std::optional<int> follow_lookup(const Node& node, std::size_t input, int axis) {
  const bool gathers = node.op == Op::gather;
  const int first = static_cast<int>(node.axis()), indices = static_cast<int>(node.inputs.size()) - (gathers ? 1 : 2),
            rank = node.inputs.back().rank();
  if (input > (gathers ? 0 : 1)) return gathers ? std::optional(first + axis) : std::nullopt;
  if (axis < first) return axis;
  if (input == 1) return axis >= first + rank ? std::optional(axis - rank + indices) : std::nullopt;
  return axis >= first + indices ? std::optional(gathers ? axis - indices + rank : axis) : std::nullopt;
}

// For a node that leaves its axes where they are.
bool mixes_steps(const Node& node, std::size_t input, int axis) {
  const int rank = node.inputs[input].rank();
  switch (node.op) {
    case Op::map:
    case Op::broadcast:
      return false;
    case Op::slice:
      return node.as<op::Slice>().starts[axis] != 0 || node.as<op::Slice>().steps[axis] != 1;
    case Op::pad:
      return node.as<op::Pad>().before[axis] != 0 || node.as<op::Pad>().after[axis] != 0;
    case Op::concat:
    case Op::cumulative:
    case Op::sort:
      return node.axis() == axis;
    case Op::reduce:
      return std::ranges::count(node.as<op::Reduce>().axes, axis) > 0;
    case Op::window: {
      const auto pool = node.as<op::Window>();
      return pool.window[axis] != 1 || pool.strides[axis] != 1 || pool.before[axis] != 0 || pool.after[axis] != 0;
    }
    case Op::fourier:
      return axis >= rank - (node.as<op::Fourier>().real && !node.as<op::Fourier>().inverse ? 1 : 2);
    case Op::solve:
      return axis >= rank - (input == 0 ? 2 : 1) || axis == rank - 2;
    case Op::cholesky:
      return axis >= rank - 2;
    case Op::conv:
      return input != 0 || axis != 0;
    default:
      return true;
  }
}

}  // namespace

bool is_timed(const Dim& size) { return mentions(size, units_name()); }

bool is_timed(const Attributes& attributes) {
  bool found = false;
  for (const auto& entry : attributes.entries())
    for_each_dim(entry.second, [&](const Dim& size) { found = found || is_timed(size); });
  return found;
}

Ints time_axes(Value value) {
  Ints axes = identity_permutation(value.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return !is_timed(value.shape()[axis]); });
  return axes;
}

Extent extent_of(const Dim& size) {
  const std::optional<Dim> rate = linear_coefficient(size, units_name());
  const Dim offset = substitute(size, units_name(), 0);
  if (!rate || !rate->is_constant() || rate->value() < 0 || !offset.is_constant())
    refuse("it has a size that does not grow in step with the signal");
  return {rate->value(), offset.value()};
}

std::int64_t fixed_number(const Dim& size) {
  if (is_timed(size)) refuse("where it reads depends on the length of the whole signal");
  if (!size.is_constant())
    refuse(fmt::format("it depends on the open size {}", to_string(size)), "fix that with " + option(Option::dim));
  return size.value();
}

Sizes with_units(std::int64_t units) { return {{units_name(), units}}; }

std::int64_t measure_in_units(Graph& graph, const std::string& size) {
  const Dim units = Dim::symbol(units_name(), kFewestUnits, 2 * kFewestUnits);
  for (std::int64_t unit = 1; unit <= kLongestUnit;) {
    Graph trial = clone(graph);
    std::int64_t factor = 1;
    change_sizes(trial.body, [&](const Dim& old_size) {
      Dim changed = substitute(old_size, size, units * unit);
      std::set<const Atom*> seen;
      if (factor <= kLongestUnit) factor = std::lcm(factor, missing_factor(changed, seen));
      return changed;
    });
    if (factor == 1) {
      graph = std::move(trial);
      return unit;
    }
    unit *= factor;
  }
  throw Error(fmt::format("cannot stream the model: its strides need blocks of more than {}", kLongestUnit));
}

void refuse(const std::string& reason, const Message& hint, const Location& location) {
  throw Error("cannot stream this: " + reason, hint, location);
}

std::optional<int> follow_axis(const Node& node, std::size_t input, int axis) {
  const Value x = node.inputs[input], y = node.output();
  std::optional<int> found;
  if (node.op == Op::transpose) {
    found = inverse_permutation(node.as<op::Transpose>().axes)[axis];
  } else if (node.op == Op::reshape) {
    found = follow_reshape(x.shape(), y.shape(), axis);
  } else if (node.op == Op::dot) {
    if (axis != x.rank() - (input == 0 ? 1 : 2)) found = axis + y.rank() - x.rank();
  } else if (node.op == Op::gather || node.op == Op::scatter) {
    found = follow_lookup(node, input, axis);
  } else if (!mixes_steps(node, input, axis)) {
    found = axis;
  }
  return found && extent_of(y.shape()[*found]).rate == extent_of(x.shape()[axis]).rate ? found : std::nullopt;
}

bool is_local(const Node& node) {
  Ints made = time_axes(node.output());
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    for (const std::int64_t axis : time_axes(node.inputs[i])) {
      const std::optional<int> followed = follow_axis(node, i, static_cast<int>(axis));
      if (!followed) return false;
      std::erase(made, *followed);
    }
  }
  if (node.op == Op::slice &&
      std::ranges::any_of(node.as<op::Slice>().starts, [](const Dim& at) { return is_timed(at); }))
    return false;
  if (node.op == Op::reshape && time_axes(node.inputs[0]).empty()) return made.size() == 1;
  return made.empty() || node.op == Op::iota || node.op == Op::broadcast || node.op == Op::slice;
}

bool reads_table(const Node& node) {
  if (node.op == Op::reshape) return time_axes(node.inputs[0]).empty() && !time_axes(node.output()).empty();
  const auto is_looked_up = [&](std::int64_t axis) {
    return node.inputs[0].shape()[axis] != 1 && !is_timed(node.inputs[0].shape()[axis]);
  };
  return (node.op == Op::slice || node.op == Op::broadcast) &&
         std::ranges::any_of(time_axes(node.output()), is_looked_up);
}

Value rebuild(Builder& builder, const Node& node, const Values& inputs, const Shape& shape) {
  if (node.op == Op::reshape) return backward::reshaped(builder, inputs[0], shape);
  if (node.op == Op::broadcast) return backward::stretched(builder, inputs[0], shape);
  Attributes attributes = node.attributes;
  if (node.op == Op::slice) attributes.set("shape", shape);
  return backward::reshaped(builder, builder.add(node.op, inputs, attributes), shape);
}

}  // namespace ingot::stream
