"""The C API of a CUDA library, in programs that link the emulator in place of the CUDA runtime."""

import re

import pytest
from safetensors.numpy import load_file

COUNTER = """
const w = reshape(f32(arange(64)), [8, 8]) / 64
var total: f32[8] = 1
graph step(x: f32[8], at: i64) -> (y) {
  y = cumsum(sort(x) @ w) * 0 + x[at]
  total = total + y
}
graph mark(at: i64[2], ok: bool) -> (y) {
  total[at] = 7
  assert(ok, "not now")
  total = total * 2
  y = total
}
graph doubled(x: f32[n]) -> (y) { y = x[::-1] * 2 }
graph positive(x: f32[n]) -> (y) { y = x[x > 0] }
"""


def test_calls_replays_faults_and_devices(ingot, emulated):
    body = """
      const float x[8] = {1, 2, 3, 4, 5, 6, 7, 8};
      float y[8], total[8];
      int64_t at = 2, places[2] = {0, 8};
      bool ok = true;
      m_options options = {0};
      m_model* model;
      int device = -1;
      options.device = 2;
      CHECK(m_create(&options, &model) == m_no_device && strstr(m_error(NULL), "no GPU 2") && !model);
      options.device = 1;
      CHECK(m_create(&options, &model) == 0 && strcmp(m_instruction_set(model), "cuda") == 0);
      CHECK((long long)m_device_bytes(model) == COUNTERS.live_bytes && m_memory_in_use(model) == m_MEMORY_BYTES);

      /* Only inputs go to the device, and from the second call on, the launches are one graph. */
      CHECK(m_step(model, x, &at, y) == 0 && y[7] == 3);
      const ingot_emulator_counters first = COUNTERS;
      CHECK(m_step(model, x, &at, y) == 0 && m_step(model, x, &at, y) == 0);
      CHECK(COUNTERS.graph_launches == 2 && COUNTERS.kernel_launches == first.kernel_launches);
      CHECK(COUNTERS.bytes_to_device - first.bytes_to_device == 2 * (sizeof x + sizeof at));
      CHECK(cudaGetDevice(&device) == cudaSuccess && device == 0);

      /* The last thing that a call does is to go back to the thread's GPU, which may not be usable. */
      const long long before = COUNTERS.calls;
      CHECK(m_get(model, "total", total, sizeof total) == 0);
      ingot_emulator_fail_call(COUNTERS.calls - before, cudaErrorMemoryAllocation);
      CHECK(m_get(model, "total", total, sizeof total) == 0 && cudaGetLastError() == cudaSuccess);
      CHECK(cudaGetDevice(&device) == cudaSuccess && device == 1 && cudaSetDevice(0) == cudaSuccess);

      /* A failure leaves the variable as the graph had written it by then. */
      at = 8;
      CHECK(m_step(model, x, &at, y) == m_index_out_of_range && strstr(m_error(model), "m.ingot:5"));
      CHECK(m_mark(model, places, &ok, y) == m_index_out_of_range);
      CHECK(m_get(model, "total", total, sizeof total) == 0 && total[0] == 10 && total[7] == 10);
      places[1] = -1, ok = false;
      CHECK(m_mark(model, places, &ok, y) == m_assertion_failed && strstr(m_error(model), "not now"));
      CHECK(m_get(model, "total", total, sizeof total) == 0 && total[0] == 7 && total[1] == 10 && total[7] == 7);
      CHECK(m_step(model, NULL, &at, y) == m_bad_argument && m_set(model, "total", x, 4) == m_bad_argument);
      CHECK(m_reset(model) == 0 && m_get(model, "total", total, sizeof total) == 0 && total[0] == 1);

      /* Calls on two streams run in turn, and nothing runs until it is waited for. */
      cudaStream_t streams[2];
      CHECK(cudaSetDevice(1) == cudaSuccess);
      for (int i = 0; i < 2; ++i) CHECK(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking) == cudaSuccess);
      float *there = upload(x, sizeof x), *result = upload(x, sizeof x);
      int64_t* bad;
      CHECK(cudaMalloc((void**)&bad, 8) == cudaSuccess);
      CHECK(cudaMemcpy(bad, &at, 8, cudaMemcpyHostToDevice) == cudaSuccess);
      CHECK(cudaDeviceSynchronize() == cudaSuccess);
      m_doubled_dims dims = {8};
      CHECK(m_doubled_async(model, &dims, there, there, streams[0]) == 0);
      CHECK(m_doubled_async(model, &dims, there, result, streams[1]) == 0);
      CHECK(cudaStreamSynchronize(streams[1]) == cudaSuccess);
      CHECK(cudaMemcpy(y, result, sizeof y, cudaMemcpyDeviceToHost) == cudaSuccess && y[0] == 4 && y[7] == 32);
      CHECK(m_step_async(model, there, bad, result, streams[0]) == 0);
      CHECK(m_synchronize(model) == m_index_out_of_range && m_synchronize(model) == 0);
      CHECK(m_get(model, "total", total, sizeof total) == 0 && total[0] == 1);
      m_positive_dims sizes = {8, 0};
      CHECK(m_positive_async(model, &sizes, there, result, NULL) == 0 && ((int64_t*)&sizes)[1] == 8);

      /* The arena grows, and a size that no GPU holds changes nothing. */
      const size_t small = m_device_bytes(model);
      dims.n = 1 << 20;
      CHECK(m_doubled_reserve(model, &dims) == 0 && m_device_bytes(model) > small + (4 << 20));
      dims.n = (int64_t)1 << 39;
      CHECK(m_doubled_reserve(model, &dims) == m_out_of_memory);
      dims.n = 8;
      CHECK(m_doubled(model, &dims, x, y) == 0 && y[0] == 16);

      /* A call can be part of the caller's own graph. */
      cudaGraph_t graph;
      cudaGraphExec_t ready;
      CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal) == cudaSuccess);
      CHECK(m_doubled_async(model, &dims, there, there, streams[0]) == 0);
      CHECK(cudaStreamEndCapture(streams[0], &graph) == cudaSuccess);
      CHECK(cudaGraphInstantiateWithFlags(&ready, graph, 0) == cudaSuccess);
      CHECK(cudaGraphLaunch(ready, streams[0]) == cudaSuccess && cudaGraphLaunch(ready, streams[0]) == cudaSuccess);
      CHECK(cudaStreamSynchronize(streams[0]) == cudaSuccess);
      CHECK(cudaMemcpy(y, there, sizeof y, cudaMemcpyDeviceToHost) == cudaSuccess && y[0] == 64 && y[7] == 8);

      /* What waits for the instance also waits for replays, and the arena that they use stays where it is. */
      int64_t* where;
      at = 7;
      CHECK(cudaMalloc((void**)&where, 8) == cudaSuccess);
      CHECK(cudaMemcpy(where, &at, 8, cudaMemcpyHostToDevice) == cudaSuccess);
      CHECK(cudaDeviceSynchronize() == cudaSuccess);
      CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal) == cudaSuccess);
      CHECK(m_step_async(model, there, where, result, streams[0]) == 0);
      CHECK(m_step_async(model, there, bad, result, streams[0]) == 0);
      CHECK(cudaStreamEndCapture(streams[0], &graph) == cudaSuccess);
      CHECK(cudaGraphInstantiateWithFlags(&ready, graph, 0) == cudaSuccess);
      CHECK(cudaGraphLaunch(ready, streams[1]) == cudaSuccess && m_synchronize(model) == m_index_out_of_range);
      CHECK(m_get(model, "total", total, sizeof total) == 0 && total[0] == 9);
      dims.n = 1 << 22;
      CHECK(m_doubled_reserve(model, &dims) == m_out_of_memory && strstr(m_error(model), "captured"));
      m_destroy(model);

      /* Whichever CUDA call fails, the result is a status or is right, and nothing leaks. */
      int refusals = 0;
      at = 2;
      for (long long nth = 1, calls = 1; nth <= calls; ++nth) {
        ingot_emulator_reset();
        ingot_emulator_fail_call(nth, cudaErrorUnknown);
        int status = m_create(NULL, &model);
        for (int i = 0; i < 3 && status == 0; ++i) status = m_step(model, x, &at, y);
        if (status == 0) status = m_get(model, "total", total, sizeof total);
        CHECK(status == 0 ? total[0] == 10 : status == m_device_error && strstr(m_error(model), "CUDA"));
        refusals += status != 0;
        if (COUNTERS.calls < nth) break;
        m_destroy(model);
        CHECK(COUNTERS.live_allocations == 0 && COUNTERS.live_handles == 0);
        calls = nth + 1;
      }
      CHECK(refusals > 20);

      ingot_emulator_fail_call(0, cudaSuccess);
      setenv("INGOT_EMULATOR_DEVICES", "0", 1);
      ingot_emulator_reset();
      CHECK(m_create(NULL, &model) == m_no_device && strstr(m_status_text(m_no_device), "driver"));
    """
    emulated(COUNTER, body)
    ingot.shell("./a.out")


