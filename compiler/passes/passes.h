// The optimisation pipeline. Each pass is a free function from a graph to an equivalent graph. One that
// finds nothing to do hands back the graph that it was given, since building another is most of what a pass costs.
//
// Equivalent means the same integers, the same NaNs, infinities and signed zeros, other reals within rounding, and the
// same effects in the same order. A failure in work whose result is not needed, such as a bad index, may go unnoticed.
#pragma once

#include <set>

#include "compiler/ir/graph.h"

namespace ingot {

struct PassOptions {
  bool optimise = true;  // False for -O0, which runs only `fuse`, with one node to a kernel.
  bool small = false;    // -Os: no rewrite that grows the weights.
  bool strict = false;   // --strict: no rewrite that changes how products are rounded.
  // For a microcontroller: no rewrite that copies a tensor for speed, and kernels in the order that needs least memory.
  bool least_memory = false;
  // Both are false for --precision f32, which multiplies dequantised and widened tensors as they are written.
  bool integers = true;
  bool narrow_weights = true;
  bool straight_lines = true;  // Tests turn it off, so that small tensors reach the loops.
  // False for CUDA and microcontrollers, which have no kernel for forests, and work nothing out ahead of the calls.
  bool is_for_host = true;
  // Set by run_passes: the elements of constants that several graphs use, which folding in one cannot free.
  std::set<const std::byte*> shared_weights;
  std::set<DType> weight_types;     // Also set there: which of f16 and bf16 the model stores large constants in.
  std::set<std::string> unwritten;  // And, for a host, the variables that no graph writes.
};

// A constant of this many elements is always worth storing: index tables, biases, small masks.
inline constexpr std::int64_t kSmallElements = 4096;

// The names that --after takes, in the order that they run.
std::vector<std::string> pass_names();

// Runs the pipeline, verifying each change, up to and including `last`, or all of it if that is empty.
// The whole pipeline ends in `fuse`, and gives what the back ends take.
Module run_passes(Module module, PassOptions options, const std::string& last = {});

// Makes the products and convolutions of dequantised bytes integer ones, and keeps the tensors between them as u8.
// What is quantised after other rounding may differ by a step.
Graph compute_in_integers(Graph graph, const PassOptions& options);

// Makes each product by weights that are quantised in blocks take them directly, in f32.
Graph expose_blocks(Graph graph, const PassOptions& options);

// Applies small local rules, each of which leaves less work than it found. simplify_rules.h has the table.
Graph simplify(Graph graph, const PassOptions& options);

// Computes what depends on constants alone, unless the result would be much larger than what it is made from.
Graph fold_constants(Graph graph, const PassOptions& options);

// Replaces a node by an earlier one in scope that computes the same thing.
Graph merge_duplicates(Graph graph, const PassOptions& options);

// Removes the nodes, `if` results and carried values that no output or effect needs. Inputs stay.
Graph prune(Graph graph, const PassOptions& options);

// Computes only those rows of a product, and of the work around it, that a slice goes on to take.
Graph trim(Graph graph, const PassOptions& options);

// Turns constant scales and shifts after a convolution or a product into scaled weights and one added bias,
// unless that would round what was exact or cancel digits.
Graph fold_weights(Graph graph, const PassOptions& options);

// Moves work that is the same in every iteration out of loops, where it cannot fail.
Graph hoist(Graph graph, const PassOptions& options);
// Takes the product of each step of a sequence with fixed weights for all the steps at once, before their loop.
Graph hoist_products(Graph graph, const PassOptions& options);

// Moves the transposes around convolutions and products down the graph, to where they cancel or cost nothing.
Graph choose_layouts(Graph graph, const PassOptions& options);

// Turns a strided transposed convolution into plain ones, whose channels are then interleaved into space.
Graph split_transposed_convolutions(Graph graph, const PassOptions& options);

// With `least_memory`, makes time the axis of lines in convolutions and pools of sequences, so that they can run in
// strips.
Graph stand_sequences_upright(Graph graph, const PassOptions& options);

// Gives convolutions with few input channels a padded input, so that a kernel can read whole rows of a window at once.
Graph pad_thin_convolutions(Graph graph, const PassOptions& options);

// Joins products of one operand by constant weights, where only views read their results.
Graph merge_products(Graph graph, const PassOptions& options);

// Stores the weights of products, convolutions and gathers as f16 or bf16, where that changes none of them.
Graph narrow_weights(Graph graph, const PassOptions& options);

// Undoes `fuse`. The back ends count on its rules, which kernels written by hand need not follow.
Graph dissolve_kernels(Graph graph, const PassOptions& options);

// Turns each forest into a loop of gathers, unless it `is_for_host`.
Graph expand_forests(Graph graph, const PassOptions& options);

// Requires at run time that sizes are not negative and that slices are in range, where that cannot be proved.
Graph guard_sizes(Graph graph, const PassOptions& options);

// Groups all computation into `kernel` nodes. Outside them remain only constants, reshapes, control flow and effects.
Graph fuse(Graph graph, const PassOptions& options);

// Joins runs of tiny kernels into one that works on scalars. A zero that follows from a jacobian_seed then gives 0
// whatever it multiplies, even NaN.
Graph straighten(Graph graph, const PassOptions& options);

// With `least_memory`, reorders the kernels of a fused graph if that lowers its peak of memory.
Graph order_kernels(Graph graph, const PassOptions& options);

}  // namespace ingot
