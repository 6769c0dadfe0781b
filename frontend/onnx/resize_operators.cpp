// ONNX's Resize and Upsample.
#include <algorithm>
#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"

#include "compiler/ops/elements.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/resize.h"
#include "compiler/ops/sizes.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

using Axes = std::vector<ops::ResizedAxis>;

Values elements(Call& call, Value vector, std::size_t count, std::string_view role) {
  const std::string what = fmt::format("the {} {} must be {} floats", role, to_string(vector.type()), count);
  if (vector.rank() != 1 || !is_float(vector.dtype())) throw Error(what);
  vector = ops::with_size(call.builder, vector, 0, static_cast<std::int64_t>(count), what);
  Values scalars;
  for (std::size_t i = 0; i < count; ++i)
    scalars.push_back(ops::element_of(call.builder, vector, static_cast<std::int64_t>(i)));
  return scalars;
}

Dim scaled_size(Call& call, const Dim& size, Value scale) {
  Builder& builder = call.builder;
  if (const auto fixed = evaluate_constant(scale)) return ops::scaled_size(size, fixed->real(0));
  // Before opset 11, exporters ask for a size by dividing it by the present one.
  const auto whole = [&](Value x) { return ops::exact_sizes(builder, builder.cast(x, DType::i64)); };
  if (const Node* ratio = scale.map_if(Fn::divide); ratio && whole(ratio->inputs[1]) == Shape{size}) {
    if (const auto wanted = whole(ratio->inputs[0])) return wanted->front();
  }
  const Value product = ops::multiply(builder, scale, ops::size_as(builder, size, scale.dtype()));
  return ops::to_size(builder, builder.cast(product, DType::i64), call.name());
}

Axes scaled_axes(Call& call, const Ints& axes, Value given) {
  Axes resized;
  for (const Value scale : elements(call, given, axes.size(), "scales")) {
    const auto axis = static_cast<int>(axes[resized.size()]);
    call.importer.with_bound(
        {given}, [&] { resized.push_back({axis, scaled_size(call, call.input(0).shape()[axis], scale), scale}); });
  }
  return resized;
}

Axes sized_axes(Call& call, const Ints& axes, const std::string& policy) {
  Builder& builder = call.builder;
  const Shape sizes = call.sizes(call.input(3));
  if (sizes.size() != axes.size()) fail("the sizes {} do not fit {} axes", to_string(sizes), axes.size());
  Axes resized;
  for (std::size_t i = 0; i < axes.size(); ++i) resized.push_back({static_cast<int>(axes[i]), sizes[i]});
  if (policy == "stretch") return resized;

  const Shape given = permute(call.input(0).shape(), axes);
  const bool shrinks = policy == "not_larger";
  Value scale;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    builder.require_less_equal(1, given[i], "an empty tensor has no aspect ratio");
    const Value ratio =
        ops::divide(builder, ops::size_as(builder, sizes[i], DType::f64), ops::size_as(builder, given[i], DType::f64));
    scale = scale ? builder.map(shrinks ? Fn::minimum : Fn::maximum, {scale, ratio}) : ratio;
    for (std::size_t other = 0; other < axes.size(); ++other) {
      const Dim rounded = floor_divide(sizes[i] * given[other] * 2 + given[i], max(given[i], 1) * 2);
      Dim& size = resized[other].size;
      if (other != i) size = shrinks ? min(size, rounded) : max(size, rounded);
    }
  }
  for (ops::ResizedAxis& axis : resized) axis.scale = scale;
  return resized;
}

