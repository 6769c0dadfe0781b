// A program of test_host_rules.py. Its argument names a way to use the library m, and it fails if that goes wrong.
#include <ingot_emulator_control.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "m.h"

#define CHECK(...) ((__VA_ARGS__) ? void() : fail(__LINE__, #__VA_ARGS__))

namespace {

[[noreturn]] void fail(int line, const char* condition) {
  std::fprintf(stderr, "line %d: %s\n", line, condition);
  std::_Exit(1);
}

float* upload(const std::vector<float>& values) {
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, values.size() * sizeof(float)) == cudaSuccess);
  CHECK(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice) == cudaSuccess);
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  return static_cast<float*>(memory);
}

float first_of(const float* tensor, cudaStream_t stream) {
  float value = 0;
  CHECK(cudaMemcpyAsync(&value, tensor, sizeof value, cudaMemcpyDeviceToHost, stream) == cudaSuccess);
  return value;
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  return stream;
}

template <typename Work>
cudaGraphExec_t capture(cudaStream_t stream, Work work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  work();
  CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess && cudaGraphInstantiate(&ready, graph) == cudaSuccess);
  return ready;
}

// For n ones, the first element of `sums` is n.
void sum_ones(m_model* model, int64_t n) {
  std::vector<float> values(n, 1);
  m_sums_dims dims = {n};
  CHECK(m_sums(model, &dims, values.data(), values.data()) == m_ok && values[0] == static_cast<float>(n));
}

void refused_capture() {
  m_instance model;
  cudaStream_t stream = new_stream();
  float* const x = upload({1, -1, 2, -2});
  m_positive_dims sizes = {4, 0};
  m_sums_dims large = {1 << 12};
  CHECK(m_positive_reserve(model, &sizes) == m_ok);
  capture(stream, [&] {
    CHECK(m_positive_async(model, &sizes, x, x, stream) == m_bad_argument);
    CHECK(m_sums_async(model, &large, x, x, stream) == m_out_of_memory);
  });
  sum_ones(model, large.n);
}

void capture_on_another_thread() {
  m_instance replayed;
  cudaStream_t stream = new_stream();
  float* const x = upload({1, 1, 1, 1});
  m_sums_dims dims = {4};
  CHECK(m_sums_reserve(replayed, &dims) == m_ok);
  cudaGraphExec_t ready = capture(stream, [&] { CHECK(m_sums_async(replayed, &dims, x, x, stream) == m_ok); });
  CHECK(cudaGraphLaunch(ready, stream) == cudaSuccess);
  capture(new_stream(), [&] {
    std::thread([&] {
      CHECK(m_synchronize(replayed) == m_ok && first_of(x, new_stream()) == 4);
      m_instance model;
      CHECK(model.status() == m_ok);
      sum_ones(model, 1 << 12);
      cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
      CHECK(cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess && mode == cudaStreamCaptureModeGlobal);
    }).join();
  });
}

void null_stream_during_a_capture() {
  m_instance model;
  float* const x = upload({1, 1, 1, 1});
  m_sums_dims dims = {4};
  cudaStream_t blocking = nullptr;
  CHECK(cudaStreamCreateWithFlags(&blocking, cudaStreamDefault) == cudaSuccess);
  capture(blocking,
          [&] { std::thread([&] { CHECK(m_sums_async(model, &dims, x, x, nullptr) == m_device_error); }).join(); });
  sum_ones(model, dims.n);
}

// Nothing runs until the end, so a launch that took a later one's parameters would show.
void changing_buffers_and_sizes() {
  constexpr int kCalls = 200;
  m_instance model;
  cudaStream_t stream = new_stream();
  m_sums_dims dims = {kCalls};
  CHECK(m_sums_reserve(model, &dims) == m_ok);
  std::vector<float*> tensors;
  for (int i = 0; i < kCalls; ++i) tensors.push_back(upload(std::vector<float>(kCalls, 1)));
  float* const ones = upload(std::vector<float>(kCalls, 1));
  for (int i = 0; i < 2 * kCalls; ++i) {
    dims.n = i / 2 + 1;
    CHECK(m_sums_async(model, &dims, ones, tensors[i / 2], stream) == m_ok);
  }
  for (int i = 0; i < kCalls; ++i) CHECK(first_of(tensors[i], stream) == static_cast<float>(i + 1));
  const ingot_emulator_counters counters = ingot_emulator_read_counters();
  CHECK(counters.graphs_instantiated <= 2 && counters.graph_launches >= 2 * kCalls - 2);
}

void more_stretches_than_graphs() {
  m_instance model;
  float x[100] = {}, y = 0;
  for (int round = 0; round < 3; ++round) {
    for (int call = 0; call < 200; ++call) {
      m_counted_dims dims = {call / 2 + 1};
      CHECK(m_counted(model, &dims, x, &y) == m_ok && y == static_cast<float>(dims.n));
    }
  }
  const ingot_emulator_counters counters = ingot_emulator_read_counters();
  CHECK(counters.graphs_instantiated <= 64 && counters.graph_launches > 200);
}

void unusable_device() {
  for (const int error : {46, 802, 803, 804}) {
    ingot_emulator_fail_call(1, static_cast<cudaError_t>(error));
    CHECK(m_instance().status() == m_no_device);
  }
}

// This file's constructors run before the library's, and its destructors after CUDA's.
const std::unique_ptr<m_instance> early(std::getenv("EARLY") != nullptr ? new m_instance : nullptr);
std::unique_ptr<m_instance> late;

void made_before_main() {
  CHECK(early->status() == m_ok);
  sum_ones(*early, 8);
}

void destroyed_after_main() {
  late = std::make_unique<m_instance>();
  sum_ones(*late, 8);
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> cases = {
      {"refused_capture", refused_capture},
      {"capture_on_another_thread", capture_on_another_thread},
      {"null_stream_during_a_capture", null_stream_during_a_capture},
      {"changing_buffers_and_sizes", changing_buffers_and_sizes},
      {"more_stretches_than_graphs", more_stretches_than_graphs},
      {"unusable_device", unusable_device},
      {"made_before_main", made_before_main},
      {"destroyed_after_main", destroyed_after_main},
  };
  cases.at(arguments[1])();
}
