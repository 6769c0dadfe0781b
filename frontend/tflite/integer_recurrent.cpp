// The quantised LSTM and SVDF, which keep their state in variable tensors.
#include <algorithm>
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"
#include "frontend/tflite/integer_operators.h"
#include "frontend/tflite/integer_tables.h"

namespace ingot::tflite {
namespace {

constexpr ops::FixedRange kWordRange = {DType::i16, 0, -32768, 32767};

// The state of a sequence layer, as [batch, size].
Value state_matrix(Call& call, int input, const Dim& batch, const Dim& size) {
  const Value state = call.stored(input);
  call.builder.require_equal(element_count(state.shape()), batch * size,
                             "the state must fit the input and the weights");
  return call.builder.reshape(state, {batch, size});
}

// Before its activation a gate has 12 bits after the point, and 15 after it.
class IntegerLstm {
 public:
  explicit IntegerLstm(Call& call) : call_(call), builder_(call.builder) {
    const DType dtype = require_codes(call, kSignedCodes);
    for (int input = 1; input < call.input_count(); ++input) {
      const bool is_needed =
          input <= 8 || (input >= kBiases && input < kBiases + kGates) || input == kHidden || input == kCell;
      if (call.has(input) != is_needed)
        call.refuse("quantised data and a coupled input gate, peepholes, a projection or layer normalisation");
    }
    if (fused_activation(call) != Activation::tanh) call.refuse("quantised data and an activation other than tanh");
    coded(call, call.input_tensor(kHidden), {dtype});
    if (coded(call, call.input_tensor(kCell), {DType::i16}).zero_point() != 0)
      call.refuse("a cell state whose zero point is not 0");
    from_input_ = gate_weights(0, kInputWeights);
    from_hidden_ = gate_weights(kHidden, kHiddenWeights);
    units_ = call.values(kInputWeights).shape()[0];
    Values biases;
    for (int gate = 0; gate < kGates; ++gate) {
      biases.push_back(ops::with_shape(builder_, call.values(kBiases + gate), {units_}, "a bias must fit the weights"));
      if (!is_signed(biases.back().dtype())) call.refuse("quantised data and a bias that is not");
    }
    from_input_.bias = ops::concatenate(builder_, biases, 0);
  }

  Value run() {
    const Value x = call_.stored(0);
    require_rank(x, 3, "the input");
    const int time_axis = call_.options.flag(3) ? 0 : 1;
    const Dim batch = x.shape()[1 - time_axis];
    const Values initial = {state_matrix(call_, kHidden, batch, units_), state_matrix(call_, kCell, batch, units_),
                            ops::zeros(builder_, {x.shape()[0], x.shape()[1], units_}, x.dtype())};
    const Values last =
        ops::counted_loop(builder_, x.shape()[time_axis], initial, [&](Value time, const Values& carried) -> Values {
          const auto [hidden, cell] = step(ops::gather(builder_, x, {time}, time_axis), carried[0], carried[1]);
          return {hidden, cell, ops::scatter(builder_, carried[2], hidden, {time}, time_axis)};
        });
    call_.update(kHidden, last[0]);
    call_.update(kCell, last[1]);
    return last[2];
  }

 private:
  // Positions among the inputs. The gates are in the order input, forget, cell, output.
  static constexpr int kGates = 4, kInputWeights = 1, kHiddenWeights = 5, kBiases = 12, kHidden = 18, kCell = 19;

  // Those of all the gates, side by side.
  struct Weights {
    int operand = 0, first = 0;
    Value matrix, bias;
    ops::FixedScales scales;
  };

  Weights gate_weights(int operand, int first) {
    Weights all{.operand = operand, .first = first};
    Values parts;
    for (int input = first; input < first + kGates; ++input) {
      const Tensor& weights = coded(call_, call_.input_tensor(input), {DType::i8});
      if (weights.zero_point() != 0) call_.refuse("int8 weights whose zero points are not 0");
      parts.push_back(call_.values(input));
      require_rank(parts.back(), 2, "the weights");
      builder_.require_equal(parts.back().shape()[0], call_.values(kInputWeights).shape()[0],
                             "all the gates must have one size");
      const double unit = scale_of(call_.input_tensor(operand)) * weights.scale();
      all.scales.insert(all.scales.end(), parts.back().shape()[0].value(), ops::to_fixed_scale(unit * 0x1p12));
    }
    all.matrix = builder_.transpose(ops::concatenate(builder_, parts, 0), {1, 0});
    return all;
  }

  Formula share_of_gates(Value x, const Weights& weights) const {
    const Formula sums = sums_of(
        builder_,
        {x, call_.input_tensor(weights.operand), weights.matrix, call_.input_tensor(weights.first), weights.bias},
        x.dtype() == DType::i16 ? DType::i64 : DType::i32);
    return cast_to({builder_, to_codes(sums, weights.scales, kWordRange)}, DType::i32);
  }

