// From a module as read to generated code, and to the folder that `ingot compile` leaves.
#pragma once

#include "compiler/passes/passes.h"
#include "tools/driver/cache.h"
#include "tools/driver/load.h"

namespace ingot {

struct BuildOptions {
  PassOptions passes;
  Toolchain toolchain;
  CacheOptions cache;                                    // For CompiledModel. By default there is none.
  std::function<void(const std::string& step)> on_step;  // For showing progress.

  void report(const std::string& step) const {
    if (on_step) on_step(step);
  }
};

// Runs the passes on a copy of the module, and generates the library `name` from the result.
GeneratedLibrary generate_library(const Module& module, const std::string& name, const BuildOptions& options);

enum class Emit : std::uint8_t { static_library, source };

// Writes the sources, and for a static library libN.a, into `folder`. Everything is built aside and then moved into
// place, so a failure changes nothing, and other files in the folder are left alone.
GeneratedLibrary compile_to_folder(const LoadedModel& model, const std::string& name, Emit emit,
                                   const std::string& folder, const BuildOptions& options);

}  // namespace ingot
