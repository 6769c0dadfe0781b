#include "codegen/cpu/left_rows.h"

#include "codegen/cpu/epilogue.h"

namespace ingot::codegen {

std::string LeftRows::buffer(Dim* step) {
  const Value x = product_.left;
  const DType dtype = product_.tiles[0].left;
  if (const Value source = elements_.dense_source(x); source && x.dtype() == dtype) return emitter_.input(source);
  Shape index;
  for (const Dim& size : x.shape()) index.push_back(size == 1 ? 0 : emitter_.kernel().new_position(size));
  const std::optional<Elements::Place> place = elements_.place_of(x, index);
  in_place_ = place && x.dtype() == dtype;
  Dim stride = 1;
  if (in_place_ && step != nullptr && index.back() != 0) {
    const std::optional<Dim> apart = linear_coefficient(place->offset, name_of(index.back()));
    if (apart && !has_local(*apart)) stride = *step = *apart;
  }
  for (int axis = x.rank() - 1; in_place_ && axis >= x.rank() - product_.contiguous_axes; --axis) {
    in_place_ = index[axis] == 0 || linear_coefficient(place->offset, name_of(index[axis])) == stride;
    stride = stride * x.shape()[axis];
  }
  return in_place_ ? emitter_.input(place->buffer) : elements_.copy_to_scratch(x, dtype);
}

Dim LeftRows::element_count_in_memory() const {
  const Value x = product_.left;
  return element_count((in_place_ ? elements_.place_of(x, Shape(x.rank()))->buffer : x).shape());
}

bool LeftRows::is_one_row() const {
  if (product_.batches * product_.rows * element_count(product_.taps) != 1 || product_.padded) return false;
  Product::Bounds bounds;
  const Shape row(product_.row_shape.size()), tap(product_.taps.size());
  return offset_of(product_.left_index(0, row, tap, bounds)) == 0;
}

Dim LeftRows::offset_of(const Shape& index) const {
  return in_place_ ? elements_.place_of(product_.left, index)->offset
                   : flatten(index, product_.node->inputs[0].shape());
}

// Division by an open size is slow, so each is done once for the row, not for each of its taps.
Shape LeftRows::split_row(Dim row) {
  const Shape& shape = product_.row_shape;
  if (element_count(product_.taps) == 1 || is_static(Shape(shape.begin() + 1, shape.end())))
    return unflatten(row, shape);
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    const Dim outer =
        emitter_.define(floor_divide(row, shape[axis]), element_count(Shape(shape.begin(), shape.begin() + axis)));
    index[axis] = row - outer * shape[axis];
    row = outer;
  }
  index[0] = row;
  return index;
}

Statement LeftRows::locate(DType dtype) {
  const Dim batch = emitter_.kernel().new_position(product_.batches, "batch"),
            row = emitter_.kernel().new_position(product_.rows, "row");
  Scope* callback = emitter_.open_callback(scope_, {batch, row}, dtype, "", "offsets");
  const Shape row_index = split_row(or_zero(row)), window = to_shape(product_.taps);
  Shape tap(window.size());
  Scope* scope =
      emitter_.open_loops(callback, window, identity_permutation(static_cast<int>(window.size())), tap, true);
  Product::Bounds bounds;
  const Shape start = product_.left_index(or_zero(batch), row_index, tap, bounds);
  Scalar offset = emitter_.cast(emitter_.index(offset_of(start)), dtype);
  for (const auto& [position, size] : bounds) {
    const Scalar inside = emitter_.call("within", DType::boolean, {emitter_.index(position), emitter_.index(size)});
    offset = emitter_.call(Fn::where, dtype, {inside, offset, emitter_.literal(dtype, -1)});
  }
  emitter_.store(scope, "offsets", dtype, flatten(tap, window), offset);
  emitter_.close(scope, callback);
  return std::move(callback->owner);
}

}  // namespace ingot::codegen
