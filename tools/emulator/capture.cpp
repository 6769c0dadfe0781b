#include "tools/emulator/capture.h"

#include "tools/emulator/streams.h"

namespace ingot_emulator {
namespace {

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

[[noreturn]] void invalidate(Capture& capture, cudaError_t error, const char* detail) {
  capture.invalidated = true;
  fail(error, "%s", detail);
}

void require_valid(const Capture& capture) {
  if (capture.invalidated) fail(cudaErrorStreamCaptureInvalidated, "an earlier error invalidated the capture");
}

Capture* capture_blocking_default_stream() {
  for (const auto& stream : machine().devices[current_device()].streams) {
    if (stream->blocking && stream->captured.capture) return stream->captured.capture.get();
  }
  return nullptr;
}

constexpr const char* kImplicitWait = "the default stream would wait for a stream that is being captured";

bool follows_every_node(const CapturePoint& point) {
  const std::vector<Graph::Node>& nodes = point.capture->graph.nodes;
  std::set<std::size_t> followed = point.nodes;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    if (!followed.contains(i)) return false;
    followed.insert(nodes[i].dependencies.begin(), nodes[i].dependencies.end());
  }
  return true;
}

}  // namespace

void add_captured_node(Stream& stream, Work work) {
  require_valid(*stream.captured.capture);
  std::vector<Graph::Node>& nodes = stream.captured.capture->graph.nodes;
  nodes.push_back({std::move(work), stream.captured.nodes, stream.device});
  stream.captured.nodes = {nodes.size() - 1};
}

void wait_in_capture(Stream& stream, const Event& event) {
  const std::shared_ptr<Capture>& awaited = event.captured.capture;
  std::shared_ptr<Capture>& own = stream.captured.capture;
  if (!awaited && !event.mark.stream) return;  // It has never been recorded.
  if (!awaited) invalidate(*own, cudaErrorStreamCaptureIsolation, "the event was recorded outside the capture");
  if (awaited->ended) {
    invalidate(own ? *own : *awaited, cudaErrorCapturedEvent, "the event was recorded in a capture that has ended");
  }
  if (own && own != awaited) invalidate(*own, cudaErrorStreamCaptureMerge, "the event belongs to another capture");
  if (&stream == stream_of(nullptr).get()) invalidate(*awaited, cudaErrorStreamCaptureImplicit, kImplicitWait);
  require_valid(*awaited);
  own = awaited;
  stream.captured.nodes.insert(event.captured.nodes.begin(), event.captured.nodes.end());
}

void forbid_if_capturing(const Stream& stream) {
  if (stream.captured.capture) {
    invalidate(*stream.captured.capture, cudaErrorStreamCaptureUnsupported,
               "this is not permitted on a stream that is being captured");
  }
}

void forbid_during_capture() {
  if (thread_mode == cudaStreamCaptureModeRelaxed) return;
  for (const auto& [handle, stream] : machine().streams.live) {
    Capture* capture = stream->captured.capture.get();
    if (capture == nullptr || capture->mode == cudaStreamCaptureModeRelaxed) continue;
    const bool binds_others = capture->mode == cudaStreamCaptureModeGlobal && thread_mode == capture->mode;
    if (binds_others || capture->thread == std::this_thread::get_id()) {
      invalidate(*capture, cudaErrorStreamCaptureUnsupported, "this is not permitted while a stream is being captured");
    }
  }
}

void forbid_default_stream_in_capture() {
  if (Capture* capture = capture_blocking_default_stream()) {
    invalidate(*capture, cudaErrorStreamCaptureImplicit, kImplicitWait);
  }
}

}  // namespace ingot_emulator

using namespace ingot_emulator;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return runtime_call(__func__, [&] {
    if (stream == nullptr) fail(cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    Stream& origin = *stream_of(stream);
    if (origin.captured.capture) fail(cudaErrorIllegalState, "the stream is already being captured");
    origin.captured = {std::make_shared<Capture>(Capture{&origin, mode, std::this_thread::get_id()})};
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return runtime_call(__func__, [&] {
    required(graph, "the graph") = nullptr;
    const Stream& origin = *stream_of(stream);
    const CapturePoint last = origin.captured;
    if (!last.capture) fail(cudaErrorIllegalState, "the stream is not being captured");
    Capture& capture = *last.capture;
    if (capture.origin != &origin) {
      invalidate(capture, cudaErrorStreamCaptureUnmatched, "the capture began on another stream");
    }
    if (capture.mode != cudaStreamCaptureModeRelaxed && capture.thread != std::this_thread::get_id()) {
      fail(cudaErrorStreamCaptureWrongThread, "the capture began on another thread");
    }
    capture.ended = true;
    for (const auto& [handle, member] : machine().streams.live) {
      if (member->captured.capture == last.capture) member->captured = {};
    }
    require_valid(capture);
    if (!follows_every_node(last)) {
      fail(cudaErrorStreamCaptureUnjoined, "another stream joined the capture, and this one has not waited for it");
    }
    *graph = machine().graphs.add(std::move(capture.graph));
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return runtime_call(__func__, [&] { std::swap(required(mode, "the mode"), thread_mode); }, AfterFault::ignore);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return runtime_call(__func__, [&] {
    if (stream == nullptr && capture_blocking_default_stream() != nullptr) {
      fail(cudaErrorStreamCaptureImplicit, "%s", kImplicitWait);
    }
    const Capture* capture = stream_of(stream)->captured.capture.get();
    required(status, "the status") = capture == nullptr     ? cudaStreamCaptureStatusNone
                                     : capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                                            : cudaStreamCaptureStatusActive;
  });
}
