// Eager autograd. Each recorded step keeps its recipe and its inputs. Going backwards builds that recipe again and
// differentiates it with compiler/transforms/autodiff, so there is no second copy of any rule.
#pragma once

#include "frontend/cpp/eager/trace.h"

namespace ingot::v1::detail {

struct Step;

// A tensor's place on the tape.
struct Gradient {
  std::shared_ptr<Step> step;  // Null for a leaf.
  std::weak_ptr<Cell> cell;    // If it is a variable's.
  bool is_retained = false;

  Tensor get() const;
  void add(const Tensor& cotangent);
  void clear();

 private:
  std::optional<Array> sum_;
};

struct Step {
  std::string name;
  Recipe recipe;  // Empty once the tape is freed.
  Tensors inputs;
  Draws draws;
  std::uint64_t order;
  std::vector<std::weak_ptr<Gradient>> outputs;

  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  Step() = default;
  ~Step();
};

bool& is_recording();

// The outputs as tensors, which are on the tape if any input is.
Tensors record(std::string_view name, const Recipe& recipe, const Tensors& inputs, const std::vector<Array>& outputs,
               Draws draws);

// The cotangents of the leaves behind y, of what retains its own, and of `wanted`, in the order that they are reached.
using Cotangents = std::vector<std::pair<std::shared_ptr<Gradient>, Tensor>>;
Cotangents go_backward(const Tensor& y, const Tensor& cotangent, bool keep_tape, const Tensors& wanted = {});

// Those of the inputs alone, with zeros for one that y does not depend on. The tape stays.
Tensors cotangents_by(const Tensor& y, const Tensor& cotangent, const Tensors& inputs);

}  // namespace ingot::v1::detail
