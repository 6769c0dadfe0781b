#include "compiler/ops/rearrange.h"

#include "compiler/ops/movement.h"
#include "compiler/support/mapped.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// The sizes of the last three axes.
std::array<Dim, 3> last_three(Value x) {
  if (x.rank() < 3) fail_on_shape("{} is not an image", to_string(x.type()));
  return {x.shape().end()[-3], x.shape().end()[-2], x.shape().back()};
}

// Splits the last three axes into `parts`, puts those in another order, and joins them as `sizes`.
Value rearranged(Builder& builder, Value x, const Shape& parts, const Ints& order, const Shape& sizes) {
  Shape shape(x.shape().begin(), x.shape().end() - 3), result = shape;
  Ints axes = identity_permutation(x.rank() - 3);
  for (const std::int64_t axis : order) axes.push_back(x.rank() - 3 + axis);
  shape.insert(shape.end(), parts.begin(), parts.end());
  result.insert(result.end(), sizes.begin(), sizes.end());
  return builder.reshape(builder.transpose(builder.reshape(x, shape), axes), result);
}

Dim positive_block(std::int64_t size) {
  if (size < 1 || size > kLargestSize) fail("a block cannot have the size {}", size);
  return size;
}

// From [batch, size 1, block 1, size 2, block 2..., rest...] to [blocks..., batch, sizes..., rest...].
Ints blocks_first(Value x, const Ints& blocks) {
  const auto count = std::ssize(blocks);
  if (count >= x.rank()) fail_on_shape("the blocks {} do not suit {}", to_string(blocks), to_string(x.type()));
  Ints order;
  for (std::int64_t i = 0; i < count; ++i) order.push_back(2 * i + 2);
  order.push_back(0);
  for (std::int64_t i = 0; i < count; ++i) order.push_back(2 * i + 1);
  while (std::ssize(order) < x.rank() + count) order.push_back(std::ssize(order));
  return order;
}

Shape for_space(Shape amounts, int rank) {
  amounts.insert(amounts.begin(), 0);
  amounts.resize(rank);
  return amounts;
}

}  // namespace

Value space_to_depth(Builder& builder, Value x, std::int64_t block) {
  const auto [height, width, depth] = last_three(x);
  const Dim side = positive_block(block), rows = floor_divide(height, side), columns = floor_divide(width, side);
  return rearranged(builder, x, {rows, side, columns, side, depth}, {0, 2, 1, 3, 4},
                    {rows, columns, side * side * depth});
}

Value depth_to_space(Builder& builder, Value x, std::int64_t block) {
  const auto [height, width, depth] = last_three(x);
  const Dim side = positive_block(block), fewer = floor_divide(depth, side * side);
  return rearranged(builder, x, {height, width, side, side, fewer}, {0, 2, 1, 3, 4},
                    {height * side, width * side, fewer});
}

Value pixel_shuffle(Builder& builder, Value x, const Dim& factor) {
  const auto [channels, height, width] = last_three(x);
  const Dim fewer = floor_divide(channels, factor * factor);
  return rearranged(builder, x, {fewer, factor, factor, height, width}, {0, 3, 1, 4, 2},
                    {fewer, height * factor, width * factor});
}

Value pixel_unshuffle(Builder& builder, Value x, const Dim& factor) {
  const auto [channels, height, width] = last_three(x);
  const Dim rows = floor_divide(height, factor), columns = floor_divide(width, factor);
  return rearranged(builder, x, {channels, rows, factor, columns, factor}, {0, 2, 4, 1, 3},
                    {channels * factor * factor, rows, columns});
}

Value channel_shuffle(Builder& builder, Value x, const Dim& groups) {
  Shape shape = x.shape();
  Dim& channels = shape[normalize_axis(1, x.rank())];
  channels = floor_divide(channels, groups);
  shape.insert(shape.begin() + 1, groups);
  return builder.reshape(swapaxes(builder, builder.reshape(x, shape), 1, 2), x.shape());
}

Value space_to_batch(Builder& builder, Value x, const Ints& blocks, const Shape& before, const Shape& after,
                     Value fill) {
  const Ints order = blocks_first(x, blocks);
  x = pad(builder, x, for_space(before, x.rank()), for_space(after, x.rank()), "constant", fill);
  Shape sizes = x.shape(), split = {sizes[0]};
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    sizes[i + 1] = floor_divide(sizes[i + 1], positive_block(blocks[i]));
    split.insert(split.end(), {sizes[i + 1], blocks[i]});
  }
  split.insert(split.end(), sizes.begin() + std::ssize(blocks) + 1, sizes.end());
  sizes[0] = sizes[0] * element_count(blocks);
  return builder.reshape(builder.transpose(builder.reshape(x, split), order), sizes);
}

Value batch_to_space(Builder& builder, Value x, const Ints& blocks, const Shape& before, const Shape& after) {
  const Ints order = inverse_permutation(blocks_first(x, blocks));
  Shape sizes = x.shape();
  sizes[0] = floor_divide(sizes[0], element_count(mapped(blocks, positive_block)));
  Shape split = sizes;
  split.insert(split.begin(), blocks.begin(), blocks.end());
  for (std::size_t i = 0; i < blocks.size(); ++i) sizes[i + 1] = sizes[i + 1] * blocks[i];
  x = builder.reshape(builder.transpose(builder.reshape(x, split), order), sizes);
  return pad(builder, x, for_space(mapped(before, std::negate()), x.rank()),
             for_space(mapped(after, std::negate()), x.rank()));
}

std::pair<Shape, Shape> amounts_in_pairs(Builder& builder, const Shape& amounts, std::size_t count) {
  if (amounts.size() != 2 * count) fail_on_shape("{} amounts do not suit {} axes", amounts.size(), count);
  std::pair<Shape, Shape> sides;
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    builder.require_less_equal(0, amounts[i], "padding and cropping cannot be negative");
    (i % 2 == 0 ? sides.first : sides.second).push_back(amounts[i]);
  }
  return sides;
}

}  // namespace ingot::ops
