#include "frontend/tflite/integer_tables.h"

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/lookup.h"

namespace ingot::tflite {
namespace {

constexpr int kByteValues = 256;
constexpr int kTablePieces = 512;

// Each point is moved by half of the error in the middle of the piece after it.
Array table_of_pieces(TableUnits from, TableUnits to, const RealFunction& function) {
  const auto real = [](TableUnits units, std::int64_t code) {
    return units.scale * static_cast<float>(code - units.zero_point);
  };
  const float first = real(from, -32768), last = real(from, 32767), width = (last - first) / kTablePieces;
  const float gain = 65536 / (real(to, 32767) - real(to, -32768));
  const auto start_of = [&](int piece) { return first + static_cast<float>(piece) * width; };
  Array table(DType::i16, {kTablePieces + 1});
  for (int piece = 0; piece < kTablePieces; ++piece) {
    const float point = std::round(function(start_of(piece)) * gain);
    const float chord = std::round((function(start_of(piece + 1)) * gain + point) / 2);
    const float error = chord - std::round(function(start_of(piece) + width / 2) * gain);
    table.set_real(piece, std::isinf(point) ? point : point - std::round(error / 2));
  }
  table.set_real(kTablePieces, std::round(function(last) * gain));
  return table;
}

// 2^16 / (1 + exp(-i / 24)), also moved by half of the error in the middle of the next piece.
Array logistic_points() {
  const auto exact = [](double position) { return 65536 / (1 + std::exp(-position / 24)); };
  Array table(DType::u16, {kByteValues});
  for (int i = 0; i + 1 < kByteValues; ++i)
    table.set_real(i, std::round(exact(i) + (exact(i + 0.5) - (exact(i) + exact(i + 1)) / 2) / 2));
  table.set_integer(kByteValues - 1, 65535);
  return table;
}

// The logistic function of |x|, whose lowest `bits` lie between two points, in units of 2^-(16 + bits).
Formula between_logistic_points(const Formula& x, int bits, double beyond) {
  const Array points = logistic_points();
  const Formula size = magnitude_of(x), whole = size >> bits, position = lesser_of(whole, kByteValues - 2);
  const Formula below = cast_to(entry_of(points, position), DType::i32);
  const Formula rise = cast_to(entry_of(points, position + 1), DType::i32) - below;
  return choose(whole > kByteValues - 2, beyond, (below << bits) + masked(size, (1 << bits) - 1) * rise);
}

}  // namespace

Array tabulated(const IntegerFunction& function) {
  Builder builder;
  const Value bytes =
      builder.constant(Array::from_integers(DType::u8, {kByteValues}, identity_permutation(kByteValues)));
  const std::optional<Array> table = evaluate_constant(function({builder, bytes}));
  INGOT_ASSERT(table.has_value());
  return *table;
}

Formula entry_of(const Array& table, const Formula& position) {
  Builder& builder = *position.builder;
  return {builder, ops::gather(builder, builder.constant(table), {builder.cast(position, DType::i32)}, 0)};
}

Formula interpolated(const Formula& x, TableUnits from, TableUnits to, const RealFunction& function) {
  const Array table = table_of_pieces(from, to, function);
  const Formula piece = (x >> 7) + kTablePieces / 2.0, start = entry_of(table, piece);
  const Formula rise = cast_to(entry_of(table, piece + 1) - start, DType::i32);
  return cast_to(start, DType::i32) + ((rise * masked(x, 127) + 64) >> 7);
}

Value through_table(const Formula& stored, const Tensor& from, const Tensor& to, const RealFunction& function) {
  if (from.dtype == DType::i16) {
    const Formula result = interpolated(cast_to(stored, DType::i32), {from.scale(), from.zero_point()},
                                        {to.scale(), to.zero_point()}, function);
    return cast_to(result, DType::i16);
  }
  const float gain = 1 / to.scale();
  Array table(DType::u8, {kByteValues});
  for (int code = 0; code < kByteValues; ++code) {
    const float real = from.scale() * static_cast<float>(code - from.stored_zero_point());
    table.set_real(code, std::round(function(real) * gain) + static_cast<float>(to.stored_zero_point()));
  }
  return entry_of(table, stored);
}

Formula interpolated_logistic(const Formula& x) {
  const Formula upper = between_logistic_points(x, 9, 0x7FFF << 10);
  return (choose(x < 0, 0x1p25 - 1 - upper, upper) + 512) >> 10;
}

// tanh(x) is 2 * logistic(2x) - 1.
Formula interpolated_tanh(const Formula& x) {
  const Formula upper = between_logistic_points(x, 8, 0xFFFF << 8) - 0x1p23;
  return (choose(x < 0, -1 - upper, upper) + 128) >> 8;
}

}  // namespace ingot::tflite
