// Attention that never stores its scores. The softmax is online: a row keeps its largest score so far, and rescales its
// sums when that grows. Keys and values are read where they lie, once for all the queries that share them.
//
// A kernel supplies three pieces of generated code. locate(batch, row, offsets) says where the row's query, the first
// key and the first value start. score(batch, row, first, last, products, scores) scales and masks the products with
// those keys. finish is the epilogue, as in contraction.h.
#pragma once

#include "../simd/maths.h"
#include "attention_sizes.h"
#include "contraction.h"
#include "spacing.h"
#include "transpose.h"
#include "widen.h"

namespace ingot_runtime {
namespace {

struct AttentionOperands {
  Index batches, rows, count;  // Of heads of keys, of the queries that share one, and of its keys.
  const float* queries;
  const void* keys;
  Spacing key_spacing;
  const void* values;
  Spacing value_spacing;
  float *scratch, *spare;
};

struct KeyRange {
  Index first, last;

  void include(const KeyRange& other) { *this = {smaller(first, other.first), larger(last, other.last)}; }
};

// Hiding the types of the generated code lets all kernels of the same sizes share the loops.
struct AttentionJob : AttentionOperands {
  const void *locate_data, *score_data;
  void (*locate)(const void* data, Index batch, Index row, Index* offsets);
  void (*score)(const void* data, Index batch, Index row, Index first, Index last, const float* products,
                float* scores);
  Epilogue epilogue;
  Softmax kind;
  bool is_masked;
  float unit;       // The weight of the largest score. It is so small that no sum can overflow unless the result does.
  Index band_rows;  // For many rows.
  KeyRange shared;  // For few: the keys that some row sees.

  // From the first key that the mask leaves to the last. A row that sees none takes all, for its softmax to decide.
  INGOT_NOINLINE KeyRange visible(Index batch, Index row) const {
    constexpr Index kStep = 64;
    constexpr float kHidden = -1e30F;  // Exporters hide with the lowest float as often as with -inf.
    static constexpr float kZeros[kStep] = {};
    const auto is_hidden = [&](Index first) {
      alignas(64) float scores[kStep];
      const Index last = smaller(first + kStep, count);
      score(score_data, batch, row, first, last, kZeros, scores);
      Mask seen{};
      for_lanes<1>(0, last - first, [&](Index at, auto lanes) INGOT_INLINE {
        seen |= keep(~truth(load(scores + at, lanes) < kHidden), Mask{}, lanes);
      });
      return join_lanes(seen, [](auto a, auto b) { return a | b; }) == 0;
    };
    if (!is_masked || count <= kStep) return {0, count};
    Index first = 0, last = (count - 1) / kStep * kStep;
    while (first < count && is_hidden(first)) first += kStep;
    if (first >= count) return {0, count};
    while (last > first && is_hidden(last)) last -= kStep;
    return {first, smaller(last + kStep, count)};
  }

  // Divides a row's sums by the total of its weights.
  void normalise(float* sums, Index columns, float total) const {
    const bool is_hidden = kind != Softmax::plain && total == 0,
               is_dropped = kind == Softmax::zeros_if_nan && isnan(total);
    for_lanes<1>(0, columns, [&](Index at, auto lanes) INGOT_INLINE {
      store(sums + at, is_dropped ? Vector<float>{} : load(sums + at, lanes) / (is_hidden ? 1 : total), lanes);
    });
  }
};

INGOT_INLINE inline float shift_for(float largest) { return largest == -kInfinity ? 0 : largest; }

// Makes weights of `count` scores, and gives their sum. `largest` grows to hold them. The last vector is overwritten.
INGOT_NOINLINE inline float exponentiate(float* scores, Index count, float& largest, float unit) {
  if (count % kLanes != 0) {
    float* const rest = scores + count / kLanes * kLanes;
    store(rest, keep(load(rest, Whole{}), splat(-kInfinity), static_cast<int>(count % kLanes)), Whole{});
  }
  // A NaN is passed over here, and then spreads through its own weight.
  Vector<float> most = splat(largest), total{};
  for (Index at = 0; at < count; at += kLanes) most = at_least(most, load(scores + at, Whole{}));
  largest = join_lanes(most, [](auto a, auto b) { return at_least(a, b); });
  const float shift = shift_for(largest);
  for (Index at = 0; at < count; at += kLanes) {
    // None is above 0, and a weight that would be subnormal is dropped. So exp needs fewer steps.
    const Vector<float> x = load(scores + at, Whole{}) - shift;
    const Mask vanishes = x < -87.0F;
    const auto [shifted, fraction] = split_exponential(where(vanishes, Vector<float>{}, x));
    const Vector<float> scale = power_of_two(shifted) * unit;
    const Vector<float> weights = where(vanishes, Vector<float>{}, fma(scale, fraction, scale));
    store(scores + at, weights, Whole{});
    total += weights;
  }
  return join_lanes(total, [](auto a, auto b) { return a + b; });
}

// Many rows. A band of them takes a block of keys at a time, which it packs for the tiles of any product.
template <typename Key, typename Value, int Features, int Columns>
class AttentionBand {
 public:
  static void run(const void* data, Index next, Index end, int task) {
    const AttentionJob& job = *static_cast<const AttentionJob*>(data);
    const Index bands = ceil_quotient(job.rows, job.band_rows);
    float* const own = task == 0 ? job.scratch : job.spare + (task - 1) * attention_floats(Features, Columns);
    for (; next < end; ++next) AttentionBand(job, next / bands, next % bands * job.band_rows, own).attend();
  }

