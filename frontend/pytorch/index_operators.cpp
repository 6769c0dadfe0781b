// Reading and writing at places that other tensors give.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/subscript.h"
#include "compiler/primitives/scalar.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {
namespace {

// None takes a whole axis, and bytes are a mask.
std::vector<ops::Index> subscripts_of(Call& call) {
  return mapped(call.whole_tensors("indices"), [&](Value index) {
    if (!index) return ops::Index::slice();
    return ops::Index::at(index.dtype() == DType::u8 ? call.builder.cast(index, DType::boolean) : index);
  });
}

Value index_put(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.self(), values = call.operand("values", x.dtype());
  const std::vector<ops::Index> items = subscripts_of(call);
  if (!call.flag("accumulate")) return ops::assign_subscript(builder, x, items, values);
  const Fn join = x.dtype() == DType::boolean ? Fn::logical_or : Fn::add;
  const auto is_index = [](const ops::Index& item) { return item.value && item.value.dtype() != DType::boolean; };
  if (std::ranges::all_of(items, is_index))
    return ops::scatter(builder, x, values, mapped(items, &ops::Index::value), 0, join);
  const Value flat = ops::flatten(builder, x),
              places = builder.reshape(ops::positions(builder, flat.shape()[0]), x.shape());
  return builder.reshape(
      ops::scatter(builder, flat, values, {ops::subscript(builder, places, items, call.node_name())}, 0, join),
      x.shape());
}

// Joins `updates` into x by `place`, as scatter_reduce and index_reduce do.
Value joined(Call& call, Value x, Value updates, const std::string& reduction,
             const std::function<Value(Value, Value, Fn)>& place) {
  Builder& builder = call.builder;
  static const std::map<std::string, Fn> functions = {
      {"replace", Fn::replace},   {"add", Fn::add},       {"sum", Fn::add},      {"mean", Fn::add},
      {"multiply", Fn::multiply}, {"prod", Fn::multiply}, {"amax", Fn::maximum}, {"amin", Fn::minimum}};
  if (!functions.contains(reduction)) call.refuse(fmt::format("the reduction '{}'", reduction));
  const Fn function = functions.at(reduction);
  const bool includes_self = call.flag("include_self", true);
  if (!includes_self) x = place(x, builder.constant(reducer_identity(function, x.dtype())), Fn::replace);
  const Value result = place(x, updates, function);
  if (reduction != "mean") return result;
  const Value own = ops::full(builder, x.shape(), builder.scalar(x.dtype(), includes_self ? 1 : 0));
  const Value counts = ops::maximum(builder, place(own, builder.scalar(x.dtype(), 1), Fn::add), 1);
  return ops::elementwise(builder, is_float(x.dtype()) ? Fn::divide : Fn::floor_divide, {result, counts});
}

Value scatter(Call& call) {
  Builder& builder = call.builder;
  const Value whole = call.wide(0), x = ops::with_rank(builder, whole, 1),
              index = ops::with_rank(builder, call.tensor("index"), 1);
  const int axis = call.axis("dim", x);
  Value updates = call.wide(call.has("src") ? "src" : "value");
  const std::string reduction = call.text("reduce", call.name() == "scatter_add" ? "add" : "replace");
  const auto place = [&](Value into, Value values, Fn function) {
    return element_count(index.shape()) == 0 ? into
                                             : ops::scatter_elements(builder, into, index, values, axis, function);
  };
  for (int i = 0; i < std::min(updates.rank(), index.rank()); ++i) {
    builder.require_less_equal(index.shape()[i], updates.shape()[i], "the index is larger than the source");
    updates = ops::narrow(builder, updates, i, 0, index.shape()[i]);
  }
  return builder.reshape(joined(call, x, updates, reduction, place), whole.shape());
}

Value along_one_axis(Call& call, const char* reduction) {
  Builder& builder = call.builder;
  const Value whole = call.wide(0), x = ops::with_rank(builder, whole, 1),
              index = ops::flatten(builder, call.tensor("index"));
  const int axis = call.axis("dim", x);
  Value updates = call.wide(call.has("source") ? "source" : "value");
  if (call.has("alpha")) updates = ops::multiply(builder, updates, call.wide("alpha"));
  const auto place = [&](Value into, Value values, Fn function) {
    return ops::scatter(builder, into, values, {index}, axis, function);
  };
  return builder.reshape(joined(call, x, updates, call.text("reduce", reduction), place), whole.shape());
}

Value gathered(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"sparse_grad"});
  const Value x = ops::with_rank(builder, call.self(), 1), index = call.factor("index", DType::i64);
  const int axis = call.axis("dim", x);
  if (element_count(index.shape()) == 0) return ops::zeros(builder, index.shape(), x.dtype());
  return builder.reshape(ops::gather_elements(builder, x, ops::with_rank(builder, index, 1), axis), index.shape());
}

