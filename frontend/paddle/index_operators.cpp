// Operators that read or write at places which other tensors give.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/subscript.h"
#include "compiler/ops/unique.h"
#include "compiler/support/shape_error.h"
#include "frontend/common/counted_loops.h"
#include "frontend/common/sequences.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

// An axis that is `dropped` takes the one element at its start.
std::vector<ops::Index> indices_for(Call& call, Value x, std::string_view steps_name, const Ints& dropped) {
  const Ints axes = ops::normalize_axes(call.integers("axes"), x.rank()), lost = ops::normalize_axes(dropped, x.rank());
  const Values starts = call.integer_scalars("starts"), ends = call.integer_scalars("ends");
  Ints steps = call.integers(steps_name);
  if (steps.empty()) steps.resize(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    fail("it needs a start and an end for each axis");
  std::vector<ops::Index> indices(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // Paddle writes the largest or the least i32 for a bound that is left out.
    const auto unless_endless = [](Value bound, bool is_high) {
      const bool is_endless = bound.known() && (is_high ? bound.known()->front().low() >= INT32_MAX
                                                        : bound.known()->front().high() <= -INT32_MAX);
      return is_endless ? Value() : bound;
    };
    Value end = unless_endless(ends[i], steps[i] > 0);
    // In the older format, a step back that ends at -1 goes past the first element, and no other slice does.
    if (call.reading.program.is_old && steps[i] < 0 && end && end.known() && end.known()->front().high() < 0) {
      const Dim given = end.known()->front();
      if (given == -1) end = {};
      if (given != -1 && call.op == "strided_slice") end = call.builder.size(max(given + x.shape()[axes[i]], 0));
    }
    indices[axes[i]] =
        std::ranges::count(lost, axes[i]) > 0
            ? ops::Index::at(reader::as_position(call.builder, starts[i]))
            : ops::Index::slice(unless_endless(starts[i], steps[i] < 0), end, call.builder.size(steps[i]));
  }
  return indices;
}

Value slice_tensor(Call& call) {
  const Ints dropped = call.integers("decrease_axis");
  if (call.datum("x").sequence) {
    const Values starts = call.integer_scalars("starts");
    if (dropped.empty() || starts.size() != 1) call.refuse("a part of an array");
    return reader::element_at(call.builder, call.array("x"), starts[0], call.operation.layer);
  }
  return ops::subscript(call.builder, call.tensor(), indices_for(call, call.tensor(), "strides", dropped),
                        call.operation.layer);
}

Value set_slice(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor();
  std::vector<ops::Index> indices = indices_for(call, x, "steps", call.integers("decrease_axes"));
  for (const std::int64_t axis : call.integers("none_axes")) {
    if (axis < 0 || axis > std::ssize(indices)) fail("there is no axis {}", axis);
    indices.insert(indices.begin() + axis, ops::Index::new_axis());
  }
  Value values = call.optional_tensor("values");
  if (!values) {
    const Ints flat = {std::ssize(call.reals("values"))};
    const Array listed = is_float(x.dtype()) ? Array::from_reals(x.dtype(), flat, call.reals("values"))
                                             : Array::from_integers(x.dtype(), flat, call.integers("values"));
    values = builder.reshape(builder.constant(listed), to_shape(call.integers("shape")));
  }
  while (values.rank() > 0 && values.shape()[0] == 1) values = ops::squeeze(builder, values, {0});
  return ops::assign_subscript(builder, x, indices, builder.cast(values, x.dtype()));
}

// A column of indices is a vector.
Value row_numbers(Call& call) {
  const Value index = call.tensor("index");
  return index.rank() == 2 && index.shape()[1] == 1 ? ops::squeeze(call.builder, index, {1}) : index;
}

// Without `overwrite`, each row that is named becomes the sum of its updates.
Value scatter_rows(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor(), rows = row_numbers(call), updates = call.tensor("updates");
  if (call.flag("overwrite", true)) return ops::scatter(builder, x, updates, {rows}, 0);
  return ops::scatter(builder, ops::scatter(builder, x, builder.scalar(x.dtype(), 0), {rows}, 0), updates, {rows}, 0,
                      Fn::add);
}

Value put_along(Call& call) {
  static const std::map<std::string, Fn> functions = {{"assign", Fn::replace}, {"add", Fn::add},
                                                      {"mul", Fn::multiply},   {"multiply", Fn::multiply},
                                                      {"amax", Fn::maximum},   {"amin", Fn::minimum}};
  const auto function = functions.find(call.text("reduce", "assign"));
  if (function == functions.end() || (!call.flag("include_self", true) && function->second != Fn::replace))
    call.refuse("that reduction");
  return ops::scatter_elements(call.builder, call.tensor("arr"), call.tensor("indices"), call.tensor("values"),
                               call.integer("axis"), function->second);
}

Value put_at_indices(Call& call) {
  const auto indices = mapped(call.tensors("indices"), ops::Index::at);
  if (call.flag("accumulate"))
    return ops::scatter(call.builder, call.tensor(), call.tensor("value"), call.tensors("indices"), 0, Fn::add);
  return ops::assign_subscript(call.builder, call.tensor(), indices, call.tensor("value"));
}

Value look_up_embeddings(Call& call) {
  Builder& builder = call.builder;
  const Value ids = call.tensor(), rows = ops::take(builder, call.tensor("weight"), ids, 0);
  const std::int64_t padding = call.integer("padding_idx", -1);
  return padding == -1
             ? rows
             : ops::where(builder,
                          ops::expand_dims(builder, ops::equal(builder, ids, static_cast<double>(padding)), {-1}), 0,
                          rows);
}

Values distinct_elements(Call& call) {
  Builder& builder = call.builder;
  const Ints axes = call.integers("axis");
  const Value x = axes.empty() ? ops::flatten(builder, call.tensor()) : call.tensor();
  const ops::Unique found = ops::unique(builder, x, axes.empty() ? 0 : axes[0], true, call.operation.layer);
  const auto as_asked = [&](Value places) { return builder.cast(places, call.dtype("dtype", DType::i64)); };
  if (!call.flag("is_sorted", true)) call.refuse("an unsorted result");
  return {found.values, as_asked(found.first), as_asked(found.inverse), as_asked(found.counts)};
}

}  // namespace

