#include "tools/emulator/machine.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "tools/emulator/memory.h"

namespace ingot_emulator {
namespace {

// Nothing here has a destructor that runs, since a static destructor that runs earlier may yet call the runtime.
std::mutex turn;
Machine* instance = nullptr;
bool has_shut_down = false;

thread_local int chosen_device = 0;
thread_local cudaError_t last_error = cudaSuccess;
thread_local const char* details[cudaErrorUnknown + 1];

// The text of an error must outlive any later call.
const char* keep(const std::string& text) {
  static auto& texts = *new std::set<std::string>;
  return texts.insert(text).first->c_str();
}

bool is_known(cudaError_t error) { return static_cast<unsigned>(error) < std::size(details); }

cudaError_t report(const Failure& failure) {
  if (is_known(failure.error)) details[failure.error] = keep(failure.detail);
  return last_error = failure.error;
}

Machine* start_machine() {
  [[maybe_unused]] static const int handler = std::atexit([] { has_shut_down = true; });
  auto* started = new Machine;
  try {
    started->settings = read_settings();
    if (started->settings.devices == 0) fail(cudaErrorNoDevice, "there is no device, as INGOT_EMULATOR_DEVICES is 0");
  } catch (const Failure& failure) {
    started->unusable = failure;
  }
  for (int device = 0; device < started->settings.devices; ++device) {
    started->devices.push_back({{std::make_shared<Stream>(Stream{.device = device, .blocking = true})}});
  }
  return started;
}

const std::optional<Failure>& current_fault() { return machine().devices[current_device()].fault; }

}  // namespace

void* new_handle() {
  static std::uintptr_t last = 0x100;
  return reinterpret_cast<void*>(++last);
}

Machine& machine() {
  if (instance == nullptr) instance = start_machine();
  return *instance;
}

// A reset may have taken away the device that another thread chose.
int current_device() { return chosen_device < machine().settings.devices ? chosen_device : 0; }

void require_current(int device, const char* kind) {
  if (device != current_device()) {
    fail(cudaErrorInvalidResourceHandle, "the %s belongs to device %d, but device %d is current", kind, device,
         current_device());
  }
}

cudaError_t runtime_call(const char* symbol, const std::function<void()>& body, AfterFault after_fault) {
  const std::scoped_lock lock(turn);
  if (has_shut_down) {
    std::fprintf(stderr, "%s was called after CUDA had shut down, which is undefined\n", symbol);
    std::abort();
  }
  const bool must_fail = ++machine().counters.calls == machine().failing_call;
  if (machine().unusable) return report(*machine().unusable);

  std::optional<Failure> failure;
  try {
    const bool refused = must_fail || (after_fault == AfterFault::refuse && current_fault());
    if (!refused || after_fault == AfterFault::release) body();
  } catch (const Failure& thrown) {
    failure = thrown;
  } catch (const std::bad_alloc&) {
    failure = {cudaErrorMemoryAllocation, "out of memory on the host"};
  }
  if (after_fault != AfterFault::ignore && current_fault()) return report(*current_fault());
  if (must_fail) failure = {machine().failing_error, "it failed as ingot_emulator_fail_call asked"};
  if (!failure) return cudaSuccess;
  const std::string name = symbol + std::string_view("ingot_emulator_").size();
  return report({failure->error, name + ": " + failure->detail});
}

}  // namespace ingot_emulator

using namespace ingot_emulator;

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaSuccess) return "no error";
  if (is_known(error) && details[error] != nullptr) return details[error];
  const std::scoped_lock lock(turn);
  return keep("CUDA error " + std::to_string(error));
}

cudaError_t cudaGetLastError() {
  const std::scoped_lock lock(turn);
  if (machine().unusable) return report(*machine().unusable);
  if (current_fault()) return report(*current_fault());
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;
  return runtime_call(__func__, [&] { required(count, "the count") = machine().settings.devices; }, AfterFault::ignore);
}

cudaError_t cudaGetDevice(int* device) {
  return runtime_call(__func__, [&] { required(device, "the device") = current_device(); }, AfterFault::ignore);
}

cudaError_t cudaSetDevice(int device) {
  const auto choose = [&] {
    const int count = machine().settings.devices;
    if (device < 0 || device >= count) fail(cudaErrorInvalidDevice, "there is no device %d among %d", device, count);
    chosen_device = device;
  };
  return runtime_call(__func__, choose, AfterFault::ignore);
}

ingot_emulator_counters ingot_emulator_read_counters() {
  const std::scoped_lock lock(turn);
  const Machine& state = machine();
  ingot_emulator_counters counters = state.counters;
  counters.live_allocations = memory_in_use().allocations;
  counters.live_bytes = memory_in_use().bytes;
  counters.live_handles =
      state.streams.live.size() + state.events.live.size() + state.graphs.live.size() + state.executables.live.size();
  return counters;
}

void ingot_emulator_fail_call(long long nth, cudaError_t error) {
  const std::scoped_lock lock(turn);
  machine().failing_call = machine().counters.calls + nth;
  machine().failing_error = error;
}

void ingot_emulator_reset() {
  const std::scoped_lock lock(turn);
  // Streams that wait for each other keep each other alive.
  for (const Device& device : machine().devices) {
    for (const auto& stream : device.streams) stream->queue.clear();
  }
  delete instance;
  instance = nullptr;
  release_everything();
  chosen_device = 0;
  last_error = cudaSuccess;
}
