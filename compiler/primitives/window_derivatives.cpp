// The derivatives of reduce_window. Going backwards, each element gathers from the few windows that hold it, which
// keeps the result one kernel in any layout, with no scatter.
#include "compiler/primitives/family.h"

namespace ingot::primitives {
namespace {

using namespace backward;

// Works on tensors whose windowed axes, from the first to the last, are followed by one more for each of them.
class Windows {
 public:
  Windows(Builder& builder, const Node& node)
      : builder_(builder),
        x_(node.inputs[0]),
        y_(node.output()),
        window_(evaluate(node.as<op::Window>().window)),
        strides_(node.as<op::Window>().strides),
        dilations_(node.as<op::Window>().dilations),
        before_(node.as<op::Window>().before),
        last_(x_.rank()) {
    const auto is_plain = [&](int axis) {
      return window_[axis] == 1 && strides_[axis] == 1 && before_[axis] == 0 && x_.shape()[axis] == y_.shape()[axis];
    };
    while (last_ > 1 && is_plain(last_ - 1)) --last_;
    while (first_ + 1 < last_ && is_plain(first_)) ++first_;
  }

  // Indices into one tensor for each position of another, and for each of its taps or holders.
  struct Reach {
    Values indices;
    Formula exists = 1;
    Formula tap = 0;  // Its number in the window.
  };

  // The elements of each window.
  Reach taps() const {
    Reach reach;
    for (int axis = first_; axis < last_; ++axis) {
      const Formula tap = position(window_[axis], axis + count());
      const Formula at =
          position(y_.shape()[axis], axis) * size(strides_[axis]) + tap * size(dilations_[axis]) - size(before_[axis]);
      add_axis(reach, axis, at, x_.shape()[axis], tap, at > -1);
    }
    return reach;
  }

  // The windows that hold each element.
  Reach holders() const {
    Reach reach;
    for (int axis = first_; axis < last_; ++axis) {
      const Formula stride = size(strides_[axis]), dilation = size(dilations_[axis]);
      const Formula place = position(x_.shape()[axis], axis) + size(before_[axis]);
      const std::int64_t most = (window_[axis] - 1) * dilations_[axis] / strides_[axis] + 1;
      const Formula at = map_of(Fn::floor_divide, {place, stride}) - position(most, axis + count()),
                    offset = place - at * stride;
      const Formula tap = map_of(Fn::floor_divide, {offset, dilation});
      add_axis(reach, axis, at, y_.shape()[axis], tap,
               (at > -1) & (tap < size(window_[axis])) & equals(tap * dilation, offset));
    }
    return reach;
  }

  Formula gather(Value from, const Reach& reach) const {
    Shape after(from.rank());
    // An index is checked even where its element is not used, so an axis that may be empty gets one to read.
    for (int axis = first_; axis < last_; ++axis) after[axis] = max(1 - from.shape()[axis], 0);
    Values inputs = {padded(builder_, from, Shape(from.rank()), after)};
    for (const Value index : reach.indices) inputs.push_back(stretched(builder_, index, reach.exists.value.shape()));
    return {builder_, builder_.add(op::Gather{first_}, inputs)};
  }

  // Something that has the indices' shape, or else that of x or y, ready to go beside what is gathered.
  Formula beside_indices(Value part) const {
    Shape shape(x_.rank() + count(), 1);
    std::copy(part.shape().begin(), part.shape().end(), shape.begin() + first_);
    return {builder_, reshaped(builder_, part, shape)};
  }
  Formula beside(Value whole) const {
    Shape shape = whole.shape();
    shape.insert(shape.begin() + last_, count(), 1);
    return {builder_, reshaped(builder_, whole, shape)};
  }

  Value join(Fn function, Value gathered, const Shape& shape) const {
    Ints axes = identity_permutation(last_ + count());
    return reshaped(builder_, builder_.reduce(function, gathered, axes_between(axes, last_, axes.size())), shape);
  }

  Formula number(const Reach& reach) const { return beside_indices(builder_.cast(reach.tap, DType::i32)); }

  // The number of each window's extreme. Of equal ones the first takes all, as in PyTorch.
  Value winners(const Reach& taps) const {
    const Formula element = gather(x_, taps);
    const Formula wins = beside_indices(taps.exists) & (equals(element, beside(y_)) | map_of(Fn::isnan, {element}));
    return join(Fn::minimum, choose(wins, number(taps), static_cast<double>(element_count(window_))), y_.shape());
  }

 private:
  int count() const { return last_ - first_; }
  Formula position(const Dim& length, int axis) const {
    return positions(builder_, length, axis - first_, 2 * count());
  }
  Formula size(const Dim& value) const { return {builder_, builder_.size(value)}; }

  void add_axis(Reach& reach, int axis, const Formula& at, const Dim& length, const Formula& tap,
                const Formula& is_valid) const {
    const Formula exists = is_valid & (at < size(length));
    reach.indices.push_back(choose(exists, at, 0));
    reach.exists = axis == first_ ? exists : reach.exists & exists;
    reach.tap = axis == first_ ? tap : reach.tap * size(window_[axis]) + tap;
  }

  Builder& builder_;
  Value x_, y_;
  Ints window_, strides_, dilations_;
  Shape before_;
  int first_ = 0, last_;
};

}  // namespace

void window_gradient(Backward& back) {
  Builder& builder = back.builder;
  const Value x = back.node.inputs[0];
  if (x.rank() == 0) return back.give(0, back.cotangent);
  const Fn function = back.node.function();
  const Windows windows(builder, back.node);
  const Windows::Reach holders = windows.holders();
  Formula share = windows.gather(back.cotangent, holders), counts = windows.beside_indices(holders.exists);
  if (function == Fn::multiply) {
    const auto over_windows = [&](Fn reducer, Value part) {
      auto pool = back.node.as<op::Window>();
      pool.function = reducer;
      return windows.gather(builder.add(pool, {part}), holders);
    };
    const Factors own = Factors::of(back(x));
    const Factors all{over_windows(Fn::multiply, own.nonzero), over_windows(Fn::add, own.zeros),
                      over_windows(Fn::add, own.sum)};
    share = share * all.without(windows.beside(x));
  } else if (function != Fn::add) {
    counts = counts & equals(windows.gather(windows.winners(windows.taps()), holders), windows.number(holders));
  }
  back.give(0, windows.join(Fn::add, choose(counts, share, 0), x.shape()));
}

Value window_tangent(const Forward& forward) {
  const Node& node = forward.node;
  if (node.function() == Fn::add || node.output().rank() == 0) return linear_tangent(forward);
  if (node.function() == Fn::multiply) {
    return product_tangent(forward, 1, [&](Fn reducer, const Values& parts) {
      auto pool = node.as<op::Window>();
      pool.function = reducer;
      return forward.builder.add(pool, parts);
    });
  }
  const Windows windows(forward.builder, node);
  const Windows::Reach taps = windows.taps();
  const Formula wins = equals(windows.number(taps), windows.beside(windows.winners(taps)));
  return windows.join(Fn::add, choose(wins, windows.gather(forward.tangents[0], taps), 0), node.output().shape());
}

}  // namespace ingot::primitives
