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

constexpr Index kMostUnrolled = 8;
// NOLINTNEXTLINE(bugprone-macro-parentheses): `i` is declared here.
#define INGOT_EACH(i, first, last) _Pragma("GCC unroll 8") for (Index i = (first); i < (last); ++i)

// A system of few unknowns, with every loop unrolled, so that its steps overlap and none waits for memory. It does the
// arithmetic of solve_in_place.
template <Index N, Index Width, typename T>
class SmallSystem {
 public:
  // False if it is singular.
  INGOT_INLINE bool factor(const T* a) {
    INGOT_EACH(i, 0, N) {
      order_[i] = i;
      INGOT_EACH(j, 0, N) m_[i][j] = load(a + i * N + j);
    }
    bool is_regular = true;
    INGOT_EACH(k, 0, N) {
      Index best = k;
      T largest = abs(m_[k][k]), terms = 0;
      INGOT_EACH(i, k + 1, N) {
        if (abs(m_[i][k]) > largest || isnan(m_[i][k])) best = i, largest = abs(m_[i][k]);
      }
      if (best != k) {
        exchange_rows(m_[k], m_[best], N);
        exchange_rows(order_ + k, order_ + best, 1);
      }
      INGOT_EACH(j, 0, k) terms += abs(m_[k][j] * m_[j][k]);
      is_regular = is_regular && !(largest <= precision_of<T>() * terms);
      INGOT_EACH(i, k + 1, N) {
        m_[i][k] /= m_[k][k];
        INGOT_EACH(j, k + 1, N) m_[i][j] -= m_[k][j] * m_[i][k];
      }
    }
    return is_regular;
  }

  // For the last `Rest` columns.
  template <Index Rest = Width, int Bytes = kLanes * 4>
  INGOT_INLINE void substitute(const T* b, T* x) const {
    typedef T Piece __attribute__((vector_size(Bytes)));
    constexpr Index kCount = Bytes / sizeof(T);
    for (Index first = Width - Rest; first + kCount <= Width; first += kCount) {
      Piece rows[N];
      INGOT_EACH(i, 0, N) {
        Piece row;
        __builtin_memcpy(&row, b + order_[i] * Width + first, Bytes);
        INGOT_EACH(k, 0, i) row -= rows[k] * m_[i][k];
        rows[i] = row;
      }
      INGOT_EACH(back, 1, N + 1) {
        const Index k = N - back;
        const Piece row = rows[k] / m_[k][k];
        INGOT_EACH(i, 0, k) rows[i] -= row * m_[i][k];
        __builtin_memcpy(x + k * Width + first, &row, Bytes);
      }
    }
    if constexpr (Rest % kCount != 0) substitute<Rest % kCount, Bytes / 2>(b, x);
  }

 private:
  T m_[N][N];
  Index order_[N];
};

// N and Width repeat the sizes where they are constant, and are otherwise 0. `factors` is scratch like `a`.
template <Index N, Index Width, typename T>
inline void solve(Threads& threads, Index count, Index n, Index width, const T* a, const T* b, T* factors, T* x) {
  parallel_for<1>(threads, count, n * n * (n + width), [=](Index first, Index last) {
    const Index rows = N != 0 ? N : n, columns = Width != 0 ? Width : width;
    for (Index i = first; i < last; ++i) {
      const Index matrix = i * rows * rows, solution = i * rows * columns;
      if constexpr (N != 0 && N <= kMostUnrolled && Width != 0) {
        SmallSystem<N, Width, T> system;
        if (system.factor(a + matrix)) {
          system.substitute(b + solution, x + solution);
        } else {
          mark_failure(x + solution, N * Width);
        }
      } else {
        __builtin_memcpy(factors + matrix, a + matrix, static_cast<size_t>(rows * rows) * sizeof(T));
        __builtin_memcpy(x + solution, b + solution, static_cast<size_t>(rows * columns) * sizeof(T));
        solve_in_place<VectorRows<>>(rows, columns, factors + matrix, x + solution);
      }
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
