// Resizing, sampling and shuffling images.
#include <algorithm>
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/rearrange.h"
#include "compiler/ops/resize.h"
#include "compiler/ops/sampling.h"
#include "compiler/support/shape_error.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

// The sizes come from the first of four places that has them. A scale also maps the coordinates, except in the oldest
// operators.
std::vector<ops::ResizedAxis> resized_axes(Call& call, Value x) {
  const int count = x.rank() - 2;
  if (count < 1 || count > 3) fail_on_shape("cannot resize {}", to_string(x.type()));
  const bool is_listed = call.has_input("size_tensor");
  Shape sizes = call.sizes(is_listed ? "size_tensor" : "out_size");
  std::vector<double> scales =
      is_listed ? std::vector<double>() : call.reals(call.has_input("scale_tensor") ? "scale_tensor" : "scale");
  if (std::ranges::any_of(scales, [](double scale) { return !(scale > 0); })) scales.clear();
  if (scales.size() == 1) scales.resize(count, scales[0]);
  if ((!sizes.empty() && std::ssize(sizes) != count) || (!scales.empty() && std::ssize(scales) < count))
    fail("it needs a size or a scale for each axis");
  const bool is_oldest =
      call.operation.attributes.contains("data_layout") && !call.operation.written_op.ends_with("_v2");
  std::vector<ops::ResizedAxis> axes;
  for (int i = 0; i < count; ++i) {
    const Dim size = !sizes.empty()    ? sizes[i]
                     : !scales.empty() ? ops::scaled_size(x.shape()[i + 2], scales[i])
                                       : call.size(std::array{"out_d", "out_h", "out_w"}[3 - count + i]);
    axes.push_back({i + 2, size, scales.empty() || is_oldest ? Value() : call.builder.scalar(DType::f32, scales[i])});
  }
  // If a scale changes no size, Paddle copies the image.
  if (scales.empty() || is_oldest || std::ranges::any_of(scales, [](double scale) { return scale < 1 || scale >= 2; }))
    return axes;
  Dim growth = 0;
  for (const ops::ResizedAxis& axis : axes)
    growth = growth + max(axis.size - x.shape()[axis.axis], x.shape()[axis.axis] - axis.size);
  for (ops::ResizedAxis& axis : axes)
    axis.scale = ops::where(call.builder, ops::equal(call.builder, call.builder.size(growth), 0), 1, axis.scale);
  return axes;
}

Value interpolate(Call& call) {
  Value x = call.channels_first(call.tensor());
  std::vector<ops::ResizedAxis> axes = resized_axes(call, x);
  const bool aligns = call.flag("align_corners", true), is_cubic = call.op == "bicubic_interp";
  if (call.op == "nearest_interp") {
    for (const ops::ResizedAxis& axis : axes) x = ops::pick_nearest_in_f32(call.builder, x, axis, aligns, false);
    return call.as_laid_out(x);
  }
  // Paddle takes no step along an axis of one place, as if its scale were infinite.
  for (ops::ResizedAxis& axis : axes) {
    Builder& builder = call.builder;
    if (aligns || provably_different(axis.size, 1) || modulo(axis.size, 2) == 0) continue;
    const auto real = [&](const Dim& size) { return ops::size_as(builder, size, DType::f64); };
    const Value scale = axis.scale ? axis.scale : ops::divide(builder, real(axis.size), real(x.shape()[axis.axis]));
    axis.scale = ops::where(builder, ops::equal(builder, real(axis.size), 1), HUGE_VAL, scale);
  }
  const bool centres = is_cubic || call.integer("align_mode", 1) == 0;
  return call.as_laid_out(ops::resize(call.builder, x, axes,
                                      {is_cubic ? "cubic" : "linear", aligns    ? "align_corners"
                                                                      : centres ? "half_pixel"
                                                                                : "asymmetric"}));
}

Value sample_grid(Call& call) {
  const std::string mode = call.text("mode", "bilinear");
  return ops::grid_sample(
      call.builder, call.tensor(), call.tensor("grid"),
      {mode == "bilinear" ? "linear" : mode, call.text("padding_mode", "zeros"), call.flag("align_corners", true)});
}

void add_shuffle(OperatorTable& table, std::string_view name, const char* factor,
                 Value (*shuffle)(Builder&, Value, const Dim&)) {
  table.add(name, "x", [=](Call& call) {
    return call.as_laid_out(shuffle(call.builder, call.channels_first(call.tensor()), call.integer(factor, 1)));
  });
}

}  // namespace

void add_image_operators(OperatorTable& table) {
  table.add("nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp",
            "x out_size size_tensor scale_tensor", interpolate);
  table.add("grid_sample", "x grid", sample_grid);
  table.add("affine_grid", "input output_shape", [](Call& call) {
    return ops::affine_grid(call.builder, call.tensor("input"), call.sizes("output_shape"),
                            call.flag("align_corners", true));
  });
  add_shuffle(table, "pixel_shuffle", "upscale_factor", ops::pixel_shuffle);
  add_shuffle(table, "pixel_unshuffle", "downscale_factor", ops::pixel_unshuffle);
  add_shuffle(table, "channel_shuffle", "groups", ops::channel_shuffle);
  add_shuffle(table, "shuffle_channel", "group", ops::channel_shuffle);
}

}  // namespace ingot::paddle
