#include "tests/codegen/random/runners.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace ingot::testing {
namespace {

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

}  // namespace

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

Runner in_a_program(const Toolchain& toolchain, const Command& emulator) {
  return [=](const RandomModule& drawn) {
    const GeneratedLibrary library = generate_library(drawn.module, "graphs", {.toolchain = toolchain});
    const TemporaryFolder folder;
    write_sources(library, folder.path());
    build_product(library, toolchain, Emit::static_library, folder.path(), "libgraphs.a");
    write_calls(drawn, folder / "calls");
    Command link = {toolchain.compiler, "-I.", "-xc", INGOT_TEST_DRIVER, "-xnone", "libgraphs.a", "-lm", "-odriver"};
    link = link + toolchain.flags + toolchain.libraries;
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

Runner on_aarch64(const std::string& architecture, const std::string& processor) {
  const auto compiler = find_program("aarch64-linux-gnu-g++"), emulator = find_program("qemu-aarch64");
  if (!compiler || !emulator) return {};
  return in_a_program({*compiler, "portable", {"-march=" + architecture, "-static", "-pthread"}},
                      {*emulator, "-cpu", processor});
}

Runner on_cortex_m(const std::string& core) {
  const auto compiler = find_program("arm-none-eabi-gcc");
  if (!compiler || !find_program("qemu-system-arm") || !std::filesystem::exists("/usr/lib/arm-none-eabi/newlib"))
    return {};
  // Semihosting gives the driver its files and its heap. Both boards have RAM at that address.
  const Command flags = {"-mcpu=" + core, "-mfloat-abi=hard", "--specs=rdimon.specs", "-DINGOT_HEAP=1"};
  const Command link = {std::filesystem::path(INGOT_TEST_DRIVER).replace_filename("vectors.c"),
                        "-Wl,--section-start=.vectors=0,-Ttext-segment=0x21000000"};
  const std::string run = fmt::format(R"(exec qemu-system-arm -machine {} -display none -semihosting -kernel "$0")",
                                      core == "cortex-m55" ? "mps3-an547" : "mps2-an386");
  return in_a_program({.compiler = *compiler, .cpu = core, .flags = flags, .libraries = link},
                      {find_program("sh").value(), "-c", run});
}

Runner as_webassembly() {
  const std::optional<std::string> clang = find_program("clang-19"), node = find_program("node");
  if (!clang || !node || !find_program("wasm-ld-19") || !std::filesystem::exists("/usr/lib/wasm32-wasi") ||
      !std::filesystem::exists("/usr/lib/llvm-19/lib/clang/19/lib/wasi")) {
    return {};
  }
  const std::filesystem::path host =
      std::filesystem::path(INGOT_TEST_DRIVER).parent_path() / "../../platforms/wasi.mjs";
  return in_a_program({*clang, "portable", {"--target=wasm32-wasi", "-msimd128"}}, {*node, host});
}

Runner with_clang(const Toolchain& toolchain) {
  std::optional<std::string> clang = find_program("clang++");
  if (!clang) clang = find_program("clang++-19");
  return clang ? in_process({.toolchain = {*clang, toolchain.cpu, toolchain.flags}}) : Runner();
}

}  // namespace ingot::testing
