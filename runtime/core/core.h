// What instances have in common on every target: statuses, host memory, errors, and the tables of a library.
#pragma once

#include "index.h"
#include "libc.h"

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
  kSystemError,
  kFileError,
  kWrongFile,
  kWrongVersion,
  kDamagedFile,
  kDeviceError,
  kNoDevice,
  kAllReduceFailed,
  kUnsupportedCpu
};

inline const char* status_text(int status) {
  static constexpr const char* kTexts[] = {
      "success",
      "an argument is not valid",
      "the sizes are out of range or do not fit together",
      "there is not enough memory",
      "an index is out of range",
      "a size that depends on data is outside its range",
      "an assertion failed",
      "a thread could not be started",
      "the file is missing or cannot be read or written",
      "the file is not this model's",
      "the file is in another version of its format",
      "the file is cut short or damaged",
      "the GPU has failed",
      "there is no CUDA GPU that can run this model, or its driver is missing or too old",
      "the host could not add a tensor over all processes",
      "this processor lacks instructions that the model was built for: use --cpu portable"};
  static_assert(sizeof kTexts / sizeof *kTexts == kUnsupportedCpu + 1);
  return within(status, kUnsupportedCpu + 1) ? kTexts[status] : "unknown status";
}

#ifdef INGOT_MICRO
constexpr int kBlockAlignment = kMicroAlignment, kInstanceRoom = kMicroInstanceBytes;
#else
constexpr int kBlockAlignment = kAlignment, kInstanceRoom = kInstanceBytes;
#endif

constexpr Index aligned(Index bytes) { return ceil_quotient(bytes, kBlockAlignment) * kBlockAlignment; }

inline char* align(void* memory) {
  return static_cast<char*>(memory) + (0 - reinterpret_cast<uintptr_t>(memory)) % kBlockAlignment;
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
  bool is_kept;   // By N_reset.
};

// What a library knows of its instances when it is compiled.
struct Layout {
  Index variable_bytes;
  Index arena_bytes;  // Enough for every graph whose sizes are fixed or bounded.
  Index spare_bytes;  // What each thread but the first adds to that.
  Index kernel_calls;
  const VariableSlot* variables;
  int variable_count;
  int device_functions;
  Index string_bytes;  // Unless the options give another.
};

struct Core;
struct Instance;  // Each target has its own, which starts with a Core.

constexpr int kEveryVariable = -1;

// A graph with open sizes also has a function that checks them and fills in the rest, and one that lays out the arena
// for them and returns its size. Each takes a null pointer in place of what it need not write.
struct GraphCode {
  int (*run)(Instance& self, int64_t* dims, const void* const* inputs, void* const* outputs);
  int (*sizes)(Core* self, int64_t* dims);
  Index (*plan)(const int64_t* dims, Index threads, Index* slots);
  void (*derive)(Instance& self, int variable);  // Null unless it packs variables, or computes from them ahead of time.
};

// A model's graphs, as built for one instruction set. An Instance is laid out alike for all of them.
struct Code {
  const char* instruction_set;
  int graph_count;
  const GraphCode* graphs;
  unsigned asked_extensions;  // By its tiles.
  uint64_t (*usable_tiles)(unsigned extensions);
};

// Makes the system map every page now rather than in a call. The barrier stops this becoming a calloc, which does
// not.
inline void touch(char* memory, Index bytes) {
  __asm__ volatile("" : "+r"(memory));
  memset(memory, 0, static_cast<size_t>(bytes));
}

struct Core {
  const Layout* layout;
  const Code* code;
  const char* weights;
  char* variables;
  char* arena;
  Index arena_bytes;
  Index fixed_bytes;  // The block that holds this instance.
  void* allocation;   // That block, unless it is the caller's.
#ifndef INGOT_MICRO
  void* mapping;  // Of external weights.
  size_t mapped_bytes;
#endif
  int64_t* profile;
  void (*print)(void* user, const char* text, size_t length);
  int (*all_reduce_hook)(void* user, void* data, size_t count, const char* dtype, void* stream);
  void* user;
#ifdef INGOT_MICRO
  const char* error;

  // There is no room to put a message together, so one that has several parts gives way to the status's own.
  int fail(Status status, const char* message) { return error = message, status; }
  template <typename... Parts>
  int fail(Status status, Parts...) {
    return fail(status, status_text(status));
  }
#else
  char error[384];

  // Records the parts, which are text and integers, as the detail of a failure.
  template <typename... Parts>
  __attribute__((cold, noinline)) int fail(Status status, Parts... parts) {
    error[0] = '\0';
    (append(parts), ...);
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
#endif

  // `message` goes before what the hook returns, if that is not 0.
  int call_all_reduce_hook(void* data, Index count, const char* dtype, void* stream, const char* message) {
    const int result = all_reduce_hook(user, data, static_cast<size_t>(count), dtype, stream);
    return result == 0 ? kOk : fail(kAllReduceFailed, message, Index{result});
  }

  // The variable that N_get or N_set means. If there is none, or the arguments are bad, this records why.
  const VariableSlot* find_variable(const char* name, bool has_data, size_t bytes) {
    if (name == nullptr || (!has_data && bytes > 0)) return fail(kBadArgument, "a pointer is null"), nullptr;
    for (const VariableSlot* slot = layout->variables; slot != layout->variables + layout->variable_count; ++slot) {
      if (strcmp(slot->name, name) != 0) continue;
      if (static_cast<Index>(bytes) == slot->bytes) return slot;
      fail(kBadArgument, "variable '", name, "' has ", slot->bytes, " bytes, not ", static_cast<Index>(bytes));
      return nullptr;
    }
    fail(kBadArgument, "there is no variable '", name, "'");
    return nullptr;
  }
};

template <typename... Parts>
inline int refuse(Core* self, Status status, Parts... parts) {
  return self != nullptr ? self->fail(status, parts...) : status;
}

// The only symbols that a library's files share.
#define INGOT_DECLARE_CODE(name) extern "C" INGOT_HIDDEN const ingot_runtime::Code name

// Each kernel call is wrapped in INGOT_TIMED, which adds to its counter in a build for profiling.
#ifdef INGOT_PROFILE
#define INGOT_TIMED(call, ...)                                                            \
  (++self.profile[2 * (call) + 1], self.profile[2 * (call)] -= self.clock(), __VA_ARGS__, \
   self.profile[2 * (call)] += self.clock())
#else
#define INGOT_TIMED(counter, ...) __VA_ARGS__
#endif

}  // namespace
}  // namespace ingot_runtime
