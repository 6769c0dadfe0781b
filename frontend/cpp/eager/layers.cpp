#include "ingot/layers.h"

#include <algorithm>
#include <cmath>

#include "frontend/cpp/eager/data.h"
#include "ingot/control.h"
#include "ingot/methods.h"

namespace ingot::v1::nn {
namespace {

using detail::call;
namespace core = detail::core;

double bound_for(std::int64_t terms) { return 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(terms, 1))); }

Argument if_given(const Tensor& tensor) { return tensor.has_value() ? Argument(tensor) : Argument(); }

Tensor affine(const Tensor& x, const Tensor& weight, const Tensor& bias) { return x.matmul(weight.transpose()) + bias; }

// One of equal parts along the first axis.
Tensor part_of(const Tensor& all, int part, int parts) {
  const std::int64_t rows = all.shape()[0] / parts;
  return all[Slice{part * rows, (part + 1) * rows}];
}

Shape filter_shape(std::int64_t inputs, std::int64_t outputs, Shape window, std::int64_t groups) {
  if (groups < 1 || inputs % groups != 0 || outputs % groups != 0)
    throw Error(fmt::format("error: {} inputs and {} outputs do not split into {} groups", inputs, outputs, groups));
  window.insert(window.begin(), {outputs, inputs / groups});
  return window;
}

}  // namespace

std::vector<Variable> Layer::parameters() const { return nn::parameters(*this); }

Variable Layer::add(const std::string& part, const Tensor& initial, bool trainable) {
  return variables_.emplace_back(initial, name_.empty() ? part : name_ + "." + part, trainable);
}

Variable Layer::add_uniform(const std::string& part, const Shape& shape, double bound) {
  const Eagerly now;
  return add(part, call("uniform", -bound, bound, shape)[0], true);
}

Variable Layer::add_normal(const std::string& part, const Shape& shape) {
  const Eagerly now;
  return add(part, call("standard_normal", shape)[0], true);
}

Variable Layer::add_filled(const std::string& part, const Shape& shape, float value, bool trainable) {
  const Eagerly now;
  return add(part, scalar(value).broadcast_to(shape), trainable);
}

Linear::Linear(std::string name, std::int64_t inputs, std::int64_t outputs)
    : Layer(std::move(name)),
      weight(add_uniform("weight", {outputs, inputs}, bound_for(inputs))),
      bias(add_uniform("bias", {outputs}, bound_for(inputs))) {}

Tensor Linear::operator()(const Tensor& x) const { return affine(x, weight, bias); }

Conv::Conv(std::string name, std::int64_t inputs, std::int64_t outputs, const Shape& window, ConvOptions options)
    : Layer(std::move(name)),
      weight(add_uniform("weight", filter_shape(inputs, outputs, window, options.groups),
                         bound_for(core::element_count(filter_shape(inputs, outputs, window, options.groups)) /
                                   std::max<std::int64_t>(outputs, 1)))),
      bias(add_uniform("bias", {outputs},
                       bound_for(core::element_count(weight.shape()) / std::max<std::int64_t>(outputs, 1)))),
      options_(std::move(options)) {}

Tensor Conv::operator()(const Tensor& x) const {
  return call("conv", x, weight, bias, options_.strides, options_.pads, options_.dilations, options_.groups)[0];
}

LayerNorm::LayerNorm(std::string name, std::int64_t width, double epsilon)
    : Layer(std::move(name)),
      weight(add_filled("weight", {width}, 1)),
      bias(add_filled("bias", {width}, 0)),
      epsilon_(epsilon) {}

Tensor LayerNorm::operator()(const Tensor& x) const { return call("layer_norm", x, weight, bias, -1, epsilon_)[0]; }

RmsNorm::RmsNorm(std::string name, std::int64_t width, double epsilon)
    : Layer(std::move(name)), weight(add_filled("weight", {width}, 1)), epsilon_(epsilon) {}

Tensor RmsNorm::operator()(const Tensor& x) const { return call("rms_norm", x, weight, -1, epsilon_)[0]; }

