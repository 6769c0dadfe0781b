// Ties a program's symbols to the sizes of its inputs, and checks all that the export took for granted about them.
#pragma once

#include "frontend/common/read_options.h"
#include "frontend/pytorch/program.h"

namespace ingot::pytorch {

// The positions, among the graph's inputs, of those that the caller gives.
std::vector<std::size_t> given_inputs(const Program& program);
// An open size is called after the first axis that has it, as x_0.
std::vector<InputDeclaration> declare_given_inputs(Builder& sizes, const Program& program);

class InputSizes {
 public:
  // `arguments` fit the declarations. Adds the checks of their ranges and of the guards.
  InputSizes(Builder& builder, const Program& program, Values arguments);

  // The same, but that a number which is also the size of an axis is known to be that.
  const Values& arguments() const { return arguments_; }
  Value evaluate(const Size& size) const;
  Range range_of(const Size& size) const;
  bool may_be_one() const;  // Whether an open size has been fixed at 1 or 0.

 private:
  void bind_axis(const std::string& input, const Size& declared, const Dim& size);
  void check_range(const std::string& symbol, Value value);
  Value input_in_guard(const std::vector<std::string>& path, const std::string& method, std::int64_t index) const;

  Builder& builder_;
  const Program& program_;
  Values arguments_;
  std::map<std::string, Value> symbols_;
};

}  // namespace ingot::pytorch
