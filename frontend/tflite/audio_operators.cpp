// The integer audio features of TensorFlow Lite Micro's signal library: a window, the energy of a spectrum, a mel
// filter bank, noise reduction, gain control and a logarithm. Each rounds and wraps as its kernel does.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/ops/creation.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/tflite/call.h"
#include "frontend/tflite/custom_options.h"
#include "frontend/tflite/integer_tables.h"

namespace ingot::tflite {
namespace {

constexpr std::int64_t kMostChannels = 1 << 16, kHighestOption = std::numeric_limits<std::int32_t>::max();

Formula channels_at(Call& call, int input, DType dtype) {
  const Value x = input_of_type(call, input, dtype);
  require_rank(x, 1, fmt::format("input {}", input));
  return {call.builder, x};
}

double number_option(const Call& call, const std::string& key, std::int64_t most) {
  return static_cast<double>(CustomOptions(call.operation).integer(key, 0, most));
}

// The position of the highest bit that is set in a u32, as i32. It is 0 for 0.
Formula highest_bit(const Formula& x) {
  Formula rest = x, position = x * 0;
  for (int step = 16; step > 0; step /= 2) {
    const Formula count = cast_to((rest >> step) > 0, DType::u32) * step;
    rest = rest >> count;
    position = position + count;
  }
  return cast_to(position, DType::i32);
}

// The `count` bits that follow the highest one, as i32.
Formula leading_fraction(const Formula& x, const Formula& highest, int count) {
  const Formula aligned = x << cast_to(31 - highest, DType::u32);
  return cast_to(masked(aligned >> (31 - count), std::ldexp(1, count) - 1), DType::i32);
}

Value apply_window(Call& call) {
  Builder& builder = call.builder;
  const Value x = input_of_type(call, 0, DType::i16), weights = channels_at(call, 1, DType::i16);
  const Formula rows = cast_to({builder, ops::reshape(builder, x, {-1, weights.shape()[0]})}, DType::i32);
  const Formula products = rows * cast_to({builder, ops::with_rank(builder, weights, 2)}, DType::i32);
  return builder.reshape(cast_to(limited(products >> number_option(call, "shift", 31), -32768, 32767), DType::i16),
                         x.shape());
}

// Shifts the signal up as far as it can go, and gives the number of places too.
Values fill_range(Call& call) {
  const Formula x = cast_to(channels_at(call, 0, DType::i16), DType::i32);
  const Formula largest{call.builder, ops::reduce(call.builder, Fn::maximum, magnitude_of(x), {0}, false)};
  const Formula places = choose(largest > 0, greater_of(14 - highest_bit(cast_to(largest, DType::u32)), 0), 0);
  return {cast_to(x << places, DType::i16), places};
}

// The kernel leaves the bins outside its range unwritten. Here they are zeros.
Value bin_energies(Call& call) {
  Builder& builder = call.builder;
  const CustomOptions options(call.operation);
  const Value pairs = ops::reshape(builder, channels_at(call, 0, DType::i16), {-1, 2});
  const std::int64_t bins = element_count(call.output_tensor().shape);
  const std::int64_t end = options.integer("end_index", 0, bins), start = options.integer("start_index", 0, end);
  builder.require_less_equal(end, pairs.shape()[0], "the spectrum is too short");
  const Formula parts = cast_to({builder, ops::narrow(builder, pairs, 0, start, end - start)}, DType::i32);
  return ops::pad(builder, ops::sum(builder, cast_to(parts * parts, DType::u32), {1}, false), {start}, {bins - end});
}

// The spectrum is cut into bands. A channel rises over one band, by the second weights, and falls over the next.
Value filter_bank(Call& call) {
  Builder& builder = call.builder;
  const Value energies = channels_at(call, 0, DType::u32);
  const std::int64_t channels = CustomOptions(call.operation).integer("num_channels", 1, kMostChannels);
  const Ints falling = call.integers(1), rising = call.integers(2);
  const Ints first_bins = call.integers(3), first_weights = call.integers(4), widths = call.integers(5);
  const auto weight_count = std::min(std::ssize(falling), std::ssize(rising));
  if (std::min({std::ssize(first_bins), std::ssize(first_weights), std::ssize(widths)}) <= channels)
    fail("{} channels need {} bands", channels, channels + 1);
  std::int64_t widest = 0;
  for (std::int64_t band = 0; band <= channels; ++band) {
    const std::int64_t width = widths[band];
    const bool fits = width >= 0 && width <= weight_count && first_weights[band] >= 0 &&
                      first_weights[band] <= weight_count - width && first_bins[band] >= 0 &&
                      first_bins[band] <= energies.shape()[0].low() - width;
    if (!fits) fail("band {} lies outside the spectrum or the weights", band);
    widest = std::max(widest, width);
  }
  if (channels * widest > kMostChannels * 64) fail("the filter bank is too large");
  Array bins(DType::i32, {channels, 2 * widest}), weights(DType::i16, bins.shape());
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    for (const std::int64_t side : {0, 1}) {
      for (std::int64_t i = 0, band = channel + side; i < widths[band]; ++i) {
        bins.set_integer((2 * channel + side) * widest + i, first_bins[band] + i);
        weights.set_integer((2 * channel + side) * widest + i, (side == 0 ? rising : falling)[first_weights[band] + i]);
      }
    }
  }
  const Formula taken = cast_to({builder, ops::take(builder, energies, builder.constant(bins), 0)}, DType::i64);
  const Formula terms = taken * cast_to({builder, builder.constant(weights)}, DType::i64);
  return builder.cast(ops::sum(builder, terms, {1}, false), DType::u64);
}

// Rounded to nearest, except that a root never has more than half the bits of the word that its square fits.
Value channel_roots(Call& call) {
  const Formula x = channels_at(call, 0, DType::u64);
  Formula root = x * 0;
  for (int bit = 31; bit >= 0; --bit) {
    const Formula larger = root + std::ldexp(1, bit);
    root = choose(x < larger * larger, root, larger);
  }
  const Formula nearest = root + cast_to(x - root * root > root, DType::u64);
  const Formula fitting = choose(x < 0x1p32, lesser_of(nearest, 0xffff), lesser_of(nearest, 0xffffffff));
  const Formula places{call.builder, call.builder.reshape(input_of_type(call, 1, DType::i32), {})};
  return cast_to(fitting, DType::u32) >> cast_to(places, DType::u32);
}

std::vector<Type> noise_state(const Subgraph& /*subgraph*/, const Operation& operation) {
  return {{DType::u32, {CustomOptions(operation).integer("num_channels", 1, kMostChannels)}}};
}

// The noise is a running average of the signal. Odd channels have a rate of their own.
Values subtract_noise(Call& call) {
  Builder& builder = call.builder;
  const Formula x = channels_at(call, 0, DType::u32), old{builder, call.state(0)};
  const double spare = number_option(call, "smoothing_bits", 31),
               unit = number_option(call, "spectral_subtraction_bits", 63);
  const Formula is_odd = masked({builder, ops::positions(builder, old.value.shape()[0], 0, 1, DType::u32)}, 1) > 0;
  const auto weighted = [&](const Formula& value, const std::string& key) {
    const Formula odd{builder, builder.scalar(DType::u64, number_option(call, "alternate_" + key, kHighestOption))};
    return cast_to(value, DType::u64) * choose(is_odd, odd, number_option(call, key, kHighestOption));
  };
  const Formula signal = x << spare;
  const Formula average =
      cast_to((weighted(signal, "smoothing") + weighted(old, "one_minus_smoothing")) >> unit, DType::u32);
  const Formula removed = lesser_of(average, signal),
                noise = number_option(call, "clamping", 1) != 0 ? removed : average;
  const Formula least = cast_to(x, DType::u64) * number_option(call, "min_signal_remaining", kHighestOption) >> unit;
  call.set_state(0, noise);
  return {greater_of((signal - removed) >> spare, cast_to(least, DType::u32)), noise};
}

// The table has the gains for a noise of 0, 1 and 2, and then a parabola for each power of two, four entries apart.
Formula gain_for(const Formula& noise, const Array& table) {
  constexpr std::int64_t kEntries = 125;
  if (table.dtype() != DType::i16 || table.shape() != Ints{kEntries})
    fail("the table of gains must be i16[{}]", kEntries);
  const auto entry = [&](const Formula& position) { return cast_to(entry_of(table, position), DType::i32); };
  const Formula highest = greater_of(highest_bit(noise), 1), first = highest * 4 - 2;
  const Formula fraction = leading_fraction(noise, highest, 10);
  const Formula slope = (entry(first + 2) * fraction >> 5) + (entry(first + 1) << 5);
  const Formula gain = entry(first) + ((slope * fraction + 0x1p14) >> 15);
  return choose(noise > 2, cast_to(cast_to(gain, DType::i16), DType::i32), entry(lesser_of(noise, 2)));
}

// The ratio of signal to noise has 12 bits after its point, and the result 6. It is r^2 / 4 up to 2, and then r - 1.
Value control_gain(Call& call) {
  const Formula x = channels_at(call, 0, DType::u32);
  const Formula gain = cast_to(gain_for(channels_at(call, 1, DType::u32), call.constant(2)), DType::u32);
  const Formula product = cast_to(x, DType::u64) * cast_to(gain, DType::u64);
  const Formula ratio = cast_to(product >> number_option(call, "snr_shift", 63), DType::u32);
  return choose(ratio < 0x1p13, ratio * ratio >> 20, (ratio >> 6) - 64);
}

// In units of 2^-16, log2(1 + f) is f plus a correction from a table of 128 pieces.
Value channel_logarithms(Call& call) {
  constexpr int kPieces = 128;
  Array corrections(DType::i16, {kPieces + 1});
  for (int i = 0; i <= kPieces; ++i)
    corrections.set_real(i, std::round(0x1p16 * (std::log2(1 + i / double{kPieces}) - i / double{kPieces})));
  const auto correction = [&](const Formula& piece) { return cast_to(entry_of(corrections, piece), DType::i32); };
  const Formula x = channels_at(call, 0, DType::u32) << number_option(call, "input_correction_bits", 31);
  const Formula highest = highest_bit(x), fraction = leading_fraction(x, highest, 16),
                start = correction(fraction >> 9);
  const Formula rise = (correction((fraction >> 9) + 1) - start) * masked(fraction, 511) >> 16;
  const Formula binary = cast_to((highest << 16) + fraction + start + rise, DType::u64);
  const Formula natural = cast_to((binary * std::round(0x1p16 * std::numbers::ln2) + 0x1p15) >> 16, DType::u32);
  const Formula scaled = (natural * number_option(call, "output_scale", kHighestOption) + 0x1p15) >> 16;
  return cast_to(choose(x > 1, lesser_of(scaled, 32767), 0), DType::i16);
}

}  // namespace

void add_audio_operators(OperatorTable& table) {
  table.add_custom("SignalWindow", apply_window);
  table.add_custom("SignalFftAutoScale", fill_range);
  table.add_custom("SignalEnergy", bin_energies);
  table.add_custom("SignalFilterBank", filter_bank);
  table.add_custom("SignalFilterBankSquareRoot", channel_roots);
  table.add_custom("SignalFilterBankSpectralSubtraction", subtract_noise, noise_state);
  table.add_custom("SignalPCAN", control_gain);
  table.add_custom("SignalFilterBankLog", channel_logarithms);
}

}  // namespace ingot::tflite
