// A linear regression, trained in batches until its loss stops falling.
#include <ingot/ingot.h>

#include <iostream>

using ingot::Tensor;

constexpr int kFeatures = 3, kBatch = 20, kMostEpochs = 100;

const ingot::nn::Linear line("line", kFeatures, 1);

Tensor predict(const Tensor& x) { return line(x).squeeze(1); }
INGOT_GRAPH(predict, "x: f32[batch, 3] -> (y)");

Tensor loss_of(const Tensor& x, const Tensor& y) { return (predict(x) - y).square().mean(); }

std::pair<Tensor, Tensor> fit(const Tensor& x, const Tensor& y) {
  Tensor loss = loss_of(x, y).detach(), epochs = ingot::scalar(0);
  while (epochs < kMostEpochs) {
    for (Tensor start = ingot::scalar<std::int64_t>(0); start + kBatch <= x.size(0); start += kBatch) {
      const Tensor rows = start + ingot::arange(kBatch);
      ingot::minimize(loss_of(x[rows], y[rows]), ingot::sgd(0.02));
    }
    ++epochs;
    const Tensor before = loss;
    loss = loss_of(x, y).detach();
    if (loss > 0.95 * before) break;
  }
  return {loss, epochs};
}
INGOT_GRAPH(fit, "x: f32[rows, 3], y: f32[rows] -> (loss, epochs)");

// Draws the data, trains eagerly, and saves both.
int main() {
  const Tensor x = ingot::standard_normal({200, kFeatures});
  const Tensor y = x.matmul(ingot::tensor({2.0F, -3.0F, 0.5F})) + 4 + 0.1 * ingot::standard_normal({200});
  ingot::save_tensor("x.npy", x);
  ingot::save_tensor("y.npy", y);
  const auto [loss, epochs] = fit(x, y);
  std::cout << "loss: " << loss << "\nepochs: " << epochs << "\n";
  ingot::save_checkpoint("trained.safetensors", line.variables());
}