// Upsample, and Resize in opset 10.
Results upsample(Call& call) {
  Builder& builder = call.builder;
  Value x = call.input(0);
  const std::vector<double> written = call.opset() < 9 ? call.reals("scales") : std::vector<double>();
  const Value scales = call.opset() < 9
                           ? builder.constant(Array::from_reals(DType::f32, {std::ssize(written)}, written))
                           : call.input(1);
  const std::string mode = call.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest" ? "nearest" : "linear";
  const Axes axes = scaled_axes(call, identity_permutation(x.rank()), scales);
  if (mode == "linear") return ops::resize(builder, x, axes, {mode, "asymmetric"});
  const auto nearest = [](const char* rounding) {
    return ops::ResizeOptions{.coordinates = "asymmetric", .rounding = rounding, .single_precision = true};
  };
  // An axis that shrinks rounds its coordinates up, and any other down.
  Axes growing, shrinking;
  for (const ops::ResizedAxis& axis : axes) {
    const auto scale = evaluate_constant(axis.scale);
    const Dim size = x.shape()[axis.axis];
    if (scale || provably_less_equal(size, axis.size)) {
      (scale && scale->real(0) < 1 ? shrinking : growing).push_back(axis);
    } else {
      x = ops::where(builder, ops::less(builder, axis.scale, 1), ops::resize(builder, x, {axis}, nearest("ceil")),
                     ops::resize(builder, x, {axis}, nearest("floor")));
    }
  }
  return ops::resize(builder, ops::resize(builder, x, shrinking, nearest("ceil")), growing, nearest("floor"));
}

// Where a scale leaves a size fractional, align_corners aims at the last whole pixel, in the frameworks and in ONNX
// Runtime. From opset 19 ONNX's own cases aim at the fraction, so a model from any other source might mean either.
void require_clear_corners(Call& call, const Axes& axes) {
  const std::string& producer = call.importer.model().producer;
  if (call.opset() < 19 || producer == "pytorch" || producer == "tf2onnx" || producer == "PaddlePaddle") return;
  const auto is_whole = [&](const ops::ResizedAxis& axis) {
    const auto scale = evaluate_constant(axis.scale);
    if (!scale) return false;
    const Dim size = call.input(0).shape()[axis.axis];
    const double product = scale->real(0) * static_cast<double>(size.is_constant() ? size.value() : 1);
    return std::abs(product - std::round(product)) < 1e-6 * product;
  };
  if (std::ranges::all_of(axes, is_whole)) return;
  call.refuse("align_corners and a scale that gives a fractional size",
              "ONNX's own cases and ONNX Runtime disagree on it: give sizes rather than scales");
}

Results resize(Call& call) {
  if (call.opset() < 11) return upsample(call);
  const Value x = call.input(0);
  ops::ResizeOptions options{call.choice("mode", {"nearest", "linear", "cubic"}),
                             call.choice("coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                          "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                             call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                             call.real("cubic_coeff_a", -0.75),
                             call.flag("exclude_outside"),
                             call.flag("antialias"),
                             call.real("extrapolation_value", 0),
                             true};
  const Ints axes =
      call.has("axes") ? ops::normalize_axes(call.integers("axes"), x.rank()) : identity_permutation(x.rank());
  const std::string policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto given = [&](std::size_t index) {
    const Value input = call.optional_input(index);
    return input && element_count(input.shape()) != 0 ? input : Value();
  };
  const Value region = given(1), scales = given(2), sizes = given(3);
  if (!scales && !sizes) fail("it needs either scales or sizes");
  Axes resized = sizes ? sized_axes(call, axes, policy) : scaled_axes(call, axes, scales);
  if (!sizes && options.coordinates == "align_corners") require_clear_corners(call, resized);
  if (region && options.coordinates == "tf_crop_and_resize") {
    const Values edges = elements(call, region, 2 * axes.size(), "region");
    for (std::size_t i = 0; i < axes.size(); ++i) {
      resized[i].start = edges[i];
      resized[i].end = edges[axes.size() + i];
    }
  }
  return ops::resize(call.builder, x, resized, options);
}

}  // namespace

void add_resize_operators(OperatorTable& table) {
  table["Resize"] = resize;
  table["Upsample"] = upsample;
}

}  // namespace ingot::onnx
