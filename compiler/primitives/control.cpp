// Type rules for control flow and effects. The interpreter runs them.
#include "compiler/primitives/backward.h"
#include "compiler/primitives/family.h"

namespace ingot {

std::vector<std::string> split_format(const std::string& format) {
  std::vector<std::string> pieces(1);
  for (std::size_t i = 0; i < format.size(); ++i) {
    const std::string_view pair = std::string_view(format).substr(i, 2);
    if (pair == "{}") {
      pieces.emplace_back();
      ++i;
    } else if (pair == "{{" || pair == "}}") {
      pieces.back() += format[i++];
    } else if (format[i] == '{' || format[i] == '}') {
      throw Error("the format has a lone brace", "write {} for a value, and {{ or }} for a brace");
    } else {
      pieces.back() += format[i];
    }
  }
  return pieces;
}

namespace primitives {
namespace {

Types types_of(const Values& values) { return mapped(values, &Value::type); }

// Each value must have its declared type, except along axes that are declared as a symbol.
void expect_results(std::string_view what, const Values& values, const Types& declared) {
  if (values.size() != declared.size())
    fail("{} gives {} values where {} are needed", what, values.size(), declared.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Type& type = values[i].type();
    bool fits = type.dtype == declared[i].dtype && type.rank() == declared[i].rank();
    for (int axis = 0; fits && axis < type.rank(); ++axis) {
      fits = type.shape[axis] == declared[i].shape[axis] || declared[i].shape[axis].as_symbol() != nullptr;
    }
    if (!fits) fail("{} gives {} where {} is needed", what, to_string(type), to_string(declared[i]));
  }
}

void expect_no_parameters(const Node& node) {
  for (const Block& region : node.regions) {
    if (!region.parameters.empty()) fail("the regions of {} take no inputs", operator_name(node));
  }
}

Types infer_if(const Node& node) {
  expect_inputs(node, 1);
  expect_scalar(node, node.inputs[0], DType::boolean);
  expect_no_parameters(node);
  Types types = types_of(node.regions[0].results);
  const std::vector<Shape> shapes = node.as<op::If>().shapes;
  if (shapes.size() != types.size() || types.size() != node.regions[1].results.size()) {
    fail("the branches give {} and {} values, for {} shapes", types.size(), node.regions[1].results.size(),
         shapes.size());
  }
  for (std::size_t i = 0; i < types.size(); ++i) types[i].shape = shapes[i];
  expect_results("the first branch", node.regions[0].results, types);
  expect_results("the second branch", node.regions[1].results, types);
  return types;
}

Types infer_while(const Node& node) {
  const Block& condition = node.regions[0];
  const Block& body = node.regions[1];
  Types types = types_of(body.parameters);
  if (types_of(condition.parameters) != types) fail("a loop's condition and body must take the same inputs");
  expect_results("the loop's start", node.inputs, types);
  expect_results("the loop's condition", condition.results, {{DType::boolean, {}}});
  expect_results("the loop's body", body.results, types);
  return types;
}

Types infer_kernel(const Node& node) {
  expect_inputs(node, 0);
  expect_no_parameters(node);
  node.as<op::Kernel>();
  if (node.regions[0].results.size() != 1) fail("a kernel has one result");
  for (const auto& inner : node.regions[0].nodes) {
    if (primitive(inner->op).evaluate == nullptr) fail("a kernel cannot hold {}", operator_name(*inner));
  }
  return types_of(node.regions[0].results);
}

Types infer_read(const Node& node) {
  expect_inputs(node, 0);
  const auto read = node.as<op::Read>();
  return {{read.dtype, read.shape}};
}

Types infer_write(const Node& node) {
  expect_inputs(node, 1);
  node.variable();
  return {};
}

Types infer_all_reduce(const Node& node) {
  expect_inputs(node, 1);
  const Type& type = node.inputs[0].type();
  if (!is_float(type.dtype) && !is_integer(type.dtype))
    throw Error(fmt::format("all_reduce cannot add {}", to_string(type)), "cast it first, as in i32(x) or f32(x)");
  return {type};
}

// Every process's result depends on this one's input.
void all_reduce_gradient(Backward& back) { back.give(0, back.builder.add(Op::all_reduce, {back.cotangent})); }

Types infer_print(const Node& node) {
  const std::size_t places = split_format(node.as<op::Print>().format).size() - 1;
  if (places != node.inputs.size()) fail("the format has {} places for {} values", places, node.inputs.size());
  return {};
}

Types infer_assert(const Node& node) {
  expect_inputs(node, 1);
  expect_scalar(node, node.inputs[0], DType::boolean);
  node.as<op::Assert>();
  return {};
}

Types infer_require(const Node& node) {
  expect_inputs(node, 0);
  node.as<op::Require>();
  return {};
}

}  // namespace

std::vector<Primitive> control() {
  return {
      {Op::if_, "if", Trait::control, op::names_in<op::If>(), {"then", "else"}, infer_if},
      {Op::while_, "while", Trait::control, {}, {"condition", "body"}, infer_while},
      {Op::kernel, "kernel", Trait::control, op::names_in<op::Kernel>(), {"body"}, infer_kernel},
      define<op::Read>("read", Trait::effect, infer_read),
      define<op::Write>("write", Trait::effect, infer_write),
      {Op::all_reduce,
       "all_reduce",
       Trait::effect,
       {},
       {},
       infer_all_reduce,
       nullptr,
       all_reduce_gradient,
       linear_tangent,
       batch_alike},
      define<op::Print>("print", Trait::effect, infer_print),
      define<op::Assert>("assert", Trait::effect, infer_assert),
      define<op::Require>("require", Trait::effect, infer_require),
  };
}

}  // namespace primitives
}  // namespace ingot
