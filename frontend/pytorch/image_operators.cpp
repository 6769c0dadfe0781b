// Resampling images, and torchvision's operators on boxes.
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/regions.h"
#include "compiler/ops/resize.h"
#include "compiler/ops/sampling.h"
#include "compiler/ops/suppression.h"
#include "frontend/pytorch/shared.h"

namespace ingot::pytorch {
namespace {

// With a greater factor, rounding can make PyTorch repeat the elements unevenly.
constexpr std::int64_t kMostEvenRepeats = 16;

struct Resampled {
  int axis;
  Dim size;
  std::optional<double> scale;  // It maps the coordinates, in place of the ratio of the sizes.
};

std::vector<Resampled> resampled_axes(Call& call, Value x) {
  const int rank = call.spatial_rank();
  const Shape sizes = call.sizes("output_size");
  const std::vector<Argument> factors =
      call.has("scale_factors") ? call.argument("scale_factors").items : std::vector<Argument>();
  if (x.rank() != rank + 2 || std::ssize(sizes) + std::ssize(factors) != rank)
    fail("it needs a size or a factor for each axis of space");
  constexpr const char* kScales[] = {"scales_d", "scales_h", "scales_w"};
  std::vector<Resampled> axes;
  for (int i = 0; i < rank; ++i) {
    const Dim size = x.shape()[i + 2];
    const char* key = rank == 1 ? "scales" : kScales[i + 3 - rank];
    if (factors.empty()) {
      axes.push_back({i + 2, sizes[i], call.real(key, 0) > 0 ? std::optional(call.real(key)) : std::nullopt});
      continue;
    }
    const double factor = call.frame.reading.constant(call.frame.value(factors[i]), "a scale factor").reals().at(0);
    const Dim scaled = ops::scaled_size(size, factor);
    axes.push_back(
        {i + 2,
         size.is_constant() ? Dim(static_cast<std::int64_t>(static_cast<double>(size.value()) * factor)) : scaled,
         factor});
  }
  return axes;
}

// PyTorch finds the nearest element in f32.
Value nearest(Call& call, Value x) {
  Builder& builder = call.builder;
  const bool is_centred = call.name().find("exact") != std::string::npos;
  for (const auto& [axis, count, scale] : resampled_axes(call, x)) {
    const Dim size = x.shape()[axis];
    std::optional<std::int64_t> even;
    for (std::int64_t times = 1; times <= kMostEvenRepeats; ++times) {
      if (count == size * times && scale.value_or(times) == static_cast<double>(times)) even = times;
    }
    if (even) {
      x = ops::repeat(builder, x, *even, axis);
      continue;
    }
    const Value length = ops::size_as(builder, size, DType::f32);
    const Value step = scale ? builder.scalar(DType::f32, 1 / *scale)
                             : ops::divide(builder, length, ops::size_as(builder, count, DType::f32));
    const Value position = ops::add(builder, ops::positions(builder, count, 0, 1, DType::f32), is_centred ? 0.5 : 0);
    x = ops::take(
        builder, x,
        ops::minimum(builder, builder.cast(ops::multiply(builder, position, step), DType::i64), builder.size(size - 1)),
        axis);
  }
  return x;
}

Value interpolated(Call& call, Value x) {
  const bool is_cubic = call.name().find("cubic") != std::string::npos,
             smooths = call.name().find("_aa") != std::string::npos;
  const bool aligns = call.flag("align_corners");
  if (!is_float(call.dtype()) || (smooths && aligns)) call.refuse(smooths && aligns ? "align_corners" : "integers");
  const std::vector<ops::ResizedAxis> axes = mapped(resampled_axes(call, x), [&](const Resampled& each) {
    const bool scales = each.scale && !aligns && ((is_cubic && !smooths) || each.size != x.shape()[each.axis]);
    return ops::ResizedAxis{each.axis, each.size, scales ? call.builder.scalar(DType::f64, *each.scale) : Value()};
  });
  return ops::resize(call.builder, x, axes,
                     {.mode = is_cubic ? "cubic" : "linear",
                      .coordinates = aligns ? "align_corners" : "half_pixel",
                      .cubic_coefficient = smooths ? -0.5 : -0.75,
                      .exclude_outside = smooths,
                      .antialias = smooths});
}

Value upsample_backward(Call& call) {
  const Value cotangent = call.wide(0), x = ops::zeros(call.builder, call.sizes("input_size"), cotangent.dtype());
  const auto forward = call.name().find("nearest") != std::string::npos ? nearest : interpolated;
  return gradients_of(call.builder, cotangent, {x}, [&](const Values& in) { return forward(call, in[0]); })[0];
}

Value sampled(Call& call, Value x, Value grid) {
  constexpr const char *kModes[] = {"linear", "nearest", "cubic"}, *kPaddings[] = {"zeros", "border", "reflection"};
  const std::int64_t mode = call.integer("interpolation_mode"), padding = call.integer("padding_mode");
  if (mode < 0 || mode >= std::ssize(kModes) || padding < 0 || padding >= std::ssize(kPaddings))
    call.refuse("this mode");
  return ops::grid_sample(call.builder, x, grid, {kModes[mode], kPaddings[padding], call.flag("align_corners")});
}

// Each box comes after the number of its image.
Value pooled_regions(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.self();
  const Values parts = ops::split(builder, call.tensor("rois"), {1, 4}, 1);
  const Value images = builder.cast(ops::flatten(builder, parts[0]), DType::i64);
  const ops::RegionPooling options{call.integer("pooled_height"), call.integer("pooled_width"),
                                   call.real("spatial_scale"),
                                   std::max<std::int64_t>(call.integer("sampling_ratio", 0), 0), call.flag("aligned")};
  return (call.name().ends_with("align") ? ops::roi_align : ops::roi_pool)(builder, x, parts[1], images, options);
}

Value deformed_convolution(Call& call) {
  const Values in = {call.tensor("input"), call.tensor("weight"), call.tensor("offset"), call.tensor("bias"),
                     call.tensor("mask")};
  const Shape padding = {call.size("pad_h"), call.size("pad_w")};
  const ops::Sliding sliding{{call.integer("stride_h"), call.integer("stride_w")},
                             {call.integer("dilation_h"), call.integer("dilation_w")},
                             padding,
                             padding};
  const std::int64_t groups = call.integer("groups"), offset_groups = call.integer("offset_groups");
  return ops::deform_conv(call.builder, in[0], in[1], in[2], in[3], call.flag("use_mask") ? in[4] : Value(), sliding,
                          groups, offset_groups);
}

}  // namespace

void add_image_operators(OperatorTable& table) {
  table.add("upsample_nearest#d _upsample_nearest_exact#d", [](Call& call) { return nearest(call, call.self()); });
  table.add(
      "upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa "
      "_upsample_bicubic2d_aa",
      [](Call& call) { return interpolated(call, call.wide(0)); });
  table.add(
      "upsample_nearest#d_backward _upsample_nearest_exact#d_backward upsample_linear1d_backward "
      "upsample_bilinear2d_backward upsample_trilinear3d_backward upsample_bicubic2d_backward",
      upsample_backward);
  table.add("grid_sampler grid_sampler_2d grid_sampler_3d", [](Call& call) {
    const Value x = call.wide(0);
    return sampled(call, x, call.wide("grid"));
  });
  table.add("grid_sampler_2d_backward grid_sampler_3d_backward", [](Call& call) {
    call.ignore({"output_mask"});
    const Value cotangent = call.self();
    return gradients_of(call.builder, cotangent, {call.tensor("input"), call.tensor("grid")},
                        [&](const Values& in) { return sampled(call, in[0], in[1]); });
  });
  table.add("affine_grid_generator", [](Call& call) {
    const Value theta = call.wide(0);
    const Shape shape = call.sizes("size");
    return ops::affine_grid(call.builder, theta, shape, call.flag("align_corners"));
  });
  table.add("torchvision.nms", [](Call& call) {
    const Value boxes = call.self(), scores = call.tensor("scores");
    return ops::non_max_suppression(call.builder, boxes, scores, {call.operand("iou_threshold", boxes.dtype())},
                                    call.node_name());
  });
  table.add("torchvision.roi_align torchvision.roi_pool", pooled_regions);
  table.add("torchvision.deform_conv2d", deformed_convolution);
}

}  // namespace ingot::pytorch
