#include "frontend/tflite/fixed_fourier.h"

#include <cmath>
#include <numbers>

#include "compiler/ops/movement.h"
#include "frontend/tflite/integer_math.h"

namespace ingot::tflite {
namespace {

// Complex numbers of [rows, count], in a type twice as wide as the signal's.
struct ComplexRows {
  Formula real, imaginary;

  ComplexRows each(const std::function<Value(Formula)>& change) const {
    return {{*real.builder, change(real)}, {*real.builder, change(imaginary)}};
  }
  ComplexRows conjugate() const { return {real, -imaginary}; }
  ComplexRows operator+(const ComplexRows& other) const { return {real + other.real, imaginary + other.imaginary}; }
  ComplexRows operator-(const ComplexRows& other) const { return {real - other.real, imaginary - other.imaginary}; }
};

class FixedTransform {
 public:
  FixedTransform(Builder& builder, DType dtype, bool inverse)
      : builder_(builder),
        dtype_(dtype),
        wide_(dtype == DType::i16 ? DType::i32 : DType::i64),
        one_(static_cast<double>(highest_integer(dtype))),
        sign_(inverse ? 1 : -1) {}

  // Neighbouring samples are taken for the parts of one number, which halves the length. The spectra of the even and
  // the odd samples are then told apart by their symmetry.
  Value forward(Value signals) const {
    const std::int64_t count = signals.shape()[1].value() / 2, half = count / 2;
    const ComplexRows z = transform(unpack(builder_.reshape(signals, {signals.shape()[0], count, 2})));
    const ComplexRows first = divided(columns(z, 0, 1), 2);
    const auto [sum, turned] = mirrored_pairs(z, count);
    const auto halved = [](const Formula& x) -> Value { return x >> 1; };
    const ComplexRows low = (sum + turned).each(halved), high = (sum - turned).conjugate().each(halved);
    const Formula zero = first.real * 0;
    return pack(joined({{first.real + first.imaginary, zero},
                        columns(low, 0, half - 1),
                        reversed(high),
                        {first.real - first.imaginary, zero}}));
  }

  Value backward(Value spectra) const {
    const std::int64_t count = spectra.shape()[1].value() - 1, half = count / 2;
    const ComplexRows z = unpack(spectra);
    const Formula first = columns(z, 0, 1).real, last = columns(z, count, 1).real;
    const auto [sum, turned] = mirrored_pairs(z, count);
    const ComplexRows ends = divided({first + last, first - last}, 2);
    return pack(transform(joined({ends, columns(sum + turned, 0, half - 1), reversed((sum - turned).conjugate())})));
  }

 private:
  // For k from 1 to count / 2, with a = z[k] / 2 and b the conjugate of z[count - k] / 2: a + b, and a - b rotated.
  std::pair<ComplexRows, ComplexRows> mirrored_pairs(const ComplexRows& z, std::int64_t count) const {
    const std::int64_t half = count / 2;
    const ComplexRows a = divided(columns(z, 1, half), 2), b = divided(reversed(columns(z, half, half)).conjugate(), 2);
    const auto angle = [&](double k) { return std::numbers::pi * ((k + 1) / static_cast<double>(count) + 0.5); };
    return {wrapped(a + b), rotated(a - b, angle)};
  }

  // By decimation in time, with a radix of 4 for as long as that divides the length.
  ComplexRows transform(const ComplexRows& z) const {
    const Dim rows = z.real.value.shape()[0];
    const std::int64_t count = z.real.value.shape()[1].value(), radix = count % 4 == 0 ? 4 : 2, each = count / radix;
    if (count == 1) return z;
    const ComplexRows inner =
        transform(z.each([&](Value x) {
          return builder_.reshape(builder_.transpose(builder_.reshape(x, {rows, each, radix}), {0, 2, 1}),
                                  {rows * radix, each});
        })).each([&](Value x) { return builder_.reshape(x, {rows, count}); });
    std::vector<ComplexRows> parts;
    for (std::int64_t i = 0; i < radix; ++i) {
      const ComplexRows part = divided(columns(inner, i * each, each), radix);
      const auto angle = [&](double k) {
        return 2 * std::numbers::pi * k * static_cast<double>(i) / static_cast<double>(count);
      };
      parts.push_back(i == 0 ? part : rotated(part, angle));
    }
    if (radix == 2) return joined({parts[0] + parts[1], parts[0] - parts[1]});
    const ComplexRows even = parts[0] + parts[2], odd = parts[1] + parts[3];
    const ComplexRows across = parts[0] - parts[2], other = parts[1] - parts[3];
    const ComplexRows quarter{other.imaginary * -sign_, other.real * sign_};
    return joined({even + odd, across + quarter, even - odd, across - quarter});
  }

