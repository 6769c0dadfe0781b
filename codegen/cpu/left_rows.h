// Where a routine finds the rows of a product's left operand.
#pragma once

#include "codegen/cpu/product.h"
#include "codegen/kernel/elements.h"

namespace ingot::codegen {

class LeftRows {
 public:
  LeftRows(const Product& product, Emitter& emitter, Elements& elements, Scope* scope)
      : product_(product), emitter_(emitter), elements_(elements), scope_(scope) {}

  // The operand is read where it is if its segments are contiguous, whatever views lie between. With `step`, which
  // is then set, they need only be evenly spaced. Call this before the others.
  std::string buffer(Dim* step = nullptr);

  Dim element_count_in_memory() const;
  bool is_one_row() const;  // At the start of its buffer.

  // The callback locate(batch, row, offsets), which gives each segment's place in the buffer, or -1 for padding.
  Statement locate(DType dtype = DType::i64);

 private:
  Dim offset_of(const Shape& index) const;
  Shape split_row(Dim row);

  const Product& product_;
  Emitter& emitter_;
  Elements& elements_;
  Scope* scope_;
  bool in_place_ = false;
};

}  // namespace ingot::codegen