void add_index_operators(OperatorTable& table) {
  table.add("slice strided_slice", "x starts ends strides", slice_tensor);
  table.add("set_value", "x starts ends steps", set_slice);
  table.add("set_value_with_tensor", "x values starts ends steps", set_slice);
  table.add("gather index_select", "x index axis", [](Call& call) {
    return ops::take(call.builder, call.tensor(), row_numbers(call), call.integer("axis", 0));
  });
  table.add("gather_nd", "x index", [](Call& call) {
    return ops::gather(call.builder, call.tensor(), ops::coordinates_in(call.builder, call.tensor("index")), 0);
  });
  table.add("index_sample", "x index",
            [](Call& call) { return ops::take_along_axis(call.builder, call.tensor(), call.tensor("index"), 1); });
  table.add("take_along_axis", "arr indices", [](Call& call) {
    return ops::gather_elements(call.builder, call.tensor("arr"), call.tensor("indices"), call.integer("axis"));
  });
  table.add("put_along_axis", "arr indices values", put_along);
  table.add("index_put", "x indices value", put_at_indices);
  table.add("index_add", "x index add_value", [](Call& call) {
    const int axis = ops::normalize_axis(call.integer("axis", 0), call.tensor().rank());
    return ops::scatter(call.builder, call.tensor(), call.tensor("add_value"), {call.tensor("index")}, axis, Fn::add);
  });
  table.add("scatter", "x index updates", scatter_rows);
  table.add("scatter_nd_add", "x index updates", [](Call& call) {
    return ops::scatter(call.builder, call.tensor(), call.tensor("updates"),
                        ops::coordinates_in(call.builder, call.tensor("index")), 0, Fn::add);
  });
  table.add("nonzero", "condition", [](Call& call) {
    return ops::stack(call.builder, ops::nonzero(call.builder, call.tensor("condition"), call.operation.layer), 1);
  });
  table.add("masked_select", "x mask", [](Call& call) {
    const Values both = ops::broadcast_arrays(call.builder, {call.tensor(), call.tensor("mask")});
    return ops::subscript(call.builder, both[0], {ops::Index::at(both[1])}, call.operation.layer);
  });
  table.add("unique", "x", distinct_elements);
  table.add("embedding", "x weight", look_up_embeddings);
}

}  // namespace ingot::paddle
