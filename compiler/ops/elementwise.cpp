#include "compiler/ops/elementwise.h"

#include <cmath>

#include <numbers>

#include "compiler/ops/complex.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/strings.h"
#include "compiler/ops/table.h"
#include "compiler/primitives/scalar.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// Whether `part` is min(whole, limit), as when a table of positions is cut to a sequence's length. Then neither can be
// 1 without the other, so the two broadcast only by being equal.
bool is_clipped(const Dim& part, const Dim& whole) {
  const Atom* atom = part.as_atom();
  if (!atom || atom->kind != Atom::Kind::min) return false;
  const auto& operands = atom->operands;
  return (operands[0] == whole && operands[1].low() > 1) || (operands[1] == whole && operands[0].low() > 1);
}

std::optional<Dim> broadcast_axis(const Dim& left, const Dim& right) {
  if (left == right || right == 1) return left;
  if (left == 1) return right;
  const bool left_fixed = provably_different(left, 1);
  const bool right_fixed = provably_different(right, 1);
  if (left_fixed && right_fixed && provably_different(left, right)) return std::nullopt;
  if (right.is_constant() || is_clipped(left, right)) return right;
  if (left_fixed || is_clipped(right, left)) return left;
  return right_fixed ? right : broadcast_size(left, right);
}

}  // namespace

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    const Shape before = result;
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& size = result[result.size() - shape.size() + axis];
      const auto joined = broadcast_axis(size, shape[axis]);
      if (!joined)
        fail_on_shape("cannot broadcast {} with {}: {} and {} differ", to_string(before), to_string(shape),
                      to_string(size), to_string(shape[axis]));
      size = *joined;
    }
  }
  return result;
}

Value align_to(Builder& builder, Value x, const Shape& shape) {
  if (x.rank() > std::ssize(shape))
    fail_on_shape("cannot broadcast {} to {}, which has fewer axes", to_string(x.type()), to_string(shape));
  x = with_rank(builder, x, static_cast<int>(shape.size()));
  Shape aligned = shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] == 1) aligned[axis] = 1;
    if (is_clipped(x.shape()[axis], shape[axis])) x = with_size(builder, x, axis, shape[axis], "cannot broadcast");
  }
  return builder.broadcast(x, aligned);
}

Value broadcast_to(Builder& builder, Value x, const Shape& shape) {
  if (x.rank() > std::ssize(shape))
    fail_on_shape("cannot broadcast {} to {}, which has fewer axes", to_string(x.type()), to_string(shape));
  return builder.broadcast(with_rank(builder, x, static_cast<int>(shape.size())), shape);
}

Values broadcast_arrays(Builder& builder, const Values& values) {
  const auto shapes = mapped(values, &Value::shape);
  const Shape shape = broadcast_shapes(shapes);
  return mapped(values, [&](Value value) { return broadcast_to(builder, value, shape); });
}

Value elementwise(Builder& builder, Fn function, const std::vector<Operand>& operands) {
  DType dtype = DType::f32;
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].tensor) continue;
    shapes.push_back(operands[i].tensor.shape());
    if (i > 0 || function != Fn::where) dtype = operands[i].tensor.dtype();
  }
  if (dtype == DType::string && shapes.size() == 2 && operands.size() == 2)
    return combine_strings(builder, function, operands[0].tensor, operands[1].tensor);
  const Shape shape = broadcast_shapes(shapes);
  Values inputs;
  for (const Operand& operand : operands) {
    const Value x = operand.tensor ? operand.tensor : builder.scalar(dtype, operand.number);
    inputs.push_back(x.rank() == 0 ? x : align_to(builder, x, shape));
  }
  return builder.map(function, std::move(inputs));
}

Value add(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::add, {a, b}); }
Value subtract(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::subtract, {a, b}); }
Value multiply(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::multiply, {a, b}); }
Value divide(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::divide, {a, b}); }
Value maximum(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::maximum, {a, b}); }
Value minimum(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::minimum, {a, b}); }
Value less(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::less, {a, b}); }
Value equal(Builder& builder, Operand a, Operand b) { return elementwise(builder, Fn::equal, {a, b}); }
Value where(Builder& builder, Value condition, Operand a, Operand b) {
  return elementwise(builder, Fn::where, {condition, a, b});
}

Value clip(Builder& builder, Value x, Value low, Value high) {
  if (low) x = maximum(builder, x, low);
  return high ? minimum(builder, x, high) : x;
}

