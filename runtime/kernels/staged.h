// Convolutions of bytes with few weights, such as a network's early layers. In narrow_contraction.h, finding, joining
// and preparing each window would cost more than multiplying it.
//
// So a run of neighbouring outputs has its lines of the input copied to the stack once, with their padding, in the form
// that the processor multiplies. Each window is then at a fixed distance from the last.
#pragma once

#include "contraction.h"
#include "spacing.h"
#include "staged_forms.h"

namespace ingot_runtime {
namespace {

struct StagedJob {
  Images images;
  Index stride_y, dilation_y;
  const uint8_t* input;
  ImageLayout layout;
  const int8_t* filter;
  uint8_t fill;
  Epilogue epilogue;
  Index first_line, first_x, last_x;
};

template <typename Form, int Height, int Length, int Step, int Columns, int ResultWidth>
class StagedConvolution {
 public:
  static void share(Threads& threads, const StagedJob& job, Index lines) {
    const Index runs = ceil_quotient(job.last_x - job.first_x, kRun);
    const Index work = smaller(job.last_x - job.first_x, kRun) * Columns * (Height * Length / (2 * kLanes) + 4);
    threads.share(lines * runs, work, take_runs, &job);
  }

 private:
  using Unit = typename Form::Unit;
  using Words = Vector<int32_t>;

  static constexpr int kDepth = 4 / sizeof(Unit);  // Of a step, which takes one word from each operand.
  static constexpr int kSteps = ceil_quotient(Length, kDepth), kQuads = ceil_quotient(Length, 4);
  static constexpr int kVectors = ceil_quotient(Columns, kLanes), kStride = kVectors * kLanes;
  static constexpr int kWidth = width_for(kTileRows, ResultWidth);
  static constexpr int kMostSums = 1024;
  // As many whole tiles as the room for their inputs and their sums allows.
  static constexpr int kRun =
      kWidth * larger(smaller(kMostStagedInputs / (Height * Step), kMostSums / kStride) / kWidth, 1);
  // Filling a line may pass its end by a vector.
  static constexpr int kPitch = ceil_quotient((kRun - 1) * Step + kSteps * kDepth, kPanel) * kPanel + kPanel;

  struct Stage {
    Words weights[Height * kSteps][kVectors], starts[kVectors];
    alignas(64) Unit lines[Height][kPitch];
    alignas(64) int32_t sums[kRun * kStride];
  };

  static void take_runs(const void* data, Index next, Index end, int) {
    const StagedJob job = *static_cast<const StagedJob*>(data);
    const Images& images = job.images;
    const Index runs = ceil_quotient(job.last_x - job.first_x, kRun), line_bytes = images.width * images.channels;
    Stage stage;
    stage_weights(job.filter, stage);
    for (; next < end; ++next) {
      const Index line = job.first_line + next / runs, x = job.first_x + next % runs * kRun;
      const Index count = smaller(kRun, job.last_x - x), tiles = ceil_quotient(count, kWidth);
      const Index top = line % images.result_height * job.stride_y - images.top;
      const Index begin = x * Step - images.left * images.channels, size = (count - 1) * Step + Length;
      const Index first = smaller(larger(-begin, 0), size), last = larger(smaller(line_bytes - begin, size), first);
      const Index image = line / images.result_height;
      for (int y = 0; y < Height; ++y) {
        Unit* const to = stage.lines[y];
        const Index copied = within(top + y * job.dilation_y, images.height) ? last - first : 0;
        fill(to, first, job.fill);
        if (copied > 0)
          copy<kPanel>(to + first, job.input + (job.layout.line(image, top + y * job.dilation_y) + begin + first),
                       copied);
        fill(to + first + copied, (tiles * kWidth - 1) * Step + kSteps * kDepth - first - copied, job.fill);
      }
      sum_tiles<Form::kMostVectors>(stage, tiles, 0);
      job.epilogue(0, line * images.result_width + x, static_cast<int>(count), 0, Columns, stage.sums, kStride);
    }
  }

  INGOT_INLINE static void stage_weights(const int8_t* filter, Stage& stage) {
    for (int vector = 0; vector < kVectors; ++vector) {
      Words start{};
      for (int y = 0; y < Height; ++y) {
#pragma GCC unroll 2
        for (int k = 0; k < kSteps; ++k) {
          const int8_t* line = filter + (y * kQuads + k * kDepth / 4) * kAlignment;
          const Words quads = load_words(line, Index{Height} * kQuads * kAlignment, vector);
          stage.weights[y * kSteps + k][vector] = Form::weights(quads, k);
          start = Form::start(start, quads);
        }
      }
      stage.starts[vector] = start;
    }
  }

  template <int Count>
  struct Several {
    typedef uint8_t Bytes __attribute__((vector_size(Count)));
    typedef Unit Units __attribute__((vector_size(Count * sizeof(Unit))));

    INGOT_INLINE static void put(Unit* to, Bytes bytes) {
      const Units units = Form::template units<Units>(bytes);
      __builtin_memcpy(to, &units, sizeof units);
    }
  };

