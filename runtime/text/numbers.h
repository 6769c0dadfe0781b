// Numbers to text and back, correctly rounded. The C library's own may allocate, and follow the host's locale.
#pragma once

#include "text.h"

namespace ingot_runtime {
namespace {

// 0.digits times 10^point, with no zero at either end of the digits. Scaling by powers of two is exact.
class LongDecimal {
 public:
  LongDecimal() = default;
  explicit LongDecimal(double magnitude) {
    const auto bits = element_at<uint64_t>(&magnitude, 0);
    const int biased = static_cast<int>(bits >> 52);
    digits_[count_++] = 1;
    point = 1;
    multiply(bits % (uint64_t{1} << 52) + (biased > 0 ? uint64_t{1} << 52 : 0));
    scale((biased > 0 ? biased : 1) - 1075);
  }

  int count() const { return count_; }
  int digit(int place) const { return place >= 0 && place < count_ ? digits_[place] : 0; }

  void append(int next) {
    if (count_ < kMostDigits) {
      digits_[count_++] = static_cast<uint8_t>(next);
    } else {
      is_cut_ = is_cut_ || next != 0;
    }
  }

  // To that many digits, with ties to even.
  void round(int kept) {
    const bool rises = rounds_up(kept);
    if (count_ > kept) count_ = kept;
    is_cut_ = false;
    if (!rises) return trim();
    while (count_ > 0 && digits_[count_ - 1] == 9) --count_;
    if (count_ == 0) digits_[count_++] = 0, ++point;
    ++digits_[count_ - 1];
  }

  double nearest() const {
    constexpr int kExactDigits = 15, kExactPower = 22;
    LongDecimal rest = *this;
    rest.trim();
    const int power = point - rest.count_;
    if (rest.count_ == 0 || point < -330) return 0;
    if (point > 310) return __builtin_inf();
    if (rest.count_ <= kExactDigits && !is_cut_ && power >= -kExactPower && power <= kExactPower) {
      double ten = 1;
      for (int i = 0; i < power || i < -power; ++i) ten *= 10;
      const auto whole = static_cast<double>(rest.leading(rest.count_));
      return power < 0 ? whole / ten : whole * ten;
    }
    return rest.by_scaling();
  }

  int point = 0;

 private:
  static constexpr int kMostDigits = 800;  // Halfway between two doubles takes up to 768.
  static constexpr int kLongestShift = 56;

  void trim() {
    while (count_ > 0 && digits_[count_ - 1] == 0) --count_;
  }

  bool rounds_up(int kept) const {
    const bool is_tie = digit(kept) == 5 && count_ == kept + 1 && !is_cut_;
    return is_tie ? digit(kept - 1) % 2 != 0 : digit(kept) >= 5;
  }

  uint64_t leading(int places) const {
    uint64_t whole = 0;
    for (int i = 0; i < places; ++i) whole = whole * 10 + static_cast<uint64_t>(digit(i));
    return whole;
  }

  // By less than 2^60.
  void multiply(uint64_t factor) {
    uint8_t reversed[kMostDigits + 20];
    int length = 0;
    for (uint64_t carry = 0; length < count_ || carry != 0; carry /= 10) {
      carry += factor * static_cast<uint64_t>(digit(count_ - 1 - length));
      reversed[length++] = static_cast<uint8_t>(carry % 10);
    }
    point += length - count_;
    for (count_ = 0; length > 0;) append(reversed[--length]);
    trim();
  }

  // Halving is multiplying by five, with the point moved.
  void scale(int power_of_two) {
    constexpr int kMostFives = 25;
    for (int left = power_of_two; left > 0; left -= kLongestShift)
      multiply(uint64_t{1} << smaller(left, kLongestShift));
    for (int left = -power_of_two; left > 0; left -= kMostFives) {
      uint64_t factor = 1;
      for (int i = 0; i < left && i < kMostFives; ++i, --point) factor *= 5;
      multiply(factor);
    }
  }

  double by_scaling() {
    int exponent = 0;  // The number is this one times 2^exponent.
    const auto shift = [&](int bits) { scale(bits), exponent -= bits; };
    while (point > 0) shift(-3 * point);
    while (point < 0 || digit(0) < 5) shift(point < 0 ? -3 * point : 1);
    if (exponent > 1024) return __builtin_inf();
    if (exponent < -1021) shift(exponent + 1021);
    scale(53);
    const uint64_t whole = leading(point) + (rounds_up(point) ? 1 : 0);
    const uint64_t bits = (static_cast<uint64_t>(exponent + 1021) << 52) + whole;
    return element_at<double>(&bits, 0);
  }

