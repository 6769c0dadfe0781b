// An instance of a model on a GPU. Its weights, variables and arena are in device memory, and this is what generated
// host code calls to launch kernels and to move values between the two.
#pragma once

#include "../os/clock.h"
#include "../os/memory.h"
#include "launches.h"

// Leaves the function with the status, unless that is success.
#define INGOT_TRY(...) \
  if (const int failure = (__VA_ARGS__)) return failure

namespace ingot_runtime {
namespace {

// A place in the host code whose kernel can fail. The first of a library's stands for none.
struct FaultSite {
  Status status;
  const char* message;
};

struct DeviceCode : Code {
  const void* (*function)(int index);  // The first two are those of faults.h.
  const FaultSite* sites;
  const volatile bool* has_kernels;  // False until the program's constructors have registered them with CUDA.
};

inline bool means_no_device(cudaError_t error) {
  switch (error) {
    case cudaErrorStubLibrary:
    case cudaErrorInsufficientDriver:
    case cudaErrorDevicesUnavailable:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorNoDevice:
    case cudaErrorInvalidDevice:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorSystemNotReady:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return true;
    default:
      return false;
  }
}

struct Instance : Core {
  int device;
  cudaStream_t own_stream;
  cudaStream_t stream;   // That of the call in progress.
  bool on_device;        // Its tensors are in device memory.
  bool is_captured;      // The caller is recording its stream in a graph.
  bool was_captured;     // It has done so at some time, and may replay that graph without the instance knowing.
  cudaEvent_t replayed;  // Each replay of such a graph records it.
  cudaEvent_t done;      // The end of the latest asynchronous call.
  bool has_pending;      // Nobody has waited for that yet.
  bool may_have_failed;  // A kernel that can fail has been launched since the host last looked.
  cudaError_t trouble;   // The first error in this call.
  char* device_memory;   // The state, then the variables and the weights.
  Index device_bytes;
  State* state;
  const void** functions;
  Launches* launches;
  void* fetched;  // The latest value that the host has read.
  Index fetched_bytes;
  Index weight_bytes;
  int (*move_in)(Instance&);  // What the first call must do, if the instance was made before there were kernels.

  const DeviceCode& device_code() const { return static_cast<const DeviceCode&>(*code); }
  static int thread_count() { return 1; }
  Index memory_in_use() const { return fixed_bytes + fetched_bytes; }

  // Each step of a call notes its error and goes on, and the next one that gives a status reports it.
  bool note(cudaError_t result) {
    if (result == cudaSuccess) return true;
    cudaGetLastError();  // Otherwise the host program would take it for its own.
    if (trouble == cudaSuccess) trouble = result;
    return false;
  }

  // Runs `work` with the instance's GPU as the thread's, and in the relaxed mode of capture. In any other, allocating
  // or waiting is an error while some thread captures a stream, and spoils that capture.
  template <typename Work>
  void on_own_device(Work work) {
    int callers_device = device;
    if (note(cudaGetDevice(&callers_device)) && callers_device != device) note(cudaSetDevice(device));
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    const bool is_relaxed = note(cudaThreadExchangeStreamCaptureMode(&mode));
    work();
    if (is_relaxed) note(cudaThreadExchangeStreamCaptureMode(&mode));
    // A thread that has never chosen a GPU reports the first, which may be full or another process's own. That is no
    // reason for work on this one to fail.
    if (callers_device != device && cudaSetDevice(callers_device) != cudaSuccess) cudaGetLastError();
  }

  void follow_earlier_calls() {
    if (has_pending) note(cudaStreamWaitEvent(stream, done, 0));
    if (was_captured) note(cudaStreamWaitEvent(stream, replayed, 0));
  }

  int status() {
    if (trouble == cudaSuccess) return kOk;
    return fail(means_no_device(trouble)               ? kNoDevice
                : trouble == cudaErrorMemoryAllocation ? kOutOfMemory
                                                       : kDeviceError,
                "CUDA: ", cudaGetErrorString(trouble));
  }

