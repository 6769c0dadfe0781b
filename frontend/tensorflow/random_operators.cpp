// Random numbers. The stateless ones are TensorFlow's own, from Philox, since a seed promises them. The others are
// Ingot's.
#include <array>
#include <numbers>

#include "compiler/ops/creation.h"
#include "compiler/ops/elements.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/random.h"
#include "compiler/ops/registry.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

using ops::add, ops::multiply;

// Words of 32 bits, each held in a u64.
class Philox {
 public:
  using Words = std::array<Value, 4>;

  explicit Philox(Builder& builder) : builder_(builder) {}

  Value low(Value x) const { return ops::elementwise(builder_, Fn::bitwise_and, {x, 0xffffffff}); }
  Value high(Value x) const { return ops::elementwise(builder_, Fn::right_shift, {x, 32}); }
  Value joined(Value low, Value high) const {
    return add(builder_, low, ops::elementwise(builder_, Fn::left_shift, {high, 32}));
  }

  // The counter is two u64, the lower first.
  Words block(Value key, Value first, Value second) const {
    Words state = {low(first), high(first), low(second), high(second)};
    std::array<Value, 2> keys = {low(key), high(key)};
    const auto mixed = [&](Value a, Value b, Value c) {
      return ops::elementwise(builder_, Fn::bitwise_xor, {ops::elementwise(builder_, Fn::bitwise_xor, {a, b}), c});
    };
    for (int round = 0; round < 10; ++round) {
      const Value a = multiply(builder_, state[0], 0xD2511F53), b = multiply(builder_, state[2], 0xCD9E8D57);
      state = {mixed(high(b), state[1], keys[0]), low(b), mixed(high(a), state[3], keys[1]), low(a)};
      keys = {low(add(builder_, keys[0], 0x9E3779B9)), low(add(builder_, keys[1], 0xBB67AE85))};
    }
    return state;
  }

 private:
  Builder& builder_;
};

Value word_at(Call& call, int input, std::int64_t index) {
  const Value words = call.tensor(input);
  if (!is_integer(words.dtype()) || !provably_less_equal(index + 1, element_count(words.shape())))
    fail("{} is not a seed, a key or a counter", to_string(words.type()));
  return call.builder.cast(ops::element_of(call.builder, words, index), DType::u64);
}

