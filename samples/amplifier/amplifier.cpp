// A small WaveNet that learns the sound of an overdriven amplifier. It is written, and trained, for whole signals.
#include <ingot/ingot.h>

#include <iostream>

using ingot::Tensor;
using ingot::nn::Conv;

constexpr int kChannels = 8, kLayers = 4, kTaps = 3, kSteps = 1500, kBatch = 4, kLength = 512;

struct Layer {
  // All the padding comes first, so a step sees only the past.
  Layer(const std::string& name, std::int64_t dilation)
      : wide(name + ".wide", kChannels, kChannels, {kTaps},
             {.pads = {(kTaps - 1) * dilation, 0}, .dilations = {dilation}}),
        mix(name + ".mix", kChannels, kChannels, {1}) {}

  Conv wide, mix;
};

std::vector<Layer> make_layers() {
  std::vector<Layer> all;
  all.reserve(kLayers);
  for (int i = 0; i < kLayers; ++i) all.emplace_back("layers." + std::to_string(i), 1 << i);
  return all;
}

const Conv first("first", 1, kChannels, {1}), last("last", kChannels, 1, {1});
const std::vector<Layer> layers = make_layers();

Tensor amplify(const Tensor& x) {
  Tensor h = first(x * 4);
  for (const Layer& layer : layers) h += layer.mix(layer.wide(h).tanh());
  return last(h);
}
INGOT_GRAPH(amplify, "x: f32[1, 1, time] -> (y)");

// What stands in for the real amplifier: a valve that clips, and a speaker that dulls.
Tensor valve_and_speaker(const Tensor& x, double drive) {
  const Tensor speaker = ingot::tensor({0.05F, 0.1F, 0.15F, 0.2F}).reshape(1, 1, 4);
  return ingot::conv((x * drive).tanh(), speaker, ingot::arg::pads = {3, 0});
}

int main(int count, char** words) {
  if (count != 3) return std::cerr << "usage: capture DRIVE OUT.safetensors\n", 2;
  const double drive = std::stod(words[1]);
  const auto step = ingot::function([drive](const Tensor& rate) {
    const Tensor x = ingot::uniform(-1, 1, {kBatch, 1, kLength}) * ingot::uniform(0, 1, {kBatch, 1, 1});
    const Tensor wanted = valve_and_speaker(x, drive);
    Tensor error = (amplify(x) - wanted).square().mean() / wanted.square().mean();
    ingot::minimize(error, ingot::adam(rate));
    return error;
  });
  Tensor error;
  for (int i = 0; i < kSteps; ++i) error = step(ingot::scalar(0.02F * static_cast<float>(kSteps - i) / kSteps));
  std::cout << "error to signal: " << error.item<float>() << "\n";

  std::vector<ingot::Variable> variables = ingot::nn::variables(first, last);
  for (const Layer& layer : layers) {
    for (const ingot::Variable& variable : ingot::nn::variables(layer.wide, layer.mix)) variables.push_back(variable);
  }
  ingot::save_checkpoint(words[2], variables);
}
