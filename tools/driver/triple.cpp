#include "tools/driver/triple.h"

#include <algorithm>
#include <filesystem>
#include <regex>

#include "frontend/common/files.h"
#include "tools/driver/compiler_driver.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// One target, as each kind of compiler names it.
struct Triple {
  std::string architecture;
  std::string clang, zig;  // Zig's is empty if it has no C library for the target.
  std::string prefix;      // Of a GNU cross compiler's name.
  Command macros;          // That a compiler for it defines.
  Command flags;
  std::string packages;  // What to install, other than Zig.
};

[[noreturn]] void refuse_triple(const std::string& text) {
  throw UsageError(fmt::format("'{}' is not a target that Ingot knows", text),
                   "give cpu, cuda, or a triple such as x86_64-windows-gnu, x86_64-windows-msvc, aarch64-macos, "
                   "universal-macos, aarch64-linux-gnu, aarch64-linux-android or wasm32-wasi");
}

Triple windows_triple(const std::string& architecture, bool is_msvc) {
  if (is_msvc) {
    return {architecture, architecture + "-pc-windows-msvc", architecture + "-windows-msvc", "", {"_MSC_VER"}, {},
            "Clang"};
  }
  const std::string name = architecture + "-w64-mingw32";
  return {architecture, name, architecture + "-windows-gnu", name, {"__MINGW32__"}, {}, "MinGW-w64"};
}

Triple linux_triple(const std::string& architecture, const std::string& library, const std::string& version) {
  const bool is_arm = architecture == "arm";
  if (library.starts_with("android")) {
    const std::string name = is_arm ? "armv7a-linux-androideabi" : architecture + "-linux-android";
    return {architecture,
            name + (version.empty() ? "24" : version),
            "",
            "",
            {"__ANDROID__"},
            {},
            "the Android NDK, and set $ANDROID_NDK_HOME to its folder"};
  }
  const std::string name =
      fmt::format("{}-linux-{}{}", architecture, library.starts_with("musl") ? "musl" : "gnu", is_arm ? "eabihf" : "");
  // Only Zig can choose a version of glibc.
  if (!version.empty()) return {architecture, "", name + "." + version, "", {"__linux__"}};
  return {architecture, name, name, name, {"__linux__"}, {}, name + "-g++"};
}

// Takes the spellings of GCC, Clang, Zig and Rust.
Triple parse_triple(const std::string& text) {
  static const std::regex form(
      R"((x86_64|amd64|aarch64|arm64|arm|armv7a?|riscv64(?:gc)?|wasm32|universal2?)(?:-(?:pc|unknown|w64|apple))?-)"
      R"((windows|mingw32|macosx?|darwin|linux|wasi|wasip1)\.?([\d.]*))"
      R"((?:-(msvc|gnu|gnullvm|gnueabihf|musl|musleabihf|android|androideabi|none)\.?([\d.]*))?)");
  constexpr std::size_t kLongest = 100;
  std::smatch parts;
  if (text.size() > kLongest || !std::regex_match(text, parts, form)) refuse_triple(text);
  const std::string given = parts[1], system = parts[2], version = parts[3], library = parts[4];
  const std::string architecture = given == "amd64"                 ? "x86_64"
                                   : given == "arm64"               ? "aarch64"
                                   : given.starts_with("arm")       ? "arm"
                                   : given.starts_with("riscv")     ? "riscv64"
                                   : given.starts_with("universal") ? "universal"
                                                                    : given;
  const bool is_desktop = architecture == "x86_64" || architecture == "aarch64";
  if ((system == "windows" || system == "mingw32") && is_desktop &&
      (library.empty() || library == "msvc" || library == "gnu" || library == "gnullvm"))
    return windows_triple(architecture, library == "msvc");
  if ((system.starts_with("macos") || system == "darwin") && (is_desktop || architecture == "universal") &&
      (library.empty() || library == "none")) {
    std::string least = version.empty() || system == "darwin" ? "11" : version;
    if (least.find('.') == std::string::npos) least += ".0";
    return {architecture, architecture + "-apple-macos" + least, architecture + "-macos." + least, "", {"__APPLE__"},
            {},           "Xcode's command line tools"};
  }
  if (system == "linux" && architecture != "wasm32" && architecture != "universal" && library != "msvc")
    return linux_triple(architecture, library, parts[5]);
  if (system.starts_with("wasi") && architecture == "wasm32")
    return {architecture, "wasm32-wasi", "wasm32-wasi", "", {"__wasi__"}, {"-msimd128"}, "Clang with wasi-libc"};
  refuse_triple(text);
}

