#include <doctest/doctest.h>

#include <set>

#include "compiler/passes/simplify_rules.h"
#include "tests/compiler/passes/pass_check.h"

namespace ingot::testing {
namespace {

struct RuleCase {
  std::string rule;  // Must fire. If empty, the case is one that no rule may spoil.
  std::string inputs;
  std::string body;  // Sets y.
  std::string expected;
};

// clang-format off
const RuleCase kCases[] = {
  {"known-contents", "x: f32[n, 3]", "y = shape(x)[::-1] * 2", "sizes"},
  {"known-contents", "x: f32[n, 3]", "y = shape(x)[1:] * 2", ""},
  {"", "x: f32[n]", "y = shape(x) * 4611686018427387904", "sizes multiply"},
  {"", "x: f32[n]", "y = i64(i32(n) * 1000000000)", "sizes require cast multiply cast"},
  {"empty-result", "x: f32[0, 3]", "y = exp(x)", ""},
  {"empty-result", "x: f32[0, n]", "y = exp(x)", "broadcast_to"},
  {"tiny-constants", "x: f32[3], w: f32[3]", "y = x + exp(w)", "add"},

  {"identity-reshape", "x: f32[n, 6]", "y = reshape(reshape(x, [n, 2, 3]), [n, 6])", ""},
  {"merge-reshapes", "x: f32[n, 6]", "y = reshape(reshape(x, [n, 2, 3]), [2, 3 * n])", "reshape"},
  {"reshape-of-broadcast", "x: f32[1, 3], z: f32[n, 1, 3]", "y = z + expand_dims(broadcast_to(x, [n, 3]), 1)", "reshape add"},
  {"", "x: f32[1, 3]", "y = reshape(broadcast_to(x, [2, 3]), [3, 2])", "broadcast_to reshape"},
  {"identity-broadcast", "x: f32[n, 3]", "y = broadcast_to(x, [n, 3])", ""},
  {"merge-broadcasts", "x: f32[1, 1]", "y = broadcast_to(broadcast_to(x, [1, 3]), [2, 3])", "broadcast_to"},
  {"merge-transposes", "x: f32[2, n, 4]", "y = transpose(transpose(x, [1, 2, 0]), [0, 2, 1])", "transpose"},
  {"merge-transposes", "x: f32[2, n, 4]", "y = transpose(transpose(x, [1, 2, 0]), [2, 0, 1])", ""},
  {"transpose-to-reshape", "x: f32[n, 1, 4]", "y = transpose(x, [0, 2, 1])", "reshape"},
  {"", "x: f32[3, 1, 3]", "y = transpose(x, [2, 1, 0])", "transpose"},
  {"merge-transposes-across-reshape", "x: f32[2, n, 3]", "y = transpose(expand_dims(transpose(x, [2, 0, 1]), 1), [2, 3, 1, 0])", "reshape"},
  {"merge-transposes-across-reshape", "x: f32[3, 1, 3, 3]", "y = transpose(squeeze(transpose(x, [3, 0, 1, 2]), 2), [0, 2, 1])", "transpose reshape"},
  {"transpose-of-broadcast", "x: f32[1, 3], z: f32[3, n]", "y = z + transpose(broadcast_to(x, [n, 3]))", "reshape add"},
  {"identity-slice", "x: f32[n, 3]", "y = strided_slice(x, starts=[0, 0], shape=[n, 3], steps=[1, 1])", ""},
  {"", "x: f32[n]", "y = x[::-1]", "strided_slice"},
  {"merge-slices", "x: f32[20]", "y = x[17:2:-2][1::3]", "strided_slice"},
  {"slice-of-broadcast", "x: f32[1, 5], z: f32[2, 3]", "y = z + broadcast_to(x, [4, 5])[1:3, 2:]", "strided_slice add"},
  {"slice-of-concat", "x: f32[3], z: f32[4]", "y = concatenate([x, z], 0)[3:]", ""},
  {"", "x: f32[3], z: f32[4]", "y = concatenate([x, z], 0)[2:5]", "concatenate strided_slice"},
  {"gather-to-slice", "x: f32[3, 5]", "y = gather(x, -2, axis=1)", "strided_slice reshape"},
  {"gather-to-slice", "x: f32[7, n]", "y = take(x, [5, 3, 1], axis=0)", "strided_slice"},
  {"gather-to-slice", "x: f32[n, 2]", "y = gather(x, arange(n), axis=0)", ""},
  {"", "x: f32[7]", "y = take(x, [0, 1, 3], axis=0)", "gather"},
  {"", "x: f32[7]", "y = take(x, [-1, 0, 1], axis=0)", "gather"},
  {"", "x: f32[n]", "y = gather(x, 2, axis=0)", "gather"},
  {"identity-pad", "x: f32[n]", "y = pad_with(x, 5, before=[0], after=[0])", ""},
  {"pad-into-conv", "x: f32[1, n, 2], w: f32[3, 2, 4]",
   "y = conv_channels_last(pad(x, [[0, 0], [2, 1], [0, 0]]), w, strides=[2], dilations=[1], input_dilations=[1], before=[1], after=[0], groups=1)", "conv"},
  {"", "x: f32[1, 5, 2], w: f32[3, 2, 4]",
   "y = conv_channels_last(pad(x, [[0, 0], [2, 1], [0, 0]], constant_values=1), w, strides=[1], dilations=[1], input_dilations=[1], before=[0], after=[0], groups=1)", "pad_with conv"},
  {"", "x: f32[1, 5, 2], w: f32[3, 2, 4]",
   "y = conv_channels_last(pad(x, [[0, 0], [2, 1], [0, 0]]), w, strides=[1], dilations=[1], input_dilations=[2], before=[0], after=[0], groups=1)", "pad_with conv"},
  {"product-with-repeats", "x: f32[n, 6, 2, 4], z: f32[n, 2, 4, 5]", "y = x @ repeat(z, 3, axis=1)", "reshape reshape matmul reshape"},
  {"product-with-repeats", "x: f32[2, 6, 2, 4], z: f32[2, 2, n, 4]", "y = x @ swapaxes(repeat(z, 3, axis=1), 2, 3)", "reshape transpose reshape matmul reshape"},
  {"", "x: f32[6, 2, 4], z: f32[2, 4, 5]", "y = x @ tile(z, [3, 1, 1])", "reshape broadcast_to reshape matmul"},
  {"single-piece", "x: f32[n], z: f32[0]", "y = concatenate([z, x], 0)", ""},
  {"drop-empty-pieces", "x: f32[n], z: f32[0]", "y = concatenate([x, z, x], 0)", "concatenate"},
  {"reduce-one-element", "x: f32[n, 1]", "y = max(x, axis=1, keepdims=true)", ""},
  {"", "x: f32[n, 1]", "y = sum(x, axis=1, keepdims=true)", "reduce"},

  {"uniform-operand", "x: f32[3]", "y = x * [1, 1, 1]", ""},
  {"uniform-operand", "x: f32[1]", "y = x * [1, 1, 1]", "broadcast_to"},
  {"", "x: f32[2]", "y = x - [0.0, -0.0]", "subtract"},
  {"sink-broadcast", "x: f32[n, 1]", "y = exp(broadcast_to(x, [n, 8]))", "exp broadcast_to"},
  {"sink-broadcast", "x: f32[n, 8], s: f32", "y = x + broadcast_to(s, [n, 8])", "add"},
  {"", "x: f32[n], z: f32[m]", "y = exp(broadcast_to(x, [m]))", "require broadcast_to exp"},
  {"neutral-operand", "x: f32[n]", "y = (1 * x - 0) / 1", ""},
  {"neutral-operand", "x: i32[n]", "y = 0 + x", ""},
  {"", "x: f32[n]", "y = x + 0", "add"},
  {"", "x: f32[n]", "y = x * 0", "multiply"},
  {"", "x: f32[n]", "y = 0 - x", "subtract"},
  {"", "x: f32[n]", "y = 1 / x", "divide"},
  {"gradient-mark", "x: f32[n]", "y = exp(stop_gradient(x))", "exp"},
  {"small-power", "x: f32[n, 9]", "y = power(x, 2)", "multiply"},
  {"small-power", "x: i8[n]", "y = power(x * 41, 3)", "multiply multiply multiply"},
  {"small-power", "x: f32[n, 9]", "y = power(x, 0)", "broadcast_to"},
  {"small-power", "x: f32[n, 9]", "y = power(x, -1)", "divide"},
  {"small-power", "x: f32[n, 9]", "y = power(x, 0.5)", "sqrt abs equal where"},
  {"", "x: f32[n]", "y = power(x, 2.5)", "power"},
  {"divide-by-power-of-two", "x: f32[n, 9]", "y = x / -8", "multiply"},
  {"", "x: f32[n]", "y = x / 3", "divide"},
  {"", "x: f16[n]", "y = x / 0.00000095367431640625", "divide"},
  {"maximum-to-relu", "x: f32[n, 9]", "y = maximum(0, x)", "relu"},
  {"maximum-to-relu", "x: i32[n]", "y = maximum(x - 2, 0)", "subtract relu"},
  {"", "x: f32[n, 9]", "y = maximum(x, 0)", "maximum"},
  {"settled-where", "x: f32[n], z: f32[n]", "y = where(n < 0, exp(x), z)", ""},
  {"settled-where", "x: f32[n], c: bool[n]", "y = where(c, x, x)", ""},
  {"double-negation", "x: f32[n]", "y = -(-x)", ""},
  {"merge-casts", "x: f16[n]", "y = f16(f32(x))", ""},
  {"merge-casts", "x: bool[n]", "y = f32(i64(x))", "cast"},
  {"", "x: f32[n]", "y = f32(f16(x))", "cast cast"},
  {"", "x: i8[n]", "y = i64(u16(x - 2))", "subtract cast cast"},

  {"known-branch", "x: f32[3], c: bool", "t = f32(1)\n if where(c, t, t) < 5 { y = exp(x) } else { y = sin(x) }", "exp"},
  {"known-branch", "x: f32[n], c: bool", "t = f32(1)\n if where(c, t, t) > 5 { z = x } else { z = concatenate([x, x], 0) }\n y = exp(z)",
   "concatenate sizes bind_size reshape exp"},
  {"", "x: f32[3], c: bool", "if c { y = x * 1 } else { y = exp(x) * 1 }", "if {} {exp}"},
  {"true-assertion", "x: f32[3], w: f32", "assert(w < 5, \"small\")\n y = x", ""},
  {"", "y: i32", "assert(y < 5, \"small\")", "less assert"},
  {"repeated-read", "x: f32[3]", "state = state * state + x\n y = state", "read multiply add write"},
  {"", "x: f32[3], c: bool", "z = state\n if c { state = x }\n y = z + state", "read if {write} {} read add"},
};
// clang-format on

TEST_CASE("every simplify rule fires, and keeps values") {
  std::set<std::string, std::less<>> tested;
  for (const RuleCase& each : kCases) {
    std::set<std::string, std::less<>> fired;
    const auto pass = [&](const Graph& graph) {
      return simplify_observed(clone(graph), [&](std::string_view rule) { fired.emplace(rule); });
    };
    const std::string source =
        fmt::format("var state: f32[3] = 1\ngraph f({}) -> (y) {{\n{}\n}}", each.inputs, each.body);
    check_cases(pass, {{source, each.expected}});
    if (!each.rule.empty()) CHECK_MESSAGE(fired.contains(each.rule), each.rule, " did not fire in ", each.body);
    tested.insert(each.rule);
  }
  for (const std::string_view rule : simplify_rule_names()) CHECK_MESSAGE(tested.contains(rule), std::string(rule));
}

}  // namespace
}  // namespace ingot::testing