 private:
  static constexpr Index kBlock = attention_block(Features, Columns), kWidth = ceil_quotient(Columns, kPanel) * kPanel;

  AttentionBand(const AttentionJob& job, Index batch, Index first_row, float* scratch)
      : job_(job),
        batch_(batch),
        first_row_(first_row),
        rows_(smaller(job.band_rows, job.rows - first_row)),
        keys_(scratch),
        values_(keys_ + kBlock * Features),
        sums_(values_ + kBlock * kWidth) {}

  void attend() {
    KeyRange ranges[kAttentionRows / kTileRows + 1], all{job_.count, 0};
    Index offsets[3] = {};
    for (Index row = 0; row < rows_; ++row) {
      job_.locate(job_.locate_data, batch_, first_row_ + row, offsets);
      queries_[row] = job_.queries + offsets[0];
      largest_[row] = -kInfinity;
      totals_[row] = 0;
      const KeyRange own = job_.visible(batch_, first_row_ + row);
      if (row % kTileRows == 0) ranges[row / kTileRows] = own;
      ranges[row / kTileRows].include(own);
      all.include(own);
    }
    __builtin_memset(sums_, 0, rows_ * kWidth * sizeof(float));
    for (Index start = all.first; start < all.last; start += kBlock) {
      const Index count = smaller(kBlock, all.last - start);
      pack_keys(offsets[1], start, count);
      pack_values(offsets[2], start, count);
      for (Index row = 0; row < rows_; row += kTileRows) {
        const KeyRange& own = ranges[row / kTileRows];
        const Index first = larger(own.first, start), last = smaller(own.last, start + count);
        if (first < last) add_strip(row, start, first, last);
      }
    }
    for (Index row = 0; row < rows_; ++row) job_.normalise(sums_ + row * kWidth, Columns, totals_[row]);
    job_.epilogue(batch_, first_row_, static_cast<int>(rows_), 0, Columns, sums_, kWidth);
  }

  void pack_keys(Index start, Index first, Index count) {
    for (Index key = 0; key < ceil_quotient(count, kPanel) * kPanel; key += kLanes) {
      float* const to = keys_ + key / kPanel * kPanel * Features + key % kPanel;
      Index lines[kLanes];
      for (int i = 0; i < kLanes; ++i) lines[i] = start + job_.key_spacing.at(first + smaller(key + i, count - 1));
      for_lanes<Features>(0, Features, [&](Index feature, auto lanes) INGOT_INLINE {
        Vector<float> square[kLanes];
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) square[i] = load_as_floats<Key>(job_.keys, lines[i] + feature, lanes);
        interleave_all(square);
        each_of(lanes, [&](int i) INGOT_INLINE { store(to + (feature + i) * kPanel, square[i], Whole{}); });
      });
    }
  }

