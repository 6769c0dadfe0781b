// A GraphDef as plain values. Fields have the numbers of tensorflow/core/framework/*.proto, and views are of the file.
#pragma once

#include <map>
#include <optional>

#include "compiler/ir/array.h"
#include "frontend/common/files.h"

namespace ingot::tensorflow {

using DeclaredShape = std::optional<Ints>;  // Nothing if the rank is unknown, and -1 for an unknown size.

// One value is a list of one.
struct AttributeDef {
  std::vector<std::string> texts;
  Ints integers;  // Also bools and types.
  std::vector<double> reals;
  std::vector<DeclaredShape> shapes;
  std::string_view tensor;
  std::vector<std::string> functions;
};

// One of a node's results, or a function's argument.
struct Port {
  std::string node;
  std::string output;  // In a function, the name of the operator's output. `index` then counts from that.
  std::int64_t index = 0;

  friend auto operator<=>(const Port&, const Port&) = default;
};
Port parse_port(std::string_view text);

struct NodeDef {
  std::string name, op;
  std::vector<Port> inputs;
  std::vector<std::string> after;  // Its control dependencies.
  std::map<std::string, AttributeDef, std::less<>> attributes;

  const AttributeDef& attribute(std::string_view name) const;  // An empty one if it has none.
  std::string text(std::string_view name, std::string_view fallback = {}) const;
};

struct Function {
  std::vector<std::string> arguments;
  std::vector<NodeDef> nodes;
  std::vector<Port> results;
  std::vector<std::string> effects;  // Nodes that must run, whatever the results need.
};

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::map<std::string, Function> functions;
  std::int64_t producer = 0;
};

GraphDef parse_graph(std::string_view bytes);
DeclaredShape parse_shape(std::string_view bytes);

// A complex number is two reals.
struct ElementType {
  DType dtype;
  bool is_complex = false;
};
std::optional<ElementType> find_element_type(std::int64_t code);
ElementType element_type(std::int64_t code);  // Throws a Refusal that names any other type.

struct TensorDef {
  std::int64_t type = 0;
  Ints shape;
  // With a last axis of 2 if it is complex. Where one number fills the tensor, this holds only that.
  Array elements;
  bool is_filled = false;

  Array whole() const;
};
TensorDef parse_tensor(const Bytes& message);

[[noreturn]] void fail_on_damage(const std::string& what = {});

}  // namespace ingot::tensorflow
