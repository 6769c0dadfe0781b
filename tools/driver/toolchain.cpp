#include "tools/driver/toolchain.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>

#include "frontend/common/files.h"
#include "tools/driver/installation.h"
#include "tools/driver/worker.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// What the compiler builds for, from its macros.
class CompilerTarget {
 public:
  explicit CompilerTarget(const Toolchain& toolchain) : compiler_(find_compiler(toolchain) + toolchain.flags) {
    ask_for_macros();
    const bool lacks_core = macros_.empty() || (!is_posix() && microcontroller().empty());
    if (!Target{.cpu = toolchain.cpu}.is_micro() || !lacks_core) return;
    core_flags_ = usual_flags_for(toolchain.cpu);
    compiler_ = find_compiler(toolchain) + core_flags_ + toolchain.flags;
    ask_for_macros();
  }

  bool defines(const char* macro) const { return macros_.find(fmt::format("#define {} ", macro)) != std::string::npos; }
  bool is_zig() const { return fs::path(compiler_.front()).stem() == "zig"; }
  bool is_posix() const {
    return macros_.empty() || defines("__APPLE__") || (defines("__unix__") && !defines("__wasm__"));
  }

  // Empty unless it builds for one.
  std::string microcontroller() const {
    if (macros_.find("#define __riscv_xlen 32\n") != std::string::npos && !is_posix()) return "rv32";
    if (macros_.find("#define __ARM_ARCH_PROFILE 77\n") == std::string::npos &&
        macros_.find("#define __ARM_ARCH_PROFILE 'M'\n") == std::string::npos)
      return "";
    return defines("__ARM_FEATURE_MVE") ? "cortex-m55" : defines("__ARM_FEATURE_SIMD32") ? "cortex-m4" : "cortex-m0";
  }

  Command compile_flags(const std::string& cpu) const {
    // The host's own compiler can build a microcontroller's sources too.
    if (Target{.cpu = cpu}.is_micro())
      return core_flags_ + (is_posix() ? Command{"-fPIC"} : Command{"-ffunction-sections", "-fdata-sections"});
    // A linker script for bare metal seldom places a global offset table.
    Command flags = is_posix() ? Command{"-fPIC"} : Command{};
    // Zig builds for the machine that it runs on unless it is told otherwise, and spells levels in its own way.
    if (is_zig()) {
      std::string level = cpu == "portable" ? "baseline" : cpu;
      std::ranges::replace(level, '-', '_');
      return flags + Command{"-mcpu=" + level, "-g0", "-fno-sanitize=undefined"};
    }
    if (cpu != "portable") flags.push_back((cpu == "native" && defines("__aarch64__") ? "-mcpu=" : "-march=") + cpu);
    return flags;
  }

  // Flags for Cortex-M often make every literal a float.
  Command own_overriding_flags() const {
    return defines("__GNUC__") && !defines("__clang__") ? Command{"-fno-single-precision-constant"} : Command{};
  }

  // The C++ driver links the C++ library, of which nothing is used.
  Command link_flags() const {
    Command flags = is_posix() ? Command{"-lm", "-pthread"} : Command{"-lm"};
    // Linked with -Ofast or this, the product would flush denormals for the whole process.
    flags.insert(flags.end(), {"-O2", "-fno-unsafe-math-optimizations"});
    if (defines("__ELF__")) flags.insert(flags.begin(), "-Wl,--as-needed");
    if (defines("__clang__") && !defines("__ELF__")) flags.emplace_back("-nostdlib++");
    return flags;
  }

  // GNU ar cannot index the symbols of other formats than ELF.
  Command archiver() const {
    std::string name = environment_variable("AR");
    if (name.empty() && is_zig()) return {compiler_.front(), "ar"};
    if (name.empty() && !macros_.empty()) {
      const bool llvm = defines("__clang__") && !defines("__ELF__");
      name = run_process(compiler_ + Command{llvm ? "-print-prog-name=llvm-ar" : "-print-prog-name=ar"}).output;
      while (name.ends_with('\n')) name.pop_back();
      if (!find_program(name)) name.clear();
    }
    if (name.empty()) name = "ar";
    if (const auto command = find_tool(name)) return *command;
    throw Error(fmt::format("cannot find the archiver '{}'", name), "install binutils, or name one in $AR");
  }

