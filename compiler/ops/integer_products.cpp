#include "compiler/ops/integer_products.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// f32 holds every integer up to this.
constexpr std::int64_t kLargestExact = 1 << 24;
// From the least value of an 8-bit type to its greatest.
constexpr std::int64_t kSpan = 255;
// Each piece is a kernel.
constexpr std::int64_t kMostPieces = 32;

Value as_reals(Builder& builder, const Offset& operand) {
  const auto& [values, zero_point] = operand;
  if (values.dtype() != DType::i8 && values.dtype() != DType::u8)
    fail("an integer product takes i8 or u8, not {}", to_string(values.type()));
  if (!zero_point) return centered(builder, values, {});
  if (zero_point.dtype() != values.dtype())
    fail("the zero point of {} cannot be {}", to_string(values.type()), to_string(zero_point.type()));
  return centered(builder, values, zero_point.rank() == 0 ? zero_point : align_to(builder, zero_point, values.shape()));
}

// The largest magnitude that the operand can have.
std::int64_t reach_of(const Offset& operand) {
  const std::optional<Array> known = operand.zero_point ? evaluate_constant(operand.zero_point) : Array(DType::i8, {});
  if (!known) return kSpan;
  const std::int64_t lowest = lowest_integer(operand.values.dtype());
  std::int64_t reach = 1;
  for (const std::int64_t zero : known->integers()) reach = std::max({reach, zero - lowest, lowest + kSpan - zero});
  return reach;
}

// How many products always have an exact sum.
std::int64_t safe_terms(const Offset& a, const Offset& b) { return kLargestExact / (reach_of(a) * reach_of(b)); }

// The right operand as [outer, depth, taps, columns], where each sum runs over the middle two.
struct Sums {
  std::int64_t depth, taps, columns;
};

// A bound on every partial sum of pieces of this length, in any order. The other operand lies in a range of kSpan
// around 0, so positive and negative weights cannot both meet its largest magnitude.
std::int64_t largest_sum(const Array& weights, const Sums& sums, std::int64_t length, std::int64_t reach) {
  std::int64_t largest = 0;
  for (std::int64_t at = 0; at < weights.size();) {
    for (std::int64_t first = 0; first < sums.depth; first += length) {
      Ints magnitude(sums.columns), net(sums.columns);
      for (std::int64_t row = 0; row < std::min(length, sums.depth - first) * sums.taps; ++row) {
        for (std::int64_t column = 0; column < sums.columns; ++column) {
          const auto weight = static_cast<std::int64_t>(weights.real(at++));
          magnitude[column] += std::abs(weight);
          net[column] += weight;
        }
      }
      for (std::int64_t column = 0; column < sums.columns; ++column) {
        const std::int64_t one_sign = (magnitude[column] + std::abs(net[column])) / 2;
        largest = std::max(largest, std::min(reach * magnitude[column], kSpan * one_sign));
      }
    }
  }
  return largest;
}

// How much of the depth each piece takes, or nothing if there would be too many. `right` is b as reals.
std::optional<std::int64_t> piece_length(const Offset& a, const Offset& b, Value right, const Sums& sums) {
  if (sums.depth * sums.taps <= safe_terms(a, b)) return sums.depth;
  const std::optional<Array> weights = evaluate_constant(right);
  for (std::int64_t pieces = 1; pieces <= kMostPieces;) {
    const std::int64_t length = ceil_divide(sums.depth, pieces).value();
    if (length * sums.taps <= safe_terms(a, b)) return length;
    const std::int64_t largest = weights ? largest_sum(*weights, sums, length, reach_of(a)) : kLargestExact + 1;
    if (largest <= kLargestExact) return length;
    pieces = std::max(pieces + 1, pieces * largest / kLargestExact);
  }
  return std::nullopt;
}

Value sum_pieces(Builder& builder, std::int64_t depth, std::int64_t length,
                 const std::function<Value(std::int64_t first, std::int64_t count)>& piece) {
  Value total = builder.cast(piece(0, length), DType::i32);
  for (std::int64_t first = length; first < depth; first += length)
    total = add(builder, total, builder.cast(piece(first, std::min(length, depth - first)), DType::i32));
  return total;
}

