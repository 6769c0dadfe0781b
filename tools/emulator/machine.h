// The state of the emulated CUDA runtime, and the frame in which each of its calls runs.
#pragma once

#include <ingot_emulator_control.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "tools/emulator/failure.h"
#include "tools/emulator/settings.h"

namespace ingot_emulator {

// A kernel, a copy or a wait. If it throws a Failure, its device has failed for good.
using Work = std::function<void()>;

struct Graph {
  struct Node {
    Work work;
    std::set<std::size_t> dependencies;  // All are earlier nodes.
    int device;
    cudaEvent_t records = nullptr;  // Each launch of the graph records it.
  };

  std::vector<Node> nodes;
  std::map<cudaGraphNode_t, std::size_t> node_by_handle;
};

struct Stream;

struct Capture {
  const Stream* origin;
  cudaStreamCaptureMode mode;
  std::thread::id thread;
  Graph graph;
  bool invalidated = false, ended = false;
};

// A point in a capture: the nodes that whatever comes next must follow.
struct CapturePoint {
  std::shared_ptr<Capture> capture;  // Null outside one.
  std::set<std::size_t> nodes;
};

struct Stream {
  int device;
  bool blocking;  // Whether it and the default stream wait for each other.
  std::deque<Work> queue;
  std::uint64_t submitted = 0, finished = 0;
  long long last_call = 0;  // That submitted to it.
  CapturePoint captured;
};

// A point in a stream: after so much of its work.
struct Mark {
  std::shared_ptr<Stream> stream;  // If null, there is nothing to wait for.
  std::uint64_t position = 0;
};

struct Event {
  int device;
  Mark mark;
  CapturePoint captured;
};

struct Executable {
  int device;
  cudaGraph_t source;
  std::shared_ptr<Graph> graph;  // Launches that are queued keep the one that they were made with.
  Mark last_launch;
};

struct Device {
  // The default stream is first. One that has been destroyed stays until its work is done.
  std::vector<std::shared_ptr<Stream>> streams;
  std::optional<Failure> fault;
};

// Handles are numbers that are never used twice, so a destroyed one stays invalid.
void* new_handle();

template <typename Handle, typename Object>
struct Handles {
  const char* kind;
  std::map<Handle, Object> live;

  Handle add(Object object) { return live.emplace(static_cast<Handle>(new_handle()), std::move(object)).first->first; }

  Object& at(Handle handle) {
    const auto found = live.find(handle);
    if (found == live.end()) fail(cudaErrorInvalidResourceHandle, "the %s was destroyed, or never created", kind);
    return found->second;
  }

  void remove(Handle handle) {
    at(handle);
    live.erase(handle);
  }
};

struct Machine {
  Settings settings;
  std::optional<Failure> unusable;  // What every call returns, if there is no device to use.
  std::vector<Device> devices;
  Handles<cudaStream_t, std::shared_ptr<Stream>> streams{"stream"};
  Handles<cudaEvent_t, Event> events{"event"};
  Handles<cudaGraph_t, Graph> graphs{"graph"};
  Handles<cudaGraphExec_t, Executable> executables{"executable graph"};
  ingot_emulator_counters counters = {};
  long long failing_call = 0;
  cudaError_t failing_error = cudaSuccess;
};

// These three may be used only within runtime_call.
Machine& machine();
int current_device();
void require_current(int device, const char* kind);

// What a call does on a device that has failed.
enum class AfterFault : std::uint8_t {
  refuse,
  release,  // It frees or destroys all the same, and then returns the fault.
  ignore
};

// Runs the body of the runtime function `symbol`, alone, and turns what it throws into this thread's last error.
cudaError_t runtime_call(const char* symbol, const std::function<void()>& body,
                         AfterFault after_fault = AfterFault::refuse);

}  // namespace ingot_emulator
