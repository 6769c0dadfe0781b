// Gradients of random programs against finite differences. Every value has one shape, so any step can follow any other.
#include <doctest/doctest.h>

#include <random>

#include "tests/compiler/autodiff/differences.h"
#include "tests/support/random/random_graph.h"

namespace ingot::testing {
namespace {

// {0} to {2} are values of [n, 4], and {3} is a number from 1 to 3.
constexpr const char* kSteps[] = {
    "{0} * {1} + {2}",
    "{0} / (2 + {1} * {1})",
    "where({0} > 0.1, {1}, {2} * s)",
    "maximum({0}, {1} * 0.7 + 0.11)",
    "{0} @ w",
    "{0} @ w.T * w[{3}]",
    "{0} @ ({1}.T @ {2})",
    "softmax({0} * {3}, axis=0)",
    "layer_norm({0} + w[0], w[1])",
    "{0} - max({1} + w[2], axis=1, keepdims=true) * mean({2})",
    "cumsum({0}[::-1], axis=0)",
    "cumprod({0}, axis=1)",
    "concatenate({0}[:, {3}:], {1}[:, :{3}], axis=1)",
    "pad({0}[:, ::-2], [[0, 0], [1, 1]])",
    "{0}[:, [3, 3, 0, -{3}]]",
    "scatter({0}, {1}[:, :2], i64([{3}, 1]), axis=1)",
    "sort({0} + w[3], axis=1)",
    "conv({0}[None, None], w[None, None, :3, :3], pads=1)[0, 0]",
    "average_pool({0}[None], [3], strides=1, pads=1)[0]",
    "max_pool(({0} + w[1])[None], [2], strides=1, pads=[1, 0])[0]",
    "irfft(rfft({0}) * s, 4)",
    "{0} * sum({1}[{1} > 0.2])",
    "{0} * kept",
};

class Writer {
 public:
  explicit Writer(std::uint64_t seed) : random_(seed) {}

  std::string block(int count, int depth) {
    std::string text;
    for (int i = 0; i < count; ++i) text += statement(depth) + "\n";
    return text;
  }

  int below(int limit) { return static_cast<int>(random_() % limit); }

 private:
  std::string name() { return std::string(1, "abc"[below(3)]); }

  std::string statement(int depth) {
    const std::string target = name(), counter = fmt::format("k{}", depth);
    const int kind = depth < 2 ? below(14) : 5 + below(9), trips = below(4);
    const auto inner = [&] { return block(1 + below(2), depth + 1); };
    if (kind == 0) {
      const std::string first = inner();
      return fmt::format("if sum({}) > 0.05 {{\n{}}} else {{\n{}}}", target, first, inner());
    }
    if (kind == 1) return fmt::format("for {} in range({}) {{\n{}}}", counter, trips, inner());
    if (kind == 2)
      return fmt::format("for {0} in range(n) {{\n{1}{2}[{0}] = w[0] * {2}[{0} - 1]\n}}", counter, inner(), target);
    if (kind == 3)
      return fmt::format("for {0} in range(3) {{\nif sum({1}) > 1.05 {{ break }}\n{2}}}", counter, target, inner());
    if (kind == 5) return fmt::format("kept = sin(kept + sum({}, axis=0))", target);
    const std::string a = name(), b = name(), c = name();
    const char* step = kSteps[below(std::size(kSteps))];
    return fmt::format("{} = sin({})", target, fmt::format(fmt::runtime(step), a, b, c, 1 + below(3)));
  }

  std::mt19937_64 random_;
};

TEST_CASE("random programs agree with finite differences") {
  const Seeds seeds = seeds_to_try(150);
  for (std::uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    Writer writer(seed);
    const std::int64_t rows = 1 + writer.below(3);
    const std::string body = "a = x\nb = z\nc = x * z\n" + writer.block(5, 0) + "y = a * b + c + kept";
    const Function function{
        "x: f64[n, 4], z: f64[n, 4], w: f64[4, 4], s: f64", body, {{"n", rows}}, "var kept: f64[4] = 0.5"};
    CHECK_MESSAGE(check_derivatives(function, seed) == "", "INGOT_TEST_SEED=", seed);
  }
}

}  // namespace
}  // namespace ingot::testing
