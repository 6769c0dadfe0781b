// Turns a function of one row into a function of many, by each primitive's batching rule.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// The results of `function` for each row of the arguments, stacked. It is called once, on values of one row's types,
// and may use any that are in scope. Where it prints, writes a variable or takes a size from its row, the rows are
// taken in a loop, in order.
Values vmap(Builder& builder, Values arguments, const std::function<Values(const Values& row)>& function);

// The same in steps, for a front end that opens regions in its own way. `body` has the parameters that the second adds.
Values with_equal_rows(Builder& builder, Values arguments);
Values row_parameters(Builder& builder, const Values& arguments);
Values map_over_rows(Builder& builder, const Block& body, const Values& arguments);

}  // namespace ingot
