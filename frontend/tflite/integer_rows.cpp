// The operators that normalise quantised data along its last axis.
#include <algorithm>
#include <cmath>

#include "compiler/support/shape_error.h"
#include "frontend/tflite/integer_operators.h"
#include "frontend/tflite/integer_tables.h"

namespace ingot::tflite {
namespace {

Formula along_rows(Fn function, const Formula& x) {
  if (x.value.rank() == 0) fail_on_shape("the input must have an axis, but is {}", to_string(x.value.type()));
  return {*x.builder, x.builder->reduce(function, x, {x.value.rank() - 1})};
}

// The sum of terms from 0 to `most`. It saturates.
Formula total_of_rows(const Formula& terms, double most) {
  if (static_cast<double>(terms.value.shape().back().high()) * most <= kHighestWord) return along_rows(Fn::add, terms);
  return cast_to(lesser_of(along_rows(Fn::add, cast_to(terms, DType::i64)), kHighestWord), DType::i32);
}

// How far each element is below the largest of its row, as i32.
Formula gaps_of_rows(Call& call) {
  const Formula x(call.builder, call.stored(0));
  return cast_to(along_rows(Fn::maximum, x), DType::i32) - cast_to(x, DType::i32);
}

// Turns gaps between bytes into exponents, as Q5.
struct Exponents {
  explicit Exponents(double unit) : scale(ops::to_fixed_scale(std::min(std::ldexp(unit, 26), kHighestWord) / 4)) {
    if (!(unit > 0x1p-26)) fail("the input's scale, times beta, must be above 2^-26, but is {}", unit);
    scale.shift += 2;
    widest = std::floor(std::ldexp(31, 26 - scale.shift));
  }

  Formula of(const Formula& gaps) const { return rescaled(-lesser_of(gaps, widest), {scale}); }

  ops::FixedScale scale;
  double widest;  // Beyond this gap, the exponential counts as 0.
};

constexpr int kExponentialSumBits = 12;

// Q0. The table ends where its entries would add nothing to the sum, and so to no result either.
Formula exponentials_of(const Formula& gaps, const Exponents& exponents) {
  Ints entries = tabulated([&](const Formula& bytes) {
                   const Formula all = cast_to(bytes, DType::i32);
                   return choose(all > exponents.widest, 0, fixed_exp(exponents.of(all), 5));
                 }).integers();
  const auto is_nothing = [](std::int64_t entry) { return entry < 1 << (kExponentialSumBits - 1); };
  const auto last = std::ranges::find_if(entries, is_nothing);
  if (last == entries.end()) return entry_of(Array::from_integers(DType::i32, {std::ssize(entries)}, entries), gaps);
  entries.erase(last, entries.end());
  entries.push_back(0);
  return entry_of(Array::from_integers(DType::i32, {std::ssize(entries)}, entries),
                  lesser_of(gaps, static_cast<double>(entries.size() - 1)));
}

// x / 2^count, rounded, for an x that is not negative and any count above 0.
Formula shift_upper(const Formula& x, const Formula& count_less_one) { return ((x >> count_less_one) + 1) >> 1; }

// Q12, and at least 1.
Formula sum_of_exponentials(const Formula& exponentials) {
  return total_of_rows(shift_upper(exponentials, kExponentialSumBits - 1), 0x1p19);
}

Value softmax_of_bytes(Call& call, double unit) {
  const Tensor& output = coded(call, call.output_tensor(), {call.input_tensor(0).dtype, DType::i16});
  require_output_units(call, std::ldexp(1, -output.bits), lowest_integer(output.stored_dtype()));
  const Formula exponentials = exponentials_of(gaps_of_rows(call), Exponents(unit));
  const Normalized total = normalized(sum_of_exponentials(exponentials), 31 - kExponentialSumBits);
  // A fixed product with no i64. Where doubling wraps, it takes away exactly 2^32.
  const Formula doubled = fixed_reciprocal(total.value) << 1;
  const Formula shares = map_of(Fn::multiply_high, {exponentials, doubled}) + masked(exponentials, doubled >> 31);
  return to_codes(shift_upper(shares, (kExponentialSumBits + 29 - output.bits) - total.places), range_of(output));
}

// One table has exp over [-10, 0], and another has 1 / (1 + x) over [0, 1].
Value softmax_of_words(Call& call, double unit) {
  coded(call, call.output_tensor(), {DType::i16});
  require_output_units(call, 0x1p-15, 0);
  constexpr TableUnits kResults = {2.0F / 65535, 0};
  const Formula exponents = rescaled(-gaps_of_rows(call), {ops::to_fixed_scale(unit / (10.0 / 65535))});
  const Formula exponentials = interpolated(limited(exponents, -65535, 0) + 32767, {10.0F / 65535, 32767}, kResults,
                                            [](float x) { return std::exp(x); });
  const Normalized total = normalized(total_of_rows(exponentials, 32767), 14);
  const Formula inverse = interpolated(lesser_of(shift_upper(total.value, 13) - 3 * 32768, 32767),
                                       {1.0F / 65535, -32768}, kResults, [](float x) { return 1 / (1 + x); });
  return to_codes(shift_upper(exponentials * inverse, 29 - total.places), range_of(call.output_tensor()));
}

Value integer_softmax(Call& call) {
  const Tensor& input = coded(call, call.input_tensor(0), kAllCodes);
  const double unit = double{input.scale()} * call.options.real(0);
  if (!(unit > 0)) call.refuse("quantised data and a beta that is not positive");
  return input.dtype == DType::i16 ? softmax_of_words(call, unit) : softmax_of_bytes(call, unit);
}

Value integer_log_softmax(Call& call) {
  require_codes(call, kByteCodes);
  require_output_units(call, 1.0 / 16, 255);
  const Exponents exponents(call.input_tensor(0).scale());
  const Formula gaps = gaps_of_rows(call), logarithm = fixed_log(sum_of_exponentials(exponentials_of(gaps, exponents)));
  // The output ends at -16, and stopping a little below that keeps the difference within a Q5.
  const Formula result = shift_rounding(greater_of(exponents.of(gaps), -17 * 0x1p26) - logarithm, 22);
  return to_codes(choose(gaps > exponents.widest, -255, result), range_of(call.output_tensor()));
}

Value integer_l2_normalization(Call& call) {
  require_codes(call, kByteCodes);
  require_output_units(call, 1.0 / 128, 128);
  if (fused_activation(call) != Activation::none) call.refuse("quantised data and a fused activation");
  const Formula x = input_steps(call);
  const VaryingScale inverse = inverse_root(along_rows(Fn::add, x * x));
  // The output's 7 bits go into the shift for int8, and into the operand for uint8.
  const bool is_signed_byte = call.output_tensor().dtype == DType::i8;
  const Formula steps =
      is_signed_byte ? rescaled_by(x, {inverse.multiplier, inverse.shift + 7}) : rescaled_by(x << 7, inverse);
  return to_codes(steps, range_of(call.output_tensor()));
}

}  // namespace

void add_integer_rows(OperatorTable& table) {
  table.add_integer("SOFTMAX", integer_softmax);
  table.add_integer("LOG_SOFTMAX", integer_log_softmax);
  table.add_integer("L2_NORMALIZATION", integer_l2_normalization);
}

}  // namespace ingot::tflite
