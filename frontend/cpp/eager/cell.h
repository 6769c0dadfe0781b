// What stands behind a public Variable. Its newest value is here, or in the compiled instance that wrote it last.
#pragma once

#include <mutex>

#include "frontend/cpp/eager/data.h"

namespace ingot::v1::detail {

// All variables share one lock, so that a call sees them together and no two locks can be taken in two orders.
std::recursive_mutex& variables_mutex();

class Holder {
 public:
  virtual Array fetch(const Cell& cell) = 0;

 protected:
  ~Holder() = default;
};

struct Cell {
  Cell(std::string name, const Array& initial, bool trainable, std::shared_ptr<Gradient> gradient);

  const std::string name;
  const Type type;
  const bool trainable;
  const std::shared_ptr<Gradient> gradient;  // That of every value that it has. It may be null.

  Array get();
  void set(const Array& value);
  // The optimiser's state that is called `name` + `suffix`. It is made at first use.
  std::shared_ptr<Cell> state(const std::string& suffix, const Array& initial);

  // These are under variables_mutex().
  std::uint64_t version = 1;
  Holder* holder = nullptr;  // If set, `array` is out of date.
  Array array;
  std::map<std::string, std::shared_ptr<Cell>> states;
};

std::shared_ptr<Cell> make_cell(std::string name, const Array& initial, bool trainable);

// The process's one variable of this name for random numbers.
std::shared_ptr<Cell> random_cell(const core::Variable& declared);

// A module's variables, and the cell of each.
struct Bindings {
  std::vector<core::Variable> variables;
  std::vector<std::shared_ptr<Cell>> cells;

  // The cell's name in the module, which it joins at first use.
  std::string name_of(const std::shared_ptr<Cell>& cell);
  // Finds cells for the variables that operators have added: an optimiser's state, and that of random numbers.
  void adopt();
  void refresh();  // Sets each `initial` to the present value.
};

}  // namespace ingot::v1::detail
