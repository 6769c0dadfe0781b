#include "frontend/cpp/eager/literals.h"

#include <algorithm>

#include "compiler/ops/sizes.h"
#include "frontend/cpp/eager/trace.h"

namespace ingot::v1::detail {
namespace {

void for_each_leaf(const Argument& argument, const std::function<void(const Argument&)>& visit) {
  const auto* items = std::get_if<Argument::List>(&argument.content);
  if (items == nullptr) return visit(argument);
  for (const Argument& item : *items) for_each_leaf(item, visit);
}

std::optional<core::DType> dtype_of_leaf(const Argument::Content& leaf) {
  return std::visit(
      []<typename T>(const T& content) -> std::optional<core::DType> {
        if constexpr (Number<T>) return inner(dtype_of<T>());
        if constexpr (std::is_same_v<T, Tensor>) return type_of(content).dtype;
        return std::nullopt;
      },
      leaf);
}

Tensor typed_as_number(const Tensor& number, core::DType dtype) {
  if (is_float(inner(number.dtype())) && !holds_reals(dtype))
    throw core::Error(fmt::format("a floating-point number is beside a tensor of {}", name_of(dtype)),
                      "cast the tensor with astype, or make the number an integer");
  Tensor converted = number.astype(outer(dtype));
  const core::DType own = inner(number.dtype());
  if (holds_reals(dtype) ||
      (lowest_integer(dtype) <= lowest_integer(own) && highest_integer(own) <= highest_integer(dtype)))
    return converted;
  // A plain number that does not fit is an error too.
  const auto limit = [&](std::int64_t value) { return concrete(Array::from_integers(own, {}, {value})); };
  const Tensor inside = clip(number, limit(std::max(lowest_integer(dtype), lowest_integer(own))),
                             limit(static_cast<std::int64_t>(std::min(highest_integer(dtype), highest_integer(own)))));
  call("assert", inside == number, fmt::format("a number does not fit {}", name_of(dtype)));
  return converted;
}

Ints literal_shape(const Argument& argument) {
  const auto* items = std::get_if<Argument::List>(&argument.content);
  if (items == nullptr) return {};
  Ints shape = items->empty() ? Ints() : literal_shape(items->front());
  for (const Argument& item : *items) {
    if (literal_shape(item) != shape) fail("the rows of a list differ in length");
  }
  shape.insert(shape.begin(), std::ssize(*items));
  return shape;
}

void set_element(Array& array, std::int64_t index, const Argument::Content& number) {
  const core::DType dtype = array.dtype();
  const auto* real = std::get_if<double>(&number);
  const auto* whole = std::get_if<std::int64_t>(&number);
  const auto* natural = std::get_if<std::uint64_t>(&number);
  if (const bool* flag = std::get_if<bool>(&number)) return array.set_real(index, *flag ? 1 : 0);
  if (real == nullptr && whole == nullptr && natural == nullptr) fail("a tensor or a number is needed here");
  if (holds_reals(dtype))
    return array.set_real(index, real != nullptr    ? *real
                                 : whole != nullptr ? static_cast<double>(*whole)
                                                    : static_cast<double>(*natural));
  if (real != nullptr)
    throw core::Error(fmt::format("the number {} is beside a tensor of {}", *real, name_of(dtype)),
                      "cast the tensor with astype, or write an integer");
  const bool is_negative = whole != nullptr && *whole < 0;
  const std::uint64_t bits = whole != nullptr ? static_cast<std::uint64_t>(*whole) : *natural;
  if (is_negative ? *whole < lowest_integer(dtype) : bits > highest_integer(dtype))
    fail("the number {} does not fit {}", is_negative ? std::to_string(*whole) : std::to_string(bits), name_of(dtype));
  array.set_integer(index, static_cast<std::int64_t>(bits));
}

Attribute tensor_attribute(const Tensor& tensor, const std::string& name) {
  const Type type = type_of(tensor);
  if (!tensor.is_traced() && type.rank() == 0 && !is_integer(type.dtype))
    return type.dtype == core::DType::boolean ? Attribute(static_cast<bool>(tensor)) : Attribute(tensor.item<double>());
  if (!is_integer(type.dtype) || type.rank() > 1) {
    throw core::Error(
        fmt::format("'{}' must be known when compiling, and cannot be this tensor of {}", name, core::to_string(type)),
        name == "axis" ? "to compare two tensors, use maximum or minimum" : "give a plain number");
  }
  if (!tensor.is_traced())
    return type.rank() == 0 ? Attribute(array_of(tensor).integer(0)) : Attribute(array_of(tensor).integers());
  if (!is_tracing()) array_of(tensor);
  Builder& builder = Trace::current()->builder;
  const Value value = builder.cast(Trace::current()->value(tensor), core::DType::i64);
  if (type.rank() == 0) return ops::to_size(builder, value, name);
  if (!value.known())
    throw core::Error(fmt::format("'{}' depends on data", name), "give its sizes as a list of scalars");
  return *value.known();
}

}  // namespace

bool has_tensor(const Argument& argument) {
  bool found = false;
  for_each_leaf(argument, [&](const Argument& leaf) { found = found || std::holds_alternative<Tensor>(leaf.content); });
  return found;
}

core::DType common_dtype(const std::vector<const Argument*>& arguments) {
  std::optional<core::DType> own;
  bool has_real = false, has_integer = false, has_flag = false;
  for (const Argument* argument : arguments) {
    for_each_leaf(*argument, [&](const Argument& leaf) {
      const std::optional<core::DType> dtype = dtype_of_leaf(leaf.content);
      if (!dtype) return;
      if (!own && !leaf.is_number && has_tensor(leaf)) own = dtype;
      has_real = has_real || is_float(*dtype);
      has_flag = has_flag || *dtype == core::DType::boolean;
      has_integer = has_integer || is_integer(*dtype);
    });
  }
  return own.value_or(has_real      ? core::DType::f32
                      : has_integer ? core::DType::i64
                      : has_flag    ? core::DType::boolean
                                    : core::DType::f32);
}

Tensor as_tensor(const Argument& argument, core::DType dtype) {
  if (const auto* tensor = std::get_if<Tensor>(&argument.content))
    return argument.is_number ? typed_as_number(*tensor, dtype) : (Access::data(*tensor), *tensor);
  if (has_tensor(argument)) return call("stack", argument)[0];
  Array array(dtype, literal_shape(argument));
  std::int64_t index = 0;
  for_each_leaf(argument, [&](const Argument& leaf) { set_element(array, index++, leaf.content); });
  return concrete(array);
}

Attribute as_attribute(const Argument& argument, const std::string& name) {
  return std::visit(
      [&]<typename T>(const T& content) -> Attribute {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return {};
        } else if constexpr (std::is_same_v<T, DType>) {
          return inner(content);
        } else if constexpr (std::is_same_v<T, Tensor>) {
          return tensor_attribute(content, name);
        } else if constexpr (std::is_same_v<T, Argument::List>) {
          Attribute::List items;
          for (const Argument& item : content) items.push_back(as_attribute(item, name));
          return items;
        } else {
          return content;
        }
      },
      argument.content);
}

}  // namespace ingot::v1::detail
