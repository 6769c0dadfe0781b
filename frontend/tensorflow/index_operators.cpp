// Operators that read or write at places which other tensors give.
#include "frontend/tensorflow/indexing.h"

#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elements.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/sizes.h"
#include "compiler/support/shape_error.h"
#include "compiler/transforms/autodiff/gradients.h"

namespace ingot::tensorflow {
namespace {

// A start that depends on data is a gather, so that the result's size stays what the graph says.
Value slice_box(Call& call) {
  Builder& builder = call.builder;
  Value x = call.tensor(0);
  Dim longest = 0;
  for (const Dim& size : x.shape()) longest = max(longest, size);
  if (const Value counts = call.tensor(2); counts.shape() == Shape{x.rank()} && !ops::exact_sizes(builder, counts)) {
    const Value rest = ops::subtract(builder, sizes_as(builder, x.shape(), counts.dtype()), call.tensor(1));
    Values each;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Value count = ops::element_of(builder, counts, axis);
      each.push_back(ops::exact_sizes(builder, count) ? count
                                                      : ops::where(builder, ops::equal(builder, count, -1),
                                                                   ops::element_of(builder, rest, axis), count));
    }
    call.inputs[2] = ops::stack(builder, each, 0);
  }
  const Shape sizes = call.sizes(2, longest);
  if (std::ssize(sizes) != x.rank() || call.tensor(1).shape() != Shape{x.rank()})
    fail_on_shape("cannot take {} of {}", to_string(sizes), to_string(x.type()));
  const std::string outside = fmt::format("the slice lies outside {}", to_string(x.type()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value start = builder.cast(ops::element_of(builder, call.tensor(1), axis), DType::i64);
    const Dim whole = x.shape()[axis];
    if (const std::optional<Shape> known = ops::exact_sizes(builder, start)) {
      const Dim first = known->front(), count = sizes[axis] == -1 ? whole - first : sizes[axis];
      for (const Dim& room : {first, count, whole - first - count}) builder.require_less_equal(0, room, outside);
      x = ops::narrow(builder, x, axis, first, count);
      continue;
    }
    builder.add_node(op::Assert{outside}, {ops::less(builder, -1, start)});
    x = sizes[axis] == -1
            ? ops::slice_axis(builder, x, axis, start, {}, 1, call.node.name)
            : ops::gather(builder, x, {ops::add(builder, ops::positions(builder, sizes[axis]), start)}, axis);
  }
  return x;
}

Value strided_slice_gradient(Call& call) {
  const Value gradient = call.tensor(4), zeros = ops::zeros(call.builder, call.sizes(0), gradient.dtype());
  return gradients_of(call.builder, gradient, {zeros}, [&](const Values& in) {
    return ops::subscript(call.builder, in[0], slice_indices(call), call.node.name);
  })[0];
}

Value scatter_at_coordinates(Call& call, Value x, Value indices, Value updates, Fn function) {
  if (updates.dtype() == DType::boolean && function == Fn::add) function = Fn::logical_or;
  return ops::scatter(call.builder, x, updates, ops::coordinates_in(call.builder, indices), 0, function);
}

Value dense_from_sparse(Call& call) {
  Builder& builder = call.builder;
  const Value indices = call.tensor(0), dense = ops::full(builder, call.sizes(1), call.scalar(3));
  return ops::scatter(builder, dense, call.tensor(2),
                      indices.rank() < 2 ? Values{indices} : ops::coordinates_in(builder, indices), 0);
}

// Where the indices are constants it is a gather, through which sizes stay known.
Value stitch(Call& call) {
  Builder& builder = call.builder;
  const int parts = call.count() / 2;
  Values places, rows;
  for (int i = 0; i < parts; ++i) {
    const Value indices = call.tensor(i), data = call.tensor(parts + i);
    if (data.rank() < indices.rank()) fail_on_shape("{} has too few axes for its indices", to_string(data.type()));
    Shape shape(data.shape().begin() + indices.rank(), data.shape().end());
    shape.insert(shape.begin(), element_count(indices.shape()));
    places.push_back(ops::flatten(builder, indices));
    rows.push_back(builder.reshape(data, shape));
  }
  if (parts == 0) fail("it has too few inputs");
  const Value indices = ops::concatenate(builder, places, 0), all = ops::concatenate(builder, rows, 0);
  if (const std::optional<Array> known = evaluate_constant(indices)) {
    std::map<std::int64_t, std::int64_t> sources;
    for (std::int64_t i = 0; i < known->size(); ++i) sources[known->integer(i)] = i;
    if (!sources.empty() && sources.begin()->first == 0 && sources.rbegin()->first + 1 == std::ssize(sources)) {
      const Ints order = mapped(sources, [](const auto& source) { return source.second; });
      return ops::gather(builder, all, {builder.constant(Array::from_integers(DType::i64, {std::ssize(order)}, order))},
                         0);
    }
  }
  Shape shape = all.shape();
  shape[0] = count_after_largest(call, indices);
  return ops::scatter(builder, ops::zeros(builder, shape, all.dtype()), all, {indices}, 0);
}

Values partition(Call& call) {
  constexpr std::int64_t kMostParts = 256;
  if (call.integer("num_partitions") > kMostParts) call.refuse(fmt::format("more than {} parts", kMostParts));
  Values parts;
  for (std::int64_t part = 0; part < call.integer("num_partitions"); ++part) {
    const Value chosen = ops::equal(call.builder, call.tensor(1), static_cast<double>(part));
    parts.push_back(ops::subscript(call.builder, call.tensor(0), {ops::Index::at(chosen)}, call.node.name));
  }
  return parts;
}

// The gradient of a product takes the axes that were not reduced in this way.
Values difference_of_lists(Call& call) {
  const Ints all = call.integers(0), removed = call.integers(1);
  Shape kept, places;
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    if (std::ranges::count(removed, all[i]) > 0) continue;
    kept.emplace_back(all[i]);
    places.emplace_back(i);
  }
  return {sizes_as(call.builder, kept, call.tensor(0).dtype()),
          sizes_as(call.builder, places, call.dtype("out_idx", DType::i32))};
}

// The number of a sorted row's elements that come before each value.
Value count_below(Call& call, Value sorted, Value values, bool with_equal) {
  Builder& builder = call.builder;
  const Value below = ops::elementwise(builder, with_equal ? Fn::less_equal : Fn::less,
                                       {sorted, ops::expand_dims(builder, values, {-1})});
  return ops::sum(builder, builder.cast(below, call.dtype("out_type", DType::i32)), {-1}, false);
}

Value bucket_of_each(Call& call) {
  const std::vector<double>& bounds = call.node.attribute("boundaries").reals;
  const Value x = call.tensor(0), real = is_float(x.dtype()) ? x : call.builder.cast(x, DType::f32);
  return count_below(call, call.builder.constant(Array::from_reals(real.dtype(), {std::ssize(bounds)}, bounds)), real,
                     true);
}

}  // namespace

