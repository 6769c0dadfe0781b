// From a module as read to generated code, and to the folder that `ingot compile` leaves.
#pragma once

#include "compiler/passes/passes.h"
#include "tools/driver/cache.h"
#include "tools/driver/cuda_toolkit.h"
#include "tools/driver/load.h"

namespace ingot {

struct BuildOptions {
  PassOptions passes;
  Toolchain toolchain;
  Device device = Device::cpu;  // Only a CompiledModel can be for the emulator.
  CudaOptions cuda;
  WeightStorage weights = WeightStorage::automatic;
  std::int64_t cache_bytes = Target().cache_bytes;
  bool allows_tf32 = false;
  Answers answers;                                       // From tuning.
  CacheOptions cache;                                    // For CompiledModel. By default there is none.
  std::function<void(const std::string& step)> on_step;  // For showing progress.

  bool is_for_micro() const { return Target{device, toolchain.cpu}.is_micro(); }
  PassOptions passes_for_target() const;
  void report(const std::string& step) const {
    if (on_step) on_step(step);
  }
};

// Runs the passes on a copy of the module, and generates the library `name` from the result. Its N_load passes over
// the `omitted` variables.
GeneratedLibrary generate_library(const Module& module, const std::string& name, const BuildOptions& options,
                                  Emit emit = Emit::static_library, const std::vector<Variable>& omitted = {});

// What `ingot compile` is to leave, and where.
struct Destination {
  std::string folder;
  std::string name;
  Emit emit = Emit::static_library;
  std::string depfile;  // If not empty.
  std::function<void(const std::string& report)> on_warning;
  Wording wording = as_flag;
};

// The given name, or else one made from `stem`. Throws a UsageError if C does not allow the given one.
std::string library_name(const std::string& given, const std::string& stem);

struct CompiledFolder {
  GeneratedLibrary library;
  std::string product;  // The name of its file.
};

// Writes the sources and the product into the folder. Everything is built aside and then moved into place, so a failure
// changes nothing, and other files in the folder are left alone.
CompiledFolder compile_to_folder(const LoadedModel& model, const Destination& destination, const BuildOptions& options);

}  // namespace ingot
