#include "frontend/common/context.h"

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/elements.h"
#include "compiler/ops/sizes.h"

namespace ingot::reader {
namespace {

[[noreturn]] void give_up(const Error& problem) {
  if (const auto size = size_needing_bound(problem)) throw UnboundedSize(problem, *size);
  throw Refusal(problem);
}

}  // namespace

Block Context::trial(const std::function<Values()>& build) {
  const Nested nested(trial_depth_);
  return builder.region(build);
}

void Context::warn(const std::string& message, const std::string& hint) {
  const std::string report = format_report("warning", message, hint, builder.location());
  if (options.on_warning && trial_depth_ == 0 && warnings_.insert(report).second) options.on_warning(report);
}

void Context::blame(const Values& causes, const Error& problem) const {
  blame_input(user_inputs, causes, problem);
  give_up(problem);
}

void Context::blame(const Shape& causes, const Error& problem) const {
  blame_input(user_inputs, causes, problem);
  give_up(problem);
}

Array Context::constant(Value value, const std::string& what) const {
  if (auto array = evaluate_constant(value)) return *array;
  if (element_count(value.shape()) == 0 && is_static(value.shape())) return {value.dtype(), evaluate(value.shape())};
  blame({value}, Error(what + " must be known when compiling"));
}

Shape Context::sizes(Value value, const std::string& operation, const std::string& name,
                     const std::optional<Dim>& capacity, bool prefer_known) {
  if (!is_integer(value.dtype())) fail("expected integer sizes, not {}", to_string(value.type()));
  if (value.known()) return *value.known();
  if (const auto array = evaluate_constant(value)) return to_shape(array->integers());
  if (const auto sizes = ops::exact_sizes(builder, value)) return *sizes;
  const Dim count = element_count(value.shape());
  if (!count.is_constant())
    blame(value.shape(), Error(fmt::format("the number of sizes given to {} must be known when compiling", operation)));
  if (count.value() > 2 * kLargestRank) fail("{} sizes are too many", count.value());
  Shape result;
  for (std::int64_t i = 0; i < count.value(); ++i) {
    const Value element = builder.cast(ops::element_of(builder, value, i), DType::i64);
    try {
      with_bound({value}, [&] {
        result.push_back(ops::to_size(builder, element, name, prefer_known ? std::nullopt : capacity));
      });
    } catch (const UnboundedSize&) {
      if (!capacity) throw;
      result.push_back(ops::to_size(builder, element, name, capacity));
    }
  }
  return result;
}

void Context::with_bound(const Values& causes, const std::function<void()>& build) const {
  try {
    build();
  } catch (const UnboundedSize& error) {
    blame(causes, error);
  }
}

}  // namespace ingot::reader
