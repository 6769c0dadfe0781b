// What the files that define primitives share: checks for type rules, and walks for reference evaluation.
#pragma once

#include "compiler/ir/primitive.h"
#include "compiler/primitives/backward.h"
#include "compiler/primitives/batch.h"
#include "compiler/primitives/forward.h"

namespace ingot::primitives {

using Types = std::vector<Type>;
using Arrays = std::span<const Array>;

// The primitive that has the attributes of `View` and no regions. The rules are in the order of Primitive's fields.
template <op::View View>
Primitive define(std::string_view name, Trait trait, auto... rules) {
  return {View::kOp, name, trait, op::names_in<View>(), {}, rules...};
}

std::vector<Primitive> sources();
std::vector<Primitive> maps();
std::vector<Primitive> movements();
std::vector<Primitive> indexing();
std::vector<Primitive> reductions();
std::vector<Primitive> transforms();
std::vector<Primitive> suppression();
std::vector<Primitive> forests();
std::vector<Primitive> string_functions();
std::vector<Primitive> factorisations();
std::vector<Primitive> contractions();
std::vector<Primitive> control();

// These are long enough for files of their own.
void window_gradient(Backward& back);
Value window_tangent(const Forward& forward);
void conv_gradient(Backward& back);

// Each throws an Error that names the node's operator.
void expect_inputs(const Node& node, std::size_t count);
void expect_at_least(const Node& node, std::size_t count);
void expect_same_dtype(const Node& node, Value a, Value b);
void expect_scalar(const Node& node, Value value, DType dtype);
void expect_computable(const Node& node, DType dtype);  // Refuses a storage type.
int axis_attribute(const Node& node, int rank);
// Every list among the attributes must have an entry for each axis, and those that are named must be positive.
void expect_lists(const Node& node, int axes, std::initializer_list<std::string_view> positive = {});

inline Ints output_shape(const Node& node, const Sizes& sizes) { return evaluate(node.output().shape(), sizes); }

// Steps `index` to the next position in row-major order. False once it wraps around.
inline bool advance(Ints& index, const Ints& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// Follows the positions of a shape in row-major order, as offsets under other strides.
class Walk {
 public:
  Walk(Ints shape, Ints strides, std::int64_t offset = 0)
      : shape_(std::move(shape)), strides_(std::move(strides)), index_(shape_.size()), offset_(offset) {}

  // The current offset; then steps on.
  std::int64_t next() {
    const std::int64_t current = offset_;
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      offset_ += strides_[axis];
      if (++index_[axis] < shape_[axis]) break;
      offset_ -= strides_[axis] * shape_[axis];
      index_[axis] = 0;
    }
    return current;
  }

 private:
  Ints shape_;
  Ints strides_;
  Ints index_;
  std::int64_t offset_;
};

// Walks `shape` over an operand that is a scalar, or has axes of size 1 that stretch.
Walk stretched_walk(const Ints& shape, const Ints& operand);

void copy_element(const Array& from, std::int64_t source, Array& to, std::int64_t target);
Array filled(const Array& scalar, const Ints& shape);
Array converted(const Array& array, DType dtype);

// The axes of a shape from `first` up to `last`.
template <typename T>
std::vector<T> axes_between(const std::vector<T>& shape, std::size_t first, std::size_t last) {
  return {shape.begin() + first, shape.begin() + last};
}

}  // namespace ingot::primitives
