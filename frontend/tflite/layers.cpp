#include "frontend/tflite/layers.h"

#include <algorithm>
#include <limits>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/support/shape_error.h"

namespace ingot::tflite {
namespace {

// The numbers of the fields among an operator's options, outermost axis first. The padding is always field 0.
struct SlidingFields {
  std::vector<int> strides, dilations;
};

SlidingFields sliding_fields(const std::string& name) {
  if (name == "CONV_2D") return {{2, 1}, {5, 4}};
  if (name == "DEPTHWISE_CONV_2D") return {{2, 1}, {6, 5}};
  if (name.starts_with("CONV_3D")) return {{1, 3, 2}, {5, 7, 6}};
  return {{2, 1}, {}};
}

Ints positive_options(const Call& call, const std::vector<int>& fields, int fallback, std::string_view what) {
  const Ints values = mapped(fields, [&](int field) { return call.options.integer(field, fallback); });
  if (std::ranges::any_of(values, [](std::int64_t value) { return value < 1; }))
    fail("the {} must be positive, not {}", what, to_string(values));
  return values;
}

// How a window moves over `space`. SAME padding gives ceil(size / stride) results, with an odd element at the end.
op::Conv sliding_over(const Call& call, const Shape& space, const Shape& window) {
  const SlidingFields fields = sliding_fields(call.name());
  op::Conv conv{.strides = positive_options(call, fields.strides, 0, "strides"),
                .dilations = positive_options(call, fields.dilations, 1, "dilations"),
                .input_dilations = Ints(space.size(), 1),
                .groups = 1};
  conv.dilations.resize(space.size(), 1);
  const int padding = call.options.byte(0);
  if (padding != 0 && padding != 1) call.refuse(fmt::format("the padding {}", padding));
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const Dim reach = (window[axis] - 1) * conv.dilations[axis] + 1;
    const Dim last_start = (ceil_divide(space[axis], conv.strides[axis]) - 1) * conv.strides[axis];
    const Dim total = padding == 0 ? max(last_start + reach - space[axis], 0) : Dim(0);
    conv.before.push_back(floor_divide(total, 2));
    conv.after.push_back(total - conv.before.back());
  }
  return conv;
}

Shape inner_axes(const Shape& shape) { return {shape.begin() + 1, shape.end() - 1}; }

// It is the transpose of the convolution that would take the result's shape back to the input's.
Convolution transposed_convolution(Call& call, int rank) {
  Builder& builder = call.builder;
  const Value x = call.stored(2);
  require_rank(x, rank, "the input");
  const Ints order = rank == 4 ? Ints{1, 2, 3, 0} : Ints{0, 1, 2, 4, 3};
  const Value weights = ops::flip(builder, builder.transpose(call.values(1), order), identity_permutation(rank - 2));
  const Shape result = call.sizes(0);
  if (std::ssize(result) != rank) fail_on_shape("the result cannot have the shape {}", to_string(result));
  builder.require_equal(result.back(), weights.shape().back(), "the result's channels must be those of the weights");
  // A converter may have written the batch size that it saw. Each item is computed alone, so the input's serves.
  if (result[0] != 1) builder.require_equal(result[0], x.shape()[0], "the result's batch must be that of the input");
  op::Conv conv = sliding_over(call, inner_axes(result), {weights.shape().begin(), weights.shape().end() - 2});
  std::swap(conv.strides, conv.input_dilations);
  for (int axis = 0; axis < rank - 2; ++axis) {
    const Dim reach = (weights.shape()[axis] - 1) * conv.dilations[axis];
    const Dim spread = (x.shape()[axis + 1] - 1) * conv.input_dilations[axis] + 1;
    conv.before[axis] = reach - conv.before[axis];
    conv.after[axis] = result[axis + 1] + reach - spread - conv.before[axis];
  }
  return {conv, 2, 3, weights};
}

}  // namespace

Activation fused_activation(const Call& call) {
  // clang-format off
  static const std::map<std::string_view, int> fields = {
      {"ADD", 0}, {"SUB", 0}, {"MUL", 0}, {"DIV", 0}, {"FULLY_CONNECTED", 0}, {"L2_NORMALIZATION", 0}, {"RNN", 0},
      {"LSTM", 0}, {"UNIDIRECTIONAL_SEQUENCE_LSTM", 0}, {"BIDIRECTIONAL_SEQUENCE_LSTM", 0},
      {"CONCATENATION", 1}, {"SVDF", 1}, {"UNIDIRECTIONAL_SEQUENCE_RNN", 1}, {"BIDIRECTIONAL_SEQUENCE_RNN", 1},
      {"CONV_2D", 3}, {"TRANSPOSE_CONV", 3}, {"DEPTHWISE_CONV_2D", 4}, {"CONV_3D", 4}, {"CONV_3D_TRANSPOSE", 4},
      {"AVERAGE_POOL_2D", 5}, {"MAX_POOL_2D", 5}, {"L2_POOL_2D", 5},
  };
  // clang-format on
  const auto field = fields.find(call.name());
  const int code = field == fields.end() ? 0 : call.options.byte(field->second);
  if (code < 0 || code > static_cast<int>(Activation::sign_bit)) call.refuse(fmt::format("the activation {}", code));
  return static_cast<Activation>(code);
}

