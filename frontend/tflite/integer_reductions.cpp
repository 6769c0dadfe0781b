// Pooling and reductions of quantised data.
#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/tflite/integer_operators.h"

namespace ingot::tflite {
namespace {

// Neither kind of pooling looks at scales.
Value integer_max_pool(Call& call) {
  require_codes(call, kAllCodes);
  warn_unless_alike(call, call.input_tensor(0), call.output_tensor());
  const Value pooled = call.builder.add(pooling_window(call, Fn::maximum), {call.stored(0)});
  return kept_within({call.builder, pooled}, activated_range(call));
}

// The mean of the true values is rounded with halves away from zero.
Value integer_average_pool(Call& call) {
  require_codes(call, kAllCodes);
  warn_unless_alike(call, call.input_tensor(0), call.output_tensor());
  Builder& builder = call.builder;
  const Value x = call.stored(0);
  const op::Window window = pooling_window(call, Fn::add);
  const Formula count(builder, window.after == Shape(4, 0)
                                   ? ops::size_as(builder, element_count(window.window), DType::i32)
                                   : window_counts(builder, window, x.shape(), DType::i32));
  const auto offset = static_cast<double>(call.input_tensor(0).stored_offset());
  const Formula total = Formula(builder, builder.add(window, {builder.cast(x, DType::i32)})) - count * offset;
  const Formula half = count >> 1;
  const Formula mean = map_of(Fn::truncate_divide, {total + choose(total > 0, half, -half), count});
  return kept_within(mean + offset, activated_range(call));
}

Value without_reduced(Call& call, Value reduced, const Ints& axes) {
  return call.options.flag(0) ? reduced : ops::squeeze(call.builder, reduced, axes);
}

// The division goes into the scale, whose multiplier is rounded down.
Value mean_of_total(const Formula& total, const Dim& count, ops::FixedScale scale, const ops::FixedRange& range) {
  if (count.is_constant()) {
    const auto divisor = static_cast<std::uint64_t>(std::max<std::int64_t>(count.value(), 1));
    const int places = std::min({static_cast<int>(std::bit_width(divisor)) - 1, 32, 31 + scale.shift});
    const auto multiplier =
        static_cast<std::int32_t>((static_cast<std::uint64_t>(scale.multiplier) << places) / divisor);
    return to_codes(total, ops::FixedScales{{multiplier, scale.shift - places}}, range);
  }
  const Formula divisor(*total.builder, ops::size_as(*total.builder, max(count, 1), DType::i32));
  const Formula places = lesser_of(30 - normalized(divisor).places, 31 + scale.shift);
  const Formula multiplier =
      map_of(Fn::truncate_divide, {scale.multiplier << cast_to(places, DType::i64), cast_to(divisor, DType::i64)});
  return to_codes(rescaled_by(total, {cast_to(multiplier, DType::i32), scale.shift - places}), range);
}

Value integer_sum_or_mean(Call& call) {
  require_codes(call, kAllCodes);
  Builder& builder = call.builder;
  const Tensor &input = call.input_tensor(0), &output = call.output_tensor();
  const Value x = call.stored(0);
  const Ints axes = reduced_axes(call);
  const Dim count = element_count(permute(x.shape(), axes));
  const Formula total = Formula(builder, ops::sum(builder, builder.cast(x, DType::i32), axes)) -
                        Formula(builder, ops::size_as(builder, count * input.stored_zero_point(), DType::i32));
  const double ratio = double{input.scale()} / output.scale();
  const Value result = call.name() == "SUM" ? to_codes(total, ratio, range_of(output))
                                            : mean_of_total(total, count, ops::to_fixed_scale(ratio), range_of(output));
  return without_reduced(call, result, axes);
}

Value integer_reduced_extreme(Call& call, Fn function) {
  require_codes(call, kAllCodes);
  const Tensor &input = call.input_tensor(0), &output = call.output_tensor();
  if (input.scale() != output.scale() || input.zero_point() != output.zero_point())
    call.refuse("an output whose scale or zero point differs from the input's");
  return ops::reduce(call.builder, function, call.stored(0), reduced_axes(call), call.options.flag(0));
}

// The product is rescaled after each factor, by the same amount, so the factors are taken in order.
Value integer_reduced_product(Call& call) {
  require_codes(call, kSignedCodes);
  Builder& builder = call.builder;
  const Tensor &input = call.input_tensor(0), &output = call.output_tensor();
  const Value x = call.stored(0);
  const Ints axes = reduced_axes(call);
  const Dim count = element_count(permute(x.shape(), axes));
  if (!count.is_constant() || count == 0) call.refuse("quantised data along an axis that is open or empty");
  Ints order = axes;
  Shape kept = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(axes, axis)) {
      kept[axis] = 1;
    } else {
      order.push_back(axis);
    }
  }
  const Value factors = builder.reshape(builder.transpose(x, order), {count, element_count(kept)});
  const ops::FixedScales scale = {
      ops::to_fixed_scale(input.scale() / std::pow(double{output.scale()}, 1.0 / static_cast<double>(count.value())))};
  const auto factor = [&](Value position) {
    return steps_of({builder, ops::gather(builder, factors, {position}, 0)}, input);
  };
  const Values product = ops::counted_loop(
      builder, count - 1, {factor(builder.size(0))}, [&](Value step, const Values& carried) -> Values {
        const Formula next = cast_to(factor(ops::add(builder, step, 1)), DType::i64);
        return {rescaled(cast_to({builder, carried[0]}, DType::i64) * next, scale)};
      });
  const Value result = to_codes(cast_to({builder, product[0]}, DType::i64), scale, range_of(output));
  return without_reduced(call, builder.reshape(result, kept), axes);
}

}  // namespace

void add_integer_reductions(OperatorTable& table) {
  table.add_integer("MAX_POOL_2D", integer_max_pool);
  table.add_integer("AVERAGE_POOL_2D", integer_average_pool);
  table.add_integer("MEAN SUM", integer_sum_or_mean);
  table.add_integer("REDUCE_MAX", [](Call& call) { return integer_reduced_extreme(call, Fn::maximum); });
  table.add_integer("REDUCE_MIN", [](Call& call) { return integer_reduced_extreme(call, Fn::minimum); });
  table.add_integer("REDUCE_PROD", integer_reduced_product);
}

}  // namespace ingot::tflite
