// The host side of Ingot's CUDA emulator: the part of the CUDA runtime that generated libraries and their callers use,
// for C and C++. Its symbols are named ingot_emulator_*, so that they cannot clash with libcudart's.
//
// - The host crashes if it dereferences a device pointer. Fresh device memory has every bit set, which is a NaN.
// - Work on a stream runs only when something waits for it: a synchronisation, a copy to the host, or cudaFree. As on a
//   GPU, cudaMemcpy to the device may return before the bytes arrive, which a non-blocking stream can see.
// - A graph runs the last-added node that its dependencies allow, so that a missing one shows.
// - A kernel's fault is returned by the call that waited for it, and by every later one on that device.
// - cudaGetErrorString gives the detail of this thread's last error of that kind.
// - Memory, streams and executable graphs may be used only while their own device is current.
// - A kernel is unknown until its file's constructors have run. A call after the emulator's handler of exit aborts.
// - Any number of threads may call at once. The calls take turns.
//
// The first call reads these from the environment:
//   INGOT_EMULATOR_DEVICES    How many there are, by default 2. With 0, calls give cudaErrorNoDevice.
//   INGOT_EMULATOR_MEGABYTES  The memory of all devices together, by default half of the machine's.
//   INGOT_EMULATOR_ORDER      forward, or reverse to run the last block and the last thread first.
#pragma once

#include <stddef.h>

#define cudaDeviceSynchronize ingot_emulator_cudaDeviceSynchronize
#define cudaEventCreate ingot_emulator_cudaEventCreate
#define cudaEventCreateWithFlags ingot_emulator_cudaEventCreateWithFlags
#define cudaEventDestroy ingot_emulator_cudaEventDestroy
#define cudaEventRecord ingot_emulator_cudaEventRecord
#define cudaEventRecordWithFlags ingot_emulator_cudaEventRecordWithFlags
#define cudaEventSynchronize ingot_emulator_cudaEventSynchronize
#define cudaFree ingot_emulator_cudaFree
#define cudaFuncGetAttributes ingot_emulator_cudaFuncGetAttributes
#define cudaGetDevice ingot_emulator_cudaGetDevice
#define cudaGetDeviceCount ingot_emulator_cudaGetDeviceCount
#define cudaGetErrorString ingot_emulator_cudaGetErrorString
#define cudaGetLastError ingot_emulator_cudaGetLastError
#define cudaGraphAddKernelNode ingot_emulator_cudaGraphAddKernelNode
#define cudaGraphCreate ingot_emulator_cudaGraphCreate
#define cudaGraphDestroy ingot_emulator_cudaGraphDestroy
#define cudaGraphExecDestroy ingot_emulator_cudaGraphExecDestroy
#define cudaGraphExecKernelNodeSetParams ingot_emulator_cudaGraphExecKernelNodeSetParams
#define cudaGraphInstantiate ingot_emulator_cudaGraphInstantiate
#define cudaGraphInstantiateWithFlags ingot_emulator_cudaGraphInstantiateWithFlags
#define cudaGraphLaunch ingot_emulator_cudaGraphLaunch
#define cudaLaunchKernel ingot_emulator_cudaLaunchKernel
#define cudaMalloc ingot_emulator_cudaMalloc
#define cudaMemcpy ingot_emulator_cudaMemcpy
#define cudaMemcpyAsync ingot_emulator_cudaMemcpyAsync
#define cudaMemset ingot_emulator_cudaMemset
#define cudaMemsetAsync ingot_emulator_cudaMemsetAsync
#define cudaSetDevice ingot_emulator_cudaSetDevice
#define cudaStreamBeginCapture ingot_emulator_cudaStreamBeginCapture
#define cudaStreamCreate ingot_emulator_cudaStreamCreate
#define cudaStreamCreateWithFlags ingot_emulator_cudaStreamCreateWithFlags
#define cudaStreamDestroy ingot_emulator_cudaStreamDestroy
#define cudaStreamEndCapture ingot_emulator_cudaStreamEndCapture
#define cudaStreamIsCapturing ingot_emulator_cudaStreamIsCapturing
#define cudaStreamSynchronize ingot_emulator_cudaStreamSynchronize
#define cudaStreamWaitEvent ingot_emulator_cudaStreamWaitEvent
#define cudaThreadExchangeStreamCaptureMode ingot_emulator_cudaThreadExchangeStreamCaptureMode

#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaEventDefault 0
#define cudaEventDisableTiming 2
#define cudaEventRecordDefault 0
#define cudaEventRecordExternal 1

typedef enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInvalidMemcpyDirection = 21,
  cudaErrorStubLibrary = 34,
  cudaErrorInsufficientDriver = 35,
  cudaErrorDevicesUnavailable = 46,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorUnsupportedPtxVersion = 222,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorIllegalState = 401,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorMisalignedAddress = 716,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorSystemNotReady = 802,
  cudaErrorSystemDriverMismatch = 803,
  cudaErrorCompatNotSupportedOnDevice = 804,
  cudaErrorStreamCaptureUnsupported = 900,
  cudaErrorStreamCaptureInvalidated = 901,
  cudaErrorStreamCaptureMerge = 902,
  cudaErrorStreamCaptureUnmatched = 903,
  cudaErrorStreamCaptureUnjoined = 904,
  cudaErrorStreamCaptureIsolation = 905,
  cudaErrorStreamCaptureImplicit = 906,
  cudaErrorCapturedEvent = 907,
  cudaErrorStreamCaptureWrongThread = 908,
  cudaErrorUnknown = 999
} cudaError_t;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed
};
enum cudaStreamCaptureStatus {
  cudaStreamCaptureStatusNone,
  cudaStreamCaptureStatusActive,
  cudaStreamCaptureStatusInvalidated
};

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef struct CUgraph_st* cudaGraph_t;
typedef struct CUgraphNode_st* cudaGraphNode_t;
typedef struct CUgraphExec_st* cudaGraphExec_t;

typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1) : x(width), y(height), z(depth) {}
#endif
} dim3;

struct cudaFuncAttributes {
  int maxThreadsPerBlock;
};

struct cudaKernelNodeParams {
  void* func;
  dim3 gridDim;
  dim3 blockDim;
  unsigned sharedMemBytes;
  void** kernelParams;
  void** extra;
};

#ifdef __cplusplus
#define INGOT_EMULATOR_DEFAULT(value) = value  // NOLINT(bugprone-macro-parentheses)
extern "C" {
#else
#define INGOT_EMULATOR_DEFAULT(value)
#endif
#pragma GCC visibility push(default)

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceSynchronize(void);
cudaError_t cudaGetLastError(void);

cudaError_t cudaMalloc(void** pointer, size_t bytes);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, enum cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream INGOT_EMULATOR_DEFAULT(nullptr));
cudaError_t cudaMemset(void* to, int value, size_t bytes);
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream INGOT_EMULATOR_DEFAULT(nullptr));

cudaError_t cudaStreamCreate(cudaStream_t* stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags INGOT_EMULATOR_DEFAULT(0));
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus* status);
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode* mode);

cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream INGOT_EMULATOR_DEFAULT(nullptr));
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventDestroy(cudaEvent_t event);

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes* attributes, const void* kernel);
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream);

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags);
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                   size_t dependency_count, const struct cudaKernelNodeParams* parameters);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags INGOT_EMULATOR_DEFAULT(0));
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags INGOT_EMULATOR_DEFAULT(0));
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams* parameters);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#undef INGOT_EMULATOR_DEFAULT
