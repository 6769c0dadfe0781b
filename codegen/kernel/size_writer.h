// Writes the Dims of one function as C++. Each division, minimum or maximum of a graph's sizes is computed once, into a
// constant, so the code grows with the number of distinct parts and not with their written length.
#pragma once

#include "codegen/kernel/code.h"

namespace ingot::codegen {

class SizeWriter {
 public:
  // With `parameters`, the function does not compute what follows from a graph's sizes alone. Each such atom is added
  // to that list, for the caller to compute.
  SizeWriter(SymbolNames& names, CodeWriter& out, std::vector<Dim>* parameters = nullptr)
      : names_(names), out_(out), parameters_(parameters) {}

  // These may write declarations, so they are called only between statements.
  std::string expression(const Dim& dim);
  std::string factor(const std::shared_ptr<const Atom>& atom);

  // Says that the constants made from this symbol are out of date.
  void changed(const Dim& symbol) { changes_[symbol.as_symbol()->name] = constants_made_; }

 private:
  struct Constant {
    std::string name;
    int scope;
    int number;
  };

  std::string operation(const Atom& atom);
  bool is_current(const Dim& atom, const Constant& constant) const;

  SymbolNames& names_;
  CodeWriter& out_;
  std::vector<Dim>* parameters_;
  std::map<Dim, Constant, DimOrder> constants_;
  std::map<std::string, int> changes_;  // How many constants had been made at each symbol's latest change.
  int constants_made_ = 0;
};

}  // namespace ingot::codegen
