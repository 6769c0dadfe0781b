#include "compiler/ops/registry.h"

#include <doctest/doctest.h>

#include <set>

#include "compiler/ir/primitive.h"
#include "compiler/ops/subscript.h"
#include "compiler/ops/trees.h"
#include "compiler/primitives/scalar.h"

namespace ingot {
namespace {

// A graph with every primitive that has no regions, in forms that a convenience function would be tempted to skip.
Graph every_primitive() {
  Builder builder;
  const Dim n = builder.input_size("n");
  const Dim m = builder.input_size("m");
  const Value x = builder.parameter("x", {DType::f32, {n, 4}});
  const Value y = builder.parameter("y", {DType::f32, {m, 4}});
  const Value k = builder.parameter("k", {DType::i64, {}});
  const Value image = builder.parameter("image", {DType::f32, {1, 2, n, 6}});
  const Value weights = builder.parameter("weights", {DType::f32, {2, 2, 3, 3}});
  const auto apply = [&](std::string_view name, const Values& inputs, const Attributes& attributes = {}) {
    return apply_operator(builder, name, inputs, attributes).at(0);
  };
  builder.add(Op::reshape, {x}, {{"shape", x.shape()}});
  builder.add(Op::broadcast, {x}, {{"shape", x.shape()}});
  builder.add(Op::transpose, {x}, {{"axes", Ints{0, 1}}});
  builder.add(Op::concat, {x}, {{"axis", 0}});
  builder.add(Op::map, {x}, {{"function", "cast"}, {"dtype", DType::f32}});
  builder.add(Op::gather, {x, builder.size(1)}, {{"axis", 1}});
  apply("add", {x, y});
  apply("reshape", {x}, {{"shape", Shape{m, -1}}});
  apply("concatenate", {x, y}, {{"axis", 1}});
  apply("matmul", {image, apply("transpose", {image}, {{"axes", Ints{0, 1, 3, 2}}})});
  apply("pad", {x}, {{"pad_width", 1}});
  apply("softmax", {x});
  apply("sort", {x});
  apply("all_reduce", {x});
  apply("irfft", {apply("rfft", {x}, {{"axis", 0}})});
  apply("non_max_suppression", {x, apply("sum", {y}, {{"axis", 1}})});
  apply("nonzero", {x});
  const Value codes = builder.constant(Array(DType::u8, {2, 1, 8}));
  apply("dequantize_blocks", {codes, builder.constant(Array(DType::f32, {2, 1}))}, {{"bits", 4}});
  apply("top_k", {x, k});
  apply("conv_transpose", {apply("max_pool", {image}, {{"window", 2}}), weights}, {{"strides", 2}});
  ops::subscript(
      builder, x,
      {ops::Index::slice(k, apply("add", {k, builder.size(1)})), ops::Index::slice({}, {}, builder.size(-1))});
  const Value state = apply("read", {}, {{"variable", "state"}, {"dtype", "f32"}, {"shape", 3}});
  apply_operator(builder, "write", {state}, {{"variable", "state"}});
  apply_operator(builder, "print", {}, {{"format", "nothing"}});
  apply_operator(builder, "print", {x, k}, {{"format", "{} {}"}});
  for (const ScalarFunction& function : scalar_functions()) {
    if (function.id == Fn::cast || function.id == Fn::where) continue;
    for (const Value operand : {x, k, builder.cast(k, DType::boolean)}) {
      if (function.accepts(operand.dtype())) builder.map(function.id, Values(function.arity, operand));
    }
  }
  apply("upper", {builder.parameter("words", {DType::string, {n}})});
  const ops::Forest stump{2, {{3, 0.5, 0, 1, ops::Forest::Test::below, true}}, {2}, {{0, 0, 1}, {1, 0, -1}}};
  ops::walk_forest(builder, x, stump, 1, Fn::add);
  const Value square = builder.parameter("square", {DType::f64, {3, 3}});
  builder.add(Op::solve, {builder.add(Op::cholesky, {square}), square});
  return builder.finish({}, {});
}

TEST_CASE("a node's written name and attributes add that node and nothing else") {
  const Graph original = every_primitive();
  Builder builder;
  std::unordered_map<Value, Value> copies;
  for (const Value input : original.body.parameters) copies[input] = builder.parameter(input.name(), input.type());
  std::set<Op> seen;
  for (const auto& node : original.body.nodes) {
    Values inputs;
    for (const Value input : node->inputs) inputs.push_back(copies.at(input));
    const Values outputs = apply_operator(builder, operator_name(*node), inputs, written_attributes(*node));
    REQUIRE(outputs.size() == node->outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) copies[node->outputs[i]] = outputs[i];
    seen.insert(node->op);
  }
  const Graph copy = builder.finish({}, {});
  REQUIRE(copy.body.nodes.size() == original.body.nodes.size());
  for (std::size_t i = 0; i < copy.body.nodes.size(); ++i) {
    const Node& expected = *original.body.nodes[i];
    const Node& actual = *copy.body.nodes[i];
    INFO(operator_name(expected));
    Values inputs;
    for (const Value input : expected.inputs) inputs.push_back(copies.at(input));
    CHECK((actual.op == expected.op && actual.attributes == expected.attributes && actual.inputs == inputs));
  }
  for (const Primitive& definition : all_primitives()) {
    INFO(std::string(definition.name));
    CHECK(seen.contains(definition.op) == definition.regions.empty());
  }
}

TEST_CASE("every signature can be bound by position and by name") {
  for (const Operator& op : all_operators()) {
    INFO(signature_of(op));
    CHECK(!op.summary.empty());
    bool after_list = false;
    for (const Parameter& parameter : op.parameters) {
      CHECK(op.find_parameter(parameter.name) == &parameter);
      CHECK(!(after_list && parameter.is_input()));
      after_list = after_list || parameter.kind == Parameter::Kind::tensors;
    }
  }
  CHECK(signature_of(operator_named("softmax")) == "softmax(x, axis=-1)");
}

TEST_CASE("a misuse names its cause") {
  Builder builder;
  const Value x = builder.parameter("x", {DType::f32, {2, 3}});
  const Value y = builder.parameter("y", {DType::f32, {4}});
  const Value k = builder.parameter("k", {DType::i64, {}});
  const struct {
    const char* name;
    Values inputs;
    Attributes attributes;
    const char* message;
  } cases[] = {
      {"sofmax", {x}, {}, "did you mean 'softmax'?"},
      {"softmax", {x}, {{"axes", 0}}, "did you mean 'axis'?"},
      {"softmax", {x}, {{"axis", 2}}, "axis 2 is out of range"},
      {"softmax", {}, {}, "needs the input 'x'"},
      {"softmax", {x, x}, {}, "takes at most 1 input, not 2"},
      {"softmax", {k}, {}, "takes floats"},
      {"reshape", {x}, {}, "needs the attribute 'shape'"},
      {"reshape", {x}, {{"shape", Ints{4, -1}}}, "no size fits the -1"},
      {"add", {x, y}, {}, "3 and 4 differ"},
      {"matmul", {x, x}, {}, "cannot multiply f32[2, 3] by f32[2, 3]: 3 and 2 differ"},
      {"sum", {x}, {{"axis", Ints{1, -1}}}, "name axis 1 twice"},
      {"split", {x}, {{"indices_or_sections", 2}, {"axis", 1}}, "cannot split axis 1"},
      {"pad", {x}, {{"pad_width", 1}, {"mode", "mirror"}}, "unknown padding mode"},
      {"einsum", {x}, {{"subscripts", "ij->k"}}, "is on no operand"},
      {"arange", {k}, {}, "option dim arange="},
  };
  for (const auto& misuse : cases) {
    CHECK_THROWS_WITH_AS(apply_operator(builder, misuse.name, misuse.inputs, misuse.attributes),
                         doctest::Contains(misuse.message), Error);
  }
}

TEST_CASE("a recurrent layer of one step has no loop") {
  for (const std::int64_t length : {1, 2}) {
    Builder builder;
    const Values inputs = {builder.parameter("x", {DType::f32, {length, 2, 3}}),
                           builder.parameter("w", {DType::f32, {20, 3}}),
                           builder.parameter("r", {DType::f32, {20, 5}})};
    const Graph graph = builder.finish({apply_operator(builder, "lstm", inputs)[0]}, {"y"});
    int loops = 0;
    for_each_node(graph.body, [&](const Node& node) { loops += node.op == Op::while_ ? 1 : 0; });
    CHECK(loops == length - 1);
  }
}

}  // namespace
}  // namespace ingot