def test_whole_powers_do_not_rest_on_the_maths_library(ingot, emulated):
    def spoil(folder):
        header = folder / "m_runtime/simd/maths.h"
        call = "return library_power(base, exponent)"
        assert call in header.read_text()
        header.write_text(header.read_text().replace(call, call + " * T(0.999)"))

    body = """
      const double a[8] = {3, -7, 10, 0.5, -2, 0, 1.5, 1.1}, b[8] = {15, 5, 10, -100, -3, 0, 7, 40};
      const double exact[7] = {14348907, -16807, 1e10, 0x1p100, -0.125, 1, 17.0859375};
      float singles[8];
      double doubles[8];
      m_model* model;
      CHECK(m_create(NULL, &model) == 0 && m_g(model, a, b, singles, doubles) == 0);
      for (int i = 0; i < 7; ++i) CHECK(singles[i] == exact[i] && doubles[i] == exact[i]);
      /* What must be rounded comes from the library: 0.999 of 45.259. */
      CHECK(singles[7] > 45.21 && singles[7] < 45.22 && doubles[7] > 45.21 && doubles[7] < 45.22);
      m_destroy(model);
    """
    emulated("graph g(a: f64[8], b: f64[8]) -> (y, z) { y = f32(a) ** f32(b); z = a ** b }", body, spoil)
    ingot.shell("./a.out")


