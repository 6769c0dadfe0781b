// The operator batch_norm, with its two modes: by the batch's own statistics, or by the running ones.
#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// The read that gives a running statistic.
const Node& variable_behind(const Builder& builder, Value statistic, std::string_view role) {
  const Node* read = statistic.node_if(Op::read);
  const auto is_that_param = [&](const Variable& variable) {
    return variable.trainable && variable.name == read->variable();
  };
  if (read == nullptr || (builder.variables != nullptr && std::ranges::any_of(*builder.variables, is_that_param))) {
    throw Error(fmt::format("in training, batch_norm updates its {}, so that must be a `var`", role),
                fmt::format("declare one with an element for each channel, as in var {}: f32[16] = {}", role,
                            role == "mean" ? 0 : 1));
  }
  if (!is_float(statistic.dtype())) fail("the {} must be floats, not {}", role, to_string(statistic.type()));
  return *read;
}

// The variable is read again, since another call may have updated it after the caller's read.
void update(Builder& builder, const Node& read, Value measured, double momentum) {
  const Value old = builder.add(Op::read, {}, read.attributes);
  const Value kept = multiply(builder, builder.cast(old, measured.dtype()), 1 - momentum);
  const Value next = add(builder, kept, multiply(builder, builder.reshape(measured, old.shape()), momentum));
  builder.add_node(op::Write{read.variable()},
                   apply_operator(builder, "stop_gradient", {builder.cast(next, old.dtype())}));
}

struct Layer {
  Value x, scale, bias, mean, variance;
  double epsilon, momentum;
};

// `training` is null if it is known to be true.
Value batch_norm_in_training(Builder& builder, const Layer& layer, Value training) {
  if (layer.x.rank() < 2) fail_on_shape("expected [batch, channels, ...], not {}", to_string(layer.x.type()));
  if (!is_float(layer.x.dtype()))
    throw Error(fmt::format("batch_norm takes floats, not {}", to_string(layer.x.type())), "cast it, as in f32(x)");
  const Node& mean_read = variable_behind(builder, layer.mean, "mean");
  const Node& variance_read = variable_behind(builder, layer.variance, "variance");
  Value x = widen(builder, layer.x);
  for (const Value statistic : {layer.mean, layer.variance}) {
    const std::string what = fmt::format("{} does not have one element for each channel of {}",
                                         to_string(statistic.type()), to_string(layer.x.type()));
    if (statistic.rank() != 1) throw ShapeError(what);
    x = with_size(builder, x, 1, statistic.shape()[0], what);
  }
  Ints axes = identity_permutation(x.rank());
  axes.erase(axes.begin() + 1);
  const Dim count = element_count(permute(x.shape(), axes));

  const auto measure = [&] {
    const std::string too_few = "in training, batch_norm needs more than one value for each channel";
    // A model that is only evaluated may have a batch of one.
    if (!training) builder.require_less_equal(2, count, too_few);
    if (training) builder.add_node(op::Assert{too_few}, {less(builder, 1, builder.size(count))});
    const Value average = mean(builder, x, axes, false);
    const Value centred = subtract(builder, x, expand_dims(builder, average, axes));
    const Value spread = mean(builder, multiply(builder, centred, centred), axes, false);
    const Value total = size_as(builder, count, x.dtype());
    update(builder, mean_read, average, layer.momentum);
    update(builder, variance_read, multiply(builder, spread, divide(builder, total, subtract(builder, total, 1))),
           layer.momentum);
    return Values{average, spread};
  };
  const auto recall = [&] {
    return Values{builder.cast(layer.mean, x.dtype()), builder.cast(layer.variance, x.dtype())};
  };
  Values statistics;
  if (training) {
    Block measuring = builder.region(measure);
    statistics = builder.if_else(training, std::move(measuring), builder.region(recall));
  } else {
    statistics = measure();
  }
  return builder.cast(batch_norm(builder, x, layer.scale, layer.bias, statistics[0], statistics[1], layer.epsilon),
                      layer.x.dtype());
}

Value batch_norm_by_mode(Builder& builder, const Layer& layer, Value training) {
  if (training && training.type() != Type{DType::boolean, {}})
    fail("`training` must be a bool scalar, not {}", to_string(training.type()));
  if (!(layer.momentum >= 0 && layer.momentum <= 1))
    fail("the momentum of batch_norm is {}, which is not between 0 and 1", layer.momentum);
  const std::optional<Array> known = training ? evaluate_constant(training) : Array(DType::boolean, {});
  if (known && known->integer(0) == 0)
    return batch_norm(builder, layer.x, layer.scale, layer.bias, layer.mean, layer.variance, layer.epsilon);
  return batch_norm_in_training(builder, layer, known ? Value() : training);
}

}  // namespace
}  // namespace ingot::ops

namespace ingot::table {

void add_batch_norm_operators(Table& table) {
  table.add("batch_norm",
            "Normalises each channel of [batch, channels, ...] with the given statistics. If `training` is true, it "
            "uses the batch's own, and moves the given ones, which are `var`s, towards them by `momentum`",
            {input("x"), input("scale"), input("bias"), input("mean"), input("variance"),
             defaulted("epsilon", Kind::real, 1e-5), optional_input("training", Literal::boolean),
             defaulted("momentum", Kind::real, 0.1)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::batch_norm_by_mode(
                  builder, {in[0], in[1], in[2], in[3], in[4], at.real("epsilon"), at.real("momentum")}, in[5]);
            });
}

}  // namespace ingot::table
