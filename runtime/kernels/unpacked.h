// Matrix products whose right operand is not a constant, as in training. Each thread packs the block that it is about
// to use, which so never leaves its cache. A long sum is taken a stretch at a time, and is still one chain in order.
//
// The left operand is read in place, also where it is transposed. locate and finish are as in contraction.h.
// pack(batch, first_panel, last_panel, first_k, last_k, block) writes that part of the right operand as panels.
#pragma once

#include "contraction.h"

namespace ingot_runtime {
namespace {

struct Packer {
  const void* data;
  void (*call)(const void* data, Index batch, Index first_panel, Index last_panel, Index first_k, Index last_k,
               float* block);
};

// A piece of work is a group of rows against a block of columns, at every depth.
class UnpackedProduct {
 public:
  UnpackedProduct(const Product& product, Index left_step, Locator locator, Packer packer, Epilogue epilogue)
      : product_(product), left_step_(left_step), locator_(locator), packer_(packer), epilogue_(epilogue) {}

  // Each thread has `floats` of scratch, of which the first `block_floats` are for a block.
  INGOT_NOINLINE void run(Threads& threads, Index block_floats, Index floats, float* scratch, float* spare) {
    const Index batches = product_.part.last_batch, rows = product_.part.last_row, depth = product_.length;
    if (batches == 0 || rows == 0 || product_.columns == 0) return;
    block_floats_ = block_floats;
    floats_ = floats;
    scratch_ = scratch;
    spare_ = spare;
    panels_ = ceil_quotient(product_.columns, kPanel);
    const bool is_long = depth > kLongestWholeSum;
    const Index fitting = is_long ? panels_ : kBlockFloats / (larger(depth, 1) * kPanel) / kTilePanels * kTilePanels;
    blocks_ = ceil_quotient(panels_, smaller(fitting, kBlockColumns / kPanel));
    block_panels_ = ceil_quotient(ceil_quotient(panels_, blocks_), kTilePanels) * kTilePanels;
    blocks_ = ceil_quotient(panels_, block_panels_);
    const Index longest = smaller(kBlockFloats / (smaller(block_panels_, panels_) * kPanel), kBlockColumns);
    stretches_ = is_long ? ceil_quotient(depth, longest) : 1;
    strips_ = ceil_quotient(rows, kTileRows);
    // Groups pack the same block again, so there are only as many as memory or the threads call for.
    groups_ = is_long ? ceil_quotient(strips_, kMostWaitingRows / kTileRows) : 1;
    if (threads.count() > 1)
      groups_ = smaller(larger(groups_, ceil_quotient(2 * threads.count(), batches * blocks_)), strips_);
    const Index work = (depth / kLanes + 4) * (rows / groups_) * smaller(block_panels_, panels_) * kPanel;
    threads.share(batches * blocks_ * groups_, work, take_pieces, this);
  }

 private:
  static void take_pieces(const void* data, Index next, Index end, int task) {
    const auto& self = *static_cast<const UnpackedProduct*>(data);
    float* const own = task == 0 ? self.scratch_ : self.spare_ + (task - 1) * self.floats_;
    for (; next < end; ++next)
      self.multiply(next / self.groups_ / self.blocks_, next / self.groups_ % self.blocks_, next % self.groups_, own);
  }

  // Strips differ by one row at most.
  Index row_of(Index strip) const {
    const Index rows = product_.part.last_row;
    return strip * (rows / strips_) + smaller(strip, rows % strips_);
  }

  static void fetch_next_rows(const float* const* rows, int count, Index length) {
    const uintptr_t ahead = (rows[1] - rows[0]) * count * sizeof(float);
    for (Index k = 0; k < length; k += kPanel) {
      for (int each = 0; each < count; ++each)
        __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(rows[each] + k) + ahead), 0, 2);
    }
  }

  void multiply(Index batch, Index block, Index group, float* scratch) const {
    const float* rows[kTileRows];
    alignas(64) float sums[kTileRows * kBlockColumns];
    const Index first_panel = block * block_panels_, last_panel = smaller(first_panel + block_panels_, panels_);
    const Index first = first_panel * kPanel, last = smaller(last_panel * kPanel, product_.columns);
    const Index first_strip = strips_ * group / groups_, last_strip = strips_ * (group + 1) / groups_;
    for (Index stretch = 0; stretch < stretches_; ++stretch) {
      const Index first_k = product_.length * stretch / stretches_,
                  last_k = product_.length * (stretch + 1) / stretches_;
      packer_.call(packer_.data, batch, first_panel, last_panel, first_k, last_k, scratch);
      float* waiting = scratch + block_floats_;
      for (Index i = first_strip, row = row_of(i), next = 0; i < last_strip; ++i, row = next) {
        next = row_of(i + 1);
        const int count = static_cast<int>(next - row);
        locator_.call(locator_.data, product_, batch, row, count, rows);
        for (int each = 0; each < count; ++each) rows[each] += first_k * left_step_;
        Strip strip{rows, 1,          last_k - first_k, stretches_ > 1 ? waiting : sums, kBlockColumns, 0,
                    0,    left_step_, stretch > 0};
        // No processor foresees the next strip's part of a transposed operand, nor of rows that are cut short.
        strip.prefetch = reinterpret_cast<uintptr_t>(rows[0]) + kPanel * sizeof(float);
        strip.prefetch_step = left_step_ == 1 ? 0 : left_step_ * Index{sizeof(float)};
        if (left_step_ == 1 && stretches_ > 1 && count > 1) fetch_next_rows(rows, count, strip.length);
        product_.multiply(strip, count, scratch, last - first);
        if (stretch + 1 == stretches_) epilogue_(batch, row, count, first, last, strip.sums);
        if (stretches_ > 1) waiting += count * kBlockColumns;
      }
    }
  }

  const Product& product_;
  Index left_step_;
  Locator locator_;
  Packer packer_;
  Epilogue epilogue_;
  Index block_floats_ = 0, floats_ = 0;
  float *scratch_ = nullptr, *spare_ = nullptr;
  Index panels_ = 0, block_panels_ = 0, blocks_ = 0, strips_ = 0, groups_ = 0, stretches_ = 0;
};

template <typename Pack>
inline void pack_block(const void* data, Index batch, Index first_panel, Index last_panel, Index first_k, Index last_k,
                       float* block) {
  // A copy, which the stores cannot be taken to change.
  const Pack pack = *static_cast<const Pack*>(data);
  pack(batch, first_panel, last_panel, first_k, last_k, block);
}

// A row's elements are `left_step` apart.
template <int LeastRows, int MostRows, Index Columns, typename Locate, typename Pack, typename Finish>
inline void contract_unpacked(Threads& threads, Index batches, Index rows, Index columns, Index depth, Index left_step,
                              Index block_floats, Index floats, const float* left, float* scratch, float* spare,
                              Locate locate, Pack pack, Finish finish) {
  const auto multiply = multiply_strip<strip_rows(LeastRows, MostRows, true), strip_rows(LeastRows, MostRows, false),
                                       widths_for(Columns), true>;
  const Product product{multiply, {0, batches, 0, rows}, columns, 1, depth, left, nullptr, nullptr};
  UnpackedProduct(product, left_step, {&locate, locate_rows<1, false, false, Locate>}, {&pack, pack_block<Pack>},
                  epilogue_of(finish))
      .run(threads, block_floats, floats, scratch, spare);
}

}  // namespace
}  // namespace ingot_runtime
