// What the compiler knows about each primitive. The definitions stand in compiler/primitives, one file a family, each
// with its type rule, reference evaluation, derivatives, batching and traits together. compiler/ir/op.h lists them.
#pragma once

#include <span>

#include "compiler/ir/graph.h"

namespace ingot {

class Backward;
struct Batch;
struct Forward;

// How a primitive behaves under fusion and reordering.
enum class Trait : std::uint8_t {
  source,       // Computes an element from its position alone, and perhaps from constants.
  view,         // Each element is one of its input's, found by index arithmetic.
  elementwise,  // Each element comes from the same position of its inputs.
  lookup,       // Reads its first input at places that the others give.
  reduction,    // Joins elements along whole axes.
  stencil,      // Joins elements in overlapping windows.
  contraction,  // Sums products.
  assembly,     // Writes its result piece by piece, so it can end a kernel but not sit inside one.
  library,      // Needs whole operands in memory.
  control,      // Runs regions.
  effect,       // Keeps its place in program order, and is never pruned or merged.
};

struct Primitive {
  Op op;
  std::string_view name;
  Trait trait;
  std::vector<std::string_view> attributes;  // All are required.
  std::vector<std::string_view> regions;
  // The outputs' types. Throws an Error, quoting the shapes, if the inputs or attributes do not fit.
  std::vector<Type> (*infer)(const Node& node);
  // The single output. Null for control flow and effects, which the interpreter runs itself.
  Array (*evaluate)(const Node& node, std::span<const Array> inputs, const Sizes& sizes) = nullptr;
  // Null if its result is no float or has no float input, and for control flow and effects, which
  // compiler/transforms/autodiff follows itself.
  void (*gradient)(Backward& back) = nullptr;
  // The result's tangent, or a null Value for zeros. Every primitive with a gradient has one.
  Value (*tangent)(const Forward& forward) = nullptr;
  // The results for all rows at once. If it is null or gives a null Value, the rows are taken in a loop.
  Value (*batch)(const Batch& batch) = nullptr;
  Dim (*flops)(const Node& node) = nullptr;  // Null if it does no arithmetic.
};

const Primitive& primitive(Op op);
std::span<const Primitive> all_primitives();
inline Trait trait_of(const Node& node) { return primitive(node.op).trait; }

bool multiplies_bytes(const Node& node);  // Whether it is a product or a convolution of u8 by i8.
// Whether dequantize_blocks takes blocks of that many codes.
inline bool is_block_size(std::int64_t size) { return size >= 16 && size <= 256 && (size & (size - 1)) == 0; }

// How a node is written in text and JSON. A map goes by its function's name, which then is no attribute.
std::string operator_name(const Node& node);
Attributes written_attributes(const Node& node);

// The length of one output axis of a window or a convolution. It is 0 where the window does not fit.
Dim window_count(const Dim& size, const Dim& window, std::int64_t stride, std::int64_t dilation, const Dim& padding);

// The literal pieces of a print format, around its placeholders.
std::vector<std::string> split_format(const std::string& format);

// Arithmetic operations that the node does, counting a multiply-add as two. A kernel counts its body; other regions
// count once.
Dim count_flops(const Node& node);

}  // namespace ingot
