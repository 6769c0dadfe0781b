// Reads ONNX models. Weights stay in the mapped file, which the graph's constants keep alive.
#pragma once

#include "frontend/needs_input.h"
#include "frontend/read_options.h"
#include "frontend/trainable.h"

namespace ingot {

// A module with one graph, `run`.
Module read_onnx(const std::string& path, const ReadOptions& options);

// Adds the model's nodes to the open block, with `arguments` for its inputs in order, and returns its outputs.
// Of the options, only the callbacks are used. `user_inputs` are those of the calling graph, which flags can fix.
Values import_onnx(Builder& builder, const std::string& path, const Values& arguments, const ReadOptions& options,
                   const Values& user_inputs, const TrainableNames& trainable = {});

// The initializers that can be made params.
std::vector<StoredTensor> onnx_stored_tensors(const std::string& path, const ReadOptions& options);

// The ONNX operators that are read, sorted.
std::vector<std::string> onnx_operator_names();

}  // namespace ingot