 private:
  // Helium needs the ABI that has the FPU's registers.
  static Command usual_flags_for(const std::string& core) {
    if (core == "rv32") return {"-march=rv32imac", "-mabi=ilp32"};
    const bool has_fpu = core != "cortex-m0" && core != "cortex-m3";
    return {"-mcpu=" + core, "-mthumb", has_fpu ? "-mfloat-abi=hard" : "-mfloat-abi=soft"};
  }

  // A compiler that cannot answer will fail on the sources too, and that failure is reported.
  void ask_for_macros() {
    const ProcessResult result = run_process(compiler_ + Command{"-dM", "-E", "-xc++", "/dev/null"});
    macros_ = result.status == 0 ? result.output : "";
  }

  Command compiler_;
  Command core_flags_;  // For a microcontroller that the user's flags do not name.
  std::string macros_;
};

Command compiler_command(const Toolchain& toolchain, const CompilerTarget& target) {
  return find_compiler(toolchain) + required_compiler_flags() + target.compile_flags(toolchain.cpu) + toolchain.flags +
         overriding_compiler_flags() + target.own_overriding_flags();
}

std::string describe_host_cpu() {
  std::ifstream info("/proc/cpuinfo");
  std::string description;
  // The first processor's entry ends at a blank line. Its clock rate changes from one moment to the next.
  for (std::string line; std::getline(info, line) && !line.empty();) {
    for (const char* key : {"vendor_id", "cpu family", "model", "flags", "Features", "CPU ", "isa"}) {
      if (line.starts_with(key)) description += line + "\n";
    }
  }
  return description;
}

// Runs `compiler` with `arguments`, and on failure works out whose fault it is.
void run_compiler(const Command& compiler, const Command& arguments, const std::string& folder) {
  const ProcessResult result = run_process(compiler + arguments, folder);
  if (result.status == 0) return;

  const TemporaryFolder scratch;
  write_file(scratch / "probe.cpp", "#include <string.h>\nint main() { return 0; }\n");
  const auto has = [&](const char* flag) { return std::ranges::count(arguments, flag) > 0; };
  const Command mode = has("-c") ? Command{"-c"} : has("-shared") ? Command{"-shared"} : Command{};
  const Command probe = compiler + mode + Command{scratch / "probe.cpp", "-o", scratch / "probe"};
  if (const ProcessResult probed = run_process(probe, folder); probed.status != 0) {
    throw Error("the C++ compiler fails even on a trivial file:\n" + describe_failure(probe, probed),
                "check " + option(Option::cxx) + ", " + option(Option::cxxflags) + " and " + option(Option::cpu));
  }
  const std::string report = describe_failure(compiler + arguments, result);
  if (was_stopped(result)) {
    throw Error("the C++ compiler was stopped:\n" + report, "check that there is enough memory and disk space");
  }
  // The runtime refuses a target on which it would be wrong.
  if (result.output.find("#error") != std::string::npos)
    throw Error("this target is not supported:\n" + report,
                "check " + option(Option::cxx) + " and " + option(Option::cxxflags));
  throw InternalError("the generated code does not build; `ingot compile --emit source` writes it out\n" + report);
}

// Returns the objects' names.
Command compile_objects(const GeneratedLibrary& library, const Command& compiler, const std::string& folder) {
  Command objects;
  for (std::string name : library.sources) {
    std::ranges::replace(name, '/', '_');
    objects.push_back(fs::path(name).replace_extension(".o"));
  }
  std::atomic<std::size_t> next = 0;
  const auto work = [&, stop = stop_requests()] {
    stop_requests() = stop;
    for (std::size_t i = next++; i < objects.size(); i = next++) {
      const Command language = library.sources[i].ends_with(".cu") ? Command{"-xc++"} : Command{};
      run_compiler(compiler, language + Command{"-pipe", "-c", library.sources[i], "-o", objects[i]}, folder);
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(objects.size(), std::thread::hardware_concurrency())) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return objects;
}

bool host_supports(const std::string& cpu) {
#if defined(__x86_64__)
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (cpu == "x86-64-v3") return v3;
  if (cpu == "x86-64-v4") {
    return v3 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
  }
  return true;
#else
  return !cpu.starts_with("x86");
#endif
}

}  // namespace

Command find_compiler(const Toolchain& toolchain) {
  const std::string chosen = toolchain.compiler.empty() ? environment_variable("CXX") : toolchain.compiler;
  for (const std::string& name : chosen.empty() ? Command{"c++", "g++", "clang++"} : Command{chosen}) {
    if (const auto command = find_tool(name)) return *command;
  }
  // `zig c++` would first spend minutes on building a C++ library that nothing uses.
  if (const auto zig = chosen.empty() ? zig_beside_package() : std::nullopt) return {*zig, "cc"};
  throw Error(chosen.empty() ? "cannot find a C++ compiler" : fmt::format("cannot find the C++ compiler '{}'", chosen),
              "install g++, clang++ or the Python package ingot-compiler[cc], or name one with " + option(Option::cxx));
}

