// Reads and writes models of any format, by their extension.
#pragma once

#include "tools/driver/inputs.h"

namespace ingot {

struct LoadedModel {
  Module module;                   // As read: no pass has run, unless it has been quantised.
  std::vector<std::string> files;  // Every file that it came from.
  std::vector<Variable> omitted;   // The model's variables that --graph or --freeze has taken out of the module.
};

// Throws an Error if an option names nothing in the model.
LoadedModel load_model(const std::string& path, const LoadOptions& options = {});

// For a model that is about to be called. Where it cannot be read without knowing an input's shape or value, that one
// input is fixed to what is given, with a note; an input whose value is fixed is taken out of `inputs`.
LoadedModel load_model_for(const std::string& path, LoadOptions options, GivenInputs& inputs);

// Writes a .ingot or .json graph, with large weights in a .safetensors file beside it. Returns the files written.
std::vector<std::string> save_model(const LoadedModel& model, const std::string& path);

}  // namespace ingot
