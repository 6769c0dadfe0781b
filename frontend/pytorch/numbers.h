// Python's arithmetic on the numbers that a graph computes from sizes. Each is a scalar of i64, f64 or bool, and the
// builder knows it as a Dim where it can.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::pytorch {

// A function as Python or SymPy names it: "_operator.floordiv", "torch.sym_max", "FloorDiv".
bool is_number_function(std::string_view name);
Value apply_to_numbers(Builder& builder, std::string_view name, Values numbers);

Value as_number(Builder& builder, Value x);  // A tensor of one element.
// An Error if the condition is known to be false, and a check at run time if it is not known.
void require_true(Builder& builder, Value condition, const std::string& message);

// What the names in an expression stand for.
struct Names {
  // In SymPy's form: Add(Symbol('s0'), Integer(1)).
  std::function<Value(const std::string& symbol)> symbol;
  // In a guard, L['x']['mask'].size()[1] has the path x, mask, the method size and the index 1.
  std::function<Value(const std::vector<std::string>& path, const std::string& method, std::int64_t index)> input;
};
Value evaluate_expression(Builder& builder, std::string_view text, const Names& names);

std::optional<std::string> symbol_in(std::string_view expression);  // Its name, if it is only a symbol.

}  // namespace ingot::pytorch