// One axis as two.
Value split_axis(Builder& builder, Value x, int axis, const Dim& outer, const Dim& inner) {
  Shape shape = x.shape();
  shape[axis] = inner;
  shape.insert(shape.begin() + axis, outer);
  return builder.reshape(x, shape);
}

// For a depth that is open or very long: the pieces are a batch.
Value batched_pieces(Builder& builder, Value left, Value right, std::int64_t longest) {
  const Dim depth = left.shape().back(), pieces = ceil_divide(depth, longest), length = min(depth, longest);
  const auto cut = [&](Value x, int axis) {
    Shape after(x.rank());
    after[axis] = max(pieces * length - depth, 0);
    return split_axis(builder, pad(builder, x, Shape(x.rank()), after), axis, pieces, length);
  };
  left = swapaxes(builder, cut(left, left.rank() - 1), -2, -3);
  return sum(builder, builder.cast(matmul(builder, left, cut(right, right.rank() - 2)), DType::i32), {-3}, false);
}

}  // namespace

Value integer_matmul(Builder& builder, const Offset& a, const Offset& b) {
  Value left = as_reals(builder, a), right = as_reals(builder, b);
  const std::string what =
      fmt::format("cannot multiply {} by {}", to_string(a.values.type()), to_string(b.values.type()));
  if (left.rank() == 0 || right.rank() == 0) throw ShapeError(what + " as matrices");
  Ints added;
  if (left.rank() == 1) added.push_back(-2);
  if (right.rank() == 1) added.push_back(-1);
  if (left.rank() == 1) left = expand_dims(builder, left, {0});
  if (right.rank() == 1) right = expand_dims(builder, right, {1});
  const int across = left.rank() - 1, down = right.rank() - 2;
  const Dim depth = (left.shape()[across].is_constant() ? left.shape()[across] : right.shape()[down]);
  left = with_size(builder, left, across, depth, what);
  right = with_size(builder, right, down, depth, what);

  if (depth.high() <= safe_terms(a, b))
    return squeeze(builder, builder.cast(matmul(builder, left, right), DType::i32), added);
  // The columns matter only if they are constants.
  const std::optional<std::int64_t> length =
      depth.is_constant() ? piece_length(a, b, right, {depth.value(), 1, right.shape().back().low()}) : std::nullopt;
  if (!length) return squeeze(builder, batched_pieces(builder, left, right, safe_terms(a, b)), added);
  const Value total = sum_pieces(builder, depth.value(), *length, [&](std::int64_t first, std::int64_t count) {
    const Value columns = narrow(builder, left, across, first, count);
    return matmul(builder, columns, narrow(builder, right, down, first, count));
  });
  return squeeze(builder, total, added);
}

Value integer_conv(Builder& builder, const Offset& x, const Offset& weights, const Sliding& sliding,
                   std::int64_t groups) {
  Value image = as_reals(builder, x);
  const Value filter = as_reals(builder, weights);
  std::optional<std::int64_t> length;
  if (is_static(filter.shape()) && filter.rank() > 2 && image.rank() == filter.rank() && groups > 0) {
    const Ints sizes = evaluate(filter.shape());
    length = piece_length(x, weights, filter, {sizes[1], element_count(Ints(sizes.begin() + 2, sizes.end())), 1});
  }
  if (!length) {
    image = builder.cast(image, DType::i32);
    return conv(builder, image, builder.cast(filter, DType::i32), {}, sliding, groups);
  }
  const std::int64_t depth = filter.shape()[1].value();
  if (length == depth) return builder.cast(conv(builder, image, filter, {}, sliding, groups), DType::i32);
  const std::string what = fmt::format("cannot convolve {} with the weights {}", to_string(x.values.type()),
                                       to_string(weights.values.type()));
  image = with_size(builder, image, 1, groups * depth, what);
  return sum_pieces(builder, depth, *length, [&](std::int64_t first, std::int64_t count) {
    Shape shape = image.shape();
    shape[1] = groups * count;
    const Value channels =
        groups == 1
            ? narrow(builder, image, 1, first, count)
            : builder.reshape(narrow(builder, split_axis(builder, image, 1, groups, depth), 2, first, count), shape);
    return conv(builder, channels, narrow(builder, filter, 1, first, count), {}, sliding, groups);
  });
}

}  // namespace ingot::ops