// Debian names them by their versions.
Command installed_clangs() {
  constexpr int kNewest = 30, kOldest = 14;
  Command names;
  for (int version = kNewest; version >= kOldest; --version) names.push_back(fmt::format("clang++-{}", version));
  names.emplace_back("clang++");
  for (const char* variable : {"ANDROID_NDK_HOME", "ANDROID_NDK_ROOT"}) {
    const std::string ndk = environment_variable(variable);
    std::error_code missing;
    if (ndk.empty()) continue;
    for (const fs::path& host : fs::directory_iterator(ndk + "/toolchains/llvm/prebuilt", missing))
      names.push_back(text_of(host / "bin/clang++"));
  }
  return names;
}

// Empty if this kind of compiler cannot build for it.
Command aimed_at(const Triple& triple, const Command& compiler) {
  if (is_zig(compiler))
    return triple.zig.empty() ? Command{} : compiler + Command{"-target", triple.zig} + triple.flags;
  if (triple.clang.empty()) return {};
  const bool is_clang = CompilerDriver({.command = compiler}).defines("__clang__");
  return is_clang ? compiler + Command{"--target=" + triple.clang} + triple.flags : compiler;
}

// Clang takes any triple, even with no C library for it.
bool builds_for(const Triple& triple, const Toolchain& toolchain, bool must_have_library) {
  if (toolchain.command.empty()) return false;
  const CompilerDriver driver(toolchain);
  const std::string processor = triple.architecture == "riscv64" ? "__riscv" : "__" + triple.architecture + "__";
  const auto is_defined = [&](const std::string& macro) { return driver.defines(macro); };
  if (!std::ranges::all_of(triple.macros + Command{processor}, is_defined)) return false;
  if (!must_have_library || driver.system() == System::msvc || is_zig(toolchain.command)) return true;
  // It would also take this machine's own headers for another system's.
  const Command listing = {"-include", "stdio.h", "-dM", "-E", "-xc++", "-"};
  const ProcessResult headers = run_process(toolchain.command + toolchain.flags + listing);
  const bool has_glibc = headers.output.find("#define __GLIBC__ ") != std::string::npos;
  return headers.status == 0 && has_glibc == (triple.clang.find("linux-gnu") != std::string::npos);
}

Toolchain for_triple(const Triple& triple, Toolchain toolchain) {
  const std::string asked = std::exchange(toolchain.triple, "");
  if (!toolchain.compiler.empty()) {
    toolchain.command = aimed_at(triple, find_compiler(toolchain));
    if (builds_for(triple, toolchain, /*must_have_library=*/false)) return toolchain;
    throw Error(fmt::format("'{}' cannot build for {}", toolchain.compiler, asked),
                "leave out " + option(Option::cxx) + ", or name another compiler");
  }
  std::vector<Command> compilers;
  for (const std::string& name : Command{triple.prefix + "-g++", triple.prefix + "-clang++"} + installed_clangs()) {
    if (const auto path = find_program(name)) compilers.push_back({*path});
  }
  if (const auto zig = find_zig()) compilers.push_back(*zig);
  for (const Command& compiler : compilers) {
    toolchain.command = aimed_at(triple, compiler);
    if (builds_for(triple, toolchain, /*must_have_library=*/true)) return toolchain;
  }
  const std::string zig = triple.zig.empty() ? "" : "Zig (pip install 'ingot-compiler[cc]')";
  throw Error(
      fmt::format("cannot find a compiler for {}", asked),
      fmt::format("install {}{}{}", zig, zig.empty() || triple.packages.empty() ? "" : " or ", triple.packages));
}

}  // namespace

void require_fitting_cpu(const Toolchain& toolchain) {
  const bool is_x86 = parse_triple(toolchain.triple).architecture == "x86_64";
  if (toolchain.cpu == "portable" || (is_x86 && toolchain.cpu.starts_with("x86-64"))) return;
  throw UsageError(option(Option::cpu, {}, toolchain.cpu) + " does not go with " + toolchain.triple, "leave it out");
}

std::vector<Toolchain> for_each_architecture(const Toolchain& toolchain) {
  const Triple triple = parse_triple(toolchain.triple);
  if (triple.architecture != "universal") return {for_triple(triple, toolchain)};
  const std::string system = toolchain.triple.substr(toolchain.triple.find('-'));
  return {for_triple(parse_triple("x86_64" + system), toolchain),
          for_triple(parse_triple("aarch64" + system), toolchain)};
}

}  // namespace ingot
