// Reads ONNX models. Weights stay in the mapped file, which the graph's constants keep alive.
#pragma once

#include "frontend/read_options.h"

namespace ingot {

// Thrown where a rank, an axis or the like depends on an input. Its hint names the flag that fixes that input, and a
// caller that holds the input can fix it and read the model again.
class NeedsInput : public Error {
 public:
  enum class Need : std::uint8_t { shape, value };  // --shape, or --bind.

  NeedsInput(const Error& error, std::string input, Need need) : Error(error), input_(std::move(input)), need_(need) {}

  const std::string& input() const { return input_; }
  Need need() const { return need_; }

 private:
  std::string input_;
  Need need_;
};

// A module with one graph, `run`.
Module read_onnx(const std::string& path, const ReadOptions& options);

// Adds the model's nodes to the open block, with `arguments` for its inputs in order, and returns its outputs.
// Of the options, only the callbacks are used.
Values import_onnx(Builder& builder, const std::string& path, const Values& arguments, const ReadOptions& options);

// The ONNX operators that are read, sorted.
std::vector<std::string> onnx_operator_names();

}  // namespace ingot
