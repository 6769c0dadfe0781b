#include "frontend/onnx/sliding.h"

namespace ingot::onnx {

Ints spatial_axes(Value x) {
  if (x.rank() < 3) fail("expected at least 3 axes, not {}", to_string(x.type()));
  const Ints all = identity_permutation(x.rank());
  return {all.begin() + 2, all.end()};
}

Shape space_of(Value x) { return permute(x.shape(), spatial_axes(x)); }

std::string auto_pad(Call& call) {
  if (call.text("auto_pad", "").empty()) return "NOTSET";
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

ops::Sliding written_sliding(Call& call) {
  const int rank = static_cast<int>(space_of(call.input(0)).size());
  ops::Sliding sliding{call.integers("strides"), call.integers("dilations")};
  const Ints pads = call.integers("pads");
  if (!pads.empty() && std::ssize(pads) != 2 * rank)
    fail("the pads {} do not fit {} spatial axes", to_string(pads), rank);
  if (!pads.empty() && auto_pad(call) == "NOTSET") {
    sliding.before.assign(pads.begin(), pads.begin() + rank);
    sliding.after.assign(pads.begin() + rank, pads.end());
  }
  return sliding.expanded(rank);
}

ops::Sliding sliding_of(Call& call, const Shape& window) {
  const std::string mode = auto_pad(call);
  const ops::Sliding sliding = written_sliding(call);
  return mode.starts_with("SAME") ? ops::pad_same(space_of(call.input(0)), window, sliding, mode == "SAME_UPPER")
                                  : sliding;
}

Shape window_of_weights(Call& call, Value weights) {
  Shape window = space_of(weights);
  const Shape written = to_shape(call.integers("kernel_shape"));
  if (weights.rank() != call.input(0).rank() || (!written.empty() && is_static(window) && written != window)) {
    fail("the weights {} do not fit the input {} and kernel_shape {}", to_string(weights.type()),
         to_string(call.input(0).type()), to_string(written));
  }
  return window;
}

Pooling::Pooling(Call& call)
    : window(call.integers("kernel_shape")),
      sliding(sliding_of(call, to_shape(window))),
      ceil_mode(call.flag("ceil_mode") && !auto_pad(call).starts_with("SAME")) {
  if (window.size() != sliding.strides.size())
    fail("kernel_shape {} does not fit {}", to_string(window), to_string(call.input(0).type()));
}

}  // namespace ingot::onnx
