// Shapes, and tensors that are made from them.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/random.h"
#include "compiler/ops/sizes.h"
#include "frontend/tflite/call.h"

namespace ingot::tflite {
namespace {

Value sizes_as_result(Call& call, const Shape& sizes) {
  const Value wide = call.builder.sizes(sizes, {std::ssize(sizes)});
  return ops::cast_keeping_sizes(call.builder, wide, call.output_tensor().dtype);
}

Value range_of_numbers(Call& call) {
  Builder& builder = call.builder;
  const auto scalar = [&](int input) { return builder.reshape(call.values(input), {}); };
  const Values bounds = {scalar(0), scalar(1), scalar(2)};
  Value result;
  call.frame.reading.with_bound(
      bounds, [&] { result = ops::arange(builder, bounds[0], bounds[1], bounds[2], call.layer_name()); });
  return result;
}

Value one_hot_rows(Call& call) {
  Builder& builder = call.builder;
  const Shape depth = call.sizes(1);
  if (depth.size() != 1) fail("the depth must be one integer");
  const Value is_hot = ops::one_hot(builder, call.values(0), depth[0], call.options.integer(0));
  const Value on = builder.reshape(call.stored(2), {}), off = builder.reshape(call.stored(3), {});
  return ops::where(builder, is_hot, on, off);
}

ops::Seed seed_of(const Call& call) {
  const auto first = call.options.scalar<std::uint64_t>(0), second = call.options.scalar<std::uint64_t>(1);
  return first == 0 && second == 0 ? ops::Seed() : static_cast<std::int64_t>(first << 32 ^ second);
}

Value draw_numbers(Call& call) {
  const auto draw = call.name() == "RANDOM_UNIFORM" ? ops::uniform : ops::normal;
  const Value zero = call.builder.scalar(DType::f32, 0), one = call.builder.scalar(DType::f32, 1);
  return draw(call.builder, zero, one, call.sizes(0), seed_of(call));
}

Value draw_classes(Call& call) {
  const Shape count = call.sizes(1);
  if (count.size() != 1) fail("the number of samples must be one integer");
  return call.builder.cast(ops::categorical(call.builder, call.values(0), count[0], seed_of(call)),
                           call.output_tensor().dtype);
}

}  // namespace

void add_creation_operators(OperatorTable& table) {
  table.add_for_any_type("SHAPE", [](Call& call) { return sizes_as_result(call, call.stored(0).shape()); });
  table.add_for_any_type("RANK", [](Call& call) { return call.builder.scalar(DType::i32, call.stored(0).rank()); });
  table.add("BROADCAST_ARGS",
            [](Call& call) { return sizes_as_result(call, ops::broadcast_shapes({call.sizes(0), call.sizes(1)})); });
  table.add_for_any_type("BROADCAST_TO", [](Call& call) {
    const Value x = call.stored(0);
    return ops::broadcast_to(call.builder, x, call.sizes(1));
  });
  table.add_for_any_type("FILL", [](Call& call) {
    const Value element = call.builder.reshape(call.stored(1), {});
    return ops::full(call.builder, call.sizes(0), element);
  });
  table.add_for_any_type("ZEROS_LIKE", [](Call& call) {
    return ops::zeros(call.builder, call.stored(0).shape(), call.output_tensor().dtype);
  });
  table.add("RANGE", range_of_numbers);
  table.add_for_any_type("ONE_HOT", one_hot_rows);
  table.add("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", draw_numbers);
  table.add("MULTINOMIAL", draw_classes);
}

}  // namespace ingot::tflite
