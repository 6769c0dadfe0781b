// What stands behind a library's C functions: making and destroying an instance, and calling a graph on it.
#pragma once

#include "cpu.h"
#include "weights.h"

namespace ingot_runtime {
namespace {

inline const char* status_text(int status) {
  constexpr const char* kTexts[] = {"success",
                                    "an argument is not valid",
                                    "the sizes are out of range or do not fit together",
                                    "there is not enough memory",
                                    "an index is out of range",
                                    "a size that depends on data is outside its range",
                                    "an assertion failed",
                                    "a thread could not be started",
                                    "the file is missing or cannot be read",
                                    "the file is not this model's",
                                    "the file is in another version of its format",
                                    "the file is cut short or damaged"};
  static_assert(sizeof kTexts / sizeof *kTexts == kDamagedFile + 1);
  return within(status, kDamagedFile + 1) ? kTexts[status] : "unknown status";
}

// The room for an Instance. It is the same on every target, so that a header can give the memory as a constant.
constexpr Index kInstanceBytes = 1024;
static_assert(sizeof(Instance) <= kInstanceBytes && sizeof(Seat) == kAlignment);

template <typename Options>
constexpr int thread_count(const Options* options) {
  return options == nullptr || !INGOT_THREADS ? 1
                                              : static_cast<int>(larger(smaller(options->threads, kMostThreads), 1));
}

constexpr Index profile_bytes([[maybe_unused]] const Layout& layout) {
#ifdef INGOT_PROFILE
  return aligned(2 * layout.kernel_calls * Index{sizeof(int64_t)});
#else
  return 0;
#endif
}

constexpr Index seat_bytes(int threads) { return threads * Index{sizeof(Seat)}; }

constexpr Index arena_bytes_for(const Layout& layout, int threads) {
  return layout.arena_bytes + (threads - 1) * layout.spare_bytes;
}

// With room to align the block, wherever it starts.
template <typename Options>
constexpr Index memory_bytes(const Layout& layout, const Options* options, Index arena_bytes = 0) {
  return kAlignment + kInstanceBytes + seat_bytes(thread_count(options)) + profile_bytes(layout) +
         layout.variable_bytes + larger(arena_bytes_for(layout, thread_count(options)), arena_bytes);
}

// A count of bytes for the caller, or 0 if no address space of this target could hold it.
inline size_t addressable(Index bytes) {
  return static_cast<Index>(static_cast<size_t>(bytes)) == bytes ? static_cast<size_t>(bytes) : 0;
}

template <typename Model>
inline Instance* instance(const Model* model) {
  return reinterpret_cast<Instance*>(const_cast<Model*>(model));
}

template <typename Dims>
inline int reserve(Instance* self, const Dims* dims, const GraphCode& graph) {
  if (self == nullptr || dims == nullptr) return refuse(self, kBadArgument, "dims is null");
  int64_t copy[sizeof(Dims) / sizeof(int64_t)];
  memcpy(copy, dims, sizeof copy);
  const int status = graph.sizes(self, copy);
  return status != kOk ? status : self->reserve(graph.plan(copy, self->threads.count(), nullptr));
}

template <typename Options, typename Dims>
inline Index memory_bytes(const Layout& layout, const Options* options, const Dims* dims, const GraphCode& graph) {
  if (dims == nullptr) return 0;
  int64_t copy[sizeof(Dims) / sizeof(int64_t)];
  memcpy(copy, dims, sizeof copy);
  return graph.sizes(nullptr, copy) != kOk
             ? 0
             : memory_bytes(layout, options, graph.plan(copy, thread_count(options), nullptr));
}

inline int fill_sizes(const Code& code, int graph, int64_t* dims) {
  if (!within(graph, code.graph_count)) return kBadArgument;
  return code.graphs[graph].sizes != nullptr ? code.graphs[graph].sizes(nullptr, dims) : kOk;
}

inline int call(Instance* self, int graph, int64_t* dims, const void* const* inputs, void* const* outputs) {
  if (self == nullptr) return kBadArgument;
  if (!within(graph, self->code->graph_count)) return self->fail(kBadArgument, "there is no graph ", Index{graph});
  const uint64_t callers = float_mode();
  const FloatScope scope(callers, mode_for_call(callers, self->flush_denormals));
  return self->code->graphs[graph].run(*self, dims, inputs, outputs);
}

inline void destroy(Instance* self) {
  if (self == nullptr) return;
  self->threads.stop();
  release_weights(*self);
  deallocate(self->grown_arena);
  deallocate(self->allocation);
}

template <typename Options, typename Model>
__attribute__((cold)) inline int create(const Layout& layout, const WeightsSource& weights, const Code& code,
                                        const Options* given, Model** model) {
  if (model == nullptr) return kBadArgument;
  *model = nullptr;
  const Options options = given != nullptr ? *given : Options{};
  if (options.threads < 0) return kBadArgument;
  const Index needed = memory_bytes(layout, given);
  const Index bytes = options.memory != nullptr ? static_cast<Index>(options.memory_bytes) : needed;
  if (bytes < needed || addressable(bytes) == 0) return kOutOfMemory;
  void* memory = options.memory != nullptr ? options.memory : allocate(static_cast<size_t>(bytes));
  if (memory == nullptr) return kOutOfMemory;
  Instance::touch(static_cast<char*>(memory), bytes);

  auto* self = at<Instance>(align(memory), 0);
  char* seats = align(memory) + kInstanceBytes;
  char* profile = seats + seat_bytes(thread_count(given));
  self->layout = &layout;
  self->code = &code;
  self->flush_denormals = options.flush_denormals != 0;
  self->profile = at<int64_t>(profile, 0);
  self->variables = profile + profile_bytes(layout);
  self->arena = self->variables + layout.variable_bytes;
  self->arena_bytes = arena_bytes_for(layout, thread_count(given)) + bytes - needed;
  self->fixed_bytes = bytes;
  self->allocation = options.memory != nullptr ? nullptr : memory;
  self->print = options.print;
  self->user = options.user;
  Status status = find_weights(weights, options, *self);
  if (status == kOk &&
      !self->threads.start(thread_count(given), at<Seat>(seats, 0), options.parallel_for, options.user))
    status = kSystemError;
  if (status != kOk) {
    destroy(self);
    return status;
  }
  self->reset();
  *model = reinterpret_cast<Model*>(self);
  return kOk;
}

}  // namespace
}  // namespace ingot_runtime