  void pack_values(Index start, Index first, Index count) {
    for (Index key = 0; key < count; ++key) {
      const Index line = start + job_.value_spacing.at(first + key);
      const auto place = [&](Index column) {
        return values_ + (column / kPanel * kBlock + key) * kPanel + column % kPanel;
      };
      for_lanes<Columns>(0, Columns, [&](Index column, auto lanes) INGOT_INLINE {
        store(place(column), load_as_floats<Value>(job_.values, line + column, lanes), Whole{});
      });
      // Stale bits could be subnormals, which are slow.
      for (Index column = ceil_quotient(Columns, kLanes) * kLanes; column < kWidth; column += kLanes)
        store(place(column), Vector<float>{}, Whole{});
    }
  }

  // The block starts at the key `start`, and the strip takes those from `first` to `last`.
  void add_strip(Index top, Index start, Index first, Index last) {
    const auto height = static_cast<int>(smaller(kTileRows, rows_ - top));
    alignas(64) float scores[kTileRows * kBlock];
    Strip products{queries_ + top, 1, Features, scores, kBlock, 0, 0};
    multiply_strip<1, kTileRows, kEveryWidth, true>(products, height, keys_ + (first - start) * Features, last - first);
    const float* weights[kTileRows];
    for (Index row = top; row < top + height; ++row) {
      float* const own = scores + (row - top) * kBlock;
      weights[row - top] = own;
      job_.score(job_.score_data, batch_, first_row_ + row, first, last, own, own);
      const float before = largest_[row], added = exponentiate(own, last - first, largest_[row], job_.unit);
      if (largest_[row] != before && before != -kInfinity) {
        const float factor = exp(before - largest_[row]);
        totals_[row] *= factor;
        for (float* sum = sums_ + row * kWidth; sum < sums_ + (row + 1) * kWidth; sum += kLanes)
          store(sum, load(sum, Whole{}) * factor, Whole{});
      }
      totals_[row] += added;
    }
    Strip mixing{weights, 1, last - first, sums_ + top * kWidth, kWidth, 0, 0, 1, true, kBlock - (last - first)};
    multiply_strip<1, kTileRows, kEveryWidth, true>(mixing, height, values_ + (first - start) * kPanel, Columns);
  }

  const AttentionJob& job_;
  Index batch_, first_row_, rows_;
  float *keys_, *values_, *sums_;
  const float* queries_[kAttentionRows];
  float largest_[kAttentionRows], totals_[kAttentionRows];
};

// Lane i of the result is the sum of the lanes of vector i.
template <int Count = kLanes>
INGOT_INLINE inline Vector<float> sum_each(const Vector<float>* vectors) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    constexpr int kHalf = Count / 2;
    const Vector<float> low = sum_each<kHalf>(vectors), high = sum_each<kHalf>(vectors + kHalf);
    return shuffle(low, high, [](int lane) { return lane + ((lane & kHalf) != 0 ? kLanes : 0); }) +
           shuffle(low, high, [](int lane) { return (lane ^ kHalf) + ((lane & kHalf) != 0 ? kLanes : 0); });
  }
}

// Few rows, as when a decoder makes a token. The time goes on reading the keys and the values, so those are what
// threads share, in parts of a fixed size. Each part leaves a row's sums, its largest score and its total.
template <typename Key, typename Value, int Features, int Columns, bool Turns>
struct AttentionParts {
  static constexpr Index kKept = Columns + 2;

  static Index parts_of(const AttentionJob& job) {
    return ceil_quotient(job.shared.last - job.shared.first, kKeysInPart);
  }

  // Fetches the lines that come next while these are in use, as several streams. The rows take turns, so memory is
  // never idle.
  template <Index Bytes>
  struct Ahead {
    static constexpr size_t kStreams = 8;
    uintptr_t first;  // An integer, as it may pass the end.
    Index stride, rows, wait = 0, done = 0;

    INGOT_INLINE void step() {
      if (--wait > 0) return;
      const uintptr_t line = first + (done % kStreams * (kKeysInPart / kStreams) + done / kStreams) * stride;
#pragma GCC unroll 16
      for (Index byte = 0; byte < Bytes; byte += kAlignment)
        __builtin_prefetch(reinterpret_cast<const void*>(line + byte), 0, 2);
      ++done;
      wait = rows;
    }
  };
  using KeysAhead = Ahead<Features * sizeof(Key)>;
  using ValuesAhead = Ahead<Columns * sizeof(Value)>;

