// Turns generated sources into libraries with the system's C++ compiler.
#pragma once

#include "codegen/generate.h"
#include "tools/driver/process.h"

namespace ingot {

struct Toolchain {
  std::string compiler;            // --cxx. If empty: $CXX, or the first of c++, g++ and clang++ on PATH.
  std::string cpu = "native";      // One of cpu_names().
  std::vector<std::string> flags;  // --cxxflags. They win over Ingot's, except where results would change.
  Command objects;                 // Already built in the folder, and part of any product.
  Command libraries;               // Linked into a shared object or a program.
};

std::vector<std::string> cpu_names();

Command find_compiler(const Toolchain& toolchain);  // Throws an Error if there is none.
Command compiler_with_flags(const Toolchain& toolchain);

// Completes a toolchain whose code will run elsewhere. With no `cpu`, that is the microcontroller that the compiler
// builds for, or else `usual_cpu`. With no compiler, a microcontroller gets its usual cross compiler.
Toolchain for_deployment(Toolchain toolchain, const std::string& usual_cpu = "portable");

// Throws an Error if this machine cannot run code built for the toolchain's CPU.
void require_runnable(const Toolchain& toolchain);

// Text that changes whenever the same sources might build differently: the compiler, its flags and the host's CPU.
std::string describe_toolchain(const Toolchain& toolchain);

void write_sources(const GeneratedLibrary& library, const std::string& folder);

// Each builds the sources in `folder` into the file `output` there. A compiler that is missing, or that fails on any
// input with these flags, is an Error; one that refuses only the generated code is an InternalError.
void build_archive(const GeneratedLibrary& library, const Toolchain& toolchain, const std::string& folder,
                   const std::string& output);
void build_shared_object(const GeneratedLibrary& library, const Toolchain& toolchain, const std::string& folder,
                         const std::string& output);

void build_program(const GeneratedLibrary& library, const Toolchain& toolchain, const std::string& folder,
                   const std::string& output);

// The path, size and time of a file, which change when it is replaced.
std::string describe_file(const std::string& path);

}  // namespace ingot