@pytest.mark.parametrize("barrier", [None, 0, 1])
def test_a_tiled_product_needs_each_of_its_barriers(ingot, emulated, barrier):
    def remove(folder):
        header = folder / "m_runtime/cuda/tile.h"
        text = header.read_text()
        barriers = list(re.finditer(r"__syncthreads\(\);", text))
        assert len(barriers) == 2
        header.write_text(text[: barriers[barrier].start()] + text[barriers[barrier].end() :])

    body = """
      enum { kSide = 48 };
      static float a[kSide][kSide], y[kSide][kSide];
      int wrong = 0;
      for (int i = 0; i < kSide * kSide; ++i) a[i / kSide][i % kSide] = (float)(i * 7 % 11);
      for (int reverse = 0; reverse < 2; ++reverse) {
        m_model* model;
        setenv("INGOT_EMULATOR_ORDER", reverse ? "reverse" : "forward", 1);
        ingot_emulator_reset();
        CHECK(m_create(NULL, &model) == 0 && m_g(model, a[0], y[0]) == 0);
        m_destroy(model);
        for (int i = 0; i < kSide * kSide; ++i) {
          float sum = 0;
          for (int k = 0; k < kSide; ++k) sum += a[i / kSide][k] * a[k][i % kSide];
          wrong += y[i / kSide][i % kSide] != sum;
        }
      }
      puts(wrong == 0 ? "right" : "wrong");
    """
    emulated("graph g(a: f32[48, 48]) -> (y) { y = a @ a }", body, None if barrier is None else remove)
    assert ingot.shell("./a.out") == ("right\n" if barrier is None else "wrong\n")


def test_all_reduce_takes_its_turn_in_the_stream(ingot, emulated):
    graph = """
      var total: f32[2] = 1
      graph step(x: f32[2], at: i32) -> (y) {
        total = all_reduce(total + x[at])
        y = total * 2
      }
    """
    hook = """
      static int calls, result;
      static void* last_stream;
      static int triple(void* user, void* data, size_t count, const char* dtype, void* stream) {
        float values[2];
        CHECK(user == NULL && count == 2 && !strcmp(dtype, "f32"));
        CHECK(cudaMemcpyAsync(values, data, sizeof values, cudaMemcpyDeviceToHost, stream) == cudaSuccess);
        CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
        values[0] *= 3, values[1] *= 3;
        CHECK(cudaMemcpyAsync(data, values, sizeof values, cudaMemcpyHostToDevice, stream) == cudaSuccess);
        ++calls, last_stream = stream;
        return result;
      }
    """
    body = """
      float x[2] = {1, 2}, y[2];
      int32_t at = 1;
      m_options options = {0};
      m_model* model;
      cudaStream_t stream;
      options.all_reduce = triple;
      CHECK(m_create(&options, &model) == m_ok && m_step(model, x, &at, y) == m_ok && y[0] == 18);
      CHECK(cudaStreamCreate(&stream) == cudaSuccess);
      CHECK(m_step_async(model, upload(x, sizeof x), upload(&at, sizeof at), upload(y, sizeof y), stream) == m_ok);
      CHECK(last_stream == stream && m_synchronize(model) == m_ok);
      result = 1;
      CHECK(m_step(model, x, &at, y) == m_all_reduce_failed && calls == 3);
      at = 2;
      CHECK(m_step(model, x, &at, y) == m_index_out_of_range && calls == 3);
      CHECK(m_get(model, "total", y, sizeof y) == m_ok && y[0] == 33 && y[1] == 33);
      m_destroy(model);
    """
    emulated(graph, body, before=hook)
    ingot.shell("./a.out")


def test_checkpoints_wait_for_the_stream(ingot, emulated):
    body = """
      float total[2] = {0};
      m_model* model;
      CHECK(m_create(NULL, &model) == 0 && m_load(model, "first") == 0);
      CHECK(m_step_async(model, upload(total, sizeof total), NULL) == 0 && m_save(model, "second") == 0);
      CHECK(m_step(model, total) == 0 && m_load(model, "m.ingot") == m_damaged_file);
      CHECK(m_get(model, "total", total, sizeof total) == 0 && total[1] == 16);
      m_destroy(model);
    """
    emulated("var total: f32[2] = [1, 2]\ngraph step() -> (y) {\n total = total * 2\n y = total\n}", body)
    ingot("run", "m.ingot", "--engine=interpreter", "--save=first")
    ingot.shell("./a.out")
    assert load_file(ingot.folder / "second")["total"].tolist() == [4, 8]
