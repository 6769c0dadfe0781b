// Each way of moving through time, with the delay and the multiple that its sizes give when worked out by hand.
#include <doctest/doctest.h>

#include "tests/compiler/stream/blocks.h"

namespace ingot::testing {
namespace {

struct Layer {
  std::string body;
  std::optional<std::int64_t> delay = 0;
  std::int64_t multiple = 1;
};

void check_layers(const std::vector<Layer>& layers, const std::string& declarations = {}) {
  for (const auto& [body, delay, multiple] : layers) {
    const Streamed streamed = try_stream(body, 0, declarations);
    CHECK(streamed.difference == "");
    if (!streamed.difference.empty()) continue;
    CHECK_MESSAGE(streamed.streaming.delays[0].value_or(-1) == delay.value_or(-1), body);
    CHECK_MESSAGE(streamed.streaming.multiple == multiple, body);
  }
}

TEST_CASE("convolutions and pools") {
  check_layers({
      {"y = conv(x, noise([3, 2, 3]), pads=[16, 0], dilations=8)"},
      {"y = conv(x, noise([3, 2, 3]), pads=4, dilations=2)[:, :, :-4]"},
      {"y = conv(x, noise([3, 2, 5]), pads=2)", 2},
      {"y = conv(x, noise([3, 2, 9]))", 8},
      {"h = conv(x, noise([2, 2, 7]), pads=3) + 1; y = conv(h, noise([2, 2, 7]), pads=3) + x", 6},
      {"y = conv(x, noise([3, 2, 4]), pads=[2, 0], strides=2)", 0, 2},
      {"y = conv(x, noise([3, 2, 2]), strides=5)", 0, 5},
      {"y = conv(x, noise([2, 1, 8]), pads=[7, 0], groups=2)"},
      {"y = conv_transpose(x, noise([2, 3, 6]), strides=3)[:, :, :-3]"},
      {"y = conv_transpose(x, noise([2, 3, 4]), strides=2, pads=1)", 1},
      {"y = conv_transpose(x, noise([2, 3, 1]), strides=3)"},
      {"y = conv(x[:, None], noise([3, 1, 2, 7]), pads=[1, 6, 0, 0])"},
      {"y = conv(swapaxes(x, 1, 2)[:, None], noise([3, 1, 3, 2]), pads=[2, 1, 0, 1], strides=[2, 1])", 0, 2},
      {"h = tanh(conv(pad(x, [[0, 0], [0, 0], [14, 0]]), noise([2, 2, 3])) + 1); y = conv(h, noise([2, 2, 4]), "
       "dilations=4)"},
      {"y = max_pool(x, [6], strides=1, pads=[5, 0])"},
      {"y = average_pool(x, [4])", 0, 4},
      {"y = average_pool(x, [5], strides=1, pads=2)", 2},
      {"y = average_pool(x, [100], strides=1, pads=[99, 0])"},
      {"y = average_pool(x, [31], strides=1, pads=15)", 15},
  });
}

TEST_CASE("padding, cropping and regrouping") {
  const std::string pad = "h = pad(x, [[0, 0], [0, 0], [6, 0]], ", conv = "); y = conv(h, noise([3, 2, 7]))";
  check_layers({
      {pad + "constant_values=0.5" + conv},
      {pad + R"(mode="edge")" + conv},
      {pad + R"(mode="reflect")" + conv, 12},
      {"y = conv(concatenate(noise([1, 2, 6]), x, axis=2), noise([3, 2, 7]))"},
      {"y = concatenate(noise([1, 2, 6]), x[:, :, 4:], axis=2)"},
      {"y = concatenate(x[:, :, :-3], ones([1, 2, 3]), axis=2)", 3},
      {"y = x - concatenate(x[:, :, :1], x[:, :, :-1], axis=2)"},
      {"y = x[:, :, 1:] - x[:, :, :-1]", 1},
      {"y = x[:, :, 1::3]", 0, 3},
      {"y = repeat(x, 3, axis=2)"},
      {R"(y = resize(x, [2 * time], mode="linear"))", 2},
      {R"(y = resize(x, [3 * time], mode="linear"))", 3},
      {"y = reshape(x[:, :, 3:-1], [2, -1, 4]) @ noise([4, 3])", 1, 4},
      {"y = reshape(swapaxes(x, 1, 2), [-1])"},
      {"y = reshape(reshape(x[:, :, 2:], [-1, 1]) @ noise([1, 3]) + reshape(x[:, :, :-2], [-1, 1]), [2, -1, 3])", 2},
      {"y = take_along_axis(x, argmax(x[:, :, :], axis=1, keepdims=true), axis=1)"},
      {"y = noise([2, 3])[argmax(conv(x, noise([2, 2, 3]), pads=1), axis=1)]", 1},
      {"y = x * sin(f32(arange(time)) * 0.1) + noise([1000])[:time]"},
  });
}

TEST_CASE("running totals, recurrences and results for the signal so far") {
  const std::string steps = "s = transpose(x, [2, 0, 1]); ", weights = "noise([12, 2]), noise([12, 3])";
  check_layers({
      {"y = cumsum(x, axis=2) / f32(arange(time) + 1)"},
      {"y = cumsum(conv(pad(x, [[0, 0], [0, 0], [5, 0]], constant_values=1), noise([2, 2, 3])), axis=2)"},
      {"y = cumsum(conv(x, noise([2, 2, 3]), pads=1) + 1, axis=2)", 1},
      {steps + "y, h, c = lstm(s, " + weights + ", noise([24]), noise([1, 3]))"},
      {steps + "y, h, c = lstm(s[3:], " + weights + ", noise([24]))", 3},
      {steps + "y, h = gru(s, noise([9, 2]), noise([9, 3]))"},
      {steps + "all, y, c = lstm(s, " + weights + ")", {}},
      {"y = x; m = x[:, :, 0]; for t in range(1, time) { m = 0.9 * m + x[:, :, t] / f32(t); y[:, :, t] = m }"},
      {"y = mean(x, axis=2) + max(x[:, :, 2:], axis=2)", {}},
      {"y = conv(x, noise([3, 2, 7]), pads=[6, 0])[:, :, -1]", {}},
      {"y = mean(pad(x, [[0, 0], [0, 0], [300, 0]])[:, :, -300:], axis=2)", {}},
      {"y = reshape(x[:, :, -10:], [1, 20]) @ noise([20, 3])", {}},
      {"y = sum(x, axis=2) + f32(x[:, :, 300:].shape[2])", {}},
      {"y = x[0, :, -10:] @ noise([10, 3])", {}},
  });
}

TEST_CASE("what follows from positions alone may settle late, or never") {
  check_layers({
      {"y = x / conv(ones([1, 1, time]), ones([1, 1, 3]), pads=[200, 0], dilations=100)"},
      {"y = x * cumsum(f32(arange(time) // 20 // 20))"},
      {"y = x * pad(ones([time]) + f32(arange(3000) > 300)[:time], [[3, 0]])[:time]"},
      {"y = x + conv(sin(f32(arange(time)))[None, None], noise([1, 1, 5]), pads=2)", 2},
      {"y = x[:, :, ::2] + sin(f32(arange(time)) * 0.1)[::2]", 0, 2},
      {"y = x[:, :, clip(arange(time)[:, None] + arange(-30, 31), 0, time - 1)]", 30},
  });
}

TEST_CASE("spectra") {
  const std::string spectra = "s = stft(pad(x[0], [[0, 0], [24, 0]]), 32, 8, hanning(32)); ";
  check_layers({
      {spectra + "y = s[..., 0]", 0, 8},
      {"y = stft(x[0], 16, 4)[..., 1]", 3, 4},
      {spectra + R"(f = irfft(s, 32, complex=true); n = f.shape[1]
         places = arange(n)[:, None] * 8 + arange(32)
         y = scatter(zeros([2, n * 8 + 24]), f, places, axis=1, function="add"))",
       0, 8},
  });
}

TEST_CASE("attention with a bounded past") {
  const std::string heads = "q = sin(x[..., None] * noise([4])); d = arange(time)[:, None] - arange(time); ";
  check_layers({
      {heads + "y = attention(q, q * 2, q + 1, (d >= 0) & (d < 9))"},
      {heads + "y = attention(q, q * 2, q + 1, (d >= -2) & (d < 3))", 2},
      {heads + "y = attention(q, q, q, d < 5, causal=true)"},
      {heads + "y = attention(q, q, q, (d > 0) & (d < 7))"},
      {heads + "y = softmax(q @ swapaxes(q, 2, 3) + where(abs(d - 3) > 3, -1e9, f32(d) * -0.1)) @ q"},
  });
}

TEST_CASE("keys from before the signal's start have no weight, whatever is computed for them") {
  const auto scored = [](const std::string& scores) {
    return Layer{fmt::format(R"(q = x[0].T; s = q @ q.T; n = sqrt(sum(q * q, axis=1))
      d = arange(time)[:, None] - arange(time); seen = (d >= 0) & (d < 10)
      y = softmax({}) @ q)",
                             scores)};
  };
  check_layers({
      scored("s / (n[:, None] * n) + where(seen, 0.0, -inf)"),
      scored("s + f32(d) * 0.02 + where(seen, 0.0, -10000.0)"),
      scored("s + log(f32(arange(time)) + 1) + where(seen, 0.0, -inf)"),
      scored("where((d >= 0) & (i32(d) * i32(d) < 100), s, -inf)"),
      scored("where(seen, s + noise([2001])[d + 1000], -inf)"),
  });
}

