// Simplification rules for the nodes that move elements about.
#include <algorithm>
#include <cmath>

#include "compiler/analysis/queries.h"
#include "compiler/passes/simplify_rules.h"

namespace ingot {
namespace {

// Looking through a longer concatenation for every slice of it would take quadratic time.
constexpr std::size_t kMostPieces = 64;

// Whether a reshape only adds and removes axes of size 1.
bool only_changes_unit_axes(const Node& reshape) {
  const Shape& before = reshape.inputs[0].shape();
  const Shape& after = reshape.output().shape();
  return permute(before, long_axes(before)) == permute(after, long_axes(after));
}

Value same_shape(Simplifier& /*simplifier*/, const Node& node) {
  return node.inputs[0].shape() == node.output().shape() ? node.inputs[0] : Value();
}

Value merge_reshapes(Simplifier& simplifier, const Node& node) {
  const Node* inner = node.inputs[0].node_if(Op::reshape);
  return inner ? simplifier.reshape(inner->inputs[0], node.output().shape()) : Value();
}

Value merge_broadcasts(Simplifier& simplifier, const Node& node) {
  const Node* inner = node.inputs[0].node_if(Op::broadcast);
  return inner ? simplifier.broadcast(inner->inputs[0], node.output().shape()) : Value();
}

Value merge_transposes(Simplifier& simplifier, const Node& node) {
  const Node* inner = node.inputs[0].node_if(Op::transpose);
  if (!inner) return {};
  const Ints axes = permute(inner->as<op::Transpose>().axes, node.as<op::Transpose>().axes);
  return simplifier.transpose(inner->inputs[0], axes);
}

Value transpose_to_reshape(Simplifier& simplifier, const Node& node) {
  if (!keeps_order(node.inputs[0].shape(), node.as<op::Transpose>().axes)) return {};
  return simplifier.reshape(node.inputs[0], node.output().shape());
}

// Two transposes with a squeeze or an unsqueeze between them.
Value merge_transposes_across_reshape(Simplifier& simplifier, const Node& node) {
  const Node* reshape = node.inputs[0].node_if(Op::reshape);
  const Node* inner = reshape ? reshape->inputs[0].node_if(Op::transpose) : nullptr;
  if (!inner || !only_changes_unit_axes(*reshape)) return {};
  const Value x = inner->inputs[0];
  const Ints before = permute(inner->as<op::Transpose>().axes, long_axes(inner->output().shape()));
  const Ints after = long_axes(reshape->output().shape());
  Ints source(reshape->output().rank());  // The axis of x that each long axis of the reshape came from.
  for (std::size_t i = 0; i < after.size(); ++i) source[after[i]] = before[i];

  const Ints order = permute(node.as<op::Transpose>().axes, long_axes(node.output().shape()));
  const Ints places = long_axes(x.shape());
  Ints axes = identity_permutation(x.rank());
  for (std::size_t i = 0; i < places.size(); ++i) axes[places[i]] = source[order[i]];
  return simplifier.reshape(simplifier.transpose(x, axes), node.output().shape());
}

Value whole_slice(Simplifier& simplifier, const Node& node) {
  const auto [starts, shape, steps] = node.as<op::Slice>();
  for (const std::int64_t axis : long_axes(node.inputs[0].shape())) {
    if (starts[axis] != 0 || steps[axis] != 1) return {};
  }
  return same_shape(simplifier, node);
}

Value merge_slices(Simplifier& simplifier, const Node& node) {
  const Node* inner = node.inputs[0].node_if(Op::slice);
  if (!inner) return {};
  auto [starts, inner_shape, steps] = inner->as<op::Slice>();
  const auto [outer_starts, shape, outer_steps] = node.as<op::Slice>();
  for (std::size_t axis = 0; axis < steps.size(); ++axis) {
    // Steps this long stand for "to the end", and their products would overflow.
    constexpr std::int64_t kLongestStep = 1 << 20;
    for (const std::int64_t step : {steps[axis], outer_steps[axis]}) {
      if (step > kLongestStep || step < -kLongestStep) return {};
    }
    starts[axis] = starts[axis] + outer_starts[axis] * steps[axis];
    steps[axis] *= outer_steps[axis];
  }
  return simplifier.slice(inner->inputs[0], starts, node.output().shape(), steps);
}

// The next three move a broadcast down, towards the map that will absorb it.
Value transpose_of_broadcast(Simplifier& simplifier, const Node& node) {
  const Node* inner = node.inputs[0].node_if(Op::broadcast);
  if (!inner) return {};
  return simplifier.broadcast(simplifier.transpose(inner->inputs[0], node.as<op::Transpose>().axes),
                              node.output().shape());
}

Value slice_of_broadcast(Simplifier& simplifier, const Node& node) {
  const Node* inner = node.inputs[0].node_if(Op::broadcast);
  if (!inner) return {};
  const Value x = inner->inputs[0];
  auto [starts, shape, steps] = node.as<op::Slice>();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] == 1) {
      starts[axis] = 0;
      shape[axis] = steps[axis] = 1;
    } else if (x.shape()[axis] != inner->output().shape()[axis]) {
      return {};
    }
  }
  return simplifier.broadcast(simplifier.slice(x, starts, shape, steps), node.output().shape());
}

