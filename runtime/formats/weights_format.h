// The file N.weights: a header, the constants, and a checksum of the constants. The compiler writes it from these
// types.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace ingot_runtime {
namespace {

constexpr char kWeightsMagic[8] = {'I', 'N', 'G', 'O', 'T', 'W', 'T', 'S'};
constexpr uint64_t kWeightsVersion = 1;

// 64 bytes, so that the constants start on a cache line.
struct WeightsHeader {
  char magic[8];
  uint64_t version;
  uint64_t bytes;  // Of the constants: a multiple of 64.
  uint64_t unused;
  char model_hash[32];  // Of the kernels and the constants, in hexadecimal.
};

// Fletcher's sums over 64-bit words, which run at the speed of memory.
struct WeightsChecksum {
  uint64_t sum;
  uint64_t sum_of_sums;

  void add(const char* words, size_t bytes) {
    WeightsChecksum own = *this;
    for (size_t i = 0; i < bytes; i += sizeof(uint64_t)) {
      uint64_t word = 0;
      __builtin_memcpy(&word, words + i, sizeof word);
      own.sum += word;
      own.sum_of_sums += own.sum;
    }
    *this = own;
  }
};

}  // namespace
}  // namespace ingot_runtime
