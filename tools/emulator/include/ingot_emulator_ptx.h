// The emulator's runtime/cuda/instructions.h, which describes each function. Fragments have the PTX manual's layouts.
//
// A copy reaches shared memory only when its thread waits for it. Until then, reading its 16 bytes through
// load_matrices or load_shared stops the launch, and any other read finds NaNs.
#pragma once

#include "ingot_emulator.h"

namespace ingot_device {

enum class Factors : uint8_t { f16, bf16, tf32, bytes };

}  // namespace ingot_device

#pragma GCC visibility push(default)
extern "C" {
void ingot_emulator_copy_async(void* to, const void* from);  // From the CPU's address, or zeros if that is null.
void ingot_emulator_commit_copies();
void ingot_emulator_wait_for_copies(int pending);
void ingot_emulator_check_shared(const void* from, size_t bytes);
void ingot_emulator_load_matrices(uint32_t* words, const void* row, bool transposes, ingot_emulator::Place place);
void ingot_emulator_multiply(ingot_device::Factors factors, void* sums, const uint32_t* left, const uint32_t* right,
                             ingot_emulator::Place place);
}
#pragma GCC visibility pop

namespace ingot_device {

template <typename Chunk>
[[gnu::always_inline]] inline void copy_async(Chunk* to, const Chunk* from, bool exists) {
  static_assert(sizeof(Chunk) == 16 && alignof(Chunk) == 16);
  INGOT_EMULATOR_COUNT(shared, to, sizeof(Chunk));
  if (!exists) INGOT_EMULATOR_COUNT(global, nullptr, 0);
  ingot_emulator_copy_async(to, exists ? global(from) : nullptr);
}

inline void commit_copies() { ingot_emulator_commit_copies(); }

template <int Pending>
void wait_for_copies() {
  ingot_emulator_wait_for_copies(Pending);
}

[[gnu::always_inline]] inline uint32_t load_shared(const uint32_t* from) {
  INGOT_EMULATOR_COUNT(shared, from, sizeof *from);
  ingot_emulator_check_shared(from, sizeof *from);
  return *from;
}

template <bool Transposes>
[[gnu::always_inline]] inline void load_matrices(uint32_t (&words)[4], const void* row, INGOT_EMULATOR_PLACE) {
  INGOT_EMULATOR_COUNT(shared, row, 16);
  ingot_emulator_load_matrices(words, row, Transposes, place);
}

template <Factors Kind, typename Sum>
void multiply_matrices(Sum (&sums)[4], const uint32_t (&left)[4], uint32_t first, uint32_t second,
                       INGOT_EMULATOR_PLACE) {
  const uint32_t right[] = {first, second};
  ingot_emulator_multiply(Kind, sums, left, right, place);
}

inline uint32_t round_to_tf32(uint32_t bits) {
  constexpr uint32_t kExponent = 0x7f800000;
  if ((bits & kExponent) != kExponent) return (bits + 0x1000) & ~0x1fffU;
  return (bits & 0x7fffff) != 0 ? 0x7fffe000 : bits;
}

}  // namespace ingot_device
