// Gradient descent as nodes: each step reads the parameters and the optimiser's state, and writes them back. The
// formulas are PyTorch's.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

struct Optimiser {
  enum class Method : std::uint8_t { sgd, nesterov, adam, adamw };
  Method method = Method::sgd;
  Value rate;           // A float scalar.
  double momentum = 0;  // Adam's beta1.
  double beta2 = 0;
  double epsilon = 0;
  double weight_decay = 0;
};

// Adds the nodes that update one of the builder's variables, and declares the state that this needs.
void apply_gradient(Builder& builder, const Optimiser& optimiser, const std::string& variable, Value gradient);

}  // namespace ingot
