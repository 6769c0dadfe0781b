#include "frontend/paddle/call.h"

#include "compiler/ops/elements.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/sizes.h"
#include "compiler/support/shape_error.h"

namespace ingot::paddle {
namespace {

constexpr std::int64_t kMostSettings = 4096;

}  // namespace

const Variables& Call::variables(std::string_view name) const {
  static const Variables none;
  const auto found = operation.inputs.find(name);
  return found == operation.inputs.end() ? none : found->second;
}

const Argument& Call::argument(std::string_view name) const {
  static const Argument none;
  const auto found = operation.attributes.find(name);
  return found == operation.attributes.end() ? none : found->second;
}

reader::Data Call::data(std::string_view name) {
  return mapped(variables(name), [&](std::size_t variable) { return frame.get(variable); });
}

reader::Datum Call::datum(std::string_view name) {
  if (variables(name).size() != 1) fail("it needs one input '{}', not {}", name, variables(name).size());
  return data(name)[0];
}

Values Call::tensors(std::string_view name) {
  if (!has_input(name)) fail("it lacks the input '{}'", name);
  return mapped(variables(name), [&](std::size_t variable) {
    const reader::Datum value = frame.get(variable);
    if (!value.tensor)
      fail("'{}' is {}, not a tensor", reading.program.variables[variable].name, value.sequence ? "an array" : "unset");
    return value.tensor;
  });
}

Value Call::tensor(std::string_view name) {
  datum(name);
  return tensors(name)[0];
}

reader::Sequence Call::array(std::string_view name) {
  const reader::Datum value = datum(name);
  if (!value.sequence) fail("its input '{}' is not an array", name);
  return *value.sequence;
}

std::vector<Array> Call::constants(std::string_view name) {
  return mapped(tensors(name), [&](Value value) {
    if (element_count(value.shape()).low() > kMostSettings) fail("'{}' has too many elements", name);
    if (value.known() && is_static(*value.known()))
      return Array::from_integers(DType::i64, {std::ssize(*value.known())}, evaluate(*value.known()));
    return reading.constant(value, fmt::format("'{}' of {}", name, operation.written_op));
  });
}

Ints Call::integers(std::string_view name, const Ints& fallback) {
  if (!has_input(name)) return operation.attributes.contains(name) ? argument(name).integers : fallback;
  Ints all;
  for (const Array& array : constants(name)) {
    for (std::int64_t i = 0; i < array.size(); ++i)
      all.push_back(is_float(array.dtype()) ? Array::scalar(DType::i64, array.real(i)).integer(0) : array.integer(i));
  }
  return all;
}

std::vector<double> Call::reals(std::string_view name) {
  if (!has_input(name)) return argument(name).reals;
  std::vector<double> all;
  for (const Array& array : constants(name)) std::ranges::copy(array.reals(), std::back_inserter(all));
  return all;
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  const Ints all = integers(name);
  if (all.size() > 1 || (all.empty() && !fallback)) fail("'{}' must be one number", name);
  return all.empty() ? *fallback : all[0];
}

double Call::real(std::string_view name, std::optional<double> fallback) {
  const std::vector<double> all = reals(name);
  if (all.size() > 1 || (all.empty() && !fallback)) fail("'{}' must be one number", name);
  return all.empty() ? *fallback : all[0];
}

std::string Call::text(std::string_view name, std::string_view fallback) const {
  return argument(name).text.empty() ? std::string(fallback) : argument(name).text;
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  const Argument& given = argument(name);
  const bool is_numbered = !given.integers.empty() && given.integers[0] >= 0,
             is_named = !given.text.empty() && !given.text.starts_with("Undefined");
  const std::optional<DType> found = is_numbered ? dtype_numbered(given.integers[0])
                                     : is_named  ? dtype_named(given.text)
                                                 : fallback;
  if (!found) refuse(fmt::format("the element type {}", is_numbered ? std::to_string(given.integers[0]) : given.text));
  return *found;
}

Value Call::scalar(std::string_view name, DType dtype, std::optional<double> fallback) {
  if (has_input(name)) return ops::cast_keeping_sizes(builder, builder.reshape(tensor(name), {}), dtype);
  if (is_integer(dtype) && argument(name).integers.size() == 1)
    return builder.constant(Array::from_integers(dtype, {}, argument(name).integers));
  return builder.scalar(dtype, real(name, fallback));
}

Values Call::integer_scalars(std::string_view name) {
  if (!has_input(name))
    return mapped(argument(name).integers, [&](std::int64_t number) { return builder.size(number); });
  Values all;
  for (const Value value : tensors(name)) {
    const Dim count = element_count(value.shape());
    if (!count.is_constant() || count.value() > kMostSettings)
      fail("'{}' must be a few integers, not {}", name, to_string(value.type()));
    for (std::int64_t i = 0; i < count.value(); ++i)
      all.push_back(ops::cast_keeping_sizes(builder, ops::element_of(builder, value, i), DType::i64));
  }
  return all;
}

Shape Call::sizes(std::string_view name, const std::optional<Dim>& capacity) {
  if (!has_input(name)) return to_shape(argument(name).integers);
  return mapped(integer_scalars(name), [&](Value size) {
    return reading.sizes(size, operation.written_op, operation.layer, capacity, false)[0];
  });
}

Dim Call::size(std::string_view name, const std::optional<Dim>& capacity) {
  const Shape all = sizes(name, capacity);
  if (all.size() != 1) fail("'{}' must be one number", name);
  return all[0];
}

bool Call::has_channels_last() const {
  const std::string format = text("data_format", text("data_layout"));
  return format.starts_with('N') && format.ends_with('C') && format != "NC";
}

Value Call::channels_first(Value x) { return has_channels_last() ? ops::moveaxis(builder, x, -1, 1) : x; }
Value Call::as_laid_out(Value x) { return has_channels_last() ? ops::moveaxis(builder, x, 1, -1) : x; }

void Call::refuse(const std::string& feature, const std::string& hint) const {
  throw reader::Refusal(Error(fmt::format("{} with {} is not supported", operation.written_op, feature), hint));
}

Value require_rank(Value x, int rank, std::string_view what) {
  if (x.rank() != rank) fail_on_shape("{} must have {} axes, not {}", what, rank, to_string(x.type()));
  return x;
}

}  // namespace ingot::paddle
