// 3x3 convolutions of stride 1 by Winograd's minimal filtering, F(2, 3) or F(4, 3) on both axes, which takes 2.25 or
// 4 times fewer multiplications. A round of tiles is transformed, multiplied by the transformed filter at each
// position of a tile, and transformed back into the kernel's epilogue.
//
// The transforms mix a tile's pixels, so every output gets the rounding error of the largest, and any NaN. A tile in
// which that would show, in a window that is much weaker than the whole, is computed directly instead.
#pragma once

#include "../simd/arithmetic.h"
#include "contraction.h"

namespace ingot_runtime {
namespace {

template <int Tile>
class Winograd {
 public:
  // The scratch holds [positions][capacity][channels] and [positions][capacity][columns], both in whole panels. One
  // more panel after each position keeps them from all falling in the same cache sets. Then comes a flag for each tile.
  Winograd(const Images& images, Index capacity, const float* input, const float* channel_weights, const float* zeros,
           const float* direct_filter, float* scratch, Epilogue epilogue)
      : images_(images),
        across_(ceil_quotient(images.result_width, Tile)),
        down_(ceil_quotient(images.result_height, Tile)),
        input_row_(ceil_quotient(images.channels, kPanel) * kPanel),
        sums_row_(ceil_quotient(images.columns, kPanel) * kPanel),
        input_stride_(capacity * input_row_ + kPanel),
        sums_stride_(capacity * sums_row_ + kPanel),
        copy_stride_(kPositions * (input_stride_ + sums_stride_) + ceil_quotient(capacity, kPanel) * kPanel),
        input_(input),
        channel_weights_(channel_weights),
        zeros_(zeros),
        direct_filter_(direct_filter),
        transformed_(scratch),
        sums_(scratch + kPositions * input_stride_),
        epilogue_(epilogue) {}

  // The scratch is there `copies` times over. If that gives each thread one, and there are rounds enough, the threads
  // take whole rounds, which keeps each in one core's cache. Otherwise they share every step of every round.
  INGOT_NOINLINE void run(Threads& threads, Index capacity, Index copies, const float* filter) {
    const Index tiles = images_.count * down_ * across_;
    if (tiles == 0) return;
    const Index fewest = ceil_quotient(tiles, capacity);
    const Index workers = threads.count() <= smaller(copies, fewest) ? threads.count() : 1;
    const Index even = ceil_quotient(tiles, ceil_quotient(fewest, workers) * workers);
    Index next = 0;
    const Rounds rounds{*this, filter, tiles,
                        workers > 1 ? even : smaller(ceil_quotient(even, kTileRows) * kTileRows, capacity), &next};
    if (workers == 1) return take_rounds(threads, rounds);
    threads.share(workers, kLeastTaskWork, take_rounds_alone, &rounds);
  }

 private:
  using Floats = Vector<float>;
  static constexpr int kSide = Tile + 2;
  static constexpr int kPositions = kSide * kSide;
  // A tile's energy is the weighted sum of its squares. On even data it is up to four times a window's, so with this
  // limit a window's rounding error is at most 16 times the usual.
  static constexpr float kLargestEnergyRatio = 256.0F * kPositions / 9;
  // Below this, the squares that make up an energy may have underflowed.
  static constexpr float kLeastEnergy = 0x1p-80F;

  using Pixels = const float* [kSide][kSide];

  struct Rounds {
    const Winograd& job;
    const float* filter;
    Index tiles;
    Index length;
    Index* next;  // The first tile that nobody has taken.
  };

  INGOT_NOINLINE void take_rounds(Threads& threads, const Rounds& rounds) {
    while ((first_tile_ = Threads::take(*rounds.next, rounds.length)) < rounds.tiles) {
      const Index count = smaller(rounds.length, rounds.tiles - first_tile_);
      if (rounds.filter == nullptr) {
        for (Index tile = 0; tile < count; ++tile) store(direct_flag(tile), 1.0F);
        threads.share(count, Tile * Tile * images_.channels * images_.columns, transform_sums, this);
        continue;
      }
      threads.share(count, 8 * kPositions * images_.channels, transform_inputs, this);
      run_blocks(threads,
                 {multiply_strip<1, kTileRows>,
                  {0, kPositions, 0, count},
                  images_.columns,
                  1,
                  images_.channels,
                  transformed_,
                  rounds.filter,
                  nullptr,
                  sums_,
                  sums_stride_},
                 {this, locate}, {});
      threads.share(count, 8 * kPositions * images_.columns, transform_sums, this);
    }
  }

  static void take_rounds_alone(const void* data, Index copy, Index, int) {
    const Rounds& rounds = *static_cast<const Rounds*>(data);
    Winograd own = rounds.job;
    const Index offset = copy * own.copy_stride_;
    own.transformed_ += offset;
    own.sums_ += offset;
    Threads none{};
    own.take_rounds(none, rounds);
  }

  struct Corner {
    Index image, y, x;
    int height, width;  // Of the outputs that are inside the result.
  };

