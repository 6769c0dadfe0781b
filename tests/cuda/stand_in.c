/* Stands in for NVIDIA's driver and, when it is preloaded, for the CUDA runtime. It runs no kernel: it checks what it
   is handed, and appends what it sees to the file `calls`. $GPUS lists its GPUs' architectures, as in "80 86". */
#define _GNU_SOURCE
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int architectures[2];
static int current_device;

static void record(const char* what, const char* detail) {
  FILE* file = fopen("calls", "a");
  fprintf(file, "%s %s\n", what, detail);
  fclose(file);
}

static int count_gpus(void) {
  const int count = sscanf(getenv("GPUS"), "%d %d", &architectures[0], &architectures[1]);
  return count > 0 ? count : 0;
}

CUresult cuInit(unsigned flags) { return count_gpus() > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDeviceGetCount(int* count) { return *count = count_gpus(), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int number) { return *device = 100 + number, CUDA_SUCCESS; }

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  snprintf(name, room, "Stand-in %d", device - 100);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return *value = architectures[device - 100] / 10, 0;
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return *value = architectures[device - 100] % 10, 0;
  return CUDA_ERROR_INVALID_VALUE;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, enum cudaJitOption* jit_options,
                                void** jit_values, unsigned jit_count, enum cudaLibraryOption* options, void** values,
                                unsigned count) {
  const Elf64_Ehdr* header = code;
  char target[32] = "";
  if (memcmp(code, ELFMAG, SELFMAG) != 0) {
    sscanf(strstr(code, ".target"), ".target %31s", target);
    record("ptx", target);
  } else if (header->e_machine == EM_CUDA) {
    /* The architecture has moved up a byte in the eighth version of the format. */
    snprintf(target, sizeof target, "sm_%u", header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
    record("cubin", target);
  }
  *library = (cudaLibrary_t)code;
  return cudaSuccess;
}

/* A kernel's handle is its name. */
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  const char* image = (const char*)library;
  const Elf64_Ehdr* header = (const Elf64_Ehdr*)image;
  const int is_cubin = memcmp(image, ELFMAG, SELFMAG) == 0;
  char wanted[256];
  const int length = snprintf(wanted, sizeof wanted, is_cubin ? ".text.%s" : ".entry %s(", name) + is_cubin;
  if (!memmem(image, is_cubin ? header->e_shoff : strlen(image), wanted, length)) return cudaErrorSymbolNotFound;
  *kernel = (cudaKernel_t)name;
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return record("unload", "library"), cudaSuccess; }

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                             cudaStream_t stream) {
  record(current_device == 0 ? "launch-on-0" : "launch-on-1", kernel);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) { return *count = count_gpus(), cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = current_device, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return current_device = device, cudaSuccess; }
cudaError_t cudaMalloc(void** memory, size_t bytes) { return *memory = calloc(bytes, 1), cudaSuccess; }
cudaError_t cudaFree(void* memory) { return free(memory), cudaSuccess; }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
  memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  memset(to, byte, bytes);
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes* attributes, const void* kernel) { return cudaSuccess; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* made, unsigned flags) { return *made = cudaStreamPerThread, 0; }
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode* mode) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* made, unsigned flags) { return *made = NULL, cudaSuccess; }
cudaError_t cudaGetLastError(void) { return cudaSuccess; }