Value masked_scatter(Call& call) {
  Builder& builder = call.builder;
  const Values both = ops::broadcast_arrays(builder, {call.self(), call.operand("mask", DType::boolean)});
  const Value mask = ops::flatten(builder, both[1]), source = ops::flatten(builder, call.tensor("source"));
  // Places before the first that is set read a spare element.
  const Value counts = ops::cumulative(builder, Fn::add, builder.cast(mask, DType::i64), 0);
  const Value taken = ops::take(builder, ops::pad(builder, source, {1}, {0}), counts, 0);
  return ops::where(builder, both[1], builder.reshape(taken, both[0].shape()), both[0]);
}

// The row at `padding_idx` is read like any other, but gets no gradient.
Value embedding(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"scale_grad_by_freq", "sparse"});
  const Value table = call.self(), indices = call.factor("indices", DType::i64);
  // A negative index must fail, not count from the end.
  const Value past_the_end = builder.size(size_along(table, 0));
  const Value rows =
      ops::take(builder, table, ops::where(builder, ops::less(builder, indices, 0), past_the_end, indices), 0);
  const std::int64_t padding = call.integer("padding_idx", -1);
  if (padding < 0 || table.constant() != nullptr || !is_float(table.dtype())) return rows;
  const Value is_padding = ops::expand_dims(builder, ops::equal(builder, indices, static_cast<double>(padding)), {-1});
  return ops::where(builder, is_padding, builder.map(Fn::stop_gradient, {rows}), rows);
}

Value embedding_backward(Call& call) {
  Builder& builder = call.builder;
  const Value indices = call.tensor("indices");
  const Dim count = call.size("num_weights");
  Value rows = call.wide(0);
  if (call.flag("scale_grad_by_freq")) {
    const Value uses = ops::scatter(builder, ops::zeros(builder, {count, 1}, rows.dtype()),
                                    builder.scalar(rows.dtype(), 1), {indices}, 0, Fn::add);
    rows = ops::divide(builder, rows, ops::take(builder, uses, indices, 0));
  }
  const Value is_padding = ops::equal(builder, indices, call.operand("padding_idx", indices.dtype()));
  rows = ops::where(builder, ops::expand_dims(builder, is_padding, {-1}), 0, rows);
  return ops::scatter(builder, ops::zeros(builder, {count, size_along(rows, -1)}, rows.dtype()), rows, {indices}, 0,
                      Fn::add);
}

// Each index belongs to the last bag that starts at or before it. What belongs to none goes to a spare one.
Value embedding_bag(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"scale_grad_by_freq", "sparse"});
  constexpr std::int64_t kMean = 1, kLargest = 2;
  const Value indices = ops::flatten(builder, call.operand("indices", DType::i64)), offsets = call.tensor("offsets");
  const std::int64_t mode = call.integer("mode", 0);
  const Dim count = indices.shape()[0], bags = size_along(offsets, 0) - (call.flag("include_last_offset") ? 1 : 0);
  const Value starts =
      ops::scatter(builder, ops::zeros(builder, {count + 1}, DType::i64), builder.size(1), {offsets}, 0, Fn::add);
  Value bag =
      ops::subtract(builder, ops::narrow(builder, ops::cumulative(builder, Fn::add, starts, 0), 0, 0, count), 1);
  bag = ops::where(builder, ops::equal(builder, indices, call.operand("padding_idx", DType::i64, -1)),
                   builder.size(bags), bag);
  Value rows = ops::take(builder, call.wide(0), indices, 0);
  if (call.has("per_sample_weights"))
    rows = ops::multiply(builder, rows, builder.reshape(call.wide("per_sample_weights"), {count, 1}));
  const auto collect = [&](Value each, const Dim& width, Fn function) {
    const Value start =
        ops::full(builder, {bags + 1, width}, builder.constant(reducer_identity(function, each.dtype())));
    return ops::narrow(builder, ops::scatter(builder, start, each, {bag}, 0, function), 0, 0, bags);
  };
  const Value totals = collect(rows, size_along(rows, -1), mode == kLargest ? Fn::maximum : Fn::add);
  if (mode != kMean && mode != kLargest) return totals;
  const Value sizes = collect(builder.scalar(rows.dtype(), 1), 1, Fn::add);
  return mode == kMean ? ops::divide(builder, totals, ops::maximum(builder, sizes, 1))
                       : ops::where(builder, ops::equal(builder, sizes, 0), 0, totals);
}

