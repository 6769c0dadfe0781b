// Reductions, running totals and sorting.
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

// With none listed, it is all of them.
Ints reduced_axes(Call& call, Value x) {
  const Ints listed = call.integers("axis");
  const bool takes_all = listed.empty() || call.flag("reduce_all") || call.flag("asvector") || x.rank() == 0;
  return takes_all ? identity_permutation(x.rank()) : listed;
}

// Narrow integers are summed in i64.
Value reduce_tensor(Call& call) {
  static const std::map<std::string, Fn> functions = {
      {"sum", Fn::add},      {"prod", Fn::multiply}, {"max", Fn::maximum},     {"min", Fn::minimum},
      {"amax", Fn::maximum}, {"amin", Fn::minimum},  {"all", Fn::logical_and}, {"any", Fn::logical_or}};
  const Fn function = functions.at(call.op);
  const Value x = call.tensor();
  const DType usual = function == Fn::add && !is_float(x.dtype()) ? DType::i64
                      : is_logical(function)                      ? DType::boolean
                                                                  : x.dtype();
  return ops::reduce(call.builder, function, call.builder.cast(x, call.dtype("dtype", usual)), reduced_axes(call, x),
                     call.flag("keepdim"));
}

Value norm_of_order(Call& call) {
  Builder& builder = call.builder;
  const Value x = builder.map(Fn::abs, {call.tensor()});
  const double order = call.real("porder", 2);
  const auto joined = [&](Fn function, Value terms) {
    return ops::reduce(builder, function, terms, reduced_axes(call, x), call.flag("keepdim"));
  };
  if (std::isinf(order)) return joined(order > 0 ? Fn::maximum : Fn::minimum, x);
  if (order == 0) return joined(Fn::add, builder.cast(builder.cast(x, DType::boolean), x.dtype()));
  if (order == 2) return builder.map(Fn::sqrt, {joined(Fn::add, ops::multiply(builder, x, x))});
  return ops::elementwise(builder, Fn::power,
                          {joined(Fn::add, ops::elementwise(builder, Fn::power, {x, order})), 1 / order});
}

Values unit_vectors(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor(), squares = ops::sum(builder, ops::multiply(builder, x, x), {call.integer("axis")});
  const Value length = builder.map(Fn::sqrt, {ops::add(builder, squares, call.real("epsilon", 1e-10))});
  return {ops::divide(builder, x, length), length};
}

Value position_of_extreme(Call& call) {
  Builder& builder = call.builder;
  const auto find = call.op == "argmax" ? ops::argmax : ops::argmin;
  const Value x = call.tensor();
  const bool is_flat = call.flag("flatten") || x.rank() == 0, keeps = call.flag("keepdims");
  const Value found = is_flat ? builder.reshape(find(builder, ops::flatten(builder, x), 0, false, false),
                                                Shape(keeps ? x.rank() : 0, 1))
                              : find(builder, x, call.integer("axis"), keeps, false);
  return builder.cast(found, call.dtype("dtype", DType::i64));
}

}  // namespace

void add_reduction_operators(OperatorTable& table) {
  table.add("sum prod max min amax amin all any", "x axis", reduce_tensor);
  table.add("mean mean_all", "x axis", [](Call& call) {
    return ops::mean(call.builder, call.tensor(), reduced_axes(call, call.tensor()), call.flag("keepdim"));
  });
  table.add("logsumexp", "x", [](Call& call) {
    return ops::logsumexp(call.builder, call.tensor(), reduced_axes(call, call.tensor()), call.flag("keepdim"));
  });
  table.add("p_norm frobenius_norm", "x axis", norm_of_order);
  table.add("norm", "x", unit_vectors);
  table.add("argmax argmin", "x axis", position_of_extreme);
  table.add("cumsum", "x axis", [](Call& call) {
    const Value x = call.flag("flatten") ? ops::flatten(call.builder, call.tensor()) : call.tensor();
    return ops::cumulative(call.builder, Fn::add, x, call.integer("axis", -1), call.flag("exclusive"),
                           call.flag("reverse"));
  });
  table.add("cumprod", "x", [](Call& call) {
    return ops::cumulative(call.builder, Fn::multiply, call.tensor(), call.integer("dim"), call.flag("exclusive"),
                           call.flag("reverse"));
  });
  table.add("argsort", "x", [](Call& call) {
    const std::int64_t axis = call.integer("axis", -1);
    const Value order = ops::argsort(call.builder, call.tensor(), axis, call.flag("descending"));
    return Values{ops::take_along_axis(call.builder, call.tensor(), order, axis), order};
  });
  table.add("topk", "x k", [](Call& call) {
    const Value x = call.tensor();
    const int axis = ops::normalize_axis(call.integer("axis", -1), x.rank());
    return ops::top_k(call.builder, x, call.size("k", x.shape()[axis]), axis, call.flag("largest", true));
  });
}

}  // namespace ingot::paddle
