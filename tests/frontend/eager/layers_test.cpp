// Methods, layers and the derivatives of many results. Expected values are worked out by hand, or by plain loops.
#include <cmath>

#include "tests/frontend/eager/support.h"

TEST_CASE("methods are the operators of their names") {
  const Tensor x = tensor({1.0, 2.0, 3.0, 4.0, 5.0, 6.0}).reshape(2, -1);
  CHECK(x.sum().item<double>() == 21);
  CHECK(reals(x.sum(0)) == Reals{5, 7, 9});
  CHECK(x.mean(arg::axis = 1, arg::keepdims = true).shape() == Shape{2, 1});
  CHECK(reals(x.transpose()) == Reals{1, 4, 2, 5, 3, 6});
  CHECK(x.reshape({1, 2, 3}).transpose(2, 0, 1).shape() == Shape{3, 1, 2});
  CHECK(reals(x.matmul(x.transpose({1, 0}))) == Reals{14, 32, 32, 77});
  CHECK(reals(x.square().clip(2, 20).max(1)) == Reals{9, 20});
  CHECK_ERROR(static_cast<void>(x.softmax(0, 1)), "too many arguments");
}

TEST_CASE("layers name their variables, and a checkpoint passes between them") {
  const auto make = [] { return std::pair(nn::Linear("head", 3, 2), nn::BatchNorm("norm", 3)); };
  const auto [head, norm] = make();
  std::vector<std::string> names;
  for (const Variable& each : nn::variables(head, norm)) names.push_back(each.name());
  CHECK(names == std::vector<std::string>{"head.weight", "head.bias", "norm.weight", "norm.bias", "norm.running_mean",
                                          "norm.running_var"});
  CHECK(nn::parameters(head, norm).size() == 4);

  const Tensor x = tensor({1.0F, 0.0F, 5.0F, 3.0F, 4.0F, 5.0F}, {2, 3});
  check_near(norm(x, true), {-1, -1, 0, 1, 1, 0}, 1e-4);
  check_near(norm.running_mean, {0.2, 0.2, 0.5});
  check_near(norm.running_var, {1.1, 1.7, 0.9});
  const Folder folder;
  save_checkpoint(folder / "layers.safetensors", nn::variables(head, norm));
  const auto [other_head, other_norm] = make();
  CHECK(reals(other_head(x)) != reals(head(x)));
  load_checkpoint(folder / "layers.safetensors", nn::variables(other_head, other_norm));
  CHECK(reals(other_head(other_norm(x))) == reals(head(norm(x))));
}

TEST_CASE("each layer computes its formula") {
  const nn::Linear linear("linear", 2, 1);
  linear.weight.assign(tensor({2.0F, 3.0F}, {1, 2}));
  linear.bias.assign(1);
  check_near(linear(tensor({10.0F, 100.0F})), {321});

  const nn::Conv conv("conv", 1, 1, {2}, {.pads = {2, 0}, .dilations = {2}});
  conv.weight.assign(tensor({1.0F, 10.0F}, {1, 1, 2}));
  conv.bias.assign(0);
  check_near(conv(tensor({1.0F, 2.0F, 3.0F}, {1, 1, 3})), {10, 20, 31});
  CHECK_ERROR(nn::Conv("bad", 3, 4, {1}, {.groups = 2}), "groups");

  check_near(nn::LayerNorm("norm", 2)(tensor({1.0F, 5.0F})), {-1, 1});
  check_near(nn::RmsNorm("norm", 2)(tensor({1.0F, 7.0F})), {0.2, 1.4});
  const nn::Embedding table("table", 3, 2);
  CHECK(reals(table(tensor({2}))) == reals(table.weight[2]));

  const nn::Lstm lstm("lstm", 1, 1);
  lstm.weight_ih.assign(tensor({0.1F, 0.2F, 0.3F, 0.4F}, {4, 1}));
  lstm.weight_hh.assign(0.5);
  lstm.bias_ih.assign(0);
  lstm.bias_hh.assign(tensor({0.0F, 1.0F, 0.0F, 0.0F}));
  double hidden = 0, cell = 0;
  const auto gate = [&](double sum) { return 1 / (1 + std::exp(-sum - 0.5 * hidden)); };
  for (const double x : {1.0, 2.0}) {
    cell = gate(0.2 * x + 1) * cell + gate(0.1 * x) * std::tanh(0.3 * x + 0.5 * hidden);
    hidden = gate(0.4 * x) * std::tanh(cell);
  }
  check_near(lstm(tensor({1.0F, 2.0F}, {2, 1, 1}))[1], {hidden});

  // Each head has one feature, and takes it as its query, its key and its value.
  const nn::Attention attention("attention", 2, 2, true);
  attention.in_proj_weight.assign(tile(eye(2), {3, 1}));
  attention.out_proj_weight.assign(eye(2));
  const double share = 1 / (1 + std::exp(-2.0));
  check_near(attention(tensor({1.0F, 3.0F, 2.0F, 0.0F}, {1, 2, 2})), {1, 3, 1 + share, 1.5});
}

TEST_CASE("jacobian, jvp and vmap give the same eagerly and compiled") {
  const auto derivatives = [](const Tensor& x, const Tensor& direction) {
    const Tensor y = stack({x[0] * x[1], x[1].sin(), x.sum()});
    return std::pair(jacobian(y, x), jvp(y, direction, x));
  };
  const Tensor x = tensor({2.0, 3.0}).requires_grad(true), direction = tensor({1.0, 10.0});
  for (const auto& [matrix, along] : {derivatives(x, direction), function(derivatives)(x.detach(), direction)}) {
    CHECK(matrix.shape() == Shape{3, 2});
    check_near(matrix, {3, 2, 0, std::cos(3.0), 1, 1});
    check_near(along, {23, 10 * std::cos(3.0), 11});
  }

  const auto solutions = [](const Tensor& matrices, const Tensor& b) {
    return vmap([&](const Tensor& a) { return solve(a, b); }, matrices);
  };
  const Tensor matrices = tensor({0.0, 1.0, 2.0, 0.0, 4.0, 0.0, 0.0, 5.0}, {2, 2, 2});
  check_near(solutions(matrices, direction), {5, 1, 0.25, 2});
  check_near(function(solutions)(matrices, direction), {5, 1, 0.25, 2});
  CHECK(vmap([](const Tensor& a) { return a.sum(0); }, matrices[Slice{0, 0}]).shape() == Shape{0, 2});
}
