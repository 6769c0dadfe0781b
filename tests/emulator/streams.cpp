// Streams, events, graphs, captures and devices.
#include <thread>

#include "tests/emulator/support.h"

namespace {

// The number shows which launches have run, and in what order.
INGOT_KERNEL append(int* number, int32_t digit) {
  __syncthreads();
  if (threadIdx.x == 0) *global(number) = *global(number) * 10 + digit;
}

cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  ok(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

struct TwoStreams {
  TwoStreams() {
    restart();
    number = upload<int>({0});
    first = new_stream();
    second = new_stream();
    watcher = new_stream();
    ok(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  }

  void add(cudaStream_t stream, int digit) const { ok(launch<append>(stream, 1, 2, number, digit)); }
  int so_far() const { return download(number, 1, watcher)[0]; }

  void join(cudaStream_t waiting, cudaStream_t awaited) const {
    ok(cudaEventRecord(event, awaited));
    ok(cudaStreamWaitEvent(waiting, event));
  }

  int* number;
  cudaStream_t first, second, watcher;
  cudaEvent_t event = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(TwoStreams, "work runs only as far as it is waited for") {
  add(first, 1);
  join(second, first);
  add(first, 3);
  add(second, 2);
  ok(cudaStreamSynchronize(nullptr));
  CHECK(so_far() == 0);
  ok(cudaEventSynchronize(event));
  CHECK(so_far() == 1);
  ok(cudaStreamSynchronize(second));
  CHECK(so_far() == 12);
  add(second, 4);
  ok(cudaStreamDestroy(first));
  new_stream();
  ok(cudaFree(allocate<int>(1)));
  CHECK(so_far() == 1243);

  fails(cudaStreamSynchronize(first), cudaErrorInvalidResourceHandle, "stream was destroyed");
  ok(cudaEventDestroy(event));
  fails(cudaStreamWaitEvent(second, event), cudaErrorInvalidResourceHandle, "event was destroyed");
}

TEST_CASE_FIXTURE(TwoStreams, "the default stream is ordered with blocking streams, and a copy keeps its source") {
  cudaStream_t blocking = new_stream(cudaStreamDefault);
  int value = 7;
  ok(cudaMemcpy(number, &value, sizeof value, cudaMemcpyHostToDevice));
  value = 0;
  CHECK(so_far() == value);
  add(first, 9);
  add(blocking, 1);
  add(nullptr, 2);
  add(blocking, 3);
  CHECK(download(number, 1)[0] == 7123);
  CHECK(ingot_emulator_read_counters().bytes_to_device == 8);
  CHECK(ingot_emulator_read_counters().kernel_launches == 4);
}

TEST_CASE_FIXTURE(TwoStreams, "a graph keeps only the order that its dependencies give") {
  ok(cudaGraphCreate(&graph, 0));
  const auto add_node = [&](int digit, const std::vector<cudaGraphNode_t>& after) {
    void* arguments[] = {static_cast<void*>(&number), &digit};
    const cudaKernelNodeParams parameters = {const_cast<void*>(INGOT_KERNEL_ADDRESS(append)), 1, 1, 0, arguments};
    cudaGraphNode_t node = nullptr;
    ok(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
    return node;
  };
  cudaGraphNode_t top = add_node(1, {});
  add_node(4, {add_node(2, {top}), add_node(3, {top})});
  ok(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  ok(cudaGraphDestroy(graph));
  ok(cudaGraphLaunch(executable, first));
  ok(cudaGraphLaunch(executable, second));
  ok(cudaGraphExecDestroy(executable));
  CHECK(so_far() == 0);
  CHECK(download(number, 1, second)[0] == 13241324);
  CHECK(ingot_emulator_read_counters().graph_launches == 2);
  CHECK(ingot_emulator_read_counters().kernel_launches == 0);
  CHECK(ingot_emulator_read_counters().live_handles == 4);
  fails(cudaGraphLaunch(executable, first), cudaErrorInvalidResourceHandle, "executable graph was destroyed");
  fails(cudaGraphDestroy(graph), cudaErrorInvalidResourceHandle, "graph was destroyed");
}

TEST_CASE_FIXTURE(TwoStreams, "a capture records work, and refuses what a graph cannot hold") {
  const auto status = [](cudaStream_t stream) {
    cudaStreamCaptureStatus result = {};
    ok(cudaStreamIsCapturing(stream, &result));
    return result;
  };
  const auto spoils = [&](cudaError_t error, cudaError_t expected) {
    fails(error, expected, "capture");
    CHECK(status(first) == cudaStreamCaptureStatusInvalidated);
    fails(cudaStreamEndCapture(first, &graph), cudaErrorStreamCaptureInvalidated, "invalidated");
  };
  ok(cudaEventRecord(event, second));
  ok(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  ok(cudaMemsetAsync(number, 0, sizeof(int), first));
  add(first, 1);
  void* pointer = nullptr;
  SUBCASE("synchronising") { spoils(cudaStreamSynchronize(first), cudaErrorStreamCaptureUnsupported); }
  SUBCASE("allocating") { spoils(cudaMalloc(&pointer, 1), cudaErrorStreamCaptureUnsupported); }
  SUBCASE("waiting for other work") { spoils(cudaStreamWaitEvent(first, event), cudaErrorStreamCaptureIsolation); }
  SUBCASE("a fork") {
    join(second, first);
    CHECK(status(second) == cudaStreamCaptureStatusActive);
    add(second, 2);
    SUBCASE("left open") { fails(cudaStreamEndCapture(first, &graph), cudaErrorStreamCaptureUnjoined, "not waited"); }
    SUBCASE("joined") {
      join(first, second);
      add(first, 3);
      ok(cudaStreamEndCapture(first, &graph));
      fails(cudaStreamWaitEvent(second, event), cudaErrorCapturedEvent, "has ended");
      ok(cudaGraphInstantiate(&executable, graph));
      CHECK(download(number, 1, first)[0] == 0);
      for (int i = 0; i < 2; ++i) ok(cudaGraphLaunch(executable, second));
      CHECK(download(number, 1, second)[0] == 123);
    }
  }
  CHECK(status(first) == cudaStreamCaptureStatusNone);
}

TEST_CASE_FIXTURE(TwoStreams, "there are two devices unless the environment says otherwise") {
  int count = 0;
  ok(cudaGetDeviceCount(&count));
  CHECK(count == 2);
  fails(cudaSetDevice(2), cudaErrorInvalidDevice, "no device 2");
  ok(cudaSetDevice(1));
  fails(launch<append>(first, 1, 1, number, 1), cudaErrorInvalidResourceHandle, "stream belongs to device 0");
  fails(cudaEventRecord(event), cudaErrorInvalidResourceHandle, "event belongs to device 0");
  restart("INGOT_EMULATOR_DEVICES", "0");
  fails(cudaGetDeviceCount(&count), cudaErrorNoDevice, "INGOT_EMULATOR_DEVICES is 0");
  CHECK(count == 0);
  restart("INGOT_EMULATOR_DEVICES", "2x");
  fails(cudaSetDevice(0), cudaErrorInitializationError, "is '2x'");
  restart("INGOT_EMULATOR_ORDER", "backwards");
  fails(cudaSetDevice(0), cudaErrorInitializationError, "forward or reverse");
}

TEST_CASE_FIXTURE(TwoStreams, "a chosen call fails, once") {
  ingot_emulator_fail_call(2, cudaErrorUnknown);
  add(first, 1);
  fails(launch<append>(first, 1, 1, number, 2), cudaErrorUnknown, "cudaLaunchKernel: it failed");
  add(first, 3);
  CHECK(download(number, 1, first)[0] == 13);
  ingot_emulator_fail_call(1, cudaErrorUnknown);
  fails(cudaFree(number), cudaErrorUnknown, "cudaFree");
  CHECK(ingot_emulator_read_counters().live_allocations == 0);
}

TEST_CASE("host threads share the emulator, each with its own current device") {
  restart();
  std::vector<int> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([i, &results] {
      ok(cudaSetDevice(i % 2));
      cudaStream_t stream = new_stream();
      for (int round = 0; round < 50; ++round) {
        int* number = upload<int>({i});
        ok(launch<append>(stream, 2, 64, number, 5));
        results[i] += download(number, 1, stream)[0];
        ok(cudaFree(number));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(results == std::vector{50 * 55, 50 * 155, 50 * 255, 50 * 355});
}
