#include "tools/driver/toolchain.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>

#include "frontend/common/files.h"
#include "tools/driver/compiler_driver.h"
#include "tools/driver/installation.h"
#include "tools/driver/os.h"
#include "tools/driver/triple.h"
#include "tools/driver/universal.h"
#include "tools/driver/worker.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Runs the compiler to compile a source or to link a product, and on failure works out whose fault it is.
void run_compiler(const CompilerDriver& driver, const Command& arguments, const std::string& folder, Emit step) {
  const Command compiler = driver.command();
  const ProcessResult result = run_process(compiler + arguments, folder);
  if (result.status == 0) return;

  // The folder is a temporary one, and no model's file has such a name.
  write_file(folder + "/a-probe.cpp", "#ifndef _MSC_VER\n#include <string.h>\n#endif\nint main() { return 0; }\n");
  const Command probe =
      compiler + (step == Emit::source ? driver.compiling("a-probe.cpp", "a-probe.o", false)
                                       : driver.linking({"a-probe.cpp"}, "a-probe.out", step == Emit::shared_library));
  if (const ProcessResult probed = run_process(probe, folder); probed.status != 0) {
    throw Error("the C++ compiler fails even on a trivial file:\n" + describe_failure(probe, probed),
                "check " + option(Option::cxx) + ", " + option(Option::cxxflags) + " and " + option(Option::cpu));
  }
  const std::string report = describe_failure(compiler + arguments, result);
  if (was_stopped(result)) {
    throw Error("the C++ compiler was stopped:\n" + report, "check that there is enough memory and disk space");
  }
  // The runtime refuses a target on which it would be wrong.
  if (result.output.find("#error") != std::string::npos || result.output.find("' file not found") != std::string::npos)
    throw Error("this target is not supported:\n" + report,
                "check " + option(Option::cxx) + " and " + option(Option::cxxflags));
  throw InternalError("the generated code does not build; `ingot compile --emit source` writes it out\n" + report);
}

