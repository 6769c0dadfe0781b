// A map that reads along one axis and writes along another, by squares in shared memory, so that both are coalesced.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

template <typename T>
struct Square {
  T elements[kWarp][kWarp + 1];  // The spare column puts a column's elements in different banks.
};

// Calls write(item, i, j, read(item, i, j)) for all of [items][down][across]. Reading runs along i, and writing along
// j.
template <typename Read, typename Write>
INGOT_FUNCTION void transpose(Index items, Index down, Index across, Read read, Write write) {
  auto& square = shared<Square<decltype(read(0, 0, 0))>>().elements;
  const Index tall = ceil_quotient(down, kWarp), wide = ceil_quotient(across, kWarp);
  const int lane = thread_number() % kWarp;
  for (Index number = block_number(); number < items * tall * wide; number += block_count()) {
    const Index item = number / wide / tall, i = number / wide % tall * kWarp, j = number % wide * kWarp;
    for (int line = thread_number() / kWarp; line < kWarp; line += kBlockThreads / kWarp) {
      if (i + lane < down && j + line < across) square[line][lane] = read(item, i + lane, j + line);
    }
    __syncthreads();
    for (int line = thread_number() / kWarp; line < kWarp; line += kBlockThreads / kWarp) {
      if (i + line < down && j + lane < across) write(item, i + line, j + lane, square[lane][line]);
    }
    __syncthreads();
  }
}

}  // namespace
}  // namespace ingot_runtime
