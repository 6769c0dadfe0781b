#include "codegen/cpu/tiled.h"

#include <algorithm>
#include <cmath>

#include "codegen/cpu/epilogue.h"
#include "codegen/cpu/left_rows.h"
#include "codegen/cpu/spacing.h"
#include "codegen/kernel/code.h"
#include "codegen/kernel/short_indices.h"
#include "compiler/ir/primitive.h"
#include "runtime/kernels/small_sizes.h"

namespace ingot::codegen {
namespace {

constexpr std::int64_t kFewBlocks = 4;

// A few microseconds of work, which a second thread would not shorten.
constexpr std::int64_t kMostRowWeights = 32768;

bool is_finite(Value weights) {
  const Array* known = weights.constant();
  for (std::int64_t i = 0; known != nullptr && i < known->size(); ++i) {
    if (!std::isfinite(known->real(i))) return false;
  }
  return known != nullptr;
}

class Tiling {
 public:
  Tiling(const Block& region, const Product& product, Emitter& emitter, const Band* band)
      : region_(region),
        root_(region.results[0]),
        node_(*product.node),
        product_(product),
        emitter_(emitter),
        elements_(emitter, region),
        band_(band),
        scope_(band != nullptr ? band->scope : emitter.root()) {}

  void run() {
    Invoke call = std::visit([&](const auto& plan) { return call_for(plan); }, product_.routine);
    call.callbacks.push_back(write_epilogue(emitter_, elements_, scope_, product_, root_));
    if (!std::holds_alternative<Depthwise>(product_.routine)) call.tiles = product_.tiles;
    scope_->add(std::move(call));
  }

 private:
  Invoke call_for(std::monostate) {
    if (node_.op == Op::dot && !product_.packing && !product_.is_prepared() && band_ == nullptr) return call_unpacked();
    const Arguments operands = {{"left", left_.buffer()}, {"right", packed_right()}};
    if (band_ == nullptr && is_small_row())
      return {"kernels/contraction",
              "contract_row",
              {{"Columns", product_.columns}, {"Length", product_.length}},
              operands};
    const auto [range, least_rows] = part_to_compute();
    return {"kernels/contraction",
            "contract",
            Arguments{{"Segments", element_count(product_.taps)}} + tile_limits(least_rows) +
                Arguments{{"Finite", product_.padded && is_finite(node_.inputs[1]) ? 1 : 0}} + unusual_block(),
            Arguments{range, {"columns", product_.columns}, {"length", product_.length}} + operands +
                Arguments{{"zeros", product_.padded ? zeros(product_.length) : "nullptr"}},
            {left_.locate()}};
  }

  Invoke call_for(const Narrow& plan) {
    const Arguments operands = {{"left", left_.buffer()}, {"right", packed_right()}};
    const auto type_of = [](Value operand) { return fmt::format("Types::{}", name_of(operand.dtype())); };
    const Arguments kind = {{"Left", type_of(product_.left)},
                            {"Right", type_of(product_.right)},
                            Argument::flag("Portable", plan.is_portable)};
    const Dim& length = product_.length;
    if (band_ == nullptr && is_small_row()) {
      return {"kernels/narrow_contraction", "contract_narrow_row",
              kind + Arguments{{"Columns", product_.columns}, {"Length", length}}, operands};
    }
    const auto [range, least_rows] = part_to_compute();
    return {"kernels/narrow_contraction",
            "contract_narrow",
            kind +
                Arguments{Argument::flag("Large", plan.is_large),
                          {"Segments", element_count(product_.taps)},
                          {"Length", length.is_constant() ? length : 0}} +
                tile_limits(least_rows) + unusual_block(),
            Arguments{range, {"columns", product_.columns}, {"length", length}} + operands +
                Arguments{{"zeros", product_.padded ? zeros(length) : "nullptr"}},
            {left_.locate()}};
  }

