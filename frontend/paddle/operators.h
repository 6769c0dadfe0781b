// The table of operators, by their names in the JSON format.
#pragma once

#include <set>

#include "frontend/common/datum.h"
#include "frontend/paddle/program.h"

namespace ingot::paddle {

class Call;

// For each output, one value or a list of them. Those at the end may be left off.
struct Results {
  Results() = default;
  Results(Value value) : outputs{{value}} {}
  Results(reader::Datum datum) : outputs{{std::move(datum)}} {}
  Results(const Values& values);
  static Results lists(const std::vector<Values>& lists);

  std::vector<reader::Data> outputs;
};

struct Operator {
  std::vector<std::string>
      inputs;  // In the order of its operands. An attribute that is a Scalar or an IntArray may be one.
  std::function<Results(Call&)> build;
};

class OperatorTable {
 public:
  // Both have spaces between their words.
  void add(std::string_view names, std::string_view inputs, const std::function<Results(Call&)>& build);

  std::map<std::string, Operator, std::less<>> rows;
};

// Each is defined in the file of its name.
void add_box_operators(OperatorTable& table);
void add_control_operators(OperatorTable& table);
void add_creation_operators(OperatorTable& table);
void add_elementwise_operators(OperatorTable& table);
void add_image_operators(OperatorTable& table);
void add_index_operators(OperatorTable& table);
void add_layer_operators(OperatorTable& table);
void add_movement_operators(OperatorTable& table);
void add_recurrent_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_rounding_operators(OperatorTable& table);
void add_suppression_operators(OperatorTable& table);
void add_window_operators(OperatorTable& table);

const Operator* find_operator(std::string_view name);  // Null if Ingot lacks it.

}  // namespace ingot::paddle