std::vector<std::string> cpu_names() {
  std::vector<std::string> names = {"portable", "native", "x86-64", "x86-64-v3", "x86-64-v4"};
  names.insert(names.end(), std::begin(kMicrocontrollers), std::end(kMicrocontrollers));
  return names;
}

Toolchain for_deployment(Toolchain toolchain, const std::string& usual_cpu) {
  const std::string chosen = toolchain.compiler.empty() ? environment_variable("CXX") : toolchain.compiler;
  if (toolchain.cpu.empty() && !chosen.empty() && find_tool(chosen))
    toolchain.cpu = CompilerTarget(toolchain).microcontroller();
  if (toolchain.cpu.empty()) toolchain.cpu = usual_cpu;
  if (chosen.empty() && Target{.cpu = toolchain.cpu}.is_micro())
    toolchain.compiler = toolchain.cpu == "rv32" ? "riscv64-unknown-elf-g++" : "arm-none-eabi-g++";
  return toolchain;
}

Command compiler_with_flags(const Toolchain& toolchain) {
  return compiler_command(toolchain, CompilerTarget(toolchain));
}

void require_runnable(const Toolchain& toolchain) {
  if (host_supports(toolchain.cpu)) return;
  throw Error(fmt::format("this machine cannot run code for {}", toolchain.cpu),
              "use " + option(Option::cpu, {}, "native"));
}

std::string describe_toolchain(const Toolchain& toolchain) {
  const Command compiler = find_compiler(toolchain);
  // The file alone would miss a new compiler behind a wrapper, and the version alone a changed wrapper.
  return join({join(compiler + toolchain.flags, "\n"), toolchain.cpu, describe_file(compiler.front()),
               run_process(compiler + Command{"--version"}).output, describe_host_cpu()},
              "\n");
}

void write_sources(const GeneratedLibrary& library, const std::string& folder) {
  for (const GeneratedFile& file : library.files) write_file(fs::path(folder) / file.path, file.write);
  release_mapped_pages();  // The assembler and the linker each hold all the weights.
}

void build_archive(const GeneratedLibrary& library, const Toolchain& toolchain, const std::string& folder,
                   const std::string& output) {
  const CompilerTarget target(toolchain);
  const Command archiver = target.archiver();
  // D leaves out times and owners, so that the same model gives the same archive.
  const Command command = archiver + Command{"rcsD", output} +
                          compile_objects(library, compiler_command(toolchain, target), folder) + toolchain.objects;
  if (const ProcessResult result = run_process(command, folder); result.status != 0) {
    throw Error("the archiver failed:\n" + describe_failure(command, result), "check $AR and the free disk space");
  }
}

void build_shared_object(const GeneratedLibrary& library, const Toolchain& toolchain, const std::string& folder,
                         const std::string& output) {
  const CompilerTarget target(toolchain);
  if (!target.is_posix())
    throw Error("this compiler's target has no shared libraries", "use " + option(Option::emit, {}, "static"));
  const Command compiler = compiler_command(toolchain, target) + Command{"-DINGOT_SHARED"};
  Command link = {"-shared", "-o", output};
  if (target.defines("__ELF__")) link.push_back("-Wl,-soname," + output);
  run_compiler(
      compiler,
      link + compile_objects(library, compiler, folder) + toolchain.objects + toolchain.libraries + target.link_flags(),
      folder);
}

void build_program(const GeneratedLibrary& library, const Toolchain& toolchain, const std::string& folder,
                   const std::string& output) {
  const CompilerTarget target(toolchain);
  if (!target.is_posix() && !target.defines("__wasi__"))
    throw Error("this compiler's target has no files for a program to read",
                "use " + option(Option::emit, {}, "static"));
  const Command compiler = compiler_command(toolchain, target);
  run_compiler(compiler,
               Command{"-o", output} + compile_objects(library, compiler, folder) + toolchain.objects +
                   toolchain.libraries + target.link_flags(),
               folder);
}

std::string describe_file(const std::string& path) {
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  return fmt::format("{} {} {}", target.string(), fs::file_size(path, error),
                     fs::last_write_time(path, error).time_since_epoch().count());
}

}  // namespace ingot
