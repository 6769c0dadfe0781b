#include "compiler/ops/block_formats.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"

namespace ingot::ops {

// Reads the fields of every block at once. Each result has a row for each block.
class Blocks {
 public:
  Blocks(Builder& builder, Value bytes) : builder(builder), bytes_(bytes) {}

  Builder& builder;

  Value bytes(int offset, int count) const {
    return builder.cast(narrow(builder, bytes_, 1, offset, count), DType::i32);
  }
  Value signed_bytes(int offset, int count) const { return builder.cast(bytes(offset, count), DType::i8); }

  // Codes of `bits` bits. Each run of bytes gives the lowest code of every byte in it, then the next of each, and so
  // on.
  Value codes(int offset, int count, int bits, int run) const {
    const Value runs = builder.reshape(bytes(offset, count), {rows(), count / run, 1, run});
    const Value shifts = multiply(builder, positions(builder, 8 / bits, 2, 4, DType::i32), bits);
    const Value shifted = elementwise(builder, Fn::right_shift, {runs, shifts});
    return builder.reshape(elementwise(builder, Fn::bitwise_and, {shifted, (1 << bits) - 1.0}),
                           {rows(), count * 8 / bits});
  }

  // low + high * unit
  Value joined(Value low, Value high, int unit) const { return add(builder, low, multiply(builder, high, unit)); }
  Value minus(Value x, Operand y) const { return subtract(builder, x, y); }

  Value real(int offset, DType dtype = DType::f16) const {
    Value bits = bytes(offset, 1);
    for (int i = 1; i < size_of(dtype); ++i) bits = joined(bits, bytes(offset + i, 1), 1 << 8 * i);
    bits = builder.cast(bits, dtype == DType::f16 ? DType::u16 : DType::u32);
    return builder.cast(builder.add(op::Cast{Fn::bitcast, dtype}, {bits}), DType::f32);
  }

  Value looked_up(const std::vector<double>& table, Value codes) const {
    return take(builder, builder.constant(Array::from_reals(DType::f32, {std::ssize(table)}, table)), codes, 0);
  }

  // Each of a row's factors, and of its offsets, serves an equal run of its codes.
  Value scaled(Value codes, Value factors, Value offsets = {}) const {
    const Dim runs = factors.shape()[1];
    const Value grouped =
        builder.reshape(builder.cast(codes, DType::f32), {rows(), runs, floor_divide(codes.shape()[1], runs)});
    Value result = multiply(builder, grouped, expand_dims(builder, factors, {2}));
    if (offsets) result = add(builder, result, expand_dims(builder, offsets, {2}));
    return builder.reshape(result, codes.shape());
  }

 private:
  const Dim& rows() const { return bytes_.shape()[0]; }

