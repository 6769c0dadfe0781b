// A product's operands and its epilogue, as the callbacks that runtime/cuda/contraction.h takes.
#pragma once

#include "codegen/kernel/elements.h"
#include "codegen/kernel/matrices.h"

namespace ingot::codegen {

// An operand as runtime/cuda/tile.h reads it.
struct Side {
  Operand buffer;
  std::string grain;
  Statement offset;
  bool is_linear = false;  // Its offset is plain arithmetic, and rises by one along the depth.
};

class Callbacks {
 public:
  Callbacks(Emitter& emitter, const Node& kernel, const Matrices& product);

  // What the operands are read as. They are taken from before a cast that widens 16-bit floats, if a tile can do that.
  DType left_type() const { return left_type_; }
  DType right_type() const { return right_type_; }

  // Tensor cores have their operands copied `in_chunks`. With a layout, constant weights are packed in it.
  Side left(bool in_chunks);
  Side right(bool in_chunks, const std::optional<PanelLayout>& layout = {});
  // `then` may take an element of the kernel's result further, given its position.
  Statement finish(const std::function<Scalar(const Scalar&, const Dim&)>& then = {});
  // A callback that gives an f32 for an element of the right operand, by its column and its depth.
  Statement of_right(const std::function<Scalar(const Dim& column, const Dim& k)>& value);
  std::string dense_left() { return elements_.dense_buffer(product_.left); }
  Argument sizes() const;

 private:
  struct Source {
    std::string buffer;
    std::function<Dim(const Shape&)> offset;
  };

  DType narrowest_type(Value x) const;
  Source source_of(Value x, DType dtype);
  std::optional<Packing> packing_in(const PanelLayout& layout) const;
  DType sum_dtype() const { return computed_dtype(product_.node->output().dtype()); }
  Dim position(const Dim& size) { return size == 1 ? 0 : emitter_.kernel().new_position(size); }
  Shape positions(Shape sizes);
  // A callback of the batch and two more positions. Each that has only one value is given back as 0.
  std::tuple<Scope*, Dim, Dim, Dim> open(const Dim& first, const char* first_name, const Dim& second,
                                         const char* second_name, const char* value);
  Statement close(Scope* scope, DType dtype, const Scalar& result);

  Emitter& emitter_;
  Elements elements_;
  Value root_;
  const Matrices& product_;
  DType right_type_, left_type_;
};

}  // namespace ingot::codegen
