// The primitives: every operation that a node can be. All other operators are functions that build these.
// Each line gives the name in text and JSON, then (inputs; attributes) and the meaning. Axes are never negative here.
#pragma once

#include <cstdint>

namespace ingot {

enum class Op : std::uint8_t {
  // constant(; value)
  constant,
  // sizes(; values, shape): an i64 tensor of static shape that holds the listed Dims.
  sizes,
  // iota(; dtype, shape, axis): each element is its own position along `axis`.
  iota,
  // dequantize_blocks(codes, scales[, zeros]; bits): f32[rows, blocks * block] of (code - zero) * scale. All three are
  // constants. The codes are u8[rows, blocks, block * bits / 8], with the first of a byte in its lowest bits, and the
  // others are [rows, blocks]. Without `zeros`, each is 2^(bits - 1).
  blocks,
  // bind_size(k; symbol): gives a new symbol the value of the i64 scalar k, for the rest of the block. No outputs.
  // A value outside the symbol's range fails the call.
  bind_size,

  // <function>(a, ...), cast(a; dtype): a scalar function, held in the attribute `function`, on each element.
  // An input is a scalar or has the result's rank, with each axis either the result's size or the constant 1.
  map,

  // reshape(x; shape)
  reshape,
  // transpose(x; axes)
  transpose,
  // broadcast_to(x; shape): of the same rank. An axis stretches if its size is 1, if only at run time.
  broadcast,
  // strided_slice(x; starts, shape, steps): result[i] = x[start + i * step] on each axis, always in range.
  slice,
  // pad_with(x, value; before, after): `value` is a scalar, and no amount is negative.
  pad,
  // concatenate(x...; axis)
  concat,

  // gather(x, i0, ..., ik; axis): NumPy's x[:, ..., i0, ..., ik], where i0 indexes `axis`. The indices are signed
  // integers of one shape. A negative index counts from the end, and one out of range fails the call.
  gather,
  // scatter(x, updates, i0, ..., ik; axis, function): x with `updates`, shaped like the matching gather, put at those
  // places in row-major order. `function` is "replace" or a reducer that joins the old value with the new.
  scatter,

  // reduce(x; function, axes): the axes are ascending, and stay with size 1. The reducers are add, multiply, maximum
  // and minimum, and for bool, logical_and and logical_or. An empty reduction gives the reducer's identity.
  reduce,
  // reduce_window(x; function, window, strides, dilations, before, after): lists with an entry for every axis.
  // Padding takes no part in the reduction.
  window,
  // cumulative(x; function, axis): inclusive, from the front.
  cumulative,
  // argsort(x; axis, descending): i64 positions. Stable, with NaN as the largest value.
  sort,

  // fourier_transform(x; length, inverse, real): of f32 or f64 [..., length, 2], computed in f64 and never scaled.
  // With `real`, the signal is [..., length], and its spectrum is [..., length // 2 + 1, 2], the rest being conjugates.
  // Its transpose is the other direction, up to a factor of 2 on the bins that stand for two.
  fourier,
  // suppress_boxes(boxes, scores, limit, iou_threshold[, score_threshold]; most, centered): non-maximum suppression of
  // [batch, n, 4] by each line of [batch, classes, n], keeping min(limit, most) a line at most. The result is
  // i64[batch * classes * most + 1]: the number kept, their positions in the flattened scores, then zeros.
  suppress,
  // walk_forest(x, splits, thresholds, roots, votes, weights; targets, function): for f32 or f64 [rows, features], the
  // weights of the leaves that each row reaches, joined for each target in the trees' order by add, minimum or maximum.
  // The other inputs are constants. A row of splits is [feature, test, if true, if false], where a way is a later split
  // of the same tree or else ~leaf. The test is x <= threshold, or x == threshold if its bit 0 is set, and NaN passes
  // if bit 1 is. Each tree is the splits from its root up to the next. A row of votes is [leaf, target], by leaf.
  forest,
  // string_function(x...; function, pattern, settings, size): one of compiler/strings/functions.h, on each element.
  strings,
  // solve_unchecked(a, b): x for which a @ x is b, for f32 or f64 [..., n, n] and [..., n, k], by elimination with
  // row exchanges. Where a pivot is 0, or is lost in the rounding of its terms, all of that x is +inf.
  solve,
  // cholesky_unchecked(a): the lower triangular l for which l @ transpose(l) is a, of which only the lower triangle is
  // read. Where that matrix is not positive definite, all of l is +inf.
  cholesky,

  // matmul(a, b): [..., m, k] by [k, n], or by [..., k, n] of the same rank, where a leading axis of either may be 1.
  // Here and in a convolution, the operands have the result's type, or else they are u8 and i8 and the result is i32.
  // They are then written integer_matmul and integer_conv_channels_last, and only the latter has `fill`.
  dot,
  // conv_channels_last(x, w; strides, dilations, input_dilations, before, after, groups, fill): x is
  // [batch, space..., c], w is [window..., c / groups, outputs], and the result is [batch, space..., outputs]. Lists
  // have
  // an entry for every spatial axis. Input dilation puts gaps between the elements of x before padding; negative
  // padding crops. Gaps and padding hold `fill`, which is 0 unless x is u8 and w is i8.
  conv,

  // if(condition; shapes) with regions `then` and `else`, which take no parameters. `shapes` are the results' shapes.
  // An axis there that is a new symbol takes its value from the branch that ran.
  if_,
  // while(initial...) with regions `condition` and `body`, whose parameters have the same types as the results.
  // An axis there that is a new symbol follows the carried value, which lets a tensor grow.
  while_,
  // kernel(; stage) with the region `body`: nodes fused into one piece of code, with one result.
  kernel,

  // read(; variable, dtype, shape)
  read,
  // write(x; variable)
  write,
  // all_reduce(x): the sum of x over all processes, which the host works out. With one process it is x.
  all_reduce,
  // print(x...; format): each {} in the format takes an input; {{ and }} are braces. A newline is added.
  print,
  // assert(condition; message): fails the call unless the bool scalar is true.
  assert_,
  // require(; zero, message): fails the call unless the Dim `zero` is 0. It states what could not be proved of sizes.
  require,
};

}  // namespace ingot
