// The table of operators, by their names in TensorFlow's registry.
#pragma once

#include "frontend/tensorflow/graph.h"
#include "frontend/tensorflow/item.h"

namespace ingot::tensorflow {

class Call;

struct Results {
  Results() = default;
  Results(Value value) : items{value} {}
  Results(const Values& values) : items(values.begin(), values.end()) {}
  Results(Item item) : items{std::move(item)} {}
  Results(Items items) : items(std::move(items)) {}

  Items items;
};

struct Operator {
  enum class Takes : std::uint8_t {
    reals,
    parts,     // For complex tensors, it runs on the real parts, and then on the imaginary ones.
    complex,   // It deals with them itself.
    anything,  // Missing items too.
  };

  std::function<Results(Call&)> build;
  Takes takes = Takes::reals;
  std::vector<std::string> outputs;  // Their names, if it has several that are not one list.
  int writes = 0;                    // How many of its first inputs are variables that it changes.
  bool has_effect = false;
};

class OperatorTable {
 public:
  // `names` has spaces between them. It may end with "-> first second", to name the outputs.
  void add(std::string_view names, const std::function<Results(Call&)>& build,
           Operator::Takes takes = Operator::Takes::reals);
  void add_effect(std::string_view names, int writes, const std::function<Results(Call&)>& build,
                  Operator::Takes takes = Operator::Takes::reals);

  std::map<std::string, Operator, std::less<>> rows;
};

inline constexpr auto kByParts = Operator::Takes::parts, kComplex = Operator::Takes::complex,
                      kAnything = Operator::Takes::anything;

// Each is defined in the file of its name.
void add_control_operators(OperatorTable& table);
void add_creation_operators(OperatorTable& table);
void add_elementwise_operators(OperatorTable& table);
void add_image_operators(OperatorTable& table);
void add_index_operators(OperatorTable& table);
void add_layer_operators(OperatorTable& table);
void add_linear_operators(OperatorTable& table);
void add_list_operators(OperatorTable& table);
void add_movement_operators(OperatorTable& table);
void add_random_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_signal_operators(OperatorTable& table);
void add_ragged_operators(OperatorTable& table);
void add_string_operators(OperatorTable& table);
void add_table_operators(OperatorTable& table);
void add_text_operators(OperatorTable& table);
void add_variable_operators(OperatorTable& table);
void add_window_operators(OperatorTable& table);

const Operator* find_operator(std::string_view name);  // Null if Ingot lacks it.

// Which of a node's results a port means.
std::size_t result_number(const NodeDef& node, const Port& port);

}  // namespace ingot::tensorflow
