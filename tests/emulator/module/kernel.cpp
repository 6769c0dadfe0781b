// The device code of the test's shared object: one block sums 1024 numbers.
#include <ingot_emulator.h>

struct alignas(16) Four {
  unsigned values[4];
};

struct WarpSums {
  unsigned values[8];
};

INGOT_KERNEL sum_kernel(const Four* from, unsigned* to) {
  const Four four = *ingot_device::global(from + threadIdx.x);
  unsigned sum = four.values[0] + four.values[1] + four.values[2] + four.values[3];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffff, sum, distance);
  WarpSums& sums = ingot_device::shared<WarpSums>();
  if (threadIdx.x % 32 == 0) sums.values[threadIdx.x / 32] = sum;
  __syncthreads();
  for (int warp = 1; warp < 8; ++warp) sum += sums.values[warp];
  if (threadIdx.x == 0) *ingot_device::global(to) = sum;
}

extern "C" const void* sum_kernel_address() { return INGOT_KERNEL_ADDRESS(sum_kernel); }
