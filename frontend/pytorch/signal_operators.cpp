// Complex tensors and Fourier transforms.
#include <algorithm>

#include "compiler/ops/complex.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/registry.h"
#include "compiler/ops/signal.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {
namespace {

struct Transform {
  bool inverse, real;
  Ints axes;
  std::vector<std::optional<Dim>> lengths;  // One for each axis.
  std::string norm;
};

// The real transform, if there is one, is along the last of the axes.
Value transformed(Call& call, const Transform& transform) {
  Builder& builder = call.builder;
  const bool takes_reals = transform.real && !transform.inverse;
  Value x = takes_reals ? call.wide(0) : call.complex(0);
  const Ints axes = ops::normalize_axes(transform.axes, x.rank() - (takes_reals ? 0 : 1));
  if (axes.size() != transform.lengths.size() || (axes.empty() && transform.real))
    fail("it needs a length for each axis");
  for (std::size_t step = 0; step < axes.size(); ++step) {
    const std::size_t i = transform.inverse ? step : axes.size() - 1 - step;
    x = ops::fourier(
        builder, x,
        {transform.inverse, transform.real && i + 1 == axes.size(), transform.lengths[i], axes[i], transform.norm});
  }
  return x;
}

// fft, ifft, rfft and irfft, each along one axis, along two ("2") or along any number ("n").
Value public_transform(Call& call) {
  const std::string_view name = std::string_view(call.name()).substr(4);
  const Shape lengths = call.sizes(name.ends_with('t') ? "n" : "s");
  Transform transform{name.starts_with('i'),
                      name.find('r') != std::string_view::npos,
                      call.integers("dim"),
                      {},
                      call.text("norm", "backward")};
  const auto rank = std::ssize(call.meta(0).sizes);
  if (!call.has("dim"))
    transform.axes = axes_between(name.ends_with('t')   ? -1
                                  : name.ends_with('2') ? -2
                                  : lengths.empty()     ? -rank
                                                        : -std::ssize(lengths),
                                  0);
  for (const Dim& length : lengths) transform.lengths.push_back(length == -1 ? std::nullopt : std::optional(length));
  if (lengths.empty()) transform.lengths.resize(transform.axes.size());
  return transformed(call, transform);
}

// The normalisation is by 1, by the root of the length, or by the length.
Value core_transform(Call& call) {
  const bool inverse = call.name() == "_fft_c2r" || !call.flag("forward", true);
  const std::int64_t scaling = call.integer("normalization");
  Transform transform{inverse,
                      call.name() != "_fft_c2c" && call.flag("onesided", true),
                      call.integers("dim"),
                      {},
                      scaling == 1                ? "ortho"
                      : (scaling == 2) == inverse ? "backward"
                                                  : "forward"};
  transform.lengths.resize(transform.axes.size());
  if (call.has("last_dim_size") && !transform.axes.empty()) transform.lengths.back() = call.size("last_dim_size");
  return transformed(call, transform);
}

// The window, in the middle of a frame.
Value framed_window(Call& call, const Dim& frame) {
  Builder& builder = call.builder;
  const Dim length = call.size("win_length", frame), before = floor_divide(frame - length, 2);
  if (call.has("window") && call.meta("window").is_complex) call.refuse("a complex window");
  const Value window =
      call.has("window") ? call.wide("window") : ops::full(builder, {length}, builder.scalar(call.wide_dtype(), 1));
  return ops::pad(builder, window, {before}, {frame - length - before});
}

// [..., bins, frames, 2]
Value short_time_transform(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"return_complex"});
  if (call.meta(0).is_complex || call.flag("align_to_window")) call.refuse("a complex signal or align_to_window");
  Value x = call.wide(0);
  const Dim frame = call.size("n_fft"), step = call.size("hop_length", floor_divide(frame, 4));
  const int axis = ops::normalize_axis(-1, x.rank());
  const std::string mode = call.text("pad_mode", "reflect");
  if (call.flag("center", call.target().ends_with(".center"))) {
    Shape half(x.rank(), 0);
    half[axis] = floor_divide(frame, 2);
    x = ops::pad(builder, x, half, half, mode == "replicate" ? "edge" : mode == "circular" ? "wrap" : mode);
  }
  x = ops::frames(builder, x, axis, frame, step);
  x = ops::multiply(builder, x, framed_window(call, frame));
  const bool is_onesided = call.flag("onesided", true);
  const ops::Fourier transform{.real = is_onesided, .norm = call.flag("normalized") ? "ortho" : "backward"};
  return ops::swapaxes(builder, ops::fourier(builder, is_onesided ? x : ops::as_complex(builder, x), transform), -2,
                       -3);
}

