#include "codegen/cuda/operands.h"

#include "codegen/cuda/schedule.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

bool steps_by_one(const Dim& offset, const Dim& counter) {
  return counter.as_symbol() != nullptr && linear_coefficient(offset, name_of(counter)) == Dim(1);
}

bool steps_evenly(const Dim& offset, const Dim& counter) {
  const std::optional<Dim> step =
      counter.as_symbol() != nullptr ? linear_coefficient(offset, name_of(counter)) : std::nullopt;
  return step && !has_local(*step);
}

// The runs of an operand's elements along one axis.
struct Runs {
  std::string_view axis;
  Dim offset, counter, length;  // Of any element, of its place in its run, and of the runs.
  bool is_one;                  // Each line is one run.
  bool is_even;                 // Each step in depth is as far, and there is no padding.

  std::string grain(DType dtype, bool in_chunks) const {
    const std::int64_t unit = in_chunks ? kWidestLoad / size_of(dtype) : kQuad;
    const bool is_whole = steps_by_one(offset, counter) && modulo(length, unit) == 0;
    const char* span = !in_chunks                                        ? (is_whole ? "_in_quads" : "")
                       : is_whole && modulo(offset - counter, unit) == 0 ? (is_even ? "_in_slices" : "_in_chunks")
                       : is_one                                          ? "_in_line"
                                                                         : "";
    return fmt::format("Grain::{}{}", axis, span);
  }
};

}  // namespace

Callbacks::Callbacks(Emitter& emitter, const Node& kernel, const Matrices& product)
    : emitter_(emitter),
      elements_(emitter, kernel.regions[0]),
      root_(kernel.regions[0].results[0]),
      product_(product),
      right_type_(narrowest_type(product.right)),
      left_type_(narrowest_type(product.left) == right_type_ ? right_type_ : product.left.dtype()) {}

Side Callbacks::left(bool in_chunks) {
  const Source source = source_of(product_.left, left_type_);
  const auto offset_of = [&](const Dim& batch, const Shape& row, const Shape& tap, const Dim& along,
                             Matrices::Bounds& bounds) {
    Shape index = product_.left_index(batch, row, tap, bounds);
    index.back() = index.back() + along;
    return source.offset(index);
  };
  Matrices::Bounds bounds;
  const Shape window = to_shape(product_.taps), any_row = positions(product_.row_shape);
  const Dim along = position(product_.length);
  const Dim any = offset_of(position(product_.batches), any_row, positions(window), along, bounds);
  const bool across = !steps_by_one(any, along) && bounds.empty() && steps_by_one(any, any_row.back());

  const auto [scope, batch, row, k] = open(product_.rows, "row", product_.depth(), "k", "");
  const Dim tap = element_count(window) == 1 ? 0 : floor_divide(k, product_.length);
  bounds.clear();
  const Dim place =
      offset_of(batch, unflatten(row, product_.row_shape), unflatten(tap, window), k - tap * product_.length, bounds);
  Scalar offset = emitter_.index(place);
  for (const auto& [at, size] : bounds) {
    const Scalar inside = emitter_.call("within", DType::boolean, {emitter_.index(at), emitter_.index(size)});
    offset = emitter_.call(Fn::where, DType::i64, {inside, offset, emitter_.index(-1)});
  }
  const bool is_linear = bounds.empty() && steps_by_one(place, k);
  const bool is_even = bounds.empty() && steps_evenly(place, k);
  const Runs runs =
      across ? Runs{"across", any, any_row.back(), product_.row_shape.back(), steps_by_one(place, row), is_even}
             : Runs{"depth", any, along, product_.length, is_linear, is_even};
  return {{left_type_, source.buffer}, runs.grain(left_type_, in_chunks), close(scope, DType::i64, offset), is_linear};
}

Side Callbacks::right(bool in_chunks, const std::optional<PanelLayout>& layout) {
  const std::optional<Packing> packing = layout ? packing_in(*layout) : std::nullopt;
  const Source source =
      packing ? Source{emitter_.weight({*product_.right.constant(), packing})} : source_of(product_.right, right_type_);
  const auto [scope, batch, column, k] = open(product_.columns, "column", product_.depth(), "k", "");
  if (packing) {
    const std::int64_t width = layout->width, step = layout->depth_step;
    const Shape index = {batch, floor_divide(column, width), floor_divide(k, step), modulo(column, width),
                         modulo(k, step)};
    const Scalar offset = emitter_.index(flatten(index, to_shape(packing->shape())));
    return {{right_type_, source.buffer}, "Grain::depth_in_slices", close(scope, DType::i64, offset)};
  }
  const Dim offset = source.offset(product_.right_index(batch, k, column));
  const Runs runs =
      !steps_by_one(offset, column) && steps_by_one(offset, k)
          ? Runs{"depth", offset, k, product_.depth(), true, true}
          : Runs{"across", offset, column, product_.columns, steps_by_one(offset, column), steps_evenly(offset, k)};
  return {{right_type_, source.buffer},
          runs.grain(right_type_, in_chunks),
          close(scope, DType::i64, emitter_.index(offset))};
}