  Corner corner(Index tile) const {
    const Index number = first_tile_ + tile, line = number / across_;
    const Index y = line % down_ * Tile, x = number % across_ * Tile;
    return {line / down_, y, x, static_cast<int>(smaller(Tile, images_.result_height - y)),
            static_cast<int>(smaller(Tile, images_.result_width - x))};
  }

  INGOT_INLINE void find_pixels(const Corner& at, Pixels& pixels) const {
    for (int i = 0; i < kSide; ++i) {
      for (int j = 0; j < kSide; ++j) {
        const Index y = at.y + i - images_.top, x = at.x + j - images_.left;
        const bool inside = within(y, images_.height) && within(x, images_.width);
        pixels[i][j] =
            inside ? input_ + ((at.image * images_.height + y) * images_.width + x) * images_.channels : zeros_;
      }
    }
  }

  float* direct_flag(Index tile) const { return sums_ + kPositions * sums_stride_ + tile; }

  INGOT_INLINE static float total(Floats lanes) {
    return join_lanes(lanes, [](Floats a, Floats b) { return a + b; });
  }

  INGOT_INLINE float energy_of(const float* pixel) const {
    Floats sum{};
    for_lanes<1>(0, images_.channels, [&](Index channel, auto lanes) INGOT_INLINE {
      const Floats value = load(pixel + channel, lanes);
      sum = fma(value * value, load(channel_weights_ + channel, Whole{}), sum);
    });
    return total(sum);
  }

  // Most tiles pass on their middle pixels alone, since every window holds one of those.
  INGOT_INLINE bool is_safe(const Corner& at, const Pixels& pixels, float energy) const {
    if (!(energy < kInfinity)) return false;
    if (energy < kLeastEnergy) return is_zero(pixels);
    const float least = energy / kLargestEnergyRatio;
    for (int i = 0; i < Tile / 2; ++i) {
      for (int j = 0; j < Tile / 2; ++j) {
        const float* middle = pixels[smaller(Tile / 2 + i, at.height)][smaller(Tile / 2 + j, at.width)];
        if (energy_of(middle) < least) return has_no_weak_window(at, pixels, least);
      }
    }
    return true;
  }

  INGOT_NOINLINE bool has_no_weak_window(const Corner& at, const Pixels& pixels, float least) const {
    float energies[kPositions];
    for (int i = 0; i < kPositions; ++i) energies[i] = energy_of(pixels[i / kSide][i % kSide]);
    for (int i = 0; i < at.height * at.width; ++i) {
      float window = 0;
      for (int tap = 0; tap < 9; ++tap) window += energies[(i / at.width + tap / 3) * kSide + i % at.width + tap % 3];
      if (window < least) return false;
    }
    return true;
  }

  INGOT_NOINLINE bool is_zero(const Pixels& pixels) const {
    Floats sum{};
    for (int i = 0; i < kPositions; ++i) {
      for_lanes<1>(0, images_.channels, [&](Index channel, auto lanes) INGOT_INLINE {
        const Floats value = load(pixels[i / kSide][i % kSide] + channel, lanes);
        sum += where(truth(value < 0), -value, value);
      });
    }
    return total(sum) == 0;
  }

  // The sums of a whole tile for a block of columns, each from its own window.
  INGOT_NOINLINE void convolve_directly(const Corner& at, Index first, Index last, float* sums) const {
    Pixels pixels;
    find_pixels(at, pixels);
    const float* segments[9 * kTileRows];
    const float* weights = direct_filter_ + first * 9 * images_.channels;
    for (int start = 0; start < at.height * Tile; start += kTileRows) {
      const auto rows = static_cast<int>(smaller(kTileRows, at.height * Tile - start));
      for (int row = 0; row < rows; ++row) {
        for (int tap = 0; tap < 9; ++tap)
          segments[tap * kTileRows + row] = pixels[(start + row) / Tile + tap / 3][(start + row) % Tile + tap % 3];
      }
      Strip strip{segments,
                  9,
                  images_.channels,
                  sums + start * kBlockColumns,
                  kBlockColumns,
                  reinterpret_cast<uintptr_t>(weights),
                  0};
      multiply_strip<1, kTileRows>(strip, rows, weights, last - first);
    }
  }

  // Both transforms go along one axis, reading through in(i) and writing through out(i, value).
  template <typename In, typename Out>
  INGOT_INLINE static void spread(In in, Out out) {
    const Floats d0 = in(0), d1 = in(1), d2 = in(2), d3 = in(3);
    if constexpr (Tile == 2) {
      out(0, d0 - d2);
      out(1, d1 + d2);
      out(2, d2 - d1);
      out(3, d1 - d3);
    } else {
      const Floats d4 = in(4), even = fma(d2, splat(-4.0F), d4), odd = fma(d1, splat(-4.0F), d3);
      const Floats even_gap = d4 - d2, odd_gap = d3 - d1;
      out(0, fma(d0 - d2, splat(4.0F), even_gap));
      out(1, even + odd);
      out(2, even - odd);
      out(3, fma(odd_gap, splat(2.0F), even_gap));
      out(4, fma(odd_gap, splat(-2.0F), even_gap));
      out(5, fma(odd_gap, splat(-4.0F), in(5) - d3));
    }
  }

