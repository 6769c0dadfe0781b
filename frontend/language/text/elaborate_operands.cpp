// Operands as the tensors, conditions and attributes that nodes take.
#include <unordered_set>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/sizes.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {
namespace {

// The elements as nested lists of that shape.
Attribute nest(const Ints& shape, const std::function<Attribute(std::int64_t)>& element, std::size_t axis = 0,
               std::int64_t index = 0) {
  constexpr std::int64_t kLongestAttribute = 1 << 20;
  if (axis == shape.size()) return element(index);
  if (shape[axis] > kLongestAttribute || element_count(shape) > kLongestAttribute) {
    fail("a tensor of shape {} is too large to be an attribute", ingot::to_string(shape));
  }
  Attribute::List items;
  for (std::int64_t i = 0; i < shape[axis]; ++i)
    items.push_back(nest(shape, element, axis + 1, index * shape[axis] + i));
  return items;
}

Attribute array_attribute(const Array& array) {
  return nest(array.shape(), [&](std::int64_t index) -> Attribute {
    if (array.dtype() == DType::boolean) return array.integer(index) != 0;
    if (holds_reals(array.dtype())) return array.real(index);
    return array.integer(index);
  });
}

// The values that `start` is computed from without passing through a region.
std::unordered_set<Value> ancestors(Value start) {
  std::unordered_set<Value> seen{start};
  for (Values pending{start}; !pending.empty();) {
    const Node* node = pending.back().node();
    pending.pop_back();
    if (node == nullptr) continue;
    for (const Value input : node->inputs) {
      if (seen.insert(input).second) pending.push_back(input);
    }
  }
  return seen;
}

// A value that is used as a size twice must give the same symbols, or the results would not be known to match.
Attribute run_time_sizes(Context& context, Value x, const std::string& name, const std::optional<Dim>& capacity) {
  const Ints shape = ingot::evaluate(x.shape());
  return nest(shape, [&](std::int64_t index) -> Attribute {
    const std::string key = fmt::format("{}sized {} {}", kHiddenMark, static_cast<const void*>(x.definition()), index);
    if (const Operand* earlier = context.frame->scope.find(key)) return earlier->size;
    Value element = x;
    if (!shape.empty()) element = context.builder.slice(ops::flatten(context.builder, x), {index}, {1}, {1});
    const std::optional<Interval> interval = interval_of(element, context.counters);
    const Dim size =
        ops::to_size(context.builder, context.builder.cast(context.builder.reshape(element, {}), DType::i64), name,
                     interval ? max(interval->high, 0) : capacity);
    context.frame->scope.set(key, Operand::of_size(size));
    return size;
  });
}

// Names the input that the operand depends on, if fixing one would help.
[[noreturn]] void needs_known_value(Context& context, const Operand& operand, const std::string& name) {
  const std::string message = fmt::format("'{}' must be known when compiling", name);
  const bool is_tensor = operand.kind == Operand::Kind::tensor;
  Shape sizes = {operand.size};
  if (is_tensor) sizes = operand.tensor.known().value_or(Shape());
  const std::unordered_set<Value> sources =
      is_tensor && sizes.empty() ? ancestors(operand.tensor) : decltype(sources)();
  for (const Value input : context.inputs) {
    if (input.node() != nullptr) continue;
    const auto needs = [&](const Message& hint, NeedsInput::Need need) {
      return NeedsInput(
          Error(fmt::format("{}, but depends on input '{}'", message, input.name()), hint, context.builder.location()),
          input.name(), need);
    };
    // A tensor of reals is data, which nobody wants built in.
    if (sources.contains(input) && (input.rank() == 0 || (input.rank() == 1 && !is_float(input.dtype())))) {
      throw needs("fix its value with " + option(Option::bind, input.name(), "VALUE"), NeedsInput::Need::value);
    }
    for (const Dim& axis : input.shape()) {
      for (const Dim& size : sizes) {
        if (axis.as_symbol() == nullptr || !mentions(size, axis.as_symbol()->name)) continue;
        throw needs("fix its shape with " + option(Option::shape, input.name(), "SIZES"), NeedsInput::Need::shape);
      }
    }
  }
  throw Mistake(fmt::format("{}, but this {} is computed at run time", message, describe(operand)),
                "use a literal or a constant");
}

}  // namespace

