// The emulator's WMMA, at 16x16x16 with sums in float, on matrices in shared memory.
//
// All 32 lanes must make each call, with the same pointer and leading dimension. The pointer must be aligned to 32
// bytes, and the leading dimension be at least 16 and a multiple of 16 bytes. Which elements a lane holds differs from
// any GPU's. A store is complete only after the next barrier. Sums are rounded to nearest, where tensor cores may
// truncate.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <ingot_emulator.h>

namespace ingot_emulator {

constexpr int kFragmentElements = 8;

struct Matrix {
  const void* memory;
  unsigned element_bytes, leading_dimension;
  bool by_columns;
};

struct Product {
  float* result;
  const void *left, *right;
  const float* addend;
  bool is_bfloat;
};

}  // namespace ingot_emulator

#pragma GCC visibility push(default)
extern "C" {
void ingot_emulator_load_matrix(void* fragment, const ingot_emulator::Matrix* matrix, ingot_emulator::Place place);
void ingot_emulator_store_matrix(const float* fragment, const ingot_emulator::Matrix* matrix,
                                 ingot_emulator::Place place);
void ingot_emulator_multiply(ingot_emulator::Product* product, ingot_emulator::Place place);
}
#pragma GCC visibility pop

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <typename Use, int m, int n, int k, typename T, typename Layout = void>
struct fragment {
  static_assert(m == 16 && n == 16 && k == 16, "the emulator has only 16x16x16 fragments");
  static_assert(__is_same(Use, accumulator) ? __is_same(T, float) && __is_same(Layout, void)
                                            : (__is_same(T, __half) || __is_same(T, __nv_bfloat16)) &&
                                                  (__is_same(Layout, row_major) || __is_same(Layout, col_major)),
                "an operand has a layout and holds __half or __nv_bfloat16; an accumulator has none and holds float");

  using element_type = T;
  static constexpr int num_elements = ingot_emulator::kFragmentElements;
  T x[num_elements];
};

template <typename Use, typename T, typename Layout>
void fill_fragment(fragment<Use, 16, 16, 16, T, Layout>& to,
                   const typename fragment<Use, 16, 16, 16, T, Layout>::element_type& value) {
  for (T& element : to.x) element = value;
}

template <typename Use, typename T, typename Layout>
void load_matrix_sync(fragment<Use, 16, 16, 16, T, Layout>& to, const T* from, unsigned leading_dimension,
                      INGOT_EMULATOR_PLACE) {
  static_assert(!__is_same(Use, accumulator), "loading an accumulator takes a layout");
  const ingot_emulator::Matrix matrix = {from, sizeof(T), leading_dimension, __is_same(Layout, col_major)};
  ingot_emulator_load_matrix(to.x, &matrix, place);
}

inline void load_matrix_sync(fragment<accumulator, 16, 16, 16, float>& to, const float* from,
                             unsigned leading_dimension, layout_t layout, INGOT_EMULATOR_PLACE) {
  const ingot_emulator::Matrix matrix = {from, sizeof(float), leading_dimension, layout == mem_col_major};
  ingot_emulator_load_matrix(to.x, &matrix, place);
}

inline void store_matrix_sync(float* to, const fragment<accumulator, 16, 16, 16, float>& from,
                              unsigned leading_dimension, layout_t layout, INGOT_EMULATOR_PLACE) {
  const ingot_emulator::Matrix matrix = {to, sizeof(float), leading_dimension, layout == mem_col_major};
  ingot_emulator_store_matrix(from.x, &matrix, place);
}

template <typename T, typename LeftLayout, typename RightLayout>
void mma_sync(fragment<accumulator, 16, 16, 16, float>& result,
              const fragment<matrix_a, 16, 16, 16, T, LeftLayout>& left,
              const fragment<matrix_b, 16, 16, 16, T, RightLayout>& right,
              const fragment<accumulator, 16, 16, 16, float>& addend, INGOT_EMULATOR_PLACE) {
  ingot_emulator::Product product = {result.x, left.x, right.x, addend.x, __is_same(T, __nv_bfloat16)};
  ingot_emulator_multiply(&product, place);
}

}  // namespace nvcuda::wmma
