// Declared types: checking values against them, and the names and bounds that their axes bring in.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/movement.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {

using Kind = Expression::Kind;

// What a name means in a type, if it means anything yet.
std::optional<Dim> Elaborator::named_size(const std::string& name) const {
  if (const Operand* size = frame_->scope.find(size_key(name))) return size->size;
  if (const Operand* value = frame_->scope.find(name)) return value->known_size();
  const auto constant = frame_->unit.constants.find(name);
  return constant == frame_->unit.constants.end() ? std::nullopt : constant->second.known_size();
}

Dim Elaborator::size_of_axis(const Expression& axis) {
  const Location outer = builder_.location();
  const Override in_type(in_type_, true);
  const Operand operand = evaluate(axis);
  builder_.set_location(outer);
  const std::optional<Dim> size = operand.known_size();
  if (!size) {
    refuse(axis.position, fmt::format("a dimension cannot be {}", describe(operand)),
           "it is a whole number, a name, an expression of those, or ?");
  }
  return *size;
}

std::optional<AxisName> Elaborator::axis_name(const Expression& axis) {
  const auto can_name = [&](const Expression& part) {
    return part.kind == Kind::open_size || (part.kind == Kind::name && !frame_->unit.constants.contains(part.text));
  };
  if (axis.kind != Kind::comparison) return can_name(axis) ? std::optional(AxisName{axis.text}) : std::nullopt;

  const std::vector<Expression>& parts = axis.operands;
  const auto term = [&](std::size_t i) -> const Expression& { return i == 0 ? parts[0] : parts[i].operands[0]; };
  const std::size_t subject = parts.size() == 2 && can_name(term(0)) ? 0 : 1;
  AxisName result{term(subject).text};
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const std::string& symbol = parts[i].text;
    const bool subject_first = i > subject;
    const bool upper = (symbol[0] == '<') == subject_first;
    std::optional<Dim>& bound = upper ? result.high : result.low;
    if (parts.size() > 3 || !can_name(term(subject)) || (symbol[0] != '<' && symbol[0] != '>') || bound) {
      refuse(axis.position, "these are not bounds on a named size", "write n <= 64, 1 <= n, or 1 <= n <= 64");
    }
    bound = size_of_axis(term(subject_first ? i : i - 1)) + (symbol.size() == 2 ? 0 : upper ? -1 : 1);
  }
  return result;
}

// An axis of a primitive that gives symbols their values. There a new name, or one with bounds, is a new symbol.
Dim Elaborator::introduce_size(const Expression& axis) {
  const std::optional<AxisName> declared = axis_name(axis);
  if (!declared) return size_of_axis(axis);
  if (const std::optional<Dim> known = named_size(declared->name); known && axis.kind == Kind::name) return *known;
  const Dim made = builder_.new_size(declared->name, declared->high);
  const Atom& symbol = *made.as_symbol();
  const std::int64_t low = std::max<std::int64_t>(declared->low.value_or(0).low(), 0);
  if (low > made.high()) refuse(axis.position, fmt::format("no size meets the bounds on '{}'", declared->name));
  Dim size = Dim::symbol(symbol.name, low, symbol.operands[0]);
  if (declared->name.empty()) return size;
  frame_->scope.set(size_key(declared->name), Operand::of_size(size));
  if (frame_->scope.find(declared->name) != nullptr) frame_->shadowed_sizes.insert(declared->name);
  return size;
}

// With a type at hand, a list of numbers goes straight into an array.
Operand Elaborator::evaluate_as(const Expression& expression, const std::optional<TypeSyntax>& type) {
  if (type && expression.kind == Kind::list) {
    if (std::optional<Array> array = literal_array(frame_->unit.source, expression, type->dtype)) {
      if (array->rank() != type->shape.size() && (array->rank() == 1 || array->size() == 0)) {
        Shape shape;
        for (const Expression& axis : type->shape) shape.push_back(size_of_axis(axis));
        if (is_static(shape) && element_count(shape) == Dim(array->size()))
          array = array->reshaped(ingot::evaluate(shape));
      }
      return Operand::of(*std::move(array));
    }
  }
  return evaluate(expression);
}

// One number fills the declared shape.
Value Elaborator::with_dtype_and_rank(const Operand& operand, const Target& target, const std::string& what) {
  const TypeSyntax& type = *target.type;
  if (operand.kind == Operand::Kind::number) {
    Shape shape;
    for (const Expression& axis : type.shape) shape.push_back(size_of_axis(axis));
    if (is_static(shape)) return builder_.constant(filled_array(operand.number, type.dtype, ingot::evaluate(shape)));
    return ops::full(builder_, shape, tensor(operand, type.dtype));
  }
  adapt(operand, type.dtype);
  const Value x = tensor(operand, type.dtype);
  if (x.dtype() != type.dtype) {
    throw Mistake(fmt::format("{} is declared {}, but its value is {}", what, name_of(type.dtype), to_string(x.type())),
                  fmt::format("cast the value, as in {}(x), or change the declaration", name_of(type.dtype)));
  }
  if (x.rank() != type.shape.size()) {
    throw ShapeError(
        fmt::format("{} is declared with {} axes, but its value is {}", what, type.shape.size(), to_string(x.type())),
        "reshape the value, or change the declaration");
  }
  return x;
}

