// The graph IR: a module holds graphs, a graph is a block of nodes in program order, and nodes may hold blocks.
// Values are in SSA form, and a region may use any value defined before its node. Nodes are never added to a
// finished graph: a pass removes some, or builds a new graph (see rewrite.h).
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/views.h"
#include "compiler/support/error.h"
#include "compiler/support/side_table.h"

namespace ingot {

struct Node;

// What a Value refers to.
struct Definition {
  Type type;
  const Node* node = nullptr;  // Null for a block's parameter.
  std::string name;            // A hint for printing: it may be empty, and need not be unique.
  // The elements of a small integer or bool tensor, where they follow from constants and sizes alone.
  std::optional<std::vector<Dim>> known;
  std::uint32_t serial = 0;  // For hashing: it counts up as values are made, and need not be unique.
};

// A handle, valid as long as the block that defines the value.
class Value {
 public:
  Value() = default;
  explicit Value(Definition* definition) : definition_(definition) {}

  const Type& type() const { return definition_->type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  const std::string& name() const { return definition_->name; }
  const std::optional<std::vector<Dim>>& known() const { return definition_->known; }

  const Node* node() const { return definition_->node; }
  const Node* node_if(Op op) const;       // The producer, if it is that primitive.
  const Node* map_if(Fn function) const;  // The producer, if it maps that scalar function.
  const Array* constant() const;          // The elements, if the producer is a constant.

  Definition* definition() const { return definition_; }
  explicit operator bool() const { return definition_ != nullptr; }
  friend bool operator==(Value, Value) = default;

 private:
  Definition* definition_ = nullptr;
};
using Values = std::vector<Value>;

}  // namespace ingot

template <>
struct std::hash<ingot::Value> {
  std::size_t operator()(ingot::Value value) const noexcept { return std::hash<const void*>()(value.definition()); }
};

namespace ingot {

struct Block {
  Values parameters;
  std::vector<std::unique_ptr<Node>> nodes;
  Values results;
  std::vector<std::unique_ptr<Definition>> definitions;  // Owns the parameters and the nodes' outputs.
};

struct Node {
  Op op;
  Values inputs;
  Attributes attributes;
  std::vector<Block> regions;
  Values outputs;
  Location location;
  std::uint32_t serial = 0;  // As a value's.

  Value output() const;  // The only one.

  template <op::View T>
  T as() const {
    INGOT_ASSERT(op == T::kOp);
    T view{};
    view.fields().read(attributes);
    return view;
  }
  // What several primitives have.
  Fn function() const { return function_named(attributes.text("function")); }
  std::int64_t axis() const { return attributes.integer("axis"); }
  const std::string& variable() const { return attributes.text("variable"); }
};

inline std::uint32_t serial_of(Value value) { return value ? value.definition()->serial : 0; }
inline std::uint32_t serial_of(const Node* node) { return node != nullptr ? node->serial : 0; }

template <typename Item>
using ValueMap = SideTable<Value, Item>;
template <typename Item>
using NodeMap = SideTable<const Node*, Item>;
using ValueSet = SideSet<Value>;
using NodeSet = SideSet<const Node*>;

std::uint64_t new_revision();

// An element q of a quantised tensor stands for (q - zero_point) * scale.
struct Scale {
  float scale;
  std::int64_t zero_point;
};
using Scales = std::map<std::string, Scale>;
std::string to_string(const Scale& scale);  // "scale 0.5, zero point -128"

// How the calls of a graph take consecutive blocks of a signal.
struct Streaming {
  std::string size;       // The open size that was the signal's length.
  std::int64_t multiple;  // Of a block's length.
  // For each output with a time axis, how many of its own steps it lags by. It starts with that many zeros.
  std::vector<std::optional<std::int64_t>> delays;
};

struct Graph {
  std::string name;
  Block body;  // The parameters are the inputs, and carry their names.
  std::vector<std::string> output_names;
  // Every name that the source gave to a value of `body`, for --output. Passes drop it.
  std::map<std::string, Value> labels;
  std::uint64_t revision = new_revision();  // Stays the same only if a pass has changed nothing.
  Scales scales;  // By the name of an input, an output or a label. They inform the caller, and change no result.
  std::optional<Streaming> streaming;  // Likewise.
};

// State that lasts between calls, shared by the module's graphs. Its shape is static.
struct Variable {
  std::string name;
  Array initial;
  bool trainable = false;  // `param` rather than `var`.
  bool optional = false;   // A checkpoint may lack it, and it then takes its first value.
  bool is_kept = false;    // A reset leaves it as it is.
};

struct Module {
  std::vector<Variable> variables;
  std::vector<Graph> graphs;  // The public ones. Calls are inlined as a graph is built.

  const Variable* find_variable(std::string_view name) const;
  // The graph of that name, or the first if the name is empty. Throws an Error that lists the choices.
  const Graph& graph(const std::string& name = {}) const;
};

// Visits every node, those in regions included, each before the nodes inside it.
void for_each_node(const Block& block, const std::function<void(const Node&)>& visit);

// Whether there is such a node, in regions or outside them.
bool any_node(const Block& block, const std::function<bool(const Node&)>& matches);
bool any_node(const Block& block, Op op);

// The node's inputs, then the outer values that its regions use, each of those once.
Values operands_of(const Node& node);

// How often each value is used, as an input or as a result, regions included.
ValueMap<int> count_uses(const Block& block);

// Whether the node, or any inside it, reads or changes something other than its operands. Such nodes keep their order.
bool has_effects(const Node& node);

bool has_symbolic_attribute(const Node& node);

// The symbols that get their values from this node, and are in scope after it: that of a bind_size, and those axes of
// an if's or a while's results that differ from what a branch gives, or from the initial or the next value.
std::vector<Dim> symbols_bound_by(const Node& node);

// The symbols that a block's parameters have as whole axes, in order of first appearance. For a graph's body these
// are the sizes that the caller sets.
std::vector<Dim> parameter_symbols(const Block& block);

}  // namespace ingot
