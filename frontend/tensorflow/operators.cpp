#include "frontend/tensorflow/operators.h"

#include <algorithm>

#include "frontend/common/operations.h"
#include "frontend/tensorflow/tensorflow.h"

namespace ingot::tensorflow {
namespace {

const OperatorTable& operator_table() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add :
         {add_control_operators, add_creation_operators, add_elementwise_operators, add_image_operators,
          add_index_operators, add_layer_operators, add_linear_operators, add_list_operators, add_movement_operators,
          add_random_operators, add_reduction_operators, add_signal_operators, add_ragged_operators,
          add_string_operators, add_table_operators, add_text_operators, add_variable_operators, add_window_operators})
      add(all);
    return all;
  }();
  return table;
}

void add_rows(OperatorTable& table, std::string_view names, Operator row) {
  const std::size_t arrow = std::min(names.find("->"), names.size());
  if (arrow < names.size()) row.outputs = reader::words_of(names.substr(arrow + 2));
  for (const std::string& name : reader::words_of(names.substr(0, arrow))) table.rows[name] = row;
}

}  // namespace

void OperatorTable::add(std::string_view names, const std::function<Results(Call&)>& build, Operator::Takes takes) {
  add_rows(*this, names, {build, takes});
}

void OperatorTable::add_effect(std::string_view names, int writes, const std::function<Results(Call&)>& build,
                               Operator::Takes takes) {
  add_rows(*this, names, {build, takes, {}, writes, true});
}

const Operator* find_operator(std::string_view name) {
  const auto found = operator_table().rows.find(name);
  return found == operator_table().rows.end() ? nullptr : &found->second;
}

std::size_t result_number(const NodeDef& node, const Port& port) {
  const Operator* row = find_operator(node.op);
  if (row == nullptr || row->outputs.empty() || port.output.empty()) return port.index;
  return std::ranges::find(row->outputs, port.output) - row->outputs.begin() + port.index;
}

}  // namespace ingot::tensorflow

namespace ingot {

std::vector<std::string> tensorflow_operator_names() {
  return mapped(tensorflow::operator_table().rows, [](const auto& row) { return row.first; });
}

}  // namespace ingot
