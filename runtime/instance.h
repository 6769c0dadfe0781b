// An instance of a model: its threads, variables and arena, in one block of memory. Nothing else in a library changes.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "threads.h"

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef INGOT_PROFILE
#include <time.h>
#endif

namespace ingot_runtime {
namespace {

// The values of the header's status enumeration.
enum Status : int {
  kOk,
  kBadArgument,
  kBadSize,
  kOutOfMemory,
  kIndexOutOfRange,
  kOverCapacity,
  kAssertionFailed,
  kSystemError
};

inline const char* status_text(int status) {
  switch (status) {
    case kOk:
      return "success";
    case kBadArgument:
      return "an argument is not valid";
    case kBadSize:
      return "the sizes are out of range or do not fit together";
    case kOutOfMemory:
      return "there is not enough memory";
    case kIndexOutOfRange:
      return "an index is out of range";
    case kOverCapacity:
      return "a size that depends on data is outside its range";
    case kAssertionFailed:
      return "an assertion failed";
    case kSystemError:
      return "a thread could not be started";
    default:
      return "unknown status";
  }
}

// A cache line, and the widest vector.
constexpr Index kAlignment = 64;
constexpr Index aligned(Index bytes) { return ceil_quotient(bytes, kAlignment) * kAlignment; }

inline char* align(void* memory) {
  return static_cast<char*>(memory) + (kAlignment - reinterpret_cast<uintptr_t>(memory) % kAlignment) % kAlignment;
}

// Kernels stride through their tensors, so large pages save many misses in the TLB. The system may ignore the advice.
inline void* allocate(size_t bytes) {
  void* memory = malloc(bytes);
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kLargePage = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(memory),
                  first = (start + kLargePage - 1) / kLargePage * kLargePage;
  const uintptr_t last = (start + bytes) / kLargePage * kLargePage;
  if (memory != nullptr && first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
  return memory;
}

template <typename T>
INGOT_INLINE inline T* at(char* base, Index offset) {
  return reinterpret_cast<T*>(base + offset);
}
template <typename T>
INGOT_INLINE inline const T* at(const char* base, Index offset) {
  return reinterpret_cast<const T*>(base + offset);
}

template <typename T>
INGOT_INLINE inline T* as(void* memory) {
  return static_cast<T*>(memory);
}
template <typename T>
INGOT_INLINE inline const T* as(const void* memory) {
  return static_cast<const T*>(memory);
}

inline bool is_among(const void* output, const void* const* inputs, int count) {
  while (count > 0 && inputs[count - 1] != output) --count;
  return count > 0;
}

// An empty tensor may be a null pointer, and an output may be the very buffer of an input.
INGOT_INLINE inline void copy_bytes(void* to, const void* from, Index bytes) {
  if (bytes > 0) __builtin_memmove(to, from, static_cast<size_t>(bytes));
}

// Writes the digits so that they end at `end`, and returns their start. Twenty characters are always enough.
inline char* write_integer(uint64_t magnitude, bool negative, char* end) {
  do {
    *--end = static_cast<char>('0' + magnitude % 10);
    magnitude /= 10;
  } while (magnitude != 0);
  if (negative) *--end = '-';
  return end;
}

inline char* write_integer(int64_t value, char* end) {
  return write_integer(value < 0 ? -static_cast<uint64_t>(value) : static_cast<uint64_t>(value), value < 0, end);
}

struct VariableSlot {
  const char* name;
  Index offset;
  Index bytes;
  Index initial;  // Where its first value is in the weights, or -1 for zeros.
};

// What a library knows of its instances when it is compiled.
struct Layout {
  Index variable_bytes;
  Index arena_bytes;  // Enough for every graph whose sizes are fixed or bounded.
  Index kernel_calls;
  const char* weights;
  const VariableSlot* variables;
  int variable_count;
};

struct Instance {
  Threads threads;
  int fault;  // Set by a kernel that meets an index out of range.
  const Layout* layout;
  char* variables;
  char* arena;
  Index arena_bytes;
  Index fixed_bytes;  // The block that holds this instance.
  void* allocation;   // That block, unless it is the caller's.
  void* grown_arena;
  int64_t* profile;
  void (*print)(void* user, const char* text, size_t length);
  void* user;
  char error[384];

  // Records the parts, which are text and integers, as the detail of a failure.
  template <typename... Parts>
  __attribute__((cold, noinline)) int fail(Status status, Parts... parts) {
    error[0] = '\0';
    (append(parts), ...);
    fault = 0;
    return status;
  }

  void append(const char* text) {
    const size_t used = strlen(error);
    const auto length = static_cast<size_t>(smaller(strlen(text), sizeof error - 1 - used));
    memcpy(error + used, text, length);
    error[used + length] = '\0';
  }

  void append(Index value) {
    char digits[24] = {};
    append(write_integer(value, digits + sizeof digits - 1));
  }

  int reserve(Index bytes) {
    if (bytes <= arena_bytes) return kOk;
    if (allocation == nullptr)
      return fail(kOutOfMemory, "these sizes need ", bytes - arena_bytes, " more bytes than the caller's memory has");
    const auto size = static_cast<size_t>(bytes + kAlignment);
    void* grown = static_cast<Index>(size) == bytes + kAlignment ? allocate(size) : nullptr;
    if (grown == nullptr) return fail(kOutOfMemory, "could not allocate ", bytes, " bytes");
    free(grown_arena);
    grown_arena = grown;
    arena = align(grown);
    arena_bytes = bytes;
    touch(arena, bytes);
    return kOk;
  }

  // Makes the system map every page now rather than in a call. The barrier stops this becoming a calloc, which does
  // not.
  static void touch(char* memory, Index bytes) {
    __asm__ volatile("" : "+r"(memory));
    memset(memory, 0, static_cast<size_t>(bytes));
  }

  int reset() const {
    for (int i = 0; i < layout->variable_count; ++i) {
      const VariableSlot& slot = layout->variables[i];
      if (slot.initial < 0) {
        memset(variables + slot.offset, 0, static_cast<size_t>(slot.bytes));
      } else {
        copy_bytes(variables + slot.offset, layout->weights + slot.initial, slot.bytes);
      }
    }
    return kOk;
  }

  // Copies a variable out to `out`, or else in from `in`.
  int transfer(const char* name, void* out, const void* in, size_t bytes) {
    if (name == nullptr || (out == nullptr && in == nullptr && bytes > 0))
      return fail(kBadArgument, "a pointer is null");
    for (int i = 0; i < layout->variable_count; ++i) {
      const VariableSlot& slot = layout->variables[i];
      if (strcmp(slot.name, name) != 0) continue;
      if (static_cast<Index>(bytes) != slot.bytes) {
        return fail(kBadArgument, "variable '", name, "' has ", slot.bytes, " bytes, not ", static_cast<Index>(bytes));
      }
      char* value = variables + slot.offset;
      copy_bytes(out != nullptr ? out : value, out != nullptr ? value : in, slot.bytes);
      return kOk;
    }
    return fail(kBadArgument, "there is no variable '", name, "'");
  }

  Index memory_in_use() const { return fixed_bytes + (grown_arena != nullptr ? arena_bytes + kAlignment : 0); }
};

template <typename Options>
inline int thread_count(const Options* options) {
  return options == nullptr ? 1 : static_cast<int>(larger(smaller(options->threads, kMostThreads), 1));
}

inline Index profile_bytes([[maybe_unused]] const Layout& layout) {
#ifdef INGOT_PROFILE
  return aligned(2 * layout.kernel_calls * Index{sizeof(int64_t)});
#else
  return 0;
#endif
}

inline Index seat_bytes(int threads) { return threads * Index{sizeof(Seat)}; }

// With room to align the block, wherever it starts.
template <typename Options>
inline Index memory_bytes(const Layout& layout, const Options* options, Index arena_bytes = 0) {
  return kAlignment + aligned(sizeof(Instance)) + seat_bytes(thread_count(options)) + profile_bytes(layout) +
         layout.variable_bytes + larger(layout.arena_bytes, arena_bytes);
}

template <typename Model>
inline Instance* instance(const Model* model) {
  return reinterpret_cast<Instance*>(const_cast<Model*>(model));
}

// A graph with open sizes has a function that checks them and fills in the rest, and one that lays out the arena for
// them and returns its size. Each takes a null pointer in place of what it need not write.
using SizesFunction = int (*)(Instance* self, int64_t* dims);
using PlanFunction = Index (*)(const int64_t* dims, Index* slots);

template <typename... Parts>
inline int refuse(Instance* self, Status status, Parts... parts) {
  return self != nullptr ? self->fail(status, parts...) : status;
}

// No product of sizes may pass this, which leaves room to add up many of them in 64 bits.
constexpr double kLargestProduct = 0x1p48;

template <typename Dims>
inline int reserve(Instance* self, const Dims* dims, SizesFunction sizes, PlanFunction plan) {
  if (self == nullptr || dims == nullptr) return refuse(self, kBadArgument, "dims is null");
  int64_t copy[sizeof(Dims) / sizeof(int64_t)];
  memcpy(copy, dims, sizeof copy);
  const int status = sizes(self, copy);
  return status != kOk ? status : self->reserve(plan(copy, nullptr));
}

template <typename Options, typename Dims>
inline Index memory_bytes(const Layout& layout, const Options* options, const Dims* dims, SizesFunction sizes,
                          PlanFunction plan) {
  if (dims == nullptr) return 0;
  int64_t copy[sizeof(Dims) / sizeof(int64_t)];
  memcpy(copy, dims, sizeof copy);
  return sizes(nullptr, copy) != kOk ? 0 : memory_bytes(layout, options, plan(copy, nullptr));
}

inline void destroy(Instance* self) {
  if (self == nullptr) return;
  self->threads.stop();
  free(self->grown_arena);
  free(self->allocation);
}

template <typename Options, typename Model>
__attribute__((cold)) inline int create(const Layout& layout, const Options* given, Model** model) {
  if (model == nullptr) return kBadArgument;
  *model = nullptr;
  const Options options = given != nullptr ? *given : Options{};
  if (options.threads < 0) return kBadArgument;
  const Index needed = memory_bytes(layout, given);
  const Index bytes = options.memory != nullptr ? static_cast<Index>(options.memory_bytes) : needed;
  if (bytes < needed || static_cast<Index>(static_cast<size_t>(bytes)) != bytes) return kOutOfMemory;
  void* memory = options.memory != nullptr ? options.memory : allocate(static_cast<size_t>(bytes));
  if (memory == nullptr) return kOutOfMemory;
  Instance::touch(static_cast<char*>(memory), bytes);

  auto* self = at<Instance>(align(memory), 0);
  char* seats = align(memory) + aligned(sizeof(Instance));
  char* profile = seats + seat_bytes(thread_count(given));
  self->layout = &layout;
  self->profile = at<int64_t>(profile, 0);
  self->variables = profile + profile_bytes(layout);
  self->arena = self->variables + layout.variable_bytes;
  self->arena_bytes = layout.arena_bytes + bytes - needed;
  self->fixed_bytes = bytes;
  self->allocation = options.memory != nullptr ? nullptr : memory;
  self->print = options.print;
  self->user = options.user;
  self->reset();
  if (!self->threads.start(thread_count(given), at<Seat>(seats, 0), options.parallel_for, options.user)) {
    destroy(self);
    return kSystemError;
  }
  *model = reinterpret_cast<Model*>(self);
  return kOk;
}

// Each kernel call is wrapped in INGOT_TIMED, which adds to its counter in a build for profiling.
#ifdef INGOT_PROFILE
inline int64_t nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * int64_t{1000000000} + now.tv_nsec;
}
#define INGOT_TIMED(call, ...)                                                             \
  (++self.profile[2 * (call) + 1], self.profile[2 * (call)] -= nanoseconds(), __VA_ARGS__, \
   self.profile[2 * (call)] += nanoseconds())
#else
#define INGOT_TIMED(counter, ...) __VA_ARGS__
#endif

}  // namespace
}  // namespace ingot_runtime