  void flush() {
    was_captured = was_captured || (is_captured && trouble == cudaSuccess && !launches->is_empty());
    if (trouble == cudaSuccess) note(launches->send(stream, !is_captured));
    launches->clear();
  }

  template <typename... Arguments>
  void launch(int function, Index blocks, Arguments... arguments) {
    if (blocks <= 0) return;
    if (!launches->has_room_for(sizeof...(arguments))) flush();
    launches->add(functions[function], blocks, arguments...);
  }

  // As an argument of a kernel that can fail.
  Index site(Index number) {
    may_have_failed = true;
    return number;
  }

  void copy(void* to, const void* from, Index bytes, bool to_variable) {
    if (to != from) launch(0, ceil_quotient(bytes, 16 * kBlockThreads), to_variable ? state : nullptr, bytes, from, to);
  }

  void check(const uint8_t* condition, Index number) { launch(1, 1, state, site(number), condition); }

  void move(void* to, const void* from, Index bytes, cudaMemcpyKind kind) {
    flush();
    if (bytes > 0 && trouble == cudaSuccess) note(cudaMemcpyAsync(to, from, static_cast<size_t>(bytes), kind, stream));
  }

  // Where kernels find an input and put an output. They read 16 bytes at once, so a tensor of the caller's that is not
  // aligned to that goes through `room` in the arena, as one on the host does.
  bool serves_in_place(const void* tensor) const { return on_device && word_of(tensor) % kWidestLoad == 0; }
  const void* receive(const void* input, char* room, Index bytes) {
    if (serves_in_place(input)) return input;
    on_device ? copy(room, input, bytes, false) : move(room, input, bytes, cudaMemcpyHostToDevice);
    return room;
  }
  void* destination(void* output, char* room, bool is_needed) const {
    return serves_in_place(output) && !is_needed ? output : room;
  }

  void deliver(void* output, const void* result, Index bytes) {
    if (on_device) return copy(output, result, bytes, false);
    move(output, result, bytes, cudaMemcpyDeviceToHost);
  }

  // Waits for all that has been launched, and reports its first failure.
  int wait() {
    if (is_captured) return fail(kBadArgument, "this call must wait for the GPU, so its stream cannot be captured");
    int fault = 0;
    move(&fault, &state->fault, may_have_failed ? sizeof fault : 0, cudaMemcpyDeviceToHost);
    if (note(cudaStreamSynchronize(stream))) has_pending = false;
    if (fault != 0) note(cudaMemsetAsync(&state->fault, 0, sizeof fault, stream)), note(cudaStreamSynchronize(stream));
    INGOT_TRY(status());
    may_have_failed = was_captured;
    return fault == 0 ? kOk : fail(device_code().sites[fault].status, device_code().sites[fault].message);
  }

  // Copies a value to `fetched`.
  int fetch(const void* value, Index bytes) {
    if (bytes > fetched_bytes) {
      deallocate(fetched);
      fetched = allocate(static_cast<size_t>(bytes));
      fetched_bytes = fetched != nullptr ? bytes : 0;
      if (fetched == nullptr) return fail(kOutOfMemory, "could not allocate ", bytes, " bytes");
    }
    if (!is_captured) move(fetched, value, bytes, cudaMemcpyDeviceToHost);
    return wait();
  }

  int all_reduce(void* data, Index count, const char* dtype, const char* message) {
    if (all_reduce_hook == nullptr || count == 0) return kOk;
    flush();
    was_captured = was_captured || is_captured;
    // What follows a failure is garbage, which the other processes must not learn from.
    INGOT_TRY(may_have_failed && !is_captured ? wait() : status());
    return call_all_reduce_hook(data, count, dtype, stream, message);
  }

  char* allocate_on_device(Index bytes) {
    void* memory = nullptr;
    return note(cudaMalloc(&memory, static_cast<size_t>(bytes))) ? static_cast<char*>(memory) : nullptr;
  }

