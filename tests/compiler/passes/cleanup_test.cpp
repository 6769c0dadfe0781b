// fold-constants, merge-duplicates, prune and hoist, and the pipeline as a whole.
#include <doctest/doctest.h>
#include <pthread.h>

#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "tests/compiler/passes/pass_check.h"

namespace ingot::testing {
namespace {

Transform with(Graph (*pass)(Graph, const PassOptions&), const PassOptions& options = {}) {
  return [=](const Graph& graph) { return pass(prune(clone(graph), options), options); };
}

TEST_CASE("fold-constants computes what is constant, and expands nothing") {
  check_cases(
      with(fold_constants),
      {
          {"graph f(x: f32[n, 90], w: f32[70, 90]) -> (y) { y = x @ transpose(exp(w)) }", "matmul"},
          {"graph f(x: f32[3], c: bool, w: f32[3]) -> (y) { if c { y = x + exp(w) } else { y = x } }", "if {add} {}"},
          {"graph f(x: f32[9]) -> (y) { y = x + sin(f32(arange(9))) }", "add"},
          // Block-quantised weights, whose scales are broadcast on the way.
          {"graph f(x: f32[2, 96], w: i8[96, 64], w1: f32[3, 1, 64]) -> (y) {\n"
           "  y = x @ (f32(w) * reshape(broadcast_to(w1, [3, 32, 64]), [96, 64]))\n}",
           "matmul"},
          {"graph f(w: f32[1, 9]) -> (y) { y = broadcast_to(w, [9, 9]) }", "broadcast_to"},
          {"graph f(w: f32[1, 90]) -> (y) { y = exp(broadcast_to(w, [90, 90])) }", "broadcast_to exp"},
          {"graph f(w: f32[1, 90], w1: f32[90, 1]) -> (y) { y = w * w1 }", "multiply"},
          {"graph f() -> (y) { y = -iota(dtype=i32, shape=[5000], axis=0) }", "iota negative"},
          {"graph f(x: f32[n], w: f32[1]) -> (y) { y = pad_with(w, 0, before=[n], after=[0]) }", "pad_with"},
          {"graph f(k: i32, w: f32[3]) -> (y) { if k > 9 { y = gather(w, 3, axis=0) } else { y = f32(0) } }",
           "greater if {gather} {}"},
      });
}

TEST_CASE("fold-constants under -Os never grows the weights") {
  const std::string tied = "graph f(i: i64[n], w: f32[50, 20]) -> (y) { y = gather(w, i, axis=0) @ transpose(w) }";
  const std::string halves = "graph f(x: f32[2, 50], w: f16[50, 20]) -> (y) { y = x @ f32(w) }";
  check_cases(with(fold_constants), {{tied, "gather matmul"}, {halves, "matmul"}});
  check_cases(with(fold_constants, {.small = true}),
              {
                  {tied, "gather transpose matmul"},
                  {halves, "cast matmul"},
                  {"graph f(x: f32[2, 20], w: f32[50, 20]) -> (y) { y = x @ transpose(w) }", "matmul"},
                  // A reshape shares its input's elements, so transposing it frees nothing.
                  {"graph f(w: f32[50, 20]) -> (y, z) { y = transpose(reshape(w, [20, 50]))\n z = w }", "transpose"},
              });
}

TEST_CASE("-Os counts a weight's uses in other graphs") {
  const std::string source =
      "const table = reshape(f32(arange(1000)) / 7, [50, 20])\n"
      "graph decode(x: f32[n, 20]) -> (y) { y = x @ transpose(table) }\n"
      "graph scale(x: f32[n, 50]) -> (y) { y = (x @ table) * 3 }";
  const Module small = run_passes(parse_with_weights(source), {.small = true}, "layout");
  CHECK(outline(small.graph("decode")) == "transpose matmul");
  CHECK(outline(small.graph("scale")) == "matmul multiply");
  const Module fast = run_passes(parse_with_weights(source), {}, "layout");
  CHECK(outline(fast.graph("decode")) == "matmul");
  CHECK(outline(fast.graph("scale")) == "matmul");
}

TEST_CASE("merge-duplicates merges what is equal and in scope") {
  check_cases(
      with(merge_duplicates),
      {
          {"graph f(x: f32[n]) -> (y) { y = exp(x * 2) - exp(2 * x) }", "multiply exp subtract"},
          {"graph f(x: f32[n], z: f32[n]) -> (y) { y = (x - z) * (z - x) }", "subtract subtract multiply"},
          {"graph f(x: f32[n], z: f32[n]) -> (a, b) { a = maximum(x, z)\n b = maximum(z, x) }", "maximum maximum"},
          {"graph f(x: f32[n]) -> (a, b) { a = x + 0.0\n b = x + -0.0 }", "add add"},
          {"graph f(x: f32[3, 3]) -> (y) { y = cumsum(x, axis=0) + cumsum(x, axis=1) }", "cumulative cumulative add"},
          {"graph f(x: f32[n], c: bool) -> (y, z) { z = exp(x)\n if c { y = -exp(x) } else { y = x } }",
           "exp if {negative} {}"},
          {"graph f(x: f32[n], c: bool) -> (y, z) { if c { y = exp(x) } else { y = -exp(x) }\n z = exp(x) }",
           "if {exp} {exp negative} exp"},
          {"var v: i32 = 0\ngraph f() -> (y) { v = v + 1\n v = v + 1\n print(\"a\")\n print(\"a\")\n y = v }",
           "read add write read add write print print read"},
      });
}

TEST_CASE("prune keeps what outputs and effects need") {
  check_cases([](const Graph& graph) { return prune(clone(graph), {}); },
              {
                  {"graph f(x: f32[n], unused: f32) -> (y) { z = exp(sin(x))\n y = -x }", "negative"},
                  {"var v: i32 = 0\ngraph f(y: i32) -> (y) { z = v\n v = -y\n print(\"{}\", y + 1) }",
                   "negative write add print"},
                  {"graph f(y: i32) -> (y) { if y > 1 { print(\"{}\", y) } }", "greater if {print} {}"},
                  {"graph f(x: f32[n], k: i32) -> (y) { z = x[:k]\n y = x }", ""},
                  // Only the sizes of these are used.
                  {"graph f(x: f32[n], c: bool) -> (y) {\n"
                   "  if c { z = x } else { z = concatenate([x, x], 0) }\n  y = z.shape[0]\n}",
                   "if {} {concatenate} sizes"},
              });
}

TEST_CASE("prune narrows branches and loops") {
  const auto control = [](const Module& module) -> const Node& {
    const auto& nodes = module.graph().body.nodes;
    return **std::find_if(nodes.begin(), nodes.end(), [](const auto& node) { return !node->regions.empty(); });
  };
  // Each graph gives `extra` as well, which is dropped before pruning.
  const auto pruned = [](const std::string& source) {
    Module before = parse_with_weights(source);
    before.graphs[0].body.results.pop_back();
    before.graphs[0].output_names.pop_back();
    Module after;
    after.graphs.push_back(prune(clone(before.graph()), {}));
    check_equivalent(before, after);
    return after;
  };
  const Module branch = pruned(
      "graph f(x: f32[n], c: bool) -> (y, extra) {\n"
      "  if c { y = -x\n extra = exp(x) } else { y = x\n extra = sin(x) }\n}");
  CHECK(outline(branch.graph()) == "if {negative} {}");
  CHECK(control(branch).outputs.size() == 1);

  const Module loop = pruned(
      "graph f(x: f32[n], k: i32) -> (y, extra) {\n"
      "  y = x\n  extra = x\n  step = x\n"
      "  while k > 0 { k = k - 1\n y = y + step\n extra = exp(extra) * y\n step = step }\n}");
  CHECK(outline(loop.graph()) == "while {greater} {subtract add}");
  CHECK(control(loop).outputs.size() == 2);
}

TEST_CASE("hoist moves out of loops what is invariant and cannot fail") {
  const auto loop = [](const std::string& body) {
    return "var v: f32 = 1\ngraph f(x: f32[4], z: f32[n], k: i64, j: i64) -> (y) {\n  y = x\n  while k > 0 {\n" + body +
           "\n k = k - 1 }\n}";
  };
  check_cases(with(hoist),
              {
                  {loop("y = y + exp(x) * 2"), "exp multiply while {greater} {add subtract}"},
                  {loop("y = y + exp(y)"), "while {greater} {exp add subtract}"},
                  {loop("y = y + v"), "read while {greater} {add subtract}"},
                  {loop("y = y + v\n v = f32(k)"), "while {greater} {read add cast write subtract}"},
                  {loop("y = y + gather(x, j, axis=0)"), "while {greater} {gather add subtract}"},
                  {loop("y = y + take(x, [3, 0, 1, 1], axis=0)"), "gather while {greater} {add subtract}"},
                  {loop("y = y + x[::-1]"), "while {greater} {strided_slice add subtract}"},
                  {loop("y = y + exp(x[::-1])"), "strided_slice exp while {greater} {add subtract}"},
                  {loop("print(\"{}\", j)\n y = -y"), "while {greater} {print negative subtract}"},
                  {loop("i = k\n while i > 0 { i = i - 1\n y = y + exp(x) * f32(k) }"),
                   "exp while {greater} {cast multiply while {greater} {subtract add} subtract}"},
                  // The reshape is only safe after the check that n is 4, which a loop that never runs does not make.
                  {"graph f(x: f32[4], z: f32[n], k: i64) -> (y) {\n"
                   "  y = x\n  while k > 9 { y = y + exp(reshape(z, [4]))\n k = k - 1 }\n}",
                   "while {greater} {require reshape exp add subtract}"},
              });
}

TEST_CASE("hoist makes one product of those of a loop's steps") {
  const auto loop = [](const std::string& trips, const std::string& rows) {
    return "graph f(x: f32[n, 2, 3], w: f32[3, 3], h: f32[2, 3]) -> (h) {\n  for i in range(" + trips +
           ") { h = tanh(h + " + rows + " @ w) }\n}";
  };
  check_cases(with(hoist_products), {
                                        {loop("n", "x[i]"), "sizes matmul while {less} {gather add tanh add}"},
                                        {loop("n // 2", "x[i]"), "sizes while {less} {gather matmul add tanh add}"},
                                        {loop("n", "h"), "sizes while {less} {matmul add tanh add}"},
                                    });
}

TEST_CASE("the pipeline stops after a named pass, and keeps names and locations") {
  const std::string source = "graph f(x: f32[n]) -> (y) {\n  squared = power(x, 2)\n  y = exp(squared) + exp(x * x)\n}";
  CHECK(outline(run_passes(parse_with_weights(source), {}, "simplify").graph()) == "multiply exp multiply exp add");
  CHECK(outline(run_passes(parse_with_weights(source), {.optimise = false}, "layout").graph()) ==
        "power exp multiply exp add");
  CHECK_THROWS_WITH_AS(run_passes(parse_with_weights(source), {}, "fold"), doctest::Contains("fold-constants"), Error);

  const Module module = run_passes(parse_with_weights(source), {}, "layout");
  CHECK(outline(module.graph()) == "multiply exp add");
  const Node& square = *module.graph().body.nodes.front();
  CHECK(square.output().name() == "squared");
  CHECK(square.location->line == 2);
}

TEST_CASE("passes do not recurse along chains of nodes") {
  constexpr int kLength = 2'000;
  Builder builder;
  Value x = builder.parameter("x", {DType::f32, {2, 3}});
  Value weight = builder.scalar(DType::f32, 1);
  for (int i = 0; i < kLength; ++i) {
    x = builder.map(Fn::sin, {builder.transpose(x, {1, 0})});
    weight = builder.map(Fn::cos, {weight});
  }
  Module module;
  module.graphs.push_back(builder.finish({builder.map(Fn::add, {x, weight})}, {"y"}));

  // On a stack this small, a frame for each node would overflow it.
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, std::size_t{192} << 10);
  const auto optimise = [](void* data) -> void* {
    Module& shared = *static_cast<Module*>(data);
    shared = run_passes(std::move(shared), {}, "layout");
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, &small_stack, optimise, &module) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&small_stack);
  CHECK(module.graph().body.nodes.size() == 2 * kLength + 2);
}

}  // namespace
}  // namespace ingot::testing
