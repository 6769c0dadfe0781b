// Tensors made from sizes and numbers, at random or not.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/random.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/signal.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {
namespace {

Shape shape_to_make(Call& call) {
  call.ignore({"stride"});
  const Shape like = call.has("self") ? call.tensor("self").shape() : Shape();
  return call.has("size") ? call.sizes("size") : like;
}

Value filled(Call& call, Key value) {
  const Shape shape = shape_to_make(call);
  return ops::full(call.builder, shape, call.operand(value, call.dtype()));
}

Value uniform_number(Call& call, double number) {
  const Shape shape = shape_to_make(call);
  return ops::full(call.builder, shape, call.operand("value", call.dtype(), number));
}

// In f64 if any bound is a real, as PyTorch counts the elements so.
Value arange(Call& call) {
  Builder& builder = call.builder;
  const auto is_real = [&](Key key) { return call.has(key) && is_float(call.number(key).dtype()); };
  const bool has_real = is_real("start") || is_real("end") || is_real("step");
  const DType dtype = has_real ? DType::f64 : DType::i64;
  const Value start = call.operand("start", dtype, 0), end = call.operand("end", dtype),
              step = call.operand("step", dtype, 1);
  Value result;
  call.frame.reading.with_bound({start, end, step},
                                [&] { result = ops::arange(builder, start, end, step, call.node_name()); });
  if (!has_real || is_float(call.dtype())) return result;
  const Value offsets =
      ops::multiply(builder, ops::positions(builder, result.shape()[0]), builder.cast(step, DType::i64));
  return ops::add(builder, offsets, builder.cast(start, DType::i64));
}

// Each half counts from its own end, which decides how integers are rounded.
Value linspace(Call& call) {
  Builder& builder = call.builder;
  const auto bound = [&](Key key) { return builder.cast(call.operand(key, call.wide_dtype()), DType::f64); };
  const Value start = bound("start"), end = bound("end");
  const Dim count = call.size("steps");
  const Value last = ops::size_as(builder, max(count - 1, 1), DType::f64),
              position = ops::positions(builder, count, 0, 1, DType::f64);
  const Value step = ops::divide(builder, ops::subtract(builder, end, start), last);
  const Value forward = ops::add(builder, start, ops::multiply(builder, step, position));
  const Value backward =
      ops::subtract(builder, end, ops::multiply(builder, step, ops::subtract(builder, last, position)));
  return ops::where(builder,
                    ops::less(builder, position, ops::size_as(builder, max(floor_divide(count, 2), 1), DType::f64)),
                    forward, backward);
}

Value random_reals(Call& call, bool is_normal) {
  Builder& builder = call.builder;
  const DType dtype = call.wide_dtype();
  const Value first = call.operand(is_normal ? "mean" : "from", dtype, 0),
              second = call.operand(is_normal ? "std" : "to", dtype, 1);
  const Shape shape = ops::broadcast_shapes({shape_to_make(call), first.shape(), second.shape()});
  return (is_normal ? ops::normal : ops::uniform)(builder, first, second, shape, {});
}

Value random_integers(Call& call) {
  const Value low = call.operand("low", DType::f64, 0), high = call.operand("high", DType::f64);
  return call.builder.map(Fn::floor, {ops::uniform(call.builder, low, high, shape_to_make(call), {})});
}

// In place, it ignores its own elements.
Value coin_flips(Call& call) {
  const Shape shape = call.self().shape();
  const Value chance =
      call.has("p") || call.is_in_place() ? call.operand("p", DType::f32, 0.5) : call.operand(0, DType::f32);
  return ops::bernoulli(call.builder, ops::broadcast_to(call.builder, chance, shape), {});
}

Value window(Call& call, const std::vector<double>& coefficients) {
  const Dim size = call.size("window_length");
  const bool periodic = call.flag("periodic", true);
  return size == 1 ? ops::full(call.builder, {1}, call.builder.scalar(call.dtype(), 1))
                   : ops::cosine_window(call.builder, size, coefficients, periodic, call.dtype());
}

}  // namespace

void add_creation_operators(OperatorTable& table) {
  const auto add = [&](std::string_view names, const std::function<Results(Call&)>& build) {
    table.add(names, build, Sharing::never, Complex::by_parts);
  };
  add("zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided empty_permuted",
      [](Call& call) { return uniform_number(call, 0); });
  table.add("ones ones_like new_ones", [](Call& call) { return uniform_number(call, 1); });
  add("full full_like new_full", [](Call& call) { return filled(call, "fill_value"); });
  add("fill", [](Call& call) { return filled(call, "value"); });
  add("scalar_tensor", [](Call& call) { return call.operand(0, call.dtype()); });
  table.add("arange", arange);
  table.add("linspace", linspace);
  table.add("eye", [](Call& call) {
    const Dim rows = call.size("n");
    return ops::eye(call.builder, rows, call.size("m", rows), 0, call.dtype());
  });
  table.add("one_hot", [](Call& call) {
    if (call.integer("num_classes", -1) < 0) call.refuse("no number of classes", "give num_classes");
    return ops::one_hot(call.builder, call.self(), call.size("num_classes"), -1);
  });
  table.add("hann_window", [](Call& call) { return window(call, {0.5, 0.5}); });
  table.add("hamming_window",
            [](Call& call) { return window(call, {call.real("alpha", 0.54), call.real("beta", 0.46)}); });
  table.add("blackman_window", [](Call& call) { return window(call, {0.42, 0.5, 0.08}); });

  table.add("rand rand_like uniform", [](Call& call) { return random_reals(call, false); });
  table.add("randn randn_like normal normal_functional", [](Call& call) { return random_reals(call, true); });
  table.add("randint randint_like", random_integers);
  table.add("bernoulli", coin_flips);
  table.add("randperm", [](Call& call) {
    Builder& builder = call.builder;
    const Value low = builder.scalar(DType::f64, 0), high = builder.scalar(DType::f64, 1);
    return ops::argsort(builder, ops::uniform(builder, low, high, {call.size("n")}, {}), 0, false);
  });
}

}  // namespace ingot::pytorch
