// The device side of Ingot's CUDA emulator: what lets a C++17 compiler build kernels for the CPU.
//
// Blocks run one after another, and so do warps, each as far as the next __syncthreads. Within a warp, each thread runs
// alone as far as its next barrier or warp operation, so a thread that spins on another's write never ends. Grids and
// blocks extend in x alone.
//
// These stop a launch, and fail the device from then on:
// - an access through global() that is misaligned, or outside the live allocations of the kernel's device;
// - threads that wait at different lines. As on a GPU, a thread that has returned is not waited for;
// - more than 48 KiB of shared memory, or a write just outside an object in it.
//
// Kernels that are built with INGOT_EMULATOR_COUNTS report their accesses, for ingot_emulator_read_counters.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define INGOT_EMULATED 1
#define INGOT_DEVICE
#define INGOT_UNROLL
#define INGOT_LIBM(function) __builtin_##function
#define INGOT_KERNEL static void
// What cudaLaunchKernel takes. It is a constant expression.
#define INGOT_KERNEL_ADDRESS(kernel) static_cast<const void*>(&::ingot_emulator::kKernel<(kernel)>)

#ifdef INGOT_EMULATOR_COUNTS
#define INGOT_EMULATOR_COUNT(space, address, bytes) ingot_emulator_count(::ingot_emulator::Space::space, address, bytes)
#else
#define INGOT_EMULATOR_COUNT(space, address, bytes) void()
#endif

namespace ingot_emulator {

enum class Space : uint8_t { global, shared };

struct Index {
  unsigned x;
};

struct Position {
  Index thread, block, threads, blocks;
  uint64_t block_serial;  // No two blocks of any launches have the same, and none has 0.
};

// A device pointer is a slot in the table of allocations, followed by an offset of this many bits.
constexpr int kOffsetBits = 48;
constexpr uint64_t kOffsetMask = (uint64_t{1} << kOffsetBits) - 1;
constexpr size_t kSlots = size_t{1} << (64 - kOffsetBits);

struct Allocation {
  char* memory;
  uint64_t bytes;  // 0 unless the running kernel may use it.
};

struct SharedObject {
  void* memory;
  uint64_t block_serial;  // Of the block that `memory` was given to.
};

// The line of a barrier or warp operation. Its address would not do, since a compiler may duplicate a call.
struct Place {
  const char* file;
  int line;

  static constexpr Place caller(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

struct Parameter {
  size_t bytes, alignment;
};

struct Kernel {
  static constexpr uint64_t kMagic = 0x6c656e72656b2e69;

  uint64_t magic;
  const char* signature;               // The compiler's description of a function, which ends in the kernel's name.
  const Parameter* parameters;         // The last is of 0 bytes.
  void (*run)(const char* arguments);  // They are laid out as the members of a struct.
  const volatile bool* is_registered;
};

}  // namespace ingot_emulator

#pragma GCC visibility push(default)
extern "C" {
extern ingot_emulator::Position ingot_emulator_position;
extern ingot_emulator::Allocation ingot_emulator_allocations[ingot_emulator::kSlots];
[[noreturn, gnu::cold]] void ingot_emulator_bad_access(uint64_t address, size_t bytes, size_t alignment);
void ingot_emulator_claim_shared(ingot_emulator::SharedObject* object, size_t bytes, size_t alignment);
void ingot_emulator_count(ingot_emulator::Space space, const volatile void* address, size_t bytes);
void ingot_emulator_sync_block(ingot_emulator::Place place);
void ingot_emulator_sync_warp(unsigned mask, ingot_emulator::Place place);
uint64_t ingot_emulator_shuffle(unsigned mask, uint64_t value, unsigned lane, ingot_emulator::Place place);
unsigned ingot_emulator_ballot(unsigned mask, bool vote, ingot_emulator::Place place);
void ingot_emulator_sincospi(double x, double* sine, double* cosine);
}
#pragma GCC visibility pop

static constexpr const ingot_emulator::Index& threadIdx = ingot_emulator_position.thread;
static constexpr const ingot_emulator::Index& blockIdx = ingot_emulator_position.block;
static constexpr const ingot_emulator::Index& blockDim = ingot_emulator_position.threads;
static constexpr const ingot_emulator::Index& gridDim = ingot_emulator_position.blocks;

// Whatever holds a static object has internal linkage, or GCC would make it unique in the process and pin its library.
namespace ingot_emulator {
namespace {

// NOLINTBEGIN(bugprone-sizeof-expression): an argument may well be a pointer to a struct.
template <typename T>
[[gnu::always_inline]] inline T next_argument(const char* arguments, size_t& offset) {
  T value;
  offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T);
  __builtin_memcpy(static_cast<void*>(&value), arguments + offset, sizeof(T));
  offset += sizeof(T);
  return value;
}

template <auto kernel, typename = decltype(kernel)>
struct Call;

template <auto kernel, typename... Arguments>
struct Call<kernel, void (*)(Arguments...)> {
  static constexpr Parameter kParameters[] = {{sizeof(Arguments), alignof(Arguments)}..., {0, 0}};