  uint8_t digits_[kMostDigits];
  int count_ = 0;
  bool is_cut_ = false;
};

// Without the white space around it, and its sign.
inline Text unsigned_part(Text text, bool& is_negative) {
  const auto is_space = [](uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); };
  Index first = 0, last = text.size;
  while (first < last && is_space(text[first])) ++first;
  while (first < last && is_space(text[last - 1])) --last;
  is_negative = first < last && text[first] == '-';
  return text.part(first + (is_negative || (first < last && text[first] == '+') ? 1 : 0), last);
}

// Each of these two says whether the text is such a number.
inline bool read_integer(Text text, bool is_unsigned, int64_t& result) {
  bool is_negative = false;
  text = unsigned_part(text, is_negative);
  const uint64_t most = is_unsigned ? (is_negative ? 0 : ~uint64_t{0}) : (uint64_t{1} << 63) - (is_negative ? 0 : 1);
  uint64_t magnitude = 0;
  for (Index at = 0; at < text.size; ++at) {
    const auto next = static_cast<uint64_t>(text[at] - '0');
    if (next > 9 || next > most || magnitude > (most - next) / 10) return false;
    magnitude = magnitude * 10 + next;
  }
  result = static_cast<int64_t>(is_negative ? -magnitude : magnitude);
  return text.size > 0;
}

inline bool read_real(Text text, double& result) {
  constexpr int64_t kFarthest = 100000;
  bool is_negative = false, has_point = false, has_digit = false;
  text = unsigned_part(text, is_negative);
  const auto spells = [&](const char* word) {
    Index at = 0;
    while (at < text.size && (text[at] | 32) == word[at]) ++at;
    return at == text.size && word[at] == '\0';
  };
  LongDecimal number;
  int64_t point = 0, exponent = 0;
  Index at = 0;
  for (; at < text.size && ((text[at] >= '0' && text[at] <= '9') || (text[at] == '.' && !has_point)); ++at) {
    has_point = has_point || text[at] == '.';
    if (text[at] == '.') continue;
    has_digit = true;
    if (number.count() > 0 || text[at] != '0') number.append(text[at] - '0');
    point += number.count() > 0 ? (has_point ? 0 : 1) : (has_point ? -1 : 0);
  }
  if (has_digit && at + 1 < text.size && (text[at] | 32) == 'e' && text[at + 1] > ' ' &&
      read_integer(text.part(at + 1, text.size), false, exponent))
    at = text.size;
  exponent = larger(smaller(exponent, text.size + kFarthest), -text.size - kFarthest);
  number.point = static_cast<int>(larger(smaller(point + exponent, kFarthest), -kFarthest));
  const bool is_infinite = spells("inf") || spells("infinity"), is_nan = spells("nan");
  result = is_infinite ? __builtin_inf() : is_nan ? __builtin_nan("") : number.nearest();
  if (is_negative) result = -result;
  return is_infinite || is_nan || (has_digit && at == text.size);
}

inline void write_whole(uint64_t magnitude, Sink& out) {
  if (magnitude >= 10) write_whole(magnitude / 10, out);
  out.put(static_cast<char>('0' + magnitude % 10));
}

// As printf's %g does with that many `digits`. With 0, it has the fewest that read back as the same number, and its
// exponent is written from 16 on.
inline void write_number(double value, int digits, bool is_single, Sink& out) {
  if (__builtin_isnan(value)) return out.put({"nan", 3});
  if (__builtin_signbit(value)) out.put('-');
  value = __builtin_fabs(value);
  if (__builtin_isinf(value)) return out.put({"inf", 3});
  if (element_at<uint64_t>(&value, 0) == 0) return out.put('0');
  const LongDecimal exact(value);
  LongDecimal number;
  for (int kept = digits > 0 ? digits : 1; kept <= 17; ++kept) {
    (number = exact).round(kept);
    if (digits > 0 || (is_single ? static_cast<float>(number.nearest()) == value : number.nearest() == value)) break;
  }
  const int exponent = number.point - 1;
  const bool is_plain = exponent >= -4 && exponent < (digits > 0 ? digits : 16);
  const int point = is_plain ? number.point : 1;
  for (int place = point > 0 ? 0 : point - 1; place < point || place < number.count(); ++place) {
    if (place == point) out.put('.');
    out.put(static_cast<char>('0' + number.digit(place)));
  }
  if (is_plain) return;
  out.put({exponent < 0 ? "e-0" : "e+0", exponent > -10 && exponent < 10 ? 3 : 2});
  write_whole(static_cast<uint64_t>(exponent < 0 ? -exponent : exponent), out);
}

}  // namespace
}  // namespace ingot_runtime
