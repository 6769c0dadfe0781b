// State that eager and compiled code share, and checkpoints of it.
#pragma once

#include "ingot/operators.h"

namespace INGOT_NAMESPACE {

namespace detail {
struct Cell;
}

// It keeps its type and shape. Copies are the same variable, and it stands for its present value wherever a tensor may.
class INGOT_API Variable {
 public:
  // The name is that in checkpoints and in compiled libraries.
  explicit Variable(const Tensor& initial, std::string name = {}, bool trainable = false);
  Variable(const Variable&) = default;
  Variable& operator=(Variable&&) = default;
  Variable& operator=(const Variable&) = delete;  // To copy the value, write a.assign(b).
  ~Variable() = default;

  Tensor value() const;
  operator Tensor() const { return value(); }
  void assign(const Operand& value) const;  // A scalar fills it.

  Variable& operator=(const Tensor& value) { return assign(value), *this; }
  Variable& operator+=(const Operand& value) { return assign(*this + value), *this; }
  Variable& operator-=(const Operand& value) { return assign(*this - value), *this; }
  Variable& operator*=(const Operand& value) { return assign(*this * value), *this; }
  Variable& operator/=(const Operand& value) { return assign(*this / value), *this; }
  Tensor operator[](const Index& index) const { return value()[index]; }

  const std::string& name() const;
  bool is_trainable() const;  // If so, its value is a leaf that requires a gradient.
  DType dtype() const;
  Shape shape() const;
  Tensor grad() const;
  void clear_grad() const;

 private:
  friend struct detail::Access;
  explicit Variable(std::shared_ptr<detail::Cell> cell) : cell_(std::move(cell)) {}

  std::shared_ptr<detail::Cell> cell_;
};

// A trainable variable, as `param` declares in a text graph.
inline Variable parameter(std::string name, const Tensor& initial) { return Variable(initial, std::move(name), true); }

// The checkpoints of N_save, `ingot train` and --freeze: the variables by name, with any optimiser's state for them.
// Saving is atomic. A checkpoint that does not fit is refused by tensor name, and changes nothing.
INGOT_API void save_checkpoint(const std::string& path, const std::vector<Variable>& variables);
INGOT_API void load_checkpoint(const std::string& path, const std::vector<Variable>& variables);

}  // namespace INGOT_NAMESPACE