  template <typename In, typename Out>
  INGOT_INLINE static void collect(In in, Out out) {
    const Floats sum = in(1) + in(2), gap = in(1) - in(2);
    if constexpr (Tile == 2) {
      out(0, in(0) + sum);
      out(1, gap - in(3));
    } else {
      const Floats outer_sum = in(3) + in(4), outer_gap = in(3) - in(4);
      out(0, in(0) + sum + outer_sum);
      out(1, fma(outer_gap, splat(2.0F), gap));
      out(2, fma(outer_sum, splat(4.0F), sum));
      out(3, fma(outer_gap, splat(8.0F), gap) + in(5));
    }
  }

  static void transform_inputs(const void* data, Index first, Index last, int) {
    const Winograd self = *static_cast<const Winograd*>(data);
    const Images& images = self.images_;
    for (Index tile = first; tile < last; ++tile) {
      const Corner at = self.corner(tile);
      Pixels pixels;
      self.find_pixels(at, pixels);
      Floats energy{};
      for_lanes<1>(0, images.channels, [&](Index channel, auto lanes) INGOT_INLINE {
        Floats half[kSide][kSide], squares{};
        for (int i = 0; i < kSide; ++i) {
          Floats line{};
          spread(
              [&](int j) INGOT_INLINE {
                const Floats value = load(pixels[i][j] + channel, lanes);
                line = fma(value, value, line);
                return value;
              },
              [&](int j, Floats value) INGOT_INLINE { half[i][j] = value; });
          squares += line;
        }
        energy = fma(squares, load(self.channel_weights_ + channel, Whole{}), energy);
        float* to = self.transformed_ + tile * self.input_row_ + channel;
        for (int j = 0; j < kSide; ++j, to += self.input_stride_) {
          spread([&](int i) INGOT_INLINE { return half[i][j]; },
                 [&](int i, Floats value) INGOT_INLINE { store(to + i * kSide * self.input_stride_, value, Whole{}); });
        }
      });
      store(self.direct_flag(tile), self.is_safe(at, pixels, total(energy)) ? 0.0F : 1.0F);
    }
  }

  static void locate(const void* data, const Product& product, Index position, Index tile, int rows,
                     const float** segments) {
    const Winograd& self = *static_cast<const Winograd*>(data);
    for (int i = 0; i < rows; ++i)
      segments[i] = product.left + position * self.input_stride_ + (tile + i) * self.input_row_;
  }

  static void transform_sums(const void* data, Index first_tile, Index last_tile, int) {
    const Winograd self = *static_cast<const Winograd*>(data);
    const Images& images = self.images_;
    alignas(64) float pixels[Tile][Tile][kBlockColumns];
    for (Index tile = first_tile; tile < last_tile; ++tile) {
      const Corner at = self.corner(tile);
      for (Index first = 0; first < images.columns; first += kBlockColumns) {
        const Index last = smaller(first + kBlockColumns, images.columns);
        const bool is_direct = load(self.direct_flag(tile)) != 0;
        if (is_direct) self.convolve_directly(at, first, last, pixels[0][0]);
        for (Index column = first; column < last && !is_direct; column += kLanes) {
          Floats half[kSide][Tile];
          const float* from = self.sums_ + tile * self.sums_row_ + column;
          for (int i = 0; i < kSide; ++i, from += kSide * self.sums_stride_) {
            collect([&](int j) INGOT_INLINE { return load(from + j * self.sums_stride_, Whole{}); },
                    [&](int j, Floats value) INGOT_INLINE { half[i][j] = value; });
          }
          for (int j = 0; j < Tile; ++j) {
            collect([&](int i) INGOT_INLINE { return half[i][j]; },
                    [&](int i, Floats value) INGOT_INLINE { store(&pixels[i][j][column - first], value, Whole{}); });
          }
        }
        for (int i = 0; i < at.height; ++i) {
          const Index row = (at.image * images.result_height + at.y + i) * images.result_width + at.x;
          self.epilogue_(0, row, at.width, first, last, pixels[i][0]);
        }
      }
    }
  }

  Images images_;
  Index across_;
  Index down_;
  Index input_row_;
  Index sums_row_;
  Index input_stride_;
  Index sums_stride_;
  Index copy_stride_;
  const float* input_;
  const float* channel_weights_;
  const float* zeros_;
  const float* direct_filter_;
  float* transformed_;
  float* sums_;
  Epilogue epilogue_;
  Index first_tile_ = 0;
};

// The input is dense and channels last. `filter` has packed panels for each position, or is null if every tile must be
// computed directly. `direct_filter` is packed as for contract, and so is `finish`.
template <int Tile, typename Finish>
inline void winograd(Threads& threads, const Images& images, Index capacity, Index copies, const float* input,
                     const float* channel_weights, const float* zeros, const float* filter, const float* direct_filter,
                     float* scratch, Finish finish) {
  Winograd<Tile>(images, capacity, input, channel_weights, zeros, direct_filter, scratch, epilogue_of(finish))
      .run(threads, capacity, copies, filter);
}

}  // namespace
}  // namespace ingot_runtime
