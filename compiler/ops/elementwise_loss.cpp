// Losses that compare each element with a target of its own.
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// The target with x's shape and wide type. Broadcasting [n] against [n, 1] would give a wrong loss and no error.
Value fit_target(Builder& builder, Value target, Value x) {
  if (!is_float(x.dtype()))
    throw Error(fmt::format("a loss takes floats, not {}", to_string(x.type())), "cast first, as in f32(x)");
  const std::string what =
      fmt::format("the target {} does not have the shape of {}", to_string(target.type()), to_string(x.type()));
  if (target.rank() != 0 && target.rank() != x.rank()) throw ShapeError(what, "reshape one of the two");
  for (int axis = 0; axis < target.rank(); ++axis) target = with_size(builder, target, axis, x.shape()[axis], what);
  return builder.cast(target, x.dtype() == DType::f64 ? DType::f64 : DType::f32);
}

Value weighted(Builder& builder, Value losses, Value weight) {
  if (!weight) return losses;
  return multiply(builder, losses, align_to(builder, builder.cast(weight, losses.dtype()), losses.shape()));
}

Value reduce_losses(Builder& builder, Value losses, const std::string& reduction, DType dtype) {
  if (reduction != "none" && reduction != "sum" && reduction != "mean")
    throw Error(fmt::format("unknown reduction '{}'", reduction), "the reductions are none, sum and mean");
  const Ints all = identity_permutation(losses.rank());
  if (reduction != "none") losses = (reduction == "sum" ? sum : mean)(builder, losses, all, false);
  return builder.cast(losses, dtype);
}

Value squared_errors(Builder& builder, Value x, Value target) {
  target = fit_target(builder, target, x);
  const Value error = subtract(builder, widen(builder, x), target);
  return multiply(builder, error, error);
}

// softplus(x) - x * target is shorter, but cancels to nothing where the prediction is sure and right.
Value binary_cross_entropies(Builder& builder, Value logits, Value target, Value positive_weight) {
  target = fit_target(builder, target, logits);
  const Value x = widen(builder, logits);
  const Value if_true = builder.map(Fn::softplus, {builder.map(Fn::negative, {x})});
  const Value positive = weighted(builder, multiply(builder, if_true, target), positive_weight);
  const Value if_false = builder.map(Fn::softplus, {x});
  return add(builder, positive, multiply(builder, if_false, subtract(builder, 1, target)));
}

}  // namespace
}  // namespace ingot::ops

namespace ingot::table {

void add_elementwise_loss_operators(Table& table) {
  const Parameter reduction = defaulted("reduction", Kind::text, "mean");
  table.add("mse_loss", "The squared error of x against a target of its shape. The reduction is mean, sum or none",
            {input("x"), input("target"), reduction}, [](Builder& builder, Inputs in, Settings at) {
              return ops::reduce_losses(builder, ops::squared_errors(builder, in[0], in[1]), at.text("reduction"),
                                        in[0].dtype());
            });
  table.add("binary_cross_entropy",
            "The cross-entropy of sigmoid(logits) against probabilities, bools or integers of that shape. `weight` "
            "scales each loss, and `pos_weight` its part for a true target. The reduction is mean, sum or none",
            {input("logits"), input("target", Literal::own), optional_input("weight"), optional_input("pos_weight"),
             reduction},
            [](Builder& builder, Inputs in, Settings at) {
              const Value losses = ops::binary_cross_entropies(builder, in[0], in[1], in[3]);
              return ops::reduce_losses(builder, ops::weighted(builder, losses, in[2]), at.text("reduction"),
                                        in[0].dtype());
            });
}

}  // namespace ingot::table