  template <typename T>
  static uintptr_t address(const void* elements, Index at) {
    return reinterpret_cast<uintptr_t>(elements) + at * sizeof(T);
  }

  static void run(const void* data, Index next, Index end, int) {
    const AttentionJob job = *static_cast<const AttentionJob*>(data);
    const Index parts = parts_of(job);
    alignas(64) float scores[kFewQueries][kKeysInPart];
    for (; next < end; ++next) {
      const Index batch = next / parts, first = job.shared.first + next % parts * kKeysInPart;
      const Index count = smaller(kKeysInPart, job.shared.last - first);
      float* const kept = job.scratch + next * job.rows * kKept;
      Index offsets[3];
      job.locate(job.locate_data, batch, 0, offsets);
      const Index keys = offsets[1], values = offsets[2];
      ValuesAhead values_ahead{address<Value>(job.values, values + job.value_spacing.at(first)),
                               job.value_spacing.stride * Index{sizeof(Value)}, job.rows};
      for (Index row = 0; row < job.rows; ++row) {
        job.locate(job.locate_data, batch, row, offsets);
        multiply_keys(job, job.queries + offsets[0], keys, first, count, values_ahead, scores[row]);
        job.score(job.score_data, batch, row, first, first + count, scores[row], scores[row]);
        float largest = -kInfinity;
        store(kept + row * kKept + Columns + 1, exponentiate(scores[row], count, largest, job.unit));
        store(kept + row * kKept + Columns, largest);
      }
      const Index part = (next + 1) % parts;
      job.locate(job.locate_data, smaller((next + 1) / parts, job.batches - 1), 0, offsets);
      KeysAhead keys_ahead{
          address<Key>(job.keys, offsets[1] + job.key_spacing.at(job.shared.first + part * kKeysInPart)),
          job.key_spacing.stride * Index{sizeof(Key)}, job.rows};
      for (Index row = 0; row < job.rows; ++row)
        mix_values<0>(job, values, first, count, keys_ahead, scores[row], kept + row * kKept);
    }
  }

  INGOT_INLINE static void multiply_keys(const AttentionJob& job, const float* query, Index keys, Index first,
                                         Index count, ValuesAhead& ahead, float* products) {
    for (Index key = 0; key < count; key += kLanes) {
      Vector<float> sums[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        ahead.step();
        const Index start = keys + job.key_spacing.at<Turns>(first + smaller(key + i, count - 1));
        Vector<float> sum{};
#pragma GCC unroll 16
        for (Index at = 0; at + kLanes <= Features; at += kLanes)
          sum = fma(load(query + at, Whole{}), load_as_floats<Key>(job.keys, start + at, Whole{}), sum);
        if constexpr (constexpr int kRest = Features % kLanes, kAt = Features - kRest; kRest != 0)
          sum = fma(load(query + kAt, kRest), load_as_floats<Key>(job.keys, start + kAt, kRest), sum);
        sums[i] = sum;
      }
      store(products + key, sum_each(sums), Whole{});
    }
  }

  // Eight vectors of columns at a time.
  template <int First>
  INGOT_INLINE static void mix_values(const AttentionJob& job, Index values, Index first, Index count, KeysAhead& ahead,
                                      const float* weights, float* result) {
    constexpr int kLast = smaller(First + 8 * kLanes, Columns), kVectors = ceil_quotient(kLast - First, kLanes);
    const auto each_vector = [](auto body) INGOT_INLINE {
#pragma GCC unroll 8
      for (int i = 0; i < (kLast - First) / kLanes; ++i) body(i, Whole{});
      if constexpr (kLast % kLanes != 0) body(kVectors - 1, kLast % kLanes);
    };
    Vector<float> sums[kVectors] = {};
    for (Index key = 0; key < count; ++key) {
      if constexpr (First == 0) ahead.step();
      const Index start = values + job.value_spacing.at<Turns>(first + key) + First;
      each_vector([&](int i, auto lanes) INGOT_INLINE {
        sums[i] = fma(splat(weights[key]), load_as_floats<Value>(job.values, start + i * kLanes, lanes), sums[i]);
      });
    }
    each_vector([&](int i, auto lanes) INGOT_INLINE { store(result + First + i * kLanes, sums[i], lanes); });
    if constexpr (kLast < Columns) mix_values<kLast>(job, values, first, count, ahead, weights, result);
  }

