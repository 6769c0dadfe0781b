// Primitives that read or write at places given by data.
#include <algorithm>

#include "compiler/primitives/family.h"
#include "compiler/primitives/scalar.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

// The shape of what the node's inputs from `first_index` on pick out of its first input.
Shape picked_shape(const Node& node, std::size_t first_index) {
  expect_at_least(node, first_index + 1);
  const Value x = node.inputs[0], first = node.inputs[first_index];
  const std::size_t axis = axis_attribute(node, x.rank()), count = node.inputs.size() - first_index;
  if (axis + count > x.shape().size())
    fail_on_shape("{} has too few axes for {} indices from axis {}", to_string(x.type()), count, axis);
  for (std::size_t i = first_index; i < node.inputs.size(); ++i) {
    const Value index = node.inputs[i];
    if (!is_signed(index.dtype())) fail("an index must be a signed integer, but is {}", to_string(index.type()));
    if (index.shape() != first.shape())
      fail_on_shape("indices must have one shape, but are {} and {}", to_string(first.type()), to_string(index.type()));
  }
  Shape shape = axes_between(x.shape(), 0, axis);
  shape.insert(shape.end(), first.shape().begin(), first.shape().end());
  shape.insert(shape.end(), x.shape().begin() + axis + count, x.shape().end());
  return shape;
}

// Calls visit(place in x, place in the picked tensor) for each picked element, in row-major order.
void for_each_picked(const Array& x, std::size_t axis, Arrays indices,
                     const std::function<void(std::int64_t, std::int64_t)>& visit) {
  const std::size_t end = axis + indices.size();
  const std::int64_t outer = element_count(axes_between(x.shape(), 0, axis));
  const std::int64_t middle = element_count(axes_between(x.shape(), axis, end));
  const std::int64_t inner = element_count(axes_between(x.shape(), end, x.rank()));
  std::int64_t picked = 0;
  for (std::int64_t before = 0; before < outer && inner > 0; ++before) {
    for (std::int64_t i = 0; i < indices[0].size(); ++i) {
      std::int64_t place = 0;
      for (std::size_t k = 0; k < indices.size(); ++k) {
        const std::int64_t index = indices[k].integer(i), size = x.shape()[axis + k];
        if (index < -size || index >= size)
          fail("index {} is out of range for axis {} of {}", index, axis + k, to_string(x.type()));
        place = place * size + (index < 0 ? index + size : index);
      }
      for (std::int64_t after = 0; after < inner; ++after) visit((before * middle + place) * inner + after, picked++);
    }
  }
}

Types infer_gather(const Node& node) {
  Shape shape = picked_shape(node, 1);
  return {{node.inputs[0].dtype(), std::move(shape)}};
}

Array evaluate_gather(const Node& node, Arrays inputs, const Sizes& sizes) {
  Array result(inputs[0].dtype(), output_shape(node, sizes));
  for_each_picked(inputs[0], node.axis(), inputs.subspan(1),
                  [&](std::int64_t place, std::int64_t picked) { copy_element(inputs[0], place, result, picked); });
  return result;
}

Types infer_scatter(const Node& node) {
  const Shape shape = picked_shape(node, 2);
  const Value x = node.inputs[0], updates = node.inputs[1];
  expect_same_dtype(node, x, updates);
  if (updates.shape() != shape) {
    fail_on_shape("the updates to {} must have shape {}, but are {}", to_string(x.type()), to_string(shape),
                  to_string(updates.type()));
  }
  if (const Fn function = node.function(); function != Fn::replace) reducer_identity(function, x.dtype());
  return {x.type()};
}

Array evaluate_scatter(const Node& node, Arrays inputs, const Sizes&) {
  Array result = inputs[0].clone();
  const ScalarFunction* function = node.function() != Fn::replace ? &scalar_function(node.function()) : nullptr;
  for_each_picked(inputs[0], node.axis(), inputs.subspan(2), [&](std::int64_t place, std::int64_t picked) {
    if (function != nullptr) {
      apply(*function, result, place, inputs[1], picked, result, place);
    } else {
      copy_element(inputs[1], picked, result, place);
    }
  });
  return result;
}

// Gathers and scatters at the places that a node's indices give.
class Places {
 public:
  Places(Builder& builder, const Node& node)
      : builder_(builder),
        indices_(node.inputs.begin() + (node.op == Op::gather ? 1 : 2), node.inputs.end()),
        axis_(node.axis()) {}

  Formula gather(Value x) const { return gather(x, axis_); }
  Formula scatter(Value x, Value updates, Fn function) const { return scatter(x, updates, function, axis_); }

  // Whether each update is the last for its place, shaped to go beside the updates.
  Formula is_last(Value x, Value updates) const {
    const Shape& shape = indices_[0].shape();
    const Value numbers =
        backward::reshaped(builder_, backward::positions(builder_, element_count(shape), 0, 1), shape);
    const Type table{DType::i64, axes_between(x.shape(), axis_, axis_ + indices_.size())};
    const Value last = gather(scatter(backward::filled(builder_, table, 0), numbers, Fn::replace, 0), 0);
    Shape beside(updates.rank(), 1);
    std::ranges::copy(shape, beside.begin() + axis_);
    return {builder_, backward::reshaped(builder_, builder_.map(Fn::equal, {last, numbers}), beside)};
  }

