// Bilinear resizing of quantised images. It works on the codes, and does not look at scales.
#include "compiler/ops/creation.h"
#include "compiler/ops/lookup.h"
#include "compiler/support/shape_error.h"
#include "frontend/tflite/integer_operators.h"

namespace ingot::tflite {
namespace {

constexpr int kPositionBits = 10;

// For each place along one axis of the result, the two that it lies between.
struct Neighbours {
  int axis;
  Value before, after;
  Formula weight;  // Of the second, with the result's rank.
};

// Positions are in units of 1/1024 for signed codes. For uint8 they are floats, as in LiteRT.
Neighbours neighbours_along(Call& call, int axis, const Dim& size) {
  Builder& builder = call.builder;
  const bool aligns_corners = call.options.flag(2), uses_centers = call.options.flag(3);
  if (aligns_corners && uses_centers) fail("align_corners and half_pixel_centers exclude each other");
  const Dim length = call.stored(0).shape()[axis], spared = aligns_corners ? min(max(size - 1, 0), 1) : Dim(0);
  const Dim from = length - spared, to = max(size - spared, 1);
  const auto number = [&](const Dim& value, DType dtype) {
    return Formula(builder, ops::size_as(builder, value, dtype));
  };
  const auto place = [&](const Formula& whole) {
    return lesser_of(greater_of(whole, 0), number(length - 1, DType::i32));
  };
  const auto neighbours = [&](const Formula& before, const Formula& after, const Formula& weight) -> Neighbours {
    return {axis, builder.reshape(before, {size}), builder.reshape(after, {size}), weight};
  };
  if (call.input_tensor(0).dtype == DType::u8) {
    const Formula index(builder, ops::positions(builder, size, axis, 4, DType::f32));
    const Formula step = number(from, DType::f32) / number(to, DType::f32);
    const Formula position = uses_centers ? (index + 0.5) * step - 0.5 : index * step;
    const Formula before = place(cast_to(position, DType::i32));
    return neighbours(before, place(cast_to(map_of(Fn::ceil, {position}), DType::i32)),
                      position - cast_to(before, DType::f32));
  }
  const Formula index(builder, ops::positions(builder, size, axis, 4, DType::i32));
  const Formula step = number(floor_divide(from * (1 << kPositionBits) + floor_divide(to, 2), to), DType::i32);
  const Formula position = uses_centers ? index * step + (step >> 1) - (1 << (kPositionBits - 1)) : index * step;
  const Formula before = place(position >> kPositionBits);
  return neighbours(before, place((position + ((1 << kPositionBits) - 1)) >> kPositionBits),
                    position - (before << kPositionBits));
}

Value integer_bilinear(Call& call) {
  const DType dtype = require_codes(call, kAllCodes);
  warn_unless_alike(call, call.input_tensor(0), call.output_tensor());
  Builder& builder = call.builder;
  require_rank(call.stored(0), 4, "the input");
  const Shape size = call.sizes(1);
  if (size.size() != 2) fail_on_shape("the size must be a height and a width, not {}", to_string(size));
  const Neighbours down = neighbours_along(call, 1, size[0]), across = neighbours_along(call, 2, size[1]);
  const DType wide = dtype == DType::u8 ? DType::f32 : dtype == DType::i8 ? DType::i32 : DType::i64;
  const double one = dtype == DType::u8 ? 1 : 1 << kPositionBits;
  const auto corner = [&](bool is_lower, bool is_right) {
    const auto weight = [&](const Neighbours& pair, bool is_second) {
      return cast_to(is_second ? pair.weight : one - pair.weight, wide);
    };
    const Value rows = ops::gather(builder, call.stored(0), {is_lower ? down.after : down.before}, down.axis);
    const Formula codes(builder, ops::gather(builder, rows, {is_right ? across.after : across.before}, across.axis));
    return cast_to(codes, wide) * weight(down, is_lower) * weight(across, is_right);
  };
  Formula total = corner(false, false);
  for (const int which : {1, 2, 3}) total = total + corner(which % 2 == 1, which >= 2);
  if (dtype == DType::u8) return cast_to(total + 0.5, DType::u8);
  // Halves go away from zero, among the true values.
  const auto offset = static_cast<double>(call.input_tensor(0).stored_offset());
  const Formula mean = shift_rounding(total - offset * one * one, 2 * kPositionBits);
  return cast_to(mean + offset, call.output_tensor().stored_dtype());
}

}  // namespace

void add_integer_resize(OperatorTable& table) { table.add_integer("RESIZE_BILINEAR", integer_bilinear); }

}  // namespace ingot::tflite
