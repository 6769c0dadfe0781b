#include <doctest/doctest.h>

#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/verify.h"

using namespace ingot;
using doctest::Contains;

namespace {

Module module_of(Builder& builder, Value output) {
  Module module;
  module.graphs.push_back(builder.finish({output}, {"y"}));
  return module;
}

}  // namespace

TEST_CASE("narrow floats round to nearest, with ties to even") {
  const auto rounded = [](DType dtype, double value) { return Array::scalar(dtype, value).real(0); };
  CHECK(rounded(DType::f16, 2049) == 2048);
  CHECK(rounded(DType::f16, 2051) == 2052);
  CHECK(rounded(DType::f16, 65519) == 65504);
  CHECK(std::isinf(rounded(DType::f16, 65520)));
  CHECK(rounded(DType::f16, 0x1.8p-24) == 0x1p-23);
  CHECK(rounded(DType::f16, 0x1p-25) == 0);
  CHECK(rounded(DType::bf16, 257) == 256);
  CHECK(rounded(DType::bf16, 259) == 260);
  CHECK(rounded(DType::i8, 1e9) == 127);
  CHECK(rounded(DType::u8, std::nan("")) == 0);
}

TEST_CASE("shape arithmetic is known as the graph is built") {
  Builder builder;
  const Dim n = builder.input_size("n");
  const Value shape = builder.sizes({n, 6}, {2});
  const Value second = builder.add(Op::gather, {shape, builder.scalar(DType::i64, -1)}, {{"axis", 0}});
  const Value product = builder.reduce(Fn::multiply, builder.map(Fn::add, {shape, second}), {0});
  CHECK(*product.known() == Shape{(n + 6) * 12});
  CHECK_FALSE(builder.cast(product, DType::u8).known());
}

TEST_CASE("a type error quotes the shapes and has the builder's place") {
  Builder builder;
  const Value x = builder.parameter("x", {DType::f32, {builder.input_size("batch"), 13}});
  const Value w = builder.parameter("w", {DType::f32, {12, 1}});
  builder.set_location(make_location({"model.ingot", 7, 9, "  y = x @ w"}));
  CHECK_THROWS_WITH(builder.add(Op::dot, {x, w}),
                    "model.ingot:7:9: error: cannot multiply f32[batch, 13] by f32[12, 1]: 13 and 12 differ\n"
                    "    y = x @ w\n"
                    "          ^");
}

TEST_CASE("an equality that cannot be proved is checked when the graph runs") {
  Builder builder;
  const Value x = builder.parameter("x", {DType::f32, {builder.input_size("n")}});
  const Module module = module_of(builder, builder.reshape(x, {2, 2}));
  Interpreter interpreter(module);
  CHECK(interpreter.run(module.graph(), {Array(DType::f32, {4})})[0].shape() == Ints{2, 2});
  CHECK_THROWS_WITH(interpreter.run(module.graph(), {Array(DType::f32, {5})}), Contains("with n = 5"));
  CHECK_THROWS_WITH(interpreter.run(module.graph(), {Array(DType::i32, {4})}),
                    Contains("must be f32[n], but is i32[4]"));
}

TEST_CASE("the verifier refuses") {
  Builder builder;
  const Value flag = builder.parameter("flag", {DType::boolean, {}});
  SUBCASE("a value used outside its region") {
    Value inner;
    Block then_block = builder.region([&] { return Values{inner = builder.scalar(DType::f32, 1)}; });
    builder.if_else(flag, std::move(then_block), builder.region([&] { return Values{builder.scalar(DType::f32, 2)}; }));
    CHECK_THROWS_WITH(verify(module_of(builder, inner)), Contains("outside its region"));
  }
  SUBCASE("a size that nothing defines") {
    CHECK_THROWS_WITH(verify(module_of(builder, builder.iota(DType::i64, {Dim::symbol("n")}, 0))),
                      Contains("'n' has no value"));
  }
  SUBCASE("a variable at the wrong type") {
    builder.add_node(Op::write, {flag}, {{"variable", "level"}});
    Module module = module_of(builder, flag);
    module.variables.push_back({"level", Array(DType::f32, {4})});
    CHECK_THROWS_WITH(verify(module), Contains("is f32[4], not bool"));
  }
  SUBCASE("an output whose type was changed") {
    const Value negated = builder.map(Fn::logical_not, {flag});
    negated.definition()->type.shape = {3};
    CHECK_THROWS_WITH(verify(module_of(builder, negated)), Contains("gives bool, but its output is bool[3]"));
  }
}

TEST_CASE("a side table tells apart the values of two graphs, and its items stay where they are") {
  Builder first, second;
  Values values;
  for (int i = 0; i < 600; ++i) values.push_back((i % 2 == 0 ? first : second).scalar(DType::f32, i));
  ValueMap<int> table;
  const int* earliest = &table[values[0]];
  for (int i = 0; i < 500; ++i) table[values[i]] = i;
  bool right = table.find(values[0]) == earliest;
  for (int i = 0; i < 600; ++i) right = right && (i < 500 ? table.at(values[i]) == i : !table.contains(values[i]));
  CHECK(right);
}

TEST_CASE("changing a copy of some attributes leaves the original alone") {
  const Attributes original = {{"axis", 1}, {"keep", true}};
  Attributes changed = original, shortened = original;
  changed.set("axis", 2);
  shortened.erase("keep");
  CHECK(original == Attributes{{"axis", 1}, {"keep", true}});
  CHECK(changed.integer("axis") == 2);
  CHECK(!shortened.has("keep"));
}
