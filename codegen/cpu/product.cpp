#include "codegen/cpu/product.h"

#include <utility>

#include "codegen/cpu/small_product.h"
#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// Whether the value is a view, of fixed sizes, of one that `lasts`, and that is no constant.
bool is_view_of(Value value, const std::function<bool(Value)>& lasts) {
  for (; !lasts(value); value = value.node()->inputs[0]) {
    if (value.node() == nullptr || trait_of(*value.node()) != Trait::view || has_symbolic_attribute(*value.node()))
      return false;
  }
  return is_static(value.shape()) && value.constant() == nullptr;
}

// Each of these says whether tiles suit the product.
bool prepare_dot(Product& product) {
  const Value right = product.right;
  if (right.constant() != nullptr &&
      element_count(right.shape()) == product.batches * product.length * product.columns) {
    product.packing = {product.layout(), product.batches.value(), product.length.value(), 1, product.columns.value()};
  }
  // Packing at run time pays only if each packed element is used more than once.
  return product.columns != 1 && (product.rows != 1 || product.packing || product.is_prepared());
}

bool prepare_conv(Product& product) {
  const Node& node = *product.node;
  const Dim& outputs = node.output().shape().back();
  if (is_depthwise(node)) {
    const auto position = [=](const Dim&, const Dim& row, const Dim& column) { return row * outputs + column; };
    product = {{.rows = product.rows,
                .columns = outputs,
                .result_position = position,
                .node = &node,
                .left = product.left,
                .right = product.right},
               product.tiles,
               std::nullopt,
               product.is_settled};
    return true;
  }
  if (product.right.constant() != nullptr)
    product.packing = {product.layout(), 1, product.depth().value(), product.batches.value(), product.columns.value()};
  join_last_taps(product);
  return product.columns != 1 && element_count(product.taps) <= kMostSegments;
}

// A step of AMX is 16 rows by 64 bytes, and costs as much when most of that is padding.
bool suits_tall_tile(const Product& product) {
  return product.rows.high() >= 12 && (product.depth() * size_of(product.left.dtype())).high() >= 48 &&
         element_count(product.taps) <= kMostTallSegments;
}

std::int64_t choose_block_bytes(const Product& product, const Schedules& schedules) {
  constexpr std::int64_t kUsual = kBlockBytes >> 10, kLeast = 32;
  const std::int64_t weights = (product.depth() * product.columns * size_of(product.right.dtype())).high();
  if (product.rows.high() <= kMostStripRows || weights <= kLeast << 10) return kBlockBytes;
  return schedules.choose<std::int64_t>({"weight block KiB", subject_of(*product.node)}, kUsual,
                                        {kLeast, kUsual / 2, 2 * kUsual, 4 * kUsual})
         << 10;
}

}  // namespace

void join_last_taps(Product& product) {
  const Node& node = *product.node;
  const Ints dilations = node.as<op::Conv>().dilations;
  const int axes = static_cast<int>(product.taps.size());
  for (int axis = axes - 1; product.batches == 1 && axis >= 0 && !has_gaps(node, axis) && dilations[axis] == 1;
       --axis) {
    const std::int64_t taps = std::exchange(product.taps[axis], 1);
    product.length = product.length * taps;
    if (taps > 1) product.contiguous_axes = 1 + axes - axis;
    if (node.inputs[0].shape()[axis + 1] != taps) break;
  }
}

bool Product::copies_left() const {
  Value source = left;
  while (source.node() != nullptr && trait_of(*source.node()) == Trait::view) source = source.node()->inputs[0];
  return source.node_if(Op::map) != nullptr || left.dtype() != tiles[0].left;
}

std::optional<Product> find_product(const Node& kernel, const Setting& setting) {
  const GenerateOptions& options = setting.options;
  if (options.target.is_micro()) return find_small_product(kernel, options.target);
  std::optional<Matrices> matrices = find_matrices(kernel);
  if (!matrices) return std::nullopt;
  const Node& node = *matrices->node;
  // Only constant weights stay 16-bit floats. Any others are widened as they are packed.
  const bool is_narrow = multiplies_bytes(node) || (is_half(matrices->right.dtype()) &&
                                                    matrices->right.constant() != nullptr && !has_short_sums(node));
  if (!is_narrow) std::tie(matrices->left, matrices->right) = std::tie(node.inputs[0], node.inputs[1]);
  const auto type_of = [&](Value operand) { return is_narrow ? operand.dtype() : DType::f32; };
  std::optional<Product> product =
      Product{*matrices, tiles_for(options.target, type_of(matrices->left), type_of(matrices->right))};
  const auto lasts = [&](const ValueSet* values, bool if_among) {
    return values != nullptr && product->batches.is_constant() &&
           is_view_of(node.inputs[1], [&](Value value) { return values->contains(value) == if_among; });
  };
  product->is_settled = lasts(setting.settled, true);
  product->is_invariant = lasts(setting.varying, false);
  if (!(node.op == Op::dot ? prepare_dot(*product) : prepare_conv(*product))) return std::nullopt;
  if (is_depthwise(node)) {
    const std::optional<Depthwise> plan = plan_depthwise(node);
    if (!plan) return std::nullopt;
    product->routine = *plan;
  } else if (const std::optional<Staged> staged =
                 multiplies_bytes(node) ? plan_staged(node, options.target) : std::nullopt) {
    std::erase_if(product->tiles, [](const Tile& tile) { return tile.type != "DotTile" && tile.type != "PairTile"; });
    product->routine = *staged;
  } else if (is_narrow) {
    const bool is_large = suits_tall_tile(*product);
    if (!is_large) std::erase_if(product->tiles, [](const Tile& tile) { return tile.rows > kMostStripRows; });
    product->routine = Narrow{options.target.is_portable(), is_large};
  } else if (node.inputs[1].constant() == nullptr && !product->is_settled) {
    return product;
  } else if (const std::optional<Thin> thin = plan_thin(node);
             thin && options.schedules.choose({"thin", subject_of(node)}, 1, {0}) == 1) {
    product->routine = *thin;
  } else if (const std::optional<Winograd> winograd =
                 options.winograd ? plan_winograd(node, product->layout().width, options.schedules) : std::nullopt) {
    product->routine = *winograd;
  }
  const bool has_blocks =
      std::holds_alternative<std::monostate>(product->routine) || std::holds_alternative<Narrow>(product->routine);
  if (has_blocks) product->block_bytes = choose_block_bytes(*product, options.schedules);
  return product;
}

std::optional<RowCut> cut_rows(const Product& product, const Dim& items, const Dim& lines) {
  const Dim batches = product.node->op == Op::dot ? product.batches : 1;
  if (batches == items && product.rows == lines) return RowCut{1, 1};
  const Shape& shape = product.row_shape;
  for (auto axis = shape.begin(); axis != shape.end(); ++axis) {
    const Dim before = element_count(Shape(shape.begin(), axis));
    if (batches * before == items && *axis == lines) return RowCut{before, element_count(Shape(axis + 1, shape.end()))};
  }
  return std::nullopt;
}

}  // namespace ingot::codegen
