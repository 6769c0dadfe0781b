// The optimisers of ai.onnx.preview.training. After the rate and the step come all the weights, all their gradients,
// and then each kind of average in turn. The results are the new weights, and then the new averages.
#include "compiler/ops/elementwise.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

using ops::add, ops::divide, ops::multiply, ops::subtract;

// Moves the averages, and gives what to take from one weight.
using Update = std::function<Value(Value rate, Value step, Value gradient, Values& averages)>;

Values optimize(Call& call, std::size_t kinds, const Update& update, double kept = 1) {
  Builder& builder = call.builder;
  const Values tensors = call.inputs_from(2);
  const std::size_t count = tensors.size() / (kinds + 2);
  if (count == 0 || tensors.size() % (kinds + 2) != 0) fail("each weight needs a gradient and {} averages", kinds);
  Values results((kinds + 1) * count);
  for (std::size_t i = 0; i < count; ++i) {
    const Value x = tensors[i];
    Values averages(kinds);
    for (std::size_t kind = 0; kind < kinds; ++kind) averages[kind] = tensors[(kind + 2) * count + i];
    const Value gradient = add(builder, multiply(builder, x, call.real("norm_coefficient", 0)), tensors[count + i]);
    const Value change =
        update(builder.cast(call.input(0), x.dtype()), builder.cast(call.input(1), x.dtype()), gradient, averages);
    results[i] = multiply(builder, subtract(builder, x, change), kept);
    for (std::size_t kind = 0; kind < kinds; ++kind) results[(kind + 1) * count + i] = averages[kind];
  }
  return results;
}

Value over_root(Call& call, Value x, Value squares) {
  return divide(call.builder, x, add(call.builder, call.builder.map(Fn::sqrt, {squares}), call.real("epsilon", 1e-6)));
}

Results adagrad(Call& call) {
  Builder& builder = call.builder;
  return optimize(call, 1, [&](Value rate, Value step, Value gradient, Values& sums) {
    sums[0] = add(builder, sums[0], multiply(builder, gradient, gradient));
    rate = divide(builder, rate, add(builder, multiply(builder, step, call.real("decay_factor", 0)), 1));
    return over_root(call, multiply(builder, rate, gradient), sums[0]);
  });
}

Results adam(Call& call) {
  Builder& builder = call.builder;
  const auto update = [&](Value rate, Value step, Value gradient, Values& averages) {
    const std::array shares = {call.real("alpha", 0.9), call.real("beta", 0.999)};
    Values weights;
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const Value term = i == 0 ? gradient : multiply(builder, gradient, gradient);
      averages[i] = add(builder, multiply(builder, averages[i], shares[i]), multiply(builder, term, 1 - shares[i]));
      weights.push_back(subtract(builder, 1, ops::elementwise(builder, Fn::power, {shares[i], step})));
    }
    const Value correction = divide(builder, builder.map(Fn::sqrt, {weights[1]}), weights[0]);
    rate = multiply(builder, rate, ops::where(builder, ops::less(builder, 0, step), correction, 1));
    return over_root(call, multiply(builder, rate, averages[0]), averages[1]);
  };
  return optimize(call, 2, update, 1 - call.real("norm_coefficient_post", 0));
}

Results momentum(Call& call) {
  Builder& builder = call.builder;
  return optimize(call, 1, [&](Value rate, Value step, Value gradient, Values& velocity) {
    const Value push =
        ops::where(builder, ops::less(builder, 0, step), multiply(builder, gradient, call.real("beta")), gradient);
    velocity[0] = add(builder, multiply(builder, velocity[0], call.real("alpha")), push);
    if (call.choice("mode", {"standard", "nesterov"}) == "standard") return multiply(builder, rate, velocity[0]);
    return multiply(builder, rate, add(builder, gradient, multiply(builder, velocity[0], call.real("alpha"))));
  });
}

}  // namespace

void add_optimizer_operators(OperatorTable& table) {
  table["ai.onnx.preview.training.Adagrad"] = adagrad;
  table["ai.onnx.preview.training.Adam"] = adam;
  table["ai.onnx.preview.training.Momentum"] = momentum;
}

}  // namespace ingot::onnx
