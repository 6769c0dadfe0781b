// Gradients and optimiser steps. grad and minimize mean the same eagerly and in a traced function.
#pragma once

#include "ingot/variable.h"

namespace INGOT_NAMESPACE {

// No gradient passes through what this thread computes while it lives, eagerly or in a function that declares it.
class INGOT_API NoGrad {
 public:
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_recording_;
};

// The derivatives of the scalar y, which can be differentiated again. Eagerly, the inputs must have required a gradient
// when y was computed. No .grad() changes, and the tape stays.
INGOT_API std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& inputs);
inline Tensor grad(const Tensor& y, const Tensor& input) { return grad(y, std::vector{input})[0]; }

// The derivatives of each element of y, with the axes of y and then those of the input. Eagerly, it is as for grad.
INGOT_API std::vector<Tensor> jacobian(const Tensor& y, const std::vector<Tensor>& inputs);
inline Tensor jacobian(const Tensor& y, const Tensor& input) { return jacobian(y, std::vector{input})[0]; }

// The derivative of y as the input moves along the tangent.
INGOT_API Tensor jvp(const Tensor& y, const Tensor& tangent, const Tensor& input);

// One step of sgd(), momentum(), adam() or adamw() on every parameter that the loss depends on, or on those given.
// `clip`, unless it is 0, limits the gradients' joint length. Eagerly, it frees the tape and changes no .grad().
INGOT_API void minimize(const Tensor& loss, const Tensor& optimiser, const std::vector<Variable>& parameters = {},
                        double clip = 0);

// The same step, by the gradients that backward() has left. A parameter that has none stays as it is.
INGOT_API void step(const Tensor& optimiser, const std::vector<Variable>& parameters, double clip = 0);

inline void clear_grads(const std::vector<Variable>& parameters) {
  for (const Variable& parameter : parameters) parameter.clear_grad();
}

}  // namespace INGOT_NAMESPACE