Value reshape_of_broadcast(Simplifier& simplifier, const Node& node) {
  const Node* inner = node.inputs[0].node_if(Op::broadcast);
  if (!inner) return {};
  const Value x = inner->inputs[0];
  Shape shape(node.output().rank(), 1);
  if (!long_axes(x.shape()).empty()) {
    if (!only_changes_unit_axes(node)) return {};
    const Ints before = long_axes(inner->output().shape());
    const Ints after = long_axes(node.output().shape());
    for (std::size_t i = 0; i < after.size(); ++i) shape[after[i]] = x.shape()[before[i]];
    if (element_count(shape) != element_count(x.shape())) return {};
  }
  return simplifier.broadcast(simplifier.reshape(x, shape), node.output().shape());
}

Value slice_of_concat(Simplifier& simplifier, const Node& node) {
  const Node* concat = node.inputs[0].node_if(Op::concat);
  if (!concat || concat->inputs.size() > kMostPieces) return {};
  const std::int64_t axis = concat->axis();
  auto [starts, shape, steps] = node.as<op::Slice>();
  if (steps[axis] != 1) return {};
  for (const Value piece : concat->inputs) {
    if (provably_less_equal(0, starts[axis]) && provably_less_equal(starts[axis] + shape[axis], piece.shape()[axis])) {
      return simplifier.slice(piece, starts, shape, steps);
    }
    starts[axis] = starts[axis] - piece.shape()[axis];
  }
  return {};
}

// start, start + step, and so on.
struct Progression {
  Dim start;
  std::int64_t step = 1;
};

// The indices in row-major order, if they are evenly spaced and provably inside an axis of this size.
std::optional<Progression> as_progression(Value indices, const Dim& size) {
  if (const Node* reshape = indices.node_if(Op::reshape)) indices = reshape->inputs[0];
  if (indices.node_if(Op::iota) && indices.rank() == 1) {
    const Dim& count = indices.shape()[0];
    const bool wraps = static_cast<std::uint64_t>(count.high()) > highest_integer(indices.dtype());
    return !wraps && provably_less_equal(count, size) ? std::optional(Progression{}) : std::nullopt;
  }
  if (!indices.constant() && !indices.known()) return std::nullopt;
  Progression progression;
  const std::int64_t count = element_count(indices.shape()).value();
  for (std::int64_t i = 0; i < count; ++i) {
    Dim index = indices.constant() ? indices.constant()->integer(i) : (*indices.known())[i];
    if (index.low() < -kLargestSize || index.high() > kLargestSize) return std::nullopt;
    if (index.high() < 0) index = index + size;
    if (!provably_less_equal(0, index) || !provably_less_equal(index + 1, size)) return std::nullopt;
    if (i == 0) progression.start = index;
    const Dim distance = index - progression.start;
    if (i == 1 && distance.is_constant() && distance != 0) progression.step = distance.value();
    if (distance != progression.step * i) return std::nullopt;
  }
  return progression;
}

Value gather_to_slice(Simplifier& simplifier, const Node& node) {
  if (node.inputs.size() != 2) return {};
  const Value x = node.inputs[0];
  const std::int64_t axis = node.axis();
  const std::optional<Progression> progression = as_progression(node.inputs[1], x.shape()[axis]);
  if (!progression) return {};
  Shape starts(x.rank(), 0);
  Shape shape = x.shape();
  Ints steps(x.rank(), 1);
  starts[axis] = progression->start;
  shape[axis] = element_count(node.inputs[1].shape());
  steps[axis] = progression->step;
  return simplifier.reshape(simplifier.slice(x, starts, shape, steps), node.output().shape());
}

