// Stacks of linear systems and of Cholesky factors on the CPU. Threads share the matrices.
#pragma once

#include "../os/threads.h"
#include "../simd/lanes.h"
#include "factors.h"

namespace ingot_runtime {
namespace {

// Covers a row with whole registers, and what is left of it with ever smaller ones.
template <int Bytes = kLanes * 4>
struct VectorRows {
  template <typename T, typename Operation>
  INGOT_INLINE static void apply(T* to, const T* from, Index count, Operation operation) {
    if constexpr (Bytes < 16) {
      ScalarRows::apply(to, from, count, operation);
    } else {
      typedef T Piece __attribute__((vector_size(Bytes)));
      constexpr Index kCount = Bytes / sizeof(T);
      const Index whole = count - count % kCount;
      for (Index i = 0; i < whole; i += kCount) {
        Piece old, other;
        __builtin_memcpy(&old, to + i, Bytes);
        __builtin_memcpy(&other, from + i, Bytes);
        const Piece result = operation(old, other);
        __builtin_memcpy(to + i, &result, Bytes);
      }
      VectorRows<Bytes / 2>::apply(to + whole, from + whole, count - whole, operation);
    }
  }
};

// N and Width repeat the sizes where they are constant, and are otherwise 0. `factors` is scratch like `a`.
template <Index N, Index Width, typename T>
inline void solve(Threads& threads, Index count, Index n, Index width, const T* a, const T* b, T* factors, T* x) {
  parallel_for<1>(threads, count, n * n * (n + width), [=](Index first, Index last) {
    const Index rows = N != 0 ? N : n, columns = Width != 0 ? Width : width;
    for (Index i = first; i < last; ++i) {
      __builtin_memcpy(factors + i * rows * rows, a + i * rows * rows, static_cast<size_t>(rows * rows) * sizeof(T));
      __builtin_memcpy(x + i * rows * columns, b + i * rows * columns, static_cast<size_t>(rows * columns) * sizeof(T));
      solve_in_place<VectorRows<>>(rows, columns, factors + i * rows * rows, x + i * rows * columns);
    }
  });
}

template <Index N, typename T>
inline void cholesky(Threads& threads, Index count, Index n, const T* a, T* lower) {
  parallel_for<1>(threads, count, n * n * n, [=](Index first, Index last) {
    const Index rows = N != 0 ? N : n;
    for (Index i = first; i < last; ++i)
      factor_cholesky<VectorRows<>>(rows, a + i * rows * rows, lower + i * rows * rows);
  });
}

}  // namespace
}  // namespace ingot_runtime
