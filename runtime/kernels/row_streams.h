// One row of f32 against large 16-bit weights, where all the time goes on reading them. A core reads several streams
// half as fast again as it reads one, so a tile takes its panels from far apart.
#pragma once

#include "contraction.h"
#include "narrow_strip.h"

namespace ingot_runtime {
namespace {

constexpr Index kLeastStreamedBytes = 128 << 10;

struct RowJob {
  Index columns, lines;
  const uint8_t* left;
  const int8_t* right;
  Index batch, row;
  Epilogue epilogue;
};

// The first pieces have a panel from each stream. Each panel that is left over is a piece too.
template <typename Tile, int Streams>
inline void multiply_streams(const void* data, Index next, Index end, int) {
  const RowJob& job = *static_cast<const RowJob*>(data);
  const Index apart = ceil_quotient(job.columns, kPanel) / Streams, panel_bytes = job.lines * kAlignment;
  NarrowStrip strip;
  strip.rows[0] = job.left;
  strip.lines = job.lines;
  strip.panel_bytes = apart * panel_bytes;
  strip.resumes = false;
  strip.prefetch = reinterpret_cast<uintptr_t>(job.left);
  strip.prefetch_step = 0;
  for (; next < end; ++next) {
    const Index panel = next < apart ? next : next + (Streams - 1) * apart;
    if (next < apart) {
      Tile::template sum<1, Streams * kPanelVectors>(strip, job.right + panel * panel_bytes, 0);
    } else {
      Tile::template sum<1, kPanelVectors>(strip, job.right + panel * panel_bytes, 0);
    }
    for (Index i = 0; i < (next < apart ? Streams : 1); ++i) {
      const Index first = (panel + i * apart) * kPanel;
      job.epilogue(job.batch, job.row, 1, first, smaller(first + kPanel, job.columns), strip.sums + i * kPanel);
    }
  }
}

template <typename Right>
INGOT_NOINLINE void stream_row(Threads& threads, const RowJob& job) {
  // As many as there are registers for.
  constexpr int kStreams = kLanes == 4 ? 2 : kLanes == 8 && kSame<Right, Types::f16> ? 3 : 4;
  const Index panels = ceil_quotient(job.columns, kPanel);
  threads.share(panels / kStreams + panels % kStreams, job.lines * kStreams * kPanel,
                multiply_streams<WideningTile<float, Right>, kStreams>, &job);
}

}  // namespace
}  // namespace ingot_runtime