  Invoke call_for(const Small& plan) {
    constexpr std::string_view kHeader = "kernels/small_contraction";
    const std::string left = left_.buffer();
    const Arguments operands = {{"left", left},
                                {"right", product_.packing ? packed_right() : elements_.dense_buffer(product_.right)}};
    const Dim &length = product_.length, &columns = product_.columns;
    const bool is_grouped = node_.op == Op::conv && !product_.packing;
    const Arguments sizes = {{"Length", length},
                             {"Columns", columns},
                             {"Pitch", product_.packing ? 0
                                       : is_grouped     ? columns * product_.batches
                                                        : columns}};
    if (band_ == nullptr && !plan.is_depthwise && left_.is_one_row())
      return {kHeader, "contract_small_row", sizes, operands};

    const DType offsets = is_short_index(left_.element_count_in_memory()) ? DType::i32 : DType::i64;
    const Arguments offset_type = {{"Offset", std::string(value_type(offsets))}};
    const Arguments part = {part_to_compute().first}, fill = {{"fill", product_.padded ? zeros(length) : "nullptr"}};
    const std::int64_t segments = element_count(product_.taps);
    if (plan.is_depthwise) {
      return {kHeader,
              "depthwise_small",
              Arguments{{"Taps", segments}, {"Channels", columns}} + offset_type,
              part + operands + fill,
              {left_.locate(offsets)}};
    }
    const int size = static_cast<int>(size_of(product_.left.dtype())),
              depth = static_cast<int>(product_.depth().value());
    const bool joins = size == 1 && length.value() % kWidestSmallStep != 0;
    const std::int64_t located = segments > kMostStackSegments ? segments * size_of(offsets) + kMicroAlignment : 0;
    const std::int64_t scratch = located + strip_bytes(depth, size) + (joins ? depth + kWidestSmallStep : 0);
    return {kHeader,
            "contract_small",
            Arguments{{"Segments", segments}} + sizes + offset_type,
            part + Arguments{{"batch_step", is_grouped ? columns : columns * depth}} + operands + fill +
                Arguments{{"scratch", emitter_.passing_scratch(scratch)}},
            {left_.locate(offsets)}};
  }

  // With the fewest rows that it can have.
  std::pair<Argument, Dim> part_to_compute() const {
    Shape part = {0, product_.batches, 0, product_.rows};
    Dim least_rows = product_.rows;
    if (band_ != nullptr) {
      const auto [items_in_batch, rows_in_line] = *cut_rows(product_, band_->items, band_->lines);
      Dim item = band_->item;
      if (node_.op == Op::dot && product_.batches != 1) {
        part[0] = floor_divide(item, items_in_batch);
        part[1] = part[0] + 1;
        item = item - part[0] * items_in_batch;
      }
      part[2] = (item * band_->lines + band_->first) * rows_in_line;
      part[3] = (item * band_->lines + band_->last) * rows_in_line;
      least_rows = rows_in_line;
    }
    return {
        Argument::group(
            "part", {{"first_batch", part[0]}, {"last_batch", part[1]}, {"first_row", part[2]}, {"last_row", part[3]}}),
        least_rows};
  }

  Arguments unusual_block() const {
    return product_.block_bytes == kBlockBytes ? Arguments() : Arguments{{"BlockBytes", product_.block_bytes}};
  }

  // Only the tiles that such a product can use are compiled.
  Arguments tile_limits(const Dim& least_rows) const {
    return {{"LeastRows", std::clamp<std::int64_t>(least_rows.low(), 1, kManyRows)},
            {"MostRows", std::min<std::int64_t>(product_.rows.high(), kManyRows)},
            {"Columns", product_.columns.is_constant() ? product_.columns : 0}};
  }

