// What stands behind a library's C functions: making and destroying an instance, and calling a graph on it.
#pragma once

#include "entries.h"
#include "instance.h"
#include "weights.h"

namespace ingot_runtime {
namespace {

#ifdef INGOT_MICRO
constexpr Index kShareBytes = 0;
#else
constexpr Index kShareBytes = kAlignment;
static_assert(sizeof(Share) == kShareBytes);
#endif

template <typename Options>
constexpr int thread_count(const Options* options) {
  return options == nullptr || !INGOT_THREADS ? 1
                                              : static_cast<int>(larger(smaller(options->threads, kMostThreads), 1));
}

constexpr Index share_bytes(int threads) { return threads * kShareBytes; }

template <typename Options>
constexpr Index string_bytes([[maybe_unused]] const Layout& layout, [[maybe_unused]] const Options* options) {
#ifdef INGOT_MICRO
  return 0;
#else
  constexpr uint64_t kMost = uint64_t{1} << 48;  // No allocation of this much succeeds.
  return options == nullptr || options->string_bytes == 0
             ? layout.string_bytes
             : aligned(static_cast<Index>(options->string_bytes < kMost ? options->string_bytes : kMost));
#endif
}

constexpr Index arena_bytes_for(const Layout& layout, int threads) {
  return layout.arena_bytes + (threads - 1) * layout.spare_bytes;
}

// With room to align the block, wherever it starts.
template <typename Options>
constexpr Index memory_bytes(const Layout& layout, const Options* options, Index arena_bytes = 0) {
  return kBlockAlignment + kInstanceRoom + share_bytes(thread_count(options)) + profile_bytes(layout) +
         string_bytes(layout, options) + layout.variable_bytes +
         larger(arena_bytes_for(layout, thread_count(options)), arena_bytes);
}

template <typename Options, typename Dims>
inline Index memory_bytes(const Layout& layout, const Options* options, const Dims* dims, const GraphCode& graph) {
  const Index arena_bytes = plan_for(nullptr, dims, graph, thread_count(options)).bytes;
  return arena_bytes < 0 ? 0 : memory_bytes(layout, options, arena_bytes);
}

inline const char* error_of(const Instance* self) { return self != nullptr ? self->error : "the model is null"; }

inline int call(Instance* self, int graph, int64_t* dims, const void* const* inputs, void* const* outputs) {
  if (self == nullptr) return kBadArgument;
  if (!within(graph, self->code->graph_count)) return self->fail(kBadArgument, "there is no graph ", Index{graph});
  const uint64_t callers = float_mode();
  const FloatScope scope(callers, mode_for_call(callers, self->flush_denormals));
  self->fault = 0;
  return self->code->graphs[graph].run(*self, dims, inputs, outputs);
}

// An input's place in the arena, or null if the instance's block ends before all of them do.
inline void* input_place(Instance* self, Index offset, Index needed) {
  return self != nullptr && self->arena_bytes >= needed ? self->arena + offset : nullptr;
}

inline uint64_t tiles_of(const Instance* self) {
  return self->code->usable_tiles != nullptr ? self->code->usable_tiles(self->threads.extensions) : 0;
}

inline void destroy(Instance* self) {
  if (self == nullptr) return;
  self->threads.stop();
  release_weights(*self);
  deallocate(self->grown_arena);
#ifndef INGOT_MICRO
  deallocate(self->strings.grown);
#endif
  deallocate(self->allocation);
}

template <typename Options, typename Model>
__attribute__((cold)) inline int create(const Layout& layout, const WeightsSource& weights, const Code& code,
                                        const Options* given, Model** model) {
  if (model == nullptr) return kBadArgument;
  *model = nullptr;
  const Options options = given != nullptr ? *given : Options{};
  const Index needed = memory_bytes(layout, given);
  Instance* self = nullptr;
  if (const Status status = place_instance(layout, code, options, needed, self)) return status;
  char* shares = reinterpret_cast<char*>(self) + kInstanceRoom;
  char* profile = shares + share_bytes(thread_count(given));
#ifdef INGOT_MICRO
  self->error = "";
#else
  self->strings = {profile + profile_bytes(layout), string_bytes(layout, given), nullptr};
#endif
  self->flush_denormals = options.flush_denormals != 0;
  self->threads.extensions = cpu_extensions(code.asked_extensions);
  self->profile = at<int64_t>(profile, 0);
  self->variables = profile + profile_bytes(layout) + string_bytes(layout, given);
  self->arena = self->variables + layout.variable_bytes;
  self->arena_bytes = arena_bytes_for(layout, thread_count(given)) + self->fixed_bytes - needed;
  Status status = find_weights(weights, options, *self);
  if (status == kOk &&
      !self->threads.start(thread_count(given), at<Share>(shares, 0), options.parallel_for, options.user))
    status = kSystemError;
  if (status != kOk) {
    destroy(self);
    return status;
  }
  self->reset(/*all=*/true);
  *model = reinterpret_cast<Model*>(self);
  return kOk;
}

}  // namespace
}  // namespace ingot_runtime
