// Random causal networks, in random blocks. Every layer keeps the length and the two channels, so any can follow any.
#include <doctest/doctest.h>

#include <random>

#include "tests/compiler/stream/blocks.h"
#include "tests/support/random/random_graph.h"

namespace ingot::testing {
namespace {

// {0} and {1} are earlier signals, and {2} and {3} are numbers from 1 to 4. The signal's length is a multiple of 2.
constexpr const char* kLayers[] = {
    "tanh({0} + {1} * 0.5 + 0.3)",
    "conv({0}, noise([2, 2, {2} + 1]), noise([2]), pads=[{2} * {3}, 0], dilations={3})",
    "conv({0}, noise([2, 2, 3]), noise([2]), pads={2}, dilations={2})",
    "conv({0}, noise([2, 1, {2} + 3]), pads=[{2} + 1, 1], groups=2)",
    ("conv(tanh(conv(pad({0}, [[0, 0], [0, 0], [{2} + {3}, 0]]), noise([3, 2, {2} + 1]), noise([3]))), "
     "noise([2, 3, {3} + 1]))"),
    ("conv_transpose(conv({0}, noise([3, 2, {2} + 2]), pads=[{2}, 0], strides=2), noise([3, 2, {3} + 2]), strides=2)"
     "[:, :, :time]"),
    "repeat(average_pool({0}, [2]), 2, axis=2)",
    "max_pool({0}, [{2} + {3} + 1], strides=1, pads=[{2}, {3}])",
    "pad({0}, [[0, 0], [0, 0], [{2}, 0]], constant_values=0.7)[:, :, :time]",
    R"(pad({0}, [[0, 0], [0, 0], [{2}, 0]], mode="edge")[:, :, :time])",
    "pad({0}[:, :, {2}:], [[0, 0], [0, 0], [0, {2}]])",
    "sin(cumsum({0} * 0.01, axis=2))",
    "layer_norm(concatenate({0}, {1} + 1, axis=1)[:, :, :, None] * noise([3]))[:, 1:3, :, 0] * 0.1 + {0}",
    "transpose(gru(transpose({0}, [2, 0, 1]), noise([6, 2]), noise([6, 2]), noise([12]))[0], [1, 2, 0])",
    "stft(pad({0}, [[0, 0], [0, 0], [7, 0]]), 8, 1)[:, :, :, {2} - 1, 0] * 0.3",
    "attention({0}[..., None], {1}[..., None], {0}[..., None], (distance > -{2}) & (distance < {3} * 3))[..., 0]",
};

TEST_CASE("any split of a random causal network's signal gives the whole signal's result") {
  const Seeds seeds = seeds_to_try(40);
  for (std::uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    std::mt19937_64 random(seed);
    std::string body = "distance = arange(time)[:, None] - arange(time)\nh0 = x\n";
    constexpr int kDepth = 5;
    for (int layer = 1; layer <= kDepth; ++layer) {
      const char* chosen = kLayers[random() % std::size(kLayers)];
      const std::uint64_t other = random() % layer, first = 1 + random() % 4, second = 1 + random() % 4;
      body += fmt::format(
          "h{} = {}\n", layer,
          fmt::format(fmt::runtime(chosen), fmt::format("h{}", layer - 1), fmt::format("h{}", other), first, second));
    }
    CHECK_MESSAGE(try_stream(body + fmt::format("y = h{}", kDepth), seed).difference == "", "INGOT_TEST_SEED=", seed);
  }
}

}  // namespace
}  // namespace ingot::testing
