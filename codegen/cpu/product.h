// A matmul or a convolution as the register tiles see it, and the routine of runtime/ that computes it.
#pragma once

#include "codegen/cpu/depthwise.h"
#include "codegen/cpu/staged.h"
#include "codegen/cpu/thin.h"
#include "codegen/cpu/winograd.h"
#include "codegen/generate.h"
#include "codegen/kernel/matrices.h"

namespace ingot::codegen {

// runtime/kernels/narrow_contraction.h.
struct Narrow {
  bool is_portable;  // It then picks a tile at run time, by what the processor has.
  bool is_large;     // Enough for a tile of more than kMostStripRows rows.
};

// runtime/kernels/small_contraction.h.
struct Small {
  bool is_depthwise = false;
};

struct Product : Matrices {
  std::vector<Tile> tiles;
  std::optional<Packing> packing;  // How to read the right operand, if it is constant.
  // If not, it may be the same in each call, or in each pass of a loop, and still be packed only once.
  bool is_settled = false, is_invariant = false;
  int contiguous_axes = 1;  // How many of the left operand's last axes a segment runs over.
  std::variant<std::monostate, Narrow, Depthwise, Thin, Staged, Winograd, Small>
      routine;  // The first is runtime/kernels/contraction.h.
  std::int64_t block_bytes = kBlockBytes;

  PanelLayout layout() const { return tiles[0].layout(); }  // Of the right operand.
  bool copies_left() const;                                 // Because the kernel computes or converts it.
  bool is_prepared() const { return is_settled || is_invariant; }
};

// What a kernel is compiled for, and what is known of the values around it. Either set may be null.
struct Setting {
  const GenerateOptions& options;
  const ValueSet* settled = nullptr;  // See compiler/analysis/settled.h.
  const ValueSet* varying = nullptr;  // Those that are made in the innermost loop around it.
};

// Nothing if the kernel has no contraction, or one that plain loops serve as well: of other types, or without reuse.
std::optional<Product> find_product(const Node& kernel, const Setting& setting);

// Makes one segment of as much of a convolution's window as lies together in memory.
void join_last_taps(Product& product);

// How a result of [items][lines][width] falls on a product's batches and rows.
struct RowCut {
  Dim items_in_batch;
  Dim rows_in_line;
};
// Nothing unless each line is whole rows. The groups of a convolution do not count as batches here.
std::optional<RowCut> cut_rows(const Product& product, const Dim& items, const Dim& lines);

}  // namespace ingot::codegen