// `is_result` is set for a graph's outputs, where a new name is that of a size that depends on data.
Value Elaborator::with_declared_sizes(Value x, const TypeSyntax& type, const std::string& what, bool is_result) {
  for (const bool named_axes : {true, false}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      const std::optional<AxisName> declared = axis_name(type.shape[axis]);
      if (declared.has_value() != named_axes) continue;
      if (declared) {
        x = with_named_size(x, axis, *declared, what, is_result);
      } else if (const Dim size = size_of_axis(type.shape[axis]); size != x.shape()[axis]) {
        x = ops::with_size(builder_, x, axis, size, fmt::format("{} does not have its declared shape", what));
      }
    }
  }
  return x;
}

// A size with a provisional bound takes this one, if it is no larger than `size`.
void Elaborator::offer_bound(const Dim& size, const std::optional<Dim>& high) {
  if (!high) return;
  for (const Dim& symbol : symbols_of(size)) {
    if (!is_provisional(*symbol.as_symbol()) || !provably_less_equal(symbol, size)) continue;
    const Dim bound = upper_bound(*high, [&](const Atom& other) { return !input_sizes_.contains(other.name); });
    const auto [entry, is_new] = declared_sizes_.bounds.emplace(symbol.as_symbol()->name, bound);
    if (!is_new) entry->second = max(entry->second, bound);
  }
}

// An output's bounds also hold for what a branch assigns to it, whose own symbols the result no longer shows.
void Elaborator::offer_bounds(const Operand& operand, const TypeSyntax& type) {
  if (operand.kind != Operand::Kind::tensor || operand.rank() != type.shape.size()) return;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const Dim& size = operand.tensor.shape()[axis];
    const std::vector<Dim> symbols = symbols_of(size);
    const auto waits = [](const Dim& symbol) { return is_provisional(*symbol.as_symbol()); };
    if (std::none_of(symbols.begin(), symbols.end(), waits)) continue;
    if (const std::optional<AxisName> declared = axis_name(type.shape[axis])) offer_bound(size, declared->high);
  }
}

Value Elaborator::with_named_size(Value x, int axis, AxisName declared, const std::string& what, bool is_result) {
  const std::string& name = declared.name;
  const auto depends_on_data = [&](const Dim& size) {
    const std::vector<Dim> symbols = symbols_of(size);
    return std::any_of(symbols.begin(), symbols.end(),
                       [&](const Dim& symbol) { return !input_sizes_.contains(symbol.as_symbol()->name); });
  };
  // With bounds, a name that no input gave stands for the size at hand, which a loop may have changed since.
  const std::optional<Dim> earlier = name.empty() ? std::nullopt : named_size(name);

  const bool is_new = !earlier || (declared.high && !frame_->fixed_sizes.contains(name));
  if (!is_new && *earlier != x.shape()[axis]) {
    x = ops::with_size(builder_, x, axis, *earlier, fmt::format("{} does not have its declared shape", what));
  }

  Dim size = x.shape()[axis];
  const auto range = reading_.options.ranges.find(name);
  if (is_new && depends_on_data(size) && range != reading_.options.ranges.end()) {
    declared.high = min(declared.high.value_or(kLargestSize), range->second.high);
  }
  const bool names_output = is_result && frame_->caller == nullptr && !name.empty() && !input_sizes_.contains(name);
  offer_bound(size, declared.high);
  const Atom* symbol = size.as_symbol();
  const bool fits = !declared.high || provably_less_equal(size, *declared.high);
  const bool has_other_name =
      symbol != nullptr && declared_sizes_.names.contains(symbol->name) && declared_sizes_.names[symbol->name] != name;
  if (is_new && depends_on_data(size) && (!fits || (names_output && (symbol == nullptr || has_other_name)))) {
    // A symbol of its own carries the tighter bound, so that what follows is planned for no more than that.
    const Dim capacity = upper_bound(size, [&](const Atom& other) { return !input_sizes_.contains(other.name); });
    const Dim own = builder_.new_size(name, min(capacity, declared.high.value_or(capacity)));
    builder_.add_node(Op::bind_size, {builder_.size(size)}, {{"symbol", own}});
    Shape shape = x.shape();
    shape[axis] = size = own;
    x = builder_.add(Op::reshape, {x}, {{"shape", shape}});
    symbol = size.as_symbol();
  } else if (!fits) {
    builder_.require_less_equal(size, *declared.high,
                                fmt::format("axis {} of {} is {}, above its declared bound of {}", axis, what,
                                            to_string(size), to_string(*declared.high)));
  }
  if (declared.low) {
    builder_.require_less_equal(*declared.low, size,
                                fmt::format("axis {} of {} is {}, below its declared bound of {}", axis, what,
                                            to_string(size), to_string(*declared.low)));
  }
  if (names_output && symbol != nullptr && depends_on_data(size)) declared_sizes_.names.emplace(symbol->name, name);
  if (name.empty()) return x;
  frame_->scope.set(size_key(name), Operand::of_size(size));
  if (is_result) frame_->fixed_sizes.insert(name);
  return x;
}

}  // namespace ingot::text