// Adds up the frames, and divides by the sum of the squared windows.
Value inverse_short_time_transform(Call& call) {
  Builder& builder = call.builder;
  if (call.flag("return_complex")) call.refuse("a complex result");
  call.ignore({"onesided"});
  const Dim frame = call.size("n_fft"), step = call.size("hop_length", floor_divide(frame, 4));
  const Value spectra = ops::swapaxes(builder, call.complex(0), -2, -3), window = framed_window(call, frame);
  const Value frames =
      ops::fourier(builder, spectra, {true, true, frame, -1, call.flag("normalized") ? "ortho" : "backward"});
  const Dim count = size_along(frames, -2), total = frame + step * (count - 1),
            start = call.flag("center", true) ? floor_divide(frame, 2) : 0;
  const Value firsts = ops::multiply(builder, ops::positions(builder, count, 0, 2), builder.size(step));
  const Value places = ops::add(builder, firsts, ops::positions(builder, frame, 1, 2));
  const Dim length = call.size("length", total - 2 * start), kept = min(length, total - start);
  const auto overlap = [&](Value terms, Shape shape) {
    shape.push_back(total);
    const Value sums = ops::scatter(builder, ops::zeros(builder, shape, terms.dtype()), terms, {places}, -1, Fn::add);
    return ops::narrow(builder, sums, sums.rank() - 1, start, kept);
  };
  const Value sums =
      overlap(ops::multiply(builder, frames, window), {frames.shape().begin(), frames.shape().end() - 2});
  Shape after(sums.rank(), 0);
  after.back() = length - kept;
  return ops::pad(builder, ops::divide(builder, sums, overlap(ops::multiply(builder, window, window), {})),
                  Shape(sums.rank(), 0), after);
}

}  // namespace

void add_signal_operators(OperatorTable& table) {
  const auto add = [&](std::string_view names, const std::function<Results(Call&)>& build,
                       Sharing sharing = Sharing::never) { table.add(names, build, sharing, Complex::whole); };
  add("view_as_real view_as_complex", [](Call& call) { return call.self(); }, Sharing::always);
  add("view_as_real_copy view_as_complex_copy", [](Call& call) { return call.self(); });
  add(
      "real imag",
      [](Call& call) {
        const Value z = call.self();
        return call.meta(0).is_complex
                   ? ops::take(call.builder, z, call.builder.size(call.name() == "real" ? 0 : 1), -1)
                   : z;
      },
      Sharing::always);
  add("complex polar",
      [](Call& call) { return apply_operator(call.builder, call.name(), {call.wide(0), call.wide(1)}); });
  add("angle", [](Call& call) { return apply_operator(call.builder, "angle", {call.complex(0)}); });
  add("conj _conj conj_physical _conj_physical", [](Call& call) {
    return call.meta(0).is_complex ? apply_operator(call.builder, "conj", {call.complex(0)})[0] : call.self();
  });
  add("fft_fft fft_ifft fft_rfft fft_irfft fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2 fft_fftn fft_ifftn fft_rfftn "
      "fft_irfftn",
      public_transform);
  add("_fft_r2c _fft_c2r _fft_c2c", core_transform);
  add("stft", short_time_transform);
  add("istft", inverse_short_time_transform);
}

}  // namespace ingot::pytorch
