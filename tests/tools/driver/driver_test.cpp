#include <doctest/doctest.h>

#include <cmath>

#include "frontend/language/text/text.h"
#include "tools/driver/compare.h"
#include "tools/driver/compiled_model.h"

namespace ingot {
namespace {

TEST_CASE("flags are split as a shell would split them") {
  CHECK(split_words("  -O2\t-g ") == Command{"-O2", "-g"});
  CHECK(split_words(R"(-I"a b" '\n' c\ d "" $HOME)") == Command{"-Ia b", "\\n", "c d", "", "$HOME"});
  CHECK_THROWS_AS(split_words("'open"), UsageError);
}

TEST_CASE("comparing arrays") {
  const auto same = [](double got, double expected, DType dtype = DType::f32) {
    return !describe_difference(Array::scalar(dtype, got), Array::scalar(dtype, expected), {1e-3, 0});
  };
  CHECK(same(1000.5, 1000));
  CHECK_FALSE(same(1002, 1000));
  CHECK_FALSE(same(100001, 100000, DType::i64));
  CHECK(same(NAN, NAN));
  CHECK_FALSE(same(NAN, 1));
  CHECK(same(INFINITY, INFINITY));
  CHECK_FALSE(same(-INFINITY, INFINITY));
  CHECK_FALSE(same(1e30, INFINITY));

  const Array expected = Array::from_reals(DType::f32, {2, 2}, {100, 0, 0, INFINITY});
  CHECK_FALSE(describe_difference(Array::from_reals(DType::f32, {2, 2}, {100, 0.005, 0, INFINITY}), expected, {}));
  CHECK(describe_difference(Array::from_reals(DType::f32, {2, 2}, {100, 0, 0.5, INFINITY}), expected, {}) ==
        "1 of 4 elements differ, first at [1, 0]: 0.5, expected 0");
  CHECK(describe_difference(expected.reshaped({4}), expected, {}) == "it is f32[4], expected f32[2, 2]");
}

TEST_CASE("a module in memory is compiled and called") {
  const Module module = parse_text(R"(
    var total: i64 = 0
    graph add(x: i64[n]) -> (doubled) {
      total = total + sum(x)
      print("total {}", total)
      doubled = x + x
    })");
  CompiledModel model(module);
  std::string printed;
  model.print = [&](std::string_view text) { printed += text; };

  CHECK(model.run(module.graph(), {Array::from_integers(DType::i64, {3}, {1, 2, 3})})[0].integers() == Ints{2, 4, 6});
  CHECK(model.run(module.graph(), {Array(DType::i64, {0})})[0].shape() == Ints{0});
  CHECK_THROWS_AS(model.run(module.graph(), {Array(DType::f32, {3})}), Error);
  CHECK(printed == "total 6\ntotal 6\n");
  CHECK(model.variable("total").integer(0) == 6);
  model.restart(2);
  CHECK(model.variable("total").integer(0) == 0);
}

}  // namespace
}  // namespace ingot
