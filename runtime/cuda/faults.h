// Failures that only the GPU can see, and the two kernels that every library has: a copy and an assertion.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

// `site` is the place in the host code that has launched this kernel.
INGOT_FUNCTION void raise_fault(State* state, int site) { atomicCAS(global(&state->fault), 0, site); }

INGOT_FUNCTION bool has_failed(const State* state) { return load(&state->fault) != 0; }

// An index from data, where a negative one counts from the end. One out of range is a fault and gives 0, so that the
// kernel can finish inside its buffers. The size is never 0.
INGOT_FUNCTION Index checked_index(int64_t index, Index size, State* state, int site) {
  if (index >= -size && index < size) return static_cast<Index>(index < 0 ? index + size : index);
  raise_fault(state, site);
  return 0;
}

template <typename Word>
INGOT_FUNCTION void copy_words(int64_t bytes, const uint8_t* from, uint8_t* to) {
  const int64_t count = bytes / static_cast<int64_t>(sizeof(Word)), step = int64_t{block_count()} * kBlockThreads;
  for (int64_t i = int64_t{block_number()} * kBlockThreads + thread_number(); i < count; i += step)
    store(reinterpret_cast<Word*>(to) + i, load(reinterpret_cast<const Word*>(from) + i));
}

}  // namespace

// `guard` is null unless `to` is a variable.
INGOT_KERNEL copy_kernel(const State* guard, int64_t bytes, const uint8_t* from, uint8_t* to) {
  if (guard != nullptr && has_failed(guard)) return;
  const uintptr_t bits = reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to) | bytes;
  if (bits % 16 == 0) return copy_words<Quad<uint32_t>>(bytes, from, to);
  if (bits % 4 == 0) return copy_words<uint32_t>(bytes, from, to);
  copy_words<uint8_t>(bytes, from, to);
}

INGOT_KERNEL assert_kernel(State* state, int site, const uint8_t* condition) {
  if (thread_number() == 0 && load(condition) == 0) raise_fault(state, site);
}

}  // namespace ingot_runtime
