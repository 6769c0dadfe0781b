// Matrix instructions, with fragments built by the PTX manual's formulas for each shape.
#include <ingot_emulator_ptx.h>

#include <bit>

#include "tests/emulator/support.h"

namespace {

using ingot_device::Factors;

// Small integers, which every type holds. The left ones are not negative.
int left_at(int row, int k) { return (3 * row + 5 * k) % 7; }
int right_at(int k, int column) { return (k + 3 * column) % 5 - 2; }

template <Factors Kind>
uint32_t bits_of(int number) {
  const auto single = std::bit_cast<uint32_t>(static_cast<float>(number));
  if (Kind == Factors::bytes) return static_cast<uint8_t>(number);
  if (Kind == Factors::tf32) return single | 0x1fff;  // Those bits must be ignored.
  if (Kind == Factors::bf16 || number == 0) return single >> 16;
  return (single >> 16 & 0x8000) | (((single & 0x7fffffff) >> 13) - (112 << 10));
}

template <Factors Kind, typename Sum>
void multiply(Sum* out) {
  const int group = static_cast<int>(threadIdx.x) >> 2, member = static_cast<int>(threadIdx.x) % 4;
  uint32_t a[4] = {}, b[2] = {};
  if (Kind == Factors::tf32) {
    for (int i = 0; i < 4; ++i)
      a[i] = bits_of<Kind>(left_at(group + (i == 1 || i == 3 ? 8 : 0), member + (i >= 2 ? 4 : 0)));
    for (int i = 0; i < 2; ++i) b[i] = bits_of<Kind>(right_at(member + 4 * i, group));
  } else if (Kind == Factors::bytes) {
    for (int i = 0; i < 16; ++i) {
      const int row = i < 4 || (i >= 8 && i < 12) ? group : group + 8, k = member * 4 + (i & 3) + (i >= 8 ? 16 : 0);
      a[i / 4] |= bits_of<Kind>(left_at(row, k)) << i % 4 * 8;
    }
    for (int i = 0; i < 8; ++i)
      b[i / 4] |= bits_of<Kind>(right_at(member * 4 + (i & 3) + (i >= 4 ? 16 : 0), group)) << i % 4 * 8;
  } else {
    for (int i = 0; i < 8; ++i) {
      const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8, k = member * 2 + (i & 1) + (i >= 4 ? 8 : 0);
      a[i / 2] |= bits_of<Kind>(left_at(row, k)) << i % 2 * 16;
    }
    for (int i = 0; i < 4; ++i)
      b[i / 2] |= bits_of<Kind>(right_at(member * 2 + (i & 1) + (i >= 2 ? 8 : 0), group)) << i % 2 * 16;
  }
  Sum sums[4] = {100, 100, 100, 100};
  ingot_device::multiply_matrices<Kind>(sums, a, b[0], b[1]);
  for (int i = 0; i < 4; ++i) *global(out + (i < 2 ? group : group + 8) * 8 + member * 2 + (i & 1)) = sums[i];
}

template <Factors Kind, typename Sum>
void check_product(int depth) {
  restart();
  Sum* out = allocate<Sum>(16 * 8);
  ok(run<multiply<Kind, Sum>>(1, 32, out));
  std::vector<Sum> expected(16 * 8, 100);
  for (int i = 0; i < 16 * 8 * depth; ++i)
    expected[i / depth] += static_cast<Sum>(left_at(i / depth / 8, i % depth) * right_at(i % depth, i / depth % 8));
  CHECK(download(out, 16 * 8) == expected);
  fails(run<multiply<Kind, Sum>>(1, 16, out), cudaErrorLaunchFailure, "all 32 lanes");
}

struct alignas(16) Line {
  uint16_t halves[8];
};
struct Lines {
  Line lines[64];
};

enum class Mistake : uint8_t { none, no_commit, too_few_waited_for, no_barrier };

// Each warp copies 32 lines, the last of them zeros, and reads the other warp's in reverse.
template <bool Transposes>
void copy_and_load(const Line* from, uint32_t* out, Mistake mistake) {
  Line* const lines = shared<Lines>().lines;
  ingot_device::copy_async(lines + threadIdx.x, from + threadIdx.x, threadIdx.x % 32 != 31);
  if (mistake != Mistake::no_commit) ingot_device::commit_copies();
  mistake == Mistake::too_few_waited_for ? ingot_device::wait_for_copies<1>() : ingot_device::wait_for_copies<0>();
  if (mistake != Mistake::no_barrier) __syncthreads();
  uint32_t words[4];
  ingot_device::load_matrices<Transposes>(words, lines + 63 - threadIdx.x);
  for (int i = 0; i < 4; ++i) *global(out + 4 * threadIdx.x + i) = words[i];
}

std::vector<Line> numbered_lines() {
  std::vector<Line> lines(64);
  for (int i = 0; i < 64 * 8; ++i) lines[i / 8].halves[i % 8] = static_cast<uint16_t>(i + 1);
  return lines;
}

// Lane i gives the address `step` i.
template <ingot_emulator::Space Where>
void report(unsigned step, size_t bytes) {
  ingot_emulator_count(Where, reinterpret_cast<void*>(uintptr_t{4096} + uintptr_t{threadIdx.x} * step), bytes);
}

}  // namespace

