// A cell's products write to scratch. The elementwise stages after each share one loop, in which a new state stays in
// a register for the stages that read it.
#include <algorithm>

#include "codegen/cpu/cells.h"
#include "codegen/cpu/tiled.h"
#include "codegen/kernel/elements.h"

namespace ingot::codegen {
namespace {

using Stages = std::span<const Node* const>;

bool is_map_stage(const Node* stage) { return stage->as<op::Kernel>().stage == "map"; }

// Whether the stage can join the loop of `earlier`: it has their shape, and reads their results only at its own index.
bool shares_loop(const Node* stage, Stages earlier) {
  if (!is_map_stage(stage) || stage->output().shape() != earlier[0]->output().shape()) return false;
  ValueSet fresh;
  for (const Node* each : earlier) fresh.insert(each->output());
  for (const auto& node : stage->regions[0].nodes) {
    if (std::ranges::none_of(node->inputs, [&](Value input) { return fresh.contains(input); })) continue;
    if (node->op != Op::map) return false;
    fresh.insert(node->output());
  }
  return true;
}

// The buffer for a stage's result, where `later` stages then find it. None if it need not be stored.
std::optional<std::string> home_for(const Node& stage, const CellPlan& cell, Stages later, Emitter& emitter) {
  const Value result = stage.output();
  const auto reads_it = [&](const Node* each) { return std::ranges::count(operands_of(*each), result) > 0; };
  if (&stage == cell.stages.back()) return Emitter::kOutput;
  if (!cell.exposed.contains(result) && std::ranges::none_of(later, reads_it)) return std::nullopt;
  std::string buffer = cell.exposed.contains(result) ? emitter.further_output(result) : emitter.scratch(result.type());
  emitter.find_in(buffer, result);
  return buffer;
}

// All the stores come last, so that any result may take the place of a state that the loop reads.
void write_loop(Stages stages, Stages later, const CellPlan& cell, Emitter& emitter) {
  const Shape& shape = stages[0]->output().shape();
  Elements(emitter, stages[0]->regions[0]).for_each_index(shape, [&](Scope* scope, const Shape& index) {
    std::vector<Scalar> results;
    for (const Node* stage : stages) {
      Elements elements(emitter, stage->regions[0]);
      for (std::size_t i = 0; i < results.size(); ++i) elements.supply(stages[i]->output(), results[i]);
      const Scalar result = elements.at(stage->regions[0].results[0], index);
      results.push_back(is_half(stage->output().dtype()) ? emitter.cast(result, stage->output().dtype()) : result);
    }
    for (std::size_t i = 0; i < stages.size(); ++i) {
      if (const std::optional<std::string> buffer = home_for(*stages[i], cell, later, emitter))
        emitter.store(scope, *buffer, stages[i]->output().dtype(), flatten(index, shape), results[i]);
    }
  });
}

// A state's memory is free once the statements that read all of it have run.
void find_heirs(Kernel& kernel) {
  for (Parameter& input : kernel.parameters) input.heirs.clear();
  for (const Parameter& output : kernel.parameters) {
    if (output.role != Parameter::Role::output) continue;
    const auto writer =
        std::ranges::find_if(kernel.body, [&](const Statement& each) { return touches(each, output.name); });
    for (Parameter& input : kernel.parameters) {
      const auto reads = [&](const Statement& each) { return touches(each, input.name); };
      if (input.role == Parameter::Role::input && std::none_of(writer + 1, kernel.body.end(), reads) &&
          overwrites_in_step({writer, 1}, input, output))
        input.heirs.insert(output.name);
    }
  }
}

}  // namespace

Kernel lower_cell(const CellPlan& cell, const Setting& setting) {
  Emitter emitter;
  for (Stages left = cell.stages; !left.empty();) {
    std::size_t count = 1;
    if (is_map_stage(left[0])) {
      while (count < left.size() && shares_loop(left[count], left.first(count))) ++count;
      write_loop(left.first(count), left.subspan(count), cell, emitter);
    } else {
      emitter.write_to(*home_for(*left[0], cell, left.subspan(1), emitter));
      lower_to_tiles(*left[0], *find_product(*left[0], setting), emitter);
    }
    left = left.subspan(count);
  }
  Kernel kernel = emitter.finish(cell.stages.back()->output().type());
  kernel.stage = "cell";
  find_heirs(kernel);
  return kernel;
}

}  // namespace ingot::codegen