Value tensor(Context& context, const Operand& operand, std::optional<DType> literal_dtype) {
  if (operand.kind == Operand::Kind::tensor) return operand.tensor;
  if (operand.kind == Operand::Kind::array) return context.builder.constant(*operand.array);
  if (operand.kind == Operand::Kind::size) return context.builder.size(operand.size);
  if (!operand.is_numeric()) {
    throw Mistake(
        fmt::format("expected a tensor, but found {}", describe(operand)),
        operand.kind == Operand::Kind::results && !operand.items.empty() ? "give each a name, as in a, b = f(x)" : "");
  }
  if (operand.kind == Operand::Kind::results) return tensor(context, operand.items[0]);
  if (operand.is_literal()) {
    return context.builder.constant(literal_array(operand, literal_dtype ? *literal_dtype : operand.suggested_dtype()));
  }
  const DType dtype = operand.suggested_dtype();
  Shape sizes;
  for (const Operand& item : operand.items) {
    if (const std::optional<Dim> size = item.known_size()) sizes.push_back(*size);
  }
  if (dtype == DType::i64 && sizes.size() == operand.items.size()) {
    return context.builder.sizes(sizes, {static_cast<std::int64_t>(sizes.size())});
  }
  const Values rows = mapped(operand.items, [&](const Operand& item) { return tensor(context, item, dtype); });
  return ops::stack(context.builder, rows, 0);
}

// A literal flag if it is known when compiling, and otherwise a bool scalar.
Operand condition(Context& context, const Expression& expression) {
  Operand operand = evaluate(context, expression);
  context.move_to(expression.position);
  if (!operand.is_numeric() || operand.is_list()) {
    throw Mistake(fmt::format("a condition must be one bool, not {}", describe(operand)));
  }
  if (operand.suggested_dtype() != DType::boolean) operand = binary(context, "!=", operand, Operand::of(Number()));
  if (const std::optional<bool> flag = operand.known_flag()) return Operand::of_flag(*flag);
  const Value value = tensor(context, operand);
  if (element_count(value.shape()) != Dim(1)) {
    throw Error(fmt::format("a condition must be one bool, not {}", to_string(value.type())),
                "reduce it with any() or all(), or choose element by element with where()");
  }
  if (const std::optional<Array> known = evaluate_constant(value)) return Operand::of_flag(known->integer(0) != 0);
  return Operand::of(context.builder.reshape(value, {}));
}

// `name` is what the user calls the argument. `capacity` bounds a size that is only known at run time.
Attribute attribute(Context& context, const Operand& operand, Parameter::Kind kind, const std::string& name,
                    const std::optional<Dim>& capacity) {
  using Wanted = Parameter::Kind;
  const bool takes_sizes = kind == Wanted::size || kind == Wanted::sizes || kind == Wanted::size_lists;
  if (operand.kind == Operand::Kind::none) return {};
  if (operand.kind == Operand::Kind::string) return operand.text;
  if (operand.kind == Operand::Kind::dtype) return operand.dtype;
  if (kind == Wanted::array) {
    if (operand.is_literal()) return literal_array(operand, operand.suggested_dtype());
    if (operand.kind == Operand::Kind::array) return *operand.array;
    if (const std::optional<Array> known = evaluate_constant(tensor(context, operand))) return *known;
    needs_known_value(context, operand, name);
  }
  if (operand.kind == Operand::Kind::array) return array_attribute(*operand.array);
  if (operand.kind == Operand::Kind::number) {
    if (operand.number.kind == Number::Kind::boolean) return operand.number.magnitude != 0;
    const std::optional<std::int64_t> integer = operand.number.as_integer();
    return integer ? Attribute(*integer) : Attribute(operand.number.real);
  }
  if (operand.is_list()) {
    Attribute::List items;
    for (const Operand& item : operand.items) items.push_back(attribute(context, item, kind, name, capacity));
    return items;
  }
  if (operand.kind == Operand::Kind::size) {
    if (!takes_sizes && !operand.size.is_constant()) needs_known_value(context, operand, name);
    return operand.size;
  }
  const Value x = operand.tensor;
  if (x.known() && (takes_sizes || is_static(*x.known()))) {
    return nest(ingot::evaluate(x.shape()), [&](std::int64_t index) { return Attribute((*x.known())[index]); });
  }
  if (const std::optional<Array> known = evaluate_constant(x)) return array_attribute(*known);
  if (!takes_sizes || !is_integer(x.dtype()) || !is_static(x.shape())) needs_known_value(context, operand, name);
  return run_time_sizes(context, x, x.name().empty() ? name : x.name(), capacity);
}

// The same integer, but known as a size if the enclosing loops keep it within bounds.
Value as_size_if_bounded(Context& context, Value scalar) {
  const std::optional<Interval> interval = interval_of(scalar, context.counters);
  if (!interval || interval->low.low() < 0 || scalar.known() || scalar.dtype() != DType::i64) return scalar;
  return context.builder.size(std::get<Dim>(run_time_sizes(context, scalar, "count", {}).content()));
}

}  // namespace ingot::text
