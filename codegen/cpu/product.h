// A matmul or a convolution as the register tiles see it, and the routine of runtime/ that computes it.
#pragma once

#include "codegen/cpu/depthwise.h"
#include "codegen/cpu/thin.h"
#include "codegen/cpu/winograd.h"
#include "codegen/generate.h"
#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// As in runtime/tile.h.
inline constexpr std::int64_t kPanel = 16;

// `batches` products of [rows, segments * length] by [segments * length, columns].
struct Product {
  Dim batches = 1;
  Dim rows;
  Dim columns;
  Dim length;
  Ints taps;  // The segments, as the sizes of a convolution's window.

  bool padded = false;
  std::optional<Weight::Packing> packing;  // How to read the right operand, if it is constant.

  // The left operand's index at the start of a segment, and the Dims that must each be below a size for it to exist.
  using Bounds = std::vector<std::pair<Dim, Dim>>;
  std::function<Shape(const Dim& batch, const Shape& row, const Shape& tap, Bounds&)> left_index;
  Shape row_shape;  // What the rows are numbered over.
  // How many of the left operand's last axes a segment runs over.
  int contiguous_axes = 1;
  std::function<Shape(const Dim& batch, const Dim& k, const Dim& column)> right_index;
  std::function<Dim(const Dim& batch, const Dim& row, const Dim& column)> result_position;

  Dim depth() const { return element_count(taps) * length; }

  const Node* node = nullptr;
  std::variant<std::monostate, Depthwise, Thin, Winograd> routine;  // The first is runtime/contraction.h.
};

// Nothing if the kernel has no contraction, or one that plain loops serve as well: not f32, or without reuse.
std::optional<Product> find_product(const Node& kernel, const GenerateOptions& options);

// How a result of [items][lines][width] falls on a product's batches and rows.
struct RowCut {
  Dim items_in_batch;
  Dim rows_in_line;
};
// Nothing unless each line is whole rows. The groups of a convolution do not count as batches here.
std::optional<RowCut> cut_rows(const Product& product, const Dim& items, const Dim& lines);

}  // namespace ingot::codegen
