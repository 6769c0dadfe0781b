// Matrix products and convolutions. The reference computes floats in f64 and integers in 64 bits.
#include <algorithm>

#include "compiler/primitives/family.h"
#include "compiler/primitives/matrix_product.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

DType sum_dtype(const Node& node) {
  expect_inputs(node, 2);
  if (multiplies_bytes(node)) return DType::i32;
  expect_same_dtype(node, node.inputs[0], node.inputs[1]);
  expect_computable(node, node.inputs[0].dtype());
  if (node.inputs[0].dtype() == DType::boolean) fail("{} does not take bool", operator_name(node));
  return node.inputs[0].dtype();
}

// Calls `sums` on the operands' elements.
Array contracted(const Node& node, Arrays inputs, const Ints& shape, const auto& sums) {
  const DType dtype = node.output().dtype();
  if (!is_float(dtype) && !multiplies_bytes(node))
    return Array::from_integers(dtype, shape, sums(inputs[0].integers(), inputs[1].integers()));
  // Sums of bytes are exact in f64, which is much faster.
  const std::vector<double> reals = sums(inputs[0].reals(), inputs[1].reals());
  if (is_float(dtype)) return Array::from_reals(dtype, shape, reals);
  return Array::from_integers(dtype, shape, mapped(reals, [](double sum) { return static_cast<std::int64_t>(sum); }));
}

Types infer_dot(const Node& node) {
  const DType dtype = sum_dtype(node);
  const Type& a = node.inputs[0].type();
  const Type& b = node.inputs[1].type();
  const auto refuse = [&](const std::string& why) {
    fail_on_shape("cannot multiply {} by {}: {}", to_string(a), to_string(b), why);
  };
  const auto differ = [&](const Dim& x, const Dim& y) {
    refuse(fmt::format("{} and {} differ", to_string(x), to_string(y)));
  };
  if (a.rank() < 2 || (b.rank() != 2 && b.rank() != a.rank())) refuse("their ranks do not fit");
  if (a.shape.back() != b.shape[b.rank() - 2]) differ(a.shape.back(), b.shape[b.rank() - 2]);
  Type result = a;
  result.dtype = dtype;
  result.shape.back() = b.shape.back();
  for (int axis = 0; axis < b.rank() - 2; ++axis) {
    if (a.shape[axis] == 1) result.shape[axis] = b.shape[axis];
    if (b.shape[axis] != 1 && b.shape[axis] != result.shape[axis]) differ(a.shape[axis], b.shape[axis]);
  }
  return {result};
}

template <typename T>
std::vector<T> dot(const std::vector<T>& a, const std::vector<T>& b, Arrays inputs, const Ints& shape) {
  const auto leading = [](const Ints& sizes) { return axes_between(sizes, 0, sizes.size() - 2); };
  const std::int64_t m = shape[shape.size() - 2], k = inputs[0].shape().back(), n = shape.back();
  Walk left = stretched_walk(leading(shape), leading(inputs[0].shape()));
  Walk right = stretched_walk(leading(shape), leading(inputs[1].shape()));
  std::vector<T> result(element_count(shape));
  for (std::size_t at = 0; at < result.size(); at += m * n) {
    matrix_product(a.data() + left.next() * m * k, b.data() + right.next() * k * n, result.data() + at, m, k, n);
  }
  return result;
}

Array evaluate_dot(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Ints shape = output_shape(node, sizes);
  return contracted(node, inputs, shape, [&](const auto& a, const auto& b) { return dot(a, b, inputs, shape); });
}

Types infer_conv(const Node& node) {
  const DType dtype = sum_dtype(node);
  const Type& x = node.inputs[0].type();
  const Type& w = node.inputs[1].type();
  const auto refuse = [&](const std::string& why) {
    fail_on_shape("cannot convolve {} with {}, channels last: {}", to_string(x), to_string(w), why);
  };
  if (x.rank() < 3 || w.rank() != x.rank()) refuse("they need one rank, of 3 or more");
  const int axes = x.rank() - 2;
  const std::int64_t groups = node.as<op::Conv>().groups;
  if (groups < 1 || modulo(w.shape.back(), groups) != 0)
    refuse(fmt::format("the outputs do not split into {} groups", groups));
  if (const Dim channels = w.shape[axes] * groups; x.shape.back() != channels) {
    refuse(fmt::format("the input has {} channels and the weights need {}", to_string(x.shape.back()),
                       to_string(channels)));
  }
  expect_lists(node, axes, {"strides", "dilations", "input_dilations"});
  const auto [strides, dilations, spread, before, after, _, fill] = node.as<op::Conv>();
  if (fill < 0 || fill > (multiplies_bytes(node) ? 255 : 0)) refuse("only u8 by i8 may have a fill, from 0 to 255");
  Type result = x;
  result.dtype = dtype;
  result.shape.back() = w.shape.back();
  for (int axis = 0; axis < axes; ++axis) {
    if (w.shape[axis] == 0) refuse("the window is empty");
    const Dim size = (x.shape[axis + 1] - 1) * spread[axis] + 1;
    result.shape[axis + 1] =
        window_count(size, w.shape[axis], strides[axis], dilations[axis], before[axis] + after[axis]);
  }
  return {result};
}

