// ldmatrix and mma.sync. Both divide a matrix into squares of 8 lines by 16 bytes, of which lane 4g + t holds word t of
// line g.
#include <ingot_emulator_ptx.h>

#include <bit>
#include <cstring>

#include "tools/emulator/grid.h"

using namespace ingot_emulator;
using ingot_device::Factors;

namespace {

constexpr unsigned kRows = 16, kColumns = 8, kWordsInLine = 4;

struct Load {
  uint32_t* words;
  const void* row;
};

struct Product {
  void* sums;
  const uint32_t *left, *right;
};

template <typename Record>
const Record& record_of(const Meeting& meeting, unsigned lane) {
  return *static_cast<Record*>(meeting.records[lane]);
}

void require_whole_warp(const Meeting& meeting) {
  if (meeting.lanes != kAllLanes) {
    fault(cudaErrorLaunchFailure, "a matrix instruction needs all 32 lanes of a warp, and %d came",
          std::popcount(meeting.lanes));
  }
}

// Lanes 8i to 8i + 7 give the lines of square i.
template <bool Transposes>
void load_lanes(const Meeting& meeting) {
  require_whole_warp(meeting);
  for (unsigned square = 0; square < 4; ++square) {
    uint16_t halves[8][8];
    for (unsigned line = 0; line < 8; ++line) {
      const void* const row = record_of<Load>(meeting, 8 * square + line).row;
      ingot_emulator_check_shared(row, sizeof halves[line]);
      std::memcpy(halves[line], row, sizeof halves[line]);
    }
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const auto half = [&](unsigned at) { return uint32_t{Transposes ? halves[at][lane / 4] : halves[lane / 4][at]}; };
      record_of<Load>(meeting, lane).words[square] = half(lane % 4 * 2) | half(lane % 4 * 2 + 1) << 16;
    }
  }
}

float widen_half(uint32_t bits) {
  const uint32_t sign = (bits & 0x8000) << 16, magnitude = bits & 0x7fff;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  const uint32_t wide = magnitude < 0x400 ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                                          : (magnitude << 13) + ((127 - 15) << 23);
  return std::bit_cast<float>(sign | wide);
}

// Integer sums wrap around.
template <Factors Kind>
auto element_of(uint32_t word, unsigned index, bool is_right) {
  if constexpr (Kind == Factors::bytes) {
    const auto byte = static_cast<uint8_t>(word >> 8 * index);
    return static_cast<uint32_t>(is_right && byte >= 128 ? byte - 256 : byte);
  } else if constexpr (Kind == Factors::tf32) {
    return std::bit_cast<float>(word & ~0x1fffU);
  } else {
    const uint32_t half = word >> 16 * index & 0xffff;
    return Kind == Factors::f16 ? widen_half(half) : std::bit_cast<float>(half << 16);
  }
}

// The left matrix's squares go down and then along the depth. The right one's lines are its columns. A lane has the
// sums of columns 2t and 2t + 1, in row g and then in row g + 8.
template <Factors Kind>
void multiply_lanes(const Meeting& meeting) {
  using Sum = decltype(element_of<Kind>(0, 0, false));
  constexpr unsigned kInWord = Kind == Factors::bytes ? 4 : Kind == Factors::tf32 ? 1 : 2;
  constexpr unsigned kInLine = kWordsInLine * kInWord;
  require_whole_warp(meeting);
  Sum left[kRows][2 * kInLine], right[2 * kInLine][kColumns], sums[kRows][kColumns];
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const auto& product = record_of<Product>(meeting, lane);
    for (unsigned i = 0; i < kInWord; ++i) {
      const unsigned line = lane / 4, k = lane % 4 * kInWord + i;
      for (unsigned square = 0; square < 4; ++square)
        left[line + square % 2 * 8][k + square / 2 * kInLine] = element_of<Kind>(product.left[square], i, false);
      for (unsigned square = 0; square < 2; ++square)
        right[k + square * kInLine][line] = element_of<Kind>(product.right[square], i, true);
    }
  }
  for (unsigned row = 0; row < kRows; ++row) {
    Sum own[kColumns] = {};
    for (unsigned k = 0; k < 2 * kInLine; ++k) {
      for (unsigned column = 0; column < kColumns; ++column) own[column] += left[row][k] * right[k][column];
    }
    std::memcpy(sums[row], own, sizeof own);
  }
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    Sum own[4];
    std::memcpy(own, record_of<Product>(meeting, lane).sums, sizeof own);
    for (unsigned i = 0; i < 4; ++i) own[i] += sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
    std::memcpy(record_of<Product>(meeting, lane).sums, own, sizeof own);
  }
}

constexpr WarpOperation kLoads[] = {{"ldmatrix", load_lanes<false>}, {"ldmatrix.trans", load_lanes<true>}};
constexpr WarpOperation kProducts[] = {{"mma.f16", multiply_lanes<Factors::f16>},
                                       {"mma.bf16", multiply_lanes<Factors::bf16>},
                                       {"mma.tf32", multiply_lanes<Factors::tf32>},
                                       {"mma.u8.s8", multiply_lanes<Factors::bytes>}};

}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): the meeting writes them.
void ingot_emulator_load_matrices(uint32_t* words, const void* row, bool transposes, Place place) {
  Load load = {words, row};
  meet_warp(kLoads[transposes ? 1 : 0], &load, place);
}

void ingot_emulator_multiply(Factors factors, void* sums, const uint32_t* left, const uint32_t* right, Place place) {
  Product product = {sums, left, right};
  meet_warp(kProducts[static_cast<int>(factors)], &product, place);
}
