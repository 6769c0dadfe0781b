#include "compiler/ops/signal.h"

#include <numbers>

#include "compiler/ir/last_axis.h"
#include "compiler/ops/complex.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"

namespace ingot::ops {
namespace {

// The axis cut short, or filled up with zeros.
Value fit_axis(Builder& builder, Value x, int axis, const Dim& size) {
  const Dim own = x.shape()[axis];
  if (own == size) return x;
  if (!provably_less_equal(size, own)) {
    const Shape none(x.rank(), 0);
    Shape after = none;
    after[axis] = max(size - own, 0);
    x = pad(builder, x, none, after);
  }
  return x.shape()[axis] == size ? x : narrow(builder, x, axis, 0, size);
}

}  // namespace

Value fourier(Builder& builder, Value x, const Fourier& transform) {
  const auto& [inverse, real, given_length, axis, norm] = transform;
  if (!is_float(x.dtype())) {
    throw Error(fmt::format("a Fourier transform takes floats, not {}", to_string(x.type())),
                "cast first, as in f32(x)");
  }
  if (norm != "backward" && norm != "forward" && norm != "ortho")
    throw Error(fmt::format("unknown norm '{}'", norm), "the choices are backward, forward and ortho");
  const int rank = real && !inverse ? x.rank() : x.rank() - 1;
  const int along = normalize_axis(axis, rank);
  const bool from_half = real && inverse;
  const Dim length = given_length.value_or(from_half ? 2 * (x.shape()[along] - 1) : x.shape()[along]);
  builder.require_less_equal(1, length, "a Fourier transform needs a length of at least 1");
  const Dim points = max(length, 0);
  Value y = fit_axis(builder, widen(builder, x), along, from_half ? floor_divide(points, 2) + 1 : points);
  y = builder.add(op::Fourier{points, inverse, real}, {moveaxis(builder, y, along, rank - 1)});
  if (norm != (inverse ? "forward" : "backward")) {
    const Value count = size_as(builder, length, y.dtype());
    y = divide(builder, y, norm == "ortho" ? builder.map(Fn::sqrt, {count}) : count);
  }
  return builder.cast(moveaxis(builder, y, rank - 1, along), x.dtype());
}

Value as_complex(Builder& builder, Value real) {
  return fit_axis(builder, expand_dims(builder, real, {-1}), real.rank(), 2);
}

Value frames(Builder& builder, Value x, int axis, const Dim& length, const Dim& step) {
  builder.require_less_equal(1, min(length, step), "the length and the step of a frame must be at least 1");
  const Dim count = max(floor_divide(x.shape()[axis] - length, max(step, 1)) + 1, 0);
  const Value starts = multiply(builder, positions(builder, count, 0, 2), builder.size(step));
  return gather(builder, x, {add(builder, starts, positions(builder, length, 1, 2))}, axis);
}

Value cosine_window(Builder& builder, const Dim& size, const std::vector<double>& coefficients, bool periodic,
                    DType dtype) {
  builder.require_less_equal(0, size, "a window cannot have a negative size");
  // The angle is taken from the middle, as NumPy does, so a symmetric window of one point is its peak.
  const Dim period = periodic ? size : size - 1;
  const Value twice = multiply(builder, positions(builder, size, 0, 1, DType::f64), 2);
  const Value offset = subtract(builder, twice, size_as(builder, period, DType::f64));
  const Value share = divide(builder, offset, size_as(builder, max(period, 1), DType::f64));
  Value window = builder.scalar(DType::f64, coefficients[0]);
  for (std::size_t i = 1; i < coefficients.size(); ++i) {
    const Value wave = builder.map(Fn::cos, {multiply(builder, share, std::numbers::pi * static_cast<double>(i))});
    window = add(builder, window, multiply(builder, wave, coefficients[i]));
  }
  return builder.cast(window, dtype);
}

Value mel_filters(Builder& builder, const Dim& bands, const Dim& length, Value sample_rate, Value low, Value high) {
  builder.require_less_equal(0, min(bands, length), "a filter bank cannot have a negative size");
  const auto wide = [&](Value x) { return builder.cast(x, DType::f64); };
  // A multiple of the mel scale, which cancels.
  const auto pitch = [&](Value hertz) { return builder.map(Fn::log1p, {divide(builder, wide(hertz), 700)}); };
  const Value first = pitch(low), span = subtract(builder, pitch(high), first);
  const Value step = divide(builder, span, size_as(builder, bands + 2, DType::f64));
  const Value pitches = add(builder, multiply(builder, positions(builder, bands + 2, 1, 2, DType::f64), step), first);
  const Value hertz = multiply(builder, builder.map(Fn::expm1, {pitches}), 700);
  const Value scaled = multiply(builder, hertz, size_as(builder, length + 1, DType::f64));
  const Value edges = builder.map(Fn::floor, {divide(builder, scaled, wide(sample_rate))});
  const Value bin = positions(builder, floor_divide(length, 2) + 1, 0, 2, DType::f64);
  const Value peak = narrow(builder, edges, 1, 1, bands);
  // From 0 at a band's lower or upper edge to 1 at its peak.
  const auto slope = [&](int side) {
    const Value edge = narrow(builder, edges, 1, side, bands);
    const Value run = maximum(builder, builder.map(Fn::abs, {subtract(builder, peak, edge)}), 1);
    return divide(builder, side == 0 ? subtract(builder, bin, edge) : subtract(builder, edge, bin), run);
  };
  const Value rising = slope(0), falling = slope(2);
  const Value triangle = maximum(builder, where(builder, less(builder, bin, peak), rising, falling), 0);
  return where(builder, equal(builder, bin, peak), 1, triangle);
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

// A size alone never decides this, since a flag can change one.
bool holds_complex(Value x, Settings at, bool inverse) {
  if (at.has("complex")) return at.flag("complex");
  const LastAxis known = x.type().last_axis;
  if (x.rank() < 2 || x.shape().back() != 2 || known == LastAxis::open) return false;
  if (known == LastAxis::complex || (known == LastAxis::pair && inverse)) return true;
  throw Error(fmt::format("{} could be real, or complex with its parts along the last axis", to_string(x.type())),
              "say which, with complex=true or complex=false");
}

template <bool inverse, bool real>
Value transform(Builder& builder, Inputs in, Settings at) {
  Value x = in[0];
  if (real && !inverse) {
    if (ops::is_complex(x)) throw Error("rfft takes a real tensor, and this one is complex", "use fft");
  } else if (holds_complex(x, at, inverse)) {
    const std::string what = fmt::format("a complex tensor has a last axis of 2, unlike {}", to_string(x.type()));
    x = ops::with_size(builder, x, ops::normalize_axis(-1, x.rank()), 2, what);
  } else {
    x = ops::as_complex(builder, x);
  }
  const std::optional<Dim> length = at.has("n") ? std::optional(at.dim("n")) : std::nullopt;
  const Value result = ops::fourier(builder, x, {inverse, real, length, at.integer("axis"), at.text("norm")});
  return marked(result, real && inverse ? LastAxis::open : LastAxis::complex);
}

Value stft(Builder& builder, Inputs in, Settings at) {
  const Dim length = at.dim("frame_length");
  Value framed = ops::frames(builder, in[0], ops::normalize_axis(-1, in[0].rank()), length, at.dim("frame_step"));
  if (in[1]) framed = ops::multiply(builder, framed, ops::broadcast_to(builder, in[1], {length}));
  return marked(ops::fourier(builder, framed, {.real = true, .length = at.has("n") ? at.dim("n") : length}),
                LastAxis::complex);
}

Value window(Builder& builder, Settings at, const std::vector<double>& coefficients) {
  return ops::cosine_window(builder, at.dim("m"), coefficients, at.flag("periodic"), at.dtype("dtype"));
}

}  // namespace

void add_signal_operators(Table& table) {
  table.add("fourier_transform", "The unscaled transform along the last axis of a complex or real x: prefer fft, rfft",
            {input("x"), required("length", Kind::size), required("inverse", Kind::flag), required("real", Kind::flag)},
            [](Builder& builder, Inputs in, Settings at) { return builder.add(Op::fourier, in, at); });
  const std::vector<Parameter> of_reals = {input("x"), defaulted("n", Kind::size), defaulted("axis", Kind::integer, -1),
                                           defaulted("norm", Kind::text, "backward")};
  std::vector<Parameter> transforming = of_reals;
  transforming.push_back(defaulted("complex", Kind::flag));
  table.add(
      "fft",
      "The Fourier transform. `complex` says whether the last axis of x holds two parts, which `axis` does not count",
      transforming, transform<false, false>);
  table.add("ifft", "The inverse of fft", transforming, transform<true, false>);
  table.add("rfft", "The first n // 2 + 1 bins of a real signal's Fourier transform, with a new last axis of 2",
            of_reals, transform<false, true>);
  table.add("irfft", "The inverse of rfft: n real points, by default 2 * (bins - 1)", transforming,
            transform<true, true>);
  table.add("stft", "The rfft of each whole frame of the last axis, as [..., frames, n // 2 + 1, 2]",
            {input("x"), required("frame_length", Kind::size), required("frame_step", Kind::size),
             optional_input("window"), defaulted("n", Kind::size)},
            stft);
  const std::vector<Parameter> windowing = {required("m", Kind::size), defaulted("periodic", Kind::flag, false),
                                            defaulted("dtype", Kind::dtype, DType::f32)};
  table.add("hanning", "A Hann window of m points", windowing,
            [](Builder& builder, Inputs, Settings at) { return window(builder, at, {0.5, 0.5}); });
  table.add("hamming", "A Hamming window of m points", windowing,
            [](Builder& builder, Inputs, Settings at) { return window(builder, at, {0.54, 0.46}); });
  table.add("blackman", "A Blackman window of m points", windowing,
            [](Builder& builder, Inputs, Settings at) { return window(builder, at, {0.42, 0.5, 0.08}); });
}

}  // namespace ingot::table
