// Moving an instance onto its GPU, and off it again. An instance at namespace scope may be made before CUDA knows the
// library's kernels, and destroyed after CUDA has shut down, when any call to it is undefined.
#pragma once

#include <stdlib.h>

#include "../library/weights.h"
#include "instance.h"

namespace ingot_runtime {
namespace {

bool watches_exit, is_unloading, has_exited;

// dlclose runs this before the handlers of atexit, and exit runs it after them. Only exit takes CUDA away.
__attribute__((destructor)) void note_unloading() { is_unloading = true; }

// To be called once CUDA has started, so that this handler runs before CUDA's own.
inline void watch_exit() {
  if (!__atomic_exchange_n(&watches_exit, true, __ATOMIC_RELAXED)) atexit([] { has_exited = !is_unloading; });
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

// Frees all that the instance has on its GPU.
inline void vacate(Instance& self) {
  if (self.own_stream == nullptr) return;
  self.on_own_device([&] {
    self.stream = self.own_stream;
    self.follow_earlier_calls();
    self.note(cudaStreamSynchronize(self.own_stream));
    self.launches->forget_all();
    self.note(cudaFree(self.arena));
    self.note(cudaFree(self.device_memory));
    if (self.done != nullptr) self.note(cudaEventDestroy(self.done));
    if (self.replayed != nullptr) self.note(cudaEventDestroy(self.replayed));
    self.note(cudaStreamDestroy(self.own_stream));
  });
  self.own_stream = nullptr;
  self.done = self.replayed = nullptr;
  self.arena = self.device_memory = nullptr;
  self.arena_bytes = self.device_bytes = 0;
}

inline int furnish(Instance& self, const char* weights_on_host) {
  const Index state_bytes = aligned(sizeof(State)), before_weights = state_bytes + self.layout->variable_bytes;
  self.on_own_device([&] {
    load_functions(self);
    if (self.trouble != cudaSuccess || !self.note(cudaStreamCreateWithFlags(&self.own_stream, cudaStreamNonBlocking)) ||
        !self.note(cudaEventCreateWithFlags(&self.done, cudaEventDisableTiming)) ||
        !self.note(cudaEventCreateWithFlags(&self.replayed, cudaEventDisableTiming)))
      return;
    self.device_bytes = before_weights + self.weight_bytes;
    self.device_memory = self.allocate_on_device(self.device_bytes);
  });
  watch_exit();
  INGOT_TRY(self.status());
  self.state = at<State>(self.device_memory, 0);
  self.variables = self.device_memory + state_bytes;
  self.weights = self.device_memory + before_weights;
  INGOT_TRY(self.perform([&] {
    self.move(self.device_memory + before_weights, weights_on_host, self.weight_bytes, cudaMemcpyHostToDevice);
    return self.grow_arena(larger(self.layout->arena_bytes, kAlignment));
  }));
  return self.reset(/*all=*/true);
}

// `self.weights` goes from the host's copy to the device's. After a failure, the next call tries again.
inline int move_in(Instance& self) {
  if (!*self.device_code().has_kernels)
    return self.fail(kDeviceError, "CUDA does not know the kernels yet: make this call once main has started");
  int devices = 0;
  if (self.note(cudaGetDeviceCount(&devices)) && !within(self.device, devices))
    return self.fail(kNoDevice, "there is no GPU ", Index{self.device}, ": this machine has ", Index{devices});
  INGOT_TRY(self.status());
  const char* const on_host = self.weights;
  self.move_in = nullptr;
  const int status = furnish(self, on_host);
  if (status == kOk) {
    release_weights(self);
  } else {
    vacate(self);
    self.weights = on_host;
    self.move_in = move_in;
  }
  return status;
}

inline void move_out(Instance& self) {
  if (self.move_in != nullptr) release_weights(self);
  if (!has_exited) vacate(self);
}

}  // namespace
}  // namespace ingot_runtime
