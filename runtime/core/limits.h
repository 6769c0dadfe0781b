// The numbers that the runtime and the compiler must agree on, because generated code sizes its memory or picks a
// routine by them. Both include this file.
#pragma once

#include "compiler.h"

namespace ingot_runtime {

constexpr int kAlignment = 64;  // A cache line, and the widest vector.
// No product of sizes may pass this, which leaves room to add up many of them in 64 bits.
constexpr double kLargestProduct = 0x1p48;
// The room for an Instance. It is the same on every target, so that a header can give the memory as a constant.
constexpr int kInstanceBytes = 1024;
// Roughly the arithmetic that a core does in the time that it takes to hand work to another and wait for it.
constexpr int kLeastTaskWork = 16384;

// Products.
constexpr int kMostSegments = 128;
constexpr int kManyRows = 36;  // Products of this many rows or more all take the same tiles.
// The most columns whose sums are held at once. Six rows of them take a fifth of a small L1 cache.
constexpr int kBlockColumns = 256;
constexpr int kBlockFloats = 64 * 1024;  // Of a block that is packed at run time.
constexpr int kLongestWholeSum = 1024;   // A block of that depth is still one tile wide.
constexpr int kMostWaitingRows = 384;    // Those whose sums wait for the next stretch of a longer one.
constexpr int kMostStripRows = 6;        // Of a tile that is in vector registers.
constexpr int kMostTallSegments = 9;     // In a product for any taller tile.
constexpr int kMostTileInputs = 512;     // That a depthwise tile may read, for one channel.
constexpr int kMostStagedInputs = 1024;  // The bytes that a run of a staged convolution steps over.
constexpr int kBlockTerms = 2;           // The words that are kept beside each block of bytes: its scale and its sum.

// What the graph makes of a row whose softmax is not a number.
enum class Softmax : unsigned char {
  plain,
  zeros_if_hidden,  // If every score is -inf.
  zeros_if_nan,
};

// Instructions that only a tile uses, so that a portable library needs no copy of its kernels for them.
enum Extension : unsigned char {
  kAvx512Vnni = 1,
  kAvxVnni = 2,
  kAvx512Bf16 = 4,
  kAmx = 8,
  kDotProduct = 16,
  kI8mm = 32,
  kArmBf16 = 64
};

// Chains. A thread's scratch starts with what its windows hold, and each window starts on a cache line.
constexpr int kMostLinks = 5;
constexpr int kHeldFloats = 32;
constexpr int kLineFloats = 16;

// A block of weights stays in L2 while every row passes over it, and the next block arrives beside it.
constexpr int kBlockBytes = 192 * 1024;

// Up to this prime, a pass of a Fourier transform that takes its square is faster than a convolution.
constexpr int kLargestRadix = 31;

// Microcontrollers.
constexpr int kMicroAlignment = 8;
constexpr int kMicroInstanceBytes = 160;  // Enough where pointers have 64 bits, so that the sources run on a host too.
constexpr int kMostStackSegments = 32;    // The offsets of more come first in the scratch.

// CUDA.
constexpr int kBlockThreads = 256;
constexpr int kWarp = 32;
// A product is split along its depth only while it has no more pieces than this: two for each multiprocessor of an
// H100.
constexpr int kMostPieces = 264;
constexpr int kKeysAtOnce = 64;         // In attention.
constexpr int kQueriesOnCores = 128;    // In a tile of attention on the tensor cores.
constexpr int kFewRows = 4;             // A product of no more has a schedule of its own.
constexpr int kMergedRuns = 16;         // By each launch of a sort.
constexpr int kMostArguments = 512;     // As many as fit CUDA's 4 KiB.
constexpr int kWidestLoad = 16;         // In bytes. Every tensor that a kernel is given is aligned to it.
constexpr int kLaunchBytes = 68 << 10;  // Of an instance's queue.

}  // namespace ingot_runtime
