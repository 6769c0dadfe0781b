#include "compiler/primitives/family.h"
#include "compiler/support/shape_error.h"

#include <algorithm>
#include <cstring>

namespace ingot::primitives {

void expect_inputs(const Node& node, std::size_t count) {
  if (node.inputs.size() != count) {
    fail("{} takes {} input{}, but has {}", operator_name(node), count, count == 1 ? "" : "s", node.inputs.size());
  }
}

void expect_at_least(const Node& node, std::size_t count) {
  if (node.inputs.size() < count)
    fail("{} takes {} or more inputs, but has {}", operator_name(node), count, node.inputs.size());
}

void expect_same_dtype(const Node& node, Value a, Value b) {
  if (a.dtype() != b.dtype()) {
    throw Error(fmt::format("{} cannot mix {} and {}", operator_name(node), to_string(a.type()), to_string(b.type())),
                fmt::format("cast one of them, as in {}(x)", name_of(a.dtype())));
  }
}

void expect_scalar(const Node& node, Value value, DType dtype) {
  if (value.type() != Type{dtype, {}}) {
    fail("{} needs a scalar of type {}, but has {}", operator_name(node), name_of(dtype), to_string(value.type()));
  }
}

void expect_computable(const Node& node, DType dtype) {
  if (dtype == DType::string) fail("{} does not take strings", operator_name(node));
  if (!is_storage_type(dtype)) return;
  throw Error(fmt::format("{} does not take {}, which is only for storage", operator_name(node), name_of(dtype)),
              fmt::format("cast it first, as in {}(x)", name_of(decoded_dtype(dtype))));
}

int axis_attribute(const Node& node, int rank) {
  const std::int64_t axis = node.axis();
  if (axis < 0 || axis >= rank)
    fail_on_shape("{} has axis {}, but the tensor has rank {}", operator_name(node), axis, rank);
  return static_cast<int>(axis);
}

void expect_lists(const Node& node, int axes, std::initializer_list<std::string_view> positive) {
  for (const std::string_view name : primitive(node.op).attributes) {
    if (!std::holds_alternative<Attribute::List>(node.attributes.at(name).content())) continue;
    const Shape list = node.attributes.dims(name);
    if (std::ssize(list) != axes) {
      fail_on_shape("{} of {} needs {} entries in '{}', but has {}", operator_name(node),
                    to_string(node.inputs.front().type()), axes, name, to_string(list));
    }
    const auto is_positive = [](const Dim& size) { return size.value() >= 1 && size.value() <= kLargestSize; };
    if (std::ranges::count(positive, name) > 0 && !std::ranges::all_of(list, is_positive))
      fail("{} needs positive {}, but has {}", operator_name(node), name, to_string(list));
  }
}

Walk stretched_walk(const Ints& shape, const Ints& operand) {
  Ints strides = row_major_strides(operand);
  strides.resize(shape.size());
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) strides[axis] = 0;
  }
  return {shape, std::move(strides)};
}

void copy_element(const Array& from, std::int64_t source, Array& to, std::int64_t target) {
  const std::int64_t width = size_of(from.dtype());
  std::byte* destination = to.mutable_data() + target * width;
  // Weights are nearly all f32, and a constant size makes this one move.
  if (width == 4) {
    std::memcpy(destination, from.data() + source * 4, 4);
  } else {
    std::memcpy(destination, from.data() + source * width, width);
  }
}

Array filled(const Array& scalar, const Ints& shape) {
  Array result(scalar.dtype(), shape);
  for (std::int64_t i = 0; i < result.size(); ++i) copy_element(scalar, 0, result, i);
  return result;
}

Array converted(const Array& array, DType dtype) {
  if (array.dtype() == dtype) return array;
  Array result(dtype, array.shape());
  const bool through_real = holds_reals(array.dtype()) || (array.dtype() == DType::u64 && holds_reals(dtype));
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (through_real) {
      result.set_real(i, array.real(i));
    } else {
      result.set_integer(i, array.integer(i));
    }
  }
  return result;
}

}  // namespace ingot::primitives
