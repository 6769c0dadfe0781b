// Reductions, running totals and sorting. Reduced axes stay with size 1 if `keepdims` is set.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// `function` is a reducer: add, multiply, maximum, minimum, logical_and or logical_or. With no axes, the result is x.
Value reduce(Builder& builder, Fn function, Value x, const Ints& axes, bool keepdims = true);
Value sum(Builder& builder, Value x, const Ints& axes, bool keepdims = true);
Value mean(Builder& builder, Value x, const Ints& axes, bool keepdims = true);
Value variance(Builder& builder, Value x, const Ints& axes, bool keepdims = true, double ddof = 0);
// The maximum, to subtract before an exponential. It cancels out of such results, so it has no gradient.
Value exponent_shift(Builder& builder, Value x, const Ints& axes);
// log(sum(exp(x))) of an x whose maximum has been subtracted. It keeps the digits of a result near 0.
Value log_of_shifted_sum(Builder& builder, Value shifted, const Ints& axes);
// log(x). Where x is such a sum, as exporters write out a log-softmax, it has that accuracy too.
Value logarithm(Builder& builder, Value x);
Value logsumexp(Builder& builder, Value x, const Ints& axes, bool keepdims = true);

// The i64 position of the first extreme element, or of the last. NaN counts as the most extreme.
Value argmax(Builder& builder, Value x, std::int64_t axis, bool keepdims, bool last = false);
Value argmin(Builder& builder, Value x, std::int64_t axis, bool keepdims, bool last = false);

Value cumulative(Builder& builder, Fn function, Value x, std::int64_t axis, bool exclusive = false,
                 bool reverse = false);

Value argsort(Builder& builder, Value x, std::int64_t axis, bool descending);
Value sort(Builder& builder, Value x, std::int64_t axis, bool descending);
// The values and their positions, best first. Of equal elements, the earlier comes first.
Values top_k(Builder& builder, Value x, const Dim& k, std::int64_t axis, bool largest);

}  // namespace ingot::ops
