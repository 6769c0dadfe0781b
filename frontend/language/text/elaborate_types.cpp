// Declared types: checking values against them, and the names and bounds that their axes bring in.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/movement.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {

using Kind = Expression::Kind;
namespace {

// A size with a provisional bound takes this one, if it is no larger than `size`.
void offer_bound(Context& context, const Dim& size, const std::optional<Dim>& high) {
  if (!high) return;
  for (const Dim& symbol : symbols_of(size)) {
    if (!is_provisional(*symbol.as_symbol()) || !provably_less_equal(symbol, size)) continue;
    const Dim bound = upper_bound(*high, [&](const Atom& other) { return !context.input_sizes.contains(other.name); });
    const auto [entry, is_new] = context.declared_sizes.bounds.emplace(symbol.as_symbol()->name, bound);
    if (!is_new) entry->second = max(entry->second, bound);
  }
}

Value with_named_size(Context& context, Value x, int axis, AxisName declared, const std::string& what, bool is_result) {
  const std::string& name = declared.name;
  const auto depends_on_data = [&](const Dim& size) {
    const std::vector<Dim> symbols = symbols_of(size);
    return std::any_of(symbols.begin(), symbols.end(),
                       [&](const Dim& symbol) { return !context.input_sizes.contains(symbol.as_symbol()->name); });
  };
  // With bounds, a name that no input gave stands for the size at hand, which a loop may have changed since.
  const std::optional<Dim> earlier = name.empty() ? std::nullopt : named_size(context, name);

  const bool is_new = !earlier || (declared.high && !context.frame->fixed_sizes.contains(name));
  if (!is_new && *earlier != x.shape()[axis]) {
    x = ops::with_size(context.builder, x, axis, *earlier, fmt::format("{} does not have its declared shape", what));
  }

  Dim size = x.shape()[axis];
  const auto range = context.reading.options.ranges.find(name);
  if (is_new && depends_on_data(size) && range != context.reading.options.ranges.end()) {
    declared.high = min(declared.high.value_or(kLargestSize), range->second.high);
  }
  const bool names_output =
      is_result && context.frame->caller == nullptr && !name.empty() && !context.input_sizes.contains(name);
  offer_bound(context, size, declared.high);
  const Atom* symbol = size.as_symbol();
  const bool fits = !declared.high || provably_less_equal(size, *declared.high);
  const bool has_other_name = symbol != nullptr && context.declared_sizes.names.contains(symbol->name) &&
                              context.declared_sizes.names[symbol->name] != name;
  if (is_new && depends_on_data(size) && (!fits || (names_output && (symbol == nullptr || has_other_name)))) {
    // A symbol of its own carries the tighter bound, so that what follows is planned for no more than that.
    const Dim capacity =
        upper_bound(size, [&](const Atom& other) { return !context.input_sizes.contains(other.name); });
    const Dim own = context.builder.new_size(name, min(capacity, declared.high.value_or(capacity)));
    context.builder.add_node(op::BindSize{own}, {context.builder.size(size)});
    Shape shape = x.shape();
    shape[axis] = size = own;
    x = context.builder.add(op::Reshape{shape}, {x});
    symbol = size.as_symbol();
  } else if (!fits) {
    context.builder.require_less_equal(size, *declared.high,
                                       fmt::format("axis {} of {} is {}, above its declared bound of {}", axis, what,
                                                   to_string(size), to_string(*declared.high)));
  }
  if (declared.low) {
    context.builder.require_less_equal(*declared.low, size,
                                       fmt::format("axis {} of {} is {}, below its declared bound of {}", axis, what,
                                                   to_string(size), to_string(*declared.low)));
  }
  if (names_output && symbol != nullptr && depends_on_data(size))
    context.declared_sizes.names.emplace(symbol->name, name);
  if (name.empty()) return x;
  context.frame->scope.set(size_key(name), Operand::of_size(size));
  if (is_result) context.frame->fixed_sizes.insert(name);
  return x;
}

}  // namespace

// What a name means in a type, if it means anything yet.
std::optional<Dim> named_size(Context& context, const std::string& name) {
  if (const Operand* size = context.frame->scope.find(size_key(name))) return size->size;
  if (const Operand* value = context.frame->scope.find(name)) return value->known_size();
  const auto constant = context.frame->unit.constants.find(name);
  return constant == context.frame->unit.constants.end() ? std::nullopt : constant->second.known_size();
}

Dim size_of_axis(Context& context, const Expression& axis) {
  const Location outer = context.builder.location();
  const Override in_type(context.in_type, true);
  const Operand operand = evaluate(context, axis);
  context.builder.set_location(outer);
  const std::optional<Dim> size = operand.known_size();
  if (!size) {
    context.refuse(axis.position, fmt::format("a dimension cannot be {}", describe(operand)),
                   "it is a whole number, a name, an expression of those, or ?");
  }
  return *size;
}

