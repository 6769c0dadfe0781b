#include "frontend/paddle/frame.h"

#include <algorithm>

#include "compiler/support/limits.h"
#include "frontend/common/operations.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {

void Accesses::add(const Operation& operation) {
  for (const auto& [name, variables] : operation.inputs) {
    for (const std::size_t variable : variables) ++reads[variable];
  }
  for (const Variables& variables : operation.outputs) writes.insert(variables.begin(), variables.end());
  for (const Operations& block : operation.blocks) {
    for (const Operation& inner : block) add(inner);
  }
}

void Frame::run(const Operation& operation) {
  if (++reading.operations_read > kMostGraphNodes) throw reader::Refusal(too_many_nodes());
  const Location outer = reading.builder.location();
  reader::at_operation(reading.builder, make_location({.file = reading.path, .node = operation.layer}),
                       operation.written_op, [&] {
                         Call call(*this, operation);
                         const Results results = find_operator(operation.op)->build(call);
                         for (std::size_t i = 0; i < std::min(results.outputs.size(), operation.outputs.size()); ++i) {
                           const Variables& variables = operation.outputs[i];
                           if (variables.empty() || results.outputs[i].empty()) continue;
                           if (variables.size() != results.outputs[i].size())
                             fail("it gives {}, but the program takes {}",
                                  count_of(std::ssize(results.outputs[i]), "result"), variables.size());
                           for (std::size_t k = 0; k < variables.size(); ++k) set(variables[k], results.outputs[i][k]);
                         }
                       });
  reading.builder.set_location(outer);
}

bool Frame::is_set(std::size_t variable) const {
  return values_.contains(variable) ||
         (outer_ != nullptr ? outer_->is_set(variable) : reading.stored.contains(variable));
}

reader::Datum Frame::get(std::size_t variable) {
  for (const Frame* frame = this; frame != nullptr; frame = frame->outer_) {
    if (const auto found = frame->values_.find(variable); found != frame->values_.end()) return found->second;
  }
  if (reading.program.variables[variable].is_array) return reader::Sequence();
  if (!reading.stored.contains(variable)) return {};
  set(variable, read_stored(reading.builder, reading.stored.at(variable), reading.variables));
  return values_[variable];
}

void Frame::set(std::size_t variable, reader::Datum value) {
  const Declared& declared = reading.program.variables[variable];
  // Before version 2.5 Paddle had no scalars, so one number has the rank that the program says.
  const auto is_one = [](std::int64_t size) { return size == 1; };
  if (value.tensor && declared.shape && std::ranges::all_of(*declared.shape, is_one) &&
      element_count(value.tensor.shape()) == 1)
    value.tensor = reading.builder.reshape(value.tensor, to_shape(*declared.shape));
  if (value.tensor && reading.labels) reading.builder.label(value.tensor, declared.name);
  values_[variable] = std::move(value);
}

}  // namespace ingot::paddle
