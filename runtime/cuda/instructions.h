// The PTX instructions that feed and drive the tensor cores. Compute capability 8.0 has them all. For 7.5, copies are
// made at once, and only f16 is multiplied.
//
// A matrix is made of squares of 8 lines by 16 bytes. Lane 4g + t of a warp holds word t of line g of a square.
#pragma once

#include "platform.h"

#ifndef __CUDACC__
#include <ingot_emulator_ptx.h>
#else
namespace ingot_device {

enum class Factors : uint8_t { f16, bf16, tf32, bytes };

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts to copy 16 bytes from global to shared memory, or zeros if they do not exist.
template <typename Chunk>
__device__ __forceinline__ void copy_async(Chunk* to, const Chunk* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to)), "l"(from), "r"(exists ? 16 : 0)
               : "memory");
#else
  *to = exists ? *from : Chunk{};
#endif
}

// Makes a group of the copies that this thread has started since its last.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's latest `Pending` groups. Other threads see them after a barrier.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory");
#endif
}

__device__ __forceinline__ uint32_t load_shared(const uint32_t* from) { return *from; }

// Reads four squares from shared memory. Lane 8i + j gives line j of square i. Transposing takes elements of 16 bits.
template <bool Transposes>
__device__ __forceinline__ void load_matrices(uint32_t (&words)[4], const void* row) {
#define INGOT_LDMATRIX(form)                                                    \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form " {%0, %1, %2, %3}, [%4];"  \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) \
               : "r"(shared_address(row))                                       \
               : "memory")
  if constexpr (Transposes) {
    INGOT_LDMATRIX(".trans.shared.b16");
  } else {
    INGOT_LDMATRIX(".shared.b16");
  }
#undef INGOT_LDMATRIX
}

// Adds the product of 16 rows and 8 columns, each 32 bytes deep. The left squares go down and then along the depth. A
// lane has the sums of columns 2t and 2t + 1, in row g and then in row g + 8.
template <Factors Kind, typename Sum>
__device__ __forceinline__ void multiply_matrices(Sum (&sums)[4], const uint32_t (&left)[4], uint32_t first,
                                                  uint32_t second) {
#define INGOT_MMA(form, sum)                                                                               \
  asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3])                                    \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(first), "r"(second))
  if constexpr (Kind == Factors::bytes) {
    INGOT_MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r");
  } else if constexpr (Kind == Factors::tf32) {
    INGOT_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  } else if constexpr (Kind == Factors::bf16) {
    INGOT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  } else {
#if __CUDA_ARCH__ >= 800
    INGOT_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
#else
    INGOT_UNROLL
    for (int i = 0; i < 4; i += 2) {
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(left[i]), "r"(left[i + 1]), "r"(i == 0 ? first : second));
    }
#endif
  }
#undef INGOT_MMA
}

// To the nearest. The tensor cores would only drop the low bits, and so shrink every sum.
__device__ __forceinline__ uint32_t round_to_tf32(uint32_t bits) {
#if __CUDA_ARCH__ >= 800
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
  return bits;
}

}  // namespace ingot_device
#endif

namespace ingot_device {

// Whether the GPU that this is built for multiplies them.
template <Factors Kind>
#ifdef __CUDA_ARCH__
constexpr bool kHasTensorCores = __CUDA_ARCH__ >= (Kind == Factors::f16 ? 750 : 800);
#else
constexpr bool kHasTensorCores = true;
#endif

}  // namespace ingot_device
