#include "tools/emulator/streams.h"

#include <algorithm>

#include "tools/emulator/capture.h"

namespace ingot_emulator {
namespace {

Mark end_of(const std::shared_ptr<Stream>& stream) { return {stream, stream->submitted}; }

void enqueue(Stream& stream, Work work) {
  stream.queue.push_back(std::move(work));
  ++stream.submitted;
  stream.last_call = machine().counters.calls;
}

void enqueue_wait(Stream& waiting, const std::shared_ptr<Stream>& other) {
  if (!other->queue.empty()) enqueue(waiting, [mark = end_of(other)] { run_until(mark); });
}

void create_stream(cudaStream_t* handle, unsigned flags) {
  if (flags > cudaStreamNonBlocking) fail(cudaErrorInvalidValue, "the flags 0x%x are unknown", flags);
  cudaStream_t& result = required(handle, "the stream");
  auto& streams = machine().devices[current_device()].streams;
  // Those that no handle or mark names any more.
  streams.erase(std::remove_if(streams.begin() + 1, streams.end(),
                               [](const auto& stream) { return stream.use_count() == 1 && stream->queue.empty(); }),
                streams.end());
  streams.push_back(std::make_shared<Stream>(Stream{.device = current_device(), .blocking = flags == 0}));
  result = machine().streams.add(streams.back());
}

void create_event(cudaEvent_t* handle, unsigned flags) {
  if ((flags & ~cudaEventDisableTiming) != 0) fail(cudaErrorInvalidValue, "the flags 0x%x are unknown", flags);
  cudaEvent_t& result = required(handle, "the event");
  result = machine().events.add({.device = current_device()});
}

void record_event(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  const std::shared_ptr<Stream> found = stream_of(stream);
  Event& recorded = machine().events.at(event);
  require_current(recorded.device, "event");
  if (flags > cudaEventRecordExternal) fail(cudaErrorInvalidValue, "the flags 0x%x are unknown", flags);
  if (flags == cudaEventRecordExternal) {
    if (!found->captured.capture) fail(cudaErrorIllegalState, "only a capture takes an external event");
    add_captured_node(*found, [] {});
    found->captured.capture->graph.nodes.back().records = event;
    return;
  }
  recorded.mark = found->captured.capture ? Mark() : submit(found, [] {});
  recorded.captured = found->captured;
}

}  // namespace

std::shared_ptr<Stream> stream_of(cudaStream_t handle) {
  if (handle == nullptr) return machine().devices[current_device()].streams.front();
  const std::shared_ptr<Stream>& stream = machine().streams.at(handle);
  require_current(stream->device, "stream");
  return stream;
}

Mark submit(const std::shared_ptr<Stream>& stream, Work work) {
  if (stream->captured.capture) {
    add_captured_node(*stream, std::move(work));
    return {};
  }
  const auto& streams = machine().devices[stream->device].streams;
  if (stream == streams.front()) {
    forbid_default_stream_in_capture();
    for (const auto& other : streams) {
      if (other != stream && other->blocking) enqueue_wait(*stream, other);
    }
  } else if (stream->blocking) {
    enqueue_wait(*stream, streams.front());
  }
  enqueue(*stream, std::move(work));
  return end_of(stream);
}

void run_until(const Mark& mark) {
  if (!mark.stream) return;
  Stream& stream = *mark.stream;
  std::optional<Failure>& fault = machine().devices[stream.device].fault;
  for (; stream.finished < mark.position; ++stream.finished) {
    try {
      if (!fault) stream.queue.front()();
    } catch (const Failure& failure) {
      if (!fault) fault = failure;
    }
    stream.queue.pop_front();
  }
}

void run_current_device() {
  // The stream that was last given work goes first, which is the order that a missing wait least expects.
  auto streams = machine().devices[current_device()].streams;
  std::ranges::sort(streams, std::greater(), [](const auto& stream) { return stream->last_call; });
  for (const auto& stream : streams) run_until(end_of(stream));
}

}  // namespace ingot_emulator

using namespace ingot_emulator;

cudaError_t cudaDeviceSynchronize() {
  return runtime_call(__func__, [] {
    for (const auto& stream : machine().devices[current_device()].streams) forbid_if_capturing(*stream);
    forbid_during_capture();
    run_current_device();
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return runtime_call(__func__, [&] { create_stream(stream, cudaStreamDefault); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return runtime_call(__func__, [&] { create_stream(stream, flags); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto destroy = [&] {
    forbid_if_capturing(*stream_of(stream));
    machine().streams.remove(stream);
  };
  return runtime_call(__func__, destroy, AfterFault::release);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    const std::shared_ptr<Stream> found = stream_of(stream);
    forbid_if_capturing(*found);
    forbid_during_capture();
    run_until(stream == nullptr ? submit(found, [] {}) : end_of(found));
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return runtime_call(__func__, [&] {
    if (flags != 0) fail(cudaErrorInvalidValue, "the flags 0x%x are unknown", flags);
    const std::shared_ptr<Stream> waiting = stream_of(stream);
    const Event& awaited = machine().events.at(event);
    if (waiting->captured.capture || awaited.captured.capture) {
      wait_in_capture(*waiting, awaited);
    } else {
      submit(waiting, [mark = awaited.mark] { run_until(mark); });
    }
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return runtime_call(__func__, [&] { create_event(event, cudaEventDefault); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return runtime_call(__func__, [&] { create_event(event, flags); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return runtime_call(__func__, [&] { record_event(event, stream, cudaEventRecordDefault); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return runtime_call(__func__, [&] { record_event(event, stream, flags); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return runtime_call(__func__, [&] {
    const Event& awaited = machine().events.at(event);
    if (awaited.captured.capture) {
      awaited.captured.capture->invalidated = true;
      fail(cudaErrorCapturedEvent, "the event was last recorded in a capture");
    }
    forbid_during_capture();
    run_until(awaited.mark);
    if (const auto& fault = machine().devices[awaited.device].fault) throw Failure(*fault);
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return runtime_call(__func__, [&] { machine().events.remove(event); }, AfterFault::release);
}
