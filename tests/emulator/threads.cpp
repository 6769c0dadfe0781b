// The order of threads, barriers, warp operations and the limits of a launch.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <numeric>

#include "tests/emulator/support.h"

namespace {

INGOT_KERNEL take_tickets(unsigned* next, unsigned* tickets, int* first) {
  const unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
  *global(tickets + number) = atomicInc(global(next), gridDim.x * blockDim.x - 1);
  atomicCAS(global(first), -1, static_cast<int>(number));
}

struct Numbers {
  int values[256];
};

// Threads outside [first, end) return at once.
INGOT_KERNEL pass_along(int* out, int32_t first, int32_t end, int32_t has_barrier) {
  const int thread = static_cast<int>(threadIdx.x);
  if (thread < first || thread >= end) return;
  int value = thread;
  for (int round = 0; round < 3; ++round) {
    shared<Numbers>().values[thread] = value;
    if (has_barrier != 0) __syncthreads();
    value = shared<Numbers>().values[std::max(thread - 1, first)];
    __syncthreads();
  }
  *global(out + blockIdx.x * 256 + thread) = value;
}

INGOT_KERNEL read_previous_warp(int* out) {
  shared<Numbers>().values[threadIdx.x] = 1;
  __syncwarp();
  *global(out + threadIdx.x) = shared<Numbers>().values[threadIdx.x ^ 32];
}

INGOT_KERNEL exchange_lanes(unsigned long long* out) {
  const unsigned thread = threadIdx.x;
  const unsigned long long results[] = {
      __shfl_sync(kWholeWarp, thread, 35),
      __shfl_xor_sync(kWholeWarp, static_cast<unsigned long long>(thread) << 40, 5),
      __shfl_up_sync(kWholeWarp, thread, 3),
      __shfl_up_sync(kWholeWarp, thread, 1, 8),
      __ballot_sync(kWholeWarp, thread % 3 == 0),
      static_cast<unsigned>(__ffs(static_cast<int>(__ballot_sync(kWholeWarp, thread >= 37))))};
  for (int i = 0; i < 6; ++i) *global(out + thread * 6 + i) = results[i];
}

INGOT_KERNEL diverge(int32_t how) {
  if (how == 3) __syncwarp(0xffff);
  if (threadIdx.x < (how == 0 ? 64 : 7)) {
    if (how == 2) return __syncwarp();
    return __syncthreads();
  }
  if (how == 0) return __syncthreads();
  __syncwarp();
}

struct Words {
  int64_t words[510];
};

INGOT_KERNEL take_4096_bytes(int32_t first, Words middle, int64_t* out) { *global(out) = first + middle.words[509]; }
INGOT_KERNEL take_4104_bytes(int32_t, Words, int64_t*, int64_t) {}

INGOT_KERNEL do_maths(double* out, double x) {
  sincospi(x, global(out), global(out + 1));
  *global(out + 2) = INGOT_LIBM(nearbyint)(x);
}

}  // namespace

TEST_CASE("threads and blocks run in order, or in reverse") {
  for (const bool reverse : {false, true}) {
    restart("INGOT_EMULATOR_ORDER", reverse ? "reverse" : "forward");
    unsigned *next = upload<unsigned>({0}), *tickets = allocate<unsigned>(210);
    int* first = upload<int>({-1});
    ok(run<take_tickets>(3, 70, next, tickets, first));
    std::vector<unsigned> expected(210);
    std::iota(expected.begin(), expected.end(), 0);
    if (reverse) std::ranges::reverse(expected);
    CHECK(download(tickets, 210) == expected);
    CHECK(download(next, 1)[0] == 0);
    CHECK(download(first, 1)[0] == (reverse ? 209 : 0));
  }
}

TEST_CASE("a barrier waits for the threads that have not returned, and a missing one shows") {
  for (const bool reverse : {false, true}) {
    restart("INGOT_EMULATOR_ORDER", reverse ? "reverse" : "");
    for (const auto& [first, end] : {std::pair{0, 256}, {45, 203}, {64, 65}}) {
      std::vector<int> expected(512, -1);
      for (int i = first; i < end; ++i) expected[i] = expected[256 + i] = std::max(i - 3, first);
      int* out = allocate<int>(512);
      ok(run<pass_along>(2, 256, out, first, end, 1));
      CHECK(download(out, 512) == expected);
      ok(run<pass_along>(2, 256, out, first, end, 0));
      CHECK((download(out, 512) == expected) == (!reverse || end == first + 1));
    }
    int* out = allocate<int>(64);
    ok(run<read_previous_warp>(1, 64, out));
    CHECK(std::ranges::count(download(out, 64), -1) == 32);
  }
}