  // Every number is stored in the signal's type between steps, where it may wrap.
  ComplexRows wrapped(const ComplexRows& z) const {
    return z.each([&](Value x) { return builder_.cast(builder_.cast(x, dtype_), wide_); });
  }

  ComplexRows rounded(const ComplexRows& products) const {
    return wrapped(
        products.each([&](const Formula& x) -> Value { return (x + (one_ + 1) / 2) >> (bits_of(dtype_) - 1); }));
  }

  ComplexRows divided(const ComplexRows& z, std::int64_t divisor) const {
    const double factor = std::floor(one_ / static_cast<double>(divisor));
    return rounded(wrapped(z).each([&](const Formula& x) -> Value { return x * factor; }));
  }

  ComplexRows rotated(const ComplexRows& given, const std::function<double(double)>& angle) const {
    const ComplexRows z = wrapped(given);
    const std::int64_t count = z.real.value.shape()[1].value();
    Array cosines(dtype_, {1, count}), sines(dtype_, {1, count});
    for (std::int64_t k = 0; k < count; ++k) {
      cosines.set_real(k, std::floor(0.5 + one_ * std::cos(sign_ * angle(static_cast<double>(k)))));
      sines.set_real(k, std::floor(0.5 + one_ * std::sin(sign_ * angle(static_cast<double>(k)))));
    }
    const Formula cosine = cast_to({builder_, builder_.constant(cosines)}, wide_);
    const Formula sine = cast_to({builder_, builder_.constant(sines)}, wide_);
    return rounded({z.real * cosine - z.imaginary * sine, z.real * sine + z.imaginary * cosine});
  }

  ComplexRows columns(const ComplexRows& z, std::int64_t first, std::int64_t count) const {
    return z.each([&](Value x) { return ops::narrow(builder_, x, 1, first, count); });
  }

  ComplexRows reversed(const ComplexRows& z) const {
    return z.each([&](Value x) { return ops::flip(builder_, x, {1}); });
  }

  ComplexRows joined(const std::vector<ComplexRows>& parts) const {
    const auto join_part = [&](Formula ComplexRows::* part) {
      const Values narrow = mapped(parts, [&](const ComplexRows& z) { return builder_.cast(z.*part, dtype_); });
      return cast_to({builder_, ops::concatenate(builder_, narrow, 1)}, wide_);
    };
    return {join_part(&ComplexRows::real), join_part(&ComplexRows::imaginary)};
  }

  ComplexRows unpack(Value pairs) const {
    const auto part = [&](int index) {
      return cast_to({builder_, ops::squeeze(builder_, ops::narrow(builder_, pairs, 2, index, 1), {2})}, wide_);
    };
    return {part(0), part(1)};
  }

  Value pack(const ComplexRows& z) const {
    return ops::stack(builder_, {builder_.cast(z.real, dtype_), builder_.cast(z.imaginary, dtype_)}, 2);
  }

  Builder& builder_;
  DType dtype_, wide_;
  double one_;   // The number that stands for 1.
  double sign_;  // Of the exponent.
};

}  // namespace

Value fixed_fourier(Builder& builder, Value signals) {
  return FixedTransform(builder, signals.dtype(), false).forward(signals);
}

Value fixed_inverse_fourier(Builder& builder, Value spectra) {
  return FixedTransform(builder, spectra.dtype(), true).backward(spectra);
}

}  // namespace ingot::tflite
