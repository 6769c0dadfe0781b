#include "codegen/kernel/straight_line.h"

#include <algorithm>

#include "codegen/kernel/emitter.h"
#include "compiler/analysis/scalars.h"

namespace ingot::codegen {
namespace {

// For f32, the C++ compiler joins a sine and a cosine into one call of the library's sincosf.
Callee callee_for(const Scalars::Step& step) {
  const bool is_inline = step.dtype == DType::f64 && (step.function == Fn::sin || step.function == Fn::cos);
  return is_inline ? Callee(fmt::format("inline_{}", name_of(step.function))) : Callee(step.function);
}

class LineWriter {
 public:
  LineWriter(const std::vector<Scalars::Step>& steps, const Scalars::Ids& results)
      : steps_(steps), uses_(steps.size()), is_fused_(steps.size()), values_(steps.size()) {
    for (const Scalars::Id id : results) ++uses_[id];
    for (std::size_t id = steps.size(); id-- > 0;) {
      for (const Scalars::Id operand : steps[id].operands) uses_[operand] += uses_[id] > 0 ? 1 : 0;
    }
    for (std::size_t id = 0; id < steps.size(); ++id) {
      if (uses_[id] == 0 || !steps[id].may_fuse) continue;
      const auto term = std::ranges::find_if(steps[id].operands, [&](Scalars::Id operand) {
        return steps[operand].function == Fn::multiply && uses_[operand] == 1;
      });
      if (term != steps[id].operands.end()) is_fused_[*term] = true;
    }
    for (std::size_t id = 0; id < steps.size(); ++id) {
      if (uses_[id] > 0 && !is_fused_[id] && !steps[id].operands.empty()) values_[id] = compute(steps[id]);
    }
  }

  // An element is loaded where it is first used, which keeps fewer registers busy.
  Scalar value_of(Scalars::Id id) {
    const Scalars::Step& step = steps_[id];
    if (step.number) return emitter.literal(step.dtype, *step.number);
    if (!values_[id]) values_[id] = emitter.load(emitter.input(step.source), step.dtype, step.place);
    return *values_[id];
  }

  Emitter emitter;

 private:
  Scalar compute(const Scalars::Step& step) {
    const auto term = std::ranges::find_if(step.operands, [&](Scalars::Id id) { return bool(is_fused_[id]); });
    const bool is_first = term == step.operands.begin();
    Scalars::Ids ids = step.operands;
    if (term != step.operands.end())
      ids = {steps_[*term].operands[0], steps_[*term].operands[1], ids[is_first ? 1 : 0]};
    std::vector<Scalar> operands;
    for (const Scalars::Id id : ids) operands.push_back(value_of(id));
    if (step.function == Fn::cast) return emitter.cast(operands[0], step.dtype);
    if (term == step.operands.end()) return emitter.call(callee_for(step), step.dtype, operands);
    Scalar& taken_away = operands[is_first ? 2 : 0];
    if (step.function == Fn::subtract) taken_away = emitter.call(Fn::negative, step.dtype, {taken_away});
    return emitter.call("fma", step.dtype, operands);
  }

  const std::vector<Scalars::Step>& steps_;
  std::vector<int> uses_;
  std::vector<bool> is_fused_;  // A product that its sum computes.
  std::vector<std::optional<Scalar>> values_;
};

}  // namespace

bool is_straight_line(const Node& kernel) { return kernel.as<op::Kernel>().stage == kScalarStage; }

Kernel lower_to_straight_line(const Node& kernel) {
  const Block& region = kernel.regions[0];
  Scalars scalars;
  for (const auto& node : region.nodes) scalars.expand(*node);
  const Scalars::Ids results = scalars.elements(region.results[0]);
  LineWriter writer(scalars.steps(), results);
  const std::vector<Scalar> stored = mapped(results, [&](Scalars::Id id) { return writer.value_of(id); });
  Emitter& emitter = writer.emitter;
  for (std::int64_t i = 0; i < std::ssize(stored); ++i)
    emitter.store(emitter.root(), Emitter::kOutput, kernel.output().dtype(), i, stored[i]);
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
