// Compiled code must equal the interpreter on random graphs. Each configuration has seeds of its own by default, and
// many graphs share a module, since starting the C++ compiler costs more than compiling one graph.
#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "frontend/language/text/text.h"
#include "tests/support/random/random_graph.h"
#include "tools/driver/compiled_model.h"

namespace ingot::testing {
namespace {

constexpr int kGraphsInModule = 20;

using Results = std::vector<std::vector<CallResult>>;  // By graph, then by call.
using Runner = std::function<Results(const RandomModule&)>;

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
  for (int done = 0; done < seeds.count; done += kGraphsInModule) {
    check_module(seeds.first + done, std::min(kGraphsInModule, seeds.count - done), run);
  }
}

Results make_calls(CompiledModel& model, const RandomModule& drawn) {
  Results results(drawn.graphs.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    INFO("seed ", drawn.graphs[i].seed);  // Shown if the call crashes.
    for (const Arrays& inputs : drawn.graphs[i].calls) {
      CallResult& result = results[i].emplace_back();
      model.print = [&](std::string_view text) { result.printed += text; };
      result.outputs = model.run(drawn.module.graphs[i], inputs);
    }
  }
  return results;
}

Runner in_process(const BuildOptions& options) {
  return [=](const RandomModule& drawn) {
    CompiledModel model(drawn.module, options);
    Results alone = make_calls(model, drawn);
    model.restart(3);
    const Results threaded = make_calls(model, drawn);
    for (std::size_t i = 0; i < alone.size(); ++i) {
      const bool same = std::equal(alone[i].begin(), alone[i].end(), threaded[i].begin(),
                                   [](const CallResult& a, const CallResult& b) { return a.outputs == b.outputs; });
      CHECK_MESSAGE(same, "three threads give other bits than one\n", describe_seed(drawn.graphs[i].seed));
    }
    return alone;
  };
}

// driver.c describes the formats of these two files.
void write_calls(const RandomModule& drawn, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  const auto write = [&](const void* data, std::int64_t bytes) { file.write(static_cast<const char*>(data), bytes); };
  for (std::int64_t graph = 0; graph < std::ssize(drawn.graphs); ++graph) {
    for (const Arrays& inputs : drawn.graphs[graph].calls) {
      write(&graph, sizeof graph);
      for (const Array& input : inputs) {
        for (const std::int64_t size : input.shape()) write(&size, sizeof size);
        write(input.data(), input.byte_count());
      }
    }
  }
}

Results read_results(const RandomModule& drawn, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  const auto read = [&](void* data, std::int64_t bytes) { file.read(static_cast<char*>(data), bytes); };
  Results results(drawn.graphs.size());
  for (std::size_t graph = 0; graph < results.size(); ++graph) {
    results[graph].resize(drawn.graphs[graph].calls.size());
    for (CallResult& result : results[graph]) {
      std::getline(file, result.printed, '\0');
      for (const Value output : drawn.module.graphs[graph].body.results) {
        Ints shape(output.rank());
        for (std::int64_t& size : shape) read(&size, sizeof size);
        Array& array = result.outputs.emplace_back(output.dtype(), shape);
        read(array.mutable_data(), array.byte_count());
      }
    }
  }
  return results;
}

// Links driver.c with the same flags, and runs it, through the emulator if there is one.
Runner in_a_program(const Toolchain& toolchain, const Command& emulator = {}) {
  return [=](const RandomModule& drawn) {
    const GeneratedLibrary library = generate_library(drawn.module, "graphs", {});
    const TemporaryFolder folder;
    write_sources(library, folder.path());
    build_archive(library, toolchain, folder.path(), "libgraphs.a");
    write_calls(drawn, folder / "calls");
    Command link = {toolchain.compiler, "-I.", "-xc", INGOT_TEST_DRIVER, "-xnone", "libgraphs.a", "-lm", "-odriver"};
    link.insert(link.end(), toolchain.flags.begin(), toolchain.flags.end());
    Command run = {folder / "driver", "calls", "results"};
    run.insert(run.begin(), emulator.begin(), emulator.end());
    for (const Command& command : {link, run}) {
      const ProcessResult result = run_process(command, folder.path());
      const std::size_t last_call = result.output.rfind("calling ");
      if (result.status != 0) fail("{}", result.output.substr(last_call == std::string::npos ? 0 : last_call));
    }
    return read_results(drawn, folder / "results");
  };
}

TEST_CASE("optimised code equals the interpreter, on one thread and on three") {
  check_seeds(seeds_to_try(40), in_process({}));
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

TEST_CASE("NEON code equals the interpreter") {
  const std::optional<std::string> compiler = find_program("aarch64-linux-gnu-g++"),
                                   emulator = find_program("qemu-aarch64");
  if (!compiler || !emulator) {
    MESSAGE("skipped: it needs g++-aarch64-linux-gnu and qemu-user");
    return;
  }
  check_seeds(seeds_to_try(12, 6000),
              in_a_program({*compiler, "portable", {"-march=armv8-a", "-static", "-pthread"}}, {*emulator}));
}
#endif

// These two have 32-bit pointers. On Arm's bare metal, int32_t is also another type than int.
TEST_CASE("WebAssembly equals the interpreter") {
  const std::optional<std::string> clang = find_program("clang-19"), node = find_program("node");
  if (!clang || !node || !find_program("wasm-ld-19") || !std::filesystem::exists("/usr/lib/wasm32-wasi") ||
      !std::filesystem::exists("/usr/lib/llvm-19/lib/clang/19/lib/wasi")) {
    MESSAGE("skipped: it needs the packages that samples/webassembly/run installs");
    return;
  }
  const std::filesystem::path host =
      std::filesystem::path(INGOT_TEST_DRIVER).parent_path() / "../../platforms/wasi.mjs";
  check_seeds(seeds_to_try(8, 7000),
              in_a_program({*clang, "portable", {"--target=wasm32-wasi", "-msimd128"}}, {*node, host}));
}

TEST_CASE("bare-metal Arm code equals the interpreter") {
  const std::optional<std::string> compiler = find_program("arm-none-eabi-gcc"), emulator = find_program("qemu-arm");
  if (!compiler || !emulator || !std::filesystem::exists("/usr/lib/arm-none-eabi/newlib")) {
    MESSAGE("skipped: it needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-user");
    return;
  }
  // Semihosting gives the driver its files and its heap.
  const Command flags = {"-mthumb", "-march=armv7-a+fp", "-mfloat-abi=hard", "--specs=rdimon.specs", "-DINGOT_HEAP=1"};
  check_seeds(seeds_to_try(4, 8000), in_a_program({*compiler, "portable", flags}, {*emulator}));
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
}

TEST_CASE("sanitized code equals the interpreter, and stays inside its buffers") {
  const Command flags = {"-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-O1",
                         "-pthread"};
  check_seeds(seeds_to_try(20, 3000), in_a_program({INGOT_TEST_COMPILER, "native", flags}));
}

}  // namespace
}  // namespace ingot::testing