TEST_CASE("shuffles and ballots") {
  for (const char* order : {"forward", "reverse"}) {
    restart("INGOT_EMULATOR_ORDER", order);
    auto* out = allocate<unsigned long long>(66 * 6);
    ok(run<exchange_lanes>(1, 66, out));
    std::vector<unsigned long long> expected;
    for (unsigned long long i = 0; i < 64; ++i) {
      expected.insert(expected.end(), {i < 32 ? 3U : 35U, (i ^ 5) << 40, i % 32 < 3 ? i : i - 3, i % 8 == 0 ? i : i - 1,
                                       i < 32 ? 0x49249249U : 0x92492492U, i < 32 ? 0U : 6U});
    }
    // The last warp has two lanes, and the rest give poison.
    for (const unsigned own : {64, 65}) expected.insert(expected.end(), {0xffffffff, ~0ULL, own, 64, 0, 1});
    CHECK(download(out, 66 * 6) == expected);
  }
}

TEST_CASE("threads that wait in different places fail the device") {
  const std::pair<int, const char*> cases[] = {{0, "but thread 0 waits at __syncthreads"},
                                               {1, "thread 7: it waits at __syncwarp"},
                                               {2, "but thread 0 waits at __syncwarp"}};
  for (const auto& [how, words] : cases) {
    restart();
    fails(run<diverge>(1, 128, how), cudaErrorLaunchFailure, words);
    fails(launch<diverge>(nullptr, 1, 1, how), cudaErrorLaunchFailure, "kernel diverge, block 0");
    for (int i = 0; i < 2; ++i) fails(cudaGetLastError(), cudaErrorLaunchFailure, "threads.cpp:");
    ok(cudaSetDevice(1));
    ok(run<diverge>(1, 7, how));
  }
  restart();
  fails(run<diverge>(1, 32, 3), cudaErrorNotSupported, "mask 0x0000ffff");
}

TEST_CASE("a launch has limits, and a refused one does no harm") {
  restart();
  for (const auto& [grid, block] : {std::pair{0U, 1U}, {0x80000000U, 1U}, {1U, 0U}, {1U, 257U}}) {
    fails(launch<diverge>(nullptr, grid, block, 0), cudaErrorInvalidConfiguration, "kernel diverge has");
  }
  fails(launch<diverge>(nullptr, {1, 2}, 1, 0), cudaErrorNotSupported, "in x");
  cudaFuncAttributes attributes;
  fails(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(diverge)), cudaErrorInvalidDeviceFunction,
        "INGOT_KERNEL_ADDRESS");
  int64_t* out = allocate<int64_t>(1);
  Words words = {};
  words.words[509] = 40;
  fails(launch<take_4104_bytes>(nullptr, 1, 1, 2, words, out, int64_t{0}), cudaErrorInvalidValue, "4104 bytes");
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  ok(cudaGetLastError());
  ok(run<take_4096_bytes>(1, 1, 2, words, out));
  CHECK(download(out, 1)[0] == 42);
}

TEST_CASE("sincospi is exact at quarter turns, and kernels ignore the host's rounding") {
  restart();
  double* out = allocate<double>(3);
  std::fesetround(FE_UPWARD);
  ok(run<do_maths>(1, 1, out, 1e15 + 0.5));
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(download(out, 3) == std::vector{1.0, 0.0, 1e15});
  for (const double x : {-1.9, -1.3, -0.6, 0.1, 0.7, 1.1, 1.6}) {
    ok(run<do_maths>(1, 1, out, x));
    CHECK(std::abs(download(out, 1)[0] - std::sin(x * M_PI)) < 1e-15);
    CHECK(std::abs(download(out, 2)[1] - std::cos(x * M_PI)) < 1e-15);
  }
}