std::vector<ops::Index> slice_indices(Call& call) {
  return ops::masked_indices(
      call.builder, call.tensor(1), call.tensor(2), call.integers(3),
      {call.integer("begin_mask", 0), call.integer("end_mask", 0), call.integer("ellipsis_mask", 0),
       call.integer("new_axis_mask", 0), call.integer("shrink_axis_mask", 0)});
}

Value scatter_as_named(Call& call, Value x, const Values& indices, Value updates) {
  const std::pair<const char*, Fn> endings[] = {
      {"Add", Fn::add}, {"Sub", Fn::add}, {"Mul", Fn::multiply}, {"Max", Fn::maximum}, {"Min", Fn::minimum}};
  Fn function = Fn::replace;
  for (const auto& [ending, meaning] : endings) function = call.node.op.ends_with(ending) ? meaning : function;
  if (call.node.op.ends_with("Sub")) updates = call.builder.map(Fn::negative, {updates});
  return ops::scatter(call.builder, x, updates, indices, 0, function);
}

Dim count_after_largest(Call& call, Value indices) {
  Builder& builder = call.builder;
  const Value largest = ops::reduce(builder, Fn::maximum, builder.cast(indices, DType::i64), {0}, false);
  const Value count = ops::add(builder, ops::maximum(builder, largest, -1), 1);
  return call.reading.sizes(count, call.node.op, call.node.name, indices.shape()[0], true)[0];
}

void add_index_operators(OperatorTable& table) {
  table.add("Slice", slice_box, kByParts);
  table.add(
      "StridedSlice",
      [](Call& call) { return ops::subscript(call.builder, call.tensor(0), slice_indices(call), call.node.name); },
      kByParts);
  table.add("StridedSliceGrad", strided_slice_gradient);
  table.add(
      "TensorStridedSliceUpdate",
      [](Call& call) {
        return ops::assign_subscript(call.builder, call.tensor(0), slice_indices(call), call.tensor(4));
      },
      kByParts);
  table.add(
      "Gather GatherV2",
      [](Call& call) {
        const std::int64_t axis = call.count() > 2 ? call.integer(2) : 0;
        return ops::take_batched(call.builder, call.tensor(0), call.tensor(1), axis, call.integer("batch_dims", 0));
      },
      kByParts);
  table.add(
      "GatherNd",
      [](Call& call) {
        return ops::gather(call.builder, call.tensor(0), ops::coordinates_in(call.builder, call.tensor(1)), 0);
      },
      kByParts);
  table.add("ScatterNd", [](Call& call) {
    const Value zeros = ops::zeros(call.builder, call.sizes(2), call.tensor(1).dtype());
    return scatter_at_coordinates(call, zeros, call.tensor(0), call.tensor(1), Fn::add);
  });
  table.add("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin", [](Call& call) {
    return scatter_as_named(call, call.tensor(0), ops::coordinates_in(call.builder, call.tensor(1)), call.tensor(2));
  });
  table.add("SparseToDense", dense_from_sparse);
  table.add("Where", [](Call& call) {
    return ops::stack(call.builder, ops::nonzero(call.builder, call.tensor(0), call.node.name), 1);
  });
  table.add("ReverseSequence", [](Call& call) {
    return ops::reverse_sequences(call.builder, call.tensor(0), call.tensor(1), call.integer("seq_dim"),
                                  call.integer("batch_dim", 0));
  });
  table.add("DynamicStitch ParallelDynamicStitch", stitch);
  table.add("DynamicPartition", partition);
  table.add("ListDiff -> out idx", difference_of_lists);
  table.add("LowerBound UpperBound", [](Call& call) {
    return count_below(call, ops::expand_dims(call.builder, call.tensor(0), {1}), call.tensor(1),
                       call.node.op == "UpperBound");
  });
  table.add("Bucketize", bucket_of_each);
}

}  // namespace ingot::tensorflow
