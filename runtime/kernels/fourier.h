// Fourier transforms of any length, in f64 and n log n: Stockham's passes where the length has only small prime
// factors, and otherwise Bluestein's convolution. codegen/kernel/library.cpp sizes the scratch memory to match.
#pragma once

#include "../os/threads.h"
#include "../simd/lanes.h"

namespace ingot_runtime {
namespace {

// Four lanes are filled from the second pass on, where eight would wait for the third.
constexpr Index kFourierLanes = kLanes > 4 ? 4 : 2;
typedef double FourierVector __attribute__((vector_size(kFourierLanes * sizeof(double))));
template <typename V>
constexpr Index kLanesOf = kIsVector<V> ? kFourierLanes : 1;

template <typename V>
struct Complex {
  V re, im;

  INGOT_INLINE Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  INGOT_INLINE Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  INGOT_INLINE Complex operator*(double scale) const { return {re * scale, im * scale}; }
  INGOT_INLINE Complex operator*(Complex<double> w) const { return {re * w.re - im * w.im, re * w.im + im * w.re}; }
  INGOT_INLINE Complex conjugate() const { return {re, -im}; }
  INGOT_INLINE Complex over_i() const { return {im, -re}; }
};

// Complex numbers with their real and their imaginary parts apart, so that vectors need no shuffles.
struct Planes {
  double* re;
  double* im;

  template <typename V = double>
  INGOT_INLINE Complex<V> get(Index at) const {
    Complex<V> value;
    __builtin_memcpy(&value.re, re + at, sizeof(V));
    __builtin_memcpy(&value.im, im + at, sizeof(V));
    return value;
  }
  template <typename V>
  INGOT_INLINE void set(Index at, Complex<V> value) const {
    __builtin_memcpy(re + at, &value.re, sizeof(V));
    __builtin_memcpy(im + at, &value.im, sizeof(V));
  }
  // With the parts exchanged before and after, a forward transform is an inverse one.
  INGOT_INLINE Planes exchanged() const { return {im, re}; }
};

inline Planes take_planes(double*& memory, Index count) {
  memory += 2 * count;
  return {memory - 2 * count, memory - count};
}

// e^(-2 pi i k / n) for each k below n, as pairs. A larger table serves with a step.
struct Roots {
  const double* pairs;
  Index step;