Value pad_into_conv(Simplifier& simplifier, const Node& node) {
  const Node* pad = node.inputs[0].node_if(Op::pad);
  const Array* filler = pad ? pad->inputs[1].constant() : nullptr;
  auto conv = node.as<op::Conv>();
  if (!filler || filler->real(0) != static_cast<double>(conv.fill) || std::signbit(filler->real(0))) return {};
  const auto [before, after] = pad->as<op::Pad>();
  if (element_count(conv.input_dilations) != 1) return {};
  if (before.front() != 0 || before.back() != 0 || after.front() != 0 || after.back() != 0) return {};
  for (std::size_t axis = 0; axis < conv.before.size(); ++axis) {
    conv.before[axis] = conv.before[axis] + before[axis + 1];
    conv.after[axis] = conv.after[axis] + after[axis + 1];
  }
  return simplifier.add(conv, {pad->inputs[0], node.inputs[1]});
}

Shape leading_sizes(Value matrices) { return {matrices.shape().begin(), matrices.shape().end() - 2}; }
Shape matrix_sizes(Value matrices) { return {matrices.shape().end() - 2, matrices.shape().end()}; }

Ints matrix_transposition(int rank) {
  Ints axes = identity_permutation(rank);
  std::swap(axes[rank - 2], axes[rank - 1]);
  return axes;
}

// Grouped-query attention repeats each head of its keys and values. A product can share the one copy among its rows.
Value product_with_repeats(Simplifier& simplifier, const Node& node) {
  const Value left = node.inputs[0];
  Value right = node.inputs[1];
  if (leading_sizes(left) != leading_sizes(right)) return {};
  bool swapped = false;
  while (const Node* view = right.node_if(Op::reshape) ? right.node() : right.node_if(Op::transpose)) {
    const Value inner = view->inputs[0];
    const bool swaps = view->op == Op::transpose;
    if (swaps ? view->as<op::Transpose>().axes != matrix_transposition(right.rank())
              : inner.rank() < 2 || matrix_sizes(inner) != matrix_sizes(right))
      return {};
    swapped = swapped != swaps;
    right = inner;
  }
  if (!right.node_if(Op::broadcast) || right.rank() < 3) return {};
  Value once = right.node()->inputs[0];
  Shape unrepeated = right.shape(), split = leading_sizes(right);
  unrepeated[right.rank() - 3] = 1;
  if (once.shape() != unrepeated || element_count(split) != element_count(leading_sizes(left))) return {};
  if (swapped) once = simplifier.transpose(once, matrix_transposition(once.rank()));
  for (const Dim& size : matrix_sizes(left)) split.push_back(size);
  return simplifier.reshape(simplifier.add(Op::dot, {simplifier.reshape(left, split), once}, {}),
                            node.output().shape());
}

Value single_piece(Simplifier& /*simplifier*/, const Node& node) {
  return node.inputs.size() == 1 ? node.inputs[0] : Value();
}

Value drop_empty_pieces(Simplifier& simplifier, const Node& node) {
  const std::int64_t axis = node.axis();
  Values pieces = node.inputs;
  std::erase_if(pieces, [&](Value piece) { return piece.shape()[axis] == 0; });
  if (pieces.empty() || pieces.size() == node.inputs.size()) return {};
  return simplifier.add(Op::concat, pieces, node.attributes);
}

Value reduce_one_element(Simplifier& simplifier, const Node& node) {
  // A sum starts from +0, so the sum of -0 alone is +0.
  if (is_float(node.output().dtype()) && node.function() == Fn::add) return {};
  return same_shape(simplifier, node);
}

}  // namespace

std::span<const SimplifyRule> view_rules() {
  static constexpr SimplifyRule kRules[] = {
      {"identity-reshape", Op::reshape, same_shape},
      {"merge-reshapes", Op::reshape, merge_reshapes},
      {"reshape-of-broadcast", Op::reshape, reshape_of_broadcast},
      {"identity-broadcast", Op::broadcast, same_shape},
      {"merge-broadcasts", Op::broadcast, merge_broadcasts},
      {"merge-transposes", Op::transpose, merge_transposes},
      {"transpose-to-reshape", Op::transpose, transpose_to_reshape},
      {"merge-transposes-across-reshape", Op::transpose, merge_transposes_across_reshape},
      {"transpose-of-broadcast", Op::transpose, transpose_of_broadcast},
      {"identity-slice", Op::slice, whole_slice},
      {"merge-slices", Op::slice, merge_slices},
      {"slice-of-broadcast", Op::slice, slice_of_broadcast},
      {"slice-of-concat", Op::slice, slice_of_concat},
      {"gather-to-slice", Op::gather, gather_to_slice},
      {"identity-pad", Op::pad, same_shape},
      {"pad-into-conv", Op::conv, pad_into_conv},
      {"product-with-repeats", Op::dot, product_with_repeats},
      {"single-piece", Op::concat, single_piece},
      {"drop-empty-pieces", Op::concat, drop_empty_pieces},
      {"reduce-one-element", Op::reduce, reduce_one_element},
  };
  return kRules;
}

}  // namespace ingot