  Value bytes_;
};

namespace {

const std::vector<double> kNonLinear = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
// Twice the values of f4e2m1, so the scales that go with these are halved.
const std::vector<double> kDoubledFloats = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

std::vector<double> for_each_byte(double (*value)(int)) {
  std::vector<double> table(256);
  for (int byte = 0; byte < 256; ++byte) table[byte] = value(byte);
  return table;
}

Value five_bits(const Blocks& b, int offset) {
  return b.joined(b.codes(offset + 4, 16, 4, 16), b.codes(offset, 4, 1, 1), 16);
}

// The eight scales and eight minima of a block have six bits each. The last four of each borrow two from the first
// four.
Value with_six_bit_scales(const Blocks& b, Value codes) {
  const auto six_bits = [&](int offset, int nibble) {
    const Value first = elementwise(b.builder, Fn::bitwise_and, {b.bytes(offset, 4), 63});
    const Value borrowed = elementwise(b.builder, Fn::right_shift, {b.bytes(offset, 4), 6});
    const Value last = b.joined(narrow(b.builder, b.codes(12, 4, 4, 4), 1, 4 * nibble, 4), borrowed, 16);
    return concatenate(b.builder, {first, last}, 1);
  };
  const Value scales = b.scaled(six_bits(4, 0), b.real(0));
  return b.scaled(codes, scales, b.builder.map(Fn::negative, {b.scaled(six_bits(8, 1), b.real(2))}));
}

Value q2_k(const Blocks& b) {
  const auto nibbles = [&](int which) { return narrow(b.builder, b.codes(0, 16, 4, 16), 1, 16 * which, 16); };
  const Value scales = b.scaled(nibbles(0), b.real(80));
  return b.scaled(b.codes(16, 64, 2, 32), scales, b.builder.map(Fn::negative, {b.scaled(nibbles(1), b.real(82))}));
}

Value q3_k(const Blocks& b) {
  const Value scales = b.minus(b.joined(b.codes(96, 8, 4, 8), b.codes(104, 4, 2, 4), 16), 32);
  return b.scaled(b.minus(b.joined(b.codes(32, 64, 2, 32), b.codes(0, 32, 1, 32), 4), 4),
                  b.scaled(scales, b.real(108)));
}

Value q6_k(const Blocks& b) {
  const Value codes = b.minus(b.joined(b.codes(0, 128, 4, 64), b.codes(128, 64, 2, 32), 16), 32);
  return b.scaled(codes, b.scaled(b.signed_bytes(192, 16), b.real(208)));
}

Value iq4_xs(const Blocks& b) {
  const Value scales = b.minus(b.joined(b.codes(4, 4, 4, 1), b.codes(2, 2, 2, 1), 16), 32);
  return b.scaled(b.looked_up(kNonLinear, b.codes(8, 128, 4, 16)), b.scaled(scales, b.real(0)));
}

// A byte is a fraction of 256, whose leading digits in base 3 are the codes.
Value tq1_0(const Blocks& b) {
  Values digits;
  for (const auto [offset, count, places] : {std::array{0, 32, 5}, std::array{32, 16, 5}, std::array{48, 4, 4}}) {
    Value fraction = b.bytes(offset, count);
    for (int place = 0; place < places; ++place) {
      const Value tripled = multiply(b.builder, fraction, 3);
      digits.push_back(elementwise(b.builder, Fn::right_shift, {tripled, 8}));
      fraction = elementwise(b.builder, Fn::bitwise_and, {tripled, 255});
    }
  }
  return b.scaled(b.minus(concatenate(b.builder, digits, 1), 1), b.real(52));
}

Value mxfp4(const Blocks& b) {
  const Value scale = b.looked_up(for_each_byte([](int byte) { return std::ldexp(1.0, byte - 128); }), b.bytes(0, 1));
  return b.scaled(b.looked_up(kDoubledFloats, b.codes(1, 16, 4, 16)), scale);
}

// The scales are f8e4m3fn without the sign, and with 0 for the NaN.
Value nvfp4(const Blocks& b) {
  const auto halved = [](int byte) {
    const int exponent = byte >> 3 & 15, mantissa = byte & 7;
    return byte == 127 ? 0 : std::ldexp(exponent == 0 ? mantissa : mantissa + 8, std::max(exponent, 1) - 11);
  };
  return b.scaled(b.looked_up(kDoubledFloats, b.codes(4, 32, 4, 8)), b.looked_up(for_each_byte(halved), b.bytes(0, 4)));
}

using B = const Blocks&;

const BlockFormat kFormats[] = {
    {"q1_0", 128, 18, [](B b) { return b.scaled(b.looked_up({-1, 1}, b.codes(2, 16, 1, 1)), b.real(0)); }},
    {"q2_0", 64, 18, [](B b) { return b.scaled(b.minus(b.codes(2, 16, 2, 1), 1), b.real(0)); }},
    {"q4_0", 32, 18, [](B b) { return b.scaled(b.minus(b.codes(2, 16, 4, 16), 8), b.real(0)); }},
    {"q4_1", 32, 20, [](B b) { return b.scaled(b.codes(4, 16, 4, 16), b.real(0), b.real(2)); }},
    {"q5_0", 32, 22, [](B b) { return b.scaled(b.minus(five_bits(b, 2), 16), b.real(0)); }},
    {"q5_1", 32, 24, [](B b) { return b.scaled(five_bits(b, 4), b.real(0), b.real(2)); }},
    {"q8_0", 32, 34, [](B b) { return b.scaled(b.signed_bytes(2, 32), b.real(0)); }},
    {"q8_1", 32, 36, [](B b) { return b.scaled(b.signed_bytes(4, 32), b.real(0)); }},
    {"q2_k", 256, 84, q2_k},
    {"q3_k", 256, 110, q3_k},
    {"q4_k", 256, 144, [](B b) { return with_six_bit_scales(b, b.codes(16, 128, 4, 32)); }},
    {"q5_k", 256, 176,
     [](B b) { return with_six_bit_scales(b, b.joined(b.codes(48, 128, 4, 32), b.codes(16, 32, 1, 32), 16)); }},
    {"q6_k", 256, 210, q6_k},
    {"q8_k", 256, 292, [](B b) { return b.scaled(b.signed_bytes(4, 256), b.real(0, DType::f32)); }},
    {"iq4_nl", 32, 18, [](B b) { return b.scaled(b.looked_up(kNonLinear, b.codes(2, 16, 4, 16)), b.real(0)); }},
    {"iq4_xs", 256, 136, iq4_xs},
    {"tq1_0", 256, 54, tq1_0},
    {"tq2_0", 256, 66, [](B b) { return b.scaled(b.minus(b.codes(0, 64, 2, 32), 1), b.real(64)); }},
    {"mxfp4", 32, 17, mxfp4},
    {"nvfp4", 64, 36, nvfp4},
};

}  // namespace

const BlockFormat* find_block_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &BlockFormat::name);
  return found != std::end(kFormats) ? found : nullptr;
}

Value decode_blocks(Builder& builder, Value blocks, const BlockFormat& format) {
  if (blocks.dtype() != DType::u8) fail("quantised blocks are u8, not {}", name_of(blocks.dtype()));
  return format.decode(Blocks(builder, blocks));
}

}  // namespace ingot::ops