  // Joins the parts in order, so the result does not depend on which thread took each.
  static void join(const void* data, Index next, Index end, int) {
    const AttentionJob& job = *static_cast<const AttentionJob*>(data);
    const Index parts = parts_of(job), stride = job.rows * kKept;
    for (; next < end; ++next) {
      const Index batch = next / job.rows, row = next % job.rows;
      const float* const kept = job.scratch + batch * parts * stride + row * kKept;
      float largest = -kInfinity, total = 0;
      for (Index part = 0; part < parts; ++part) largest = at_least(largest, load(kept + part * stride + Columns));
      alignas(64) float sums[Columns] = {};
      for (const float* own = kept; own < kept + parts * stride; own += stride) {
        const float factor = exp(load(own + Columns) - shift_for(largest));
        total += factor * load(own + Columns + 1);
        for_lanes<Columns>(0, Columns, [&](Index at, auto lanes) INGOT_INLINE {
          store(sums + at, fma(splat(factor), load(own + at, lanes), load(sums + at, lanes)), lanes);
        });
      }
      job.normalise(sums, Columns, total);
      job.epilogue(batch, row, 1, 0, Columns, sums);
    }
  }
};

template <typename Key, typename Value, int Features, int Columns, bool Turns, bool MayBeFew, bool MayBeMany>
INGOT_NOINLINE void run_attention(Threads& threads, AttentionJob& job) {
  if (job.batches == 0 || job.rows == 0) return;
  for (Index keys = 1; keys < job.count; keys *= 2) job.unit /= 2;
  if (job.count == 0) job.kind = Softmax::zeros_if_hidden;  // An empty sum is 0.
  if constexpr (MayBeFew) {
    if (job.rows <= kFewQueries) {
      using Parts = AttentionParts<Key, Value, Features, Columns, Turns>;
      job.shared = {job.count, 0};
      for (Index i = 0; i < job.batches * job.rows && job.shared.last - job.shared.first < job.count; ++i)
        job.shared.include(job.visible(i / job.rows, i % job.rows));
      const Index parts = Parts::parts_of(job);
      threads.share(job.batches * parts, (job.rows + 1) * kKeysInPart * (Features + Columns) / 4, Parts::run, &job);
      return threads.share(job.batches * job.rows, (parts + 1) * Columns / 4 + 1, Parts::join, &job);
    }
  }
  if constexpr (MayBeMany) {
    const Index strips = ceil_quotient(job.rows, kTileRows);
    job.band_rows = ceil_quotient(strips, ceil_quotient(strips, kAttentionRows / kTileRows)) * kTileRows;
    threads.share(job.batches * ceil_quotient(job.rows, job.band_rows),
                  job.band_rows * (job.count + 1) * (Features + Columns) / kLanes + 1,
                  AttentionBand<Key, Value, Features, Columns>::run, &job);
  }
}

// If it is Masked, `score` hides the same keys whatever the products are. Those at either end are then never read.
// It Turns if the keys or the values are in a ring.
template <Softmax Kind, typename Key, typename Value, int Features, int Columns, int LeastRows, int MostRows,
          bool Masked, bool Turns, typename Locate, typename Score, typename Finish>
inline void attend(Threads& threads, const AttentionOperands& operands, Locate locate, Score score, Finish finish) {
  AttentionJob job{
      operands,
      &locate,
      &score,
      [](const void* data, Index batch, Index row, Index* offsets) {
        (*static_cast<const Locate*>(data))(batch, row, offsets);
      },
      [](const void* data, Index batch, Index row, Index first, Index last, const float* products, float* scores) {
        // A copy, which the stores cannot be taken to change.
        const Score own = *static_cast<const Score*>(data);
        own(batch, row, first, last, products, scores);
      },
      epilogue_of(finish),
      Kind,
      Masked,
      1,
      0,
      {}};
  run_attention<Key, Value, Features, Columns, Turns, LeastRows <= kFewQueries, (MostRows > kFewQueries)>(threads, job);
}

}  // namespace
}  // namespace ingot_runtime
