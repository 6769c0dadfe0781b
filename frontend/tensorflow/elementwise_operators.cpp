// Operators on each element, and their gradients.
#include "compiler/ops/complex.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/registry.h"
#include "compiler/ops/sizes.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

using ops::add, ops::divide, ops::equal, ops::less, ops::multiply, ops::subtract, ops::where;
using Binary = std::function<Value(Builder&, Value, Value)>;

constexpr double kSeluAlpha = 1.6732632423543772, kSeluScale = 1.0507009873554805;

Value applied(Builder& builder, Fn function, Value x) { return ops::elementwise(builder, function, {x}); }

Value quotient(Builder& builder, Value a, Value b) {
  return ops::elementwise(builder, is_float(a.dtype()) ? Fn::divide : Fn::truncate_divide, {a, b});
}

Value rounded_quotient(Builder& builder, Value a, Value b, Fn of_reals, Fn of_integers) {
  return is_float(a.dtype()) ? applied(builder, of_reals, divide(builder, a, b))
                             : ops::elementwise(builder, of_integers, {a, b});
}

Item complex_product(Builder& builder, const Item& a, const Item& b) {
  return {subtract(builder, multiply(builder, a.tensor, b.tensor), multiply(builder, a.imaginary, b.imaginary)),
          add(builder, multiply(builder, a.tensor, b.imaginary), multiply(builder, a.imaginary, b.tensor))};
}

Item product_or_quotient(Call& call) {
  Builder& builder = call.builder;
  const Value a = call.tensor(0), b = call.tensor(1);
  const bool divides = call.node.op != "Mul";
  if (!call.item(0).imaginary || !call.item(1).imaginary)
    return divides ? quotient(builder, a, b) : multiply(builder, a, b);
  if (!divides) return complex_product(builder, call.item(0), call.item(1));
  const Value length = ops::modulus(builder, as_pairs(builder, call.item(1)));
  const Item unit = {divide(builder, b, length),
                     divide(builder, applied(builder, Fn::negative, call.item(1).imaginary), length)};
  const Item turned = complex_product(builder, call.item(0), unit);
  return {divide(builder, turned.tensor, length), divide(builder, turned.imaginary, length)};
}

Item exponential(Call& call) {
  Builder& builder = call.builder;
  const Value length = applied(builder, Fn::exp, call.tensor(0)), angle = call.item(0).imaginary;
  if (!angle) return length;
  return {multiply(builder, length, applied(builder, Fn::cos, angle)),
          multiply(builder, length, applied(builder, Fn::sin, angle))};
}

Item cast_elements(Call& call) {
  Builder& builder = call.builder;
  const auto [dtype, is_complex] = element_type(call.integer("DstT"));
  const Value real = ops::cast_keeping_sizes(builder, call.tensor(0), dtype), imaginary = call.item(0).imaginary;
  if (!is_complex) return real;
  return {real, imaginary ? builder.cast(imaginary, dtype) : ops::zeros(builder, real.shape(), dtype)};
}

// The gradient of a loop adds lists that are zeros but for one element. That is a scatter, which need not copy the
// list.
Value add_sparsely(Builder& builder, Value a, Value b) {
  for (const auto& [dense, sparse] : {std::pair(a, b), std::pair(b, a)}) {
    const Node* put = sparse.node_if(Op::scatter);
    if (put == nullptr || put->inputs.size() != 3 || put->inputs[2].rank() != 0 || dense.type() != sparse.type())
      continue;
    Value base = put->inputs[0];
    while (base.node_if(Op::broadcast) != nullptr || base.node_if(Op::reshape) != nullptr)
      base = base.node()->inputs[0];
    if (base.constant() != nullptr && base.constant()->size() == 1 && base.constant()->real(0) == 0)
      return ops::scatter(builder, dense, put->inputs[1], {put->inputs[2]}, put->axis(), Fn::add);
  }
  return add(builder, a, b);
}

Item sum_of_inputs(Call& call) {
  Item total = call.item(0);
  if (total.kind == Item::Kind::reference) total = call.tensor(0);
  for (int input = 1; input < call.count(); ++input) {
    const Item& other = call.item(input);
    if (total.kind == Item::Kind::tensor) {
      total.tensor = add(call.builder, total.tensor, call.tensor(input));
    } else if (!total.tensor) {
      total = other;
    } else if (other.tensor) {
      total.tensor = add_sparsely(call.builder, total.tensor, other.tensor);
      total.sizes.reset();
    }
  }
  return total;
}

// In the older form, a vector chooses among rows.
Value select_elements(Call& call) {
  Value condition = call.tensor(0);
  const Value chosen = call.tensor(1);
  while (call.node.op == "Select" && condition.rank() > 0 && condition.rank() < chosen.rank())
    condition = ops::expand_dims(call.builder, condition, {-1});
  return where(call.builder, condition, chosen, call.tensor(2));
}

