// The Fourier transform. The reference works in f64: by halving where the length is a power of two, and otherwise as a
// convolution of such a length, so that no length takes quadratic time.
#include <bit>
#include <complex>
#include <numbers>

#include "compiler/primitives/family.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

using Complex = std::complex<double>;
using Line = std::vector<Complex>;

// e^(-i pi numerator / denominator)
Complex turn(std::size_t numerator, std::size_t denominator) {
  return std::polar(1.0, -std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

// The forward transform of one length.
class Transform {
 public:
  explicit Transform(std::size_t length) : size_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)) {
    for (std::size_t k = 0; k < size_ / 2; ++k) roots_.push_back(turn(2 * k, size_));
    if (size_ == length) return;
    // j k = (j^2 + k^2 - (k - j)^2) / 2, which makes the sum a convolution.
    filter_.resize(size_);
    for (std::size_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
      chirp_.push_back(turn(square, length));
      filter_[k] = filter_[(size_ - k) % size_] = std::conj(chirp_[k]);
    }
    filter_ = by_halves(filter_);
  }

  Line operator()(Line x) const {
    if (chirp_.empty()) return by_halves(x);
    for (std::size_t k = 0; k < chirp_.size(); ++k) x[k] *= chirp_[k];
    x.resize(size_);
    x = by_halves(x);
    for (std::size_t k = 0; k < size_; ++k) x[k] = std::conj(x[k] * filter_[k]);
    x = by_halves(x);
    x.resize(chirp_.size());
    for (std::size_t k = 0; k < chirp_.size(); ++k) x[k] = std::conj(x[k]) * chirp_[k] / static_cast<double>(size_);
    return x;
  }

 private:
  Line by_halves(const Line& x) const {
    Line y(size_);
    join_halves(x.data(), 1, y.data());
    return y;
  }

  void join_halves(const Complex* x, std::size_t stride, Complex* y) const {
    const std::size_t half = size_ / stride / 2;
    if (half == 0) {
      *y = *x;
      return;
    }
    join_halves(x, 2 * stride, y);
    join_halves(x + stride, 2 * stride, y + half);
    for (std::size_t k = 0; k < half; ++k) {
      const Complex odd = y[half + k] * roots_[k * stride];
      y[half + k] = y[k] - odd;
      y[k] += odd;
    }
  }

  std::size_t size_;
  Line roots_, chirp_, filter_;
};

Types infer_fourier(const Node& node) {
  expect_inputs(node, 1);
  Type type = node.inputs[0].type();
  if (type.dtype != DType::f32 && type.dtype != DType::f64)
    fail("fourier_transform takes f32 or f64, not {}", to_string(type));
  const auto [length, inverse, real] = node.as<op::Fourier>();
  Shape from = {length, 2}, to = from;
  if (real) {
    from = {length};
    to = {floor_divide(length, 2) + 1, 2};
  }
  if (inverse) std::swap(from, to);
  if (type.shape.size() < from.size() || !std::equal(from.rbegin(), from.rend(), type.shape.rbegin()))
    fail_on_shape("fourier_transform needs a shape that ends in {}, but has {}", to_string(from), to_string(type));
  type.shape.resize(type.shape.size() - from.size());
  type.shape.insert(type.shape.end(), to.begin(), to.end());
  return {type};
}

Array evaluate_fourier(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Array& x = inputs[0];
  const std::int64_t length = evaluate(node.as<op::Fourier>().length, sizes);
  const bool inverse = node.as<op::Fourier>().inverse, real = node.as<op::Fourier>().real;
  const std::int64_t bins = real ? length / 2 + 1 : length;
  Array result(x.dtype(), output_shape(node, sizes));
  if (x.size() == 0 || result.size() == 0) return result;
  const Transform forward(length);
  for (std::int64_t from = 0, to = 0; to < result.size();) {
    // The inverse is the conjugate of the transform of the conjugate.
    Line line(length);
    for (std::int64_t k = 0; k < (inverse ? bins : length); ++k) {
      line[k] = x.real(from++);
      if (!real || inverse) line[k].imag(inverse ? -x.real(from++) : x.real(from++));
      if (real && inverse && 2 * k % length == 0) line[k].imag(0);
    }
    for (std::int64_t k = bins; k < length && inverse; ++k) line[k] = std::conj(line[length - k]);
    line = forward(std::move(line));
    for (std::int64_t k = 0; k < (inverse ? length : bins); ++k) {
      if (real && 2 * k % length == 0) line[k].imag(0);
      result.set_real(to++, line[k].real());
      if (!real || !inverse) result.set_real(to++, inverse ? 0 - line[k].imag() : line[k].imag());
    }
  }
  return result;
}

// The customary 5 n log2(n) for a complex line. An open length is taken to be about a thousand.
Dim fourier_flops(const Node& node) {
  const Dim length = node.as<op::Fourier>().length;
  const std::int64_t passes =
      length.is_constant() ? std::bit_width(static_cast<std::uint64_t>(length.value() / 2)) : 10;
  return floor_divide(element_count(node.output().shape()) * 5 * passes, 2);
}

// The other direction. In a real signal's spectrum, every bin but the first and the middle one stands for two.
void fourier_gradient(Backward& back) {
  Builder& builder = back.builder;
  auto other = back.node.as<op::Fourier>();
  const bool inverse = std::exchange(other.inverse, !other.inverse);
  const auto weighted = [&](Value spectrum, double factor) -> Value {
    if (!other.real) return spectrum;
    const Formula bin = backward::positions(builder, spectrum.shape().end()[-2], spectrum.rank() - 2, spectrum.rank());
    return choose((bin > 0) & (bin * 2 < back(builder.size(other.length))), back(spectrum) * factor, back(spectrum));
  };
  const Value share = builder.add(other, {inverse ? back.cotangent : weighted(back.cotangent, 0.5)});
  back.give(0, inverse ? weighted(share, 2) : share);
}

}  // namespace

std::vector<Primitive> transforms() {
  return {define<op::Fourier>("fourier_transform", Trait::library, infer_fourier, evaluate_fourier, fourier_gradient,
                              linear_tangent, batch_alike, fourier_flops)};
}

}  // namespace ingot::primitives
