// fold-weights and layout, on small networks.
#include <doctest/doctest.h>

#include "tests/compiler/passes/pass_check.h"

namespace ingot::testing {
namespace {

// The pipeline from the start to `last`.
void check_after(const std::string& last, const PassOptions& options, const std::vector<PassCase>& cases) {
  for (const PassCase& each : cases) {
    INFO(each.source);
    const Module after = run_passes(parse_with_weights(each.source, 0.9), options, last);
    CHECK(outline(after.graph()) == each.expected);
    check_equivalent(parse_with_weights(each.source, 0.9), after, 1e-4);
  }
}

std::string dense(const std::string& body) {
  return "graph f(x: f32[n, 6], w: f32[6, 6], w1: f32[6], w2: f32[6], w3: f32[6, 1]) -> (y) {\n" + body + "\n}";
}

const char* const kBatchNorm =
    "graph f(x: f32[n, 2, 5, 5], w: f32[3, 2, 3, 3], w1: f32[3], w2: f32[3], w3: f32[3], w4: f32[3]) -> (y) {\n"
    "  y = relu(batch_norm(conv(x, w, w1), w2, w3, w4, abs(w1)))\n}";

TEST_CASE("fold-weights leaves scaled weights and one bias") {
  check_after(
      "fold-weights", {},
      {
          {kBatchNorm, "transpose conv add transpose relu"},
          {dense("y = (x @ w + w1) * w2 - w1"), "matmul add"},
          {dense("y = w1 - -(x @ w) / w2"), "matmul add"},
          {dense("y = (x @ w) / 3"), "matmul"},
          {dense("y = x @ w + w1 + w2"), "matmul add"},
          {dense("y = (w @ transpose(x)) * w3 + w3"), "transpose matmul add"},
          {dense("y = transpose(x @ w) * w3"), "matmul transpose"},
          {dense("y = transpose(reshape(x @ w + w1, [n, 2, 3]), [1, 0, 2]) * 0.3"), "matmul add reshape transpose"},
      });
}

TEST_CASE("fold-weights leaves alone what is exact, or cancels") {
  check_after("fold-weights", {},
              {
                  {dense("y = (x @ round(w * 4)) / 25"), "matmul divide"},
                  {dense("y = (x @ round(w * 4)) / 4"), "matmul"},
                  {dense("y = (x @ w - 1000) / 1000"), "matmul subtract divide"},
                  {"graph f(q: f32[n, 4], k: f32[4, m]) -> (y) { y = (q * 0.3) @ k }", "multiply matmul"},
              });
}

TEST_CASE("merge-products joins the products that only views read") {
  const auto heads = [](const std::string& body) {
    return "graph f(x: f32[n, 6], w: f32[6, 4], w1: f32[6, 4], w2: f32[6, 2], w3: f32[4]) -> (y) {\n" + body + "\n}";
  };
  check_after("merge-products", {},
              {
                  {heads("y = (x @ w + w3) @ transpose(x @ w1) @ (x @ w2)"),
                   "matmul add strided_slice strided_slice strided_slice transpose matmul matmul"},
                  {heads("y = relu(x @ w) @ transpose(x @ w1)"), "matmul relu matmul transpose matmul"},
                  {heads("y = (x @ w) * (x @ w1)"), "matmul matmul multiply"},
              });
  check_after("merge-products", {.small = true},
              {{heads("y = (x @ w) @ transpose(x @ w1)"), "matmul matmul transpose matmul"}});
}

TEST_CASE("fold-weights leaves alone what is not a constant per channel") {
  check_after("fold-weights", {},
              {
                  {dense("y = x @ w + w1"), "matmul add"},
                  {dense("y = relu(x @ w) * w1"), "matmul relu multiply"},
                  {dense("y = w1 / (abs(x) @ abs(w))"), "abs matmul divide"},
                  {dense("y = (x @ w) * x"), "matmul multiply"},
                  {dense("y = (x @ w) / 0"), "matmul divide"},
                  {dense("z = x @ w\n y = z * w1 + z"), "matmul multiply add"},
                  {dense("y = reshape(x @ w, [n, 2, 3]) * w1[:3]"), "matmul reshape multiply"},
                  {"graph f(x: f32[6, 6], w: f32[6, 6], w1: f32[6, 1]) -> (y) { y = (x @ w) * w1 }", "matmul multiply"},
                  {"graph f(x: f32[6, 6], z: f32[6, 6]) -> (y) { y = (x @ z) * 3 }", "matmul multiply"},
                  {"graph f(x: i32[n, 6], w: i32[6, 6]) -> (y) { y = (x @ w) * 3 }", "matmul multiply"},
              });
  check_after("fold-weights", {.strict = true}, {{dense("y = (x @ w) * w1"), "matmul multiply"}});
  const std::string shared = dense("y = ((x @ w) * w1) @ w");
  check_after("fold-weights", {}, {{shared, "matmul matmul"}});
  check_after("fold-weights", {.small = true}, {{shared, "matmul multiply matmul"}});
}

// Computes y from `a`, the result of a first convolution. w1 is pointwise, and w3 has a single output.
std::string network(const std::string& body) {
  return "graph f(x: f32[n, 4, 6, 6], w: f32[4, 4, 1, 1], w1: f32[4, 4, 1, 1], w2: f32[4, 8, 1, 1],\n"
         "        w3: f32[1, 4, 1, 1], w4: f32[4, 1, 1], w5: f32[4, 3], w6: f32[144, 3]) -> (y) {\n"
         "  a = conv(x, w)\n" +
         body + "\n}";
}

TEST_CASE("layout leaves no transpose between convolutions") {
  check_after("layout", {},
              {
                  {network("y = conv(relu(a) * w4, w1)"), "transpose conv relu multiply conv transpose"},
                  {network("y = relu(conv(a, w1) + x)"), "transpose conv conv add relu transpose"},
                  {network("y = conv(a * sigmoid(conv(max(a, axis=[2, 3], keepdims=true), w1)), w1)"),
                   "transpose conv reduce conv sigmoid multiply conv transpose"},
                  {network("y = conv(max_pool(a, window=[2, 2]), w1)"), "transpose conv reduce_window conv transpose"},
                  {network("y = conv(concatenate([a, x], 1), w2)"), "transpose conv concatenate conv transpose"},
                  {network("y = conv(a[:, ::-1, 1:], w1)"), "transpose conv strided_slice conv transpose"},
                  {network("y = conv(pad(a, [[0, 0], [0, 4], [1, 1], [0, 0]], constant_values=1), w2)"),
                   "transpose conv pad_with conv transpose"},
                  {network("y = conv(take(take(a, [0, 0, 1, 1], axis=2), [0, 0, 5], axis=3), w1)"),
                   "transpose conv gather gather conv transpose"},
                  {network("y = conv(cumsum(a, axis=2), w1)"), "transpose conv cumulative conv transpose"},
                  // Axes of size 1 have made reshapes of some transposes.
                  {network("b = conv(a, w3)\n y = conv(concatenate([b, -b, b, b], 1), w1)"),
                   "transpose conv conv negative concatenate conv transpose"},
                  {network("b = conv(max(a, axis=[2, 3], keepdims=true), w1)\n y = conv(b * conv(a, w3), w1)"),
                   "transpose conv reduce conv conv multiply conv transpose"},
                  {network("y = conv(take(conv(max(a, axis=[2, 3], keepdims=true), w1), [0, 0], axis=3), w1)"),
                   "transpose conv reduce conv gather conv transpose"},
                  // A channel shuffle moves elements, but within each pixel.
                  {network("y = conv(reshape(swapaxes(reshape(a, [n, 2, 2, 6, 6]), 1, 2), [n, 4, 6, 6]), w1)"),
                   "transpose conv reshape transpose reshape conv transpose"},
              });
}

TEST_CASE("layout needs no transpose at a classifier's head") {
  check_after("layout", {},
              {
                  {network("y = sum(a, axis=[2, 3]) @ w5"), "transpose conv reduce reshape matmul"},
                  {network("y = reshape(relu(a), [n, 144]) @ w6"), "transpose conv relu reshape matmul"},
                  {network("y = swapaxes(reshape(a, [n, 4, 36]), 1, 2) @ w5"), "transpose conv reshape matmul"},
              });
}

TEST_CASE("layout keeps elementwise work beside its contraction") {
  const std::string heads =
      "graph f(x: f32[2, n, 6], w: f32[6, 6], w1: f32[6, 6]) -> (y) {\n"
      "  q = transpose(reshape(x @ w, [2, n, 2, 3]), [0, 2, 1, 3])\n"
      "  k = transpose(reshape(x @ w1, [2, n, 2, 3]), [0, 2, 3, 1])\n";
  check_after("layout", {},
              {
                  {network("y = tanh(reshape(a, [n, 144]))"), "transpose conv tanh transpose reshape"},
                  {dense("y = tanh(transpose(x @ w) + w3)"), "matmul add tanh transpose"},
                  {heads + "  y = tanh(q) @ k\n}", "matmul reshape matmul reshape transpose tanh transpose matmul"},
                  {heads + "  y = q @ k\n}", "matmul reshape transpose matmul reshape transpose matmul"},
                  {dense("y = cumsum(transpose(x @ w), axis=0)"), "matmul transpose cumulative"},
                  {dense("y = tanh(transpose(x))"), "transpose tanh"},
              });
}

TEST_CASE("layout pads the input of a convolution with few channels, and of no other") {
  const auto padded = [](int channels, int groups) {
    return fmt::format(
        "graph f(x: f32[1, {}, n, 5], w: f32[3, {}, 3, 3]) -> (y) {{ y = conv(x, w, pads=1, groups={}) }}", channels,
        channels / groups, groups);
  };
  check_after("layout", {},
              {
                  {padded(3, 1), "transpose pad_with conv transpose"},
                  {padded(16, 1), "transpose conv transpose"},
                  {padded(3, 3), "transpose conv transpose"},
                  {"graph f(x: f32[1, 16, 5, 5], w: f32[3, 16, 3, 3]) -> (y) {\n"
                   "  y = conv(pad(x, [[0, 0], [0, 0], [0, 1], [0, 1]]), w, strides=2)\n}",
                   "transpose conv transpose"},
              });
}

TEST_CASE("a transposed convolution becomes a plain one") {
  const auto source = [](const std::string& x, const std::string& w, const std::string& spread,
                         const std::string& before, const std::string& after, const std::string& ones) {
    return fmt::format(
        "graph f(x: f32[{0}], w: f32[{1}]) -> (y) {{ y = conv_channels_last(x, w, strides={5}, dilations={5}, "
        "input_dilations={2}, before={3}, after={4}, groups=1) }}",
        x, w, spread, before, after, ones);
  };
  const auto with = [](const PassOptions& options) {
    return [=](const Graph& graph) {
      return fold_constants(split_transposed_convolutions(clone(graph), options), options);
    };
  };
  const auto input_dilations = [&](const std::string& text, const PassOptions& options) {
    std::int64_t product = 0;
    for_each_node(transformed(text, with(options), 1e-5).graph().body, [&](const Node& node) {
      if (node.op == Op::conv) product = element_count(node.as<op::Conv>().input_dilations);
    });
    return product;
  };
  const std::string uneven = source("2, 5, 3, 3", "3, 5, 3, 2", "[2, 3]", "[1, -1]", "[3, 6]", "[1, 1]");
  CHECK(input_dilations(source("n, 4, 6, 3", "4, 4, 3, 5", "[2, 2]", "[2, 2]", "[2, 2]", "[1, 1]"), {.strict = true}) ==
        1);
  CHECK(input_dilations(source("1, n, 3", "16, 3, 2", "[8]", "[11]", "[11]", "[1]"), {}) == 1);
  CHECK(input_dilations(uneven, {}) == 1);
  CHECK(input_dilations(uneven, {.strict = true}) == 1);
  CHECK(input_dilations(source("1, 9, 3", "2, 3, 2", "[2]", "[4]", "[0]", "[1]"), {}) == 2);
}

}  // namespace
}  // namespace ingot::testing
