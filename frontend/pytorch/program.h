// An exported program, as torch/_export/serde/schema.py defines it.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "compiler/ir/type.h"
#include "compiler/support/error.h"

namespace ingot::pytorch {

inline constexpr std::int64_t kSchemaVersion = 8;  // The major one. Minor versions only add to it.

struct Size {
  std::string expression;               // SymPy's, if the size is open.
  std::optional<std::int64_t> example;  // Its value, or what that was when the model was exported.
};

struct TensorMeta {
  DType dtype;
  bool is_complex;  // Ingot then gives it a last axis of 2.
  std::vector<Size> sizes, strides;
  Size offset;

  bool is_contiguous() const;
  bool is_laid_out_as(const TensorMeta& other) const;
};

struct Graph;

struct Argument {
  enum class Kind : std::uint8_t { none, tensor, symbol, integer, real, complex, flag, text, list, graph, other };

  Kind kind = Kind::none;
  std::string text;  // Or the name of a tensor, or of a symbol, which is a number that the graph computes.
  std::int64_t integer = 0;
  double real = 0;
  std::vector<Argument> items;
  std::shared_ptr<const Graph> graph;

  bool is_named() const { return kind == Kind::tensor || kind == Kind::symbol; }
};

struct Node {
  std::string target;  // "aten.add.Tensor"
  std::string name;
  std::string module;  // "layer2.0.conv1". Empty for the model's own code.
  Origin source;       // The line that the user wrote, if the archive has it.
  std::vector<std::pair<std::string, Argument>> inputs;
  std::vector<Argument> outputs;  // With lists spread out.

  const Argument* find(std::string_view input) const;  // Null if it is left out or None.
};

struct Graph {
  std::vector<Argument> inputs, outputs;
  std::vector<Node> nodes;
  std::map<std::string, TensorMeta, std::less<>> tensors;
  std::map<std::string, Size, std::less<>> symbols;
  std::set<std::string, std::less<>> used;  // The names that a node or an output reads.

  const TensorMeta& meta(const std::string& tensor) const;
};

// What one of the main graph's inputs or outputs is for.
struct Spec {
  enum class Kind : std::uint8_t { user, parameter, buffer, constant, unused };

  Kind kind;
  // Of a user's output, or of the stored tensor. An output that updates an input has that input's kind and name.
  std::string name;
  bool updates = false;
};

struct Range {
  std::optional<std::int64_t> low, high;
};

struct Program {
  Graph graph;
  std::vector<Spec> inputs, outputs;
  std::map<std::string, Range> ranges;
  std::vector<std::string> guards;  // Python conditions on the inputs' sizes, under which the graph is right.
};

// Where a stored tensor's elements are.
struct Payload {
  std::string file;
  std::optional<TensorMeta> meta;  // Nothing if it is pickled.
};

Program parse_program(std::string_view text);
std::map<std::string, Payload> parse_payloads(std::string_view text);

// "aten.add.Tensor" for "torch.ops.aten.add.Tensor"; and "add" for either. Only ATen's namespace is dropped.
std::string short_target(std::string_view target);
std::string operator_of(std::string_view target);

}  // namespace ingot::pytorch
