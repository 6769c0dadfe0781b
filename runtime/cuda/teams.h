// How a kernel's rows are dealt to teams of threads, and what a team does together: joining and scanning.
#pragma once

#include "quads.h"
#include "state.h"

namespace ingot_runtime {
namespace {

constexpr unsigned kWholeWarp = 0xffffffffU;

INGOT_FUNCTION int thread_number() { return static_cast<int>(threadIdx.x); }
INGOT_FUNCTION Index block_number() { return static_cast<Index>(blockIdx.x); }
INGOT_FUNCTION Index block_count() { return static_cast<Index>(gridDim.x); }

enum class From : uint8_t { lane, flipped_lane, lanes_below };

// Another lane's value, of any scalar type.
template <From Source, typename T>
INGOT_FUNCTION T shuffled(T value, int number) {
  const auto word = reinterpret<Bits<T>>(value) + 0U;  // At least 32 bits.
  return reinterpret<T>(static_cast<Bits<T>>(Source == From::lane ? __shfl_sync(kWholeWarp, word, number)
                                             : Source == From::flipped_lane
                                                 ? __shfl_xor_sync(kWholeWarp, word, number)
                                                 : __shfl_up_sync(kWholeWarp, word, number)));
}

// Joins the values of each `Width` neighbouring lanes, and gives the result to all of them.
template <int Width, typename T, typename Join>
INGOT_FUNCTION T join_lanes(T value, Join join) {
  INGOT_UNROLL
  for (int distance = Width / 2; distance > 0; distance /= 2)
    value = join(value, shuffled<From::flipped_lane>(value, distance));
  return value;
}

template <typename T>
struct Exchange {
  T values[kBlockThreads];
};

// `Size` threads that share a row. They are neighbours, or else `Interleaved` with the block's other teams, so that
// neighbours have neighbouring rows. A loop `for (Team team(rows); team.is_busy(); team.next())` covers the rows.
template <int Size, bool Interleaved = false>
class Team {
 public:
  INGOT_DEVICE explicit Team(Index rows) : rows_(rows), first_(block_number() * kTeams) {}

  // All that meet at a barrier must make the same number of trips, so some interleaved teams idle through the last.
  INGOT_DEVICE bool is_busy() const { return first_ + (Interleaved ? 0 : number()) < rows_; }
  INGOT_DEVICE void next() { first_ += block_count() * kTeams; }
  INGOT_DEVICE Index row() const { return Interleaved ? smaller(first_ + number(), rows_ - 1) : first_ + number(); }

  // Where this thread starts in a loop whose step is Size. For an idle team, that is past the end of any.
  INGOT_DEVICE Index rank() const {
    if (!Interleaved) return thread_number() % Size;
    return first_ + number() < rows_ ? thread_number() / kTeams : Index{1} << (8 * sizeof(Index) - 2);
  }

  // Gives each member the same result. What they have stored before is then visible to all.
  template <typename T, typename Join>
  INGOT_DEVICE T join(T value, Join both) const {
    if constexpr (!Interleaved) value = join_lanes<kWarp>(value, both);
    if constexpr (!Interleaved && Size == kWarp) {
      __syncwarp();
    } else {
      constexpr int kStep = Interleaved ? kTeams : kWarp;
      T* const values = shared<Exchange<T>>().values;
      values[thread_number()] = value;
      __syncthreads();
      value = values[number()];
      INGOT_UNROLL
      for (int other = kStep; other < kBlockThreads; other += kStep) value = both(value, values[number() + other]);
      __syncthreads();
    }
    return value;
  }

  // Calls write(i, total) with the total of read(0) to read(i), for each i below `length`. Totals are kept as `Sum`.
  template <typename Sum, typename T, typename Join, typename Read, typename Write>
  INGOT_DEVICE void scan(Index length, T identity, Join both, Read read, Write write) const {
    scan_from(static_cast<Sum>(identity), 0, length, identity, both, read, write);
  }

  // The same for each i in [begin, end), given the total `before` of all that comes earlier.
  template <typename Sum, typename T, typename Join, typename Read, typename Write>
  INGOT_DEVICE void scan_from(Sum before, Index begin, Index end, T identity, Join both, Read read, Write write) const {
    static_assert(!Interleaved && Size >= kWarp);
    const int lane = thread_number() % kWarp;
    for (Index first = begin; first < end; first += Size) {
      const Index at = first + rank();
      Sum total = at < end ? read(at) : identity;
      INGOT_UNROLL
      for (int distance = 1; distance < kWarp; distance *= 2) {
        const Sum earlier = shuffled<From::lanes_below>(total, distance);
        if (lane >= distance) total = both(earlier, total);
      }
      Sum own = before;
      if constexpr (Size == kWarp) {
        before = both(before, shuffled<From::lane>(total, kWarp - 1));
      } else {
        Sum* const totals = shared<Exchange<Sum>>().values;
        totals[thread_number()] = total;
        __syncthreads();
        for (int start = 0; start < Size; start += kWarp) {
          if (start == thread_number() - lane) own = before;
          before = both(before, totals[start + kWarp - 1]);
        }
        __syncthreads();
      }
      if (at < end) write(at, static_cast<T>(both(own, total)));
    }
  }

 private:
  static constexpr int kTeams = kBlockThreads / Size;

  INGOT_DEVICE static int number() { return Interleaved ? thread_number() % kTeams : thread_number() / Size; }

  Index rows_;
  Index first_;  // The row of the block's first team.
};

// A long sum of f32, kept in f64.
template <typename T>
struct WideSum {
  double sum = 0;

  INGOT_DEVICE void add(T value) { sum += value; }
  INGOT_DEVICE T total() const { return static_cast<T>(sum); }
};

}  // namespace
}  // namespace ingot_runtime