  int grow_arena(Index bytes) {
    if (bytes <= arena_bytes) return kOk;
    if (was_captured || is_captured)
      return fail(kOutOfMemory, "the arena cannot grow once a call is captured: reserve these sizes first");
    INGOT_TRY(status());
    char* const grown = allocate_on_device(bytes);
    if (trouble == cudaErrorMemoryAllocation)
      return fail(kOutOfMemory, "could not allocate ", bytes, " bytes on the GPU");
    INGOT_TRY(status());
    // The stream has been made to wait for every earlier call.
    if (arena != nullptr) note(cudaStreamSynchronize(stream)), note(cudaFree(arena));
    arena = grown;
    arena_bytes = bytes;
    return status();
  }

  // Runs `work`, which gives a status, on the instance's GPU and after all its earlier calls. With `callers_stream`,
  // it does not wait for the GPU to finish.
  template <typename Work>
  int perform(Work work, const cudaStream_t* callers_stream = nullptr) {
    trouble = cudaSuccess;
    if (move_in != nullptr) INGOT_TRY(move_in(*this));
    int result = kOk;
    on_own_device([&] {
      if (trouble == cudaSuccess && begin_call(callers_stream)) result = end_call(work());
    });
    return result != kOk ? result : status();
  }

  // False if the stream cannot be used. Any work on the NULL stream would spoil the capture of a blocking stream.
  bool begin_call(const cudaStream_t* callers_stream) {
    on_device = callers_stream != nullptr;
    stream = on_device ? *callers_stream : own_stream;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (on_device && !note(cudaStreamIsCapturing(stream, &capture))) return false;
    is_captured = capture != cudaStreamCaptureStatusNone;
    if (!is_captured) follow_earlier_calls();
    return true;
  }

  int end_call(int result) {
    if (is_captured && result != kOk) launches->clear();  // The caller's graph gets no part of a call that is refused.
    flush();
    if (is_captured) {
      if (was_captured && result == kOk) note(cudaEventRecordWithFlags(replayed, stream, cudaEventRecordExternal));
    } else if (on_device) {
      has_pending = note(cudaEventRecord(done, stream)) || has_pending;
    } else if (result == kOk || trouble == cudaSuccess) {
      // A failure on the GPU comes before one that the host has met further on.
      if (const int earlier = wait()) return earlier;
    }
    return result;
  }

  int reserve(Index bytes) {
    return bytes <= arena_bytes ? kOk : perform([&] { return grow_arena(bytes); });
  }

  int reset(bool all) {
    return perform([&] {
      // What has failed before no longer matters.
      note(cudaMemsetAsync(state, 0, sizeof *state, stream));
      for (const VariableSlot* slot = layout->variables; slot != layout->variables + layout->variable_count; ++slot) {
        if (slot->is_kept && !all) continue;
        if (slot->initial >= 0) {
          move(variables + slot->offset, weights + slot->initial, slot->bytes, cudaMemcpyDeviceToDevice);
        } else if (slot->bytes > 0) {
          note(cudaMemsetAsync(variables + slot->offset, 0, static_cast<size_t>(slot->bytes), stream));
        }
      }
      return status();
    });
  }

  // Copies a variable out to `out`, or else in from `in`.
  int transfer(const char* name, void* out, const void* in, size_t bytes) {
    const VariableSlot* slot = find_variable(name, out != nullptr || in != nullptr, bytes);
    if (slot == nullptr) return kBadArgument;
    return perform([&] {
      char* value = variables + slot->offset;
      move(out != nullptr ? out : value, out != nullptr ? value : in, slot->bytes,
           out != nullptr ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice);
      return status();
    });
  }

#ifdef INGOT_PROFILE
  int64_t clock() {
    flush();
    note(cudaStreamSynchronize(stream));
    return nanoseconds();
  }
#endif
};

#define INGOT_DECLARE_DEVICE_CODE(name) \
  extern "C" __attribute__((visibility("hidden"))) const ingot_runtime::DeviceCode name

}  // namespace
}  // namespace ingot_runtime