BatchNorm::BatchNorm(std::string name, std::int64_t channels, double epsilon, double momentum)
    : Layer(std::move(name)),
      weight(add_filled("weight", {channels}, 1)),
      bias(add_filled("bias", {channels}, 0)),
      running_mean(add_filled("running_mean", {channels}, 0, false)),
      running_var(add_filled("running_var", {channels}, 1, false)),
      epsilon_(epsilon),
      momentum_(momentum) {}

Tensor BatchNorm::operator()(const Tensor& x, bool training) const {
  if (!training) return call("batch_norm", x, weight, bias, running_mean, running_var, epsilon_)[0];
  Shape others = core::identity_permutation(x.rank());
  std::erase(others, 1);
  const Tensor measured = x.detach();
  running_mean.assign(running_mean * (1 - momentum_) + measured.mean(others) * momentum_);
  running_var.assign(running_var * (1 - momentum_) + measured.var(others, false, 1) * momentum_);
  return call("batch_norm", x, weight, bias, x.mean(others), x.var(others), epsilon_)[0];
}

Embedding::Embedding(std::string name, std::int64_t count, std::int64_t width)
    : Layer(std::move(name)), weight(add_normal("weight", {count, width})) {}

Tensor Embedding::operator()(const Tensor& indices) const { return call("take", weight, indices, 0)[0]; }

Lstm::Lstm(std::string name, std::int64_t inputs, std::int64_t width)
    : Layer(std::move(name)),
      weight_ih(add_uniform("weight_ih_l0", {4 * width, inputs}, bound_for(width))),
      weight_hh(add_uniform("weight_hh_l0", {4 * width, width}, bound_for(width))),
      bias_ih(add_uniform("bias_ih_l0", {4 * width}, bound_for(width))),
      bias_hh(add_uniform("bias_hh_l0", {4 * width}, bound_for(width))) {}

std::array<Tensor, 3> Lstm::operator()(const Tensor& x, const Tensor& hidden, const Tensor& cell) const {
  // The gates are stored as input, forget, cell, output. The operator takes input, output, forget, cell.
  const auto reordered = [](const Tensor& all) {
    return call("concatenate", core::mapped(Shape{0, 3, 1, 2}, [&](int gate) { return part_of(all, gate, 4); }))[0];
  };
  const Tensor biases = call("concatenate", std::vector{reordered(bias_ih), reordered(bias_hh)})[0];
  return detail::unflatten<std::array<Tensor, 3>>(
      call("lstm", x, reordered(weight_ih), reordered(weight_hh), biases, if_given(hidden), if_given(cell)));
}

Attention::Attention(std::string name, std::int64_t width, std::int64_t heads, bool causal)
    : Layer(std::move(name)),
      in_proj_weight(add_uniform("in_proj_weight", {3 * width, width}, std::sqrt(6) * bound_for(4 * width))),
      in_proj_bias(add_filled("in_proj_bias", {3 * width}, 0)),
      out_proj_weight(add_uniform("out_proj.weight", {width, width}, bound_for(width))),
      out_proj_bias(add_filled("out_proj.bias", {width}, 0)),
      heads_(heads),
      causal_(causal) {
  if (heads < 1 || width % heads != 0)
    throw Error(fmt::format("error: a width of {} does not split into {} heads", width, heads));
}

Tensor Attention::operator()(const Tensor& x, const Tensor& memory, const Tensor& mask) const {
  const std::int64_t width = out_proj_bias.shape()[0];
  const auto heads_of = [&](const Tensor& source, int part) {
    const Tensor projected = affine(source, part_of(in_proj_weight, part, 3), part_of(in_proj_bias, part, 3));
    return projected.reshape(source.size(0), source.size(1), heads_, width / heads_).swapaxes(1, 2);
  };
  const Tensor mixed = call("attention", heads_of(x, 0), heads_of(memory, 1), heads_of(memory, 2), if_given(mask),
                            Argument(), causal_)[0];
  return affine(mixed.swapaxes(1, 2).reshape(x.size(0), x.size(1), width), out_proj_weight, out_proj_bias);
}

}  // namespace ingot::v1::nn
