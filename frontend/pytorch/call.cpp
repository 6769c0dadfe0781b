#include "frontend/pytorch/call.h"

#include <algorithm>

#include "compiler/ir/last_axis.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/signal.h"
#include "frontend/pytorch/numbers.h"

namespace ingot::pytorch {
namespace {

// Where and how a result is stored, and its type, which the archive gives anyway.
constexpr std::string_view kNeverRead[] = {"physical_layout", "cudnn_enable", "cudnn_enabled", "device",
                                           "dtype",           "generator",    "layout",        "non_blocking",
                                           "memory_format",   "out",          "pin_memory"};

int category_of(DType dtype) { return holds_reals(dtype) ? 2 : dtype == DType::boolean ? 0 : 1; }

// torch.promote_types
DType promote_pair(DType a, DType b) {
  if (a == b) return a;
  if (category_of(a) != category_of(b)) return category_of(a) > category_of(b) ? a : b;
  if (size_of(a) < size_of(b)) std::swap(a, b);
  if (is_float(a)) return size_of(a) == size_of(b) ? DType::f32 : a;
  if (size_of(a) > size_of(b) && (is_signed(a) || is_unsigned(b))) return a;
  return size_of(a) == 1 ? DType::i16 : DType::i64;
}

}  // namespace

Call::Call(Frame& frame, const Node& node, std::optional<int> part)
    : builder(frame.reading.builder),
      frame(frame),
      node_(node),
      name_(operator_of(node.target)),
      part_(part),
      is_read_(node.inputs.size()) {
  if (name_.ends_with('_') && !name_.ends_with("__") && name_.find('.') == std::string::npos) name_.pop_back();
}

int Call::spatial_rank() const { return name_.at(name_.find_first_of("123")) - '0'; }

std::optional<std::size_t> Call::position_of(Key key) const {
  for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
    const auto& [name, argument] = node_.inputs[i];
    if ((key.position >= 0 ? key.position == i : key.name == name) && argument.kind != Argument::Kind::none) return i;
  }
  return std::nullopt;
}

bool Call::has(Key key) const { return position_of(key).has_value(); }

const Argument& Call::argument(Key key) {
  const std::optional<std::size_t> position = position_of(key);
  if (!position)
    refuse(key.position >= 0 ? fmt::format("no argument {}", key.position) : fmt::format("no '{}'", key.name));
  is_read_[*position] = true;
  return node_.inputs[*position].second;
}

void Call::ignore(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (has(name)) argument(name);
  }
}

Value Call::value_of(const Argument& argument) {
  if (argument.kind == Argument::Kind::complex && part_) return frame.value(argument.items[*part_]);
  const Value whole = frame.value(argument);
  if (!part_) return whole;
  if (argument.kind == Argument::Kind::tensor && frame.graph.meta(argument.text).is_complex)
    return ops::take(builder, whole, builder.size(*part_), -1);
  return *part_ == 0 ? whole : ops::zeros(builder, whole.shape(), whole.dtype());
}

Value Call::tensor(Key key) { return value_of(argument(key)); }

Values Call::tensors(Key key) {
  const Argument& list = argument(key);
  if (list.kind != Argument::Kind::list) return {value_of(list)};
  return mapped(list.items,
                [&](const Argument& item) { return item.kind == Argument::Kind::none ? Value() : value_of(item); });
}

Values Call::whole_tensors(Key key) {
  const std::optional<int> part = std::exchange(part_, std::nullopt);
  Values values = tensors(key);
  part_ = part;
  return values;
}

Value Call::factor(Key key, DType dtype) { return builder.cast(frame.value(argument(key)), dtype); }

Value Call::complex(Key key) {
  if (const Argument& given = argument(key); given.kind == Argument::Kind::complex) {
    const Value pair = builder.constant(Array::from_reals(wide_dtype(), {2}, mapped(given.items, &Argument::real)));
    return marked(builder.add(op::Reshape{pair.shape()}, {pair}), LastAxis::complex);
  }
  const Value x = factor(key, wide_dtype());
  const bool is_complex = argument(key).kind == Argument::Kind::tensor && meta(key).is_complex;
  const Value pairs = is_complex ? x : ops::as_complex(builder, x);
  return marked(builder.add(op::Reshape{pairs.shape()}, {pairs}), LastAxis::complex);
}

Value Call::number(Key key) { return as_number(builder, frame.value(argument(key))); }

Value Call::operand(Key key, DType dtype, std::optional<double> fallback) {
  if (fallback && !has(key)) return builder.scalar(dtype, *fallback);
  const Argument& given = argument(key);
  if (given.is_named() || part_ == 1 || given.kind == Argument::Kind::complex)
    return builder.cast(value_of(given), dtype);
  if (given.kind == Argument::Kind::real || holds_reals(dtype)) return builder.scalar(dtype, real(key));
  return builder.cast(value_of(given), dtype);
}

