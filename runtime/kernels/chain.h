// Several kernels run a few lines at a time, so that what passes between them stays in one core's cache: the rows of
// an attention head, or the lines of an image between convolutions.
//
// Each stage is generated code that computes some lines of one item. It addresses the whole of its input and its
// result, though only a window of each is in memory. A thread that goes on to the next lines keeps those that overlap.
#pragma once

#include "../os/threads.h"
#include "../simd/lanes.h"

namespace ingot_runtime {
namespace {

// A result that passes to the next stage, whose line i reads `span` of these lines from i * stride - top.
struct Link {
  Index lines;  // In an item.
  Index width;  // The bytes in a line.
  Index stride;
  Index span;
  Index top;
};

struct Stage {
  const void* data;
  void (*call)(const void* data, Threads& threads, Index item, Index first, Index last, const void* from, void* to);
};

class Chain {
 public:
  // A thread has `floats` of scratch, which must be enough for `step` lines of the last stage.
  Chain(const Link* links, int count, const Stage* stages, Index lines, Index floats, float* scratch, float* spare)
      : links_(links),
        count_(count),
        stages_(stages),
        lines_(lines),
        floats_(floats),
        scratch_(scratch),
        spare_(spare) {}

  INGOT_NOINLINE void run(Threads& threads, Index items, Index step, Index line_work) {
    extensions_ = threads.extensions;
    // A band is as many steps as fit, while that leaves several bands for each thread.
    const Index needed = ceil_quotient(lines_, step);
    Index steps = 1;
    for (Index most = needed; steps < most;) {
      const Index middle = (steps + most + 1) / 2;
      if (lay_out(middle * step) <= floats_) {
        steps = middle;
      } else {
        most = middle - 1;
      }
    }
    if (threads.count() > 1) steps = smaller(steps, 1 + items * needed / (4 * threads.count()));
    bands_ = ceil_quotient(needed, steps);
    band_ = ceil_quotient(needed, larger(bands_, 1)) * step;
    lay_out(band_);
    for (int task = 0; task < larger(threads.count(), 1); ++task) {
      for (int i = 0; i < count_; ++i) store(held_in(scratch_of(task)) + i, Lines{0, 0});
    }
    // With too few bands to go round, the threads share each stage of each band instead.
    if (items * bands_ < threads.count()) return compute(threads, 0, items * bands_, scratch_);
    threads.share(items * bands_, larger(line_work, 1) * band_, take_bands, this);
  }

 private:
  struct Lines {
    Index first, last;
  };
  static_assert(kMostLinks * sizeof(Lines) <= kHeldFloats * sizeof(float));

  static Lines* held_in(float* scratch) { return reinterpret_cast<Lines*>(scratch); }

  float* scratch_of(int task) const {
    return task == 0 ? scratch_ : spare_ + (task - 1) * ceil_quotient(floats_, kLineFloats) * kLineFloats;
  }

  // Places the windows for a band of `lines`, and returns the most floats that this can take.
  Index lay_out(Index lines) {
    Index end = kHeldFloats;
    for (int i = count_; i-- > 0;) {
      lines = smaller((lines - 1) * links_[i].stride + links_[i].span, links_[i].lines);
      offsets_[i] = end / kLineFloats * kLineFloats;
      end += ceil_quotient(lines * links_[i].width, 4) + kLineFloats;
    }
    return end;
  }

  static void take_bands(const void* data, Index first, Index last, int task) {
    const Chain& self = *static_cast<const Chain*>(data);
    Threads alone{};
    alone.extensions = self.extensions_;
    self.compute(alone, first, last, self.scratch_of(task));
  }

  void compute(Threads& threads, Index first, Index last, float* scratch) const {
    for (Index band = first; band < last; ++band) {
      const Index line = band % bands_ * band_;
      compute_band(threads, band / bands_, {line, smaller(line + band_, lines_)}, scratch);
    }
  }

  void compute_band(Threads& threads, Index item, Lines band, float* scratch) const {
    Lines missing[kMostLinks + 1];
    void* origins[kMostLinks + 2] = {};  // Where each stage's whole input would start.
    missing[count_] = band;
    for (int i = count_; i-- > 0;) {
      const Link& link = links_[i];
      const Lines next = missing[i + 1];
      const Lines read{larger(next.first * link.stride - link.top, 0),
                       smaller((next.last - 1) * link.stride + link.span - link.top, link.lines)};
      char* const window = reinterpret_cast<char*>(scratch + offsets_[i]);
      const Index before = item * link.lines;
      origins[i + 1] =
          reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(window) - (before + read.first) * link.width);
      missing[i] = {0, 0};
      if (next.first >= next.last || read.first >= read.last) continue;
      const Lines wanted{before + read.first, before + read.last};
      missing[i] = {read.first + slide(window, link.width, load(held_in(scratch) + i), wanted), read.last};
      store(held_in(scratch) + i, wanted);
    }
    for (int i = 0; i <= count_; ++i) {
      if (missing[i].first < missing[i].last)
        stages_[i].call(stages_[i].data, threads, item, missing[i].first, missing[i].last, origins[i], origins[i + 1]);
    }
  }

  // Moves the first wanted lines to the front of the window if it holds them, and returns how many they are.
  static Index slide(char* window, Index width, Lines held, Lines wanted) {
    if (wanted.first < held.first || wanted.first >= held.last) return 0;
    const Index kept = smaller(held.last, wanted.last) - wanted.first;
    __builtin_memmove(window, window + (wanted.first - held.first) * width, kept * width);
    return kept;
  }

  const Link* links_;
  int count_;
  const Stage* stages_;
  Index lines_;
  Index floats_;
  float* scratch_;
  float* spare_;
  unsigned extensions_ = 0;
  Index band_ = 0;
  Index bands_ = 0;  // In an item.
  Index offsets_[kMostLinks] = {};
};

// Stands for a pointer to whichever type a stage reads or writes.
struct Window {
  const void* start;

  template <typename T>
  operator T*() const {
    return static_cast<T*>(const_cast<void*>(start));
  }
};

template <typename Body>
inline void call_stage(const void* data, Threads& threads, Index item, Index first, Index last, const void* from,
                       void* to) {
  // A copy, which the body's stores cannot be taken to change.
  const Body body = *static_cast<const Body*>(data);
  body(threads, item, first, last, Window{from}, Window{to});
}

// The last stage has `lines` in each of `items`. `scratch` is the first thread's, and `spare` that of all the others.
template <int Links, typename... Bodies>
inline void chain(Threads& threads, const Link (&links)[Links], Index items, Index lines, Index step, Index line_work,
                  Index floats, float* scratch, float* spare, Bodies... bodies) {
  static_assert(Links <= kMostLinks && sizeof...(bodies) == Links + 1);
  const Stage stages[] = {{&bodies, call_stage<Bodies>}...};
  Chain(links, Links, stages, lines, floats, scratch, spare).run(threads, items, step, line_work);
}

}  // namespace
}  // namespace ingot_runtime