  std::pair<Value, Value> step(Value x, Value hidden, Value cell) const {
    const Formula from_input = share_of_gates(x, from_input_);
    const Value gates = to_codes(from_input + share_of_gates(hidden, from_hidden_), kWordRange);
    const auto gate = [&](int which) {
      return cast_to({builder_, ops::narrow(builder_, gates, 1, units_ * which, units_)}, DType::i32) * 3;
    };
    const auto term = [&](const Formula& product, double scale) {
      return cast_to({builder_, to_codes(product, scale, kWordRange)}, DType::i32);
    };
    const double cell_scale = call_.input_tensor(kCell).scale(), clip = call_.options.real(1);
    const Formula kept = term(interpolated_logistic(gate(1)) * cast_to({builder_, cell}, DType::i32), 0x1p-15);
    const Formula entering = interpolated_logistic(gate(0));
    const Formula added = term(entering * interpolated_tanh(gate(2)), 0x1p-30 / cell_scale);
    const double most = std::trunc(std::min(clip / cell_scale, 32767.0));
    const Formula next = clip > 0 ? limited(kept + added, -most, most) : limited(kept + added, -32768, 32767);

    // The cell's scale counts as the nearest power of two.
    const int shift = static_cast<int>(std::round(std::log2(cell_scale))) + 12;
    if (shift < -30 || shift > 14) call_.refuse(fmt::format("a cell state whose scale is {}", cell_scale));
    const Formula squashed =
        interpolated_tanh(shift >= 0 ? next * (3 << shift) : (next * 3 + std::ldexp(1, -shift - 1)) >> -shift);
    const Tensor& output = call_.input_tensor(kHidden);
    return {to_codes(squashed * interpolated_logistic(gate(3)), 0x1p-30 / output.scale(), range_of(output)),
            cast_to(next, DType::i16)};
  }

  Call& call_;
  Builder& builder_;
  Weights from_input_, from_hidden_;
  Dim units_;
};

// Each filter remembers its last few responses, and weighs them over time. The kernels apply no activation.
Value integer_svdf(Call& call) {
  constexpr int kFeatureWeights = 1, kTimeWeights = 2, kBias = 3, kState = 4;
  require_codes(call, {DType::i8});
  Builder& builder = call.builder;
  const Tensor &input = call.input_tensor(0), &state = coded(call, call.input_tensor(kState), kSignedCodes);
  const Tensor& by_feature = coded(call, call.input_tensor(kFeatureWeights), {DType::i8});
  const Tensor& by_time = coded(call, call.input_tensor(kTimeWeights), {state.dtype});
  if (by_feature.zero_point() != 0 || by_time.zero_point() != 0) call.refuse("weights whose zero points are not 0");
  const Value x = call.stored(0), features = call.values(kFeatureWeights), times = call.values(kTimeWeights);
  require_rank(x, 2, "the input");
  require_rank(features, 2, "the weights");
  require_rank(times, 2, "the weights");
  const std::int64_t rank = call.options.integer(0), filters = features.shape()[0].value();
  const Dim batch = x.shape()[0], memory = times.shape()[1];
  if (rank < 1 || filters % rank != 0 || times.shape()[0] != filters || memory == 0)
    fail_on_shape("the weights, {} and {}, do not fit a rank of {}", to_string(features.type()),
                  to_string(times.type()), rank);

  const Formula sums = sums_of(builder, {x, input, builder.transpose(features, {1, 0}), by_feature, {}}, DType::i32);
  // The state's zero point is added after the clamp, and so may wrap.
  const auto lowest = static_cast<double>(lowest_integer(state.dtype));
  const Formula response = rescaled(sums, {ops::to_fixed_scale(scale_of(input) * by_feature.scale() / state.scale())});
  const Value newest = cast_to(limited(response, lowest, -lowest - 1) + static_cast<double>(state.stored_zero_point()),
                               state.stored_dtype());
  const Value old = builder.reshape(state_matrix(call, kState, batch, memory * filters), {batch, filters, memory});
  const Value responses = ops::concatenate(
      builder, {ops::narrow(builder, old, 2, 1, memory - 1), ops::expand_dims(builder, newest, {2})}, 2);
  call.update(kState, responses);

  const Value terms =
      ops::multiply(builder, steps_of({builder, responses}, state).value, builder.cast(times, DType::i32));
  Value total = ops::sum(builder, builder.reshape(terms, {batch, filters / rank, memory * rank}), {2}, false);
  if (call.has(kBias))
    total =
        ops::add(builder, total, ops::with_shape(builder, call.values(kBias), {filters / rank}, "the bias must fit"));
  return to_codes({builder, total}, scale_of(state) * by_time.scale() / call.output_tensor().scale(),
                  range_of(call.output_tensor()));
}

}  // namespace

void add_integer_recurrent(OperatorTable& table) {
  table.add_integer("UNIDIRECTIONAL_SEQUENCE_LSTM", [](Call& call) { return IntegerLstm(call).run(); });
  table.add_integer("SVDF", integer_svdf);
}

}  // namespace ingot::tflite
