#include "tools/driver/compiler_driver.h"

#include <algorithm>
#include <map>

#include "compiler/support/mapped.h"
#include "frontend/common/files.h"
#include "frontend/common/system.h"

namespace ingot {
namespace {

// Helium needs the ABI that has the FPU's registers.
Command usual_flags_for(const std::string& core) {
  if (core == "rv32") return {"-march=rv32imac", "-mabi=ilp32"};
  const bool has_fpu = core != "cortex-m0" && core != "cortex-m3";
  return {"-mcpu=" + core, "-mthumb", has_fpu ? "-mfloat-abi=hard" : "-mfloat-abi=soft"};
}

}  // namespace

bool is_clang_cl(const Command& compiler) {
  return std::ranges::any_of(compiler, [](const std::string& word) {
    return stem_of(word).starts_with("clang-cl") || word == "--driver-mode=cl";
  });
}

bool is_zig(const Command& compiler) {
  return std::ranges::any_of(compiler, [](const std::string& word) {
    return stem_of(word) == "zig" || stem_of(word) == "python-zig" || word == "ziglang";
  });
}

CompilerDriver::CompilerDriver(const Toolchain& toolchain)
    : compiler_(find_compiler(toolchain)), user_flags_(toolchain.flags), cpu_(toolchain.cpu) {
  ask_for_macros();
  const bool lacks_core = macros_.empty() || (system() == System::none && microcontroller().empty());
  if (!Target{.cpu = cpu_}.is_micro() || !lacks_core) return;
  core_flags_ = usual_flags_for(cpu_);
  ask_for_macros();
}

// A compiler that cannot answer will fail on the sources too, and that failure is reported.
void CompilerDriver::ask_for_macros() {
  const Command question = is_cl() ? Command{"-Xclang", "-dM", "/E", "/TP", "-"} : Command{"-dM", "-E", "-xc++", "-"};
  const ProcessResult result = run_process(compiler_ + core_flags_ + user_flags_ + question);
  macros_ = result.status == 0 ? result.output : "";
}

bool CompilerDriver::is_cl() const { return is_clang_cl(compiler_ + user_flags_); }
bool CompilerDriver::is_zig() const { return ingot::is_zig(compiler_); }

bool CompilerDriver::defines(std::string_view macro) const {
  return macros_.find(fmt::format("#define {} ", macro)) != std::string::npos;
}

System CompilerDriver::system() const {
  if (defines("_MSC_VER")) return System::msvc;
  if (defines("_WIN32")) return System::mingw;
  if (defines("__APPLE__")) return System::apple;
  if (defines("__wasi__")) return System::wasi;
  return macros_.empty() || (defines("__unix__") && !defines("__wasm__")) ? System::elf : System::none;
}

std::string CompilerDriver::microcontroller() const {
  const auto has = [&](const char* line) { return macros_.find(line) != std::string::npos; };
  if (has("#define __riscv_xlen 32\n") && !is_unix()) return "rv32";
  if (!has("#define __ARM_ARCH_PROFILE 77\n") && !has("#define __ARM_ARCH_PROFILE 'M'\n")) return "";
  return defines("__ARM_FEATURE_MVE") ? "cortex-m55" : defines("__ARM_FEATURE_SIMD32") ? "cortex-m4" : "cortex-m0";
}

Command CompilerDriver::processor_flags() const {
  // The host's own compiler can build a microcontroller's sources too.
  if (Target{.cpu = cpu_}.is_micro())
    return core_flags_ + (is_unix() ? Command{} : Command{"-ffunction-sections", "-fdata-sections"});
  // Zig builds for the machine that it runs on unless it is told otherwise, and spells levels in its own way.
  if (is_zig()) {
    std::string level = cpu_ == "portable" ? "baseline" : cpu_;
    std::ranges::replace(level, '-', '_');
    return {"-mcpu=" + level, "-g0", "-fno-sanitize=undefined"};
  }
  if (cpu_ == "portable") return {};
  return {(cpu_ == "native" && defines("__aarch64__") ? "-mcpu=" : "-march=") + cpu_};
}

Command CompilerDriver::spelled(const Command& flags) const {
  static const std::map<std::string, std::string> own = {
      {"-std=c++17", "/std:c++17"}, {"-O2", "/O2"}, {"-fno-exceptions", "/EHs-c-"}, {"-fno-rtti", "/GR-"}};
  if (!is_cl()) return flags;
  return mapped(flags, [](const std::string& flag) { return own.contains(flag) ? own.at(flag) : "/clang:" + flag; });
}

Command CompilerDriver::command() const {
  // A linker script for bare metal seldom places a global offset table.
  const Command usual = required_compiler_flags() + (is_unix() ? Command{"-fPIC"} : Command{}) + processor_flags();
  Command overriding = overriding_compiler_flags();
  // Flags for Cortex-M often make every literal a float.
  if (defines("__GNUC__") && !defines("__clang__")) overriding.emplace_back("-fno-single-precision-constant");
  if (system() == System::msvc) overriding.emplace_back("-fno-delayed-template-parsing");
  return compiler_ + spelled(usual) + user_flags_ + spelled(overriding);
}

Command CompilerDriver::compiling(const std::string& source, const std::string& object, bool is_for_archive) const {
  // An object that names no C runtime links with any.
  if (is_cl()) return (is_for_archive ? Command{"/Zl"} : Command{}) + Command{"-c", source, "/Fo" + object};
  return (source.ends_with(".cu") ? Command{"-xc++"} : Command{}) + Command{"-pipe", "-c", source, "-o", object};
}

Command CompilerDriver::linking(const Command& inputs, const std::string& output, bool is_shared) const {
  const std::string imports = import_library_of(stem_of(output), system());
  const Command linker = system() == System::msvc && !kOnWindows && !is_zig() ? Command{"-fuse-ld=lld"} : Command{};
  if (is_cl()) {
    return linker + inputs + Command{"/Fe" + output} +
           (is_shared ? Command{"/LD", "/link", "/implib:" + imports} : Command{});
  }
  Command flags = linker + (is_shared ? Command{"-shared"} : Command{}) + Command{"-o", output} + inputs;
  if (is_shared && defines("__ELF__")) flags.push_back("-Wl,-soname," + output);
  if (is_shared && system() == System::apple) flags.push_back("-Wl,-install_name,@rpath/" + output);
  if (is_shared && system() == System::mingw) flags.push_back("-Wl,--out-implib," + imports);
  if (is_shared && system() == System::msvc) flags.push_back("-Wl,-implib:" + imports);
  // Newer devices have pages of this size.
  if (defines("__ANDROID__")) flags.emplace_back("-Wl,-z,max-page-size=16384");
  // The C++ driver links the C++ library, of which nothing is used.
  if (defines("__ELF__")) flags.emplace_back("-Wl,--as-needed");
  if (defines("__clang__") && (!defines("__ELF__") || defines("__ANDROID__"))) flags.emplace_back("-nostdlib++");
  if (system() == System::mingw && !is_zig()) flags.emplace_back("-static");  // So that no DLL of MinGW's is needed.
  if (system() != System::msvc) flags.emplace_back("-lm");
  if (is_unix()) flags.emplace_back("-pthread");
  // Linked with -Ofast or this, the product would flush denormals for the whole process.
  return flags + Command{"-O2", "-fno-unsafe-math-optimizations"};
}

// GNU ar cannot index the symbols of other formats than its own.
Command CompilerDriver::archiver() const {
  std::string name = environment_variable("AR");
  if (name.empty() && is_zig()) {
    const auto mode =
        std::ranges::find_if(compiler_, [](const std::string& word) { return word == "cc" || word == "c++"; });
    return Command(compiler_.begin(), mode) + Command{"ar"};
  }
  if (name.empty() && !macros_.empty()) {
    const bool llvm = defines("__clang__") && (!defines("__ELF__") || defines("__ANDROID__"));
    name = run_process(compiler_ + user_flags_ + spelled({llvm ? "-print-prog-name=llvm-ar" : "-print-prog-name=ar"}))
               .output;
    while (name.ends_with('\n')) name.pop_back();
    if (!find_program(name)) name.clear();
  }
  if (name.empty()) name = "ar";
  if (const auto command = find_tool(name)) return *command;
  throw Error(fmt::format("cannot find the archiver '{}'", name), "install binutils, or name one in $AR");
}

}  // namespace ingot
