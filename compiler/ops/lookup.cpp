#include "compiler/ops/lookup.h"

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/sizes.h"
#include "compiler/ops/subscript.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// Signed, and all of one shape.
Values prepare_indices(Builder& builder, Value x, Values indices, int axis) {
  if (indices.empty() || axis + std::ssize(indices) > x.rank()) {
    fail_on_shape("cannot index {} with {} indices from axis {}", to_string(x.type()), indices.size(), axis);
  }
  for (Value& index : indices) {
    if (!is_integer(index.dtype())) fail("an index must be an integer, not {}", to_string(index.type()));
    // The largest ones would turn negative, and so count from the end.
    if (index.dtype() == DType::u64) index = minimum(builder, index, 0x1p62);
    if (is_unsigned(index.dtype())) index = builder.cast(index, DType::i64);
  }
  return broadcast_arrays(builder, indices);
}

// An index for every axis: `indices` for one, and each element's own position for the others.
Values element_indices(Builder& builder, Value x, Value indices, std::int64_t axis) {
  const std::string message =
      fmt::format("the indices {} do not fit {}", to_string(indices.type()), to_string(x.type()));
  if (indices.rank() != x.rank()) fail_on_shape("{}: their ranks differ", message);
  const int along = normalize_axis(axis, x.rank());
  Values all;
  for (int i = 0; i < x.rank(); ++i) {
    if (i != along) builder.require_less_equal(indices.shape()[i], x.shape()[i], message);
    all.push_back(i == along ? indices : builder.iota(DType::i64, indices.shape(), i));
  }
  return all;
}

// `indices` stretched over the other axes of x.
Value spread_indices(Builder& builder, Value x, Value indices, std::int64_t axis) {
  if (indices.rank() != x.rank())
    fail_on_shape("the indices {} must have the rank of {}", to_string(indices.type()), to_string(x.type()));
  const int along = normalize_axis(axis, x.rank());
  Shape shape = x.shape();
  shape[along] = 1;
  return broadcast_to(builder, indices, broadcast_shapes({shape, indices.shape()}));
}

}  // namespace

Value gather(Builder& builder, Value x, const Values& indices, std::int64_t axis) {
  const int first = normalize_axis(axis, x.rank());
  Values inputs = prepare_indices(builder, x, indices, first);
  inputs.insert(inputs.begin(), x);
  return builder.add(op::Gather{first}, std::move(inputs));
}

Value scatter(Builder& builder, Value x, Value updates, const Values& indices, std::int64_t axis, Fn function) {
  const int first = normalize_axis(axis, x.rank());
  Values inputs = prepare_indices(builder, x, indices, first);
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.insert(shape.end(), inputs[0].shape().begin(), inputs[0].shape().end());
  shape.insert(shape.end(), x.shape().begin() + first + std::ssize(indices), x.shape().end());
  inputs.insert(inputs.begin(), {x, broadcast_to(builder, updates, shape)});
  return builder.add(op::Scatter{first, function}, std::move(inputs));
}

Value take(Builder& builder, Value x, Value indices, std::int64_t axis) {
  if (!is_integer(indices.dtype())) fail("an index must be an integer, not {}", to_string(indices.type()));
  std::vector<Index> items(normalize_axis(axis, x.rank()), Index::slice());
  items.push_back(Index::at(indices));
  return subscript(builder, x, items);
}

Value gather_elements(Builder& builder, Value x, Value indices, std::int64_t axis) {
  return gather(builder, x, element_indices(builder, x, indices, axis), 0);
}

Value scatter_elements(Builder& builder, Value x, Value indices, Value updates, std::int64_t axis, Fn function) {
  return scatter(builder, x, updates, element_indices(builder, x, indices, axis), 0, function);
}

Value take_along_axis(Builder& builder, Value x, Value indices, std::int64_t axis) {
  indices = spread_indices(builder, x, indices, axis);
  const int along = normalize_axis(axis, x.rank());
  Shape shape = indices.shape();
  shape[along] = x.shape()[along];
  return gather_elements(builder, broadcast_to(builder, x, shape), indices, axis);
}

Value repeat_each(Builder& builder, Value x, Value repeats, std::int64_t axis) {
  if (repeats.rank() > 1 || !is_integer(repeats.dtype()))
    fail("repeats must be an integer or a vector of them, not {}", to_string(repeats.type()));
  const auto as_size = [&](Value count) {
    const auto fixed = evaluate_constant(count);
    return fixed ? Dim(fixed->integer(0)) : to_size(builder, count, "repeats");
  };
  repeats = builder.cast(repeats, DType::i64);
  const Dim given = element_count(repeats.shape());
  if (given == 1) return repeat(builder, x, as_size(builder.reshape(repeats, {})), axis);

  const int along = normalize_axis(axis, x.rank());
  if (given.is_constant()) x = with_size(builder, x, along, given, "repeats needs a count for each element");
  repeats = broadcast_to(builder, repeats, {x.shape()[along]});
  const Value negatives = sum(builder, builder.cast(less(builder, repeats, 0), DType::i64), {0}, false);
  builder.add_node(op::Assert{"a count of repeats is negative"}, {equal(builder, negatives, 0)});
  // An element's source is the number of runs that have ended at or before it.
  const Dim total = as_size(sum(builder, repeats, {0}, false));
  const Value ends = scatter(builder, zeros(builder, {total + 1}, DType::i64), builder.size(1),
                             {cumulative(builder, Fn::add, repeats, 0)}, 0, Fn::add);
  return take(builder, x, narrow(builder, cumulative(builder, Fn::add, ends, 0), 0, 0, total), axis);
}

