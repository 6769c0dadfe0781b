// What stands behind a library's C functions on every target.
#pragma once

#include "../core/core.h"
#include "../os/cpu.h"
#include "../os/memory.h"

namespace ingot_runtime {
namespace {

constexpr Index profile_bytes([[maybe_unused]] const Layout& layout) {
#ifdef INGOT_PROFILE
  return aligned(2 * layout.kernel_calls * Index{sizeof(int64_t)});
#else
  return 0;
#endif
}

// A count of bytes for the caller, or 0 if no address space of this target could hold it.
inline size_t addressable(Index bytes) {
  return static_cast<Index>(static_cast<size_t>(bytes)) == bytes ? static_cast<size_t>(bytes) : 0;
}

template <typename Model>
inline Instance* instance(const Model* model) {
  return reinterpret_cast<Instance*>(const_cast<Model*>(model));
}

inline int fill_sizes(const Code& code, int graph, int64_t* dims) {
  if (!within(graph, code.graph_count)) return kBadArgument;
  if (!cpu_runs_build()) return kUnsupportedCpu;
  return code.graphs[graph].sizes != nullptr ? code.graphs[graph].sizes(nullptr, dims) : kOk;
}

struct Planned {
  int status;
  Index bytes;  // Of the arena, or -1.
};

template <typename Dims>
inline Planned plan_for(Core* self, const Dims* dims, const GraphCode& graph, int threads) {
  if (dims == nullptr) return {refuse(self, kBadArgument, "dims is null"), -1};
  if (!cpu_runs_build()) return {kUnsupportedCpu, -1};
  int64_t copy[sizeof(Dims) / sizeof(int64_t)];
  memcpy(copy, dims, sizeof copy);
  const int status = graph.sizes(self, copy);
  return {status, status == kOk ? graph.plan(copy, threads, nullptr) : -1};
}

template <typename Self, typename Dims>
inline int reserve(Self* self, const Dims* dims, const GraphCode& graph) {
  if (self == nullptr) return kBadArgument;
  const Planned planned = plan_for(self, dims, graph, self->thread_count());
  return planned.status != kOk ? planned.status : self->reserve(planned.bytes);
}

// Starts an instance, as zeros, in the caller's memory or in a new block of `needed` bytes.
template <typename Options, typename Self>
inline Status place_instance(const Layout& layout, const Code& code, const Options& options, Index needed,
                             Self*& self) {
  static_assert(sizeof(Self) <= kInstanceRoom);
  if (!cpu_runs_build()) return kUnsupportedCpu;
  if (options.threads < 0) return kBadArgument;
  const Index bytes = options.memory != nullptr ? static_cast<Index>(options.memory_bytes) : needed;
  if (bytes < needed || addressable(bytes) == 0) return kOutOfMemory;
  void* memory = options.memory != nullptr ? options.memory : allocate(static_cast<size_t>(bytes));
  if (memory == nullptr) return kOutOfMemory;
  touch(static_cast<char*>(memory), bytes);
  self = at<Self>(align(memory), 0);
  self->layout = &layout;
  self->code = &code;
  self->fixed_bytes = bytes;
  self->allocation = options.memory != nullptr ? nullptr : memory;
  self->print = options.print;
  self->all_reduce_hook = options.all_reduce;
  self->user = options.user;
  return kOk;
}

}  // namespace
}  // namespace ingot_runtime
