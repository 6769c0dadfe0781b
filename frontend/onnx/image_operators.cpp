// ONNX's operators that sample, crop and reassemble images.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/regions.h"
#include "compiler/ops/sampling.h"
#include "compiler/ops/windows.h"
#include "frontend/onnx/call.h"
#include "frontend/onnx/sliding.h"

namespace ingot::onnx {
namespace {

Results grid_sample(Call& call) {
  // Opset 20 renamed two modes, but converters leave the old names in.
  std::string mode = call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.erase(0, 2);
  return ops::grid_sample(
      call.builder, call.input(0), call.input(1),
      {mode, call.choice("padding_mode", {"zeros", "border", "reflection"}), call.flag("align_corners")});
}

Results deform_conv(Call& call) {
  const Value weights = call.input(1);
  return ops::deform_conv(call.builder, call.input(0), weights, call.input(2), call.optional_input(3),
                          call.optional_input(4), sliding_of(call, window_of_weights(call, weights)),
                          call.integer("group", 1), call.integer("offset_group", 1));
}

Results roi_align(Call& call) {
  const bool half_pixel =
      (call.opset() >= 16 || call.has("coordinate_transformation_mode")) &&
      call.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return ops::roi_align(
      call.builder, call.input(0), call.input(1), call.input(2),
      {call.integer("output_height", 1), call.integer("output_width", 1), call.real("spatial_scale", 1),
       call.integer("sampling_ratio", 0), half_pixel, call.choice("mode", {"avg", "max"}) == "max"});
}

Results max_roi_pool(Call& call) {
  Builder& builder = call.builder;
  const Ints bins = call.integers("pooled_shape");
  if (bins.size() != 2) fail("pooled_shape must be a height and a width, not {}", to_string(bins));
  if (call.input(1).rank() != 2) fail("the boxes must be a matrix, not {}", to_string(call.input(1).type()));
  const Values parts = ops::split(builder, call.input(1), {1, 4}, 1);
  return ops::roi_pool(builder, call.input(0), parts[1], builder.cast(ops::flatten(builder, parts[0]), DType::i64),
                       {bins[0], bins[1], call.real("spatial_scale", 1)});
}

Results column_to_image(Call& call) {
  const Shape space = call.sizes(call.input(1));
  const Shape window = call.sizes(call.input(2));
  const Shape pads = to_shape(call.integers("pads"));
  if (!pads.empty() && pads.size() != 2 * space.size())
    fail("the pads {} do not fit {} spatial axes", to_string(pads), space.size());
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  return ops::fold(
      call.builder, call.input(0), space, window,
      {call.integers("strides"), call.integers("dilations"), {pads.begin(), middle}, {middle, pads.end()}});
}

Results center_crop_pad(Call& call) {
  const Value x = call.input(0);
  const Ints axes =
      call.has("axes") ? ops::normalize_axes(call.integers("axes"), x.rank()) : identity_permutation(x.rank());
  const Shape sizes = call.sizes(call.input(1));
  if (sizes.size() != axes.size()) fail("the sizes {} do not fit {} axes", to_string(sizes), axes.size());
  Shape before(x.rank(), 0), after(x.rank(), 0), shape = x.shape();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - std::exchange(shape[axes[i]], sizes[i]);
    before[axes[i]] = floor_divide(max(growth, 0), 2) - floor_divide(max(-growth, 0), 2);
    after[axes[i]] = growth - before[axes[i]];
  }
  return call.builder.reshape(ops::pad(call.builder, x, before, after), shape);
}

Results max_pool(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const Pooling pooling(call);
  const bool column_major = call.flag("storage_order");
  const Value pooled = ops::max_pool(builder, x, pooling.window, pooling.sliding, pooling.ceil_mode);
  if (call.output_count() == 1) return pooled;

  const Shape space = space_of(x);
  Value place = ops::max_pool_positions(builder, x, pooled, pooling.window, pooling.sliding);
  if (column_major) {
    Value rest = std::exchange(place, builder.size(0));
    for (auto size = space.rbegin(); size != space.rend(); ++size) {
      const Value length = builder.size(*size);
      place = ops::add(builder, ops::multiply(builder, place, length), builder.map(Fn::remainder, {rest, length}));
      rest = builder.map(Fn::floor_divide, {rest, length});
    }
  }
  const Value image =
      ops::multiply(builder, ops::positions(builder, x.shape()[0], 0, x.rank()), builder.size(x.shape()[1]));
  const Value plane = ops::add(builder, image, ops::positions(builder, x.shape()[1], 1, x.rank()));
  return Values{pooled, ops::add(builder, place, ops::multiply(builder, plane, builder.size(element_count(space))))};
}

// Whether the indices are worked out from those of a MaxPool nearby.
bool come_from_pooling(Value indices) {
  constexpr std::size_t kMostVisits = 256;
  Values found = {indices};
  for (std::size_t i = 0; i < found.size() && i < kMostVisits; ++i) {
    if (found[i].node_if(Op::window) != nullptr) return true;
    if (const Node* node = found[i].node()) found.insert(found.end(), node->inputs.begin(), node->inputs.end());
  }
  return false;
}

Results max_unpool(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0), indices = call.input(1);
  const Ints window = call.integers("kernel_shape");
  const ops::Sliding sliding = written_sliding(call);
  if (call.has("dilations")) call.refuse("dilations");
  if (window.size() != sliding.strides.size() || indices.rank() != x.rank())
    fail("kernel_shape {} and the indices {} do not fit {}", to_string(window), to_string(indices.type()),
         to_string(x.type()));
  Shape indexed = x.shape();
  for (std::size_t axis = 0; axis < window.size(); ++axis)
    indexed[axis + 2] =
        (indexed[axis + 2] - 1) * sliding.strides[axis] + window[axis] - sliding.before[axis] - sliding.after[axis];
  const Shape wanted = call.optional_input(2) ? call.sizes(call.input(2)) : indexed;
  if (wanted.size() != indexed.size()) fail("the shape {} does not fit {}", to_string(wanted), to_string(x.type()));
  if (wanted != indexed && !come_from_pooling(indices)) {
    call.refuse("an output_shape of its own, and indices that no MaxPool made,",
                "ONNX's own case and ONNX Runtime disagree on what they index: use ScatterElements");
  }
  for (const Dim& size : wanted)
    builder.require_less_equal(0, size, fmt::format("the shape {} has a negative size", to_string(wanted)));
  const Value places = builder.reshape(indices, {element_count(x.shape())});
  const Value blank = ops::zeros(builder, {element_count(wanted)}, x.dtype());
  return builder.reshape(ops::scatter(builder, blank, ops::flatten(builder, x), {places}, 0), wanted);
}

}  // namespace

void add_image_operators(OperatorTable& table) {
  table["GridSample"] = grid_sample;
  table["AffineGrid"] = [](Call& call) {
    return ops::affine_grid(call.builder, call.input(0), call.sizes(call.input(1)), call.flag("align_corners"));
  };
  table["DeformConv"] = deform_conv;
  table["RoiAlign"] = roi_align;
  table["MaxRoiPool"] = max_roi_pool;
  table["Col2Im"] = column_to_image;
  table["CenterCropPad"] = center_crop_pad;
  table["MaxPool"] = max_pool;
  table["MaxUnpool"] = max_unpool;
}

}  // namespace ingot::onnx
