// What readers of a table of operators have in common: placing an operator's errors, and naming those that are missing.
#pragma once

#include "frontend/common/context.h"

namespace ingot::reader {

// Runs `build` with the builder at `location`. An Error from it gets that place, and starts with the operator's name.
void at_operation(Builder& builder, const Location& location, const std::string& name,
                  const std::function<void()>& build);

// It is about the whole model, so it is given no node's place.
class MissingOperators : public Refusal {
 public:
  using Refusal::Refusal;
};

// `first_uses` has a layer's name, or none, for each operator.
MissingOperators missing_operators(const std::map<std::string, std::string>& first_uses, const Message& cure);

std::vector<std::string> words_of(std::string_view text);                 // Those between spaces.
std::vector<std::string> distinct_names(std::vector<std::string> names);  // One that is taken gets a number.

// Declares an input whose open axes are -1. No file says that two of them are equal, so each has a name of its own. If
// it is `alone` in having an open first axis, that is called `batch`.
InputDeclaration declare_input(Builder& sizes, const std::string& name, DType dtype, const Ints& shape, bool alone);

}  // namespace ingot::reader