  Invoke call_unpacked() {
    Dim left_step = 1;
    const Dim depth = product_.depth(), panels = ceil_divide(product_.columns, panel_);
    // Every block reads the whole left operand, and uses only a part of each cache line of a transposed one.
    const bool has_many_blocks =
        depth.low() <= kLongestWholeSum && (depth * product_.columns).low() > kFewBlocks * kBlockFloats;
    const std::string left = left_.buffer(has_many_blocks ? nullptr : &left_step);
    const Dim block = min(panels * panel_ * depth, kBlockFloats);
    const Dim waiting = min(product_.rows, kMostWaitingRows) * kBlockColumns * min(max(depth - kLongestWholeSum, 0), 1);
    const Type scratch{DType::f32, {block + waiting}};
    return {"kernels/unpacked",
            "contract_unpacked",
            tile_limits(product_.rows),
            {{"batches", product_.batches},
             {"rows", product_.rows},
             {"columns", product_.columns},
             {"depth", depth},
             {"left_step", left_step},
             {"block_floats", block},
             {"floats", block + waiting},
             {"left", left},
             {"scratch", emitter_.scratch(scratch)},
             {"spare", emitter_.spare(scratch)}},
            {left_.locate(), pack_block(panels)}};
  }

  // The loops follow the operand's own order: a whole line of the block at a time, or else down each panel.
  Statement pack_block(const Dim& panels) {
    Kernel& kernel = emitter_.kernel();
    const Dim depth = product_.depth(), batch = kernel.new_position(product_.batches, "batch");
    const Shape bounds = {kernel.new_position(panels, "first"), kernel.new_position(panels + 1, "last"),
                          kernel.new_position(depth + 1, "first"), kernel.new_position(depth + 1, "last")};
    Scope* callback = emitter_.floor =
        emitter_.open_callback(scope_, concatenated({batch}, bounds), DType::f32, "", "block");
    const Dim any_column = kernel.new_position(product_.columns);
    const std::optional<Elements::Place> place =
        elements_.place_of(node_.inputs[1], product_.right_index(0, 0, any_column));
    const bool by_lines = place && linear_coefficient(place->offset, name_of(any_column)) == Dim(1);
    const auto over_panels = [&](Scope* scope) { return emitter_.open_loop(scope, bounds[0], bounds[1], panels); };
    const auto over_depth = [&](Scope* scope) { return emitter_.open_loop(scope, bounds[2], bounds[3], depth); };
    const Loop outer = by_lines ? over_depth(callback) : over_panels(callback);
    const Loop inner = by_lines ? over_panels(outer.scope) : over_depth(outer.scope);
    const Dim &panel = (by_lines ? inner : outer).position, &k = (by_lines ? outer : inner).position;
    pack_line(inner.scope, "block", ((panel - bounds[0]) * (bounds[3] - bounds[2]) + k - bounds[2]) * panel_,
              {or_zero(batch), panel, k});
    emitter_.close(inner.scope, callback);
    emitter_.floor = emitter_.root();
    return std::move(callback->owner);
  }

  Invoke call_for(const Winograd& plan) {
    const Dim& channels = node_.inputs[0].shape().back();
    emitter_.kernel().saved_flops = count_flops(node_) - plan.flops;
    if (product_.is_settled) return call_swappable(plan);
    const Packing packing{product_.layout(),        plan.positions(), channels.value(), 1,
                          product_.columns.value(), plan.tile};
    const Array& filter = *node_.inputs[1].constant();
    return {"kernels/winograd",
            "winograd",
            {{"Tile", plan.tile}},
            {images(),
             {"capacity", plan.round_tiles},
             {"copies", plan.copies},
             {"input", elements_.dense_buffer(node_.inputs[0])},
             {"channel_weights", emitter_.weight({winograd_channel_weights(filter, panel_), {}})},
             {"zeros", zeros(channels)},
             {"filter", emitter_.weight({filter, packing})},
             {"direct_filter", packed_right()},
             {"scratch", emitter_.scratch({DType::f32, {plan.scratch_floats}})}}};
  }

