// The quantise and dequantise operators of PT2E, as torch/ao/quantization/fx/_decomposed.py defines them. The pass
// `integers` then finds the products between them.
#include <limits>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduction.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {
namespace {

// A scale or a zero point, as that type, made to broadcast against x. It is null if it is left out.
Value parameter_for(Call& call, Key key, DType dtype, Value x) {
  Builder& builder = call.builder;
  if (!call.has(key)) return {};
  const Value given = call.operand(key, dtype);
  if (call.has("group_size")) {
    Shape shape = x.shape();
    const Dim size = min(call.size("group_size"), size_along(x, -1));
    shape.back() = floor_divide(shape.back(), size);
    return ops::spread_parameter(builder, builder.reshape(given, shape), x.shape(), -1, size.value());
  }
  if (call.name().ends_with("per_token")) return given;
  return ops::spread_parameter(builder, given, x.shape(), call.integer("axis", 0));
}

// x / scale + zero_point, rounded and clamped, as `dtype`.
Value quantized(Call& call, DType dtype) {
  Builder& builder = call.builder;
  const Value x = call.operand(0, DType::f32), zero_point = parameter_for(call, 2, DType::f32, x);
  // The inverse is taken in the scale's own type.
  const DType precise = call.argument(1).kind == Argument::Kind::tensor ? call.meta(1).dtype : DType::f64;
  Value scaled =
      ops::multiply(builder, x, builder.cast(ops::divide(builder, 1, parameter_for(call, 1, precise, x)), DType::f32));
  const bool shifts_first = call.has("group_size") || call.name().ends_with("per_token");
  if (shifts_first && zero_point) scaled = ops::add(builder, scaled, zero_point);
  const Value result = ops::quantize_scaled(builder, scaled, shifts_first ? Value() : zero_point, dtype);
  const auto limit = [&](const char* key, double own) {
    const bool is_own = !call.argument(key).is_named() && call.real(key) == own;
    return is_own || holds_reals(dtype) ? Value() : builder.reshape(call.operand(key, dtype), {});
  };
  const Value low = limit("quant_min", holds_reals(dtype) ? 0 : static_cast<double>(lowest_integer(dtype)));
  return ops::clip(builder, result, low,
                   limit("quant_max", holds_reals(dtype) ? 0 : static_cast<double>(highest_integer(dtype))));
}

Value dequantized(Call& call, Value values) {
  call.ignore({"quant_min", "quant_max", "out_dtype", "output_dtype"});
  // As the values' own type, the zero point shows that it is one of their integers.
  const bool is_whole = call.has(2) && !is_float(call.tensor(2).dtype()) && is_integer(values.dtype());
  const Value zero_point = parameter_for(call, 2, is_whole ? values.dtype() : DType::f32, values);
  return ops::dequantize(call.builder, values, parameter_for(call, 1, DType::f32, values), zero_point);
}

// The range over the last axis, or over all, widened to hold 0.
std::pair<Value, Value> range_of_input(Call& call, bool by_token) {
  Builder& builder = call.builder;
  const Value x = by_token ? call.operand(0, DType::f32) : ops::flatten(builder, call.operand(0, DType::f32));
  const Value low = ops::minimum(builder, ops::reduce(builder, Fn::minimum, x, {-1}), 0);
  return {low, ops::maximum(builder, ops::reduce(builder, Fn::maximum, x, {-1}), 0)};
}

Results choose_parameters(Call& call) {
  Builder& builder = call.builder;
  const auto [low, high] = range_of_input(call, false);
  const double least = call.real("quant_min"), most = call.real("quant_max"), epsilon = call.real("eps");
  if (call.name().ends_with("symmetric")) {
    constexpr std::int64_t kUnsignedByte = 1;
    const Value reach = ops::maximum(builder, builder.map(Fn::negative, {low}), high);
    return Values{ops::maximum(builder, ops::divide(builder, reach, (most - least) / 2), epsilon),
                  builder.sizes({call.integer("dtype") == kUnsignedByte ? 128 : 0}, {1})};
  }
  const Value scale =
      ops::maximum(builder, ops::divide(builder, ops::subtract(builder, high, low), most - least), epsilon);
  const Value zero_point = ops::subtract(builder, least, builder.map(Fn::round, {ops::divide(builder, low, scale)}));
  return Values{scale, ops::minimum(builder, ops::maximum(builder, zero_point, least), most)};
}

// These are always for i8.
Results choose_for_tokens(Call& call) {
  Builder& builder = call.builder;
  const auto [low, high] = range_of_input(call, true);
  if (call.name().ends_with("per_token")) {
    const Value reach = ops::maximum(builder, ops::maximum(builder, builder.map(Fn::negative, {low}), high), 1e-5);
    return Values{ops::divide(builder, reach, 127), ops::broadcast_to(builder, builder.size(0), reach.shape())};
  }
  const Value scale = ops::maximum(builder, ops::divide(builder, ops::subtract(builder, high, low), 255),
                                   std::numeric_limits<float>::epsilon());
  const Value below = ops::divide(builder, low, scale), above = ops::divide(builder, high, scale);
  const Value first = ops::add(builder, below, -128),
              leans_up = ops::less(builder, 0, ops::add(builder, first, ops::add(builder, above, 127)));
  const Value from_low = ops::subtract(builder, -128, below);
  const Value zero_point = ops::where(builder, leans_up, from_low, ops::subtract(builder, 127, above));
  return Values{scale, builder.map(Fn::round, {ops::minimum(builder, ops::maximum(builder, zero_point, -128), 127)})};
}

}  // namespace

void add_quantized_operators(OperatorTable& table) {
  const auto add = [&](std::string_view name, const std::function<Results(Call&)>& build) {
    table.add(fmt::format("quantized_decomposed.{}", name), build);
  };
  for (const char* grain : {"tensor", "channel", "token", "channel_group"}) {
    add(fmt::format("quantize_per_{}", grain), [](Call& call) { return quantized(call, call.dtype()); });
    add(fmt::format("dequantize_per_{}", grain), [](Call& call) { return dequantized(call, call.self()); });
  }
  for (const char* name : {"choose_qparams", "choose_qparams_symmetric"}) add(name, choose_parameters);
  for (const char* name :
       {"choose_qparams_per_token", "choose_qparams_per_token_asymmetric", "_choose_qparams_per_token_asymmetric_impl"})
    add(name, choose_for_tokens);
  add("convert_element_type", [](Call& call) { return call.self(); });
  table.add("fake_quantize_per_tensor_affine fake_quantize_per_channel_affine",
            [](Call& call) { return dequantized(call, quantized(call, DType::i32)); });
}

}  // namespace ingot::pytorch
