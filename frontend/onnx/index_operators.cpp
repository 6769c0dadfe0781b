// ONNX's operators that read, write or find elements by their indices.
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/unique.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

// One index tensor for each indexed axis, from a tensor whose last axis lists the coordinates.
Values unpack_indices(Call& call, std::int64_t batch_axes) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const Value packed = call.input(1);
  if (batch_axes < 0 || batch_axes >= std::min(packed.rank(), x.rank()))
    fail("the indices {} do not fit {}", to_string(packed.type()), to_string(x.type()));
  const Dim depth = packed.shape().back();
  if (!depth.is_constant())
    call.importer.blame(Shape{depth}, Error("the number of coordinates in each index must be known when compiling"));
  if (depth.value() > x.rank()) fail("the indices {} do not fit {}", to_string(packed.type()), to_string(x.type()));
  Values indices;
  for (int axis = 0; axis < batch_axes; ++axis)
    indices.push_back(ops::positions(builder, x.shape()[axis], axis, packed.rank() - 1));
  for (std::int64_t i = 0; i < depth.value(); ++i) indices.push_back(ops::take(builder, packed, builder.size(i), -1));
  return indices;
}

// Some of the updates scattered into a tensor with a reducer, and the elements of a tensor that those go to.
struct Scattering {
  std::function<Value(Value x, Value updates, Fn function)> scatter;
  std::function<Value(Value x)> gather;
};

// The mean of each element with its updates. Dividing first keeps the sum within the type.
Value scatter_mean(Builder& builder, Value given, Value updates, const Scattering& way) {
  if (given.dtype() == DType::boolean) fail("the reduction 'mean' does not take bool");
  const DType dtype = is_float(given.dtype()) ? DType::f64 : given.dtype() == DType::u64 ? DType::u64 : DType::i64;
  const Value x = builder.cast(given, dtype), one = builder.scalar(dtype, 1);
  updates = builder.cast(updates, dtype);
  const Value counts =
      way.scatter(ops::full(builder, x.shape(), one), ops::full(builder, updates.shape(), one), Fn::add);
  const auto total = [&](Fn function) {
    const Value own = ops::elementwise(builder, function, {x, counts});
    return way.scatter(own, ops::elementwise(builder, function, {updates, way.gather(counts)}), Fn::add);
  };
  if (dtype != DType::f64) {
    const Value whole = total(Fn::floor_divide);
    return builder.cast(ops::add(builder, whole, builder.map(Fn::floor_divide, {total(Fn::remainder), counts})),
                        given.dtype());
  }
  const Value plain = ops::divide(builder, way.scatter(x, updates, Fn::add), counts);
  if (given.dtype() != DType::f64) return builder.cast(plain, given.dtype());
  const Value fits = ops::less(builder, builder.map(Fn::abs, {plain}), HUGE_VAL);
  return ops::where(builder, fits, plain, total(Fn::divide));
}

Value scatter_by(Call& call, const Scattering& way) {
  const std::map<std::string, Fn> functions = {
      {"none", Fn::replace}, {"add", Fn::add}, {"mul", Fn::multiply}, {"max", Fn::maximum}, {"min", Fn::minimum}};
  const std::string reduction = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean") return scatter_mean(call.builder, call.input(0), call.input(2), way);
  return way.scatter(call.input(0), call.input(2), functions.at(reduction));
}

Results scatter_elements(Call& call) {
  const Value indices = call.input(1);
  const std::int64_t axis = call.integer("axis", 0);
  return scatter_by(call, {[&](Value x, Value updates, Fn function) {
                             return ops::scatter_elements(call.builder, x, indices, updates, axis, function);
                           },
                           [&](Value x) { return ops::gather_elements(call.builder, x, indices, axis); }});
}

Results scatter_nd(Call& call) {
  Builder& builder = call.builder;
  Values indices = unpack_indices(call, 0);
  // With no coordinates, each update goes to the whole tensor, which a new axis of one element makes an index for.
  const bool is_whole = indices.empty();
  if (is_whole)
    indices = {ops::zeros(builder, {call.input(1).shape().begin(), call.input(1).shape().end() - 1}, DType::i64)};
  const auto lifted = [&](Value x) { return is_whole ? ops::expand_dims(builder, x, {0}) : x; };
  return scatter_by(call, {[&](Value x, Value updates, Fn function) {
                             return builder.reshape(ops::scatter(builder, lifted(x), updates, indices, 0, function),
                                                    x.shape());
                           },
                           [&](Value x) { return ops::gather(builder, lifted(x), indices, 0); }});
}

Results compress(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.has("axis") ? call.input(0) : ops::flatten(builder, call.input(0));
  return ops::take(builder, x, ops::nonzero(builder, ops::flatten(builder, call.input(1)), call.name())[0],
                   call.integer("axis", 0));
}

Results unique(Call& call) {
  const Value x = call.has("axis") ? call.input(0) : ops::flatten(call.builder, call.input(0));
  const ops::Unique found =
      ops::unique(call.builder, x, call.integer("axis", 0), call.flag("sorted", true), call.name());
  return Values{found.values, found.first, found.inverse, found.counts};
}

Results nonzero(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const Value places = ops::stack(builder, ops::nonzero(builder, ops::with_rank(builder, x, 1), call.name()), 0);
  return ops::narrow(builder, places, 0, 0, x.rank());  // A scalar has no coordinates.
}

}  // namespace

void add_index_operators(OperatorTable& table) {
  table["Gather"] = [](Call& call) {
    return ops::take(call.builder, call.input(0), call.input(1), call.integer("axis", 0));
  };
  table["GatherElements"] = [](Call& call) {
    return ops::gather_elements(call.builder, call.input(0), call.input(1), call.integer("axis", 0));
  };
  table["GatherND"] = [](Call& call) {
    return ops::gather(call.builder, call.input(0), unpack_indices(call, call.integer("batch_dims", 0)), 0);
  };
  table["Scatter"] = scatter_elements;
  table["ScatterElements"] = scatter_elements;
  table["ScatterND"] = scatter_nd;
  table["Compress"] = compress;
  table["NonZero"] = nonzero;
  table["Unique"] = unique;
}

}  // namespace ingot::onnx
