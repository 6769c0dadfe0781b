// The back end's entry: from a fused module to the files of a self-contained source folder.
#pragma once

#include <iosfwd>

#include "codegen/target/schedules.h"
#include "codegen/target/target.h"
#include "compiler/ir/graph.h"

namespace ingot {

struct GeneratedFile {
  std::string path;  // Relative to the folder. It may have a subfolder.
  // Streams the content, so that weights are never held twice.
  std::function<void(std::ostream&)> write;
};

// A call of the runtime, with the tiles that it picks from.
struct Routine {
  std::string name;
  std::vector<codegen::Tile> tiles;
};

// One place where a graph calls a kernel.
struct KernelCall {
  std::string graph;
  std::string function;               // Its name in the generated source. Identical kernels share one.
  std::string stage;                  // map, row, contraction, library, scalar, chain, cell or packing
  std::string description;            // "conv_channels_last, add, relu -> f32[1, 56, 56, 64]"
  std::string precision;              // What its products multiply: "f32", "u8 by i8". Empty if it has none.
  std::string layer;                  // Where the first of those comes from.
  std::vector<std::string> subjects;  // Of them all, for tuning.
  std::vector<Routine> routines;      // For those. None if they are plain loops.
  std::vector<std::string> sources;   // The source nodes or lines.
  Dim flops;                          // In the graph's input sizes, with data-dependent ones at capacity.
  std::vector<std::string> launches;  // Under CUDA, the device functions that it launches, in order.

  // The routines' names, or "loops". With a bit for each usable row of the table of tiles, also which tiles they take.
  std::string tile(std::uint64_t usable = 0) const;
};

struct GraphMemory {
  std::string graph;
  Dim arena_bytes;
  // The most that is alive at once, below which no plan can go. Absent where sizes are open.
  std::optional<std::int64_t> lower_bound_bytes;
  std::string peak;  // The layer at which most is alive.
};

struct GeneratedLibrary {
  std::vector<GeneratedFile> files;
  std::string header;                // N.h
  std::vector<std::string> sources;  // The files to compile, each with the folder as its working directory.
  // For CUDA, the one file of device code, which is not among `sources`. Unless NVRTC compiles it, it defines
  // `const void* N_ingot_kernel(int)`, with C linkage, which gives the address of each of `device_functions`.
  std::string device_source;
  std::vector<std::string> device_functions;
  std::string external_weights;  // The file of weights, if they are not linked in.
  // A digest of everything in `files`. It serves as a cache key without writing them.
  std::string digest;
  std::vector<KernelCall> kernel_calls;  // In the order of N_profile's counters.
  std::vector<GraphMemory> memory;
  Questions questions;  // That tuning could answer.
  std::int64_t weight_bytes = 0;
  std::int64_t memory_bytes = 0, memory_bytes_with_inputs = 0;  // Of an instance, as its header gives them.
};

enum class WeightStorage : std::uint8_t {
  automatic,  // External only if they are too large to link.
  linked,
  external
};

// How a checkpoint holds a library's variables. The fields are those of runtime/library/checkpoint.h.
struct CheckpointLayout {
  struct Tensor {
    std::string name;
    std::string dtype;
    Ints shape;
    std::size_t variable;
    std::int64_t bytes;
    std::string codes;
    bool is_optimiser_state;
    bool is_optional;
  };
  std::string header;
  std::size_t checksums_at = 0;
  std::vector<Tensor> tensors;
  std::vector<std::string> omitted;
};

struct GenerateOptions {
  Target target;
  bool winograd = true;  // It rounds differently, and makes the weights larger.
  WeightStorage weights = WeightStorage::automatic;
  bool program = false;        // Adds a main function.
  bool online_softmax = true;  // Attention is one kernel.
  bool side_by_side = true;    // Independent work may take a thread each. The arena then holds more at once.
  bool strips = true;          // On a microcontroller, large layers may be computed a few lines at a time.
  CheckpointLayout checkpoint;
  Schedules schedules{};
};

// `name` must be a C identifier, and the module must have been through run_passes. The result shares the module's
// arrays but does not refer to the module.
GeneratedLibrary generate_cpu(const Module& module, const std::string& name, const GenerateOptions& options = {});

GeneratedLibrary generate_cuda(const Module& module, const std::string& name, const GenerateOptions& options = {});

// Flags that generated sources need, whatever the compiler and instruction set.
std::vector<std::string> required_compiler_flags();
// Those of them without which results would be wrong or the weights lost, and which no other flag may undo.
std::vector<std::string> overriding_compiler_flags();

// The sources that the library `name` has under some options and not under others.
std::vector<std::string> optional_sources(const std::string& name);

// `text` with every character that C does not allow in a name replaced by _, and changed further if it would start
// with a digit or be a keyword.
std::string to_identifier(const std::string& text);

}  // namespace ingot
