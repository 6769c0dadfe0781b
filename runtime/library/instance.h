// An instance of a model on the CPU: its threads, variables and arena, in one block of memory. Nothing else in a
// library changes.
#pragma once

#include "../core/core.h"
#include "../os/clock.h"
#include "../os/memory.h"
#include "../os/threads.h"

namespace ingot_runtime {
namespace {

struct Instance : Core {
  Threads threads;
  int fault;  // Set by a kernel that meets an index out of range.
  bool flush_denormals;
  void* grown_arena;
#ifndef INGOT_MICRO
  struct StringMemory {
    char* start;
    Index bytes;
    void* grown;  // The same, unless it is in the instance's own block.
  } strings;
#endif

  int thread_count() const { return threads.count(); }
#ifdef INGOT_PROFILE
  static int64_t clock() { return nanoseconds(); }
#endif

  int reserve(Index bytes) {
    if (bytes <= arena_bytes) return kOk;
    if (allocation == nullptr)
      return fail(kOutOfMemory, "these sizes need ", bytes - arena_bytes, " more bytes than the caller's memory has");
    const auto size = static_cast<size_t>(bytes + kBlockAlignment);
    void* grown = static_cast<Index>(size) == bytes + kBlockAlignment ? allocate(size) : nullptr;
    if (grown == nullptr) return fail(kOutOfMemory, "could not allocate ", bytes, " bytes");
    deallocate(grown_arena);
    grown_arena = grown;
    arena = align(grown);
    arena_bytes = bytes;
    touch(arena, bytes);
    return kOk;
  }

  bool holds(const void* pointer) const {
    return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(arena) <
           static_cast<uintptr_t>(arena_bytes);
  }

  int all_reduce(void* data, Index count, const char* dtype, const char* message) {
    return all_reduce_hook != nullptr && count > 0 ? call_all_reduce_hook(data, count, dtype, nullptr, message) : kOk;
  }

  int reset(bool all) {
    for (int i = 0; i < layout->variable_count; ++i) {
      const VariableSlot& slot = layout->variables[i];
      if (slot.is_kept && !all) continue;
      if (slot.initial < 0) {
        memset(variables + slot.offset, 0, static_cast<size_t>(slot.bytes));
      } else {
        copy_bytes(variables + slot.offset, weights + slot.initial, slot.bytes);
      }
      if (!all) derive(i);
    }
    if (all) derive(kEveryVariable);
    return kOk;
  }

  void derive([[maybe_unused]] int variable) {
#ifndef INGOT_MICRO
    const uint64_t callers = float_mode();
    const FloatScope scope(callers, mode_for_call(callers, flush_denormals));
    for (const GraphCode* graph = code->graphs; graph != code->graphs + code->graph_count; ++graph) {
      if (graph->derive != nullptr) graph->derive(*this, variable);
    }
#endif
  }

  // Copies a variable out to `out`, or else in from `in`.
  int transfer(const char* name, void* out, const void* in, size_t bytes) {
    const VariableSlot* slot = find_variable(name, out != nullptr || in != nullptr, bytes);
    if (slot == nullptr) return kBadArgument;
    char* value = variables + slot->offset;
    copy_bytes(out != nullptr ? out : value, out != nullptr ? value : in, slot->bytes);
    if (out == nullptr) derive(static_cast<int>(slot - layout->variables));
    return kOk;
  }

  Index memory_in_use() const {
    Index bytes = fixed_bytes + (grown_arena != nullptr ? arena_bytes + kBlockAlignment : 0);
#ifndef INGOT_MICRO
    if (strings.grown != nullptr) bytes += strings.bytes;
#endif
    return bytes;
  }
};

}  // namespace
}  // namespace ingot_runtime
