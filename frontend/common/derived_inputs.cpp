#include "frontend/common/derived_inputs.h"

#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/support/text.h"

namespace ingot {

bool is_state(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return fits_pattern(pattern, name); });
}

bool is_cache_switch(const std::vector<std::string>& patterns, const std::string& name, const Type& type) {
  return name == "use_cache_branch" && type.dtype == DType::boolean && element_count(type.shape) == 1 &&
         !patterns.empty() && !is_state(patterns, name);
}

DerivedInputs::DerivedInputs(Builder& builder, const std::vector<SettledInput>& inputs, const ReadOptions& options)
    : builder_(builder), options_(options) {
  Shape held;
  for (const SettledInput& input : inputs) {
    if (input.is_constant || is_derived(input)) continue;
    const Shape& shape = input.type.shape;
    if (is_state(options.states, input.name)) {
      held.insert(held.end(), shape.begin(), shape.end());
    } else {
      of_call_.insert(shape.begin(), shape.end());
      const bool is_tokens = input.name.ends_with("input_ids") || input.name.ends_with("inputs_embeds");
      if (!shape.empty() && (is_tokens || !tokens_)) tokens_ = shape[shape.size() > 1 ? 1 : 0];
    }
  }
  of_state_.insert(held.begin(), held.end());
  std::erase_if(held, [&](const Dim& size) { return size.as_symbol() == nullptr || of_call_.contains(size); });
  // A cache's width may be open too, but has no capacity. Exporters give an encoder's length a name without "past".
  const auto likeness = [](const Dim& size) {
    return std::pair(size.high() < kLargestSize, size.as_symbol()->name.find("past") != std::string::npos);
  };
  if (!held.empty()) cached_ = *std::ranges::max_element(held, {}, likeness);
  is_merged_ = cached_ && std::ranges::any_of(inputs, [&](const SettledInput& input) {
                 return !input.is_constant && is_cache_switch(options.states, input.name, input.type);
               });
}

bool DerivedInputs::is_derived(const SettledInput& input) const {
  return input.fill || options_.positions.contains(input.name);
}

Value DerivedInputs::declare(const SettledInput& input) {
  if (input.fill) return ops::full(builder_, shape_of(input), builder_.constant(*input.fill));
  if (is_derived(input)) return positions_for(input);
  if (is_merged_ && is_cache_switch(options_.states, input.name, input.type))
    return builder_.reshape(ops::less(builder_, 0, builder_.size(*cached_)), input.type.shape);
  return parameter_for(input);
}

Shape DerivedInputs::shape_of(const SettledInput& input) {
  Shape shape = input.type.shape;
  for (Dim& size : shape) {
    for (const Dim& symbol : symbols_of(size)) {
      if (of_call_.contains(symbol) || of_state_.contains(symbol)) continue;
      const std::string& name = symbol.as_symbol()->name;
      const bool is_length = &size == &shape.back() && size == symbol && tokens_ && (cached_ || !input.fill);
      if (!is_length) {
        throw Error(option(Option::bind) + fmt::format(" cannot fill input '{}', which is {}: nothing else gives {}",
                                                       input.name, to_string(input.type), name),
                    "fix it with " + option(Option::dim, name, "N") +
                        ", or if it is the length of a cache and the new tokens, keep that cache with " +
                        option(Option::state));
      }
      size = input.fill ? *cached_ + *tokens_ : *tokens_;
      const std::string range = fmt::format("{} must lie in {}..{}", name, symbol.low(), symbol.high());
      builder_.require_less_equal(symbol.low(), size, range);
      if (symbol.high() < kLargestSize) builder_.require_less_equal(size, symbol.high(), range);
      lengths_[name] = size;
    }
  }
  return shape;
}

Value DerivedInputs::positions_for(const SettledInput& input) {
  const Type& type = input.type;
  const Message problem = option(Option::bind, input.name, "positions");
  if (type.rank() == 0 || (type.dtype != DType::i64 && type.dtype != DType::i32))
    throw Error(problem + fmt::format(" needs a list of i32 or i64, but the input is {}", to_string(type)));
  if (!cached_) {
    throw Error(problem + " counts on from the length of a cache, and there is none",
                "keep one with " + option(Option::state) + ", and leave its length open");
  }
  const Shape shape = shape_of(input);
  const Value counted = ops::positions(builder_, shape.back(), type.rank() - 1, type.rank());
  return builder_.broadcast(builder_.cast(ops::add(builder_, counted, builder_.size(*cached_)), type.dtype), shape);
}

Value DerivedInputs::parameter_for(const SettledInput& input) {
  Type type = input.type;
  // What a decoder keeps of its encoder's output has that output's length, but only after the first call.
  for (int axis = 1; axis < type.rank() && is_merged_ && is_state(options_.states, input.name); ++axis) {
    Dim& size = type.shape[axis];
    if (size.as_symbol() != nullptr && of_call_.contains(size))
      size = builder_.input_size(size.as_symbol()->name + "_cached", {0, size.high()});
  }
  return builder_.parameter(input.name, type);
}

}  // namespace ingot