// For each output position and tap, the input position that it reads, or -1 for the fill.
Ints tap_positions(const Node& node, Arrays inputs, const Sizes& sizes) {
  const Ints& x = inputs[0].shape();
  const std::size_t axes = x.size() - 2;
  const auto [strides, dilations, spread, padding, after, groups, fill] = node.as<op::Conv>();
  const Ints before = evaluate(padding, sizes);
  const Ints positions = axes_between(output_shape(node, sizes), 0, axes + 1),
             window = axes_between(inputs[1].shape(), 0, axes);
  Ints result, position(axes + 1), tap(axes);
  do {
    do {
      std::int64_t place = position[0];
      for (std::size_t axis = 0; axis < axes && place >= 0; ++axis) {
        const std::int64_t at = position[axis + 1] * strides[axis] + tap[axis] * dilations[axis] - before[axis];
        const bool inside = at >= 0 && at % spread[axis] == 0 && at / spread[axis] < x[axis + 1];
        place = inside ? place * x[axis + 1] + at / spread[axis] : -1;
      }
      result.push_back(place);
    } while (advance(tap, window));
  } while (advance(position, positions));
  return result;
}

// One product for each group, of the gathered windows with that group's weights.
template <typename T>
std::vector<T> conv(const std::vector<T>& x, const std::vector<T>& w, const Node& node, Arrays inputs,
                    const Sizes& sizes) {
  std::vector<T> result(element_count(output_shape(node, sizes)));
  if (result.empty() || w.empty()) return result;
  const std::int64_t groups = node.as<op::Conv>().groups, channels = inputs[0].shape().back();
  const std::int64_t outputs = inputs[1].shape().back(), width = channels / groups;
  const std::int64_t m = std::ssize(result) / outputs, k = std::ssize(w) / outputs, n = outputs / groups;
  const Ints taps = tap_positions(node, inputs, sizes);
  std::vector<T> windows(m * k, static_cast<T>(node.as<op::Conv>().fill)), weights(k * n), sums(m * n);
  for (std::int64_t group = 0; group < groups; ++group) {
    for (std::size_t i = 0; i < taps.size(); ++i) {
      if (taps[i] >= 0) std::copy_n(&x[taps[i] * channels + group * width], width, &windows[i * width]);
    }
    for (std::int64_t i = 0; i < k; ++i) std::copy_n(&w[i * outputs + group * n], n, &weights[i * n]);
    matrix_product(windows.data(), weights.data(), sums.data(), m, k, n);
    for (std::int64_t i = 0; i < m; ++i) std::copy_n(&sums[i * n], n, &result[i * outputs + group * n]);
  }
  return result;
}

Array evaluate_conv(const Node& node, Arrays inputs, const Sizes& sizes) {
  return contracted(node, inputs, output_shape(node, sizes),
                    [&](const auto& x, const auto& w) { return conv(x, w, node, inputs, sizes); });
}

Dim dot_flops(const Node& node) { return 2 * element_count(node.output().shape()) * node.inputs[0].shape().back(); }

Dim conv_flops(const Node& node) {
  const Shape& w = node.inputs[1].shape();
  return 2 * element_count(node.output().shape()) * element_count(axes_between(w, 0, w.size() - 1));
}

void dot_gradient(Backward& back) {
  Builder& builder = back.builder;
  const Value a = back.node.inputs[0], b = back.node.inputs[1], g = back.cotangent;
  if (back.wants(0)) {
    Ints axes = identity_permutation(b.rank());
    std::swap(axes[b.rank() - 2], axes[b.rank() - 1]);
    back.give(0, backward::summed_to(builder, builder.add(Op::dot, {g, builder.transpose(b, axes)}), a.shape()));
  }
  if (!back.wants(1)) return;
  if (element_count(axes_between(b.shape(), 0, b.rank() - 2)) != 1)
    return back.give(1, backward::summed_to(builder, backward::transposed_product(builder, a, g), b.shape()));
  const Dim rows = element_count(axes_between(a.shape(), 0, a.rank() - 1));
  back.give_product(1, backward::reshaped(builder, a, {rows, a.shape().back()}),
                    backward::reshaped(builder, g, {rows, g.shape().back()}));
}

Value dot_batch(const Batch& batch) {
  Builder& builder = batch.builder;
  const Value a = batch.inputs[0], b = batch.inputs[1];
  if (!batch.has_rows(1) && b.rank() == 2) return builder.add(Op::dot, batch.inputs);
  if (!batch.has_rows(0) && a.rank() == 2 && !multiplies_bytes(batch.node)) {
    // The matrix that all rows share goes on the right, where it is packed once.
    const Value product = builder.add(Op::dot, {builder.transpose(b, {0, 2, 1}), builder.transpose(a, {1, 0})});
    return builder.transpose(product, {0, 2, 1});
  }
  Values inputs;
  for (const std::size_t i : {0, 1}) {
    Shape shape = batch.node.inputs[i].shape();
    shape.insert(shape.begin(), batch.node.output().shape().size() - shape.size(), 1);
    inputs.push_back(
        backward::reshaped(builder, batch.inputs[i], with_first(batch.has_rows(i) ? batch.count : 1, shape)));
  }
  return builder.add(Op::dot, inputs);
}

Value conv_batch(const Batch& batch) {
  if (batch.has_rows(1)) return {};
  Builder& builder = batch.builder;
  Shape merged = batch.node.inputs[0].shape();
  merged[0] = merged[0] * batch.count;
  const Value y = builder.add(Op::conv, {backward::reshaped(builder, batch.inputs[0], merged), batch.inputs[1]},
                              batch.node.attributes);
  return backward::reshaped(builder, y, with_first(batch.count, batch.node.output().shape()));
}

}  // namespace

std::vector<Primitive> contractions() {
  return {
      {Op::dot,
       "matmul",
       Trait::contraction,
       {},
       {},
       infer_dot,
       evaluate_dot,
       dot_gradient,
       bilinear_tangent,
       dot_batch,
       dot_flops},
      define<op::Conv>("conv_channels_last", Trait::contraction, infer_conv, evaluate_conv, conv_gradient,
                       bilinear_tangent, conv_batch, conv_flops),
  };
}

}  // namespace ingot::primitives