  INGOT_INLINE Complex<double> operator[](Index k) const {
    return {load(pairs + 2 * k * step), load(pairs + 2 * k * step + 1)};
  }
};

inline Complex<double> root_of_unity(Index k, Index n) {
  const double angle = -6.283185307179586477 * static_cast<double>(k) / static_cast<double>(n);
  return {__builtin_cos(angle), __builtin_sin(angle)};
}

// Each is a product of two, of which the C library computes about the square root of n.
inline Roots take_roots(double*& memory, Index n) {
  const Roots roots{memory, 1};
  Index block = 1;
  while (block * block < n) block *= 2;
  Complex<double> coarse{1, 0};
  for (Index k = 0; k < n; ++k, memory += 2) {
    const Index fine = k & (block - 1);
    if (fine == 0) coarse = root_of_unity(k, n);
    const Complex<double> root = k < block ? root_of_unity(k, n) : fine == 0 ? coarse : coarse * roots[fine];
    store(memory, root.re);
    store(memory + 1, root.im);
  }
  return roots;
}

template <typename V>
INGOT_INLINE inline void butterfly(Complex<V> (&a)[2]) {
  const Complex<V> first = a[0];
  a[0] = first + a[1];
  a[1] = first - a[1];
}

template <typename V>
INGOT_INLINE inline void butterfly(Complex<V> (&a)[3]) {
  const Complex<V> sum = a[1] + a[2], even = a[0] - sum * 0.5, odd = (a[1] - a[2]).over_i() * 0.86602540378443864676;
  a[0] = a[0] + sum;
  a[1] = even + odd;
  a[2] = even - odd;
}

template <typename V>
INGOT_INLINE inline void butterfly(Complex<V> (&a)[4]) {
  const Complex<V> first = a[0] + a[2], second = a[1] + a[3], even = a[0] - a[2], odd = (a[1] - a[3]).over_i();
  a[0] = first + second;
  a[1] = even + odd;
  a[2] = first - second;
  a[3] = even - odd;
}

template <typename V>
INGOT_INLINE inline void butterfly(Complex<V> (&a)[5]) {
  // The cosines and sines of one and of two fifths of a turn.
  constexpr double kCos1 = 0.30901699437494742410, kCos2 = -0.80901699437494742410;
  constexpr double kSin1 = 0.95105651629515357212, kSin2 = 0.58778525229247312917;
  const Complex<V> sum1 = a[1] + a[4], sum2 = a[2] + a[3], gap1 = a[1] - a[4], gap2 = a[2] - a[3];
  const Complex<V> even1 = a[0] + sum1 * kCos1 + sum2 * kCos2, odd1 = (gap1 * kSin1 + gap2 * kSin2).over_i();
  const Complex<V> even2 = a[0] + sum1 * kCos2 + sum2 * kCos1, odd2 = (gap1 * kSin2 - gap2 * kSin1).over_i();
  a[0] = a[0] + sum1 + sum2;
  a[1] = even1 + odd1;
  a[2] = even2 + odd2;
  a[3] = even2 - odd2;
  a[4] = even1 - odd1;
}

// Turns `stride` interleaved transforms of length radix * rest into radix * stride of length `rest`.
struct FourierPass {
  Planes from, to;
  Roots roots;
  Index radix, rest, stride;
};

template <typename V, int Radix>
inline void small_pass(const FourierPass pass) {
  for (Index p = 0; p < pass.rest; ++p) {
    Complex<double> twiddles[Radix];
#pragma GCC unroll 5
    for (int k = 1; k < Radix; ++k) twiddles[k] = pass.roots[p * k * pass.stride];
    for (Index q = 0; q < pass.stride; q += kLanesOf<V>) {
      Complex<V> a[Radix];
#pragma GCC unroll 5
      for (int j = 0; j < Radix; ++j) a[j] = pass.from.get<V>(q + pass.stride * (p + j * pass.rest));
      butterfly(a);
      pass.to.set(q + pass.stride * Radix * p, a[0]);
#pragma GCC unroll 5
      for (int k = 1; k < Radix; ++k) pass.to.set(q + pass.stride * (Radix * p + k), a[k] * twiddles[k]);
    }
  }
}

// For any odd radix. Results k and radix - k share their products.
template <typename V>
inline void odd_pass(const FourierPass pass) {
  const Index radix = pass.radix, span = pass.stride * pass.rest;
  for (Index p = 0; p < pass.rest; ++p) {
    for (Index q = 0; q < pass.stride; q += kLanesOf<V>) {
      const Index source = q + pass.stride * p, target = q + pass.stride * radix * p;
      for (Index k = 0; 2 * k < radix; ++k) {
        Complex<V> even = pass.from.get<V>(source), odd{};
        for (Index j = 1, turn = k; 2 * j < radix; ++j, turn += turn + k < radix ? k : k - radix) {
          const Complex<V> a = pass.from.get<V>(source + j * span), b = pass.from.get<V>(source + (radix - j) * span);
          const Complex<double> root = pass.roots[turn * span];
          even = even + (a + b) * root.re;
          odd = odd + (a - b) * root.im;
        }
        pass.to.set(target + pass.stride * k, (even - odd.over_i()) * pass.roots[p * k * pass.stride]);
        if (k == 0) continue;
        pass.to.set(target + pass.stride * (radix - k),
                    (even + odd.over_i()) * pass.roots[p * (radix - k) * pass.stride]);
      }
    }
  }
}

template <typename V>
inline void any_pass(const FourierPass& pass) {
  if (pass.radix == 4) return small_pass<V, 4>(pass);
  if (pass.radix == 2) return small_pass<V, 2>(pass);
  if (pass.radix == 3) return small_pass<V, 3>(pass);
  if (pass.radix == 5) return small_pass<V, 5>(pass);
  odd_pass<V>(pass);
}

// The forward transform of `data`, which ends either there or in `spare`; the two are exchanged to say which.
INGOT_NOINLINE inline void stockham(Index n, Roots roots, Planes& data, Planes& spare) {
  for (Index stride = 1; n > 1;) {
    Index radix = n % 4 == 0 ? 4 : 2;
    while (n % radix != 0) ++radix;
    n /= radix;
    const FourierPass pass{data, spare, roots, radix, n, stride};
    stride % kFourierLanes == 0 ? any_pass<FourierVector>(pass) : any_pass<double>(pass);
    data = pass.to;
    spare = pass.from;
    stride *= radix;
  }
}

// What all the lines of one call share, for complex transforms of length `count`.
struct FourierPlan {
  Index count;
  Index padded;  // The length of the convolution, below 3 * count; or `count` itself, if none is needed.
  Roots roots;
  Planes chirp, filter;
};

inline bool has_only_small_factors(Index n) {
  while (n % 2 == 0) n /= 2;
  for (Index factor = 3; factor <= kLargestRadix && n > 1; factor += 2) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

// Takes up to 14 * count doubles, and uses 6 * count more while it runs.
inline FourierPlan plan_convolution(Index count, double*& memory) {
  Index unit = 1;
  while (8 * unit < 2 * count) unit *= 2;
  const Index padded = (5 * unit >= 2 * count ? 5 : 6 * unit >= 2 * count ? 6 : 8) * unit;
  FourierPlan plan{count, padded, take_roots(memory, padded), take_planes(memory, count), take_planes(memory, padded)};
  double* beyond = memory;
  Planes data = plan.filter, spare = take_planes(beyond, padded);
  for (Index k = 0; k < padded; ++k) data.set(k, Complex<double>{});
  for (Index k = 0, square = 0; k < count; square = (square + 2 * k + 1) % (2 * count), ++k) {
    const Complex<double> chirp = root_of_unity(square, 2 * count);
    plan.chirp.set(k, chirp);
    data.set(k, chirp.conjugate());
    if (k > 0) data.set(padded - k, chirp.conjugate());
  }
  stockham(padded, plan.roots, data, spare);
  for (Index k = 0; k < padded; ++k) plan.filter.set(k, data.get(k) * (1 / static_cast<double>(padded)));
  return plan;
}

// Gives the planes that hold the result.
inline Planes forward_transform(const FourierPlan& plan, Planes data, Planes spare) {
  const bool convolves = plan.padded != plan.count;
  for (Index k = 0; convolves && k < plan.padded; ++k)
    data.set(k, k < plan.count ? data.get(k) * plan.chirp.get(k) : Complex<double>{});
  stockham(plan.padded, plan.roots, data, spare);
  if (!convolves) return data;
  for (Index k = 0; k < plan.padded; ++k) data.set(k, (data.get(k) * plan.filter.get(k)).conjugate());
  stockham(plan.padded, plan.roots, data, spare);
  for (Index k = 0; k < plan.count; ++k) data.set(k, data.get(k).conjugate() * plan.chirp.get(k));
  return data;
}

template <typename T>
INGOT_INLINE inline Complex<double> load_pair(const T* pairs, Index k) {
  return {load(pairs + 2 * k), load(pairs + 2 * k + 1)};
}

template <typename T>
INGOT_INLINE inline void store_pair(T* pairs, Index k, Complex<double> value) {
  store(pairs + 2 * k, static_cast<T>(value.re));
  store(pairs + 2 * k + 1, static_cast<T>(value.im));
}

// A real signal of even length is transformed as half as many complex numbers, and the two halves are then told apart.
template <typename T>
inline void real_to_spectrum(const FourierPlan& plan, Index length, Roots roots, Planes data, Planes spare, const T* x,
                             T* y) {
  const Index n = plan.count;
  if (n == length) {
    for (Index k = 0; k < n; ++k) data.set(k, Complex<double>{load(x + k), 0});
    data = forward_transform(plan, data, spare);
    store_pair(y, 0, {data.get(0).re, 0});
    for (Index k = 1; 2 * k < n; ++k) store_pair(y, k, data.get(k));
    return;
  }
  for (Index k = 0; k < n; ++k) data.set(k, load_pair(x, k));
  data = forward_transform(plan, data, spare);
  store_pair(y, 0, {data.get(0).re + data.get(0).im, 0});
  store_pair(y, n, {data.get(0).re - data.get(0).im, 0});
  for (Index k = 1; 2 * k <= n; ++k) {
    const Complex<double> a = data.get(k) * 0.5, b = data.get(n - k).conjugate() * 0.5;
    const Complex<double> odd = (a - b).over_i() * roots[k];
    store_pair(y, n - k, (a + b - odd).conjugate());
    store_pair(y, k, a + b + odd);
  }
}

template <typename T>
inline void spectrum_to_real(const FourierPlan& plan, Index length, Roots roots, Planes data, Planes spare, const T* x,
                             T* y) {
  const Index n = plan.count;
  const double first = load(x);
  if (n == length) {
    data.set(0, Complex<double>{first, 0});
    for (Index k = 1; 2 * k < n; ++k) {
      data.set(k, load_pair(x, k).conjugate());
      data.set(n - k, load_pair(x, k));
    }
    data = forward_transform(plan, data, spare);
    for (Index k = 0; k < n; ++k) store(y + k, static_cast<T>(data.get(k).re));
    return;
  }
  const double last = load(x + 2 * n);
  data.set(0, Complex<double>{first + last, first - last});
  for (Index k = 1; 2 * k <= n; ++k) {
    const Complex<double> a = load_pair(x, k), b = load_pair(x, n - k).conjugate();
    const Complex<double> odd = (a - b).over_i() * roots[k].conjugate();
    data.set(n - k, (a + b + odd).conjugate());
    data.set(k, a + b - odd);
  }
  data = forward_transform(plan, data.exchanged(), spare).exchanged();
  for (Index k = 0; k < n; ++k) store_pair(y, k, data.get(k));
}

// Transforms each of `lines` lines, with no scaling. `table` holds the roots of unity for `length`, or is null. The
// scratch memory has room for what is shared, and then for `copies` threads to work in.
template <bool Inverse, bool Real, typename T>
inline void fourier_transform(Threads& threads, Index lines, Index length, Index copies, const double* table,
                              double* scratch, const T* x, T* y) {
  const Index signal = Real ? length : 2 * length, spectrum = Real ? length / 2 * 2 + 2 : signal;
  const Index from = Inverse ? spectrum : signal, to = Inverse ? signal : spectrum;
  for (Index i = 0; length == 0 && i < lines * to; ++i) store(y + i, T{});
  if (lines == 0 || length <= 0) return;
  const Index count = Real && length % 2 == 0 ? length / 2 : length;
  const Roots roots = table != nullptr ? Roots{table, 1} : take_roots(scratch, length);
  const FourierPlan plan = has_only_small_factors(count)
                               ? FourierPlan{count, count, {roots.pairs, length / count}, {}, {}}
                               : plan_convolution(count, scratch);
  constexpr Index kWorkPerPoint = 32;
  parallel_for<1>(threads, copies, lines / copies * plan.padded * kWorkPerPoint, [=](Index first, Index last) {
    double* own = scratch + first * 4 * plan.padded;
    const Planes data = take_planes(own, plan.padded), spare = take_planes(own, plan.padded);
    for (Index line = lines * first / copies, end = lines * last / copies; line < end; ++line) {
      if constexpr (Real && Inverse) {
        spectrum_to_real(plan, length, roots, data, spare, x + line * from, y + line * to);
      } else if constexpr (Real) {
        real_to_spectrum(plan, length, roots, data, spare, x + line * from, y + line * to);
      } else {
        for (Index k = 0; k < length; ++k) data.set(k, load_pair(x + line * from, k));
        const Planes result = Inverse ? forward_transform(plan, data.exchanged(), spare).exchanged()
                                      : forward_transform(plan, data, spare);
        for (Index k = 0; k < length; ++k) store_pair(y + line * to, k, result.get(k));
      }
    }
  });
}

}  // namespace
}  // namespace ingot_runtime
