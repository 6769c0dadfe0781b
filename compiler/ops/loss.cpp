#include "compiler/ops/loss.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {

Value nll_loss(Builder& builder, Value log_probabilities, Value target, Value weight,
               std::optional<std::int64_t> ignored, std::string_view reduction, bool from_logits) {
  if (reduction != "none" && reduction != "sum" && reduction != "mean")
    throw Error(fmt::format("unknown reduction '{}'", reduction), "the reductions are none, sum and mean");
  const std::string what = fmt::format("the target {} does not fit the scores {}", to_string(target.type()),
                                       to_string(log_probabilities.type()));
  if (!is_float(log_probabilities.dtype()) || !is_integer(target.dtype()))
    fail("{}: a loss takes floats, and integers for the classes", what);
  const Value x = widen(builder, log_probabilities);
  if (x.rank() < 2 || target.rank() != x.rank() - 1)
    fail_on_shape("{}: they must be [batch, ...] and [batch, classes, ...]", what);
  for (int axis = 0; axis < target.rank(); ++axis)
    target = with_size(builder, target, axis, x.shape()[axis == 0 ? 0 : axis + 1], what);
  const Dim classes = x.shape()[1];

  target = builder.cast(target, DType::i64);
  const Value skipped = ignored ? equal(builder, target, builder.size(*ignored)) : Value();
  const auto unless_skipped = [&](Value value) { return skipped ? where(builder, skipped, 0, value) : value; };
  // A negative class must fail, not count from the end.
  const Value index = unless_skipped(where(builder, less(builder, target, 0), builder.size(classes), target));
  Value picked = gather_elements(builder, x, expand_dims(builder, index, {1}), 1);
  if (from_logits) {
    // Only the targets' log-probabilities are made. Picking comes first, so that its gradient is added last, in place.
    const Value shift = exponent_shift(builder, x, {1});
    const Value normaliser = log_of_shifted_sum(builder, subtract(builder, x, shift), {1});
    picked = subtract(builder, subtract(builder, picked, shift), normaliser);
  }
  picked = squeeze(builder, picked, {1});
  Value losses = builder.map(Fn::negative, {picked});
  Value shares = full(builder, target.shape(), builder.scalar(x.dtype(), 1));
  if (weight) {
    const std::string misfit =
        fmt::format("the weight {} does not have one element for each class", to_string(weight.type()));
    if (weight.rank() != 1) throw ShapeError(misfit);
    shares = take(builder, with_size(builder, widen(builder, weight), 0, classes, misfit), index, 0);
    losses = multiply(builder, losses, shares);
  }
  losses = unless_skipped(losses);

  const Ints all = identity_permutation(target.rank());
  if (reduction != "none") losses = sum(builder, losses, all, false);
  if (reduction == "mean") losses = divide(builder, losses, sum(builder, unless_skipped(shares), all, false));
  return builder.cast(losses, log_probabilities.dtype());
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

Value loss(Builder& builder, Inputs in, Settings at, bool from_logits) {
  const auto ignored = at.has("ignore_index") ? std::optional(at.integer("ignore_index")) : std::nullopt;
  return ops::nll_loss(builder, in[0], in[1], in[2], ignored, at.text("reduction"), from_logits);
}

}  // namespace

void add_loss_operators(Table& table) {
  const std::vector<Parameter> parameters = {input("x"), input("target", Literal::index), optional_input("weight"),
                                             defaulted("ignore_index", Kind::integer),
                                             defaulted("reduction", Kind::text, "mean")};
  table.add("nll_loss",
            "Minus the log-probability that x, of [batch, classes, ...], gives each target class. The reduction is "
            "mean, sum or none",
            parameters, [](Builder& builder, Inputs in, Settings at) { return loss(builder, in, at, false); });
  table.add("cross_entropy", "nll_loss of the log_softmax of x along axis 1", parameters,
            [](Builder& builder, Inputs in, Settings at) { return loss(builder, in, at, true); });
}

}  // namespace ingot::table
