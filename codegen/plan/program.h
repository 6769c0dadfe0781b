// A fused graph as steps on buffers. It is first written with a new buffer for every value and a copy wherever a value
// changes hands: into a loop, a variable, an output. Then buffers that never clash are merged, which removes most
// copies and is all that updating in place amounts to. Last, what remains is placed in the arena.
#pragma once

#include <set>

#include "codegen/kernel/kernel.h"
#include "codegen/plan/arena.h"

namespace ingot::codegen {

using BufferId = int;

// Kernel nodes of one block that run as one, in the place of the last. No other node needs a result before that.
using Chain = std::vector<const Node*>;

struct Buffer {
  // What is derived follows from variables that no graph writes, and lasts from call to call.
  enum class Kind : std::uint8_t { temporary, input, output, variable, derived, weight, spare };
  Kind kind;
  Dim bytes;      // Its capacity, in the graph's input sizes.
  int index = 0;  // Of the input, output or variable.
  std::optional<Weight> weight;
  // An output that is written while an input is still needed. If the caller passes one buffer for both, the output
  // is built in the arena, and copied out at the end.
  bool staged = false;
  bool has_strings = false;  // Such an input or output always has a place, for their handles.

  enum class Place : std::uint8_t { none, offset, slot, stack };
  Place place = Place::none;
  std::int64_t position = 0;  // The offset, or the slot's number.
  bool in_strand = false;     // Whether the stack is a strand's.
};

struct Step;
using Steps = std::vector<Step>;

struct Step {
  enum class Kind : std::uint8_t {
    launch,       // The kernel on `buffers`, one for each parameter.
    copy,         // `bytes` from buffers[0] to buffers[1].
    branch,       // `first` if buffers[0] is true, else `second`.
    loop,         // `first`; leave unless buffers[0] is true; `second`; again.
    check_sizes,  // Fails unless each of `sizes` is in its symbol's range.
    set_sizes,    // Gives the symbols their values, all at once.
    all_reduce,   // The host replaces buffers[0] by its sum over all processes.
    effect,       // The node, a print, assert, require or bind_size, on `buffers`.
    together,     // Each of `first` is a branch of work, and they may run at the same time.
    strand,       // Such a branch: `first`, with `buffers` on its own stack.
  };
  Kind kind;
  const Node* node;
  std::vector<BufferId> buffers;
  std::shared_ptr<const Kernel> kernel;
  Chain chain;            // The nodes of the kernel.
  bool prepares = false;  // It is only their preparation.
  Dim bytes;
  std::vector<std::pair<Dim, Dim>> sizes;  // Symbols and their new values.
  Steps first;
  Steps second;
};

// Steps that run when one of some variables is set, rather than in each call.
struct Derivation {
  std::set<int> variables;
  Steps steps;
};

struct Program {
  const Graph* graph;
  std::vector<Dim> input_sizes;
  std::vector<Dim> data_sizes;  // The symbols that get their values as it runs.
  // The `require` nodes that need only the input sizes and always run. They are checked before anything is written.
  std::vector<const Node*> entry_checks;
  std::vector<Buffer> buffers;
  Steps steps;
  std::vector<Derivation> derivations;
  std::int64_t derived_bytes = 0;

  std::int64_t alignment = kAlignment;
  std::int64_t fixed_bytes = 0;  // The start of the arena, which holds the buffers of constant size.
  std::int64_t fixed_lower_bound = 0;
  const Step* peak = nullptr;  // Where that much is in use.
  // Where the caller may put each input, if the arena has `bytes_with_inputs`. Empty unless it `holds_inputs`.
  Ints input_offsets;
  std::int64_t bytes_with_inputs = 0;
  std::vector<Dim> slot_bytes;  // The slots after it.
  Dim spare_bytes;              // After those, this much for each thread but the first.

  Dim arena_bytes() const;
  // The most that a size can be, in the input sizes.
  Dim capacity(const Dim& size) const;
  Dim capacity(const Type& type) const;  // In bytes.
};

// A kernel that is in no chain comes as a chain of one.
using KernelLowering = std::function<Kernel(const Chain&)>;

struct PlanOptions {
  bool on_device = false;     // There is then no stack, and the arena has room for the host's inputs and outputs too.
  bool side_by_side = false;  // Whether to look for independent work, which takes more of the arena.
  bool holds_inputs = false;  // Whether the arena has places for the inputs, if all its sizes are fixed.
  const ValueSet* settled = nullptr;  // If given, these are derived. See compiler/analysis/settled.h.
  std::int64_t alignment = kAlignment;
};

// All the stages.
Program plan_program(const Module& module, const Graph& graph, const std::vector<Chain>& chains,
                     const KernelLowering& lower, const PlanOptions& options = {});

void merge_buffers(Program& program);
void find_strands(Program& program);
void place_buffers(Program& program, const PlanOptions& options);

void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit);

}  // namespace ingot::codegen
