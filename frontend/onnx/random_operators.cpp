// The operators that draw random numbers.
#include <bit>
#include <cmath>

#include "compiler/ops/random.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

// The attribute is a float. A whole one means what the same integer does in a text graph.
ops::Seed seed_of(Call& call) {
  if (!call.has("seed")) return std::nullopt;
  const double seed = call.real("seed");
  const bool whole = std::abs(seed) < 0x1p63 && seed == std::floor(seed);
  return whole ? static_cast<std::int64_t>(seed) : std::bit_cast<std::int64_t>(seed);
}

Type type_from_attributes(Call& call) {
  if (!call.has("shape")) fail("the attribute 'shape' is missing");
  return {call.dtype("dtype", DType::f32), to_shape(call.integers("shape"))};
}

Type type_from_input(Call& call) { return {call.dtype("dtype", call.input(0).dtype()), call.input(0).shape()}; }

Value uniform(Call& call, const Type& type) {
  const Value low = call.builder.scalar(type.dtype, call.real("low", 0));
  const Value high = call.builder.scalar(type.dtype, call.real("high", 1));
  return ops::uniform(call.builder, low, high, type.shape, seed_of(call));
}

Value normal(Call& call, const Type& type) {
  const Value mean = call.builder.scalar(type.dtype, call.real("mean", 0));
  const Value scale = call.builder.scalar(type.dtype, call.real("scale", 1));
  return ops::normal(call.builder, mean, scale, type.shape, seed_of(call));
}

Results dropout(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const ops::Seed seed = call.has("seed") ? ops::Seed(call.integer("seed")) : std::nullopt;
  Value ratio = call.scalar_input(1), training = call.scalar_input(2);
  const double listed_ratio = call.real("ratio", 0.5);
  const bool is_test = call.flag("is_test", true);
  if (!ratio) ratio = builder.scalar(DType::f32, listed_ratio);
  if (!training) training = builder.scalar(DType::boolean, is_test ? 0 : 1);
  if (call.importer.predicts() && training.known()) training = builder.scalar(DType::boolean, 0);
  Values results = ops::dropout(builder, x, ratio, training, seed);
  if (call.opset() < 10) results[1] = builder.cast(results[1], x.dtype());
  return results;
}

}  // namespace

void add_random_operators(OperatorTable& table) {
  table["RandomUniform"] = [](Call& call) { return uniform(call, type_from_attributes(call)); };
  table["RandomUniformLike"] = [](Call& call) { return uniform(call, type_from_input(call)); };
  table["RandomNormal"] = [](Call& call) { return normal(call, type_from_attributes(call)); };
  table["RandomNormalLike"] = [](Call& call) { return normal(call, type_from_input(call)); };
  table["Bernoulli"] = [](Call& call) {
    return call.builder.cast(ops::bernoulli(call.builder, call.input(0), seed_of(call)), type_from_input(call).dtype);
  };
  table["Multinomial"] = [](Call& call) {
    const Value drawn = ops::categorical(call.builder, call.input(0), call.integer("sample_size", 1), seed_of(call));
    return call.builder.cast(drawn, call.dtype("dtype", DType::i32));
  };
  table["Dropout"] = dropout;
}

}  // namespace ingot::onnx
