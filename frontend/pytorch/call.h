// One node, as the function for its operator sees it. An archive leaves out arguments that have their default values.
// Whatever that function does not read is refused afterwards, so nothing in a model is ignored by accident.
#pragma once

#include "frontend/pytorch/frame.h"
#include "frontend/pytorch/operators.h"

namespace ingot::pytorch {

// An argument's name in the operator's schema, or its position.
struct Key {
  Key(const char* name) : name(name) {}
  Key(int position) : position(position) {}

  std::string_view name;
  int position = -1;
};

class Call {
 public:
  // With a `part`, tensors give only their real (0) or imaginary (1) parts.
  Call(Frame& frame, const Node& node, std::optional<int> part = {});

  Builder& builder;
  Frame& frame;

  const std::string& name() const { return name_; }  // "conv2d"
  int spatial_rank() const;                          // The digit in that name.
  const std::string& target() const { return node_.target; }
  bool is_in_place() const { return operator_of(node_.target) != name_; }
  const std::string& node_name() const { return node_.name; }

  bool has(Key key) const;  // Given, and not None.
  const Argument& argument(Key key);
  void ignore(std::initializer_list<const char*> names);  // For those that cannot change a result.

  Value self() { return tensor(0); }
  Value tensor(Key key);
  Value optional_tensor(Key key) { return has(key) ? tensor(key) : Value(); }
  Values tensors(Key key);  // A list, in which None is null.
  // These three ignore the part.
  Values whole_tensors(Key key);
  Value factor(Key key, DType dtype);  // A real tensor or number, as that type.
  Value complex(Key key);              // Any tensor or real number, as a complex one of the result's type.
  Value number(Key key);               // A scalar of i64, f64 or bool.
  // A tensor or a number, as that type.
  Value operand(Key key, DType dtype, std::optional<double> fallback = {});
  Value optional_operand(Key key, DType dtype) { return has(key) ? operand(key, dtype) : Value(); }
  // The type in which PyTorch would compare them.
  DType promoted(std::initializer_list<Key> keys);

  // These must be known when compiling. With no fallback, the argument is required.
  std::int64_t integer(Key key, std::optional<std::int64_t> fallback = {});
  bool flag(Key key, bool fallback = false) { return integer(key, fallback) != 0; }
  double real(Key key, std::optional<double> fallback = {});
  std::string text(Key key, const char* fallback = nullptr);
  Ints integers(Key key);  // Empty if it is left out. One number is a list of one.
  int axis(Key key, Value x, std::optional<std::int64_t> fallback = {});
  Dim size(Key key, const std::optional<Dim>& fallback = {});
  Shape sizes(Key key);

  const TensorMeta& meta(Key key);
  std::size_t result_count() const { return node_.outputs.size(); }
  const Argument& result(std::size_t index = 0) const;
  const TensorMeta& result_meta(std::size_t index = 0) const { return frame.graph.meta(result(index).text); }
  DType dtype() const { return result_meta().dtype; }
  DType wide_dtype() const;  // To compute the result in: f32 for 16-bit floats, and i32 for bool.
  Value wide(Key key) { return operand(key, wide_dtype()); }
  bool wants(std::size_t index) const;  // Whether anything reads that result.

  // Whether a layer is to work as in training, which is worth a warning.
  bool trains(bool was_exported_so);
  void update(Key key, Value value);  // Writes to a tensor besides the result.

  [[noreturn]] void refuse(const std::string& feature, const std::string& hint = {}) const;
  void check_all_read() const;

 private:
  std::optional<std::size_t> position_of(Key key) const;
  Value value_of(const Argument& argument);
  Dim size_of(const Argument& argument);
  std::int64_t integer_of(const Argument& argument);

  const Node& node_;
  std::string name_;
  std::optional<int> part_;
  std::vector<bool> is_read_;
};

Dim size_along(Value x, std::int64_t axis);  // Throws an Error if there is no such axis.
Ints axes_between(std::int64_t first, std::int64_t end);

}  // namespace ingot::pytorch
