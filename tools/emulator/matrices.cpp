// WMMA: the warp's loads, stores and products of 16x16 matrices.
#include <mma.h>

#include <bit>
#include <cstring>

#include "tools/emulator/grid.h"
#include "tools/emulator/memory.h"
#include "tools/emulator/shared_memory.h"

using namespace ingot_emulator;

namespace {

constexpr unsigned kSide = 16;

// Each lane holds half a row.
unsigned row_of(unsigned lane) { return lane % kSide; }
unsigned first_column_of(unsigned lane) { return lane / kSide * kFragmentElements; }

char* element_of(const Matrix& matrix, unsigned lane, unsigned index) {
  const size_t row = row_of(lane), column = first_column_of(lane) + index;
  const size_t offset =
      matrix.by_columns ? column * matrix.leading_dimension + row : row * matrix.leading_dimension + column;
  return static_cast<char*>(const_cast<void*>(matrix.memory)) + offset * matrix.element_bytes;
}

struct Transfer {
  const Matrix* matrix;
  void* fragment;
};

void require_whole_warp(const Meeting& meeting) {
  if (meeting.lanes != kAllLanes) {
    fault(cudaErrorLaunchFailure, "WMMA needs all 32 lanes of a warp, and %d came", std::popcount(meeting.lanes));
  }
}

void check_transfer(const Meeting& meeting) {
  require_whole_warp(meeting);
  const Matrix& matrix = *static_cast<Transfer*>(meeting.records[0])->matrix;
  for (void* record : meeting.records) {
    const Matrix& other = *static_cast<Transfer*>(record)->matrix;
    if (other.memory != matrix.memory || other.leading_dimension != matrix.leading_dimension ||
        other.by_columns != matrix.by_columns) {
      fault(cudaErrorLaunchFailure, "the lanes of a warp give WMMA different matrices");
    }
  }
  if (address_of(matrix.memory) % 32 != 0) {
    fault(cudaErrorMisalignedAddress, "WMMA's matrix is not aligned to 32 bytes");
  }
  const size_t line_bytes = size_t{matrix.leading_dimension} * matrix.element_bytes;
  if (matrix.leading_dimension < kSide || line_bytes % 16 != 0) {
    fault(cudaErrorMisalignedAddress, "WMMA's leading dimension is %u, and must be at least 16 and a multiple of %u",
          matrix.leading_dimension, 16 / matrix.element_bytes);
  }
  if (!is_within_shared_object(matrix.memory, (kSide - 1) * line_bytes + kSide * matrix.element_bytes)) {
    fault(cudaErrorIllegalAddress, "WMMA's matrix is not within one object in shared memory");
  }
}

template <size_t bytes>
void load_elements(const Meeting& meeting) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Transfer& transfer = *static_cast<Transfer*>(meeting.records[lane]);
    const Matrix matrix = *transfer.matrix;
    char* fragment = static_cast<char*>(transfer.fragment);
    for (unsigned i = 0; i < kFragmentElements; ++i)
      std::memcpy(fragment + i * bytes, element_of(matrix, lane, i), bytes);
  }
}

void load_lanes(const Meeting& meeting) {
  check_transfer(meeting);
  const bool is_float = static_cast<Transfer*>(meeting.records[0])->matrix->element_bytes == sizeof(float);
  is_float ? load_elements<sizeof(float)>(meeting) : load_elements<sizeof(__half)>(meeting);
}

float widen_half(uint32_t bits) {
  const uint32_t sign = (bits & 0x8000) << 16, magnitude = bits & 0x7fff;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  const uint32_t wide = magnitude < 0x400 ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                                          : (magnitude << 13) + ((127 - 15) << 23);
  return std::bit_cast<float>(sign | wide);
}

void widen(const void* fragment, bool is_bfloat, float* to) {
  uint16_t bits[kFragmentElements];
  std::memcpy(bits, fragment, sizeof bits);
  for (int i = 0; i < kFragmentElements; ++i) {
    to[i] = is_bfloat ? std::bit_cast<float>(uint32_t{bits[i]} << 16) : widen_half(bits[i]);
  }
}

void multiply_lanes(const Meeting& meeting) {
  require_whole_warp(meeting);
  float left[kSide][kSide], right[kSide][kSide];
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Product& product = *static_cast<Product*>(meeting.records[lane]);
    widen(product.left, product.is_bfloat, &left[row_of(lane)][first_column_of(lane)]);
    widen(product.right, product.is_bfloat, &right[row_of(lane)][first_column_of(lane)]);
  }
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Product& product = *static_cast<Product*>(meeting.records[lane]);
    float sums[kFragmentElements];
    std::memcpy(sums, product.addend, sizeof sums);
    for (unsigned k = 0; k < kSide; ++k) {
      const float factor = left[row_of(lane)][k];
      const float* factors = &right[k][first_column_of(lane)];
#pragma GCC unroll 8
      for (int i = 0; i < kFragmentElements; ++i) sums[i] += factor * factors[i];
    }
    std::memcpy(product.result, sums, sizeof sums);
  }
}

constexpr WarpOperation kLoad = {"load_matrix_sync", load_lanes};
constexpr WarpOperation kStore = {"store_matrix_sync", check_transfer};
constexpr WarpOperation kMultiply = {"mma_sync", multiply_lanes};

}  // namespace

void ingot_emulator_load_matrix(void* fragment, const Matrix* matrix, Place place) {
  Transfer transfer = {matrix, fragment};
  meet_warp(kLoad, &transfer, place);
}

void ingot_emulator_store_matrix(const float* fragment, const Matrix* matrix, Place place) {
  Transfer transfer = {matrix, nullptr};
  meet_warp(kStore, &transfer, place);
  // Each lane stores in its own turn, so that reading the matrix with no barrier between goes wrong.
  for (unsigned i = 0; i < kFragmentElements; ++i) {
    std::memcpy(element_of(*matrix, threadIdx.x % kLanes, i), fragment + i, sizeof(float));
  }
}

void ingot_emulator_multiply(Product* product, Place place) { meet_warp(kMultiply, product, place); }
