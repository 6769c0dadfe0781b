// The functions of the primitive string_function. Each is text_<name> in runtime/text/functions.h, which the
// interpreter calls as generated code does.
#pragma once

#include <span>

#include "compiler/ir/graph.h"

namespace ingot::strings {

struct StringCall;

struct StringFunction {
  enum class Extent : std::uint8_t {
    same,    // The result has the first input's shape.
    wider,   // It has a last axis of `size` too.
    listed,  // It is a vector of `size`.
  };

  std::string_view name;
  std::vector<DType> inputs;  // Of one shape, except that the last `constants` are tables.
  DType result;
  int settings;
  void (*run)(const StringCall& call);
  std::vector<Array> (*tables)(const Node& node) = nullptr;  // Vectors of i32, from its pattern and constants.
  Extent extent = Extent::same;
  int constants = 0;
  bool has_pattern = false;
};

const StringFunction& string_function(std::string_view name);  // Throws an Error if there is none.
// Throws an Error for a string that a function refuses.
Array evaluate_strings(const Node& node, std::span<const Array> inputs, const Sizes& sizes);

}  // namespace ingot::strings
