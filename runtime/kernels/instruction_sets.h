// What the rows of tile_table.h mean by their instruction sets and element types, and which rows this build can use.
#pragma once

#include "../core/limits.h"
#include "../simd/lanes.h"
#include "tile_table.h"

namespace ingot_runtime {
namespace {

struct InstructionSet {
  bool is_built;
  bool is_assumed = is_built;  // By the compiler's flags. If not, only a portable library asks for it.
  unsigned asks = 0;           // The Extension that N_create must find.

  constexpr bool is_compiled(bool portable) const { return is_built && (is_assumed || portable); }
  constexpr bool is_usable(unsigned found) const { return is_built && (asks & ~found) == 0; }
};

constexpr InstructionSet extension(bool is_built, bool is_assumed, Extension bit) {
  return {is_built, is_assumed, is_assumed ? 0U : unsigned{bit}};
}

// Tests define INGOT_WIDEST_VECTORS for AVX-512's shapes in plain code, INGOT_MODEL_DOTS to put plain code in place of
// the DotTile's instruction, and INGOT_MODEL_AMX where a signal handler carries out AMX's.
struct Has {
 private:
  static constexpr bool kIsReal = !INGOT_IS_SET(INGOT_WIDEST_VECTORS), kModelsDots = INGOT_IS_SET(INGOT_MODEL_DOTS);
  static constexpr bool kAvx2 = INGOT_IS_SET(INGOT_AVX2) && kIsReal, kArm = INGOT_IS_SET(__aarch64__) && kIsReal;
  // The assembler of an older compiler lacks the newer instructions.
#if __GNUC__ >= 11 || __clang_major__ >= 12
  static constexpr bool kRecent = kAvx2;
#else
  static constexpr bool kRecent = false;
#endif
  static constexpr bool kWide = kLanes == 16, kModelsAmx = INGOT_IS_SET(INGOT_MODEL_AMX);

 public:
  static constexpr InstructionSet any{true}, avx{kLanes >= 8}, avx2{kAvx2 && !kWide}, avx512{kWide}, aarch64{kArm};
  static constexpr InstructionSet avx512_vnni =
      extension(kWide && (kAvx2 || kModelsDots), INGOT_IS_SET(__AVX512VNNI__) || kModelsDots, kAvx512Vnni);
  static constexpr InstructionSet avx512_bf16 =
      extension(kWide && (kRecent || kModelsDots), INGOT_IS_SET(__AVX512BF16__) || kModelsDots, kAvx512Bf16);
  static constexpr InstructionSet avx_vnni =
      extension(kLanes == 8 && (kRecent || kModelsDots), INGOT_IS_SET(__AVXVNNI__) || kModelsDots, kAvxVnni);
  static constexpr InstructionSet dot_product = extension(kArm, INGOT_IS_SET(__ARM_FEATURE_DOTPROD), kDotProduct);
  static constexpr InstructionSet i8mm = extension(kArm, INGOT_IS_SET(__ARM_FEATURE_MATMUL_INT8), kI8mm);
  static constexpr InstructionSet arm_bf16 =
      extension(kArm, INGOT_IS_SET(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC), kArmBf16);
  // A process must ask for AMX's registers, whatever the flags assume.
  static constexpr InstructionSet amx = {INGOT_AMX && kRecent && (kWide || kModelsAmx),
                                         INGOT_IS_SET(__AMX_INT8__) || kModelsAmx, kModelsAmx ? 0U : unsigned{kAmx}};
};

struct Types {
  using f32 = float;
  enum class f16 : uint16_t {};
  enum class bf16 : uint16_t {};
  using u8 = uint8_t;
  using i8 = int8_t;
  using i32 = int32_t;
};

// The extensions that a library's tiles could use. It is `large` if some product suits a tile of many rows.
constexpr unsigned asked_extensions(bool portable, bool large) {
#define INGOT_ASK(type, header, needs, left, right, sums, width, step, rows, panels) \
  | (Has::needs.is_compiled(portable) && (large || (rows) <= kMostStripRows) ? Has::needs.asks : 0U)
  return 0U INGOT_CPU_TILES(INGOT_ASK);
}

// A bit for each row of the table, for a profile to name its tiles by.
inline uint64_t usable_tiles(unsigned found) {
#define INGOT_LIST(type, header, needs, ...) Has::needs,
  constexpr InstructionSet kSets[] = {INGOT_CPU_TILES(INGOT_LIST)};
  uint64_t rows = 0;
  for (size_t i = 0; i < sizeof kSets / sizeof *kSets; ++i) rows |= uint64_t{kSets[i].is_usable(found)} << i;
  return rows;
}

}  // namespace
}  // namespace ingot_runtime