  Invoke call_swappable(const Winograd& plan) {
    constexpr std::string_view kHeader = "kernels/swappable_winograd";
    const Dim &channels = node_.inputs[0].shape().back(), panels = ceil_divide(product_.columns, panel_);
    Emitter before;
    Tiling(region_, product_, before, nullptr).pack_into(Emitter::kOutput, {1, panels, 9 * channels, panel_});
    before.root()->add(Invoke{kHeader,
                              "prepare_winograd",
                              {{"Tile", plan.tile}},
                              {{"channels", channels}, {"columns", product_.columns}, {"parts", Emitter::kOutput}}});
    // As FilterParts lays them out.
    const Dim lines = (9 + plan.positions()) * panels * channels + ceil_divide(channels, panel_) + 1;
    return {kHeader,
            "swappable_winograd",
            {{"Tile", plan.tile}},
            {images(),
             {"capacity", plan.round_tiles},
             {"copies", plan.copies},
             {"input", elements_.dense_buffer(node_.inputs[0])},
             {"zeros", zeros(channels)},
             {"parts", emitter_.prepared(before.finish({DType::f32, {lines, panel_}}))},
             {"scratch", emitter_.scratch({DType::f32, {plan.scratch_floats}})}}};
  }

  Invoke call_for(const Depthwise& plan) {
    const ImageInput input = find_images(node_.inputs[0], emitter_, elements_, false);
    return {
        "kernels/depthwise", "depthwise", plan.tile + Arguments{Argument::flag("PixelsTurn", input.pixels.turns())},
        image_lines() + input.arguments() + Arguments{{"filter", dense_right()}, {"zeros", zeros(product_.columns)}}};
  }

  Invoke call_for(const Thin& plan) {
    const Arguments input = find_images(node_.inputs[0], emitter_, elements_, true).arguments();
    return {"kernels/thin", "thin", plan.constants, image_lines() + input + Arguments{{"filter", packed_right()}}};
  }

  Invoke call_for(const Staged& plan) {
    Arguments lines = image_lines();
    std::erase_if(lines, [](const Argument& each) { return each.name == "window_height"; });
    const Arguments input = find_images(node_.inputs[0], emitter_, elements_, true).arguments();
    return {
        "kernels/staged", "staged", plan.constants,
        lines + input +
            Arguments{{"filter", emitter_.weight(staged_filter(node_, product_.layout()))}, {"fill", product_.fill()}}};
  }

  // The images, the lines to compute, counted over all of them, and the window's shape across lines.
  Arguments image_lines() const {
    const Shape& result = node_.output().shape();
    const Dim first = band_ != nullptr ? band_->item * band_->lines + band_->first : 0;
    const Dim last = band_ != nullptr ? band_->item * band_->lines + band_->last
                                      : element_count(Shape(result.begin(), result.end() - 2));
    const auto conv = node_.as<op::Conv>();
    const bool is_flat = result.size() == 3;
    return {images(),
            {"first_line", first},
            {"last_line", last},
            {"window_height", is_flat ? 1 : node_.inputs[1].shape()[0]},
            {"stride_y", is_flat ? 1 : conv.strides[0]},
            {"dilation_y", is_flat ? 1 : conv.dilations[0]}};
  }

  // Against so few weights, blocking would only cost.
  bool is_small_row() const {
    const Dim weights = product_.columns * product_.length;
    return weights.is_constant() && weights.value() <= kMostRowWeights && left_.is_one_row();
  }

  // What padding reads.
  std::string zeros(const Dim& count) {
    const DType dtype = product_.tiles[0].left;
    return emitter_.weight({Array::from_integers(dtype, {count.value()}, Ints(count.value(), product_.fill())), {}});
  }

  // A convolution on one axis is an image of one line.
  Argument images() const {
    const auto as_image = [](Shape shape) {
      if (shape.size() == 3) shape.insert(shape.begin() + 1, 1);
      return shape;
    };
    const Shape input = as_image(node_.inputs[0].shape()), result = as_image(node_.output().shape()),
                before = node_.as<op::Conv>().before;
    return Argument::group("images", {{"count", input[0]},
                                      {"height", input[1]},
                                      {"width", input[2]},
                                      {"channels", input[3]},
                                      {"result_height", result[1]},
                                      {"result_width", result[2]},
                                      {"columns", result[3]},
                                      {"top", before.size() > 1 ? before[0] : 0},
                                      {"left", before.back()}});
  }

