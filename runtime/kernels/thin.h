// Convolutions with few input channels and no padding, such as a network's first layer. Each sum is so short that
// finding its window would cost as much as multiplying it, so a tile is neighbouring outputs, at fixed distances.
#pragma once

#include "contraction.h"
#include "spacing.h"

namespace ingot_runtime {
namespace {

// A line of the window is Length floats, and the next output's starts Step further on. The result is at least
// ResultWidth wide. `filter` is in packed panels, and `finish` is as for contract. Lines of the
// result are counted over all the images.
template <int Length, int Step, int Columns, int ResultWidth, typename Finish>
inline void thin(Threads& threads, const Images& images, Index first_line, Index last_line, Index window_height,
                 Index stride_y, Index dilation_y, const float* input, const ImageLayout& layout, const float* filter,
                 Finish finish) {
  constexpr int kNeeded = ceil_quotient(Columns, kLanes), kMost = kTilePanels * kPanelVectors;
  constexpr int kVectors = ceil_quotient(kNeeded, ceil_quotient(kNeeded, kMost)) > 2 ? kMost : smaller(kNeeded, 2);
  constexpr int kWidth = width_for(smaller(kTileRows * kMost / kVectors, 12), ResultWidth);
  constexpr int kStride = ceil_quotient(kNeeded, kVectors) * kVectors * kLanes;
  const Index work = images.result_width * Columns * (window_height * Length / kLanes + 4);
  parallel_for<1>(threads, last_line - first_line, work, [=](Index first, Index last) INGOT_INLINE {
    alignas(64) float sums[kWidth * kStride];
    const Index panel_size = window_height * Length * kPanel;
    for (Index line = first_line + first; line < first_line + last; ++line) {
      const Index image = line / images.result_height, top = line % images.result_height * stride_y;
      for (Index done = 0; done < images.result_width; done += kWidth) {
        // The last tile steps back to stay inside the line.
        const Index x = smaller(done, images.result_width - kWidth);
        for (int vector = 0; vector < kNeeded; vector += kVectors) {
          const float* weights[kVectors];
#pragma GCC unroll 4
          for (int i = 0; i < kVectors; ++i) {
            const Index at = smaller(vector + i, kNeeded - 1);
            weights[i] = filter + at / kPanelVectors * panel_size + at % kPanelVectors * kLanes;
          }
          Vector<float> totals[kWidth][kVectors];
#pragma GCC unroll 32
          for (int i = 0; i < kWidth * kVectors; ++i) totals[i / kVectors][i % kVectors] = Vector<float>{};
          for (Index y = 0; y < window_height; ++y) {
            const float* pixels = input + layout.line(image, top + y * dilation_y) + x * Step;
#pragma GCC unroll 1
            for (int k = 0; k < Length; ++k) {
              // Hidden from GCC, which would carry the overlap of the windows from step to step in integer registers.
              const float* pixel = pixels + k;
              __asm__("" : "+r"(pixel));
              Vector<float> right[kVectors];
#pragma GCC unroll 4
              for (int i = 0; i < kVectors; ++i) right[i] = load(weights[i] + (y * Length + k) * kPanel, Whole{});
#pragma GCC unroll 12
              for (int output = 0; output < kWidth; ++output) {
                const Vector<float> left = splat(load(pixel + output * Step));
#pragma GCC unroll 4
                for (int i = 0; i < kVectors; ++i) totals[output][i] = fma(left, right[i], totals[output][i]);
              }
            }
          }
#pragma GCC unroll 32
          for (int i = 0; i < kWidth * kVectors; ++i) {
            store(sums + i / kVectors * kStride + (vector + i % kVectors) * kLanes, totals[i / kVectors][i % kVectors],
                  Whole{});
          }
        }
        for (Index i = done - x; i < kWidth; ++i)
          finish(0, line * images.result_width + x + i, 0, Columns, sums + i * kStride);
      }
    }
  });
}

}  // namespace
}  // namespace ingot_runtime