// The key and the two halves of the counter.
std::array<Value, 3> scrambled_seed(Call& call, int input) {
  const Philox philox(call.builder);
  const Value fixed = call.builder.constant(Array::from_integers(DType::u64, {}, {0x02461e29'3ec8f720}));
  const Philox::Words mixed = philox.block(fixed, word_at(call, input, 0), word_at(call, input, 1));
  return {philox.joined(mixed[0], mixed[1]), call.builder.scalar(DType::u64, 0), philox.joined(mixed[2], mixed[3])};
}

// Four words for every four elements of the result.
Philox::Words stateless_words(Call& call, const Dim& count) {
  constexpr std::int64_t kPhilox = 1, kAnyAlgorithm = 3;
  Builder& builder = call.builder;
  const bool has_key = call.node.op.ends_with("V2");
  if (has_key && call.integer(3) != kPhilox && call.integer(3) != kAnyAlgorithm)
    call.refuse("another algorithm than Philox");
  const auto [key, first, second] =
      has_key ? std::array{word_at(call, 1, 0), word_at(call, 2, 0), word_at(call, 2, 1)} : scrambled_seed(call, 1);
  const Value counter = add(builder, ops::positions(builder, ceil_divide(count, 4), 0, 1, DType::u64), first);
  return Philox(builder).block(key, counter,
                               add(builder, second, builder.cast(ops::less(builder, counter, first), DType::u64)));
}

// From 0 up to 1, by the word's lowest 23 bits.
Value fraction_of(Builder& builder, Value word) {
  return multiply(builder, builder.cast(ops::elementwise(builder, Fn::bitwise_and, {word, 0x7fffff}), DType::f32),
                  0x1p-23);
}

Value stateless_numbers(Call& call) {
  Builder& builder = call.builder;
  const Shape shape = call.sizes(0);
  const bool is_whole = call.node.op.find("Int") != std::string::npos;
  if (call.dtype("dtype", DType::f32) != (is_whole ? DType::i32 : DType::f32))
    call.refuse("another type than float32 or int32");
  const Philox::Words words = stateless_words(call, element_count(shape));
  Values numbers = mapped(words, [&](Value word) {
    if (!is_whole) return fraction_of(builder, word);
    const Value least = builder.cast(call.scalar(call.count() - 2), DType::i64),
                end = builder.cast(call.scalar(call.count() - 1), DType::i64);
    const Value step =
        ops::elementwise(builder, Fn::remainder, {builder.cast(word, DType::i64), ops::subtract(builder, end, least)});
    return builder.cast(add(builder, step, least), DType::i32);
  });
  for (std::size_t i = 0; i < numbers.size() && call.node.op.find("Normal") != std::string::npos; i += 2) {
    const Value logarithm = builder.map(Fn::log, {ops::maximum(builder, numbers[i], 1e-7)});
    const Value radius = builder.map(Fn::sqrt, {multiply(builder, logarithm, -2)}),
                angle = multiply(builder, numbers[i + 1], 2 * std::numbers::pi);
    numbers[i] = multiply(builder, radius, builder.map(Fn::sin, {angle}));
    numbers[i + 1] = multiply(builder, radius, builder.map(Fn::cos, {angle}));
  }
  return builder.reshape(
      ops::narrow(builder, ops::flatten(builder, ops::stack(builder, numbers, 1)), 0, 0, element_count(shape)), shape);
}

ops::Seed seed_of(const Call& call) {
  const std::uint64_t graph = call.integer("seed", 0), own = call.integer("seed2", 0);
  return graph == 0 && own == 0 ? ops::Seed() : static_cast<std::int64_t>(graph << 32 ^ own);
}

Value drawn_reals(Call& call) {
  const auto draw = call.node.op == "RandomUniform" ? ops::uniform : ops::normal;
  const DType dtype = call.dtype("dtype");
  return draw(call.builder, call.builder.scalar(dtype, 0), call.builder.scalar(dtype, 1), call.sizes(0), seed_of(call));
}

Value drawn_by(Call& call, std::string_view own, const Values& inputs, Attributes attributes) {
  if (const ops::Seed seed = seed_of(call)) attributes.set("seed", *seed);
  return apply_operator(call.builder, own, inputs, attributes)[0];
}

}  // namespace

void add_random_operators(OperatorTable& table) {
  table.add("StatelessRandomGetKeyCounter -> key counter", [](Call& call) {
    const auto [key, first, second] = scrambled_seed(call, 0);
    return Values{call.builder.reshape(key, {1}), ops::stack(call.builder, {first, second}, 0)};
  });
  table.add(
      "StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomNormal StatelessRandomNormalV2 "
      "StatelessRandomUniformInt StatelessRandomUniformIntV2",
      stateless_numbers);
  table.add("RandomUniform RandomStandardNormal", drawn_reals);
  table.add("RandomUniformInt", [](Call& call) {
    return drawn_by(call, "integers", {call.scalar(1), call.scalar(2)}, {{"size", call.sizes(0)}});
  });
  table.add("RandomShuffle", [](Call& call) {
    return call.tensor(0).rank() == 0 ? call.tensor(0) : drawn_by(call, "permutation", {call.tensor(0)}, {});
  });
  table.add("Multinomial", [](Call& call) {
    return call.builder.cast(ops::categorical(call.builder, call.tensor(0), call.size(1), seed_of(call)),
                             call.dtype("output_dtype", DType::i64));
  });
}

}  // namespace ingot::tensorflow