Values nonzero(Builder& builder, Value x, const std::string& size_hint) {
  if (x.rank() == 0) fail_on_shape("nonzero takes a tensor with at least one axis");
  const Dim capacity = element_count(x.shape());
  const Value found = flatten(builder, builder.cast(x, DType::boolean));
  const Value ones = builder.cast(found, DType::i64);
  const Value total = sum(builder, ones, {0}, false);
  const auto fixed = evaluate_constant(total);
  const Dim count = fixed ? Dim(fixed->integer(0)) : builder.to_size(total, size_hint, capacity);
  // Each hit writes its position at its rank among the hits. Misses all go to a spare place at the end.
  const Value place =
      where(builder, found, subtract(builder, cumulative(builder, Fn::add, ones, 0), 1), builder.size(capacity));
  const Value packed =
      scatter(builder, zeros(builder, {capacity + 1}, DType::i64), positions(builder, capacity), {place}, 0);
  Value rest = narrow(builder, packed, 0, 0, count);
  Values results(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    if (x.shape()[axis] == 1) {
      results[axis] = zeros(builder, {count}, DType::i64);
      continue;
    }
    const Value size = builder.size(x.shape()[axis]);
    results[axis] = builder.map(Fn::remainder, {rest, size});
    rest = builder.map(Fn::floor_divide, {rest, size});
  }
  results[0] = rest;
  return results;
}

Value take_batched(Builder& builder, Value x, Value indices, std::int64_t axis, std::int64_t shared) {
  axis = normalize_axis(axis, x.rank());
  if (shared < -indices.rank() || shared > indices.rank()) fail("it cannot have {} batch axes", shared);
  if (shared < 0) shared += indices.rank();
  if (shared > axis) fail("it cannot have {} batch axes", shared);
  if (shared == 0) return take(builder, x, indices, axis);
  // Every axis before the gathered one gets an index too, so that they all go together.
  Shape shape = indices.shape();
  shape.insert(shape.begin() + shared, axis - shared, 1);
  Values places;
  for (int i = 0; i < axis; ++i) places.push_back(positions(builder, x.shape()[i], i, static_cast<int>(shape.size())));
  places.push_back(builder.reshape(indices, shape));
  return gather(builder, x, places, 0);
}

Values coordinates_in(Builder& builder, Value indices) {
  const int last = normalize_axis(-1, indices.rank());
  const std::int64_t count = indices.shape()[last].value();
  if (count > kLargestRank) fail_on_shape("an index cannot have {} coordinates", count);
  Values coordinates;
  for (std::int64_t i = 0; i < count; ++i)
    coordinates.push_back(squeeze(builder, narrow(builder, indices, last, i, 1), {last}));
  return coordinates;
}

Value reverse_sequences(Builder& builder, Value x, Value lengths, std::int64_t axis, std::int64_t batch_axis) {
  const int along = normalize_axis(axis, x.rank());
  const int batch = normalize_axis(batch_axis, x.rank());
  Shape shape(x.rank(), 1);
  shape[batch] = x.shape()[batch];
  lengths = builder.reshape(builder.cast(lengths, DType::i64), shape);
  const Value places = positions(builder, x.shape()[along], along, x.rank());
  const Value mirrored = subtract(builder, subtract(builder, lengths, 1), places);
  return take_along_axis(builder, x, where(builder, less(builder, places, lengths), mirrored, places), along);
}

}  // namespace ingot::ops

namespace ingot::table {

void add_lookup_operators(Table& table) {
  const Parameter x = input("x");
  const Parameter indices = input("indices", Literal::index);
  const Parameter first_axis = defaulted("axis", Kind::integer, 0);
  const Parameter function = defaulted("function", Kind::text, Fn::replace);
  table.add("gather", "x[:, ..., i, j] with the first index at `axis`",
            {x, input_list("indices", Literal::index), first_axis}, [](Builder& builder, Inputs in, Settings at) {
              return ops::gather(builder, in[0], {in.begin() + 1, in.end()}, at.integer("axis"));
            });
  table.add("scatter",
            "x with updates put where gather would read. The function is replace, add, multiply, maximum or minimum",
            {x, input("updates"), input_list("indices", Literal::index), first_axis, function},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::scatter(builder, in[0], in[1], {in.begin() + 2, in.end()}, at.integer("axis"),
                                  function_named(at.text("function")));
            });
  table.add("take", "The elements at the indices along an axis, by default of the flattened x",
            {x, indices, defaulted("axis", Kind::integer)}, [](Builder& builder, Inputs in, Settings at) {
              return at.has("axis") ? ops::take(builder, in[0], in[1], at.integer("axis"))
                                    : ops::take(builder, ops::flatten(builder, in[0]), in[1], 0);
            });
  table.add("take_along_axis", "For each line of x along an axis, the elements at that line's indices",
            {x, indices, defaulted("axis", Kind::integer, -1)}, [](Builder& builder, Inputs in, Settings at) {
              return ops::take_along_axis(builder, in[0], in[1], at.integer("axis"));
            });
  table.add("put_along_axis", "x with values put where take_along_axis would read",
            {x, indices, input("values"), required("axis", Kind::integer), function},
            [](Builder& builder, Inputs in, Settings at) {
              const std::int64_t axis = at.integer("axis");
              return ops::scatter_elements(builder, in[0], ops::spread_indices(builder, in[0], in[1], axis), in[2],
                                           axis, function_named(at.text("function")));
            });
  table
      .add_many("nonzero", "For each axis, the positions of the elements that are not zero", {x},
                [](Builder& builder, Inputs in, Settings) { return ops::nonzero(builder, in[0]); })
      .results = Operator::kAnyNumber;
  table.add("argwhere", "The positions of the elements that are not zero, one to a row", {x},
            [](Builder& builder, Inputs in, Settings) { return ops::stack(builder, ops::nonzero(builder, in[0]), 1); });
}

}  // namespace ingot::table
