#include "frontend/paddle/operators.h"

#include "frontend/common/operations.h"
#include "frontend/paddle/paddle.h"

namespace ingot::paddle {
namespace {

const OperatorTable& operator_table() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add : {add_box_operators, add_control_operators, add_creation_operators, add_elementwise_operators,
                           add_image_operators, add_index_operators, add_layer_operators, add_movement_operators,
                           add_recurrent_operators, add_reduction_operators, add_rounding_operators,
                           add_suppression_operators, add_window_operators})
      add(all);
    return all;
  }();
  return table;
}

}  // namespace

Results::Results(const Values& values) : outputs(mapped(values, [](Value value) { return reader::Data{value}; })) {}

Results Results::lists(const std::vector<Values>& lists) {
  Results results;
  for (const Values& list : lists) results.outputs.emplace_back(list.begin(), list.end());
  return results;
}

void OperatorTable::add(std::string_view names, std::string_view inputs, const std::function<Results(Call&)>& build) {
  for (const std::string& name : reader::words_of(names)) rows[name] = {reader::words_of(inputs), build};
}

const Operator* find_operator(std::string_view name) {
  const auto found = operator_table().rows.find(name);
  return found == operator_table().rows.end() ? nullptr : &found->second;
}

}  // namespace ingot::paddle

namespace ingot {

std::vector<std::string> paddle_operator_names() {
  std::vector<std::string> names = mapped(paddle::operator_table().rows, [](const auto& row) { return row.first; });
  // No JSON program has these.
  for (const char* name : {paddle::kCopy, "flatten_to_matrix", "mul", "select_input", "triangle", "round_tensor",
                           "round_channels", "round_to_range", "to_steps", "from_steps", "frobenius_norm"})
    std::erase(names, name);
  return names;
}

}  // namespace ingot