  INGOT_INLINE static void fill(Unit* to, Index count, uint8_t byte) {
    for (Index done = 0; done < count; done += kPanel) {
      Several<kPanel>::put(to + done, typename Several<kPanel>::Bytes{} + byte);
      __asm__("" : "+r"(done));  // A call of memset would take longer.
    }
  }

  // The last vector steps back to stay inside the line. A line that is shorter than one takes a narrower one.
  template <int Count>
  INGOT_INLINE static void copy(Unit* to, const uint8_t* from, Index count) {
    if constexpr (Count > 1) {
      if (count < Count) return copy<Count / 2>(to, from, count);
    }
    const auto copy_at = [=](Index at) INGOT_INLINE {
      typename Several<Count>::Bytes bytes;
      __builtin_memcpy(&bytes, from + at, Count);
      Several<Count>::put(to + at, bytes);
    };
    for (Index done = 0; Count == kPanel && done < count - Count; done += Count) copy_at(done);
    if constexpr (Count < kPanel) copy_at(0);
    copy_at(count - Count);
  }

  // Covers the columns with tiles of that many vectors, and then with one of the rest.
  template <int Vectors>
  INGOT_INLINE static void sum_tiles(Stage& stage, Index tiles, int vector) {
    if constexpr (kVectors >= Vectors) {
      for (; vector + Vectors <= kVectors; vector += Vectors) sum<Vectors>(stage, tiles, vector);
    }
    if constexpr (kVectors % Vectors != 0) sum<kVectors % Vectors>(stage, tiles, vector);
  }

  template <int Vectors>
  INGOT_NOINLINE static void sum(Stage& stage, Index tiles, int vector) {
    // In a build that lacks -fno-delete-null-pointer-checks, GCC 12 would conclude that this stores nothing.
    __asm__ volatile("" : : "r"(&stage) : "memory");
    for (Index x = 0; x < tiles * kWidth; x += kWidth) {
      typename Form::Total totals[kWidth][Vectors];
#pragma GCC unroll 32
      for (int i = 0; i < kWidth * Vectors; ++i)
        totals[i / Vectors][i % Vectors] = Form::total(stage.starts[vector + i % Vectors]);
      const Words* weights = stage.weights[0] + vector;
#pragma GCC unroll 1
      for (int y = 0; y < Height; ++y) {
        const Unit* units = stage.lines[y] + x * Step;
#pragma GCC unroll 2
        for (int k = 0; k < kSteps; ++k, units += kDepth, weights += kVectors) {
          // Hidden from GCC, which would keep what overlapping windows share, and spill the sums.
          __asm__("" : "+r"(units), "+r"(weights));
          Words right[Vectors];
#pragma GCC unroll 4
          for (int i = 0; i < Vectors; ++i) right[i] = weights[i];
#pragma GCC unroll 8
          for (int output = 0; output < kWidth; ++output)
            Form::add(totals[output], splat(load(reinterpret_cast<const int32_t*>(units + output * Step))), right);
        }
      }
#pragma GCC unroll 32
      for (int i = 0; i < kWidth * Vectors; ++i) {
        store(stage.sums + (x + i / Vectors) * kStride + (vector + i % Vectors) * kLanes,
              Form::sums(totals[i / Vectors][i % Vectors]), Whole{});
      }
    }
  }
};

// The window has Height lines of Length bytes, and the next output's starts Step further on. `filter` is in packed
// panels, with each line of the window filled up to a multiple of four. ResultWidth is the most outputs in a line,
// `fill` is what padding holds, and the rest is as for thin.
template <bool Portable, int Height, int Length, int Step, int Columns, int ResultWidth, typename Finish>
inline void staged(Threads& threads, const Images& images, Index first_line, Index last_line, Index stride_y,
                   Index dilation_y, const uint8_t* input, const ImageLayout& layout, const int8_t* filter,
                   uint8_t fill, Finish finish) {
  const Index width = images.result_width;
  StagedJob job{images,     stride_y, dilation_y, input, layout, filter, fill, epilogue_of<int32_t>(finish),
                first_line, 0,        width};
  if (first_line >= last_line || width == 0) return;
  if (Height == 1 && Length == Step && stride_y == 1 && images.top == 0 && images.left == 0 &&
      images.height == images.result_height && images.width * images.channels == width * Step &&
      layout.lines.is_even(width * Step) && layout.images.is_even(images.height * width * Step)) {
    // Each window follows the last in memory, from line to line too. So all the lines are one.
    job.images.width *= last_line;
    job.first_line = 0;
    job.first_x = first_line * width;
    job.last_x = last_line * width;
    last_line = first_line + 1;
  }
  if constexpr (StagedQuads::kNeeds.is_compiled(Portable)) {
    using Convolution = StagedConvolution<StagedQuads, Height, Length, Step, Columns, ResultWidth>;
    if (StagedQuads::kNeeds.is_usable(threads.extensions))
      return Convolution::share(threads, job, last_line - first_line);
  }
  if constexpr (!StagedQuads::kNeeds.is_compiled(false))
    StagedConvolution<StagedPairs, Height, Length, Step, Columns, ResultWidth>::share(threads, job,
                                                                                      last_line - first_line);
}

}  // namespace
}  // namespace ingot_runtime
