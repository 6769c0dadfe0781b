// ONNX's operators for codes of a few bits: Pack, Unpack and DequantizePacked.
#include <bit>

#include "compiler/ops/block_formats.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

// Groups of codes, each the digits of one number of `width` bits.
struct Grouping {
  std::int64_t radix;
  Ints powers;  // One for each code of a group.
  std::int64_t width;
};

Grouping grouping_of(Call& call) {
  if (call.has("bits") == call.has("radix")) fail("give either bits, or radix and group_size");
  const std::int64_t bits = call.integer("bits", 1);
  if (bits < 1 || bits > 8) fail("bits must be from 1 to 8, not {}", bits);
  Grouping grouping{call.integer("radix", std::int64_t{1} << bits)};
  const std::int64_t size = call.has("bits") ? 1 : call.integer("group_size");
  if (grouping.radix < 2 || grouping.radix > 256 || size < 1)
    fail("the radix must be from 2 to 256, and a group cannot be empty");
  std::int64_t power = 1;
  while (std::ssize(grouping.powers) < size) {
    grouping.powers.push_back(power);
    if (__builtin_mul_overflow(power, grouping.radix, &power)) fail("a group has more than 63 bits");
  }
  grouping.width = std::bit_width(static_cast<std::uint64_t>(power - 1));
  return grouping;
}

Value words(Builder& builder, const Ints& values) {
  return builder.constant(Array::from_integers(DType::u64, {std::ssize(values)}, values));
}

// Reads the last axis as one stream of fields of `from` bits, lowest first, and cuts it into `count` of `to` bits.
Value recut(Builder& builder, Value x, std::int64_t from, std::int64_t to, const Dim& count) {
  const Dim given = x.shape().back();
  const std::int64_t overlaps = (to + from - 2) / from + 1;
  const Value start = ops::multiply(builder, ops::positions(builder, count, 0, 2), builder.size(to));
  const Value place = ops::add(builder, builder.map(Fn::floor_divide, {start, builder.size(from)}),
                               ops::positions(builder, overlaps, 1, 2));
  const Value offset = ops::subtract(builder, ops::multiply(builder, place, builder.size(from)), start);
  const Value fields =
      ops::take(builder, builder.cast(x, DType::u64), ops::minimum(builder, place, builder.size(given - 1)), -1);
  const auto shifted = [&](Value bits, Fn function, Value by) {
    return ops::elementwise(builder, function, {bits, builder.cast(ops::maximum(builder, by, 0), DType::u64)});
  };
  const Value moved =
      shifted(shifted(fields, Fn::left_shift, offset), Fn::right_shift, builder.map(Fn::negative, {offset}));
  const Value joined =
      ops::sum(builder, ops::where(builder, ops::less(builder, place, builder.size(given)), moved, 0), {-1}, false);
  return ops::elementwise(builder, Fn::bitwise_and,
                          {joined, words(builder, {static_cast<std::int64_t>((std::uint64_t{1} << to) - 1)})});
}

int word_bits(DType dtype) {
  if (dtype != DType::u8 && dtype != DType::u32) fail("codes are packed in u8 or u32, not {}", name_of(dtype));
  return bits_of(dtype);
}

Results pack_bits(Call& call) {
  Builder& builder = call.builder;
  const Grouping grouping = grouping_of(call);
  const DType dtype = call.dtype("output_type", DType::u8);
  const std::int64_t axis = call.integer("axis", -1), size = std::ssize(grouping.powers);
  const Value codes = builder.cast(ops::moveaxis(builder, call.input(0), axis, -1), DType::u64);
  Shape shape = codes.shape(), filler(shape.size(), 0);
  const Dim groups = ceil_divide(shape.back(), size);
  filler.back() = groups * size - shape.back();
  shape.back() = groups;
  shape.emplace_back(size);
  const Value digits = builder.reshape(ops::pad(builder, codes, Shape(filler.size(), 0), filler), shape);
  const Value numbers = ops::sum(builder, ops::multiply(builder, digits, words(builder, grouping.powers)), {-1}, false);
  const Dim count = ceil_divide(groups * grouping.width, word_bits(dtype));
  return ops::moveaxis(builder, builder.cast(recut(builder, numbers, grouping.width, word_bits(dtype), count), dtype),
                       -1, axis);
}

Results unpack(Call& call) {
  Builder& builder = call.builder;
  const Grouping grouping = grouping_of(call);
  const std::int64_t axis = call.integer("axis", -1), size = std::ssize(grouping.powers);
  const Value packed = ops::moveaxis(builder, call.input(0), axis, -1);
  const int bits = word_bits(packed.dtype());
  const Dim room = floor_divide(packed.shape().back() * bits, grouping.width) * size;
  const Dim count = call.sizes(builder.reshape(call.input(1), {}), room)[0], groups = ceil_divide(count, size);
  const std::string what = fmt::format("{} does not hold {} codes", to_string(packed.type()), to_string(count));
  builder.require_less_equal(0, count, what);
  builder.require_equal(ceil_divide(groups * grouping.width, bits), packed.shape().back(), what);
  const Value numbers = ops::expand_dims(builder, recut(builder, packed, bits, grouping.width, groups), {-1});
  const Value leading = ops::elementwise(builder, Fn::floor_divide, {numbers, words(builder, grouping.powers)});
  const Value digits = ops::elementwise(builder, Fn::remainder, {leading, words(builder, {grouping.radix})});
  Shape shape = packed.shape();
  shape.back() = groups * size;
  const Value codes = ops::narrow(builder, builder.reshape(digits, shape), packed.rank() - 1, 0, count);
  return ops::moveaxis(builder, builder.cast(codes, DType::u8), -1, axis);
}

Results dequantize_packed(Call& call) {
  constexpr std::string_view kFamily = "gguf:";
  const std::string name = call.text("format");
  const ops::BlockFormat* format =
      name.starts_with(kFamily) ? ops::find_block_format(name.substr(kFamily.size())) : nullptr;
  if (format == nullptr) call.refuse(fmt::format("the format '{}'", name));
  const Ints shape = call.integers("shape");
  if (shape.empty() || shape.back() % format->elements != 0)
    fail("the last axis of {} is not whole blocks of {}", to_string(shape), format->elements);
  const Value blocks = call.builder.reshape(call.input(0), {element_count(shape) / format->elements, format->bytes});
  const Value reals = call.builder.reshape(ops::decode_blocks(call.builder, blocks, *format), to_shape(shape));
  return call.builder.cast(reals, call.dtype("output_dtype", DType::f32));
}

}  // namespace

void add_packed_operators(OperatorTable& table) {
  table["Pack"] = pack_bits;
  table["Unpack"] = unpack;
  table["DequantizePacked"] = dequantize_packed;
}

}  // namespace ingot::onnx
