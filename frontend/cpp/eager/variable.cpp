#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/random.h"
#include "frontend/cpp/eager/cell.h"
#include "frontend/cpp/eager/literals.h"
#include "frontend/cpp/eager/tape.h"
#include "frontend/cpp/eager/trace.h"

namespace ingot::v1 {
namespace detail {
namespace {

std::map<std::string, std::shared_ptr<Cell>>& random_cells() {
  static auto& cells = *new std::map<std::string, std::shared_ptr<Cell>>;  // Static objects may use it to the end.
  return cells;
}

}  // namespace

std::recursive_mutex& variables_mutex() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

Cell::Cell(std::string name, const Array& initial, bool trainable, std::shared_ptr<Gradient> gradient)
    : name(std::move(name)),
      type(initial.type()),
      trainable(trainable),
      gradient(std::move(gradient)),
      array(initial) {}

std::shared_ptr<Cell> make_cell(std::string name, const Array& initial, bool trainable) {
  auto cell = std::make_shared<Cell>(std::move(name), initial, trainable,
                                     trainable && is_float(initial.dtype()) ? std::make_shared<Gradient>() : nullptr);
  if (cell->gradient) cell->gradient->cell = cell;
  return cell;
}

Array Cell::get() {
  const std::scoped_lock lock(variables_mutex());
  if (holder != nullptr) array = holder->fetch(*this);
  holder = nullptr;
  return array;
}

void Cell::set(const Array& value) {
  const std::scoped_lock lock(variables_mutex());
  array = value;
  holder = nullptr;
  ++version;
}

std::shared_ptr<Cell> Cell::state(const std::string& suffix, const Array& initial) {
  const std::scoped_lock lock(variables_mutex());
  std::shared_ptr<Cell>& found = states[suffix];
  if (!found) found = make_cell(name + suffix, initial, false);
  return found;
}

std::shared_ptr<Cell> random_cell(const core::Variable& declared) {
  const std::scoped_lock lock(variables_mutex());
  std::shared_ptr<Cell>& found = random_cells()[declared.name];
  if (!found) found = make_cell(declared.name, declared.initial, false);
  return found;
}

std::string Bindings::name_of(const std::shared_ptr<Cell>& cell) {
  adopt();
  if (const auto found = std::ranges::find(cells, cell); found != cells.end())
    return variables[found - cells.begin()].name;
  const std::string stem = cell->name.empty() ? "variable" : cell->name;
  std::string name = stem;
  for (int number = 2; std::ranges::count(variables, name, &core::Variable::name) > 0; ++number)
    name = fmt::format("{}_{}", stem, number);
  cells.push_back(cell);
  return variables.emplace_back(core::Variable{name, cell->get(), cell->trainable}).name;
}

void Bindings::adopt() {
  while (cells.size() < variables.size()) {
    const core::Variable& added = variables[cells.size()];
    if (ops::is_random_variable(added.name)) {
      cells.push_back(random_cell(added));
      continue;
    }
    const std::size_t dot = added.name.rfind('.');
    const std::size_t owner =
        std::ranges::find(variables, added.name.substr(0, dot), &core::Variable::name) - variables.begin();
    INGOT_ASSERT(dot != std::string::npos && owner < cells.size());
    cells.push_back(cells[owner]->state(added.name.substr(dot), added.initial));
  }
}

void Bindings::refresh() {
  const std::scoped_lock lock(variables_mutex());
  for (std::size_t i = 0; i < cells.size(); ++i) variables[i].initial = cells[i]->get();
}

}  // namespace detail

using namespace detail;

Variable::Variable(const Tensor& initial, std::string name, bool trainable) {
  guarded([&] {
    if (initial.is_traced()) {
      throw core::Error("a variable's first value cannot be traced",
                        "make the variable outside the traced function, or under ingot::Eagerly");
    }
    if (ops::is_random_variable(name))
      throw core::Error(fmt::format("the name '{}' belongs to the random numbers", name), "use ingot::seed");
    cell_ = make_cell(std::move(name), array_of(initial), trainable);
  });
}

Tensor Variable::value() const {
  Trace* trace = Trace::current();
  if (trace == nullptr) return concrete(cell_->get(), cell_->gradient);
  return guarded([&] { return trace->tensor(trace->read(cell_)); });
}

void Variable::assign(const Operand& value) const {
  guarded([&] {
    const Tensor given = as_tensor(value.argument, cell_->type.dtype);
    const auto fit = [&](Builder& builder, const Values& in) {
      if (in[0].dtype() != cell_->type.dtype || (in[0].rank() != 0 && in[0].rank() != cell_->type.rank())) {
        fail("the variable '{}' is {}, so it cannot hold {}", cell_->name, core::to_string(cell_->type),
             core::to_string(in[0].type()));
      }
      return Values{ops::broadcast_to(builder, in[0], cell_->type.shape)};
    };
    Trace* trace = Trace::current();
    if (trace == nullptr) return cell_->set(array_of(run("assign", fit, {given.detach()})[0]));
    // As eagerly, no gradient passes through a variable.
    const Value next = fit(trace->builder, {trace->value(given.detach())})[0];
    trace->builder.add_node(op::Write{trace->bindings.name_of(cell_)}, {next});
  });
}

const std::string& Variable::name() const { return cell_->name; }
bool Variable::is_trainable() const { return cell_->trainable; }
DType Variable::dtype() const { return outer(cell_->type.dtype); }
Shape Variable::shape() const { return evaluate(cell_->type.shape); }
Tensor Variable::grad() const { return cell_->gradient ? cell_->gradient->get() : Tensor(); }

void Variable::clear_grad() const {
  if (cell_->gradient) cell_->gradient->clear();
}

void seed(std::uint64_t value) {
  if (is_tracing()) {
    throw Error(core::Error("a graph cannot start the random numbers again",
                            "call ingot::seed outside the traced function", traced_location())
                    .what());
  }
  const Array state = Array::from_integers(core::DType::u64, {2}, {static_cast<std::int64_t>(value), 0});
  const std::scoped_lock lock(variables_mutex());
  for (const auto& [name, cell] : random_cells()) cell->set(Array(cell->type.dtype, evaluate(cell->type.shape)));
  random_cell({std::string(ops::kRandomState), state})->set(state);
}

}  // namespace ingot::v1