Value widen(Builder& builder, Value x) { return is_half(x.dtype()) ? builder.cast(x, DType::f32) : x; }

Value round_away(Builder& builder, Value x) {
  // A whole half would carry the number just below a half upwards.
  const double nearly_half = x.dtype() == DType::f64 ? std::nextafter(0.5, 0.0) : std::nextafter(0.5F, 0.0F);
  const Value step = where(builder, less(builder, x, 0.0), builder.scalar(x.dtype(), -nearly_half), nearly_half);
  return builder.map(Fn::trunc, {add(builder, x, step)});
}

Value complementary_erf(Builder& builder, Value x) {
  return builder.cast(subtract(builder, 1, builder.map(Fn::erf, {widen(builder, x)})), x.dtype());
}

}  // namespace ingot::ops

namespace ingot::table {

void add_elementwise_operators(Table& table) {
  const std::size_t first = table.operators.size();
  for (const ScalarFunction& function : scalar_functions()) {
    if (function.id == Fn::cast || function.id == Fn::bitcast) continue;
    std::vector<Parameter> parameters = {input("a"), input("b"), input("c")};
    parameters.resize(function.arity);
    if (function.id == Fn::where) parameters[0].literal = Literal::boolean;
    table.add_many(function.name, function.summary, std::move(parameters),
                   [id = function.id](Builder& builder, Inputs in, Settings) {
                     if (id == Fn::abs && ops::is_complex(in[0])) return Values{ops::modulus(builder, in[0])};
                     return Values{ops::elementwise(builder, id, {in.begin(), in.end()})};
                   });
  }
  table.add("cast", scalar_function(Fn::cast).summary, {input("x", Literal::own), required("dtype", Kind::dtype)},
            [](Builder& builder, Inputs in, Settings at) {
              if (in[0].dtype() == DType::string || at.dtype("dtype") == DType::string)
                return builder.cast(in[0], at.dtype("dtype"));
              return builder.add(op::Cast{Fn::cast, at.dtype("dtype")}, in);
            });
  table.add("bitcast", scalar_function(Fn::bitcast).summary, {input("x", Literal::own), required("dtype", Kind::dtype)},
            [](Builder& builder, Inputs in, Settings at) {
              return builder.add(op::Cast{Fn::bitcast, at.dtype("dtype")}, in);
            });
  table.add("broadcast_to", "Stretches axes of size 1, and adds leading ones, to reach a shape",
            {input("x"), required("shape", Kind::sizes)}, [](Builder& builder, Inputs in, Settings at) {
              const Shape shape = at.dims("shape");
              return shape == in[0].shape() ? builder.add(Op::broadcast, in, at)
                                            : ops::broadcast_to(builder, in[0], shape);
            });
  table.add("clip", "Limits each element to a range", {input("x"), optional_input("min"), optional_input("max")},
            [](Builder& builder, Inputs in, Settings) { return ops::clip(builder, in[0], in[1], in[2]); });
  table.add("square", "x * x", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return ops::multiply(builder, in[0], in[0]); });
  table.add("reciprocal", "1 / x", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return ops::divide(builder, 1, in[0]); });
  table.add("rsqrt", "1 / sqrt(x)", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return ops::divide(builder, 1, builder.map(Fn::sqrt, in)); });
  table.add("log2", "The logarithm to base 2", {input("x")}, [](Builder& builder, Inputs in, Settings) {
    return ops::divide(builder, builder.map(Fn::log, in), std::numbers::ln2);
  });
  table.add("log10", "The logarithm to base 10", {input("x")}, [](Builder& builder, Inputs in, Settings) {
    return ops::divide(builder, builder.map(Fn::log, in), std::numbers::ln10);
  });
  table.add("exp2", "2 to the power x", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return ops::elementwise(builder, Fn::power, {2, in[0]}); });
  for (Operator& op : std::span(table.operators).subspan(first)) {
    if (op.name == "abs" || op.name.ends_with("cast") || op.name == "broadcast_to") continue;
    op.build = [name = op.name, build = op.build](Builder& builder, Inputs in, Settings at) {
      ops::require_meaning_for_parts(name, in);
      return build(builder, in, at);
    };
  }
  table.add(
      "isfinite", "Whether x is neither infinite nor NaN", {input("x")}, [](Builder& builder, Inputs in, Settings) {
        return builder.map(Fn::logical_not,
                           {builder.map(Fn::logical_or, {builder.map(Fn::isnan, in), builder.map(Fn::isinf, in)})});
      });
}

}  // namespace ingot::table