// Returns the objects' names.
Command compile_objects(const GeneratedLibrary& library, const CompilerDriver& driver, const std::string& folder,
                        Emit emit) {
  Command objects;
  for (std::string name : library.sources) {
    std::ranges::replace(name, '/', '_');
    objects.push_back(stem_of(name) + (driver.system() == System::msvc ? ".obj" : ".o"));
  }
  const Command definitions = emit == Emit::shared_library ? Command{"-DINGOT_SHARED"} : Command{};
  std::atomic<std::size_t> next = 0;
  const auto work = [&, stop = stop_requests()] {
    stop_requests() = stop;
    for (std::size_t i = next++; i < objects.size(); i = next++) {
      run_compiler(driver, definitions + driver.compiling(library.sources[i], objects[i], emit == Emit::static_library),
                   folder, Emit::source);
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

void archive(const CompilerDriver& driver, const Command& objects, const std::string& folder,
             const std::string& output) {
  // D leaves out times and owners, so that the same model gives the same archive. Apple's own ar lacks it.
  const Command archiver = driver.archiver();
  const bool is_apples = driver.system() == System::apple && stem_of(archiver.back()) == "ar" && !is_zig(archiver);
  const Command command = archiver + Command{is_apples ? "rcs" : "rcsD", output} + objects;
  if (const ProcessResult result = run_process(command, folder); result.status != 0) {
    throw Error("the archiver failed:\n" + describe_failure(command, result), "check $AR and the free disk space");
  }
}

std::string chosen_compiler(const Toolchain& toolchain) {
  return toolchain.compiler.empty() && toolchain.triple.empty() ? environment_variable("CXX") : toolchain.compiler;
}

}  // namespace

std::optional<Command> find_zig() {
  const std::optional<std::string> beside = zig_beside_package(), zig = beside ? beside : find_program("zig");
  // `zig c++` would first spend minutes on building a C++ library that nothing uses.
  return zig ? std::optional(Command{*zig, "cc"}) : std::nullopt;
}

Command find_compiler(const Toolchain& toolchain) {
  if (!toolchain.command.empty()) return toolchain.command;
  const std::string chosen = chosen_compiler(toolchain);
  for (const std::string& name : chosen.empty() ? Command{"c++", "g++", "clang++", "clang-cl"} : Command{chosen}) {
    const std::optional<Command> command = find_tool(name);
    if (command && stem_of(command->back()) == "cl") {
      throw Error("cl cannot build Ingot's code", "use " + option(Option::cxx, {}, "clang-cl") +
                                                      ", from Visual Studio's 'C++ Clang tools for Windows'");
    }
    if (command) return *command;
  }
  if (const auto zig = chosen.empty() ? find_zig() : std::nullopt) return *zig;
  throw Error(chosen.empty() ? "cannot find a C++ compiler" : fmt::format("cannot find the C++ compiler '{}'", chosen),
              "install g++, clang++ or the Python package ingot-compiler[cc], or name one with " + option(Option::cxx));
}

std::vector<std::string> cpu_names() {
  std::vector<std::string> names = {"portable", "native", "x86-64", "x86-64-v3", "x86-64-v4"};
  names.insert(names.end(), std::begin(kMicrocontrollers), std::end(kMicrocontrollers));
  return names;
}

Toolchain for_deployment(Toolchain toolchain, const std::string& usual_cpu) {
  if (!toolchain.triple.empty()) {
    if (toolchain.cpu.empty()) toolchain.cpu = "portable";
    require_fitting_cpu(toolchain);
    return toolchain;
  }
  const std::string chosen = chosen_compiler(toolchain);
  if (toolchain.cpu.empty() && !chosen.empty() && find_tool(chosen))
    toolchain.cpu = CompilerDriver(toolchain).microcontroller();
  if (toolchain.cpu.empty()) toolchain.cpu = usual_cpu;
  if (chosen.empty() && Target{.cpu = toolchain.cpu}.is_micro())
    toolchain.compiler = toolchain.cpu == "rv32" ? "riscv64-unknown-elf-g++" : "arm-none-eabi-g++";
  return toolchain;
}

Command compiler_with_flags(const Toolchain& toolchain) { return CompilerDriver(toolchain).command(); }

void require_runnable(const Toolchain& toolchain) {
  if (host_supports(toolchain.cpu)) return;
  throw Error(fmt::format("this machine cannot run code for {}", toolchain.cpu),
              "use " + option(Option::cpu, {}, "native"));
}

std::string describe_toolchain(const Toolchain& toolchain) {
  const Command compiler = find_compiler(toolchain);
  // The file alone would miss a new compiler behind a wrapper, and the version alone a changed wrapper.
  return join({join(compiler + toolchain.flags, "\n"), toolchain.cpu, describe_file(compiler.front()),
               run_process(compiler + Command{"--version"}).output, os::describe_processor()},
              "\n");
}

void write_sources(const GeneratedLibrary& library, const std::string& folder) {
  for (const GeneratedFile& file : library.files) write_file(folder + "/" + file.path, file.write);
  release_mapped_pages();  // The assembler and the linker each hold all the weights.
}

System system_of(const Toolchain& toolchain) {
  return CompilerDriver(toolchain.triple.empty() ? toolchain : for_each_architecture(toolchain).front()).system();
}

std::string product_of(const std::string& name, Emit emit, System system) {
  const bool is_windows = system == System::mingw || system == System::msvc;
  if (emit == Emit::source) return name + ".cpp";
  if (emit == Emit::program) return is_windows ? name + ".exe" : name;
  if (emit == Emit::static_library) return system == System::msvc ? name + ".lib" : "lib" + name + ".a";
  return is_windows ? name + ".dll" : "lib" + name + (system == System::apple ? ".dylib" : ".so");
}

std::string import_library_of(const std::string& name, System system) {
  return system == System::mingw ? "lib" + name + ".dll.a" : system == System::msvc ? name + ".dll.lib" : "";
}

void build_product(const GeneratedLibrary& library, const Toolchain& toolchain, Emit emit, const std::string& folder,
                   const std::string& output) {
  if (!toolchain.triple.empty()) {
    const std::vector<Toolchain> each = for_each_architecture(toolchain);
    if (each.size() == 1) return build_product(library, each[0], emit, folder, output);
    std::vector<Bytes> parts;
    for (const Toolchain& part : each) {
      build_product(library, part, emit, folder, output);
      const std::string aside = fmt::format("{}/a-part-{}", folder, parts.size());
      fs::rename(fs::path(folder) / output, aside);
      parts.push_back(map_file(aside));
    }
    write_universal(folder + "/" + output, parts[0].view, parts[1].view);
    return fs::permissions(fs::path(folder) / output, fs::status(folder + "/a-part-0").permissions());
  }
  const CompilerDriver driver(toolchain);
  const Message instead = "use " + option(Option::emit, {}, "static");
  if (emit == Emit::shared_library && (driver.system() == System::none || driver.system() == System::wasi))
    throw Error("this compiler's target has no shared libraries", instead);
  if (emit == Emit::program && driver.system() == System::none)
    throw Error("this compiler's target has no files for a program to read", instead);
  const Command objects = compile_objects(library, driver, folder, emit) + toolchain.objects;
  if (emit == Emit::static_library) return archive(driver, objects, folder, output);
  run_compiler(driver, driver.linking(objects + toolchain.libraries, output, emit == Emit::shared_library), folder,
               emit);
}

std::string describe_file(const std::string& path) {
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  return fmt::format("{} {} {}", target.string(), fs::file_size(path, error),
                     fs::last_write_time(path, error).time_since_epoch().count());
}

}  // namespace ingot