  // Only between braces are arguments evaluated in order, so the call is a constructor's.
  explicit Call(Arguments... values) { kernel(values...); }

  static void run([[maybe_unused]] const char* arguments) {
    [[maybe_unused]] size_t offset = 0;
    [[maybe_unused]] const Call call{next_argument<Arguments>(arguments, offset)...};
  }
};
// NOLINTEND(bugprone-sizeof-expression)

template <auto kernel>
constexpr const char* signature() {
  return __PRETTY_FUNCTION__;
}

// As nvcc does, each file registers its kernels in a constructor.
volatile bool is_registered;
[[gnu::constructor]] void register_kernels() { is_registered = true; }

template <auto kernel>
constexpr Kernel kKernel = {Kernel::kMagic, signature<kernel>(), Call<kernel>::kParameters, Call<kernel>::run,
                            &is_registered};

template <typename T>
T shuffle(unsigned mask, T value, unsigned lane, Place place) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a shuffle moves 4 or 8 bytes");
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  bits = ingot_emulator_shuffle(mask, bits, lane, place);
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

}  // namespace
}  // namespace ingot_emulator

namespace ingot_device {

// Checks a device pointer, and gives the address at which the CPU finds that one object.
template <typename T>
[[gnu::always_inline]] inline T* global(T* pointer) {
  const uint64_t address = reinterpret_cast<uintptr_t>(pointer), offset = address & ingot_emulator::kOffsetMask;
  const ingot_emulator::Allocation& allocation = ingot_emulator_allocations[address >> ingot_emulator::kOffsetBits];
  if (offset + sizeof(T) > allocation.bytes || address % alignof(T) != 0) {
    ingot_emulator_bad_access(address, sizeof(T), alignof(T));
  }
  INGOT_EMULATOR_COUNT(global, pointer, sizeof(T));
  return reinterpret_cast<T*>(allocation.memory + offset);
}

// The block's one object of this type in shared memory. It starts with every bit set, and is no more aligned than T.
template <typename T>
static T& shared() {
  static ingot_emulator::SharedObject object;
  if (object.block_serial != ingot_emulator_position.block_serial) {
    ingot_emulator_claim_shared(&object, sizeof(T), alignof(T));
  }
  return *static_cast<T*>(object.memory);
}

}  // namespace ingot_device

// The names are CUDA's. Every mask must be the full one. A shuffle from a lane that has returned gives all bits set.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define INGOT_EMULATOR_PLACE ::ingot_emulator::Place place = ::ingot_emulator::Place::caller()

inline void __syncthreads(INGOT_EMULATOR_PLACE) { ingot_emulator_sync_block(place); }
static inline int __syncthreads_or(int vote, INGOT_EMULATOR_PLACE) {
  static bool has_vote;  // Only one block runs at a time.
  has_vote = false;
  ingot_emulator_sync_block(place);
  if (vote != 0) has_vote = true;
  ingot_emulator_sync_block(place);
  const bool result = has_vote;
  ingot_emulator_sync_block(place);
  return result ? 1 : 0;
}

inline void __syncwarp(unsigned mask = 0xffffffff, INGOT_EMULATOR_PLACE) { ingot_emulator_sync_warp(mask, place); }
inline void __threadfence() {}  // One CPU thread runs them all.

template <typename T>
static T __shfl_sync(unsigned mask, T value, int source, int width = 32, INGOT_EMULATOR_PLACE) {
  return ingot_emulator::shuffle(mask, value, (threadIdx.x % 32 & -width) | (source & (width - 1)), place);
}

template <typename T>
static T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, INGOT_EMULATOR_PLACE) {
  const unsigned lane = threadIdx.x % 32, source = lane ^ (bits & 31);
  return ingot_emulator::shuffle(mask, value, source > (lane | (width - 1)) ? lane : source, place);
}

template <typename T>
static T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = 32, INGOT_EMULATOR_PLACE) {
  const unsigned lane = threadIdx.x % 32;
  return ingot_emulator::shuffle(mask, value, (lane & (width - 1)) < distance ? lane : lane - distance, place);
}

inline unsigned __ballot_sync(unsigned mask, int vote, INGOT_EMULATOR_PLACE) {
  return ingot_emulator_ballot(mask, vote != 0, place);
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
// NOLINTEND(bugprone-reserved-identifier)

inline int atomicCAS(int* address, int expected, int desired) {
  const int found = *address;
  if (found == expected) *address = desired;
  return found;
}

inline unsigned atomicInc(unsigned* address, unsigned last) {
  const unsigned found = *address;
  *address = found >= last ? 0 : found + 1;
  return found;
}

inline unsigned long long atomicMax(unsigned long long* address, unsigned long long value) {
  const unsigned long long found = *address;
  if (value > found) *address = value;
  return found;
}

inline void sincospi(double x, double* sine, double* cosine) { ingot_emulator_sincospi(x, sine, cosine); }
