#include <cmath>

#include "tests/frontend/eager/support.h"

TEST_CASE("only leaves keep their gradients, unless asked") {
  const Tensor w = scalar(1.0F).requires_grad(true), x = scalar(2.0F).requires_grad(true);
  const Tensor a = x + w, b = w + 1, y = a * b;
  y.backward();
  CHECK(w.grad().item<float>() == 5);
  CHECK(x.grad().item<float>() == 2);
  CHECK((w.is_leaf() && x.is_leaf()));
  CHECK_FALSE((a.is_leaf() || b.is_leaf() || y.is_leaf()));
  CHECK(w.grad_fn().empty());
  CHECK(a.grad_fn() == "add");
  CHECK(y.grad_fn() == "multiply");
  CHECK_FALSE((a.grad().has_value() || b.grad().has_value() || y.grad().has_value()));

  const Tensor retained = x + w;
  retained.retain_grad();
  (retained * (w + 1)).backward();
  CHECK(retained.grad().item<float>() == 2);
  CHECK(w.grad().item<float>() == 10);
  w.clear_grad();
  CHECK_FALSE(w.grad().has_value());
}

TEST_CASE("the tape is freed by backward, and is not written under NoGrad") {
  const Tensor x = tensor({1.0, 2.0}).requires_grad(true), y = sum(x * x);
  y.backward({}, true);
  y.backward();
  CHECK(reals(x.grad()) == Reals{4, 8});
  CHECK_ERROR(y.backward(), "freed");
  CHECK_ERROR((x * x).backward(), "scalar");
  CHECK_ERROR(static_cast<void>(scalar(1).requires_grad(true)), "floats");
  CHECK_FALSE(x.detach().requires_grad());
  const NoGrad scope;
  CHECK_FALSE((x * 2).requires_grad());
  CHECK_ERROR(sum(x).backward(), "NoGrad");
}

TEST_CASE("gradients follow the path that C++ took, and have gradients") {
  const Tensor x = scalar(1.5).requires_grad(true);
  Tensor y = x;
  while (y < 5) y = y * x;  // x to the fourth.
  const Tensor slope = grad(y, x);
  check_near(slope, {4 * std::pow(1.5, 3)}, 1e-12);
  check_near(grad(slope, x), {12 * 1.5 * 1.5}, 1e-12);
  CHECK_FALSE(x.grad().has_value());
}

TEST_CASE("a long tape is walked and destroyed without recursion") {
  const Tensor x = scalar(1.0).requires_grad(true);
  Tensor y = x;
  for (int i = 0; i < 50000; ++i) y = -y;
  CHECK(grad(y.detach() * x, x).item<double>() == 1);
  y = Tensor();
}

TEST_CASE("composite operators agree with finite differences") {
  seed(1);
  const Tensor weights = normal(0, 1, {2, 1, 2, 2}, DType::f64), start = normal(0, 1, {1, 1, 4, 4}, DType::f64);
  const auto f = [&](const Tensor& x) {
    const auto [values, places] = top_k(reshape(max_pool(conv(x, weights), {2, 2}, 1), {2, 4}), 3);
    return cross_entropy(layer_norm(values) + x.at({0, 0, Slice{0, 2}, Slice{1}}), tensor<std::int64_t>({2, 0}));
  };
  const Tensor x = start.requires_grad(true);
  f(x).backward();
  Reals expected;
  for (int i = 0; i < 16; ++i) {
    const Tensor nudge = reshape(one_hot(i, 16, -1, DType::f64), x.shape()) * 1e-6;
    expected.push_back((f(start + nudge) - f(start - nudge)).item<double>() / 2e-6);
  }
  check_near(x.grad(), expected, 1e-6);
}

TEST_CASE("dropout goes backwards through the mask that it drew") {
  const Tensor x = ones({64}).requires_grad(true), y = dropout(x, 0.5);
  dropout(x, 0.5);
  sum(y).backward();
  CHECK(reals(x.grad()) == reals(y));
}

namespace {

// Adam's formulas, on (w - 3)².
double adam_after(int steps) {
  double w = 0, first = 0, second = 0;
  for (int t = 1; t <= steps; ++t) {
    const double slope = 2 * (w - 3);
    first = 0.9 * first + 0.1 * slope;
    second = 0.999 * second + 0.001 * slope * slope;
    w -= 0.1 * first / (1 - std::pow(0.9, t)) / (std::sqrt(second / (1 - std::pow(0.999, t))) + 1e-8);
  }
  return w;
}

}  // namespace

TEST_CASE("eager steps, compiled steps and checkpoints share an optimiser's state") {
  const Variable w = parameter("w", scalar(0.0));
  const auto train = [&] { minimize(square(w - 3), adam(0.1)); };
  const auto compiled = function(train);
  train();
  compiled();
  compiled();
  square(w - 3).backward();
  step(adam(0.1), {w});
  clear_grads({w});
  compiled();
  check_near(w, {adam_after(5)}, 1e-9);

  const Folder folder;
  save_checkpoint(folder / "w.safetensors", {w});
  const Variable again = parameter("w", scalar(9.0));
  load_checkpoint(folder / "w.safetensors", {again});
  minimize(square(again - 3), adam(0.1));
  check_near(again, {adam_after(6)}, 1e-9);

  const Variable wider = parameter("w", ones({2}, DType::f64));
  CHECK_ERROR(load_checkpoint(folder / "w.safetensors", {wider}), "'w'");
  CHECK(reals(wider) == Reals{1, 1});
  CHECK_ERROR(save_checkpoint(folder / "w.safetensors", {w, again}), "two variables");
}

TEST_CASE("gradients pass through a compiled function, and are compiled inside one") {
  const Variable w = parameter("w", tensor({2.0F, 3.0F}));
  const Tensor x = tensor({5.0F, 7.0F}).requires_grad(true);
  function([&](const Tensor& in) { return sum(in * in * w); })(x).backward();
  CHECK(reals(x.grad()) == Reals{20, 42});
  CHECK(reals(w.grad()) == Reals{25, 49});
  CHECK(reals(function([&](const Tensor& in) { return grad(sum(in * in * w), in); })(x)) == Reals{20, 42});
  CHECK_ERROR(function([](const Tensor& in) { sum(in).backward(); })(x), "ingot::grad");
}

TEST_CASE("a compiled function passes gradients to the tensors that it captures") {
  const Tensor w = tensor({2.0F, 3.0F}).requires_grad(true), x = tensor({5.0F, 7.0F});
  function([&](const Tensor& in) { return sum(in * w * w); })(x).backward();
  CHECK(reals(w.grad()) == Reals{20, 42});
  CHECK(reals(function([&](const Tensor& in) { return grad(sum(in * w * w), w); })(x)) == Reals{20, 42});
}

TEST_CASE("NoGrad stops gradients inside a trace, and one around the first call leaves no mark") {
  const auto slope = function([](const Tensor& in) {
    Tensor fixed;
    {
      const NoGrad unrecorded;
      fixed = in * in;
    }
    return grad(fixed * in, in);
  });
  const NoGrad unrecorded;
  CHECK(slope(scalar(3.0F)).item<float>() == 9);
}
