/* Classifies handwritten digits on a GPU: first from host memory, then from device memory on a stream. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

enum { kPixels = 8 * 8, kClasses = 10, kMostDigits = 100, kNoGpuStatus = 3 };

static digits_model* model;
static int labels[kMostDigits];
static float images[kMostDigits][kPixels];
static float from_host[kMostDigits][kClasses];
static float from_stream[kMostDigits][kClasses];

/* Without an instance, digits_error gives the reason that none could be made. */
static void check(int status) {
  if (status == digits_ok) return;
  fprintf(stderr, "error: %s\n%s\n", digits_status_text(status), digits_error(model));
  exit(status == digits_no_device ? kNoGpuStatus : 1);
}

static void check_cuda(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
  exit(1);
}

/* A line holds the true digit, then its pixels. Returns how many there are. */
static int read_digits(FILE* file) {
  int count = 0;
  for (; count < kMostDigits && fscanf(file, "%d", &labels[count]) == 1; ++count) {
    for (int i = 0; i < kPixels; ++i) {
      if (fscanf(file, "%f", &images[count][i]) != 1) return count;
    }
  }
  return count;
}

/* Queues the copies and every call, and waits only once. */
static void classify_on_stream(int count) {
  cudaStream_t stream = NULL;
  void* inputs = NULL;
  void* outputs = NULL;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check_cuda(cudaMalloc(&inputs, sizeof images));
  check_cuda(cudaMalloc(&outputs, sizeof from_stream));

  check_cuda(cudaMemcpyAsync(inputs, images, count * sizeof images[0], cudaMemcpyHostToDevice, stream));
  for (int i = 0; i < count; ++i) {
    check(digits_run_async(model, (float*)inputs + i * kPixels, (float*)outputs + i * kClasses, stream));
  }
  check_cuda(cudaMemcpyAsync(from_stream, outputs, count * sizeof from_stream[0], cudaMemcpyDeviceToHost, stream));
  check_cuda(cudaStreamSynchronize(stream));
  check(digits_synchronize(model)); /* It reports what the kernels have met, such as a bad index. */

  check_cuda(cudaFree(inputs));
  check_cuda(cudaFree(outputs));
  check_cuda(cudaStreamDestroy(stream));
}

static int count_right(float (*probabilities)[kClasses], int count) {
  int right = 0;
  for (int i = 0; i < count; ++i) {
    int best = 0;
    for (int j = 1; j < kClasses; ++j) {
      if (probabilities[i][j] > probabilities[i][best]) best = j;
    }
    right += best == labels[i];
  }
  return right;
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (file == NULL) {
    fprintf(stderr, "usage: %s samples/digits/held_out.txt\n", argv[0]);
    return 2;
  }
  const int count = read_digits(file);
  fclose(file);

  digits_options options = {0};
  options.device = 0;
  check(digits_create(&options, &model));

  for (int i = 0; i < count; ++i) check(digits_run(model, images[i], from_host[i]));
  printf("from host memory: %d of %d right\n", count_right(from_host, count), count);

  classify_on_stream(count);
  printf("on a stream: %d of %d right\n", count_right(from_stream, count), count);
  printf("device memory: %zu bytes\n", digits_device_bytes(model));

  digits_destroy(model);
  return 0;
}
