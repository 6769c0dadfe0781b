// Fourier transforms of any length, in f64 and n log n, a line to a block: Stockham's passes where the length has only
// small prime factors, and otherwise Bluestein's convolution. codegen/cuda/library.cpp sizes the scratch to match.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

struct alignas(16) Complex {
  double re, im;

  INGOT_DEVICE Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  INGOT_DEVICE Complex operator*(Complex w) const { return {re * w.re - im * w.im, re * w.im + im * w.re}; }
  INGOT_DEVICE Complex conjugate() const { return {re, -im}; }
};

// e^(-2 pi i k / n)
INGOT_FUNCTION Complex root_of_unity(int64_t k, int64_t n) {
  Complex root{};
  ::sincospi(-2 * static_cast<double>(k) / static_cast<double>(n), &root.im, &root.re);
  return root;
}

// Sets to[k] = element(k) for each k below `count`, as a whole block.
template <typename Function>
INGOT_FUNCTION void fill(Complex* to, Index count, Function element) {
  for (Index k = thread_number(); k < count; k += kBlockThreads) store(to + k, element(k));
  __syncthreads();
}

// The forward transform of `data`, which ends either there or in `spare`; the two are exchanged to say which.
INGOT_FUNCTION void stockham(Index count, Complex*& data, Complex*& spare) {
  for (Index stride = 1, n = count; n > 1;) {
    Index radix = n % 4 == 0 ? 4 : 2;
    while (n % radix != 0) ++radix;
    const Index rest = n / radix;
    Complex* const from = data;
    fill(spare, count, [=](Index at) {
      const Index k = at / stride % radix, p = at / stride / radix;
      const Complex* const terms = from + at % stride + stride * p;
      const Complex turn = root_of_unity(k, radix);
      Complex sum = load(terms + stride * rest * (radix - 1));
      for (Index j = radix - 1; j-- > 0;) sum = (k == 0 ? sum : sum * turn) + load(terms + stride * rest * j);
      return p * k == 0 ? sum : sum * root_of_unity(p * k, n);
    });
    data = spare;
    spare = from;
    stride *= radix;
    n = rest;
  }
}

// The length itself, or that of the convolution, which is below four times it.
INGOT_FUNCTION Index working_length(Index length) {
  Index rest = length, padded = 1;
  for (Index factor = 2; factor <= kLargestRadix; ++factor) {
    while (rest > 1 && rest % factor == 0) rest /= factor;
  }
  while (padded < 2 * length - 1) padded *= 2;
  return rest <= 1 ? length : padded;
}

// Transforms each of `lines` lines, with no scaling. A block has `room` complex numbers of scratch: two lines of the
// working length, or three for a convolution.
template <bool Inverse, bool Real, typename T>
INGOT_FUNCTION void fourier_transform(Index lines, Index length, Index room, double* scratch, const T* x, T* y) {
  const Index bins = Real ? length / 2 + 1 : length, signal = Real ? length : 2 * length;
  const Index from = Inverse ? 2 * bins : signal, to = Inverse ? signal : 2 * bins, padded = working_length(length);
  const bool convolves = padded != length;
  Complex* data = reinterpret_cast<Complex*>(scratch) + block_number() * room;
  Complex *spare = data + padded, *filter = spare + padded;
  const auto chirp = [=](int64_t k) { return root_of_unity(k * k % (2 * int64_t{length}), 2 * int64_t{length}); };
  if (convolves) {
    fill(filter, padded, [=](Index k) {
      return smaller(k, padded - k) < length ? chirp(smaller(k, padded - k)).conjugate() : Complex{};
    });
    stockham(padded, filter, spare);
  }
  for (Index line = block_number(); line < lines; line += block_count()) {
    const T* const in = x + line * from;
    T* const out = y + line * to;
    // An inverse transform is a forward one between two conjugations.
    fill(data, padded, [=](Index k) {
      if (k >= length) return Complex{};
      const Index bin = Real && Inverse ? smaller(k, length - k) : k;
      Complex element{load(in + (Real && !Inverse ? k : 2 * bin)), 0};
      if (!Real || (Inverse && bin != 0 && 2 * bin != length)) element.im = load(in + 2 * bin + 1);
      if (Inverse && bin == k) element = element.conjugate();
      return convolves ? element * chirp(k) : element;
    });
    stockham(padded, data, spare);
    if (convolves) {
      fill(data, padded, [=](Index k) { return (load(data + k) * load(filter + k)).conjugate(); });
      stockham(padded, data, spare);
    }
    for (Index k = thread_number(); k < (Inverse ? length : bins); k += kBlockThreads) {
      Complex result = length > 0 ? load(data + k) : Complex{};
      if (convolves) result = result.conjugate() * chirp(k) * Complex{1 / static_cast<double>(padded), 0};
      if (Real && (k == 0 || 2 * k == length)) result.im = 0;
      store(out + (Real && Inverse ? k : 2 * k), static_cast<T>(result.re));
      if (!Real || !Inverse) store(out + 2 * k + 1, static_cast<T>(Inverse ? -result.im : result.im));
    }
    __syncthreads();
  }
}

}  // namespace
}  // namespace ingot_runtime
