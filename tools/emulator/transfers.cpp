// The runtime's calls that allocate, copy and fill memory. All host memory is pageable.
#include <algorithm>
#include <cstring>

#include "tools/emulator/capture.h"
#include "tools/emulator/memory.h"
#include "tools/emulator/streams.h"

using namespace ingot_emulator;

namespace {

// One end of a copy. Device memory is looked up again when the copy runs, as a graph may outlive it.
struct Range {
  const void* pointer;
  size_t bytes;
  const char* what;
  int device = current_device();

  bool on_device() const { return is_device_pointer(pointer); }

  char* memory() const {
    return on_device() ? resolve(device, pointer, bytes, what) : static_cast<char*>(const_cast<void*>(pointer));
  }

  void check(bool expected_on_device) const {
    if (pointer == nullptr) fail(cudaErrorInvalidValue, "%s is null", what);
    if (on_device() != expected_on_device) {
      fail(cudaErrorInvalidValue, "%s is in %s memory, and should be in %s memory", what,
           on_device() ? "device" : "host", on_device() ? "host" : "device");
    }
    memory();
  }
};

void check_copy(const Range& to, const Range& from, cudaMemcpyKind kind) {
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) fail(cudaErrorInvalidMemcpyDirection, "the kind is unknown");
  const bool infer = kind == cudaMemcpyDefault;
  to.check(infer ? to.on_device() : kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice);
  from.check(infer ? from.on_device() : kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
  const uint64_t first = address_of(to.pointer), second = address_of(from.pointer);
  if (std::max(first, second) - std::min(first, second) < to.bytes) {
    fail(cudaErrorInvalidValue, "the source and the destination overlap");
  }
}

void copy_on_stream(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind, cudaStream_t handle) {
  const std::shared_ptr<Stream> stream = stream_of(handle);
  if (bytes == 0) return;
  const Range to = {destination, bytes, "the destination"}, from = {source, bytes, "the source"};
  check_copy(to, from, kind);
  const bool uploads = to.on_device() && !from.on_device(), captured = stream->captured.capture != nullptr;
  if (uploads && !captured) {
    // The caller may change the source as soon as the call returns.
    submit(stream, [to, staged = std::vector<char>(from.memory(), from.memory() + bytes)] {
      std::memcpy(to.memory(), staged.data(), staged.size());
    });
    machine().counters.bytes_to_device += bytes;
    return;
  }
  const Mark done = submit(stream, [to, from, uploads] {
    std::memcpy(to.memory(), from.memory(), to.bytes);
    if (uploads) machine().counters.bytes_to_device += to.bytes;
  });
  if (!to.on_device()) run_until(done);
}

void fill_on_stream(void* destination, int value, size_t bytes, cudaStream_t handle) {
  const std::shared_ptr<Stream> stream = stream_of(handle);
  if (bytes == 0) return;
  const Range to = {destination, bytes, "the destination"};
  to.check(true);
  submit(stream, [to, value] { std::memset(to.memory(), value, to.bytes); });
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return runtime_call(__func__, [&] {
    required(pointer, "the result") = nullptr;
    forbid_during_capture();
    if (bytes != 0) *pointer = allocate(current_device(), bytes, machine().settings.memory_bytes);
  });
}

cudaError_t cudaFree(void* pointer) {
  const auto free_when_idle = [&] {
    if (pointer == nullptr) return;
    forbid_during_capture();
    check_can_release(current_device(), pointer);
    run_current_device();
    release(pointer);
  };
  return runtime_call(__func__, free_when_idle, AfterFault::release);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return runtime_call(__func__, [&] {
    forbid_during_capture();
    if (!is_device_pointer(from)) run_until(submit(stream_of(nullptr), [] {}));
    copy_on_stream(to, from, bytes, kind, nullptr);
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return runtime_call(__func__, [&] { copy_on_stream(to, from, bytes, kind, stream); });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return runtime_call(__func__, [&] { fill_on_stream(to, value, bytes, nullptr); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return runtime_call(__func__, [&] { fill_on_stream(to, value, bytes, stream); });
}
