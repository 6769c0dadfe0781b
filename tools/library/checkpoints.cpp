// Checkpoints of eager variables, in the format that generated libraries and the command line use.
#include <algorithm>

#include "frontend/cpp/eager/cell.h"
#include "frontend/cpp/eager/files_read.h"
#include "tools/driver/checkpoint.h"

namespace ingot::v1 {

using namespace detail;

namespace {

void bind(Bindings& bindings, const std::shared_ptr<Cell>& cell) {
  if (cell->name.empty())
    throw core::Error("a variable in a checkpoint needs a name", "make it with ingot::parameter(\"w\", initial)");
  if (bindings.name_of(cell) != cell->name)
    throw core::Error(fmt::format("two variables are called '{}'", cell->name), "rename one");
}

Bindings with_states(const std::vector<Variable>& variables) {
  Bindings bindings;
  for (const Variable& variable : variables) {
    bind(bindings, Access::cell(variable));
    for (const auto& [suffix, state] : Access::cell(variable)->states) bind(bindings, state);
  }
  return bindings;
}

}  // namespace

void save_checkpoint(const std::string& path, const std::vector<Variable>& variables) {
  guarded([&] {
    const std::scoped_lock lock(variables_mutex());
    write_checkpoint(path, with_states(variables).variables);
  });
}

void load_checkpoint(const std::string& path, const std::vector<Variable>& variables) {
  guarded([&] {
    note_file(path);
    const Checkpoint checkpoint = read_checkpoint(path);
    const std::scoped_lock lock(variables_mutex());
    Bindings bindings = with_states(variables);
    // No step may have been taken yet, so the optimiser's state is whatever the file has of it.
    std::vector<core::Variable> possible = bindings.variables;
    for (const auto& [name, array] : checkpoint.tensors) {
      if (std::ranges::count(possible, name, &core::Variable::name) == 0) possible.push_back({name, array});
    }
    const std::set<std::string> state = optimiser_state(possible);
    std::copy_if(possible.begin() + std::ssize(bindings.cells), possible.end(), std::back_inserter(bindings.variables),
                 [&](const core::Variable& variable) { return state.contains(variable.name); });
    restore(checkpoint, bindings.variables);
    bindings.adopt();
    for (std::size_t i = 0; i < bindings.cells.size(); ++i)
      bindings.cells[i]->set(bindings.variables[i].initial.clone());
  });
}

}  // namespace ingot::v1
