// What code is generated for, and the tiles that it has.
#pragma once

#include "codegen/target/panels.h"
#include "runtime/core/limits.h"

namespace ingot {

// The last two have the same generated code.
enum class Device : std::uint8_t { cpu, cuda, cuda_emulator };

inline constexpr std::string_view kMicrocontrollers[] = {"cortex-m0",  "cortex-m3",  "cortex-m4",  "cortex-m7",
                                                         "cortex-m33", "cortex-m55", "cortex-m85", "rv32"};

struct Target {
  Device device = Device::cpu;
  std::string cpu =
      "native";  // An instruction set, a microcontroller, or "portable" for a library that picks one as it runs.
  // About what stays in one core's cache. Kernels with larger results between them are chained, unless this is 0.
  std::int64_t cache_bytes = 512 << 10;
  bool allows_tf32 = false;

  bool is_portable() const { return device == Device::cpu && cpu == "portable"; }
  bool is_micro() const;
  bool has_helium() const { return cpu == "cortex-m55" || cpu == "cortex-m85"; }
  std::int64_t alignment() const { return is_micro() ? ingot_runtime::kMicroAlignment : ingot_runtime::kAlignment; }
  friend bool operator==(const Target&, const Target&) = default;
};

namespace codegen {

using namespace ingot_runtime;  // Its limits.

// A row of runtime/kernels/tile_table.h.
struct Tile {
  int row;
  std::string_view type, header, instruction_set;
  DType left, right, sums;
  std::int64_t panel_width, depth_step, rows, panels;

  PanelLayout layout() const { return {right, panel_width, depth_step}; }
};

// The target's tiles for these operands, best first. They share one layout.
std::vector<Tile> tiles_for(const Target& target, DType left, DType right);

}  // namespace codegen
}  // namespace ingot
