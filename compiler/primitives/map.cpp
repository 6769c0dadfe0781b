// The map primitive. Its functions are in scalar.cpp.
#include "compiler/primitives/family.h"
#include "compiler/primitives/scalar.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

Shape joined_shape(const Node& node) {
  Value widest = node.inputs.front();
  Shape shape = widest.shape();
  for (const Value input : node.inputs) {
    if (shape.empty()) shape = (widest = input).shape();
    bool fits = input.rank() == 0 || input.rank() == std::ssize(shape);
    for (int axis = 0; fits && axis < input.rank(); ++axis) {
      if (shape[axis] == 1) shape[axis] = input.shape()[axis];
      fits = input.shape()[axis] == 1 || input.shape()[axis] == shape[axis];
    }
    if (!fits)
      fail_on_shape("{} cannot broadcast {} with {}", operator_name(node), to_string(widest.type()),
                    to_string(input.type()));
  }
  return shape;
}

Type infer_bitcast(const Type& from, DType dtype) {
  if (bits_of(from.dtype) != bits_of(dtype)) {
    throw Error(fmt::format("cannot bitcast {} to {}: their elements have {} and {} bits", to_string(from),
                            name_of(dtype), bits_of(from.dtype), bits_of(dtype)),
                "use cast to convert the values");
  }
  return {dtype, from.shape};
}

Types infer_map(const Node& node) {
  const ScalarFunction& function = scalar_function(node.function());
  expect_inputs(node, function.arity);
  if (function.id == Fn::cast || function.id == Fn::bitcast) {
    for (const DType dtype : {node.inputs[0].dtype(), node.as<op::Cast>().dtype}) {
      if (dtype == DType::string) expect_computable(node, dtype);
    }
  }
  if (function.id == Fn::cast) return {{node.as<op::Cast>().dtype, node.inputs[0].shape()}};
  if (function.id == Fn::bitcast) return {infer_bitcast(node.inputs[0].type(), node.as<op::Cast>().dtype)};
  if (node.attributes.entries().contains("dtype")) fail("{} has no attribute 'dtype'", function.name);
  const Value last = node.inputs.back();
  if (function.arity > 1) expect_same_dtype(node, node.inputs[function.arity - 2], last);
  if (function.id == Fn::where && node.inputs[0].dtype() != DType::boolean) {
    fail("where needs a bool condition, but has {}", to_string(node.inputs[0].type()));
  }
  if (!function.accepts(last.dtype())) {
    expect_computable(node, last.dtype());
    throw Error(fmt::format("{} does not take {}", function.name, to_string(last.type())),
                function.id == Fn::divide ? "use // for integers, or cast to f32 first" : "cast it first");
  }
  return {{function.gives_bool ? DType::boolean : last.dtype(), joined_shape(node)}};
}

Array evaluate_map(const Node& node, Arrays inputs, const Sizes& sizes) {
  const ScalarFunction& function = scalar_function(node.function());
  if (function.id == Fn::cast) return converted(inputs[0], node.output().dtype());
  if (function.id == Fn::bitcast)
    return Array::view(node.output().dtype(), inputs[0].shape(), inputs[0].data(), std::make_shared<Array>(inputs[0]));
  Array result(node.output().dtype(), output_shape(node, sizes));
  Walk first = stretched_walk(result.shape(), inputs.front().shape());
  Walk last = stretched_walk(result.shape(), inputs.back().shape());
  if (function.id != Fn::where) {
    for (std::int64_t i = 0; i < result.size(); ++i)
      apply(function, inputs.front(), first.next(), inputs.back(), last.next(), result, i);
    return result;
  }
  Walk middle = stretched_walk(result.shape(), inputs[1].shape());
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const bool condition = inputs[0].integer(first.next()) != 0;
    const std::int64_t if_true = middle.next(), if_false = last.next();
    copy_element(inputs[condition ? 1 : 2], condition ? if_true : if_false, result, i);
  }
  return result;
}

Dim map_flops(const Node& node) { return element_count(node.output().shape()); }

void map_gradient(Backward& back) {
  const Node& node = back.node;
  const ScalarFunction& function = scalar_function(node.function());
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!back.wants(i)) continue;
    Value share;
    if (function.id == Fn::cast) {
      share = back.builder.cast(back.cotangent, node.inputs[0].dtype());
    } else if (function.id == Fn::where) {
      share = i == 1 ? choose(back(node.inputs[0]), back(back.cotangent), 0)
                     : choose(back(node.inputs[0]), 0, back(back.cotangent));
    } else if (const Derivative derivative = i == 0 ? function.by_a : function.by_b) {
      share =
          derivative(back(node.inputs.front()), back(node.inputs.back()), back(node.output()), back(back.cotangent));
    }
    if (share) back.give(i, backward::summed_to(back.builder, share, node.inputs[i].shape()));
  }
}

Value map_tangent(const Forward& forward) {
  Builder& builder = forward.builder;
  const Node& node = forward.node;
  const ScalarFunction& function = scalar_function(node.function());
  const Values& tangents = forward.tangents;
  if (function.id == Fn::cast) return builder.cast(tangents[0], node.output().dtype());
  Value total;
  if (function.id == Fn::where) {
    const auto side = [&](std::size_t i) { return tangents[i] ? forward(tangents[i]) : Formula(0); };
    total = choose(forward(node.inputs[0]), side(1), side(2));
  }
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    const Derivative derivative = i == 0 ? function.by_a : function.by_b;
    if (!tangents[i] || derivative == nullptr) continue;
    const Value term = derivative(forward(node.inputs.front()), forward(node.inputs.back()), forward(node.output()),
                                  forward(tangents[i]));
    total = total ? builder.map(Fn::add, {total, term}) : term;
  }
  if (!total) return total;
  if (total.rank() == 0) total = backward::reshaped(builder, total, Shape(node.output().rank(), 1));
  return backward::stretched(builder, total, node.output().shape());
}

Value map_batch(const Batch& batch) {
  Values inputs = batch.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].rank() == 0) continue;
    Shape shape = batch.node.inputs[i].shape();
    shape.resize(batch.node.output().rank(), 1);
    inputs[i] = backward::reshaped(batch.builder, inputs[i], with_first(batch.has_rows(i) ? batch.count : 1, shape));
  }
  return batch.builder.add(Op::map, inputs, batch.node.attributes);
}

}  // namespace

std::vector<Primitive> maps() {
  return {define<op::Map>("map", Trait::elementwise, infer_map, evaluate_map, map_gradient, map_tangent, map_batch,
                          map_flops)};
}

}  // namespace ingot::primitives
