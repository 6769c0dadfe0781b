// A model's inputs, outputs, weights and work, as a few lines of text.
#pragma once

#include "codegen/generate.h"

namespace ingot {

struct WeightCount {
  std::int64_t elements = 0;
  std::int64_t bytes = 0;
};
WeightCount count_weights(const Module& module);

// With the library that was generated from the module, it also gives the kernels and their memory.
std::string summarise(const Module& module, const std::string& title, const GeneratedLibrary* library = nullptr);

}  // namespace ingot