// Tensors with axes count before those without, and those before numbers, unless the lesser is of a higher category.
DType Call::promoted(std::initializer_list<Key> keys) {
  std::array<std::optional<DType>, 3> ranks;
  for (const Key key : keys) {
    const Value value = tensor(key);
    const bool is_number = argument(key).kind != Argument::Kind::tensor;
    std::optional<DType>& joined = ranks[is_number ? 2 : value.rank() == 0 ? 1 : 0];
    const DType own = is_number && value.dtype() == DType::f64 ? DType::f32 : value.dtype();
    joined = promote_pair(joined.value_or(own), own);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& dtype : ranks) {
    if (dtype && (!result || category_of(*dtype) > category_of(*result))) result = dtype;
  }
  return *result;
}

std::int64_t Call::integer_of(const Argument& argument) {
  const Dim size = size_of(argument);
  if (!size.is_constant())
    frame.reading.blame(Shape{size},
                        Error(fmt::format("an argument of {} must be known when compiling", node_.target)));
  return size.value();
}

Dim Call::size_of(const Argument& argument) {
  if (argument.is_named()) {
    return frame.reading.sizes(builder.cast(as_number(builder, frame.value(argument)), DType::i64), node_.target,
                               argument.text, std::nullopt, false)[0];
  }
  if (argument.kind != Argument::Kind::integer && argument.kind != Argument::Kind::flag) fail("expected an integer");
  if (argument.integer < -kLargestSize || argument.integer > kLargestSize) fail("{} is out of range", argument.integer);
  return argument.integer;
}

std::int64_t Call::integer(Key key, std::optional<std::int64_t> fallback) {
  return fallback && !has(key) ? *fallback : integer_of(argument(key));
}

double Call::real(Key key, std::optional<double> fallback) {
  if (fallback && !has(key)) return *fallback;
  const Argument& given = argument(key);
  if (given.kind == Argument::Kind::real) return given.real;
  if (given.kind == Argument::Kind::integer) return static_cast<double>(given.integer);
  return frame.reading.constant(number(key), fmt::format("an argument of {}", node_.target)).real(0);
}

std::string Call::text(Key key, const char* fallback) {
  return fallback != nullptr && !has(key) ? fallback : argument(key).text;
}

Ints Call::integers(Key key) {
  if (!has(key)) return {};
  const Argument& list = argument(key);
  if (list.kind != Argument::Kind::list) return {integer_of(list)};
  return mapped(list.items, [&](const Argument& item) { return integer_of(item); });
}

int Call::axis(Key key, Value x, std::optional<std::int64_t> fallback) {
  return ops::normalize_axis(integer(key, fallback), x.rank());
}

Dim Call::size(Key key, const std::optional<Dim>& fallback) {
  return fallback && !has(key) ? *fallback : size_of(argument(key));
}

Shape Call::sizes(Key key) {
  if (!has(key)) return {};
  const Argument& list = argument(key);
  if (list.kind != Argument::Kind::list) return {size_of(list)};
  return mapped(list.items, [&](const Argument& item) { return size_of(item); });
}

const TensorMeta& Call::meta(Key key) { return frame.graph.meta(argument(key).text); }

const Argument& Call::result(std::size_t index) const {
  if (index >= node_.outputs.size()) fail("it has too few results");
  return node_.outputs[index];
}

DType Call::wide_dtype() const {
  const DType own = dtype();
  return is_half(own) ? DType::f32 : own == DType::boolean ? DType::i32 : decoded_dtype(own);
}

bool Call::wants(std::size_t index) const {
  return index < node_.outputs.size() && node_.outputs[index].is_named() &&
         frame.graph.used.contains(node_.outputs[index].text);
}

bool Call::trains(bool was_exported_so) {
  Reading& reading = frame.reading;
  if (!was_exported_so || reading.predicts) return false;
  if (reading.options.trainable.empty() && !std::exchange(reading.has_warned_of_training, true)) {
    reading.warn(
        "the model was exported in training mode, so dropout is random and batch norms use the batch's statistics",
        "to predict, call eval() on it first");
  }
  return true;
}

void Call::update(Key key, Value value) {
  Tensor& target = frame.tensor(argument(key).text);
  const Type type = target.read(builder).type();
  target.write(builder, builder.reshape(builder.cast(value, type.dtype), type.shape));
}

void Call::refuse(const std::string& feature, const std::string& hint) const {
  throw reader::Refusal(Error(fmt::format("{} with {} is not supported", node_.target, feature), hint));
}

void Call::check_all_read() const {
  for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
    const auto& [name, given] = node_.inputs[i];
    if (!is_read_[i] && given.kind != Argument::Kind::none && std::ranges::count(kNeverRead, name) == 0)
      refuse(fmt::format("the argument '{}'", name));
  }
}

Dim size_along(Value x, std::int64_t axis) { return x.shape()[ops::normalize_axis(axis, x.rank())]; }

Ints axes_between(std::int64_t first, std::int64_t end) {
  Ints axes;
  for (std::int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace ingot::pytorch
