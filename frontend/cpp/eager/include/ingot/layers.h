// Layers that hold their parameters. One called "fc" names them "fc.weight" and "fc.bias", with the names, shapes and
// first distributions that PyTorch's layers have, so a checkpoint passes between the two. Copies share their variables.
#pragma once

#include <array>

#include "ingot/variable.h"

namespace INGOT_NAMESPACE::nn {

class INGOT_API Layer {
 public:
  const std::vector<Variable>& variables() const { return variables_; }  // What a checkpoint holds.
  std::vector<Variable> parameters() const;                              // Those of them that are trained.

 protected:
  explicit Layer(std::string name) : name_(std::move(name)) {}

  Variable add_uniform(const std::string& part, const Shape& shape, double bound);
  Variable add_normal(const std::string& part, const Shape& shape);
  Variable add_filled(const std::string& part, const Shape& shape, float value, bool trainable = true);

 private:
  Variable add(const std::string& part, const Tensor& initial, bool trainable);

  std::string name_;
  std::vector<Variable> variables_;
};

// Of several layers: for save_checkpoint and load_checkpoint, and for step.
template <std::derived_from<Layer>... Layers>
std::vector<Variable> variables(const Layers&... layers) {
  std::vector<Variable> all;
  for (const Layer* layer : {static_cast<const Layer*>(&layers)...}) {
    for (const Variable& variable : layer->variables()) all.push_back(variable);
  }
  return all;
}
template <std::derived_from<Layer>... Layers>
std::vector<Variable> parameters(const Layers&... layers) {
  std::vector<Variable> all = variables(layers...);
  std::erase_if(all, [](const Variable& variable) { return !variable.is_trainable(); });
  return all;
}

// [..., inputs] to [..., outputs].
class INGOT_API Linear : public Layer {
 public:
  Linear(std::string name, std::int64_t inputs, std::int64_t outputs);
  Tensor operator()(const Tensor& x) const;

  Variable weight, bias;
};

// As for ingot::conv: each list has one number, or one for each axis. `pads` may also have those before, then those
// after.
struct ConvOptions {
  Shape strides = {1}, pads = {0}, dilations = {1};
  std::int64_t groups = 1;
};

// [batch, inputs, space...] to [batch, outputs, space...], with as many axes of space as the window has.
class INGOT_API Conv : public Layer {
 public:
  Conv(std::string name, std::int64_t inputs, std::int64_t outputs, const Shape& window, ConvOptions options = {});
  Tensor operator()(const Tensor& x) const;

  Variable weight, bias;

 private:
  ConvOptions options_;
};

// These two work along the last axis.
class INGOT_API LayerNorm : public Layer {
 public:
  LayerNorm(std::string name, std::int64_t width, double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const;

  Variable weight, bias;

 private:
  double epsilon_;
};

class INGOT_API RmsNorm : public Layer {
 public:
  RmsNorm(std::string name, std::int64_t width, double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const;

  Variable weight;

 private:
  double epsilon_;
};

// For [batch, channels, ...]. In training it uses the batch's statistics, and moves its own towards them.
class INGOT_API BatchNorm : public Layer {
 public:
  BatchNorm(std::string name, std::int64_t channels, double epsilon = 1e-5, double momentum = 0.1);
  Tensor operator()(const Tensor& x, bool training = false) const;

  Variable weight, bias, running_mean, running_var;

 private:
  double epsilon_, momentum_;
};

// Integers of any shape to [..., width].
class INGOT_API Embedding : public Layer {
 public:
  Embedding(std::string name, std::int64_t count, std::int64_t width);
  Tensor operator()(const Tensor& indices) const;

  Variable weight;
};

// For [length, batch, inputs]. Gives all outputs, then the last hidden and cell states, which start as zeros unless
// given.
class INGOT_API Lstm : public Layer {
 public:
  Lstm(std::string name, std::int64_t inputs, std::int64_t width);
  std::array<Tensor, 3> operator()(const Tensor& x, const Tensor& hidden = {}, const Tensor& cell = {}) const;

  Variable weight_ih, weight_hh, bias_ih, bias_hh;
};

// Multi-head attention over [batch, length, width].
class INGOT_API Attention : public Layer {
 public:
  Attention(std::string name, std::int64_t width, std::int64_t heads, bool causal = false);
  Tensor operator()(const Tensor& x) const { return (*this)(x, x); }
  // The queries come from x, and the keys and values from `memory`. The mask is as for ingot::attention.
  Tensor operator()(const Tensor& x, const Tensor& memory, const Tensor& mask = {}) const;

  Variable in_proj_weight, in_proj_bias, out_proj_weight, out_proj_bias;

 private:
  std::int64_t heads_;
  bool causal_;
};

}  // namespace INGOT_NAMESPACE::nn
