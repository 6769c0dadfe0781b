// Questions about graphs that several passes and front ends ask.
#pragma once

#include <set>

#include "compiler/ir/graph.h"

namespace ingot {

using Names = std::set<std::string>;

// Adds the names of the symbols that must be defined for this to have a value, those in their capacities included.
void collect_symbols(const Dim& dim, Names& names);
void collect_symbols(const Shape& shape, Names& names);
void collect_symbols(const Attributes& attributes, Names& names);

// A size that depends on data. For an `if` or a `while`, it is that axis of that output.
struct DefinedSymbol {
  Dim symbol;
  int output = 0;
  int axis = 0;

  const std::string& name() const { return symbol.as_symbol()->name; }
};

// The symbols that a bind_size, an `if` or a `while` brings into scope.
std::vector<DefinedSymbol> defined_symbols(const Node& node);

// The sizes that exist only inside a region.
struct InnerSizes {
  Names made;     // By its nodes, each with a capacity.
  Names carried;  // By a loop, from trip to trip.

  void note(const Block& block);  // Adds those that the block makes.
  // Adds those in which a loop's parameters differ from their initial values.
  void note_carried(const Values& parameters, const Values& initial);
  bool appear_in(const Dim& size) const;
  Dim largest(const Dim& size) const;  // With each size that is made at its capacity.
};

// The variables that the node, or any inside it, writes.
Names written_variables(const Node& node);

// Whether a node with constant inputs can be evaluated while compiling: it has no effect, mentions no open size,
// and is no jacobian_seed, which must last until straight-line code is made.
bool is_evaluable(const Node& node);

// The node's result, or nothing if it would fail. That failure is left for run time, which may never reach it.
std::optional<Array> try_evaluate(const Node& node, const std::vector<Array>& inputs);

// Whether transposing a tensor of this shape leaves its elements in order, as when only axes of size 1 move.
bool keeps_order(const Shape& shape, const Ints& axes);

// The positions of the axes whose size is not the constant 1.
Ints long_axes(const Shape& shape);

// Whether the number is whole or has at most that many significant bits, as the weights that people write by hand do.
bool is_short(double number, int bits);

// The f16 or bf16 value that this one is the cast of, to f32. Otherwise null.
Value widened_from(Value value);

// Whether rounding the node's input gives the same as rounding its result.
bool only_moves(const Node& node);
Value before_moves(Value x);  // What such nodes make it from.

// The same numbers in that type, if it holds them all.
std::optional<Array> exactly_as(const Array& array, DType dtype);

// Whether it is a convolution whose sums take few channels and few terms, as a depthwise or a first layer's do. Its
// time is in reading and writing its tensors, and its weights are small.
bool has_short_sums(const Node& node);

bool has_strings(const Graph& graph);  // Among its inputs or its values.

// The string that stands for a gap in that input. It is the empty one, unless the input is looked up in a table that
// lists a gap as Python prints it, which is how skl2onnx writes them.
std::string missing_text(const Graph& graph, Value input);

}  // namespace ingot
