// The host code of the test's shared object, which shows that the runtime's headers are valid C.
#include <ingot_emulator_control.h>

const void* sum_kernel_address(void);

cudaError_t sum_of_1024(const unsigned* values, unsigned* total) {
  const dim3 grid = {1, 1, 1}, block = {256, 1, 1};
  void *from = NULL, *to = NULL;
  void* arguments[] = {(void*)&from, (void*)&to};
  cudaMalloc(&from, 1024 * sizeof *values);
  cudaMalloc(&to, sizeof *total);
  cudaMemcpy(from, values, 1024 * sizeof *values, cudaMemcpyHostToDevice);
  cudaLaunchKernel(sum_kernel_address(), grid, block, arguments, 0, NULL);
  cudaMemcpy(total, to, sizeof *total, cudaMemcpyDeviceToHost);
  cudaFree(from);
  cudaFree(to);
  return cudaGetLastError();
}