std::pair<float, float> clamp_range(const Call& call) {
  constexpr float kNoLimit = std::numeric_limits<float>::infinity();
  switch (fused_activation(call)) {
    case Activation::none:
      return {-kNoLimit, kNoLimit};
    case Activation::relu:
      return {0, kNoLimit};
    case Activation::relu_n1_to_1:
      return {-1, 1};
    case Activation::relu6:
      return {0, 6};
    default:
      call.refuse("a fused activation that is not a clamp");
  }
}

Value activate(Builder& builder, Value x, Activation activation) {
  const auto clamp = [&](double low, double high) {
    return ops::clip(builder, x, builder.scalar(x.dtype(), low), builder.scalar(x.dtype(), high));
  };
  switch (activation) {
    case Activation::none:
      return x;
    case Activation::relu:
      return is_float(x.dtype()) ? builder.map(Fn::relu, {x}) : ops::maximum(builder, x, 0.0);
    case Activation::relu_n1_to_1:
      return clamp(-1, 1);
    case Activation::relu6:
      return clamp(0, 6);
    case Activation::tanh:
      return builder.map(Fn::tanh, {x});
    default:
      throw reader::Refusal(Error("the activation SIGN_BIT is not supported"));
  }
}

Value clamp_result(Call& call, Value x) {
  clamp_range(call);
  return activate(call.builder, x, fused_activation(call));
}

Value stored_zero(Call& call) {
  const Tensor& tensor = call.output_tensor();
  const std::int64_t zero = tensor.is_quantized() ? tensor.stored_zero_point() : tensor.stored_offset();
  return call.builder.scalar(tensor.stored_dtype(), static_cast<double>(zero));
}

Value spread_out(Builder& builder, Value x, const Ints& steps, Value gap) {
  if (std::ssize(steps) != x.rank() || std::ranges::any_of(steps, [](std::int64_t step) { return step < 1; }))
    fail("cannot dilate {} by {}", to_string(x.type()), to_string(steps));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (steps[axis] == 1) continue;
    Shape shape = x.shape(), after(x.rank() + 1);
    after[axis + 1] = steps[axis] - 1;
    shape[axis] = shape[axis] * steps[axis];
    x = ops::pad(builder, ops::expand_dims(builder, x, {axis + 1}), Shape(after.size()), after, "constant", gap);
    x = ops::narrow(builder, builder.reshape(x, shape), axis, 0, max(shape[axis] - steps[axis] + 1, 0));
  }
  return x;
}

Convolution convolution_of(Call& call) {
  Builder& builder = call.builder;
  const int rank = call.name().starts_with("CONV_3D") ? 5 : 4;
  Value weights = call.values(1);
  require_rank(weights, rank, "the weights");
  if (call.name().find("TRANSPOSE") != std::string::npos) return transposed_convolution(call, rank);
  const Value x = call.stored(0);
  require_rank(x, rank, "the input");
  if (rank == 4) {
    const bool is_depthwise = call.name() == "DEPTHWISE_CONV_2D";
    const Shape& stored = weights.shape();
    weights = is_depthwise ? builder.reshape(weights, {stored[1], stored[2], 1, stored[3]})
                           : builder.transpose(weights, {1, 2, 3, 0});
  }
  op::Conv conv = sliding_over(call, inner_axes(x.shape()), {weights.shape().begin(), weights.shape().end() - 2});
  const Dim& channels = x.shape().back();
  const std::int64_t each = weights.shape()[rank - 2].value();
  const std::int64_t all = channels.is_constant() ? channels.value() : call.input_tensor(0).shape.at(rank - 1);
  if (each == 0 || all == 0 || all % each != 0)
    fail_on_shape("the weights, {}, do not fit {}", to_string(call.values(1).type()), to_string(x.type()));
  conv.groups = all / each;
  return {conv, 0, 2, weights};
}

op::Window pooling_window(Call& call, Fn function) {
  const Value x = call.stored(0);
  require_rank(x, 4, "the input");
  const Ints size = positive_options(call, {4, 3}, 0, "window");
  const op::Conv moves = sliding_over(call, inner_axes(x.shape()), to_shape(size));
  return {function,
          {1, size[0], size[1], 1},
          {1, moves.strides[0], moves.strides[1], 1},
          {1, 1, 1, 1},
          {0, moves.before[0], moves.before[1], 0},
          {0, moves.after[0], moves.after[1], 0}};
}

Value window_counts(Builder& builder, const op::Window& window, const Shape& input, DType dtype) {
  op::Window sums = window;
  sums.function = Fn::add;
  return builder.add(sums, {ops::broadcast_to(builder, builder.scalar(dtype, 1), {1, input[1], input[2], 1})});
}

Dense dense_of(Call& call) {
  constexpr int kWeightsFormat = 1, kKeepsAxes = 2, kQuantizationSpec = 5;
  if (call.options.byte(kWeightsFormat) != 0) call.refuse("shuffled weights");
  if (!call.options.bytes(kQuantizationSpec).empty()) call.refuse("a quantisation scheme of its own");
  const Value x = call.stored(0), weights = call.values(1);
  require_rank(weights, 2, "the weights");
  const bool keeps_axes = call.options.flag(kKeepsAxes) && x.rank() > 0;
  return {keeps_axes ? x : ops::reshape(call.builder, x, {-1, weights.shape()[1]}),
          call.builder.transpose(weights, {1, 0})};
}

Ints reduced_axes(Call& call) {
  const int rank = call.stored(0).rank();
  std::set<std::int64_t> axes;
  for (const std::int64_t axis : rank == 0 ? Ints() : call.integers(1)) axes.insert(ops::normalize_axis(axis, rank));
  return {axes.begin(), axes.end()};
}

}  // namespace ingot::tflite
