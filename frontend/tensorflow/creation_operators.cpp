// Constants, sizes, and tensors that are made from those.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

Item constant_item(Call& call) {
  Reading& reading = call.reading;
  Contents& contents = reading.contents;
  if (const auto stored = contents.constants.find(call.node.name);
      stored != contents.constants.end() && call.reading.depth == 1)
    return read_stored(call.builder, stored->second, reading.variables);
  if (!find_element_type(call.integer("dtype"))) return {};
  const TensorDef tensor = parse_tensor(contents.model.file.part(call.node.attribute("value").tensor));
  const Value elements = call.builder.constant(tensor.elements);
  if (tensor.is_filled) return ops::full(call.builder, to_shape(tensor.shape), elements);
  return element_type(tensor.type).is_complex ? from_pairs(call.builder, elements) : elements;
}

Item filled_like(Call& call) {
  Item result = call.item(0).kind == Item::Kind::reference ? call.tensor(0) : call.item(0);
  const auto filled = [&](Value x, double number) {
    return ops::full(call.builder, x.shape(), call.builder.scalar(x.dtype(), number));
  };
  if (result.tensor) result.tensor = filled(result.tensor, call.node.op == "OnesLike" ? 1 : 0);
  if (result.imaginary) result.imaginary = filled(result.imaginary, 0);
  result.sizes.reset();
  return result;
}

// A list is a scalar.
Shape shape_at(Call& call, int input) {
  const Item::Kind kind = call.item(input).kind;
  return kind == Item::Kind::list || kind == Item::Kind::optional ? Shape() : call.tensor(input).shape();
}

Values shapes_of_inputs(Call& call) {
  Values shapes;
  for (int input = 0; input < call.count(); ++input)
    shapes.push_back(sizes_as(call.builder, shape_at(call, input), call.dtype("out_type", DType::i32)));
  return shapes;
}

Value range_of_numbers(Call& call) {
  Value range;
  call.reading.with_bound(call.tensors(0, 3), [&] {
    range = ops::arange(call.builder, call.scalar(0), call.scalar(1), call.scalar(2), call.node.name);
  });
  return range;
}

// For each of two shapes, the axes along which it is stretched to meet the other.
Items broadcast_axes(Call& call) {
  const std::vector<Shape> shapes = {call.sizes(0), call.sizes(1)};
  const Shape both = ops::broadcast_shapes(shapes);
  return mapped(shapes, [&](Shape shape) {
    shape.insert(shape.begin(), both.size() - shape.size(), 1);
    Shape axes;
    for (std::int64_t axis = 0; axis < std::ssize(both); ++axis) {
      if (shape[axis] == 1 && shapes[0] != shapes[1]) axes.emplace_back(axis);
      if (shape[axis] == 1 || shape[axis] == both[axis] || provably_different(shape[axis], 1)) continue;
      Item open(Item::Kind::axes);
      open.sizes = shape;
      return open;
    }
    return Item(sizes_as(call.builder, axes, call.tensor(0).dtype()));
  });
}

Values offsets_in_concatenation(Call& call) {
  Shape offset(call.sizes(1).size());
  const int axis = ops::normalize_axis(call.integer(0), static_cast<int>(offset.size()));
  Values offsets;
  for (int input = 1; input < call.count(); ++input) {
    offsets.push_back(sizes_as(call.builder, offset, call.tensor(input).dtype()));
    const Shape sizes = call.sizes(input);
    if (sizes.size() != offset.size()) fail("the shapes differ in rank");
    offset[axis] = offset[axis] + sizes[axis];
  }
  return offsets;
}

}  // namespace

void add_creation_operators(OperatorTable& table) {
  table.add("Const", constant_item);
  table.add("Placeholder", [](Call& call) -> Item {
    if (call.reading.initializes) return {};
    fail("the signature has no input for it");
  });
  table.add("Fill", [](Call& call) { return ops::full(call.builder, call.sizes(0), call.scalar(1)); }, kByParts);
  table.add("Empty", [](Call& call) { return ops::zeros(call.builder, call.sizes(0), call.dtype("dtype")); });
  table.add("ZerosLike OnesLike", filled_like, kComplex);
  table.add("Shape ShapeN", shapes_of_inputs, kComplex);
  table.add(
      "Size",
      [](Call& call) {
        return ops::size_as(call.builder, element_count(shape_at(call, 0)), call.dtype("out_type", DType::i32));
      },
      kComplex);
  table.add(
      "Rank", [](Call& call) { return ops::size_as(call.builder, std::ssize(shape_at(call, 0)), DType::i32); },
      kComplex);
  table.add("Range", range_of_numbers);
  table.add("LinSpace",
            [](Call& call) { return ops::linspace(call.builder, call.scalar(0), call.scalar(1), call.size(2), true); });
  table.add("OneHot", [](Call& call) {
    const Value is_hot = ops::one_hot(call.builder, call.tensor(0), call.size(1), call.integer("axis", -1));
    return ops::where(call.builder, is_hot, call.scalar(2), call.scalar(3));
  });
  table.add("BroadcastArgs", [](Call& call) {
    return sizes_as(call.builder, ops::broadcast_shapes({call.sizes(0), call.sizes(1)}), call.tensor(0).dtype());
  });
  table.add("BroadcastGradientArgs -> r0 r1", broadcast_axes);
  table.add("ConcatOffset", offsets_in_concatenation);
}

}  // namespace ingot::tensorflow
