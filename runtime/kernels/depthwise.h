// Convolutions in which each channel has a filter of its own, or each Group of a few channels, on one or two axes.
// Vectors run over channels. A tile is several neighbouring outputs, so that an input is loaded once for all the taps
// that it meets in them.
//
// Bytes are multiplied as f32, which has the faster instruction. That is exact: no tile has enough taps to reach 2^24.
#pragma once

#include "contraction.h"
#include "spacing.h"

namespace ingot_runtime {
namespace {

static_assert(kMostTileInputs * 255 * 128 < 1 << 24);

// What does not shape the tile.
template <typename Input, typename Weight>
struct Depthwise {
  Images images;
  Index first_line;
  Index window_height;
  Index stride_y;
  Index dilation_y;
  const Input* input;
  ImageLayout layout;
  const Weight* filter;  // [window_height][Taps][Group][channels]
  const Input* zeros;
  Epilogue epilogue;
};

template <int Taps, int Stride, int Dilation, int Width, int Group, typename Input, typename Weight>
struct DepthwiseTile {
  static constexpr bool kOfBytes = sizeof(Input) == 1;
  using Sum = decltype(Input{} * Weight{} + int32_t{});
  static constexpr int kSpan = (Width - 1) * Stride + (Taps - 1) * Dilation + 1;

  // In each lane, that member of its own group.
  template <int Member, typename Lanes>
  INGOT_INLINE static Vector<float> load_member(const Input* pixel, Index channel, Lanes lanes) {
    if constexpr (Group >= kLanes) return splat(static_cast<float>(load(pixel + (channel & -Group) + Member)));
    const Vector<float> all = convert<float>(load(pixel + channel, lanes));
    if constexpr (Group == 1) return all;
    Vector<float> chosen{};
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) chosen[lane] = all[(lane / Group * Group + Member) % kLanes];
    return chosen;
  }

  template <int Member, typename Lanes>
  INGOT_INLINE static void add_line(const Input* const* pixels, const Weight* filter, Index channels, Index channel,
                                    Lanes lanes, Vector<float> (&totals)[Width]) {
    Vector<float> weights[Taps];
#pragma GCC unroll 32
    for (int tap = 0; tap < Taps; ++tap)
      weights[tap] = convert<float>(load(filter + (tap * Group + Member) * channels + channel, lanes));
#pragma GCC unroll 128
    for (int x = 0; x < kSpan; ++x) {
      const Vector<float> pixel = load_member<Member>(pixels[x], channel, lanes);
#pragma GCC unroll 8
      for (int i = 0; i < Width; ++i) {
        const int reach = x - i * Stride;
        if (reach >= 0 && reach % Dilation == 0 && reach / Dilation < Taps)
          totals[i] = fma(pixel, weights[reach / Dilation], totals[i]);
      }
    }
    if constexpr (Member + 1 < Group) {
      __asm__ volatile("" ::: "memory");  // Loading the pixels again costs less than the spills of keeping them.
      add_line<Member + 1>(pixels, filter, channels, channel, lanes, totals);
    }
  }

  // `pixels` is [lines][kSpan], and `sums` is [Width][kBlockColumns].
  INGOT_INLINE static void sum(const Input* const* pixels, Index lines, const Weight* filter, Index channels,
                               Index first, Index last, Sum* sums) {
    for_lanes<1>(first, last, [=](Index channel, auto lanes) INGOT_INLINE {
      Vector<float> totals[Width];
#pragma GCC unroll 8
      for (int i = 0; i < Width; ++i) totals[i] = Vector<float>{};
      for (Index line = 0; line < lines; ++line)
        add_line<0>(pixels + line * kSpan, filter + line * Taps * Group * channels, channels, channel, lanes, totals);
#pragma GCC unroll 8
      for (int i = 0; i < Width; ++i)
        store(sums + i * kBlockColumns + (channel - first), convert<Sum>(totals[i]), Whole{});
    });
  }

  // Computes whole lines of the result.
  template <bool PixelsTurn>
  static void run(const void* data, Index first_line, Index last_line, int) {
    const auto job = *static_cast<const Depthwise<Input, Weight>*>(data);
    const Images& images = job.images;
    const Index channels = images.channels;
    const Input* pixels[kMostTileInputs];
    alignas(64) Sum sums[Width * kBlockColumns];
    for (Index line = job.first_line + first_line; line < job.first_line + last_line; ++line) {
      // The window's lines that fall in the padding are left out, unless that may hold a zero point.
      const Index top = line % images.result_height * job.stride_y - images.top;
      const Index skipped = kOfBytes ? 0 : smaller(ceil_quotient(larger(-top, 0), job.dilation_y), job.window_height);
      const Index lines =
          kOfBytes ? job.window_height
                   : smaller(ceil_quotient(images.height - top, job.dilation_y), job.window_height) - skipped;
      const Index image = line / images.result_height;
      for (Index x = 0; x < images.result_width; x += Width) {
        const Index left = x * Stride - images.left;
        for (Index i = 0; i < lines; ++i) {
          const Index offset = job.layout.line(image, top + (skipped + i) * job.dilation_y);
          const Index width = !kOfBytes || within(top + i * job.dilation_y, images.height) ? images.width : 0;
#pragma GCC unroll 16
          for (int j = 0; j < kSpan; ++j)
            pixels[i * kSpan + j] = within(left + j, width)
                                        ? job.input + (offset + job.layout.pixels.template at<PixelsTurn>(left + j))
                                        : job.zeros;
        }
        const auto width = static_cast<int>(smaller(Width, images.result_width - x));
        for (Index first = 0; first < channels; first += kBlockColumns) {
          const Index last = smaller(first + kBlockColumns, channels);
          sum(pixels, lines, job.filter + skipped * Taps * Group * channels, channels, first, last, sums);
          job.epilogue(0, line * images.result_width + x, width, first, last, sums);
        }
      }
    }
  }
};

// The template arguments are for the last axis. `finish` is as for contract. Lines of the result are
// counted over all the images.
template <int Taps, int Stride, int Dilation, int Width, int Group, bool PixelsTurn, typename Input, typename Weight,
          typename Finish>
inline void depthwise(Threads& threads, const Images& images, Index first_line, Index last_line, Index window_height,
                      Index stride_y, Index dilation_y, const Input* input, const ImageLayout& layout,
                      const Weight* filter, const Input* zeros, Finish finish) {
  using Tile = DepthwiseTile<Taps, Stride, Dilation, Width, Group, Input, Weight>;
  using Sum = typename Tile::Sum;
  const Depthwise<Input, Weight> job{images, first_line, window_height, stride_y, dilation_y,
                                     input,  layout,     filter,        zeros,    epilogue_of<Sum>(finish)};
  const Index work = images.result_width * images.channels * (window_height * Taps * Group / 4 + 4);
  threads.share(last_line - first_line, work, Tile::template run<PixelsTurn>, &job);
}

}  // namespace
}  // namespace ingot_runtime