// The range is moved so that it has zero on a step.
Value fake_quantize(Call& call) {
  Builder& builder = call.builder;
  const bool is_fixed = call.count() == 1;
  const Value low = is_fixed ? builder.scalar(DType::f32, call.real("min", -6)) : call.tensor(1);
  const Value high = is_fixed ? builder.scalar(DType::f32, call.real("max", 6)) : call.tensor(2);
  const std::int64_t bits = call.integer("num_bits", 8);
  if (bits < 2 || bits > 16) fail("it cannot have {} bits", bits);
  const double first = call.flag("narrow_range") ? 1 : 0, last = (1 << bits) - 1;
  const Value range = subtract(builder, high, low), step = divide(builder, range, last - first);
  const Value wanted = subtract(builder, first, divide(builder, low, step));
  const Value zero = ops::round_away(builder, ops::minimum(builder, ops::maximum(builder, wanted, first), last));
  const Value least = multiply(builder, subtract(builder, first, zero), step);
  const Value inside =
      ops::clip(builder, call.tensor(0), least, multiply(builder, subtract(builder, last, zero), step));
  const Value steps = multiply(builder, subtract(builder, inside, least), divide(builder, last - first, range));
  const Value rounded =
      add(builder, multiply(builder, applied(builder, Fn::floor, add(builder, steps, 0.5)), step), least);
  return is_fixed ? rounded : where(builder, equal(builder, range, 0), 0, rounded);
}

void add_scalar_functions(OperatorTable& table) {
  // clang-format off
  const std::pair<const char*, const char*> rows[] = {
      {"Abs", "abs"}, {"Acos", "arccos"}, {"Acosh", "arccosh"}, {"Asin", "arcsin"}, {"Asinh", "arcsinh"},
      {"Atan", "arctan"}, {"Atan2", "arctan2"}, {"Atanh", "arctanh"}, {"BitwiseAnd", "bitwise_and"},
      {"BitwiseOr", "bitwise_or"}, {"BitwiseXor", "bitwise_xor"}, {"Ceil", "ceil"}, {"Cos", "cos"}, {"Cosh", "cosh"},
      {"Elu", "elu"}, {"Equal", "equal"}, {"Erf", "erf"}, {"Expm1", "expm1"}, {"Floor", "floor"},
      {"FloorMod", "remainder"}, {"Greater", "greater"}, {"GreaterEqual", "greater_equal"}, {"Invert", "invert"},
      {"IsFinite", "isfinite"}, {"IsInf", "isinf"}, {"IsNan", "isnan"}, {"LeftShift", "left_shift"}, {"Less", "less"},
      {"LessEqual", "less_equal"}, {"Log", "log"}, {"Log1p", "log1p"}, {"LogicalAnd", "logical_and"},
      {"LogicalNot", "logical_not"}, {"LogicalOr", "logical_or"}, {"Maximum", "maximum"}, {"Minimum", "minimum"},
      {"Mod TruncateMod", "fmod"}, {"NotEqual", "not_equal"}, {"Pow", "power"}, {"Inv Reciprocal", "reciprocal"},
      {"Relu", "relu"}, {"RightShift", "right_shift"}, {"Rint Round", "round"}, {"Rsqrt", "rsqrt"}, {"Selu", "selu"},
      {"Sigmoid", "sigmoid"}, {"Sign", "sign"}, {"Sin", "sin"}, {"Sinh", "sinh"}, {"Softplus", "softplus"},
      {"Softsign", "softsign"}, {"Sqrt", "sqrt"}, {"Square", "square"}, {"Tan", "tan"}, {"Tanh", "tanh"},
      {"ClipByValue", "clip"}};
  // clang-format on
  const auto as = [](const char* own) {
    return [own](Call& call) { return apply_operator(call.builder, own, call.tensors(0, call.count())); };
  };
  for (const auto& [names, own] : rows) table.add(names, as(own));
  table.add("Add AddV2", as("add"), kByParts);
  table.add("Sub", as("subtract"), kByParts);
  table.add("Neg", as("negative"), kByParts);
}

void add_binary(OperatorTable& table, std::string_view names, const Binary& build) {
  table.add(names, [build](Call& call) { return build(call.builder, call.tensor(0), call.tensor(1)); });
}

