// The table of PyTorch's operators. A row serves all the overloads of a name, and its in-place form too.
#pragma once

#include "compiler/ir/graph.h"
#include "frontend/pytorch/program.h"

namespace ingot::pytorch {

class Call;

// Whether the results share the memory of the first argument.
enum class Sharing : std::uint8_t {
  never,
  always,
  if_viewable,   // As reshape does.
  if_unchanged,  // As contiguous and to do.
};

// How it takes complex tensors.
enum class Complex : std::uint8_t {
  refused,
  whole,     // With their last axis of 2.
  by_parts,  // It runs on the real parts, and then on the imaginary ones.
};

struct Results {
  Results() = default;
  Results(Value value) : values{value} {}
  Results(Values values) : values(std::move(values)) {}

  Values values;  // One that is null, or missing, is an error only if it is used.
};

struct Operator {
  std::function<Results(Call&)> build;
  Sharing sharing = Sharing::never;
  Complex complex = Complex::refused;
  std::function<Results(Call&)> on_complex;  // If it has one, this takes the place of `build` for complex tensors.
};

class OperatorTable {
 public:
  // `names` has spaces between them. A # in one stands for each of 1, 2 and 3.
  void add(std::string_view names, const std::function<Results(Call&)>& build, Sharing sharing = Sharing::never,
           Complex complex = Complex::refused);

  std::map<std::string, Operator, std::less<>> rows;
};

// Each is defined in the file of its name.
void add_activation_operators(OperatorTable& table);
void add_complex_operators(OperatorTable& table);  // It comes last, since it adds to the others' rows.
void add_control_operators(OperatorTable& table);
void add_convolution_operators(OperatorTable& table);
void add_creation_operators(OperatorTable& table);
void add_elementwise_operators(OperatorTable& table);
void add_image_operators(OperatorTable& table);
void add_index_operators(OperatorTable& table);
void add_linear_operators(OperatorTable& table);
void add_movement_operators(OperatorTable& table);
void add_norm_operators(OperatorTable& table);
void add_quantized_operators(OperatorTable& table);
void add_recurrent_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_signal_operators(OperatorTable& table);
void add_size_operators(OperatorTable& table);
void add_system_operators(OperatorTable& table);
void add_view_operators(OperatorTable& table);

const Operator* find_operator(std::string_view target);  // Null if there is none.
// Throws an Error that lists every operator that is missing, each with where it is first used.
void require_operators(const Graph& graph);

// The tensor that the node's results are views of, and the one that its first result is written into. Either may be
// null. They follow from the archive alone, so it is known before reading which buffers change.
const Argument* viewed_by(const Graph& graph, const Node& node);
const Argument* overwritten_by(const Graph& graph, const Node& node);

// A graph that runs as part of its caller's, as that of `with torch.no_grad()` does.
struct Inlined {
  const Graph& graph;
  std::vector<Argument> arguments;
  bool stops_gradients;
};
std::optional<Inlined> inlined_by(const Node& node);

std::set<std::size_t> changed_inputs(const Graph& graph);  // Their positions.

}  // namespace ingot::pytorch
