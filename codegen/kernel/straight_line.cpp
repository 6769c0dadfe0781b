#include "codegen/kernel/straight_line.h"

#include "codegen/kernel/emitter.h"
#include "compiler/analysis/scalars.h"

namespace ingot::codegen {

bool is_straight_line(const Node& kernel) { return kernel.as<op::Kernel>().stage == kScalarStage; }

Kernel lower_to_straight_line(const Node& kernel) {
  const Block& region = kernel.regions[0];
  Scalars scalars;
  for (const auto& node : region.nodes) scalars.expand(*node);
  const Scalars::Ids results = scalars.elements(region.results[0]);
  const std::vector<Scalars::Step>& steps = scalars.steps();
  std::vector<bool> is_needed(steps.size());
  for (const Scalars::Id id : results) is_needed[id] = true;
  for (std::size_t id = steps.size(); id-- > 0;) {
    for (const Scalars::Id operand : steps[id].operands) is_needed[operand] = is_needed[operand] || is_needed[id];
  }

  Emitter emitter;
  std::vector<std::optional<Scalar>> values(steps.size());
  // An element is loaded where it is first used, which keeps fewer registers busy.
  const auto value_of = [&](Scalars::Id id) {
    const Scalars::Step& step = steps[id];
    if (step.number) return emitter.literal(step.dtype, *step.number);
    if (!values[id]) values[id] = emitter.load(emitter.input(step.source), step.dtype, step.place);
    return *values[id];
  };
  for (std::size_t id = 0; id < steps.size(); ++id) {
    const Scalars::Step& step = steps[id];
    if (!is_needed[id] || step.operands.empty()) continue;
    const std::vector<Scalar> operands = mapped(step.operands, value_of);
    values[id] = step.function == Fn::cast ? emitter.cast(operands[0], step.dtype)
                                           : emitter.call(step.function, step.dtype, operands);
  }
  const std::vector<Scalar> stored = mapped(results, value_of);
  for (std::int64_t i = 0; i < std::ssize(stored); ++i)
    emitter.store(emitter.root(), Emitter::kOutput, kernel.output().dtype(), i, stored[i]);
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
