#include "codegen/cpu/tiled.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/cpu/depthwise.h"
#include "codegen/cpu/thin.h"
#include "codegen/cpu/winograd.h"
#include "codegen/kernel/elements.h"
#include "compiler/primitives/primitive.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;

// As in runtime/contraction.h.
constexpr std::int64_t kMostSegments = 128;
constexpr std::int64_t kManyRows = 36;

// A few microseconds of work, which a second thread would not shorten.
constexpr std::int64_t kMostRowWeights = 32768;

Shape concatenated(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

bool is_finite(Value weights) {
  const Array* known = weights.constant();
  for (std::int64_t i = 0; known != nullptr && i < known->size(); ++i) {
    if (!std::isfinite(known->real(i))) return false;
  }
  return known != nullptr;
}

// A matmul or a convolution, seen as `batches` products of [rows, segments * length] by [segments * length, columns].
struct Product {
  Dim batches = 1;
  Dim rows;
  Dim columns;
  Dim length;
  Ints taps;  // The segments, as the sizes of a convolution's window.

  bool padded = false;
  std::optional<Weight::Packing> packing;  // How to read the right operand, if it is constant.

  // The left operand's index at the start of a segment, and the Dims that must each be below a size for it to exist.
  using Bounds = std::vector<std::pair<Dim, Dim>>;
  std::function<Shape(const Dim& batch, const Shape& row, const Shape& tap, Bounds&)> left_index;
  Shape row_shape;  // What the rows are numbered over.
  // How many of the left operand's last axes a segment runs over.
  int contiguous_axes = 1;
  std::function<Shape(const Dim& batch, const Dim& k, const Dim& column)> right_index;
  std::function<Dim(const Dim& batch, const Dim& row, const Dim& column)> result_position;

  Dim depth() const { return element_count(taps) * length; }
};

std::optional<Product> describe_dot(const Node& node) {
  const Shape& shape = node.output().shape();
  const Value right = node.inputs[1];
  // Leading axes along which the right operand repeats are more rows.
  std::ptrdiff_t split = right.rank() - 2;
  while (split > 0 && right.shape()[split - 1] == 1) --split;
  const Shape batch_shape(shape.begin(), shape.begin() + split), row_shape(shape.begin() + split, shape.end() - 1);
  Product product{element_count(batch_shape), element_count(row_shape), shape.back(), node.inputs[0].shape().back()};
  if (right.constant() != nullptr &&
      element_count(right.shape()) == product.batches * product.length * product.columns) {
    product.packing = {product.batches.value(), product.length.value(), 1, product.columns.value()};
  }
  // Packing at run time pays only if each packed element is used more than once.
  if (product.columns == 1 || (product.rows == 1 && !product.packing)) return std::nullopt;
  const auto index = [=](const Dim& batch, const Shape& row, const Dim& column) {
    return concatenated(concatenated(unflatten(batch, batch_shape), row), {column});
  };
  product.row_shape = row_shape;
  product.left_index = [=, &node](const Dim& batch, const Shape& row, const Shape&, Product::Bounds&) {
    return dot_indices(node, index(batch, row, 0), 0).first;
  };
  product.right_index = [=, &node](const Dim& batch, const Dim& k, const Dim& column) {
    return dot_indices(node, index(batch, Shape(row_shape.size()), column), k).second;
  };
  product.result_position = [rows = product.rows, columns = product.columns](const Dim& batch, const Dim& row,
                                                                             const Dim& column) {
    return (batch * rows + row) * columns + column;
  };
  return product;
}

std::optional<Product> describe_conv(const Node& node) {
  const Value x = node.inputs[0], w = node.inputs[1];
  if (!is_static(w.shape())) return std::nullopt;
  const Attributes& attributes = node.attributes;
  const Ints strides = attributes.integers("strides"), dilations = attributes.integers("dilations"),
             spread = attributes.integers("input_dilations");
  const Shape before = attributes.dims("before"), after = attributes.dims("after");
  const Ints filter = evaluate(w.shape());
  const int axes = x.rank() - 2;
  const std::int64_t groups = attributes.integer("groups"), channels = filter[axes], outputs = filter.back();
  const Shape row_shape(node.output().shape().begin(), node.output().shape().end() - 1);
  const auto has_gaps = [=](int axis) { return before[axis].high() > 0 || after[axis].high() > 0 || spread[axis] > 1; };

  Product product{groups, element_count(row_shape), outputs / groups, channels,
                  Ints(filter.begin(), filter.begin() + axes)};
  if (is_depthwise(node))
    return Product{
        .rows = product.rows,
        .columns = outputs,
        .result_position = [=](const Dim&, const Dim& row, const Dim& column) { return row * outputs + column; }};
  if (w.constant() != nullptr) {
    product.packing = {1, element_count(filter) / outputs, groups, outputs / groups};
  }
  if (groups == 1 && !has_gaps(axes - 1) && dilations.back() == 1 && product.taps.back() > 1) {
    // A whole row of the window lies together in memory.
    product.length = channels * std::exchange(product.taps.back(), 1);
    product.contiguous_axes = 2;
  }
  if (product.columns == 1 || element_count(product.taps) > kMostSegments) return std::nullopt;
  for (int axis = 0; axis < axes; ++axis) product.padded = product.padded || has_gaps(axis);

  product.row_shape = row_shape;
  product.left_index = [=](const Dim& batch, Shape index, const Shape& tap, Product::Bounds& bounds) {
    for (int axis = 0; axis < axes; ++axis) {
      const Dim at = index[axis + 1] * strides[axis] + tap[axis] * dilations[axis] - before[axis];
      index[axis + 1] = floor_divide(at, spread[axis]);
      if (has_gaps(axis)) bounds.emplace_back(index[axis + 1], x.shape()[axis + 1]);
      if (spread[axis] > 1) bounds.emplace_back(modulo(at, spread[axis]), 1);
    }
    return concatenated(index, {batch * channels});
  };
  const Dim columns = product.columns;
  product.right_index = [=](const Dim& batch, const Dim& k, const Dim& column) {
    return concatenated(unflatten(k, Shape(w.shape().begin(), w.shape().end() - 1)), {batch * columns + column});
  };
  product.result_position = [=](const Dim& batch, const Dim& row, const Dim& column) {
    return row * outputs + batch * columns + column;
  };
  return product;
}

class Tiling {
 public:
  Tiling(const Block& region, const Node& node, Product product)
      : root_(region.results[0]), node_(node), product_(std::move(product)), elements_(emitter_, region) {}

  Kernel contract() {
    const std::string left = left_buffer(), right = packed_right();
    if (is_small_row())
      return end_with(routine("contract_row", {product_.columns.value(), product_.length.value()}, {}, {left, right}));
    const Ints constants = {element_count(product_.taps), std::clamp<std::int64_t>(product_.rows.low(), 1, kManyRows),
                            std::min(product_.rows.high(), kManyRows),
                            product_.columns.is_constant() ? product_.columns.value() : 0,
                            product_.padded && is_finite(node_.inputs[1]) ? 1 : 0};
    Statement call =
        routine("contract", constants, {product_.batches, product_.rows, product_.columns, product_.length},
                {left, right, product_.padded ? zeros(product_.length) : "nullptr"});
    call.body.push_back(locate());
    return end_with(std::move(call));
  }

  Kernel winograd(const Winograd& plan) {
    const Dim& channels = node_.inputs[0].shape().back();
    const Weight::Packing packing{plan.positions(), channels.value(), 1, product_.columns.value(), plan.tile};
    emitter_.kernel().saved_flops = count_flops(node_) - plan.flops;
    return on_images("winograd", {plan.tile}, {plan.round_tiles, plan.copies},
                     {elements_.dense_buffer(node_.inputs[0]), emitter_.weight({*node_.inputs[1].constant(), packing}),
                      zeros(channels), emitter_.scratch({DType::f32, {plan.scratch_floats}})});
  }

  Kernel depthwise(const Depthwise& plan) {
    return on_images(
        "depthwise", plan.tile, plan.vertical,
        {elements_.dense_buffer(node_.inputs[0]), elements_.dense_buffer(node_.inputs[1]), zeros(product_.columns)});
  }

  Kernel thin(const Thin& plan) {
    return on_images("thin", plan.constants, plan.vertical, {elements_.dense_buffer(node_.inputs[0]), packed_right()});
  }

 private:
  // Whether the product is one row, at the start of its buffer, against so few weights that blocking would only cost.
  bool is_small_row() const {
    const Dim weights = product_.columns * product_.length;
    if (product_.batches * product_.rows * element_count(product_.taps) != 1 || product_.padded) return false;
    Product::Bounds bounds;
    return weights.is_constant() && weights.value() <= kMostRowWeights &&
           left_offset(product_.left_index(0, Shape(product_.row_shape.size()), Shape(product_.taps.size()), bounds)) ==
               0;
  }

  Dim left_offset(const Shape& index) const {
    return in_place_ ? elements_.place_of(node_.inputs[0], index)->offset : flatten(index, node_.inputs[0].shape());
  }

  std::string zeros(const Dim& count) { return emitter_.weight({Array(DType::f32, {count.value()}), {}}); }

  static Statement routine(const std::string& name, const Ints& constants, const Shape& sizes,
                           const std::vector<std::string>& buffers) {
    const std::string list = to_string(constants);
    Statement call{.kind = Kind::invoke, .function = fmt::format("{}<{}>", name, list.substr(1, list.size() - 2))};
    for (const Dim& size : sizes) call.operands.push_back({DType::i64, size});
    for (const std::string& buffer : buffers) call.operands.push_back({DType::f32, buffer});
    return call;
  }

  // Calls a routine that starts with runtime/'s Images. A convolution on one axis is an image of one line.
  Kernel on_images(const std::string& name, const Ints& constants, const Ints& sizes,
                   const std::vector<std::string>& buffers) {
    const auto as_image = [](Shape shape) {
      if (shape.size() == 3) shape.insert(shape.begin() + 1, 1);
      return shape;
    };
    const Shape input = as_image(node_.inputs[0].shape()), result = as_image(node_.output().shape()),
                before = node_.attributes.dims("before");
    const Shape images =
        concatenated(input, {result[1], result[2], result[3], before.size() > 1 ? before[0] : 0, before.back()});
    Statement call = routine(name, constants, concatenated(images, to_shape(sizes)), buffers);
    call.grouped = static_cast<int>(images.size());
    return end_with(std::move(call));
  }

  Kernel end_with(Statement call) {
    call.body.push_back(finish());
    emitter_.root()->owner.body.push_back(std::move(call));
    return emitter_.finish(root_.type());
  }

  // The operand is read where it is if its segments are contiguous f32, whatever views lie between.
  std::string left_buffer() {
    const Value x = node_.inputs[0];
    Shape index;
    for (const Dim& size : x.shape()) index.push_back(size == 1 ? 0 : emitter_.kernel().new_position(size));
    const std::optional<Elements::Place> place = elements_.place_of(x, index);
    in_place_ = place && x.dtype() == DType::f32;
    Dim stride = 1;
    for (int axis = x.rank() - 1; in_place_ && axis >= x.rank() - product_.contiguous_axes; --axis) {
      in_place_ = index[axis] == 0 || linear_coefficient(place->offset, name_of(index[axis])) == stride;
      stride = stride * x.shape()[axis];
    }
    return in_place_ ? emitter_.input(place->buffer) : elements_.copy_to_scratch(x);
  }

  std::string packed_right() {
    const Value w = node_.inputs[1];
    if (product_.packing) return emitter_.weight({*w.constant(), product_.packing});
    const Shape outer = {product_.batches, ceil_divide(product_.columns, kPanel), product_.depth()};
    std::string buffer = emitter_.scratch({DType::f32, concatenated(outer, {kPanel})});
    elements_.for_each_index(outer, [&](Scope* scope, const Shape& index) {
      const Dim first = index[1] * kPanel, offset = flatten(index, outer) * kPanel;
      const Dim width = modulo(product_.columns, kPanel) == 0 ? kPanel : min(product_.columns - first, kPanel);
      const Loop used = emitter_.open_loop(scope, 0, width, min(product_.columns, kPanel));
      emitter_.store(used.scope, buffer, DType::f32, offset + used.position,
                     elements_.at(w, product_.right_index(index[0], index[2], first + used.position)));
      emitter_.close(used.scope, scope);
      if (width == kPanel) return;
      // The sums of the spare columns are never read, but stale bits there could be subnormals, which are slow.
      const Loop spare = emitter_.open_loop(scope, width, kPanel, kPanel);
      emitter_.store(spare.scope, buffer, DType::f32, offset + spare.position, emitter_.literal(DType::f32, 0));
      emitter_.close(spare.scope, scope);
    });
    return buffer;
  }

  Scope* open_callback(const Shape& symbols, const std::string& buffer, DType dtype, bool writes) {
    Statement callback{.kind = Kind::callback, .dtype = dtype, .buffer = buffer, .ordered = writes};
    for (const Dim& symbol : symbols) callback.operands.push_back({DType::i64, symbol});
    return emitter_.open(emitter_.root(), std::move(callback), symbols);
  }

  static Dim or_zero(const Dim& position) { return position.high() == 0 ? 0 : position; }

  // Division by an open size is slow, so each is done once for the row, not for each of its taps.
  Shape split_row(Dim row) {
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

  Statement locate() {
    const Dim batch = emitter_.kernel().new_position(product_.batches, "batch"),
              row = emitter_.kernel().new_position(product_.rows, "row");
    Scope* callback = open_callback({batch, row}, "offsets", DType::i64, true);
    const Shape row_index = split_row(or_zero(row)), window = to_shape(product_.taps);
    Shape tap(window.size());
    Scope* scope =
        emitter_.open_loops(callback, window, identity_permutation(static_cast<int>(window.size())), tap, true);
    Product::Bounds bounds;
    Scalar offset = emitter_.index(left_offset(product_.left_index(or_zero(batch), row_index, tap, bounds)));
    for (const auto& [position, size] : bounds) {
      const Scalar inside = emitter_.call("within", DType::boolean, {emitter_.index(position), emitter_.index(size)});
      offset = emitter_.call("where", DType::i64, {inside, offset, emitter_.index(-1)});
    }
    emitter_.store(scope, "offsets", DType::i64, flatten(tap, window), offset);
    emitter_.close(scope, callback);
    return std::move(callback->owner);
  }

  Statement finish() {
    Kernel& kernel = emitter_.kernel();
    const Dim batch = kernel.new_position(product_.batches, "batch"), row = kernel.new_position(product_.rows, "row");
    const Dim first = kernel.new_position(product_.columns, "first"),
              last = kernel.new_position(product_.columns + 1, "last");
    Scope* callback = open_callback({batch, row, first, last}, "sums", DType::f32, false);
    emitter_.floor = callback;  // It is not called for an empty product.
    const Loop column = emitter_.open_loop(callback, first, last, product_.columns);
    if (product_.columns.is_constant())
      column.scope->owner.multiple = static_cast<int>(std::gcd(product_.columns.value(), kPanel));
    elements_.supply(node_.output(), emitter_.load("sums", DType::f32, column.position - first));
    // Fusion leaves only maps and reshapes after a contraction, so the root has its elements in the same order.
    const Dim position = product_.result_position(or_zero(batch), or_zero(row), column.position);
    emitter_.store(column.scope, Emitter::kOutput, root_.dtype(), position,
                   elements_.at(root_, unflatten(position, root_.shape())));
    emitter_.close(column.scope, callback);
    return std::move(callback->owner);
  }

  Value root_;
  const Node& node_;
  Product product_;
  Emitter emitter_;
  Elements elements_;
  bool in_place_ = false;
};

}  // namespace

std::optional<Kernel> lower_to_tiles(const Node& kernel, const GenerateOptions& options) {
  const Block& region = kernel.regions[0];
  const auto found = std::find_if(region.nodes.begin(), region.nodes.end(),
                                  [](const auto& node) { return trait_of(*node) == Trait::contraction; });
  if (found == region.nodes.end()) return std::nullopt;
  const Node& node = **found;
  if (computed_dtype(node.output().dtype()) != DType::f32) return std::nullopt;
  for (const Value value : {node.output(), node.inputs[0], node.inputs[1]}) {
    if (element_count(value.shape()) == 0) return std::nullopt;
  }
  std::optional<Product> product = node.op == Op::dot ? describe_dot(node) : describe_conv(node);
  if (!product) return std::nullopt;
  Tiling tiling(region, node, std::move(*product));
  if (is_depthwise(node)) {
    const std::optional<Depthwise> plan = plan_depthwise(node);
    return plan ? std::optional(tiling.depthwise(*plan)) : std::nullopt;
  }
  if (const std::optional<Thin> plan = plan_thin(node)) return tiling.thin(*plan);
  const std::optional<Winograd> plan = options.winograd ? plan_winograd(node) : std::nullopt;
  return plan ? tiling.winograd(*plan) : tiling.contract();
}

}  // namespace ingot::codegen
