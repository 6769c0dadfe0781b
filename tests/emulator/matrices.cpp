// WMMA.
#include <mma.h>

#include <cmath>

#include "tests/emulator/support.h"

namespace {

namespace wmma = nvcuda::wmma;

template <typename T>
struct Tiles {
  alignas(32) T left[16][24];
  alignas(32) T right[16][32];
  alignas(32) float sums[2][16][20];
};

// Each of two warps gives 1 + left * (its half of right).
template <typename T>
INGOT_KERNEL multiply(const T* left, const T* right, float* out, int32_t has_barrier) {
  auto& tiles = shared<Tiles<T>>();
  for (unsigned i = threadIdx.x; i < 256; i += 64) tiles.left[i / 16][i % 16] = *global(left + i);
  for (unsigned i = threadIdx.x; i < 512; i += 64) tiles.right[i / 32][i % 32] = *global(right + i);
  __syncthreads();
  const unsigned warp = threadIdx.x / 32;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, T, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, T, wmma::row_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 1.0F);
  wmma::load_matrix_sync(a, tiles.left[0], 24);
  wmma::load_matrix_sync(b, &tiles.right[0][16 * warp], 32);
  wmma::mma_sync(sums, a, b, sums);
  wmma::store_matrix_sync(tiles.sums[warp][0], sums, 20, wmma::mem_row_major);
  if (has_barrier != 0) __syncwarp();
  for (unsigned i = threadIdx.x % 32; i < 256; i += 32) {
    *global(out + i / 16 * 32 + warp * 16 + i % 16) = tiles.sums[warp][i / 16][i % 16];
  }
}

struct Halves {
  alignas(32) __half values[512];
};

INGOT_KERNEL load_fragment(int32_t offset, int32_t offset_by_lane, int32_t leading_dimension) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a;
  wmma::load_matrix_sync(a, shared<Halves>().values + offset + threadIdx.x * offset_by_lane, leading_dimension);
}

template <typename T>
void check_product(const std::vector<std::pair<T, double>>& numbers) {
  restart();
  const auto number = [&](size_t i) { return numbers[(i * i / 7 + i / 16) % numbers.size()]; };
  std::vector<T> operands(768);
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = number(i).first;
  std::vector<float> expected(512, 1);
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < 16; ++k)
      expected[i] += number(i / 32 * 16 + k).second * number(256 + k * 32 + i % 32).second;
  }
  const T* device = upload(operands);
  float* out = allocate<float>(512);
  for (const int has_barrier : {1, 0}) {
    ok(run<multiply<T>>(1, 64, device, device + 256, out, has_barrier));
    CHECK((download(out, 512) == expected) == (has_barrier == 1));
  }
}

}  // namespace

TEST_CASE("a warp multiplies matrices, and must wait before it reads the result") {
  check_product<__half>({{{0x3c00}, 1}, {{0xc100}, -2.5}, {{0x0000}, 0}, {{0x4b80}, 15}, {{0x3400}, 0.25}});
  check_product<__nv_bfloat16>({{{0x3f80}, 1}, {{0xc020}, -2.5}, {{0x0000}, 0}, {{0x4170}, 15}, {{0x3e80}, 0.25}});

  // A denormal of -2^-24, and an infinity, each times 1024.
  std::vector<__half> operands(768);
  operands[0] = {0x8001};
  operands[16] = {0x7c00};
  operands[256] = {0x6400};
  const __half* device = upload(operands);
  float* out = allocate<float>(512);
  ok(run<multiply<__half>>(1, 64, device, device + 256, out, 1));
  CHECK(download(out, 1)[0] == 1 - 0x1p-14F);
  CHECK(download(out + 32, 1)[0] == INFINITY);
}

TEST_CASE("WMMA checks its warp and its matrix") {
  const auto load = [](unsigned threads, int offset, int offset_by_lane, int leading_dimension) {
    restart();
    return run<load_fragment>(1, threads, offset, offset_by_lane, leading_dimension);
  };
  ok(load(32, 16, 0, 32));
  fails(load(32, 8, 0, 16), cudaErrorMisalignedAddress, "32 bytes");
  fails(load(32, 0, 0, 20), cudaErrorMisalignedAddress, "leading dimension is 20");
  fails(load(32, 0, 0, 8), cudaErrorMisalignedAddress, "leading dimension is 8");
  fails(load(32, 32, 0, 32), cudaErrorIllegalAddress, "not within");
  fails(load(32, 0, 16, 16), cudaErrorLaunchFailure, "different matrices");
  fails(load(31, 0, 0, 16), cudaErrorLaunchFailure, "31 came");
}