void add_formulas(OperatorTable& table) {
  add_binary(table, "FloorDiv",
             [](Builder& b, Value x, Value y) { return rounded_quotient(b, x, y, Fn::floor, Fn::floor_divide); });
  add_binary(table, "TruncateDiv",
             [](Builder& b, Value x, Value y) { return rounded_quotient(b, x, y, Fn::trunc, Fn::truncate_divide); });
  add_binary(table, "DivNoNan",
             [](Builder& b, Value x, Value y) { return where(b, equal(b, y, 0), 0, divide(b, x, y)); });
  add_binary(table, "MulNoNan",
             [](Builder& b, Value x, Value y) { return where(b, equal(b, y, 0), 0, multiply(b, x, y)); });
  add_binary(table, "Xdivy", [](Builder& b, Value x, Value y) { return where(b, equal(b, x, 0), 0, divide(b, x, y)); });
  add_binary(table, "Xlogy", [](Builder& b, Value x, Value y) {
    return where(b, equal(b, x, 0), 0, multiply(b, x, applied(b, Fn::log, y)));
  });
  add_binary(table, "Xlog1py", [](Builder& b, Value x, Value y) {
    return where(b, equal(b, x, 0), 0, multiply(b, x, applied(b, Fn::log1p, y)));
  });
  add_binary(table, "SquaredDifference", [](Builder& b, Value x, Value y) {
    const Value difference = subtract(b, x, y);
    return multiply(b, difference, difference);
  });
  table.add("Erfc", [](Call& call) { return ops::complementary_erf(call.builder, call.tensor(0)); });
  table.add("Relu6",
            [](Call& call) { return ops::minimum(call.builder, ops::maximum(call.builder, call.tensor(0), 0), 6); });
  table.add("LeakyRelu", [](Call& call) {
    const Value x = call.tensor(0);
    return ops::leaky_relu(call.builder, x, call.builder.scalar(x.dtype(), call.real("alpha", 0.2F)));
  });
  table.add("ApproximateEqual", [](Call& call) {
    const Value distance = applied(call.builder, Fn::abs, subtract(call.builder, call.tensor(0), call.tensor(1)));
    return less(call.builder, distance, call.real("tolerance", 1e-5F));
  });
}

// The first five take the function's result y and then its gradient g. The others take g first.
void add_gradients(OperatorTable& table) {
  add_binary(table, "SigmoidGrad",
             [](Builder& b, Value y, Value g) { return multiply(b, multiply(b, g, y), subtract(b, 1, y)); });
  add_binary(table, "TanhGrad",
             [](Builder& b, Value y, Value g) { return multiply(b, g, subtract(b, 1, multiply(b, y, y))); });
  add_binary(table, "SqrtGrad", [](Builder& b, Value y, Value g) { return divide(b, multiply(b, g, 0.5), y); });
  add_binary(table, "RsqrtGrad", [](Builder& b, Value y, Value g) {
    return multiply(b, multiply(b, multiply(b, g, -0.5), y), multiply(b, y, y));
  });
  add_binary(table, "ReciprocalGrad InvGrad",
             [](Builder& b, Value y, Value g) { return multiply(b, applied(b, Fn::negative, g), multiply(b, y, y)); });
  add_binary(table, "ReluGrad", [](Builder& b, Value g, Value x) { return where(b, less(b, 0, x), g, 0); });
  add_binary(table, "Relu6Grad",
             [](Builder& b, Value g, Value x) { return where(b, less(b, 0, x), where(b, less(b, x, 6), g, 0), 0); });
  add_binary(table, "EluGrad",
             [](Builder& b, Value g, Value y) { return where(b, less(b, y, 0), multiply(b, g, add(b, y, 1)), g); });
  add_binary(table, "SeluGrad", [](Builder& b, Value g, Value y) {
    return multiply(b, g, where(b, less(b, y, 0), add(b, y, kSeluAlpha * kSeluScale), kSeluScale));
  });
  add_binary(table, "SoftplusGrad",
             [](Builder& b, Value g, Value x) { return multiply(b, g, applied(b, Fn::sigmoid, x)); });
  add_binary(table, "SoftsignGrad", [](Builder& b, Value g, Value x) {
    const Value below = add(b, applied(b, Fn::abs, x), 1);
    return divide(b, g, multiply(b, below, below));
  });
  table.add("LeakyReluGrad", [](Call& call) {
    Builder& b = call.builder;
    return where(b, less(b, 0, call.tensor(1)), call.tensor(0), multiply(b, call.tensor(0), call.real("alpha", 0.2F)));
  });
}

}  // namespace

void add_elementwise_operators(OperatorTable& table) {
  add_scalar_functions(table);
  add_formulas(table);
  add_gradients(table);
  table.add("Mul Div RealDiv", product_or_quotient, kComplex);
  table.add("Exp", exponential, kComplex);
  table.add("Cast", cast_elements, kComplex);
  table.add("Bitcast", [](Call& call) { return ops::bitcast(call.builder, call.tensor(0), call.dtype("type")); });
  table.add("AddN", sum_of_inputs);
  table.add("Select SelectV2", select_elements, kByParts);
  table.add("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", fake_quantize);
}

}  // namespace ingot::tensorflow
