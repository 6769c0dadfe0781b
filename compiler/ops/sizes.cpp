#include "compiler/ops/sizes.h"

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/known.h"
#include "compiler/ir/primitive.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/size_estimate.h"

namespace ingot::ops {
namespace {

constexpr int kMostNodes = 400;

// Nothing stands for an element that may depend on data.
using Estimates = std::vector<std::optional<SizeEstimate>>;

bool is_small(Value x) { return is_static(x.shape()) && element_count(x.shape()).value() <= kMostKnownElements; }

// Works back from a value through the small tensors that it is computed from.
class Follower {
 public:
  const Estimates& follow(Value x) {
    if (const auto found = done_.find(x); found != done_.end()) return found->second;
    Estimates estimates;
    try {
      estimates = estimates_of(x);
    } catch (const Error&) {
      estimates.clear();  // Too large for a Dim, so not a size.
    }
    estimates.resize(element_count(x.shape()).value());
    return done_[x] = std::move(estimates);
  }

  // Fails a call in which `x` is not the `sizes` that were found for it.
  void check(Builder& builder, Value x, const Shape& sizes) const {
    for (const auto& [least, most, message] : assumptions_) builder.require_less_equal(least, most, message);
    if (!may_round_ || is_static(sizes)) return;
    const Value same = builder.map(Fn::equal, {builder.cast(x, DType::i64), builder.sizes(sizes, evaluate(x.shape()))});
    builder.add_node(op::Assert{"a size is computed in reals, which have too few digits for it"},
                     {reduce(builder, Fn::logical_and, same, identity_permutation(x.rank()), false)});
  }

 private:
  Estimates estimates_of(Value x) {
    Estimates result;
    if (x.known()) {
      for (const Dim& size : *x.known()) result.emplace_back(SizeEstimate::of(size));
      return result;
    }
    const Node* node = x.node();
    const bool is_real = x.dtype() == DType::f32 || x.dtype() == DType::f64;
    if (node == nullptr || --budget_ < 0 || x.dtype() == DType::u64) return result;
    if (const auto constant = may_be_constant(*node) ? evaluate_constant(x) : std::nullopt) {
      for (const double real : constant->reals()) result.push_back(SizeEstimate::of_real(real));
      return result;
    }
    if (!is_real && !is_integer(x.dtype()) && x.dtype() != DType::boolean) return result;
    if (!node->regions.empty() || has_symbolic_attribute(*node) || !std::ranges::all_of(node->inputs, is_small))
      return result;
    if (node->op == Op::map) return mapped(*node);
    if (node->op == Op::reduce) return reduced(*node);
    const std::optional<Ints> places = moved_places(*node);
    if (!places) return result;
    for (const Value input : node->inputs) std::ranges::copy(follow(input), std::back_inserter(result));
    return permute(result, *places);
  }

  bool may_be_constant(const Node& node) {
    const auto is_constant = [](const auto& estimate) { return estimate && estimate->constant; };
    return std::ranges::all_of(
        node.inputs, [&](Value input) { return !is_small(input) || std::ranges::all_of(follow(input), is_constant); });
  }

  Estimates mapped(const Node& node) {
    std::vector<Estimates> arguments(element_count(node.output().shape()).value());
    for (const Value input : node.inputs) {
      const Ints places = stretched_places(node.output().shape(), input.shape());
      for (std::size_t i = 0; i < places.size(); ++i) arguments[i].push_back(follow(input)[places[i]]);
    }
    Estimates result;
    for (const Estimates& given : arguments) result.push_back(apply(node, given));
    return result;
  }

