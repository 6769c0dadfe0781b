// A model written with <ingot/ingot.h>, run eagerly or through ingot::function.
// Its arguments: `perceptron` or `lstm`; `eager` or `function`; and perhaps a file to save the traced graph in.
#include <ingot/ingot.h>

#include <cstring>

extern "C" {
#include "engine.h"
}

namespace {

using Model = std::function<ingot::Tensor(const ingot::Tensor&)>;

ingot::Tensor weights(const ingot::Shape& shape) { return ingot::uniform(-0.1, 0.1, shape); }

Model perceptron() {
  const std::array w = {weights({13, 32}), weights({32, 32}), weights({32, 1})};
  const std::array b = {weights({32}), weights({32}), weights({1})};
  return [w, b](const ingot::Tensor& x) {
    return ingot::matmul(ingot::relu(ingot::matmul(ingot::relu(ingot::matmul(x, w[0]) + b[0]), w[1]) + b[1]), w[2]) +
           b[2];
  };
}

// Two layers of 200, with the cell spelled out and a loop over the steps.
Model lstm() {
  const auto layer = [](const ingot::Tensor& x, const ingot::Tensor& input, const ingot::Tensor& recurrent,
                        const ingot::Tensor& bias) {
    const ingot::Tensor projected = ingot::matmul(x, input) + bias;
    const auto step = [&](const ingot::Tensor& t, const ingot::Tensor& h, const ingot::Tensor& c,
                          const ingot::Tensor& all) {
      const std::vector<ingot::Tensor> gates = ingot::split(projected[t] + ingot::matmul(h, recurrent), 4);
      const ingot::Tensor cell = ingot::sigmoid(gates[1]) * c + ingot::sigmoid(gates[0]) * ingot::tanh(gates[2]);
      const ingot::Tensor hidden = ingot::sigmoid(gates[3]) * ingot::tanh(cell);
      return std::tuple(t + 1, hidden, cell, all.with({t}, hidden));
    };
    return ingot::while_loop([&](const ingot::Tensor& t, const auto&...) { return t < x.size(0); }, step,
                             ingot::scalar<std::int64_t>(0), ingot::zeros({200}), ingot::zeros({200}),
                             ingot::zeros_like(x))[3];
  };
  const std::array w = {weights({200, 800}), weights({200, 800}), weights({800}),
                        weights({200, 800}), weights({200, 800}), weights({800})};
  return [=](const ingot::Tensor& x) { return layer(layer(x, w[0], w[1], w[2]), w[3], w[4], w[5]); };
}

Model model;
ingot::Tensor input, output;

}  // namespace

void engine_start(int /*threads*/, char** arguments, const Tensors* inputs, Tensors* /*outputs*/) {
  const Tensor& given = inputs->items[0];
  input = ingot::Tensor::from_bytes(ingot::DType::f32, {given.shape, given.shape + given.rank},
                                    {static_cast<const std::byte*>(given.data), given.bytes});
  model = std::string_view(arguments[0]) == "lstm" ? lstm() : perceptron();
  const auto compiled = ingot::function(model);
  if (arguments[2] != nullptr) compiled.graph(input).save(arguments[2]);
  if (std::string_view(arguments[1]) == "function") model = compiled;
  engine_call();
}

void engine_call() { output = model(input); }

void engine_fetch(const Tensors* outputs) {
  std::memcpy(outputs->items[0].data, output.bytes().data(), outputs->items[0].bytes);
}
