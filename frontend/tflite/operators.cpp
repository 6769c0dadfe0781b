#include "frontend/tflite/operators.h"

#include <algorithm>
#include <sstream>

namespace ingot::tflite {
namespace {

std::vector<Operator*> rows_named(OperatorTable& table, std::string_view names) {
  std::vector<Operator*> rows;
  std::istringstream words{std::string(names)};
  for (std::string name; words >> name;) rows.push_back(&table.rows[name]);
  return rows;
}

const OperatorTable& operator_table() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add : {add_integer_operators, add_movement_operators}) add(all);
    return all;
  }();
  return table;
}

bool has_quantized_data(const Subgraph& subgraph, const Operation& operation) {
  const auto is_quantized = [&](std::int64_t index) {
    return index != kLeftOut && subgraph.tensors[index].is_quantized();
  };
  return (!operation.inputs.empty() && is_quantized(operation.inputs[0])) ||
         std::ranges::any_of(operation.outputs, is_quantized);
}

bool has_one_quantization(const Subgraph& subgraph, const Operation& operation) {
  const Tensor* first = nullptr;
  for (const Ints* indices : {&operation.inputs, &operation.outputs}) {
    for (const std::int64_t index : *indices) {
      if (index == kLeftOut || !subgraph.tensors[index].is_quantized()) continue;
      const Tensor& tensor = subgraph.tensors[index];
      if (first == nullptr) first = &tensor;
      if (tensor.dtype != first->dtype || tensor.quantization != first->quantization) return false;
    }
  }
  return true;
}

}  // namespace

void OperatorTable::add(std::string_view names, const Build& build) {
  for (Operator* row : rows_named(*this, names)) row->plain = build;
}

void OperatorTable::add_for_any_type(std::string_view names, const Build& build) {
  add(names, build);
  for (Operator* row : rows_named(*this, names)) row->takes_any_type = true;
}

void OperatorTable::add_integer(std::string_view names, const Build& build) {
  for (Operator* row : rows_named(*this, names)) row->integer = build;
}

const Build* function_for(const Subgraph& subgraph, const Operation& operation) {
  const auto found = operator_table().rows.find(operation.name);
  if (found == operator_table().rows.end()) return nullptr;
  const Operator& row = found->second;
  const bool is_plain = !has_quantized_data(subgraph, operation) ||
                        (row.takes_any_type && (!row.integer || has_one_quantization(subgraph, operation)));
  const Build& build = is_plain ? row.plain : row.integer;
  return build ? &build : nullptr;
}

}  // namespace ingot::tflite
