#include "codegen/cpu/spacing.h"

#include <algorithm>

namespace ingot::codegen {
namespace {

// The first division in which the position takes part.
const Atom* find_quotient(const Dim& offset, const std::string& position) {
  for (const Term& term : offset.terms()) {
    for (const auto& factor : term.factors) {
      if (factor->kind == Atom::Kind::floor_divide && mentions(*factor, position)) return factor.get();
    }
  }
  return nullptr;
}

// A convolution on one axis is an image of one line.
ImageInput from_spacings(std::string buffer, const Dim& start, const Shape& shape, const std::vector<Spacing>& axes) {
  const Spacing lines = shape.size() == 4 ? axes[1] : Spacing{shape[1] * shape[2]};
  return {std::move(buffer), start, axes[0], lines, axes.end()[-2]};
}

std::vector<Spacing> dense_spacings(const Shape& shape) {
  std::vector<Spacing> axes;
  for (auto axis = shape.begin(); axis != shape.end(); ++axis)
    axes.push_back({element_count(Shape(axis + 1, shape.end()))});
  return axes;
}

std::optional<ImageInput> find_in_place(Value x, Emitter& emitter, const Elements& elements, bool needs_whole_lines) {
  const Shape& shape = x.shape();
  const Shape index =
      mapped(shape, [&](const Dim& size) { return size == 1 ? 0 : emitter.kernel().new_position(size); });
  const std::optional<Elements::Place> place = elements.place_of(x, index);
  if (!place || computed_dtype(x.dtype()) != x.dtype()) return std::nullopt;
  std::vector<Spacing> axes = dense_spacings(shape);
  Dim start = place->offset;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (index[axis] == 0) continue;
    const std::optional<Spacing> found = find_spacing(place->offset, index[axis], shape[axis]);
    const bool must_be_dense = axis >= x.rank() - (needs_whole_lines ? 2 : 1);
    if (!found || (must_be_dense && (found->turns() || found->stride != axes[axis].stride))) return std::nullopt;
    axes[axis] = *found;
    start = substitute(start, name_of(index[axis]), 0);
  }
  return from_spacings(emitter.input(place->buffer), start, shape, axes);
}

}  // namespace

Argument Spacing::argument(std::string_view name) const {
  return Argument::group(name, {{"stride", stride}, {"turn", turn}, {"rewind", rewind}});
}

// A ring's offset has (head + position) % capacity, which a Dim writes with the count of laps.
std::optional<Spacing> find_spacing(const Dim& offset, const Dim& position, const Dim& count) {
  const std::string& name = name_of(position);
  Spacing found;
  Dim even = offset;
  if (const Atom* laps = find_quotient(offset, name)) {
    const Dim head = laps->operands[0] - position, &capacity = laps->operands[1];
    if (has_local(head) || !capacity.is_constant() || capacity.value() < count.high()) return std::nullopt;
    for (const Term& term : offset.terms()) {
      Term rest = term;
      if (std::erase_if(rest.factors, [&](const auto& factor) { return compare(*factor, *laps) == 0; }) != 1) continue;
      found.rewind = found.rewind - Dim::from_terms({rest}, 0);
      even = even - Dim::from_terms({term}, 0);
    }
    found.turn = capacity - modulo(head, capacity);
  }
  const std::optional<Dim> stride = linear_coefficient(even, name);
  if (!stride || has_local(*stride) || has_local(found.rewind)) return std::nullopt;
  found.stride = *stride;
  return found;
}

Arguments ImageInput::arguments() const {
  return {
      {"input", buffer},
      Argument::group(
          "layout", {{"start", start}, images.argument("images"), lines.argument("lines"), pixels.argument("pixels")})};
}

ImageInput find_images(Value x, Emitter& emitter, Elements& elements, bool needs_whole_lines) {
  std::optional<ImageInput> viewed =
      elements.dense_source(x) ? std::nullopt : find_in_place(x, emitter, elements, needs_whole_lines);
  return viewed ? std::move(*viewed) : from_spacings(elements.dense_buffer(x), 0, x.shape(), dense_spacings(x.shape()));
}

}  // namespace ingot::codegen
