// Fourier transforms, windows and filter banks, and non-maximum suppression.
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/signal.h"
#include "compiler/ops/suppression.h"
#include "compiler/support/shape_error.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

Value required_scalar(Call& call, std::size_t index) { return call.builder.reshape(call.input(index), {}); }
Dim size_input(Call& call, std::size_t index) { return call.sizes(required_scalar(call, index))[0]; }

// A signal's last axis is 1 if it is real, and 2 if it is complex.
bool is_real(Call& call, Value signal) {
  if (signal.rank() < 2) fail_on_shape("a signal needs two axes or more, unlike {}", to_string(signal.type()));
  const Dim& parts = signal.shape().back();
  if (!parts.is_constant())
    call.importer.blame(Shape{parts}, Error("whether the signal is real or complex must be known when compiling"));
  if (parts != 1 && parts != 2) fail_on_shape("a signal's last axis is 1 or 2, unlike {}", to_string(signal.type()));
  return parts == 1;
}

// The axis is not negative.
Value transform(Call& call, Value signal, int axis, const std::optional<Dim>& length, bool inverse, bool onesided) {
  Builder& builder = call.builder;
  const bool real = is_real(call, signal);
  if (real) signal = ops::squeeze(builder, signal, {-1});
  if (real && onesided && !inverse) return ops::fourier(builder, signal, {false, true, length, axis});
  if (real) signal = ops::as_complex(builder, signal);
  const Value result = ops::fourier(builder, signal, {inverse, inverse && onesided, length, axis});
  if (!onesided) return result;
  if (inverse) return ops::expand_dims(builder, result, {-1});
  return ops::narrow(builder, result, axis, 0, floor_divide(result.shape()[axis], 2) + 1);
}

Value dft(Call& call) {
  const Value signal = call.input(0);
  std::int64_t axis = call.opset() < 20 ? call.integer("axis", 1) : -2;
  if (call.opset() >= 20 && call.optional_input(2)) axis = call.constant_integers(call.scalar_input(2), "axis")[0];
  const int along = ops::normalize_axis(axis, signal.rank());
  if (along == signal.rank() - 1) fail("the axis {} is that of the real and imaginary parts", axis);
  const std::optional<Dim> length = call.optional_input(1) ? std::optional(size_input(call, 1)) : std::nullopt;
  const bool inverse = call.flag("inverse");
  return transform(call, signal, along, length, inverse, call.flag("onesided"));
}

Value stft(Call& call) {
  Builder& builder = call.builder;
  Value signal = call.input(0);
  if (signal.rank() == 2) signal = ops::expand_dims(builder, signal, {-1});  // As PyTorch exports it.
  if (signal.rank() != 3) fail_on_shape("the signal must have three axes, unlike {}", to_string(signal.type()));
  const Dim samples = signal.shape()[1];
  // Every step past the end of the signal gives one frame, so that is a bound.
  Value step = builder.cast(required_scalar(call, 1), DType::i64);
  if (!step.known()) step = ops::minimum(builder, step, builder.size(samples + 1));
  const Dim hop = call.sizes(step, samples + 1, true)[0];
  Value window = call.optional_input(2);
  if (window && window.rank() != 1) fail_on_shape("the window must have one axis, unlike {}", to_string(window.type()));
  Dim length = window ? window.shape()[0] : samples;
  if (const Value given = call.scalar_input(3)) {
    const Dim stated = call.sizes(given, length, !window)[0];
    if (window) builder.require_equal(stated, length, "frame_length differs from the length of the window");
    if (!window) length = stated;
  }
  builder.require_less_equal(length, samples, "the signal is shorter than one frame");
  Value framed = ops::frames(builder, signal, 1, length, hop);
  if (window) framed = ops::multiply(builder, framed, ops::expand_dims(builder, window, {-1}));
  return transform(call, framed, 2, length, false, call.flag("onesided", true));
}

Value window(Call& call, const std::vector<double>& coefficients) {
  const Dim size = size_input(call, 0);
  const bool periodic = call.flag("periodic", true);
  return ops::cosine_window(call.builder, size, coefficients, periodic, call.dtype("output_datatype", DType::f32));
}

Value mel_weight_matrix(Call& call) {
  const Dim bands = size_input(call, 0), length = size_input(call, 1);
  const Value rate = required_scalar(call, 2), low = required_scalar(call, 3), high = required_scalar(call, 4);
  const Value filters = ops::mel_filters(call.builder, bands, length, rate, low, high);
  return call.builder.cast(filters, call.dtype("output_datatype", DType::f32));
}

Value non_max_suppression(Call& call) {
  // Some exporters give an empty tensor for an input that they leave out.
  const auto setting = [&](std::size_t index) {
    const Value given = call.optional_input(index);
    return given && element_count(given.shape()) != 0 ? call.scalar_input(index) : Value();
  };
  ops::Suppression settings{setting(3), setting(4), setting(2), call.flag("center_point_box")};
  if (!settings.iou_threshold) settings.iou_threshold = call.builder.scalar(DType::f32, 0);
  if (!settings.limit) settings.limit = call.builder.size(0);
  const Value boxes = call.input(0);
  if (boxes.rank() != 3) fail_on_shape("the boxes must be [batch, n, 4], unlike {}", to_string(boxes.type()));
  return ops::non_max_suppression(call.builder, boxes, call.input(1), settings, call.name());
}

}  // namespace

void add_signal_operators(OperatorTable& table) {
  table["DFT"] = dft;
  table["STFT"] = stft;
  table["HannWindow"] = [](Call& call) { return window(call, {0.5, 0.5}); };
  table["HammingWindow"] = [](Call& call) {
    if (call.opset() < 29) return window(call, {25.0 / 46, 21.0 / 46});
    return window(call, {call.real("alpha", 0.54), call.real("beta", 0.46)});
  };
  table["BlackmanWindow"] = [](Call& call) { return window(call, {0.42, 0.5, 0.08}); };
  table["MelWeightMatrix"] = mel_weight_matrix;
  table["NonMaxSuppression"] = non_max_suppression;
}

}  // namespace ingot::onnx
