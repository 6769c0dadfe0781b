// One node, as the function for its operator sees it. Inputs go by their positions, and attributes by their names. A
// SavedModel leaves out an attribute that has its default, so each call gives the default of TensorFlow's registry.
#pragma once

#include "frontend/tensorflow/frame.h"

namespace ingot::tensorflow {

class Call {
 public:
  Call(Frame& frame, const NodeDef& node);

  Builder& builder;
  Frame& frame;
  Reading& reading;
  const NodeDef& node;
  Items inputs;
  bool takes_imaginary = false;  // Whether `tensor` gives the imaginary part of a complex input, or else the real one.

  int count() const { return static_cast<int>(inputs.size()); }
  const Item& item(int input) const;
  const Item& item(int input, Item::Kind kind) const;  // Throws an Error if it is of another.
  Value tensor(int input);
  Values tensors(int first, int end);
  Value scalar(int input) { return builder.reshape(tensor(input), {}); }
  std::optional<Call> source(int input, std::string_view op);  // The node that makes an input, if it is such a one.

  // These must be known when compiling.
  Array constant(int input);
  std::string text(int input);
  Ints integers(int input);
  std::int64_t integer(int input);
  // The elements of a small integer tensor, which may follow from open sizes or from data.
  Shape sizes(int input, const std::optional<Dim>& capacity = {});
  Dim size(int input, const std::optional<Dim>& capacity = {});

  const Ints& integers(std::string_view name) const { return node.attribute(name).integers; }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(std::string_view name, float fallback) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  const Function& function(std::string_view name) const;

  Value read(int input);  // The variable that this input is a handle or a reference to.
  void write(int input, Value value);

  [[noreturn]] void refuse(const std::string& feature, const std::string& hint = {}) const;
};

Value read_variable(Reading& reading, const std::string& name);
std::string variable_named_by(const NodeDef& node);
Value sizes_as(Builder& builder, const Shape& sizes, DType dtype);  // A vector.
// A complex item from a tensor with a last axis of 2, and back.
Item from_pairs(Builder& builder, Value pairs);
Value as_pairs(Builder& builder, const Item& item);

}  // namespace ingot::tensorflow
