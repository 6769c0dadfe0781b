// What a gradient rule works with. A rule takes the cotangent of a node's result, and adds nodes that give each input
// its share. It uses primitives alone, so its own nodes can be differentiated in turn.
#pragma once

#include "compiler/primitives/formula.h"

namespace ingot {

class Backward {
 public:
  Backward(Builder& builder, const Node& node, Value cotangent) : builder(builder), node(node), cotangent(cotangent) {}
  virtual ~Backward() = default;

  Builder& builder;
  const Node& node;
  const Value cotangent;  // Of the result's type.

  virtual bool wants(std::size_t input) const = 0;
  // Adds to an input's cotangent. The share has its elements, though its sizes may be written in another way.
  virtual void give(std::size_t input, Value share) = 0;
  // The same for a share that is zero outside one stretch of an axis. Neighbouring stretches are joined, not added.
  virtual void give_stretch(std::size_t input, int axis, const Dim& start, Value share) = 0;
  // The same for the matrix transpose(a) @ b. Over the steps of a loop, these become one product.
  virtual void give_product(std::size_t input, Value a, Value b) = 0;
  // Takes away what the input has been given so far, so that the rule can add to it in place and give it back.
  virtual Value take(std::size_t input) = 0;

  Formula operator()(Value value) const { return {builder, value}; }
};

// Shorthand for rules. None adds a check on sizes, or a node that would change nothing.
namespace backward {

Value filled(Builder& builder, const Type& type, double number);
Value reshaped(Builder& builder, Value x, const Shape& shape);
Value stretched(Builder& builder, Value x, const Shape& shape);
Value padded(Builder& builder, Value x, const Shape& before, const Shape& after, double number = 0);
// The box that starts at `corner`, or at the origin.
Value cropped(Builder& builder, Value x, const Shape& shape, const Shape& corner = {});
Value flipped(Builder& builder, Value x, const Ints& axes);
// With `step - 1` zeros after each element along the axis.
Value spread(Builder& builder, Value x, int axis, std::int64_t step);
// Sums the axes along which `shape` would be stretched to reach x. It may be a scalar's.
Value summed_to(Builder& builder, Value x, const Shape& shape);
// 1 where the condition holds and otherwise 0. A cast would count as a number that has lost its derivative.
Formula indicator(const Formula& condition, DType dtype);
// The positions along one axis of a tensor of that rank, whose other axes are 1.
Formula positions(Builder& builder, const Dim& count, int axis, int rank);
Value transposed_product(Builder& builder, Value a, Value b);  // transpose(a) @ b, of matrices or stacks of them.

// A product's factors split in two, so that the product of all but one is known even where some are zero.
struct Factors {
  Formula nonzero;  // The product of those that are not.
  Formula zeros;    // How many are.
  Formula sum;      // Their sum: 0, but not to a second derivative.

  static Factors of(const Formula& x);
  Formula without(const Formula& x) const;
};

}  // namespace backward
}  // namespace ingot