Statement Callbacks::finish(const std::function<Scalar(const Scalar&, const Dim&)>& then) {
  const auto [scope, batch, row, column] = open(product_.rows, "row", product_.columns, "column", "sum");
  elements_.supply(product_.node->output(), {{sum_dtype(), "sum"}, scope});
  // Fusion leaves only maps and reshapes after a contraction, so the root has its elements in the same order.
  const Dim at = product_.result_position(batch, row, column);
  const Scalar result = elements_.at(root_, unflatten(at, root_.shape()));
  return then ? close(scope, DType::f32, then(result, at)) : close(scope, root_.dtype(), result);
}

Statement Callbacks::of_right(const std::function<Scalar(const Dim&, const Dim&)>& value) {
  const auto [scope, batch, column, k] = open(product_.columns, "column", product_.depth(), "k", "");
  return close(scope, DType::f32, value(column, k));
}

Argument Callbacks::sizes() const {
  return Argument::group("product", {{"batches", product_.batches},
                                     {"rows", product_.rows},
                                     {"columns", product_.columns},
                                     {"depth", product_.depth()},
                                     {"batch_stride", product_.result_position(1, 0, 0)},
                                     {"row_stride", product_.result_position(0, 1, 0)}});
}

DType Callbacks::narrowest_type(Value x) const {
  const std::optional<Elements::Place> place = elements_.place_of(x, Shape(x.rank()), true);
  return place && is_half(place->buffer.dtype()) ? place->buffer.dtype() : x.dtype();
}

// What is not a view of memory, such as an iota, is first written out.
Callbacks::Source Callbacks::source_of(Value x, DType dtype) {
  const bool widens = dtype != x.dtype();
  if (const std::optional<Elements::Place> place = elements_.place_of(x, Shape(x.rank()), widens))
    return {emitter_.input(place->buffer),
            [this, x, widens](const Shape& index) { return elements_.place_of(x, index, widens)->offset; }};
  const std::string buffer = emitter_.scratch(x.type());
  elements_.for_each_index(x.shape(), [&](Scope* scope, const Shape& index) {
    emitter_.store(scope, buffer, x.dtype(), flatten(index, x.shape()), elements_.at(x, index));
  });
  return {buffer, [x](const Shape& index) { return flatten(index, x.shape()); }};
}

// Nothing unless the weights are a constant that fills much of its panels.
std::optional<Packing> Callbacks::packing_in(const PanelLayout& layout) const {
  const Value weights = product_.right;
  const Dim count = element_count(weights.shape());
  if (weights.constant() == nullptr || count != product_.batches * product_.depth() * product_.columns)
    return std::nullopt;
  const std::int64_t matrices = product_.batches.value();
  const bool are_groups = product_.node->op == Op::conv;
  const Packing packing{layout, are_groups ? 1 : matrices, product_.depth().value(), are_groups ? matrices : 1,
                        product_.columns.value()};
  return element_count(packing.shape()) <= 2 * count.value() ? std::optional(packing) : std::nullopt;
}

Shape Callbacks::positions(Shape sizes) {
  for (Dim& size : sizes) size = position(size);
  return sizes;
}

std::tuple<Scope*, Dim, Dim, Dim> Callbacks::open(const Dim& first, const char* first_name, const Dim& second,
                                                  const char* second_name, const char* value) {
  Kernel& kernel = emitter_.kernel();
  Shape symbols = {kernel.new_position(product_.batches, "batch"), kernel.new_position(first, first_name),
                   kernel.new_position(second, second_name)};
  emitter_.floor = emitter_.open_callback(emitter_.root(), symbols, sum_dtype(), value, "");
  for (Dim& symbol : symbols) symbol = symbol.high() == 0 ? 0 : symbol;
  return {emitter_.floor, symbols[0], symbols[1], symbols[2]};
}

Statement Callbacks::close(Scope* scope, DType dtype, const Scalar& result) {
  emitter_.give(scope, dtype, result);
  emitter_.floor = emitter_.root();
  return std::move(scope->owner);
}

}  // namespace ingot::codegen