std::optional<AxisName> axis_name(Context& context, const Expression& axis) {
  const auto can_name = [&](const Expression& part) {
    return part.kind == Kind::open_size ||
           (part.kind == Kind::name && !context.frame->unit.constants.contains(part.text));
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
      context.refuse(axis.position, "these are not bounds on a named size", "write n <= 64, 1 <= n, or 1 <= n <= 64");
    }
    bound = size_of_axis(context, term(subject_first ? i : i - 1)) + (symbol.size() == 2 ? 0 : upper ? -1 : 1);
  }
  return result;
}

// An axis of a primitive that gives symbols their values. There a new name, or one with bounds, is a new symbol.
Dim introduce_size(Context& context, const Expression& axis) {
  const std::optional<AxisName> declared = axis_name(context, axis);
  if (!declared) return size_of_axis(context, axis);
  if (const std::optional<Dim> known = named_size(context, declared->name); known && axis.kind == Kind::name)
    return *known;
  const Dim made = context.builder.new_size(declared->name, declared->high);
  const Atom& symbol = *made.as_symbol();
  const std::int64_t low = std::max<std::int64_t>(declared->low.value_or(0).low(), 0);
  if (low > made.high()) context.refuse(axis.position, fmt::format("no size meets the bounds on '{}'", declared->name));
  Dim size = Dim::symbol(symbol.name, low, symbol.operands[0]);
  if (declared->name.empty()) return size;
  context.frame->scope.set(size_key(declared->name), Operand::of_size(size));
  if (context.frame->scope.find(declared->name) != nullptr) context.frame->shadowed_sizes.insert(declared->name);
  return size;
}

// With a type at hand, a list of numbers goes straight into an array.
Operand evaluate_as(Context& context, const Expression& expression, const std::optional<TypeSyntax>& type) {
  if (type && expression.kind == Kind::list) {
    if (std::optional<Array> array = literal_array(context.frame->unit.source, expression, type->dtype)) {
      if (array->rank() != type->shape.size() && (array->rank() == 1 || array->size() == 0)) {
        const Shape shape = mapped(type->shape, [&](const Expression& axis) { return size_of_axis(context, axis); });
        if (is_static(shape) && element_count(shape) == Dim(array->size()))
          array = array->reshaped(ingot::evaluate(shape));
      }
      return Operand::of(*std::move(array));
    }
  }
  return evaluate(context, expression);
}

// One literal fills the declared shape.
Value with_dtype_and_rank(Context& context, const Operand& operand, const Target& target, const std::string& what) {
  const TypeSyntax& type = *target.type;
  if (operand.kind == Operand::Kind::number || operand.kind == Operand::Kind::string) {
    const Shape shape = mapped(type.shape, [&](const Expression& axis) { return size_of_axis(context, axis); });
    if (is_static(shape) && operand.kind == Operand::Kind::number)
      return context.builder.constant(filled_array(operand.number, type.dtype, ingot::evaluate(shape)));
    return ops::full(context.builder, shape, tensor(context, operand, type.dtype));
  }
  adapt(operand, type.dtype);
  const Value x = tensor(context, operand, type.dtype);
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
Value with_declared_sizes(Context& context, Value x, const TypeSyntax& type, const std::string& what, bool is_result) {
  for (const bool named_axes : {true, false}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      const std::optional<AxisName> declared = axis_name(context, type.shape[axis]);
      if (declared.has_value() != named_axes) continue;
      if (declared) {
        x = with_named_size(context, x, axis, *declared, what, is_result);
      } else if (const Dim size = size_of_axis(context, type.shape[axis]); size != x.shape()[axis]) {
        x = ops::with_size(context.builder, x, axis, size, fmt::format("{} does not have its declared shape", what));
      }
    }
  }
  return x;
}

// An output's bounds also hold for what a branch assigns to it, whose own symbols the result no longer shows.
void offer_bounds(Context& context, const Operand& operand, const TypeSyntax& type) {
  if (operand.kind != Operand::Kind::tensor || operand.rank() != type.shape.size()) return;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const Dim& size = operand.tensor.shape()[axis];
    const std::vector<Dim> symbols = symbols_of(size);
    const auto waits = [](const Dim& symbol) { return is_provisional(*symbol.as_symbol()); };
    if (std::none_of(symbols.begin(), symbols.end(), waits)) continue;
    if (const std::optional<AxisName> declared = axis_name(context, type.shape[axis]))
      offer_bound(context, size, declared->high);
  }
}

}  // namespace ingot::text
