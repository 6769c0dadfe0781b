#include <doctest/doctest.h>

#include "compiler/ir/primitive.h"
#include "compiler/passes/passes.h"
#include "frontend/language/text/text.h"

using namespace ingot;

namespace {

// Each kernel as its stage and the nodes in it that do work: "row: reduce subtract | map: exp".
std::string kernels_of(const std::string& source, const PassOptions& options = {}) {
  const Module module = run_passes(parse_text(source), options);
  std::string text;
  for_each_node(module.graph().body, [&](const Node& node) {
    if (node.op != Op::kernel) return;
    text += (text.empty() ? "" : " | ") + node.as<op::Kernel>().stage + ":";
    for (const auto& inner : node.regions[0].nodes) {
      const bool free = trait_of(*inner) == Trait::source || trait_of(*inner) == Trait::view;
      if (!free || inner->output() == node.regions[0].results[0]) text += " " + operator_name(*inner);
    }
  });
  return text;
}

std::string kernels_of_body(const std::string& body, const PassOptions& options = {}) {
  return kernels_of("graph g(x: f32[6, 8], w: f32[8, 8], b: f32[8]) -> (y) {\n" + body + "\n}", options);
}

}  // namespace

TEST_CASE("fuse joins") {
  CHECK(kernels_of_body("y = tanh(x * b + 1)") == "map: multiply add tanh");
  CHECK(kernels_of_body("y = exp(transpose(x + 1))[::2]") == "map: add exp strided_slice");
  CHECK(kernels_of_body("y = relu(x @ w + b) + x") == "contraction: matmul add relu add");
  CHECK(kernels_of_body("h = x @ w\n y = h * sigmoid(h)") == "contraction: matmul sigmoid multiply");
  CHECK(kernels_of_body("y = reshape(x @ w, [48]) * 3") == "contraction: matmul multiply");
  CHECK(kernels_of_body("y = softmax(x * 3, axis=-1)") == "row: multiply reduce subtract exp reduce divide");
  CHECK(kernels_of_body("y = concatenate([x + 1, exp(x)], axis=1)") == "map: add exp concatenate");
}

TEST_CASE("fuse finds a norm however it is spelled") {
  for (const char* body :
       {"d = x - mean(x, axis=1, keepdims=true)\n y = d / sqrt(mean(d * d, axis=1, keepdims=true) + 1) * b",
        "m = mean(x, axis=1)[:, None]\n y = (x - m) / sqrt(mean(x * x, axis=1)[:, None] - m * m)",
        "y = x / sqrt(sum(x * x, axis=0, keepdims=true))"}) {
    const std::string kernels = kernels_of_body(body);
    CHECK_MESSAGE(kernels.starts_with("row:"), kernels);
    CHECK_MESSAGE(kernels.find('|') == std::string::npos, kernels);
  }
}

TEST_CASE("fuse gives a residual to the product, and the rest to the norm") {
  CHECK(kernels_of_body("h = x @ w + x\n y = h / sum(h * h, axis=1, keepdims=true)") ==
        "contraction: matmul add | row: multiply reduce divide");
}

TEST_CASE("fuse leaves apart") {
  SUBCASE("work that a product would repeat") {
    CHECK(kernels_of_body("y = exp(x) @ w") == "map: exp | contraction: matmul");
  }
  SUBCASE("work that a broadcast would repeat") {
    CHECK(kernels_of_body("y = x * exp(b)") == "map: exp | map: multiply");
  }
  SUBCASE("two products") {
    CHECK(kernels_of_body("y = x @ w + x @ transpose(w)") == "contraction: matmul | contraction: matmul add");
  }
  SUBCASE("reductions over different axes") {
    CHECK(kernels_of_body("y = x - sum(x, axis=0, keepdims=true) - sum(x, axis=1, keepdims=true)").find('|') !=
          std::string::npos);
  }
  SUBCASE("a value that is also an output") {
    CHECK(kernels_of("graph g(x: f32[4]) -> (h, y) {\n h = exp(x)\n y = h + 1\n}") == "map: exp | map: add");
  }
  SUBCASE("a loop and what comes before it") {
    CHECK(kernels_of("graph g(x: f32[4]) -> (y) {\n e = exp(x)\n y = x\n while y[0] < 9 { y = y + e }\n}") ==
          "map: exp | map: less | map: add");
  }
  SUBCASE("an element that is read before it is replaced") {
    CHECK(kernels_of(
              "graph g(x: f32[64, 4], i: i64) -> (r, y) {\n r = exp(x)\n old = r[i]\n r[i] = 0\n y = old + 1\n}") ==
          "map: exp | map: gather | library: scatter | map: add");
  }
  SUBCASE("every node at -O0") {
    CHECK(kernels_of_body("y = tanh(x + 1)", {.optimise = false}) == "map: add | map: tanh");
  }
}

TEST_CASE("a constant result needs no kernel") {
  CHECK(kernels_of("graph g() -> (y) { y = full([3, 4], i64(8)) * 2 }").empty());
}

TEST_CASE("fused graphs are fused afresh") {
  const std::string source = "graph g(x: f32[6, 8]) -> (y) { y = softmax(exp(x), axis=0) }";
  CHECK(kernels_of(print_text(run_passes(parse_text(source), {.optimise = false}))) == kernels_of(source));
}