  Estimates reduced(const Node& node) {
    const Estimates& elements = follow(node.inputs[0]);
    const Ints places = stretched_places(node.inputs[0].shape(), node.output().shape());
    Estimates totals;
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i] == std::ssize(totals)) {
        totals.push_back(elements[i]);
      } else {
        totals[places[i]] = apply(node, {totals[places[i]], elements[i]});
      }
    }
    return totals;
  }

  std::optional<SizeEstimate> apply(const Node& node, const Estimates& given) {
    std::vector<SizeEstimate> arguments;
    std::vector<Dim> wholes;
    for (const auto& argument : given) {
      if (!argument) return std::nullopt;
      arguments.push_back(*argument);
      if (argument->whole()) wholes.push_back(*argument->whole());
    }
    const Fn function = node.function();
    const DType dtype = node.output().dtype();
    const bool on_reals = is_float(node.inputs.back().dtype());
    if (!on_reals && !is_float(dtype) && wholes.size() == arguments.size()) return on_integers(function, wholes, dtype);
    std::optional<SizeEstimate> result;
    if (function != Fn::cast) {
      result = estimate(function, arguments);
    } else if (is_float(dtype)) {
      result = arguments[0];
    } else if (dtype == DType::i32 || dtype == DType::i64) {
      result = estimate(Fn::trunc, arguments);
    }
    if (result && (on_reals || is_float(dtype))) note_digits(*result, arguments.back(), function, dtype);
    return result;
  }

  std::optional<SizeEstimate> on_integers(Fn function, const std::vector<Dim>& arguments, DType dtype) {
    const std::optional<Dim> value = apply_to_sizes(function, arguments, dtype, assumptions_);
    return value && looks_like_size(*value, DType::i64) ? std::optional(SizeEstimate::of(*value)) : std::nullopt;
  }

  void note_digits(const SizeEstimate& result, const SizeEstimate& last, Fn function, DType dtype) {
    // Two bits are spare, for a quotient that is rounded more than once.
    const std::int64_t limit = std::int64_t{1} << (dtype == DType::f32 ? 22 : dtype == DType::i32 ? 30 : 51);
    const Dim& digits = result.value ? result.value->numerator : result.high;
    may_round_ = may_round_ || digits.high() > limit || digits.low() < -limit ||
                 (function == Fn::divide && !last.constant) ||
                 (result.rounded && result.value->denominator.high() > limit);
  }

  std::unordered_map<Value, Estimates> done_;
  Assumptions assumptions_;
  bool may_round_ = false;
  int budget_ = kMostNodes;
};

}  // namespace

std::optional<Shape> exact_sizes(Builder& builder, Value x) {
  if (x.known() || !is_small(x)) return x.known();
  Follower follower;
  Shape sizes;
  for (const auto& estimate : follower.follow(x)) {
    if (!estimate || !estimate->whole()) return std::nullopt;
    sizes.push_back(*estimate->whole());
  }
  follower.check(builder, x, sizes);
  return sizes;
}

bool follows_from_sizes(Value x) {
  if (x.known() || !is_small(x)) return x.known().has_value();
  Follower follower;
  return std::ranges::all_of(follower.follow(x), [](const auto& estimate) { return estimate.has_value(); });
}

Value cast_keeping_sizes(Builder& builder, Value x, DType dtype) {
  const Value result = builder.cast(x, dtype);
  const bool may_be_size = is_float(x.dtype()) && (dtype == DType::i64 || dtype == DType::i32);
  const std::optional<Shape> sizes = may_be_size ? exact_sizes(builder, result) : std::nullopt;
  return sizes ? builder.cast(builder.sizes(*sizes, evaluate(x.shape())), dtype) : result;
}

Dim to_size(Builder& builder, Value scalar, const std::string& hint, std::optional<Dim> capacity) {
  if (const std::optional<Shape> exact = exact_sizes(builder, scalar)) return exact->front();
  if (const std::optional<SizeEstimate> estimate = Follower().follow(scalar).front()) {
    // The margin is for sizes that have more digits than f32.
    const Dim most = max(estimate->high + floor_divide(estimate->high, 1 << 20), 0);
    capacity = capacity ? min(*capacity, most) : most;
  }
  return builder.to_size(scalar, hint, capacity);
}

}  // namespace ingot::ops
