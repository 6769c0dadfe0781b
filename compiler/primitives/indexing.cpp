// Primitives that read or write at places given by data.
#include "compiler/ir/shape_error.h"
#include "compiler/primitives/family.h"
#include "compiler/primitives/scalar.h"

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
  for_each_picked(inputs[0], node.attributes.integer("axis"), inputs.subspan(1),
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
  if (const std::string& function = node.attributes.text("function"); function != "replace")
    reducer_identity(function, x.dtype());
  return {x.type()};
}

Array evaluate_scatter(const Node& node, Arrays inputs, const Sizes&) {
  Array result = inputs[0].clone();
  const ScalarFunction* function = find_scalar_function(node.attributes.text("function"));
  for_each_picked(inputs[0], node.attributes.integer("axis"), inputs.subspan(2),
                  [&](std::int64_t place, std::int64_t picked) {
                    if (function != nullptr) {
                      apply(*function, result, place, inputs[1], picked, result, place);
                    } else {
                      copy_element(inputs[1], picked, result, place);
                    }
                  });
  return result;
}

}  // namespace

std::vector<Primitive> indexing() {
  return {
      {Op::gather, "gather", Trait::lookup, {"axis"}, {}, infer_gather, evaluate_gather},
      {Op::scatter, "scatter", Trait::library, {"axis", "function"}, {}, infer_scatter, evaluate_scatter},
  };
}

}  // namespace ingot::primitives
