// Non-maximum suppression. Overlaps are computed in the boxes' own type, since a rounding decides which boxes stay.
#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/primitives/family.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

Types infer_suppress(const Node& node) {
  if (node.inputs.size() != 5) expect_inputs(node, 4);
  const Value boxes = node.inputs[0], scores = node.inputs[1];
  if (boxes.dtype() != DType::f32 && boxes.dtype() != DType::f64)
    fail("suppress_boxes takes f32 or f64, not {}", to_string(boxes.type()));
  expect_same_dtype(node, boxes, scores);
  if (scores.rank() != 3 || boxes.shape() != Shape{scores.shape()[0], scores.shape()[2], 4}) {
    fail_on_shape("suppress_boxes takes [batch, n, 4] and [batch, classes, n], not {} and {}", to_string(boxes.type()),
                  to_string(scores.type()));
  }
  expect_scalar(node, node.inputs[2], DType::i64);
  for (std::size_t i = 3; i < node.inputs.size(); ++i) expect_scalar(node, node.inputs[i], boxes.dtype());
  return {{DType::i64, {scores.shape()[0] * scores.shape()[1] * max(node.as<op::Suppress>().most, 0) + 1}}};
}

template <typename T>
struct Box {
  std::array<T, 2> low, high;

  T area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

template <typename T>
Box<T> box_at(const Array& boxes, std::int64_t index, bool centered) {
  Box<T> box;
  for (int axis = 0; axis < 2; ++axis) {
    const auto a = static_cast<T>(boxes.real(4 * index + axis)), b = static_cast<T>(boxes.real(4 * index + axis + 2));
    box.low[axis] = centered ? a - b / 2 : a;
    box.high[axis] = centered ? a + b / 2 : b;
    if (!centered && b < a) std::swap(box.low[axis], box.high[axis]);
  }
  return box;
}

template <typename T>
bool overlap(const Box<T>& a, const Box<T>& b, T threshold) {
  Box<T> both;
  for (int axis = 0; axis < 2; ++axis) {
    both.low[axis] = std::max(a.low[axis], b.low[axis]);
    both.high[axis] = std::min(a.high[axis], b.high[axis]);
    if (both.high[axis] <= both.low[axis]) return false;
  }
  // Stored, so that no compiler fuses the products into the sum.
  const volatile T first = a.area(), second = b.area(), shared = both.area();
  return shared / (first + second - shared) > threshold;
}

template <typename T>
Array suppress(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Array &boxes = inputs[0], &scores = inputs[1];
  const std::int64_t classes = scores.shape()[1], count = scores.shape()[2];
  const std::int64_t limit = std::min(inputs[2].integer(0), evaluate(node.as<op::Suppress>().most, sizes));
  const auto threshold = static_cast<T>(inputs[3].real(0));
  const bool centered = node.as<op::Suppress>().centered;
  Array result(DType::i64, output_shape(node, sizes));
  std::int64_t total = 0;
  for (std::int64_t first = 0; first < scores.size(); first += count) {
    Ints order;
    for (std::int64_t at = first; at < first + count; ++at) {
      if (inputs.size() > 4 ? scores.real(at) > inputs[4].real(0) : !std::isnan(scores.real(at))) order.push_back(at);
    }
    std::ranges::sort(order, {}, [&](std::int64_t at) { return std::pair(-scores.real(at), at); });
    std::vector<Box<T>> kept;
    for (const std::int64_t at : order) {
      if (std::ssize(kept) >= limit) break;
      const Box<T> box = box_at<T>(boxes, first / count / classes * count + at - first, centered);
      if (std::ranges::any_of(kept, [&](const Box<T>& other) { return overlap(box, other, threshold); })) continue;
      kept.push_back(box);
      result.set_integer(++total, at);
    }
  }
  result.set_integer(0, total);
  return result;
}

Array evaluate_suppress(const Node& node, Arrays inputs, const Sizes& sizes) {
  return inputs[0].dtype() == DType::f32 ? suppress<float>(node, inputs, sizes) : suppress<double>(node, inputs, sizes);
}

}  // namespace

std::vector<Primitive> suppression() {
  return {define<op::Suppress>("suppress_boxes", Trait::library, infer_suppress, evaluate_suppress)};
}

}  // namespace ingot::primitives