TEST_CASE("history that starts from parameters") {
  check_layers({{"h = conv(pad(x, [[0, 0], [0, 0], [8, 0]]), w, b); y = conv(h, w, dilations=3)"}},
               "param w: f32[2, 2, 3] = 0.3\nparam b: f32[2] = [1, 2]");
}

TEST_CASE("what cannot stream is refused, with the reason") {
  const std::string heads = "q = x[..., None]; d = arange(time)[:, None] - arange(time); ";
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {"y = x - mean(x, axis=2, keepdims=true)", "needs the signal to its end"},
      {"y = x / f32(time)", "length of the whole signal"},
      {"y = x * f32(time - arange(time))", "length of the whole signal"},
      {"y = x[:, :, i64(f32(arange(time)) * 0.9995)]", "do not repeat evenly"},
      {"y = x * pad(f32(arange(time) // 20 // 20), [[3, 0]])[:time]", "do not repeat evenly"},
      {"y = x * pad(f32(arange(time) > 100000000), [[3, 0]])[:time]", "too long to repeat"},
      {"y = x[:, :, arange(time) - (arange(3000) // 500)[:time]]", "stored table"},
      {"y = mean(x[:, :, -300:], axis=2)", "shorter than that"},
      {"y = sum(x, axis=2) / f32(min(time, 100))", "shorter than that"},
      {"y = sum(x, axis=2) / f32(max(time, 100))", "shorter than that"},
      {"y = sum(x, axis=2) + f32(time - 100)", "shorter than that"},
      {heads + "y = attention(q, q, q, (d >= 0) & ((d < 9) | (d > 20000)))", "without a bound"},
      {heads + "y = softmax(where((d > 0) & (d < 4), q @ swapaxes(q, 2, 3), -1e9)) @ q", "sees no key"},
      {"y = x[:, :, ::-1]", "backwards"},
      {"y = x[:, :, :100]", "fixed size"},
      {"y = x[:, :, :time // 2]", "whole length"},
      {"y = concatenate(x, x, axis=2)", "one whole signal after another"},
      {"y = sort(x, axis=2)", "needs the whole signal"},
      {"y = roll(x, 1, axis=2)", "cannot stream"},
      {"y = x[0] @ x[0].T", "sums over the whole signal"},
      {"y = x + standard_normal(x.shape)", "random"},
      {"y, h = rnn(transpose(x, [2, 0, 1]), noise([3, 2]), noise([3, 3]), reverse=true)", "cannot stream"},
      {"y = sum(conv(x, noise([2, 2, 3]), pads=1), axis=2)", "have not arrived"},
      {heads + "y = attention(q, q, q, causal=true)", "without a bound"},
      {heads + "y = attention(q, q, q)", "all later steps"},
      {heads + "y = attention(q, q, q, (d >= 0) & ((d < 4) | (arange(time) < 2)))", "cannot stream"},
      {heads + "y = softmax(where((d >= 0) & (d < 4), q @ swapaxes(q, 2, 3), -inf), axis=2) @ q", "over the queries"},
  };
  for (const auto& [body, reason] : refusals) {
    const std::string said = try_stream(body).difference;
    CHECK_MESSAGE((said.find("cannot stream") != std::string::npos && said.find(reason) != std::string::npos), body,
                  ": ", said);
  }
}

}  // namespace
}  // namespace ingot::testing
