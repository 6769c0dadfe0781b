// ONNX's elementwise operators, activations, reductions and matrix products.
#include <cmath>
#include <limits>

#include "compiler/ops/creation.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/registry.h"
#include "compiler/ops/sizes.h"
#include "compiler/ops/systems.h"
#include "compiler/support/shape_error.h"
#include "frontend/onnx/call.h"
#include "frontend/onnx/quantization.h"
#include "frontend/onnx/strings.h"

namespace ingot::onnx {
namespace {

// Operators with no attributes, and the registered ones that mean the same.
// clang-format off
constexpr std::pair<const char*, const char*> kRenamed[] = {
  {"Abs", "abs"}, {"Acos", "arccos"}, {"Acosh", "arccosh"}, {"Add", "add"}, {"And", "logical_and"}, {"Asin", "arcsin"},
  {"Asinh", "arcsinh"}, {"Atan", "arctan"}, {"Atanh", "arctanh"}, {"BitwiseAnd", "bitwise_and"},
  {"BitwiseNot", "invert"}, {"BitwiseOr", "bitwise_or"}, {"BitwiseXor", "bitwise_xor"}, {"Ceil", "ceil"},
  {"Cos", "cos"}, {"Cosh", "cosh"}, {"Equal", "equal"}, {"Exp", "exp"}, {"Expm1", "expm1"}, {"Floor", "floor"},
  {"Greater", "greater"}, {"GreaterOrEqual", "greater_equal"}, {"HardSwish", "hard_swish"},
  {"Less", "less"}, {"LessOrEqual", "less_equal"}, {"Log1p", "log1p"}, {"MatMul", "matmul"},
  {"Mish", "mish"}, {"Mul", "multiply"}, {"Neg", "negative"}, {"Not", "logical_not"}, {"Or", "logical_or"},
  {"Reciprocal", "reciprocal"}, {"Relu", "relu"}, {"Round", "round"}, {"Sigmoid", "sigmoid"}, {"Sign", "sign"},
  {"Sin", "sin"}, {"Sinh", "sinh"}, {"Size", "size"}, {"Softplus", "softplus"}, {"Softsign", "softsign"},
  {"Sqrt", "sqrt"}, {"Sub", "subtract"}, {"Tan", "tan"}, {"Tanh", "tanh"}, {"Where", "where"}, {"Xor", "logical_xor"},
};
// clang-format on

Value binary(Call& call, Fn function) {
  return ops::elementwise(call.builder, function, {call.input(0), call.input(1)});
}

Value fold_inputs(Call& call, Fn function) {
  Value result = call.input(0);
  for (const Value next : call.inputs_from(1)) result = ops::elementwise(call.builder, function, {result, next});
  return result;
}

Value scaled(Builder& builder, Value x, double factor) {
  if (factor == 1) return x;
  return builder.cast(ops::multiply(builder, is_float(x.dtype()) ? x : builder.cast(x, DType::f64), factor), x.dtype());
}

Value cast_to(Call& call, DType dtype) {
  if (is_storage_type(dtype) && dtype != DType::string) return cast_to_storage(call, dtype);
  call.ignore({"saturate", "round_mode"});  // These are for float8.
  if (dtype == DType::string) return number_as_string(call.builder, call.input(0));
  return ops::cast_keeping_sizes(call.builder, call.input(0), dtype);
}

Results power(Call& call) {
  Builder& builder = call.builder;
  const Value base = call.input(0);
  const Value exponent = call.input(1);
  DType common = base.dtype();
  if (exponent.dtype() != common) {
    if (is_float(common)) {
      common = common == DType::f64 ? common : DType::f32;
    } else if (is_float(exponent.dtype())) {
      common = DType::f64;
    }
  }
  return builder.cast(
      ops::elementwise(builder, Fn::power, {builder.cast(base, common), builder.cast(exponent, common)}), base.dtype());
}

Results clip(Call& call) {
  const Value x = call.input(0);
  if (call.opset() >= 11) {
    const Value low = call.scalar_input(1);
    return ops::clip(call.builder, x, low, call.scalar_input(2));
  }
  // The attributes default to the ends of f32, so an infinity is clipped even where no bound is written.
  constexpr double kLargest = std::numeric_limits<float>::max();
  const Value low = call.builder.scalar(x.dtype(), call.real("min", -kLargest));
  return ops::clip(call.builder, x, low, call.builder.scalar(x.dtype(), call.real("max", kLargest)));
}

// IsInf and IsNaN take float8.
Value decoded_input(Call& call) { return call.builder.cast(call.input(0), decoded_dtype(call.input(0).dtype())); }

Results is_infinite(Call& call) {
  Builder& builder = call.builder;
  const Value x = decoded_input(call);
  Value result = builder.map(Fn::isinf, {x});
  if (!call.flag("detect_negative", true)) result = builder.map(Fn::logical_and, {result, ops::less(builder, 0, x)});
  if (!call.flag("detect_positive", true)) result = builder.map(Fn::logical_and, {result, ops::less(builder, x, 0)});
  return result;
}

Results shrink(Call& call) {
  Builder& builder = call.builder;
  const Value x = is_float(call.input(0).dtype()) ? call.input(0) : builder.cast(call.input(0), DType::f64);
  const double bias = call.real("bias", 0);
  const double threshold = call.real("lambd", 0.5);
  const Value above = ops::less(builder, threshold, x);
  const Value upper = ops::where(builder, above, ops::subtract(builder, x, bias), 0);
  const Value below = ops::less(builder, x, -threshold);
  return builder.cast(ops::where(builder, below, ops::add(builder, x, bias), upper), call.input(0).dtype());
}

Results gemm(Call& call) {
  Builder& builder = call.builder;
  const double alpha = call.real("alpha", 1), beta = call.real("beta", 1);
  // A product of half-precision numbers may fit their type only once it is scaled.
  const auto wide = [&](Value x) { return alpha == 1 ? x : ops::widen(builder, x); };
  const auto matrix = [&](std::size_t index, std::string_view transposed) {
    const Value x = wide(call.input(index));
    if (x.rank() != 2 && (index == 1 || call.opset() < 29)) fail("expected a matrix, not {}", to_string(x.type()));
    return call.flag(transposed) && x.rank() > 1 ? ops::swapaxes(builder, x, -1, -2) : x;
  };
  const Value left = matrix(0, "transA");
  Value result = scaled(builder, ops::matmul(builder, left, matrix(1, "transB")), alpha);
  if (const Value bias = call.optional_input(2); bias && beta != 0)
    result = ops::add(builder, result, ops::align_to(builder, scaled(builder, wide(bias), beta), result.shape()));
  return builder.cast(result, call.input(0).dtype());
}

// Before opset 13, these operators treat all the axes from `axis` on as one.
Ints softmax_axes(Call& call) {
  if (call.opset() >= 13) return {call.integer("axis", -1)};
  const int rank = call.input(0).rank();
  const Ints all = identity_permutation(rank);
  return {all.begin() + ops::normalize_axis(call.integer("axis", 1), rank), all.end()};
}

Results hardmax(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const Ints axes = ops::normalize_axes(softmax_axes(call), x.rank());
  Shape shape = x.shape();
  shape[axes[0]] = element_count(permute(shape, axes));
  shape.erase(shape.begin() + axes.front() + 1, shape.begin() + axes.back() + 1);
  Value rows = builder.reshape(x, shape);
  // An empty row has no largest element, and needs none.
  Shape filler(shape.size(), 0);
  if (shape[axes[0]].low() < 1) filler[axes[0]] = 1 - min(shape[axes[0]], 1);
  rows = ops::pad(builder, rows, Shape(shape.size(), 0), filler);
  const Value best = ops::argmax(builder, rows, axes[0], false);
  return builder.reshape(builder.cast(ops::one_hot(builder, best, shape[axes[0]], axes[0]), x.dtype()), x.shape());
}

Results top_k(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const int axis = ops::normalize_axis(call.integer("axis", -1), x.rank());
  call.ignore({"sorted"});
  const Dim k = call.opset() < 10 ? Dim(call.integer("k"))
                                  : builder.to_size(builder.reshape(call.input(1), {}), call.name(), x.shape()[axis]);
  return ops::top_k(builder, x, k, axis, call.flag("largest", true));
}

Value cumulative(Call& call, Fn function) {
  const Ints axis = call.constant_integers(call.input(1), "axis");
  if (axis.size() != 1) fail("expected one axis, not {}", to_string(axis));
  return ops::cumulative(call.builder, function, call.input(0), axis[0], call.flag("exclusive"), call.flag("reverse"));
}

Results log_cumulative_sum(Call& call) {
  Builder& builder = call.builder;
  const Value x = builder.cast(call.input(0), DType::f64);
  const int axis = ops::normalize_axis(call.integer("axis", 0), x.rank());
  Shape across = x.shape();
  across.erase(across.begin() + axis);
  const Value nothing = ops::full(builder, across, builder.scalar(DType::f64, -HUGE_VAL));
  // One shift for the whole axis would lose the early sums beside a large element that comes later.
  const Values totals =
      ops::counted_loop(builder, x.shape()[axis], {x, nothing}, [&](Value step, const Values& carried) {
        const Value pair = ops::stack(builder, {carried[1], ops::take(builder, x, step, axis)}, 0);
        const Value total = ops::logsumexp(builder, pair, {0}, false);
        return Values{ops::scatter(builder, carried[0], total, {step}, axis), total};
      });
  return builder.cast(totals[0], call.input(0).dtype());
}

// activation(gate) * value, of one shape.
Value gated(Call& call, const std::function<Value(Value)>& activation) {
  Builder& builder = call.builder;
  const Value gate = call.input(0);
  Value value = call.input(1);
  const std::string what =
      fmt::format("{} and {} must have one shape", to_string(gate.type()), to_string(value.type()));
  if (value.rank() != gate.rank()) throw ShapeError(what);
  for (int axis = 0; axis < gate.rank(); ++axis) value = ops::with_size(builder, value, axis, gate.shape()[axis], what);
  const Value opened = activation(ops::widen(builder, gate));
  return builder.cast(ops::multiply(builder, opened, ops::widen(builder, value)), gate.dtype());
}

Value gelu(Call& call, Value x) {
  return ops::gelu(call.builder, x, call.choice("approximate", {"none", "tanh"}) == "tanh");
}

Value swish(Call& call, Value x) {
  return ops::multiply(call.builder, x,
                       call.builder.map(Fn::sigmoid, {scaled(call.builder, x, call.real("alpha", 1))}));
}

using Reduction = Value (*)(Builder&, Value, const Ints&);  // Keeps the axes.

Value real_valued(Builder& builder, Value x) {
  return is_float(x.dtype()) ? ops::widen(builder, x) : builder.cast(x, DType::f64);
}

Value sum_of_squares(Builder& builder, Value x, const Ints& axes) {
  return ops::sum(builder, ops::multiply(builder, x, x), axes);
}

void add_reductions(OperatorTable& table) {
  const auto add = [&](const std::string& name, Reduction reduction) {
    table[name] = [reduction, moved = name == "ReduceSum" ? 13 : 18](Call& call) {
      const Value x = call.input(0);
      Ints axes = call.axes(moved).value_or(Ints());
      if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = identity_permutation(x.rank());
      const Value result = call.builder.cast(reduction(call.builder, x, axes), x.dtype());
      return call.flag("keepdims", true) ? result : ops::squeeze(call.builder, result, axes);
    };
  };
  add("ReduceSum", [](Builder& builder, Value x, const Ints& axes) { return ops::sum(builder, x, axes); });
  add("ReduceMean", [](Builder& builder, Value x, const Ints& axes) { return ops::mean(builder, x, axes); });
  add("ReduceMax",
      [](Builder& builder, Value x, const Ints& axes) { return ops::reduce(builder, Fn::maximum, x, axes); });
  add("ReduceMin",
      [](Builder& builder, Value x, const Ints& axes) { return ops::reduce(builder, Fn::minimum, x, axes); });
  add("ReduceProd",
      [](Builder& builder, Value x, const Ints& axes) { return ops::reduce(builder, Fn::multiply, x, axes); });
  add("ReduceL1",
      [](Builder& builder, Value x, const Ints& axes) { return ops::sum(builder, builder.map(Fn::abs, {x}), axes); });
  add("ReduceL2", [](Builder& builder, Value x, const Ints& axes) {
    return builder.map(Fn::sqrt, {sum_of_squares(builder, real_valued(builder, x), axes)});
  });
  add("ReduceSumSquare", [](Builder& builder, Value x, const Ints& axes) {
    return sum_of_squares(builder, ops::widen(builder, x), axes);
  });
  add("ReduceLogSum", [](Builder& builder, Value x, const Ints& axes) {
    return builder.map(Fn::log, {ops::sum(builder, real_valued(builder, x), axes)});
  });
  add("ReduceLogSumExp", [](Builder& builder, Value x, const Ints& axes) { return ops::logsumexp(builder, x, axes); });
  for (const auto& [name, find] : {std::pair{"ArgMax", &ops::argmax}, std::pair{"ArgMin", &ops::argmin}}) {
    table[name] = [find = find](Call& call) {
      return find(call.builder, call.input(0), call.integer("axis", 0), call.flag("keepdims", true),
                  call.flag("select_last_index"));
    };
  }
  table["CumSum"] = [](Call& call) { return cumulative(call, Fn::add); };
  table["CumProd"] = [](Call& call) { return cumulative(call, Fn::multiply); };
  table["LogCumSumExp"] = log_cumulative_sum;
  table["TopK"] = top_k;
}

void add_activations(OperatorTable& table) {
  table["Softmax"] = [](Call& call) { return ops::softmax(call.builder, call.input(0), softmax_axes(call)); };
  table["LogSoftmax"] = [](Call& call) { return ops::log_softmax(call.builder, call.input(0), softmax_axes(call)); };
  table["Hardmax"] = hardmax;
  table["Shrink"] = shrink;
  table["Gelu"] = [](Call& call) { return gelu(call, call.input(0)); };
  table["GeGLU"] = [](Call& call) { return gated(call, [&](Value x) { return gelu(call, x); }); };
  table["Elu"] = [](Call& call) { return ops::scaled_elu(call.builder, call.input(0), call.real("alpha", 1), 1); };
  table["Selu"] = [](Call& call) {
    return ops::scaled_elu(call.builder, call.input(0), call.real("alpha", 1.67326319217681884765625),
                           call.real("gamma", 1.05070102214813232421875));
  };
  table["Celu"] = [](Call& call) {
    const double alpha = call.real("alpha", 1);
    Builder& builder = call.builder;
    const Value x = call.input(0);
    if (alpha > 0) return ops::scaled_elu(builder, scaled(builder, x, 1 / alpha), 1, alpha);
    if (!(alpha < 0)) call.refuse("an alpha of 0");
    const Value bent = scaled(builder, builder.map(Fn::expm1, {scaled(builder, x, 1 / alpha)}), alpha);
    return ops::where(builder, ops::less(builder, x, 0), bent, x);
  };
  table["HardSigmoid"] = [](Call& call) {
    return ops::hard_sigmoid(call.builder, call.input(0), call.real("alpha", 0.2), call.real("beta", 0.5));
  };
  table["LeakyRelu"] = [](Call& call) {
    return apply_operator(call.builder, "leaky_relu", {call.input(0)}, {{"alpha", call.real("alpha", 0.01)}});
  };
  table["PRelu"] = [](Call& call) {
    if (call.opset() < 7) call.refuse("the broadcasting of opsets before 7", "export with a newer opset");
    return ops::leaky_relu(call.builder, call.input(0),
                           ops::align_to(call.builder, call.input(1), call.input(0).shape()));
  };
  table["ThresholdedRelu"] = [](Call& call) {
    return ops::where(call.builder, ops::less(call.builder, call.real("alpha", 1), call.input(0)), call.input(0), 0);
  };
  table["Swish"] = [](Call& call) { return swish(call, call.input(0)); };
  table["SwiGLU"] = [](Call& call) { return gated(call, [&](Value x) { return swish(call, x); }); };
}

}  // namespace

void add_math_operators(OperatorTable& table) {
  for (const auto& [name, registered] : kRenamed) {
    table[name] = [registered = registered](Call& call) {
      return apply_operator(call.builder, registered, call.inputs_from(0));
    };
  }
  table["Div"] = [](Call& call) {
    return binary(call, is_float(call.input(0).dtype()) ? Fn::divide : Fn::truncate_divide);
  };
  table["Mod"] = [](Call& call) { return binary(call, call.flag("fmod") ? Fn::fmod : Fn::remainder); };
  table["BitShift"] = [](Call& call) {
    return binary(call, call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? Fn::left_shift : Fn::right_shift);
  };
  table["Max"] = [](Call& call) { return fold_inputs(call, Fn::maximum); };
  table["Min"] = [](Call& call) { return fold_inputs(call, Fn::minimum); };
  table["Sum"] = [](Call& call) { return fold_inputs(call, Fn::add); };
  table["Mean"] = [](Call& call) {
    Builder& builder = call.builder;
    const Values inputs = call.inputs_from(0);
    Value total = ops::widen(builder, call.input(0));
    for (const Value next : std::span(inputs).subspan(1)) total = ops::add(builder, total, ops::widen(builder, next));
    return builder.cast(ops::divide(builder, total, static_cast<double>(inputs.size())), inputs[0].dtype());
  };
  table["Erf"] = [](Call& call) {
    return call.builder.cast(call.builder.map(Fn::erf, {real_valued(call.builder, call.input(0))}),
                             call.input(0).dtype());
  };
  // Not in ONNX, but tf2onnx writes it for Keras's GELU.
  table["Erfc"] = [](Call& call) { return ops::complementary_erf(call.builder, call.input(0)); };
  table["Log"] = [](Call& call) { return ops::logarithm(call.builder, call.input(0)); };
  table["Pow"] = power;
  table["Clip"] = clip;
  table["IsInf"] = is_infinite;
  table["IsNaN"] = [](Call& call) { return call.builder.map(Fn::isnan, {decoded_input(call)}); };
  table["Cast"] = [](Call& call) { return cast_to(call, call.dtype("to")); };
  table["CastLike"] = [](Call& call) { return cast_to(call, call.input(1).dtype()); };
  table["Gemm"] = gemm;
  table["com.microsoft.Inverse"] = [](Call& call) { return ops::inverse(call.builder, call.input(0)); };
  table["Det"] = [](Call& call) { return ops::determinant(call.builder, call.input(0)); };
  table["Einsum"] = [](Call& call) { return ops::einsum(call.builder, call.text("equation"), call.inputs_from(0)); };
  add_reductions(table);
  add_activations(table);
  add_quantization_operators(table);
}

}  // namespace ingot::onnx
