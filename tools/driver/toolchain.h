// Turns generated sources into libraries with the system's C++ compiler.
#pragma once

#include "codegen/generate.h"
#include "tools/driver/process.h"

namespace ingot {

struct Toolchain {
  std::string compiler;            // --cxx. If empty: $CXX, or the first usual one on PATH.
  std::string cpu = "native";      // One of cpu_names().
  std::vector<std::string> flags;  // --cxxflags. They win over Ingot's, except where results would change.
  Command objects;                 // Already built in the folder, and part of any product.
  Command libraries;               // Linked into a shared object or a program.
  std::string triple;  // What to build for, if Ingot is to find the compiler for that, or to aim the given one.
  Command command;     // If not empty, the compiler as it has been found.
};

enum class Emit : std::uint8_t { static_library, source, shared_library, program };

// What a compiler builds for, as far as that decides how products are made and named.
enum class System : std::uint8_t { elf, apple, mingw, msvc, wasi, none };
System system_of(const Toolchain& toolchain);

// libN.a, libN.so, N, or for sources N.cpp, and their like on other systems.
std::string product_of(const std::string& name, Emit emit, System system);
std::string import_library_of(const std::string& name, System system);  // Empty unless a DLL has one.

std::vector<std::string> cpu_names();

Command find_compiler(const Toolchain& toolchain);  // Throws an Error if there is none.
std::optional<Command> find_zig();
Command compiler_with_flags(const Toolchain& toolchain);

// Completes a toolchain whose code will run elsewhere. With no `cpu`, that is the microcontroller that the compiler
// builds for, or else `usual_cpu`. With no compiler, a microcontroller gets its usual cross compiler.
Toolchain for_deployment(Toolchain toolchain, const std::string& usual_cpu = "portable");

// Throws an Error if this machine cannot run code built for the toolchain's CPU.
void require_runnable(const Toolchain& toolchain);

// Text that changes whenever the same sources might build differently: the compiler, its flags and the host's CPU.
std::string describe_toolchain(const Toolchain& toolchain);

void write_sources(const GeneratedLibrary& library, const std::string& folder);

// Builds the sources in a temporary `folder` into the file `output` there. A compiler that is missing, or that fails on
// any input with these flags, is an Error; one that refuses only the generated code is an InternalError.
void build_product(const GeneratedLibrary& library, const Toolchain& toolchain, Emit emit, const std::string& folder,
                   const std::string& output);

// The path, size and time of a file, which change when it is replaced.
std::string describe_file(const std::string& path);

}  // namespace ingot
