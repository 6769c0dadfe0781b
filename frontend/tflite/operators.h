// The table of operators, by their names in LiteRT's schema. A row may have a plain function, for real numbers and
// ordinary integers, and an integer function, for quantised data.
#pragma once

#include "compiler/ir/graph.h"
#include "frontend/tflite/model.h"

namespace ingot::tflite {

class Call;

// An int8 result may be given in its stored form, as u8, or as its true values, as i8.
struct Results {
  Results() = default;
  Results(Value value) : values{value} {}
  Results(Values values) : values(std::move(values)) {}

  Values values;
};

using Build = std::function<Results(Call&)>;
// The types of what an operation keeps between calls outside any tensor. It all starts as zeros.
using OwnState = std::vector<Type> (*)(const Subgraph& subgraph, const Operation& operation);

// How the plain function takes complex tensors.
enum class Complex : std::uint8_t {
  refused,
  by_parts,  // It runs on the real parts, and then on the imaginary ones.
  whole,     // With their last axis of 2.
};

struct Operator {
  Build plain, integer;
  bool takes_any_type = false;  // The plain function serves quantised data too, as where it only moves elements.
  Complex complex = Complex::refused;
  bool is_custom = false;
  OwnState state = nullptr;
};

// `names` has spaces between them.
class OperatorTable {
 public:
  void add(std::string_view names, const Build& build, Complex complex = Complex::refused);
  void add_for_any_type(std::string_view names, const Build& build, Complex complex = Complex::by_parts);
  // It is used where the first input or any output is quantised. If the row also has a function for any type, that
  // one is used as long as all the quantised inputs and outputs have the same type, scales and zero points.
  void add_integer(std::string_view names, const Build& build);
  void add_custom(std::string_view names, const Build& build, OwnState state = nullptr);  // For any type.

  std::map<std::string, Operator, std::less<>> rows;
};

// Each is defined in the file of its name.
void add_audio_operators(OperatorTable& table);
void add_control_operators(OperatorTable& table);
void add_creation_operators(OperatorTable& table);
void add_detection_operators(OperatorTable& table);
void add_elementwise_operators(OperatorTable& table);
void add_index_operators(OperatorTable& table);
void add_integer_operators(OperatorTable& table);
void add_layer_operators(OperatorTable& table);
void add_movement_operators(OperatorTable& table);
void add_recurrent_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_signal_operators(OperatorTable& table);
void add_slice_operators(OperatorTable& table);
void add_stablehlo_operators(OperatorTable& table);
void add_stream_operators(OperatorTable& table);

// Throws an Error if the table has nothing for the call's operator and types.
Values apply(Call& call);

// Throws an Error that lists all that is missing for these operations, and for the subgraphs that they run.
void require_operators(const Model& model, const Subgraph& subgraph, const std::vector<const Operation*>& operations);

Ints subgraphs_run_by(const Operation& operation);
std::vector<Type> own_state_of(const Subgraph& subgraph, const Operation& operation);

}  // namespace ingot::tflite
