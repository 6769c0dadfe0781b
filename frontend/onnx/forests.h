// Reads the attributes in which ai.onnx.ml writes decision trees.
#pragma once

#include "compiler/ops/trees.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {

// For TreeEnsembleRegressor and TreeEnsembleClassifier, whose votes are in attributes that begin with `prefix`.
ops::Forest read_labelled_ensemble(Call& call, const std::string& prefix);
// For TreeEnsemble.
ops::Forest read_indexed_ensemble(Call& call);

// A list of reals, from the attribute of that name or from its form `<name>_as_tensor`.
std::vector<double> reals_in_either_form(Call& call, const std::string& attribute);

}  // namespace ingot::onnx
