// What stands behind a CUDA library's C functions: making and destroying an instance, and calling a graph on it.
#pragma once

#include "../library/entries.h"
#include "../library/weights.h"
#include "instance.h"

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

// Runs `work` with the instance's GPU as the thread's. Even if that fails, memory can be freed.
template <typename Work>
inline void on_own_device(Instance& self, Work work) {
  int callers = self.device;
  self.note(cudaGetDevice(&callers));
  self.note(cudaSetDevice(self.device));
  work();
  self.return_to(callers);
}

constexpr uint64_t tiles_of(const Instance*) { return ~uint64_t{0}; }

inline void destroy(Instance* self) {
  if (self == nullptr) return;
  if (self->own_stream != nullptr) {
    on_own_device(*self, [&] {
      self->wait_for_replays();
      if (self->has_pending) self->note(cudaStreamWaitEvent(self->own_stream, self->done, 0));
      self->note(cudaStreamSynchronize(self->own_stream));
      self->launches->forget_all();
      self->note(cudaFree(self->arena));
      self->note(cudaFree(self->device_memory));
      if (self->done != nullptr) self->note(cudaEventDestroy(self->done));
      self->note(cudaStreamDestroy(self->own_stream));
    });
  }
  deallocate(self->fetched);
  deallocate(self->allocation);
}

// Loading every kernel now finds a GPU that the library was not built for, and spares the first call the wait.
inline void load_functions(Instance& self) {
  for (int i = 0; i < self.layout->device_functions && self.trouble == cudaSuccess; ++i) {
    cudaFuncAttributes attributes;
    self.functions[i] = self.device_code().function(i);
    // Where NVRTC's image did not load, the thread's last error says why.
    self.note(self.functions[i] != nullptr ? cudaFuncGetAttributes(&attributes, self.functions[i])
                                           : cudaGetLastError());
    if (self.functions[i] == nullptr) self.note(cudaErrorInvalidDeviceFunction);
  }
}

// `self.weights` goes from the host's copy to the device's.
inline int move_in(Instance& self, Index weight_bytes) {
  int devices = 0;
  if (self.note(cudaGetDeviceCount(&devices)) && !within(self.device, devices))
    return self.fail(kNoDevice, "there is no GPU ", Index{self.device}, ": this machine has ", Index{devices});
  INGOT_TRY(self.status());
  const Index state_bytes = aligned(sizeof(State)), before_weights = state_bytes + self.layout->variable_bytes;
  on_own_device(self, [&] {
    load_functions(self);
    if (self.trouble != cudaSuccess || !self.note(cudaStreamCreateWithFlags(&self.own_stream, cudaStreamNonBlocking)) ||
        !self.note(cudaEventCreateWithFlags(&self.done, cudaEventDisableTiming)))
      return;
    self.device_bytes = before_weights + weight_bytes;
    self.device_memory = self.allocate_on_device(self.device_bytes);
  });
  INGOT_TRY(self.status());
  const char* const on_host = self.weights;
  self.state = at<State>(self.device_memory, 0);
  self.variables = self.device_memory + state_bytes;
  self.weights = self.device_memory + before_weights;
  INGOT_TRY(self.perform([&] {
    self.move(self.device_memory + before_weights, on_host, weight_bytes, cudaMemcpyHostToDevice);
    return self.grow_arena(larger(self.layout->arena_bytes, kAlignment));
  }));
  return self.reset(/*all=*/true);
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
  if (status == kOk) status = move_in(*self, static_cast<Index>(weights.bytes));
  release_weights(*self);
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
