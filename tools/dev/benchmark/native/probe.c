/* Measures the machine's limits, with the widest vectors of the instruction set that it is built for.

   usage: PROGRAM THREADS SECONDS BYTES|f32|bf16|int8

   It prints the best rate that the threads reach together: bytes a second in reading a block of BYTES over and over,
   or operations a second in multiply-adds of that type. A type with no instruction of its own is widened to f32. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "support.h"

/* There must be enough independent sums to cover the latency of every multiply-add unit, and registers for them. */
#if defined(__AVX512F__)
enum { kVectorBytes = 64, kSums = 16 };
#elif defined(__AVX__)
enum { kVectorBytes = 32, kSums = 12 };
#elif defined(__aarch64__)
enum { kVectorBytes = 16, kSums = 24 };
#else
enum { kVectorBytes = 16, kSums = 12 };
#endif
enum { kMostThreads = 256, kSteps = 1 << 20, kReadsAtOnce = 8, kBytesInSample = 64 << 20 };

typedef float Reals __attribute__((vector_size(kVectorBytes)));
typedef unsigned Bits __attribute__((vector_size(kVectorBytes)));

static int threads;
static double seconds, best;
static size_t bytes;
static double (*multiply)(void);

/* Tells the compiler that the memory is read and changed, so that no work on it can be left out. */
static void use(const void* memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

/* Each adds the products in a word to each of the lanes of %0, and may overwrite %2. */
#if defined(__AVX512VNNI__)
#define ADD_BYTES "vpdpbusd %1, %1, %0"
#elif defined(__AVXVNNI__) && !defined(__AVX512F__)
#define ADD_BYTES "%{vex%} vpdpbusd %1, %1, %0"
#elif defined(__AVX2__)
#define ADD_BYTES "vpmaddubsw %1, %1, %2\nvpmaddwd %1, %2, %2\nvpaddd %2, %0, %0"
#elif defined(__ARM_FEATURE_DOTPROD)
#define ADD_BYTES "udot %0.4s, %1.16b, %1.16b"
#endif
#if defined(__AVX512BF16__)
#define ADD_HALVES "vdpbf16ps %1, %1, %0"
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define ADD_HALVES "bfdot %0.4s, %1.8h, %1.8h"
#endif
#ifdef __aarch64__
#define VECTOR "w"
#else
#define VECTOR "v"
#endif

#define DEFINE_DOTS(name, instructions, products)                                     \
  static double name(void) {                                                          \
    Bits sums[kSums] = {0}, factor = {0}, spare = {0};                                \
    for (int step = 0; step < kSteps; ++step) {                                       \
      _Pragma("GCC unroll 24") for (int i = 0; i < kSums; ++i) __asm__ volatile(      \
          instructions : "+" VECTOR(sums[i]), "+" VECTOR(factor), "+" VECTOR(spare)); \
    }                                                                                 \
    return 2.0 * kSteps * kSums * (kVectorBytes / sizeof(float)) * (products);        \
  }
#ifdef ADD_BYTES
DEFINE_DOTS(multiply_bytes, ADD_BYTES, 4)
#else
#define multiply_bytes multiply_and_add
#endif
#ifdef ADD_HALVES
DEFINE_DOTS(multiply_halves, ADD_HALVES, 2)
#else
#define multiply_halves multiply_and_add
#endif

/* Returns the FLOPs done. */
static double multiply_and_add(void) {
  static volatile float unknown = 0.5f;
  const Reals factor = (Reals){0} + unknown, term = (Reals){0} + unknown;
  Reals sums[kSums];
#pragma GCC unroll 24
  for (int i = 0; i < kSums; ++i) sums[i] = term + (float)i;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + term;
  }
  Reals total = {0};
#pragma GCC unroll 24
  for (int i = 0; i < kSums; ++i) total += sums[i];
  use(&total);
  return 2.0 * kSteps * kSums * (kVectorBytes / sizeof(float));
}

/* Returns the bytes read. Several streams keep more reads in flight than one would. */
static double read_block(const Bits* block, size_t stream_length) {
  const size_t block_bytes = stream_length * kReadsAtOnce * kVectorBytes;
  const size_t passes = 1 + kBytesInSample / block_bytes;
  Bits sums[kReadsAtOnce] = {0};
  for (size_t pass = 0; pass < passes; ++pass) {
    for (size_t at = 0; at < stream_length; ++at) {
#pragma GCC unroll 8
      for (int i = 0; i < kReadsAtOnce; ++i) sums[i] += block[i * stream_length + at];
    }
    use(block);
  }
  Bits total = {0};
#pragma GCC unroll 8
  for (int i = 0; i < kReadsAtOnce; ++i) total += sums[i];
  use(&total);
  return (double)passes * (double)block_bytes;
}

/* It spins, because waking a sleeping thread would take a share of the sample. */
static void wait_for_all(long* meetings) {
  static atomic_long arrivals;
  ++*meetings;
  for (++arrivals; arrivals < *meetings * threads;) {
  }
}

static void* work(void* is_first) {
  static atomic_int finished;
  /* An odd length keeps the streams in different cache sets. */
  const size_t stream_length = bytes / threads / kReadsAtOnce / kVectorBytes | 1;
  Bits* block = allocate(stream_length * kReadsAtOnce * kVectorBytes);
  memset(block, 1, stream_length * kReadsAtOnce * kVectorBytes);
  long meetings = 0;
  wait_for_all(&meetings);
  const double end = now() + seconds;
  for (int sample = 1; !finished; ++sample) {
    const double start = now();
    wait_for_all(&meetings);
    const double amount = bytes == 0 ? multiply() : read_block(block, stream_length);
    wait_for_all(&meetings);
    if (is_first) {
      const double rate = threads * amount / (now() - start);
      if (rate > best) best = rate;
      finished = sample >= 3 && now() > end;
    }
    wait_for_all(&meetings);
  }
  free(block);
  return NULL;
}

int main(int argc, char** argv) {
  require(argc == 4, "usage: PROGRAM THREADS SECONDS BYTES|f32|bf16|int8");
  threads = atoi(argv[1]);
  seconds = atof(argv[2]);
  bytes = strtoull(argv[3], NULL, 10);
  multiply = strcmp(argv[3], "int8") == 0   ? multiply_bytes
             : strcmp(argv[3], "bf16") == 0 ? multiply_halves
                                            : multiply_and_add;
  require(threads >= 1 && threads <= kMostThreads, "the number of threads is out of range");
  pthread_t others[kMostThreads];
  for (int i = 1; i < threads; ++i) require(pthread_create(&others[i], NULL, work, NULL) == 0, "cannot start a thread");
  work(&threads);
  for (int i = 1; i < threads; ++i) pthread_join(others[i], NULL);
  printf("%.9g\n", best);
  return 0;
}
