// Elimination and Cholesky's factorisation of one matrix, for a processor or for one thread of a GPU. All the work is
// on whole rows, so that `Rows::apply(to, from, count, operation)` may do it in vectors.
#pragma once

#include "../simd/maths.h"

namespace ingot_runtime {
namespace {

template <typename T>
struct LessMultiple {
  T factor;
  template <typename V>
  INGOT_FUNCTION V operator()(V to, V from) const {
    return to - from * factor;
  }
};

template <typename T>
struct Quotient {
  T divisor;
  template <typename V>
  INGOT_FUNCTION V operator()(V, V from) const {
    return from / divisor;
  }
};

struct ScalarRows {
  template <typename T, typename Operation>
  INGOT_DEVICE INGOT_INLINE static void apply(T* to, const T* from, Index count, Operation operation) {
    for (Index i = 0; i < count; ++i) store(to + i, operation(load(to + i), load(from + i)));
  }
};

// The distance from 1 to the next number.
template <typename T>
INGOT_FUNCTION T precision_of() {
  return T{1} / static_cast<T>(int64_t{1} << (sizeof(T) == 4 ? 23 : 52));
}

template <typename T>
INGOT_FUNCTION void mark_failure(T* result, Index count) {
  for (Index i = 0; i < count; ++i) store(result + i, static_cast<T>(kInfinity));
}

template <typename T>
INGOT_FUNCTION void exchange_rows(T* first, T* second, Index count) {
  for (Index i = 0; i < count; ++i) {
    const T held = load(first + i);
    store(first + i, load(second + i));
    store(second + i, held);
  }
}

// `a` is [n][n] and `x` is [n][width]. They start as the system, and end as its factors and its solution.
template <typename Rows, typename T>
INGOT_FUNCTION void solve_in_place(Index n, Index width, T* a, T* x) {
  // The rows of `a` start further on at each step, and loads that straddle fresh stores wait for them.
  constexpr Index kShortRow = 16;
  for (Index k = 0; k < n; ++k) {
    T* const row = a + k * n;
    Index best = k;
    T largest = abs(load(row + k));
    for (Index i = k + 1; i < n; ++i) {
      const T size = abs(load(a + i * n + k));
      if (size > largest || isnan(size)) best = i, largest = size;
    }
    if (best != k) {
      exchange_rows(row, a + best * n, n);
      exchange_rows(x + k * width, x + best * width, width);
    }
    T terms = 0;
    for (Index j = 0; j < k; ++j) terms += abs(load(row + j) * load(a + j * n + k));
    if (largest <= precision_of<T>() * terms) return mark_failure(x, n * width);
    for (Index i = k + 1; i < n; ++i) {
      T* const below = a + i * n + k;
      const LessMultiple<T> cleared{load(below) / load(row + k)};
      store(below, cleared.factor);
      if (n <= kShortRow) ScalarRows::apply(below + 1, row + k + 1, n - k - 1, cleared);
      if (n > kShortRow) Rows::apply(below + 1, row + k + 1, n - k - 1, cleared);
      Rows::apply(x + i * width, x + k * width, width, cleared);
    }
  }
  for (Index k = n; k-- > 0;) {
    Rows::apply(x + k * width, x + k * width, width, Quotient<T>{load(a + k * n + k)});
    for (Index i = 0; i < k; ++i)
      Rows::apply(x + i * width, x + k * width, width, LessMultiple<T>{load(a + i * n + k)});
  }
}

// It makes the transposed factor, whose rows are contiguous, and turns that over at the end.
template <typename Rows, typename T>
INGOT_FUNCTION void factor_cholesky(Index n, const T* a, T* lower) {
  for (Index i = 0; i < n; ++i) {
    for (Index j = i; j < n; ++j) store(lower + i * n + j, load(a + j * n + i));
  }
  for (Index k = 0; k < n; ++k) {
    T* const diagonal = lower + k * n + k;
    for (Index i = 0; i < k; ++i)
      Rows::apply(diagonal, lower + i * n + k, n - k, LessMultiple<T>{load(lower + i * n + k)});
    if (load(diagonal) <= precision_of<T>() * load(a + k * n + k)) return mark_failure(lower, n * n);
    store(diagonal, sqrt(load(diagonal)));
    Rows::apply(diagonal + 1, diagonal + 1, n - k - 1, Quotient<T>{load(diagonal)});
  }
  for (Index i = 0; i < n; ++i) {
    for (Index j = i + 1; j < n; ++j) {
      store(lower + j * n + i, load(lower + i * n + j));
      store(lower + i * n + j, T{0});
    }
  }
}

}  // namespace
}  // namespace ingot_runtime
