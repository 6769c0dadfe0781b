// Each row of the table of tiles, on weights that the code generator packed for it.
#include <doctest/doctest.h>

#include <vector>

#include "all_tiles.h"
#include "codegen/target/target.h"
#include "runtime/os/cpu.h"

namespace ingot_runtime {
namespace {

using ingot::Array;
using ingot::DType;

// Small whole numbers, whose sums are exact in any order.
Array counting(const ingot::Ints& shape) {
  Array array(DType::f32, shape);
  for (Index i = 0; i < array.size(); ++i) array.set_real(i, static_cast<double>((i * 7 + i / 5) % 9 - 4));
  return array;
}

std::vector<float> packed(const Array& matrix, const ingot::codegen::PanelLayout& layout) {
  std::vector<float> all;
  ingot::codegen::pack_panels(matrix, {layout, 1, matrix.shape()[0], 1, matrix.shape()[1]}, [&](const Array& panel) {
    for (const double element : panel.reals()) all.push_back(static_cast<float>(element));
  });
  return all;
}

template <typename Code, int Rows, int Panels>
void check_tile(const ingot::codegen::PanelLayout& layout) {
  constexpr Index kDepth = 19;
  const Index columns = Panels * layout.width;
  const Array left = counting({Rows, kDepth}), right = counting({kDepth, columns});
  const float* rows[Rows];
  for (int row = 0; row < Rows; ++row) rows[row] = reinterpret_cast<const float*>(left.data()) + row * kDepth;
  std::vector<float> got(Rows * columns), want(got.size());
  Strip strip{rows, 1, kDepth, got.data(), columns};
  sum_tile<Rows, Panels * kPanelVectors, false, false, Code>(strip, packed(right, layout).data(), got.data());
  for (Index i = 0; i < Rows * columns; ++i) {
    for (Index k = 0; k < kDepth; ++k)
      want[i] += static_cast<float>(left.real(i / columns * kDepth + k) * right.real(k * columns + i % columns));
  }
  CHECK(got == want);
}

// 255 by -128 would saturate an instruction that adds two products in 16 bits. A few bytes in each `period` are 255.
template <typename Code, int Rows, int Panels>
void check_byte_tile(const ingot::codegen::PanelLayout& layout, Index period) {
  const Index columns = Panels * layout.width;
  Array right(DType::i8, {kLongestStretch, columns});
  for (Index i = 0; i < right.size(); ++i)
    right.set_real(i, i % columns < 2 ? 255.0 * (i % columns) - 128 : (i * 37 + i / 11) % 256 - 128);
  std::vector<uint8_t> left(Rows * kLongestStretch);
  for (Index i = 0; i < std::ssize(left); ++i) left[i] = i % period < 3 ? 255 : i % 11 < 2 ? 128 : i * 29 % 129;
  const std::vector<float> reals = packed(right, layout);
  const std::vector<int8_t> weights(reals.begin(), reals.end());
  NarrowStrip strip{.lines = kLongestStretch / 4, .panel_bytes = kLongestStretch * layout.width};
  for (Index row = 0; row < Rows; ++row) strip.rows[row] = &left[row * kLongestStretch];
  multiply_narrow_strip<Code, Rows, Rows, Panels, 0>(strip, Rows, weights.data(), columns);
  for (Index i = 0; i < Rows * columns; ++i) {
    Index want = 0;
    for (Index k = 0; k < kLongestStretch; ++k)
      want += strip.rows[i / columns][k] * right.integer(k * columns + i % columns);
    CHECK(strip.sums[i / columns * kBlockColumns + i % columns] == want);
  }
}

template <typename Code, int Rows, int Panels>
void check_half_tile(DType left_type, const ingot::codegen::PanelLayout& layout) {
  constexpr Index kDepth = 38;
  const Index columns = Panels * layout.width;
  const Array right = counting({kDepth, columns});
  const Array left = Array::from_reals(left_type, {Rows, kDepth}, counting({Rows, kDepth}).reals());
  const std::vector<float> reals = packed(right, layout);
  const Array weights = Array::from_reals(layout.dtype, {std::ssize(reals)}, {reals.begin(), reals.end()});
  NarrowStrip strip{.lines = kDepth / 2, .panel_bytes = kDepth / 2 * kAlignment};
  for (Index row = 0; row < Rows; ++row)
    strip.rows[row] = reinterpret_cast<const uint8_t*>(left.data()) + row * kDepth * size_of(left_type);
  multiply_narrow_strip<Code, Rows, Rows, Panels, 0>(strip, Rows, reinterpret_cast<const int8_t*>(weights.data()),
                                                     columns);
  for (Index i = 0; i < Rows * columns; ++i) {
    double want = 0;
    for (Index k = 0; k < kDepth; ++k)
      want += left.real(i / columns * kDepth + k) * right.real(k * columns + i % columns);
    CHECK(reinterpret<float>(strip.sums[i / columns * kBlockColumns + i % columns]) == want);
  }
}

// A taller tile takes whole products, as do those for blocks, so only tests of generated code run them.
template <typename Code, bool IsBuilt, int Rows, int Panels, DType Right>
void check_row(DType left, Index width, Index step) {
  if constexpr (!IsBuilt || Rows > kMostStripRows || Right == DType::u8) {
    return;
  } else if constexpr (Right == DType::f32) {
    check_tile<Code, Rows, Panels>({Right, width, step});
  } else if constexpr (Right == DType::i8) {
    for (const Index period : {3, 7, 301}) check_byte_tile<Code, Rows, Panels>({Right, width, step}, period);
  } else {
    check_half_tile<Code, Rows, Panels>(left, {Right, width, step});
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the name of a template takes none.
#define INGOT_CHECK_TILE(type, header, needs, left, right, sums, width, step, rows, panels)                         \
  if (Has::needs.is_usable(cpu_extensions(Has::needs.asks))) {                                                      \
    check_row<type<Types::left, Types::right>, Has::needs.is_built, rows, panels, DType::right>(DType::left, width, \
                                                                                                step);              \
  }
// NOLINTEND(bugprone-macro-parentheses)

TEST_CASE("each tile that this processor has agrees with plain loops") { INGOT_CPU_TILES(INGOT_CHECK_TILE); }

TEST_CASE("a panel keeps a step of depth together, and is padded with zeros") {
  const Array matrix = Array::from_reals(DType::f32, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  CHECK(packed(matrix, {DType::i8, 2, 2}) == std::vector<float>{1, 4, 2, 5, 7, 0, 8, 0, 3, 6, 0, 0, 9, 0, 0, 0});
}

}  // namespace
}  // namespace ingot_runtime