  std::string packed_right() {
    if (product_.packing) return emitter_.weight({*product_.right.constant(), product_.packing});
    const auto [dtype, width, step] = product_.layout();
    const Type panels{
        dtype,
        {product_.batches, ceil_divide(product_.columns, width), ceil_divide(product_.depth(), step), width * step}};
    if (!product_.is_prepared()) return pack_into(emitter_.scratch(panels), panels.shape);
    Emitter before;
    Tiling(region_, product_, before, nullptr).pack_into(Emitter::kOutput, panels.shape);
    return emitter_.prepared(before.finish(panels), product_.is_invariant);
  }

  std::string dense_right() {
    const Value right = node_.inputs[1];
    if (!product_.is_settled || elements_.dense_source(right)) return elements_.dense_buffer(right);
    Emitter before;
    Elements elements(before, region_);
    elements.for_each_index(right.shape(), [&](Scope* scope, const Shape& index) {
      before.store(scope, Emitter::kOutput, DType::f32, flatten(index, right.shape()), elements.at(right, index));
    });
    return emitter_.prepared(before.finish({DType::f32, right.shape()}));
  }

  std::string pack_into(const std::string& buffer, Shape lines) {
    if (product_.layout().depth_step > 1) return interleave_into(buffer, lines);
    lines.pop_back();
    elements_.for_each_index(lines, [&](Scope* scope, const Shape& index) {
      pack_line(scope, buffer, flatten(index, lines) * panel_, index);
    });
    return buffer;
  }

  std::string interleave_into(const std::string& buffer, const Shape& lines) {
    const DType dtype = product_.layout().dtype;
    const std::int64_t step = product_.layout().depth_step;
    const Shape matrices = {product_.batches, product_.depth(), product_.columns};
    if (element_count(lines) != element_count(matrices)) {
      elements_.for_each_index({element_count(lines)}, [&](Scope* scope, const Shape& index) {
        emitter_.store(scope, buffer, dtype, index[0], emitter_.literal(dtype, 0));
      });
    }
    elements_.for_each_index(matrices, [&](Scope* scope, const Shape& index) {
      const Dim &k = index[1], &column = index[2];
      const Shape place = {index[0], floor_divide(column, panel_), floor_divide(k, step),
                           modulo(column, panel_) * step + modulo(k, step)};
      emitter_.store(scope, buffer, dtype, flatten(place, lines),
                     elements_.at(node_.inputs[1], product_.right_index(index[0], k, column)));
    });
    return buffer;
  }

  // One line of a panel. `index` is its batch, its panel and its depth.
  void pack_line(Scope* scope, const std::string& buffer, const Dim& offset, const Shape& index) {
    const Dim first = index[1] * panel_;
    const Dim width = modulo(product_.columns, panel_) == 0 ? panel_ : min(product_.columns - first, panel_);
    const Loop used = emitter_.open_loop(scope, 0, width, min(product_.columns, panel_));
    emitter_.store(used.scope, buffer, DType::f32, offset + used.position,
                   elements_.at(node_.inputs[1], product_.right_index(index[0], index[2], first + used.position)));
    emitter_.close(used.scope, scope);
    if (width == panel_) return;
    // The sums of the spare columns are never read, but stale bits there could be subnormals, which are slow.
    const Loop spare = emitter_.open_loop(scope, width, panel_, panel_);
    emitter_.store(spare.scope, buffer, DType::f32, offset + spare.position, emitter_.literal(DType::f32, 0));
    emitter_.close(spare.scope, scope);
  }

  const Block& region_;
  Value root_;
  const Node& node_;
  const Product& product_;
  Emitter& emitter_;
  Elements elements_;
  const Band* band_;  // Null for the whole result.
  Scope* scope_;
  std::int64_t panel_ = product_.layout().width;
  LeftRows left_{product_, emitter_, elements_, scope_};
};

}  // namespace

Kernel lower_to_tiles(const Node& kernel, const Product& product) {
  Emitter emitter;
  Tiling(kernel.regions[0], product, emitter, nullptr).run();
  return emitter.finish(kernel.output().type());
}

void lower_to_tiles(const Node& kernel, const Product& product, Emitter& emitter, const Band* band) {
  Tiling(kernel.regions[0], product, emitter, band).run();
}

}  // namespace ingot::codegen
