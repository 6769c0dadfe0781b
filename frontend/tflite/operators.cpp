#include "frontend/tflite/operators.h"

#include <algorithm>

#include "compiler/ops/movement.h"
#include "frontend/common/operations.h"
#include "frontend/tflite/call.h"

namespace ingot::tflite {
namespace {

std::vector<Operator*> rows_named(OperatorTable& table, std::string_view names) {
  return mapped(reader::words_of(names), [&](const std::string& name) { return &table.rows[name]; });
}

const OperatorTable& operator_table() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add : {add_audio_operators, add_control_operators, add_creation_operators, add_detection_operators,
                           add_elementwise_operators, add_index_operators, add_integer_operators, add_layer_operators,
                           add_movement_operators, add_recurrent_operators, add_reduction_operators,
                           add_signal_operators, add_slice_operators, add_stablehlo_operators, add_stream_operators})
      add(all);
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

bool has_complex_data(const Subgraph& subgraph, const Operation& operation) {
  const auto is_complex = [&](std::int64_t index) {
    return index != kLeftOut && subgraph.tensors[index].kind == Tensor::Kind::complex;
  };
  return std::ranges::any_of(operation.inputs, is_complex) || std::ranges::any_of(operation.outputs, is_complex);
}

struct Choice {
  const Build* build = nullptr;
  bool by_parts = false;
  std::string missing;  // If there is no function, what it would be for.
};

Choice choose_function(const Subgraph& subgraph, const Operation& operation) {
  const auto found = operator_table().rows.find(operation.name);
  if (found == operator_table().rows.end() || found->second.is_custom != operation.is_custom)
    return {.missing = operation.is_custom ? fmt::format("the custom operator {}", operation.name) : operation.name};
  const Operator& row = found->second;
  const bool is_complex = has_complex_data(subgraph, operation);
  if (is_complex && row.complex == Complex::refused) return {.missing = operation.name + " of complex numbers"};
  const bool is_plain = is_complex || !has_quantized_data(subgraph, operation) ||
                        (row.takes_any_type && (!row.integer || has_one_quantization(subgraph, operation)));
  const Build& build = is_plain ? row.plain : row.integer;
  if (!build) return {.missing = operation.name + (is_plain ? " of unquantised data" : " of quantised data")};
  return {&build, is_complex && row.complex == Complex::by_parts};
}

Message cure_for(const Operation& operation) {
  if (operation.name == "edgetpu-custom-op" || operation.name == "ethos-u")
    return "give the model as it was before it was compiled for an accelerator";
  if (operation.name.starts_with("Flex"))
    return "convert the model with supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS] alone";
  return "convert the model without them, or end it before them with " + option(Option::output, {}, "TENSOR");
}

}  // namespace

void OperatorTable::add(std::string_view names, const Build& build, Complex complex) {
  for (Operator* row : rows_named(*this, names)) {
    row->plain = build;
    row->complex = complex;
  }
}

void OperatorTable::add_for_any_type(std::string_view names, const Build& build, Complex complex) {
  add(names, build, complex);
  for (Operator* row : rows_named(*this, names)) row->takes_any_type = true;
}

void OperatorTable::add_integer(std::string_view names, const Build& build) {
  for (Operator* row : rows_named(*this, names)) row->integer = build;
}

void OperatorTable::add_custom(std::string_view names, const Build& build, OwnState state) {
  add_for_any_type(names, build, Complex::refused);
  for (Operator* row : rows_named(*this, names)) {
    row->is_custom = true;
    row->state = state;
  }
}

Values apply(Call& call) {
  const Choice choice = choose_function(call.frame.subgraph, call.operation);
  if (choice.build == nullptr) throw reader::Refusal(Error(choice.missing + " is not supported"));
  if (!choice.by_parts) return (*choice.build)(call).values;
  call.part = 0;
  Values results = (*choice.build)(call).values;
  call.part = 1;
  const Values imaginary = (*choice.build)(call).values;
  for (int i = 0; i < std::ssize(results) && i < call.output_count(); ++i) {
    if (call.output_tensor(i).kind == Tensor::Kind::complex)
      results[i] = ops::stack(call.builder, {results[i], imaginary[i]}, -1);
  }
  return results;
}

Ints subgraphs_run_by(const Operation& operation) {
  static const std::map<std::string_view, std::vector<int>> fields = {
      {"IF", {0, 1}}, {"WHILE", {0, 1}}, {"CALL_ONCE", {0}}, {"STABLEHLO_COMPOSITE", {1}}};
  if (!operation.is_custom && operation.name == "STABLEHLO_CASE") return operation.options.integers(0);
  const auto found = fields.find(operation.name);
  if (operation.is_custom || found == fields.end()) return {};
  return mapped(found->second, [&](int field) { return operation.options.integer(field); });
}

std::vector<Type> own_state_of(const Subgraph& subgraph, const Operation& operation) try {
  const auto found = operator_table().rows.find(operation.name);
  if (!operation.is_custom || found == operator_table().rows.end() || found->second.state == nullptr) return {};
  if (operation.inputs.empty() || operation.inputs[0] == kLeftOut || operation.outputs.empty())
    fail("it needs an input and an output");
  return found->second.state(subgraph, operation);
} catch (const Error& error) {
  throw Error(fmt::format("{}: ", operation.name) + error.message(), error.hint());
}

void require_operators(const Model& model, const Subgraph& subgraph, const std::vector<const Operation*>& operations) {
  std::vector<std::pair<const Subgraph*, const Operation*>> pending =
      mapped(operations, [&](const Operation* operation) { return std::pair(&subgraph, operation); });
  std::set<std::int64_t> visited;
  std::map<std::string, std::string> first_uses;
  Message cure;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    const auto [home, operation] = pending[i];
    if (const Choice choice = choose_function(*home, *operation); choice.build == nullptr) {
      if (cure.empty()) cure = cure_for(*operation);
      first_uses.emplace(choice.missing, operation->outputs.empty() ? "" : home->tensors[operation->outputs[0]].name);
    }
    for (const std::int64_t index : subgraphs_run_by(*operation)) {
      if (!visited.insert(index).second) continue;
      for (const Operation& inner : model.subgraph(index).operations)
        pending.emplace_back(&model.subgraphs[index], &inner);
    }
  }
  if (!first_uses.empty()) throw reader::MissingOperators(reader::missing_operators(first_uses, cure));
}

}  // namespace ingot::tflite
