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

struct Operator {
  Build plain, integer;
  bool takes_any_type = false;  // The plain function serves quantised data too, as where it only moves elements.
};

// `names` has spaces between them.
class OperatorTable {
 public:
  void add(std::string_view names, const Build& build);
  void add_for_any_type(std::string_view names, const Build& build);
  // It is used where the first input or any output is quantised. If the row also has a function for any type, that
  // one is used as long as all the quantised inputs and outputs have the same type, scales and zero points.
  void add_integer(std::string_view names, const Build& build);

  std::map<std::string, Operator, std::less<>> rows;
};

// Each is defined in the file of its name.
void add_integer_operators(OperatorTable& table);
void add_movement_operators(OperatorTable& table);

// Null if there is none for the operation's types.
const Build* function_for(const Subgraph& subgraph, const Operation& operation);

}  // namespace ingot::tflite