TEST_CASE("mma.sync has the manual's layouts") {
  check_product<Factors::f16, float>(16);
  check_product<Factors::bf16, float>(16);
  check_product<Factors::tf32, float>(8);
  check_product<Factors::bytes, int32_t>(32);
}

TEST_CASE("ldmatrix deals out what cp.async has brought") {
  restart();
  const Line* from = upload(numbered_lines());
  auto* out = allocate<uint32_t>(256);
  for (const bool transposes : {false, true}) {
    ok(transposes ? run<copy_and_load<true>>(1, 64, from, out, Mistake::none)
                  : run<copy_and_load<false>>(1, 64, from, out, Mistake::none));
    std::vector<uint32_t> expected(256);
    for (int i = 0; i < 512; ++i) {
      const int thread = i / 8, square = i / 2 % 4, group = thread % 32 / 4, along = thread % 4 * 2 + i % 2;
      const int line = 63 - (thread / 32 * 32 + square * 8 + (transposes ? along : group));
      if (line % 32 != 31) expected[i / 2] |= (line * 8 + (transposes ? group : along) + 1) << i % 2 * 16;
    }
    CHECK(download(out, 256) == expected);
  }
}

TEST_CASE("a read before its copy has been waited for stops the launch") {
  for (const Mistake mistake : {Mistake::no_commit, Mistake::too_few_waited_for}) {
    restart();
    fails(run<copy_and_load<false>>(1, 64, upload(numbered_lines()), allocate<uint32_t>(256), mistake),
          cudaErrorLaunchFailure, "before its copy has been waited for");
  }
  restart();
  auto* out = allocate<uint32_t>(256);
  ok(run<copy_and_load<false>>(1, 64, upload(numbered_lines()), out, Mistake::no_barrier));
  CHECK(download(out, 256)[1] == 0xffffffff);
}

TEST_CASE("bank conflicts and sectors are counted by the warp") {
  using ingot_emulator::Space;
  const struct {
    unsigned step;
    size_t bytes;
    long long conflicts, sectors;
  } cases[] = {{4, 4, 0, 4},    {0, 4, 0, 1},    {8, 4, 1, 8},    {128, 4, 31, 32},
               {132, 4, 0, 32}, {16, 16, 0, 16}, {64, 16, 12, 32}};
  for (const auto& each : cases) {
    restart();
    ok(run<report<Space::shared>>(1, 64, each.step, each.bytes));
    ok(run<report<Space::global>>(1, 32, each.step, each.bytes));
    const ingot_emulator_counters counters = ingot_emulator_read_counters();
    CHECK(counters.shared_requests == 2);
    CHECK(counters.bank_conflicts == 2 * each.conflicts);
    CHECK(counters.global_sectors == each.sectors);
  }
}

TEST_CASE("rounding to tf32 takes ties away from zero") {
  CHECK(ingot_device::round_to_tf32(0x3f800fff) == 0x3f800000);
  CHECK(ingot_device::round_to_tf32(0xbf801000) == 0xbf802000);
  CHECK(ingot_device::round_to_tf32(0x7f800001) > 0x7f800000);
}
