// What stands behind a CUDA library's C functions: making and destroying an instance, and calling a graph on it.
#pragma once

#include "../library/entries.h"
#include "residence.h"

namespace ingot_runtime {
namespace {

// A failed creation leaves no instance to ask.
thread_local char creation_error[sizeof(Core::error)];

inline const char* error_of(const Instance* self) {
  return self != nullptr ? self->error : creation_error[0] != '\0' ? creation_error : "the model is null";
}

static_assert(sizeof(Launches) <= kLaunchBytes);

constexpr Index table_bytes(const Layout& layout) { return aligned(layout.device_functions * Index{sizeof(void*)}); }

// Of host memory, with room to align the block. No size changes it.
template <typename Options>
constexpr Index memory_bytes(const Layout& layout, const Options*) {
  return kAlignment + kInstanceBytes + kLaunchBytes + table_bytes(layout) + profile_bytes(layout);
}

template <typename Options, typename Dims>
inline Index memory_bytes(const Layout& layout, const Options* options, const Dims* dims, const GraphCode& graph) {
  return plan_for(nullptr, dims, graph, 1).status == kOk ? memory_bytes(layout, options) : 0;
}

inline Index device_bytes(const Instance* self) { return self != nullptr ? self->device_bytes + self->arena_bytes : 0; }

inline int call(Instance* self, int graph, int64_t* dims, const void* const* inputs, void* const* outputs,
                const cudaStream_t* stream = nullptr) {
  if (self == nullptr) return kBadArgument;
  if (!within(graph, self->code->graph_count)) return self->fail(kBadArgument, "there is no graph ", Index{graph});
  return self->perform([&] { return self->code->graphs[graph].run(*self, dims, inputs, outputs); }, stream);
}

inline int call_async(Instance* self, int graph, int64_t* dims, const void* const* inputs, void* const* outputs,
                      void* stream) {
  auto* const callers = static_cast<cudaStream_t>(stream);
  return call(self, graph, dims, inputs, outputs, &callers);
}

inline int synchronize(Instance* self) {
  return self != nullptr ? self->perform([] { return kOk; }) : kBadArgument;
}

constexpr uint64_t tiles_of(const Instance*) { return ~uint64_t{0}; }

inline void destroy(Instance* self) {
  if (self == nullptr) return;
  move_out(*self);
  deallocate(self->fetched);
  deallocate(self->allocation);
}

template <typename Options, typename Model>
__attribute__((cold)) inline int create(const Layout& layout, const WeightsSource& weights, const Code& code,
                                        const Options* given, Model** model) {
  creation_error[0] = '\0';
  if (model == nullptr) return kBadArgument;
  *model = nullptr;
  const Options options = given != nullptr ? *given : Options{};
  Instance* self = nullptr;
  INGOT_TRY(place_instance(layout, code, options, memory_bytes(layout, given), self));
  char* const rest = reinterpret_cast<char*>(self) + kInstanceBytes;
  self->launches = at<Launches>(rest, 0);
  self->functions = at<const void*>(rest, kLaunchBytes);
  self->profile = at<int64_t>(rest, kLaunchBytes + table_bytes(layout));
  self->device = options.device;
  int status = find_weights(weights, options, *self);
  self->weight_bytes = static_cast<Index>(weights.bytes);
  self->move_in = move_in;
  if (status == kOk && *self->device_code().has_kernels) status = move_in(*self);
  if (status != kOk) {
    if (self->error[0] == '\0') self->append(status_text(status));
    memcpy(creation_error, self->error, sizeof creation_error);
    destroy(self);
    return status;
  }
  *model = reinterpret_cast<Model*>(self);
  return kOk;
}

}  // namespace
}  // namespace ingot_runtime
