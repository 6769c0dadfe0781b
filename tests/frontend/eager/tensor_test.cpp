#include <Eigen/Core>

#include "tests/frontend/eager/support.h"

TEST_CASE("operators broadcast, and a number takes its neighbour's type") {
  const Tensor x = tensor({1.0F, 2.0F, 3.0F, 4.0F}, {2, 2});
  CHECK(to_string(2 * x + tensor({10.0F, 20.0F})) == "f32[2, 2] = [[12, 24], [16, 28]]");
  CHECK(reals(matmul(x, x)) == Reals{7, 10, 15, 22});
  CHECK((x > 2).dtype() == DType::boolean);
  CHECK(reals((x > 1) & !(x == 3)) == Reals{0, 1, 0, 1});
  CHECK((scalar(0.1) + 0.2).item<double>() == 0.1 + 0.2);
  CHECK_ERROR(x + scalar(1), "f32");
  CHECK_ERROR(scalar(1) + 0.5, "astype");
  CHECK_ERROR(scalar<std::uint8_t>(1) + 256, "does not fit u8");
  CHECK_ERROR(matmul(x, tensor({1.0F, 2.0F, 3.0F})), "2 and 3 differ");
  CHECK_ERROR(Tensor() + 1, "no value");
  CHECK_ERROR(static_cast<void>(static_cast<bool>(x)), "any, all");
}

TEST_CASE("integer operators agree with C++'s") {
  for (const int a : {-7, -1, 0, 7}) {
    for (const int b : {-2, 3}) {
      const Tensor x = scalar(a);
      CHECK((x / b).item<int>() == a / b);
      CHECK((x % b).item<int>() == a % b);
      CHECK(((x & b) | (~x ^ b)).item<int>() == ((a & b) | (~a ^ b)));
      CHECK(((x << 2) >> 1).item<int>() == (a * 4) >> 1);
    }
  }
}

TEST_CASE("functions take arguments by position and by name, and may give several results") {
  const Tensor x = reshape(arange(6, arg::dtype = DType::f32), {2, 3});
  CHECK(reals(sum(x, 0)) == Reals{3, 5, 7});
  CHECK(sum(x, arg::keepdims = true, arg::axis = 1).shape() == Shape{2, 1});
  CHECK(concatenate({x, x}, 1).shape() == Shape{2, 6});
  CHECK(reals(einsum("ij,ij->i", {x, x})) == Reals{5, 50});
  const auto [values, places] = top_k(tensor({3, 9, 5}), 2);
  CHECK(reals(values) == Reals{9, 5});
  CHECK(reals(places) == Reals{1, 2});
  CHECK(split(x, 3, 1).size() == 3);
  CHECK(reals(flatnonzero(x > 3)) == Reals{4, 5});
  CHECK_ERROR(sum(x, 0, arg::axis = 1), "twice");
  CHECK_ERROR(mean(x, arg::dtype = DType::f32), "dtype");
  CHECK_ERROR(assert_(scalar(false), "too cold"), "too cold");
}

TEST_CASE("subscripts read and replace, and the original stays") {
  const Tensor x = reshape(arange(6), {2, 3});
  CHECK(reals(x[-1]) == Reals{3, 4, 5});
  CHECK(reals(x.at({whole, Slice{{}, {}, -2}})) == Reals{2, 0, 5, 3});
  CHECK(x.at({ellipsis, new_axis}).shape() == Shape{2, 3, 1});
  CHECK(reals(x[x % 2 == 1]) == Reals{1, 3, 5});
  CHECK(reals(x.with({scalar(1), 0}, 9)) == Reals{0, 1, 2, 9, 4, 5});
  CHECK(reals(x) == Reals{0, 1, 2, 3, 4, 5});
  CHECK_THROWS_AS(x[2], Error);
}

TEST_CASE("tensors come from and go to spans, Eigen and files") {
  std::vector<std::int16_t> elements = {1, 2, 3, 4, 5, 6};
  const Tensor x = tensor(std::span(elements), {2, 3});
  elements[0] = 99;
  CHECK(x.span<std::int16_t>()[0] == 1);
  CHECK_ERROR(x.span<float>(), "to_vector");
  CHECK_ERROR(tensor(elements, {4}), "8 bytes");
  CHECK_THROWS_AS(tensor(elements, {-2, -3}), Error);

  const auto matrix = to_eigen<Eigen::MatrixXd>(x);
  CHECK(matrix(1, 0) == 4);
  CHECK(reals(from_eigen(matrix.transpose())) == Reals{1, 4, 2, 5, 3, 6});
  CHECK(from_eigen(Eigen::Vector3f(1, 2, 3)).shape() == Shape{3});
  CHECK_ERROR(to_eigen<Eigen::Matrix2f>(x), "does not fit");

  const Folder folder;
  save_tensor(folder / "x.npy", x);
  CHECK(folder.read("x.npy").find("'descr': '<i2'") != std::string::npos);
  CHECK(to_string(load_tensor(folder / "x.npy")) == "i16[2, 3] = [[1, 2, 3], [4, 5, 6]]");
  CHECK_ERROR(load_tensor(folder / "none.npy"), "none.npy");
}

TEST_CASE("a variable keeps its type, and a value taken from it does not change") {
  Variable total(zeros({2}), "total");
  const Tensor before = total;
  total += tensor({1.0F, 2.0F});
  total *= 3;
  CHECK(reals(total) == Reals{3, 6});
  CHECK(reals(before) == Reals{0, 0});
  CHECK_ERROR(total.assign(tensor({1, 2})), "'total' is f32[2]");
  CHECK_THROWS_AS(total.assign(ones({3})), Error);
}

TEST_CASE("random numbers move on, and start again from a seed") {
  seed(5);
  const Reals first = reals(normal(0, 1, {4})), second = reals(normal(0, 1, {4}));
  CHECK(first != second);
  seed(5);
  CHECK(reals(normal(0, 1, {4})) == first);
  seed(5);
  const auto draw = function([] { return normal(0, 1, {4}); });
  check_near(draw(), first);
  check_near(normal(0, 1, {4}), second);
}

TEST_CASE("a loaded model is called, keeps its variables and has gradients") {
  const Folder folder;
  const Graph model = load_model(folder.write("m.ingot", R"(
    param w: f32[2] = [2, 3]
    var calls: i64 = 0
    graph f(x: f32[n, 2]) -> (y) {
      calls = calls + 1
      y = x @ w
    })"));
  const Tensor x = tensor({1.0F, 1.0F, 0.0F, 2.0F}, {2, 2}).requires_grad(true), y = model(x);
  CHECK(reals(y) == Reals{5, 6});
  sum(y).backward();
  CHECK(reals(x.grad()) == Reals{2, 3, 2, 3});
  CHECK(reals(model.variables()[0].grad()) == Reals{1, 3});
  CHECK(reals(function([&](const Tensor& in) { return model(in) + model(in[Slice{0, 1}]); })(x)) == Reals{10, 11});
  CHECK(reals(model.variables()[1]) == Reals{3});
  CHECK_THROWS_AS(model(ones({3})), Error);
}
