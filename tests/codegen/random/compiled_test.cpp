// Compiled code must equal the interpreter on random graphs. Each configuration has seeds of its own by default, and
// many graphs share a module, since starting the C++ compiler costs more than compiling one graph.
#include <doctest/doctest.h>

#include <algorithm>

#include "frontend/language/text/text.h"
#include "tests/codegen/random/runners.h"

namespace ingot::testing {
namespace {

constexpr int kGraphsInModule = 20;

void check_module(std::uint64_t first, int count, const Runner& run) {
  const RandomModule drawn = random_module(first, count);
  Results results;
  try {
    results = run(drawn);
  } catch (const std::exception& error) {
    if (count == 1) {
      FAIL_CHECK(std::string(error.what()), "\n", describe_seed(first));
      return;
    }
    // One graph spoils its module, so look for it by halves.
    FAIL_CHECK("seeds ", first, " to ", first + count - 1, ": ", std::string(error.what()).substr(0, 2000));
    check_module(first, count / 2, run);
    check_module(first + count / 2, count - count / 2, run);
    return;
  }
  for (int i = 0; i < count; ++i) {
    const RandomGraph& graph = drawn.graphs[i];
    const std::string difference =
        first_difference(interpret(drawn.module, drawn.module.graphs[i], graph.calls), results[i], graph.tolerances);
    CHECK_MESSAGE(difference.empty(), difference, "\n", describe_seed(graph.seed));
  }
}

void check_seeds(const Seeds& seeds, const Runner& run) {
  if (!run) MESSAGE("skipped: it needs the packages that .ci/run installs");
  for (int done = 0; run && done < seeds.count; done += kGraphsInModule) {
    check_module(seeds.first + done, std::min(kGraphsInModule, seeds.count - done), run);
  }
}

TEST_CASE("optimised code equals the interpreter, on one thread and on three") {
  check_seeds(seeds_to_try(40), in_process({}));
}

TEST_CASE("code in which tiny kernels stay loops equals the interpreter") {
  check_seeds(seeds_to_try(20, 12000), in_process({.passes = {.straight_lines = false}}));
}

TEST_CASE("code for a tiny cache, where small kernels are chained, equals the interpreter") {
  check_seeds(seeds_to_try(20, 9000), in_process({.cache_bytes = 16}));
}

TEST_CASE("unoptimised code equals the interpreter") {
  check_seeds(seeds_to_try(12, 1000), in_process({.passes = {.optimise = false}}));
}

TEST_CASE("CUDA code equals the interpreter, under the emulator") {
  check_seeds(seeds_to_try(60, 10000), in_process({.device = Device::cuda_emulator}));
}

TEST_CASE("unoptimised CUDA code equals the interpreter, under the emulator") {
  check_seeds(seeds_to_try(10, 11000), in_process({.passes = {.optimise = false}, .device = Device::cuda_emulator}));
}

#ifdef __x86_64__
TEST_CASE("baseline code equals the interpreter") {
  check_seeds(seeds_to_try(20, 2000), in_process({.toolchain = {.cpu = "x86-64"}}));
}

// Native code has only one of the two widths.
TEST_CASE("code for 8 and for 16 lanes equals the interpreter") {
  const Toolchain other = __builtin_cpu_supports("avx512f") ? Toolchain{.cpu = "x86-64-v3"}
                                                            : Toolchain{.flags = {"-DINGOT_WIDEST_VECTORS"}};
  check_seeds(seeds_to_try(8, 4000), in_process({.toolchain = other}));
}

TEST_CASE("NEON code equals the interpreter") { check_seeds(seeds_to_try(12, 6000), on_aarch64("armv8-a")); }
#endif

// These two have 32-bit pointers. On Arm's bare metal, int32_t is also another type than int.
TEST_CASE("WebAssembly equals the interpreter") { check_seeds(seeds_to_try(8, 7000), as_webassembly()); }

TEST_CASE("code for a Cortex-M4 and an M55 equals the interpreter") {
  check_seeds(seeds_to_try(6, 8000), on_cortex_m("cortex-m4"));
  check_seeds(seeds_to_try(6, 8100), on_cortex_m("cortex-m55"));
}

TEST_CASE("a microcontroller's code equals the interpreter on the host, as C++11, and stays inside its buffers") {
  const Command flags = {"-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-std=c++11"};
  check_seeds(seeds_to_try(20, 8200), in_a_program({INGOT_TEST_COMPILER, "cortex-m55", flags}));
}

TEST_CASE("Clang's code equals the interpreter") {
  std::optional<std::string> clang = find_program("clang++");
  if (!clang) clang = find_program("clang++-19");
  if (!clang) return;
  const BuildOptions options = {.toolchain = {.compiler = *clang}};
  check_seeds(seeds_to_try(12, 5000), in_process(options));

  // A bool literal in a vector loop makes Clang consider a vector of bool, which it refuses outright.
  const Module module = parse_text("graph f(x: f32[64]) -> (y) { y = where(x > 0, x > 1, true) }");
  const Array y = CompiledModel(module, options).run(module.graph(), {Array(DType::f32, {64})})[0];
  CHECK(y.integers() == Ints(64, 1));

  // Its comparisons of bytes give plain char, which is unsigned on Arm.
  const Module choice = parse_text("graph f(c: bool[64]) -> (y) { y = where(c, i16(1000), i16(-1)) }");
  const Array chosen = CompiledModel(choice, {.toolchain = {.compiler = *clang, .flags = {"-funsigned-char"}}})
                           .run(choice.graph(), {Array::from_integers(DType::boolean, {64}, Ints(64, 1))})[0];
  CHECK(chosen.integers() == Ints(64, 1000));
}

TEST_CASE("sanitized code equals the interpreter, and stays inside its buffers") {
  const Command flags = {"-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-O1",
                         "-pthread"};
  check_seeds(seeds_to_try(20, 3000), in_a_program({INGOT_TEST_COMPILER, "native", flags}));
}

}  // namespace
}  // namespace ingot::testing