// The number of boundaries below each element.
Value bucket_of(Call& call, Key elements, Key boundaries) {
  Builder& builder = call.builder;
  call.ignore({"out_int32"});
  const bool by_side = call.text("side", "") == "right", on_right = call.flag("right") || by_side;
  const DType dtype = call.promoted({elements, boundaries});
  const Value x = ops::expand_dims(builder, call.operand(elements, dtype), {-1});
  Value edges = call.operand(boundaries, dtype);
  if (edges.rank() > 1) edges = ops::expand_dims(builder, edges, {-2});
  const Value is_above =
      builder.map(Fn::logical_not, {ops::elementwise(builder, on_right ? Fn::less : Fn::less_equal, {x, edges})});
  return ops::sum(builder, builder.cast(is_above, DType::i64), {-1}, false);
}

Values positions_found(Call& call) {
  return ops::nonzero(call.builder, ops::with_rank(call.builder, call.self(), 1), call.node_name());
}

}  // namespace

void add_index_operators(OperatorTable& table) {
  const auto add = [&](std::string_view names, const std::function<Results(Call&)>& build) {
    table.add(names, build, Sharing::never, Complex::by_parts);
  };
  add("index _unsafe_index", [](Call& call) {
    const Value x = call.self();
    return ops::subscript(call.builder, x, subscripts_of(call), call.node_name());
  });
  add("index_put _unsafe_index_put", index_put);
  add("index_select", [](Call& call) {
    Builder& builder = call.builder;
    const Value x = call.self(), index = ops::flatten(builder, call.factor("index", DType::i64));
    const Value taken = ops::take(builder, ops::with_rank(builder, x, 1), index, call.integer("dim"));
    return x.rank() == 0 ? builder.reshape(taken, {}) : taken;
  });
  add("gather", gathered);
  table.add("take", [](Call& call) {
    const Value flat = ops::flatten(call.builder, call.self());
    return ops::take(call.builder, flat, call.tensor("index"), 0);
  });
  table.add("take_along_dim", [](Call& call) {
    Builder& builder = call.builder;
    const Value x = call.self(), indices = call.tensor("indices");
    if (call.has("dim")) return ops::take_along_axis(builder, x, indices, call.integer("dim"));
    const Value flat = ops::flatten(builder, x);
    return ops::take(builder, flat, ops::flatten(builder, indices), 0);
  });
  table.add("scatter scatter_add scatter_reduce", scatter);
  table.add("index_copy index_fill index_reduce", [](Call& call) { return along_one_axis(call, "replace"); });
  table.add("index_add", [](Call& call) { return along_one_axis(call, "add"); });
  table.add("masked_scatter", masked_scatter);
  table.add("masked_select", [](Call& call) {
    const Values both = ops::broadcast_arrays(call.builder, {call.self(), call.operand("mask", DType::boolean)});
    return ops::subscript(call.builder, both[0], {ops::Index::at(both[1])}, call.node_name());
  });
  table.add("nonzero argwhere", [](Call& call) {
    const Value rows = ops::stack(call.builder, positions_found(call), 1);
    return ops::narrow(call.builder, rows, 1, 0, call.self().rank());
  });
  table.add("nonzero_numpy", positions_found);
  table.add("embedding", embedding);
  table.add("embedding_dense_backward", embedding_backward);
  table.add("embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag);
  table.add("bucketize", [](Call& call) { return bucket_of(call, 0, 1); });
  table.add("searchsorted", [](Call& call) { return bucket_of(call, 1, 0); });
}

}  // namespace ingot::pytorch
