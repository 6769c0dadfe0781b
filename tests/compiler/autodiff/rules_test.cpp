// Every rule against finite differences.
#include <doctest/doctest.h>

#include "compiler/ir/primitive.h"
#include "compiler/primitives/scalar.h"
#include "tests/compiler/autodiff/differences.h"

namespace ingot::testing {
namespace {

void check_all(const std::vector<Function>& functions) {
  for (const Function& function : functions) CHECK(check_derivatives(function) == "");
}

TEST_CASE("every scalar function") {
  for (const ScalarFunction& function : scalar_functions()) {
    const std::string name(function.name);
    if (function.real == nullptr || function.gives_bool || name == "stop_gradient") continue;
    const bool needs_positive = name == "sqrt" || name == "log" || name == "arccosh" || name == "power";
    const std::string operands = std::string(needs_positive ? "a + 2.1" : "a") + (function.arity == 2 ? ", b" : "");
    check_all({{"a: f64[3, 4], b: f64[4]", fmt::format("y = {}({}) * b", name, operands)}});
  }
  check_all({
      {"a: f64[3, 1], b: f64[4], c: f64", "y = where(a > b, a * c, sin(b))"},
      {"a: f64[5]", "y = a ** 2 + a ** 3 + a ** 0 + a ** 1 + softplus(a) + sigmoid(a)", {}, {}, true},
  });
}

TEST_CASE("movement") {
  const std::string x = "x: f64[4, 5, 3]";
  check_all({
      {x, "y = sin(reshape(transpose(x, [2, 0, 1]), [6, 10]))"},
      {x, "y = sin(x[1:, ::-2, 2]) * x[:3, 3:0:-1, 0] + x[3, 4, 1]"},
      {x, "y = x[:, 3:] * x[:, :2] + sin(x[:, 1:3]) + x[:, 2:3]"},
      {"x: f64[n, 3]", "y = sin(x[1::3]) * sum(x[::-2]) * sum(x[5:2:-1])", {{"n", 8}}},
      {"x: f64[n, 3]", "y = sum(sin(x[2::3])) + sum(x[::-2] ** 2) + sum(x[4:])", {{"n", 1}}},
      {"x: f64[n, 3]", "y = sum(sin(x[2::3])) + sum(x[::-2] ** 2)", {{"n", 0}}},
      {"x: f64[2, 3], v: f64", "y = sin(pad_with(x, v, before=[1, 0], after=[2, 1]))"},
      {x, R"(y = sin(pad(x, [[1, 2], [0, 3], [1, 1]], mode="reflect")))"},
      {"a: f64[n, 2], b: f64[m, 2]", "y = sin(concatenate(a, b, a * a, axis=0))", {{"n", 3}, {"m", 2}}},
      {"a: f64[n, 2], b: f64[m, 1]", "y = sin(a * b)", {{"n", 3}, {"m", 3}}},
      {"a: f64[n, 2], b: f64[m, 1]", "y = sin(a * b)", {{"n", 1}, {"m", 4}}},
      {"a: f64[n, 2], b: f64[m, 1]", "y = sin(a * b)", {{"n", 0}, {"m", 1}}},
  });
}

TEST_CASE("gathers and scatters") {
  check_all({
      {"x: f64[3, 4, 2]", "y = sin(x[:, [3, 0, -1, 3]]) * sum(x[[0, 2], [1, 1]])"},
      {"x: f64[9]", "y = sum(sin(x[x > 0])) * sort(x)"},
  });
  for (const char* function : {"replace", "add", "multiply", "maximum", "minimum"}) {
    const std::string body =
        fmt::format(R"(y = sin(scatter(x, u, i64([1, 3, -3, 1, 0]), axis=1, function="{}")))", function);
    check_all({{"x: f64[2, 4, 3], u: f64[2, 5, 3]", body, {}, {}, function == std::string("multiply")}});
  }
}

TEST_CASE("reductions, windows and running totals") {
  for (const char* function : {"add", "multiply", "maximum", "minimum"}) {
    for (
        const char* call : {
            R"(reduce(x, function="{}", axes=[0, 2]))",
            R"(cumulative(x, function="{}", axis=1))",
            R"(reduce_window(x, function="{}", window=[1, 3, 2], strides=[1, 2, 1], dilations=[1, 1, 2], before=[0, 1, 0], after=[0, 1, 1]))",
            R"(reduce_window(x, function="{}", window=[2, 1, 2], strides=[1, 3, 2], dilations=[1, 1, 1], before=[0, 0, 0], after=[0, 0, 0]))",
        }) {
      const std::string body = "y = sin(" + fmt::format(fmt::runtime(call), function) + ")";
      const bool has_zeros = function == std::string("multiply");
      check_all({{"x: f64[2, 7, 5]", body}, {"x: f64[2, n, 3]", body, {{"n", 6}}, {}, has_zeros}});
    }
  }
}

TEST_CASE("products and convolutions") {
  const auto conv = [](const std::string& settings) { return "y = sin(conv(x, w, " + settings + "))"; };
  check_all({
      {"a: f64[2, n, 4], b: f64[4, 5]", "y = sin(a @ b)", {{"n", 3}}},
      {"a: f64[2, 1, 3, 4], b: f64[1, 3, 4, 2], v: f64[2]", "y = sin(a @ b) @ v"},
      {"x: f64[2, 3, 7, 6], w: f64[4, 3, 3, 2]", conv("strides=[2, 3], pads=[1, 0, 2, 1]")},
      {"x: f64[n, 4, h], w: f64[6, 2, 3]", conv("dilations=2, pads=1, strides=2, groups=2"), {{"n", 2}, {"h", 8}}},
      {"x: f64[1, 3, 5, 5], w: f64[6, 1, 3, 3]", conv("pads=1, groups=3")},
      {"x: f64[2, 3, 4, 4], w: f64[2, 3, 1, 1]", conv("strides=1")},
      {"x: f64[2, 2, 3, 4], w: f64[2, 3, 3, 2]", "y = sin(conv_transpose(x, w, strides=2, pads=[1, 0, 2, 1]))"},
      {"x: f64[1, 6, 2], w: f64[2, 2, 3]",
       "y = sin(conv_channels_last(x, w, strides=[2], dilations=[1], input_dilations=[3], before=[-2], after=[-1], "
       "groups=1))"},
  });
}

TEST_CASE("Fourier transforms") {
  for (const std::int64_t n : {1, 6, 7}) {
    check_all({{"z: f64[2, n, 2]", "y = sin(parts(fft(z, complex=true))) * parts(ifft(z))", {{"n", n}}},
               {fmt::format("x: f64[2, {0}], z: f64[{1}, 2]", n, n / 2 + 1),
                fmt::format("y = sin(irfft(sin(parts(rfft(x))) * z, {}))", n)}});
  }
}

TEST_CASE("composite operators") {
  check_all({
      {"x: f64[3, 5], s: f64[5]",
       "y = layer_norm(x, s) * softmax(x) + log_softmax(x, axis=0) + gelu(x) * logsumexp(x)"},
      {"x: f64[3, 5]", "y = cross_entropy(x * 3, [4, 0, 2], ignore_index=0)"},
      {"q: f64[1, 2, 4, 3], k: f64[1, 1, 4, 3]", "y = attention(q, k, k, causal=true)"},
      {"x: f64[n, 2, 3], w: f64[8, 3], r: f64[8, 2], b: f64[16]", "y, h, c = lstm(x, w, r, b); y = y * c", {{"n", 4}}},
      {"x: f64[3, 2, 3], w: f64[6, 3], r: f64[6, 2]", "y, h = gru(x, w, r, lengths=[3, 1], reverse=true)"},
  });
}

TEST_CASE("branches") {
  for (const std::int64_t n : {2, 5}) {
    check_all({
        {"x: f64[n], w: f64", "if n > 3 { y = sin(x * w) } else { y = exp(x) }\n y = y * x", {{"n", n}}},
        {"x: f64[n], w: f64", "if n > 3 { y = sin(x[x > 0] * w) } else { y = exp(x[1:]) }", {{"n", n}}},
        {"x: f64[n], w: f64", "y = x\n if n > 1 { if n > 3 { y = tanh(y * w) }\n y = y * y }", {{"n", n}}},
    });
  }
}

TEST_CASE("loops") {
  const std::string inputs = "x: f64[n, 3], w: f64[3, 3]";
  for (const std::int64_t n : {0, 1, 4}) {
    for (const char* body : {
             "y = w\n for k in range(n) { y = tanh(y @ w + x[k]) }",
             "y = w\n for k in range(n - 1, -1, -2) { y = sin(y @ w.T) * x[k] }",
             "y = w\n for k in range(n) { if x[k, 0] > 0.3 { continue }\n y = sin(y * x[k])\n if k == 2 { break } }",
             "y = w\n k = 0\n while k < 20 and max(abs(y)) > 0.01 { y = sin(y * w) * 0.5 + sum(x) * 0.001\n k += 1 }",
             "y = w\n k = 0\n while k < n { if k == 3 { break }\n y = cos(y) * x[k]\n k += 1 }",
             "y = w\n t = f64(0)\n while t < 0.35 { y = y + 0.1 * sin(y @ w) * t\n t += 0.1 }",
             "y = w\n for i in range(n) { for j in range(i + 1) { y = tanh(y @ w) + x[j] * x[i] } }",
             "y = w\n for k in range(n) { y = concatenate(y, sin(y[-1] * x[k])[None] * sum(y), axis=0) }",
             "y = w[0]\n while len(y) < 6 { y = concatenate(y, sin(y[-2:]) * sum(x)) }",
             "y = x\n a = w[0]\n b = w[1]\n for k in range(n) { a, b = b, sin(a * b)\n y[k] = a * y[k - 1] }",
             "y = w\n for k in range(n) { y = y * sum(sin(x[k][x[k] > 0])) }",
             "y = w\n for k in range(2) { y = y - 0.3 * grad(sum(sin(y @ w)) * sum(x), y) }",
         }) {
      check_all({{inputs, body, {{"n", n}}}});
    }
  }
}

TEST_CASE("linear systems and Cholesky factors") {
  check_all({
      {"a: f64[4, 4], b: f64[4]", "y = solve(a, b)"},
      {"a: f64[n, 3, 3], b: f64[3, 2]", "y = solve(a, b) + inv(a)[:, :, :2]", {{"n", 2}}},
      {"a: f64[n, n]", "y = cholesky(a * 0.2 + 2 * eye(n, dtype=f64))", {{"n", 3}}},
  });
}

TEST_CASE("rows that index or pad in their own ways") {
  check_all({
      {"x: f64[2, 5], k: f64[3]", "y = sin(x[:, argsort(k)]) + f64([1, 2, 3])[argsort(k)] * k"},
      {"x: f64[2, 4], u: f64[2, 3], k: f64[3]", "y = sin(scatter(x, u, argsort(k), axis=1))"},
      {"x: f64[3]", "y = x\n for k in range(9) { if sum(y) > 1.3 { break }\n y = y * y + 0.4 }"},
  });
}

TEST_CASE("values that pass through variables") {
  for (const char* body : {
           "v = sin(x)\n y = v * v\n v = v * x\n y = y + v",
           "v = x\n for k in range(3) { v = sin(v * x) }\n y = v",
           "v = x * x\n y = x\n for k in range(3) { y = sin(y * v) }\n v = x\n y = y * v",
           "v = x\n if x[0] > -2 { v = exp(v) }\n if x[0] > 2 { v = 0 }\n y = v",
       }) {
    check_all({{"x: f64[3]", body, {}, "var v: f64[3] = 1"}});
  }
}

TEST_CASE("every primitive from floats to floats has a rule") {
  for (const Primitive& each : all_primitives()) {
    const bool needs_none = each.evaluate == nullptr || each.trait == Trait::source || each.op == Op::sort ||
                            each.op == Op::suppress || each.op == Op::strings;
    CHECK_MESSAGE((needs_none || (each.gradient != nullptr && each.tangent != nullptr && each.batch != nullptr)),
                  std::string(each.name));
  }
}

}  // namespace
}  // namespace ingot::testing
