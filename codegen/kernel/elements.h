// Computes one element of any value in a kernel's region. A view changes the index, a map is a call, and a reduction,
// window or product is an inner loop.
#pragma once

#include "codegen/kernel/emitter.h"

namespace ingot::codegen {

class Elements {
 public:
  Elements(Emitter& emitter, const Block& region);

  Scalar at(Value value, const Shape& index);
  // Whether the region computes the value, rather than finding it in memory.
  bool computes(Value value) const { return inside_.contains(value.node()); }

  struct Place {
    Value buffer;
    Dim offset;
  };
  // Where the element is, if only views lie between the value and memory. If it `widens`, so may a cast to f32 from
  // bytes or 16-bit floats.
  std::optional<Place> place_of(Value value, Shape index, bool widens = false) const;
  // The value in memory that has the same elements in the same order, if there is one.
  Value dense_source(Value value) const;

  // Loops over `shape`, calling `body` with the innermost scope and the index there. `inner_axes` go innermost.
  void for_each_index(const Shape& shape, const std::function<void(Scope*, const Shape&)>& body,
                      const Ints& inner_axes = {});
  // A buffer that holds the value densely in its computed type: its own if possible, and otherwise a copy.
  std::string dense_buffer(Value value);
  std::string copy_to_scratch(Value value, DType dtype);

  // Every element of `value` is `scalar` from now on. An epilogue gives a contraction's sum in this way.
  void supply(Value value, const Scalar& scalar) { supplied_.insert_or_assign(value, scalar); }
  // The next reduction of `value` also stores it in the output, from where it is read back afterwards.
  void stash(Value value) { stash_ = value; }

 private:
  Scalar compute(const Node& node, const Shape& index);
  Scalar view(const Node& node, const Shape& index);
  Scalar map(const Node& node, const Shape& index);
  Value reals_behind_bytes(const Node& node) const;  // x, if the map is f32(u8(x)) and both casts are in the region.
  // An i32 that has been limited to values that a byte holds, what it was before any lower limit of 0, and its upper
  // one.
  struct Limited {
    Value result, unsaturated;
    std::int64_t high;
  };
  std::optional<Limited> limited_behind(Value bytes) const;  // If the region makes the bytes in that way.
  Scalar clamp(Fn function, const Scalar& a, const Scalar& b);
  Scalar sizes(const Node& node, const Shape& index);
  Scalar gather(const Node& node, const Shape& index);
  Scalar reduce(const Node& node, const Shape& index);
  Scalar window(const Node& node, const Shape& index);
  Scalar factor(const Node& node, std::size_t input, const Shape& index);  // In the type of the node's sums.
  Scalar dot(const Node& node, const Shape& index);
  Scalar conv(const Node& node, const Shape& index);

  // Joins `count` terms. `term` opens its loops inside the given scope, and returns the innermost with the term there.
  using TermBuilder = std::function<std::pair<Scope*, Scalar>(Scope*)>;
  Scalar fold(const Node& node, Fn function, const Shape& index, const Dim& count, const TermBuilder& term);
  // Loops over the taps of a window that starts at `first`, leaving out those that fall outside [0, size).
  Loop open_taps(Scope* scope, const Dim& first, const Dim& taps, std::int64_t dilation, const Dim& size);

  Emitter& emitter_;
  std::unordered_map<const Node*, int> inside_;  // With their positions.
  struct Computed {
    Shape index;
    Scope* floor;
    Scalar scalar;
  };
  std::unordered_map<Value, std::vector<Computed>> computed_;
  std::unordered_map<Value, Scalar> supplied_;
  Value stash_;
  bool stashed_ = false;
};

// The index into an operand whose axes of size 1 stretch, or which is a scalar.
Shape stretched_index(const Shape& index, const Shape& operand);

// The same element's index in another shape.
Shape reshaped_index(const Shape& index, const Shape& from, const Shape& to);

// The indices into a matmul's operands for one term of one element.
std::pair<Shape, Shape> dot_indices(const Node& dot, const Shape& index, const Dim& k);

}  // namespace ingot::codegen
