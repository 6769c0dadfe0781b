// What Winograd convolution needs of a 3x3 filter. The compiler works it out for a constant filter, and a library when
// a swappable one is set.
#pragma once

#include <stdint.h>

namespace ingot_runtime {

// `tap(place, channel, output)` gives an element, where the places of the window count from 0 to 8.
template <typename Tap>
struct WinogradFilter {
  Tap tap;
  int64_t channels;
  int64_t outputs;

  // Whether the filter leaves the guard in winograd.h, which looks only at the input, enough to go on.
  bool is_suitable() const {
    // The guard passes inputs up to 2^64, and their sums must stay finite.
    constexpr float kLargestWeight = 4294967296.0F;
    constexpr int64_t kTapsPerZero = 64;
    bool is_rounded = false;
    int64_t all = 0;
    for (int64_t channel = 0; channel < channels; ++channel) {
      bool is_read = false;
      for (int place = 0; place < 9; ++place) {
        for (int64_t output = 0; output < outputs; ++output) {
          const float weight = tap(place, channel, output);
          if (!(weight < kLargestWeight && weight > -kLargestWeight)) return false;
          is_rounded = is_rounded || !is_short(weight);
          is_read = is_read || weight != 0;
        }
      }
      all += is_read ? 9 : 0;
    }
    // An output that ignores a part of its window would still get that part's rounding. A channel that none reads, or
    // an output that reads nothing, does no harm.
    for (int64_t output = 0; output < outputs; ++output) {
      int64_t used = 0;
      for (int64_t i = 0; i < 9 * channels; ++i) used += tap(i % 9, i / 9, output) != 0 ? 1 : 0;
      if (used != 0 && used < all - all / kTapsPerZero) return false;
    }
    return is_rounded;
  }

  // How much the square of each input channel can count in an output, up to 1. `count` may be more than the channels.
  void weigh_channels(float* weights, int64_t count) const {
    constexpr float kLeast = 1.0F / (1LL << 40);  // This keeps the guard's arithmetic out of the subnormals.
    for (int64_t channel = 0; channel < count; ++channel) weights[channel] = kLeast;
    for (int64_t output = 0; output < outputs; ++output) {
      double largest = 0;
      for (int64_t channel = 0; channel < channels; ++channel) {
        const double own = energy(channel, output);
        if (own > largest) largest = own;
      }
      for (int64_t channel = 0; channel < channels && largest > 0; ++channel) {
        const auto share = static_cast<float>(energy(channel, output) / largest);
        if (share > weights[channel]) weights[channel] = share;
      }
    }
  }

  // For tiles of 2 or 4 outputs a side. It calls `give(position, channel, output, value)`.
  template <typename Give>
  void transform(int tile, Give give) const {
    // The filter as a polynomial, at 0, 1, -1 (then 2, -2) and infinity, scaled to suit the transforms of winograd.h.
    constexpr double kForTwo[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    constexpr double kForFour[6][3] = {{0.25, 0, 0},
                                       {-1.0 / 6, -1.0 / 6, -1.0 / 6},
                                       {-1.0 / 6, 1.0 / 6, -1.0 / 6},
                                       {1.0 / 24, 1.0 / 12, 1.0 / 6},
                                       {1.0 / 24, -1.0 / 12, 1.0 / 6},
                                       {0, 0, 1}};
    const auto weigh = [&](int point, double first, double second, double third) {
      const double* g = tile == 2 ? kForTwo[point] : kForFour[point];
      return g[0] * first + g[1] * second + g[2] * third;
    };
    const int side = tile + 2;
    for (int y = 0; y < side; ++y) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t output = 0; output < outputs; ++output) {
          double line[3];
          for (int x = 0; x < 3; ++x)
            line[x] = weigh(y, tap(x, channel, output), tap(3 + x, channel, output), tap(6 + x, channel, output));
          for (int x = 0; x < side; ++x)
            give(y * side + x, channel, output, static_cast<float>(weigh(x, line[0], line[1], line[2])));
        }
      }
    }
  }

  double energy(int64_t channel, int64_t output) const {
    double sum = 0;
    for (int place = 0; place < 9; ++place) {
      const double weight = tap(place, channel, output);
      sum += weight * weight;
    }
    return sum;
  }

  // Whole weights, or ones of six significant bits, are how quantised convolutions and hand-made filters arrive, and
  // those count on exact sums.
  static bool is_short(float weight) {
    constexpr uint32_t kLaterBits = (1U << 18) - 1;
    uint32_t bits = 0;
    __builtin_memcpy(&bits, &weight, sizeof bits);
    return (bits & kLaterBits) == 0 || static_cast<float>(static_cast<int64_t>(weight)) == weight;
  }
};

template <typename Tap>
WinogradFilter<Tap> winograd_filter(int64_t channels, int64_t outputs, Tap tap) {
  return {tap, channels, outputs};
}

}  // namespace ingot_runtime