 private:
  Formula with_indices(const op::View auto& operation, Values inputs) const {
    inputs.insert(inputs.end(), indices_.begin(), indices_.end());
    return {builder_, builder_.add(operation, inputs)};
  }
  Formula gather(Value x, std::int64_t axis) const { return with_indices(op::Gather{axis}, {x}); }
  Formula scatter(Value x, Value updates, Fn function, std::int64_t axis) const {
    return with_indices(op::Scatter{axis, function}, {x, updates});
  }

  Builder& builder_;
  Values indices_;
  std::int64_t axis_;
};

void gather_gradient(Backward& back) {
  back.give(0, Places(back.builder, back.node).scatter(back.take(0), back.cotangent, Fn::add));
}

// The indices in rows, after one more that picks the row. It is for a tensor whose rows lie at the node's axis.
Values indices_by_row(const Batch& batch, std::size_t first_index) {
  Values indices;
  for (std::size_t i = first_index; i < batch.inputs.size(); ++i) indices.push_back(batch.in_rows(i));
  return with_first(batch.builder.iota(DType::i64, indices[0].shape(), 0), indices);
}

bool has_indices_in_rows(const Batch& batch, std::size_t first_index) {
  for (std::size_t i = first_index; i < batch.inputs.size(); ++i) {
    if (batch.has_rows(i)) return true;
  }
  return false;
}

Value gather_batch(const Batch& batch) {
  Builder& builder = batch.builder;
  const std::int64_t axis = batch.node.axis();
  if (!has_indices_in_rows(batch, 1)) return builder.add(op::Gather{axis + 1}, batch.inputs);
  Values inputs = indices_by_row(batch, 1);
  if (batch.has_rows(0)) {
    inputs = with_first(with_axis_moved(builder, batch.inputs[0], 0, axis), inputs);
  } else {
    inputs[0] = batch.inputs[0];
  }
  return with_axis_moved(builder, builder.add(op::Gather{axis}, inputs), axis, 0);
}

void scatter_gradient(Backward& back) {
  Builder& builder = back.builder;
  const Formula x = back(back.node.inputs[0]), updates = back(back.node.inputs[1]), g = back(back.cotangent);
  const Fn function = back.node.function();
  const Places places(builder, back.node);
  Formula to_x = g, to_updates = places.gather(g);
  if (function == Fn::replace) {
    if (element_count(back.node.inputs[2].shape()) != 1) to_updates = choose(places.is_last(x, updates), to_updates, 0);
    to_x = places.scatter(g, backward::filled(builder, updates.value.type(), 0), Fn::replace);
  } else if (function == Fn::multiply) {
    const backward::Factors old = backward::Factors::of(x), added = backward::Factors::of(updates);
    const backward::Factors all{places.scatter(old.nonzero, added.nonzero, Fn::multiply),
                                places.scatter(old.zeros, added.zeros, Fn::add),
                                places.scatter(old.sum, added.sum, Fn::add)};
    to_x = g * all.without(x);
    to_updates =
        to_updates *
        backward::Factors{places.gather(all.nonzero), places.gather(all.zeros), places.gather(all.sum)}.without(
            updates);
  } else if (function != Fn::add) {
    // Equal extremes share evenly.
    const Formula y = back(back.node.output()), stays = equals(x, y), wins = equals(updates, places.gather(y));
    const Formula share = g / places.scatter(backward::indicator(stays, x.value.dtype()),
                                             backward::indicator(wins, x.value.dtype()), Fn::add);
    to_x = choose(stays, share, 0);
    to_updates = choose(wins, places.gather(share), 0);
  }
  if (back.wants(0)) back.give(0, to_x);
  if (back.wants(1)) back.give(1, to_updates);
}

Value scatter_tangent(const Forward& forward) {
  const Node& node = forward.node;
  if (node.function() == Fn::replace || node.function() == Fn::add) return linear_tangent(forward);
  const Places places(forward.builder, node);
  if (node.function() == Fn::multiply) {
    return product_tangent(
        forward, 2, [&](Fn function, const Values& parts) { return places.scatter(parts[0], parts[1], function); });
  }
  const DType dtype = node.output().dtype();
  const Formula y = forward(node.output()), stays = equals(forward(node.inputs[0]), y),
                wins = equals(forward(node.inputs[1]), places.gather(y));
  return places.scatter(choose(stays, forward(forward.tangent_or_zeros(0)), 0),
                        choose(wins, forward(forward.tangent_or_zeros(1)), 0), Fn::add) /
         places.scatter(backward::indicator(stays, dtype), backward::indicator(wins, dtype), Fn::add);
}

Value scatter_batch(const Batch& batch) {
  Builder& builder = batch.builder;
  const auto [axis, function] = batch.node.as<op::Scatter>();
  const bool by_row = has_indices_in_rows(batch, 2);
  Values inputs = by_row ? indices_by_row(batch, 2) : axes_between(batch.inputs, 2, batch.inputs.size());
  const std::int64_t place = by_row ? axis : 0;
  for (const std::size_t i : {1, 0}) inputs = with_first(with_axis_moved(builder, batch.in_rows(i), 0, place), inputs);
  return with_axis_moved(builder, builder.add(op::Scatter{by_row ? axis : axis + 1, function}, inputs), place, 0);
}

}  // namespace

std::vector<Primitive> indexing() {
  return {
      define<op::Gather>("gather", Trait::lookup, infer_gather, evaluate_gather, gather_gradient, linear_tangent,
                         gather_batch),
      define<op::Scatter>("scatter", Trait::library, infer_scatter, evaluate_scatter, scatter_gradient, scatter_tangent,
                          scatter_batch),
  };
}

}  // namespace ingot::primitives
