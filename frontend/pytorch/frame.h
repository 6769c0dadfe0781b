// Reads one graph of a program, node by node: the main one, a branch or the body of a loop.
#pragma once

#include "frontend/common/context.h"
#include "frontend/pytorch/input_sizes.h"
#include "frontend/pytorch/tensor.h"

namespace ingot::pytorch {

// What all the graphs of one call of a model share.
struct Reading : reader::Context {
  InputSizes inputs;
  std::string path;
  bool labels_values;
  bool predicts;  // It was exported for training and has been trained, so its layers now work as after eval().
  bool has_warned_of_training = false;
  int depth = 0;
};

class Frame {
 public:
  Frame(Reading& reading, const Graph& graph) : reading(reading), graph(graph) {}

  // A null Tensor stands for None.
  std::vector<Tensor> run(const std::vector<Tensor>& arguments);

  Tensor& tensor(const std::string& name);
  Value value(const Argument& argument);  // A tensor's present contents, or a number as a scalar.

  Reading& reading;
  const Graph& graph;

 private:
  Tensor tensor_or_number(const Argument& argument);
  void read_node(const Node& node);
  std::vector<Tensor> apply(const Node& node);
  Value conformed(Value result, const Argument& output);
  void label(const Node& node, const std::string& name, Value value);

  std::unordered_map<std::string, Tensor> tensors_;
  std::unordered_map<std::string, reader::Refusal> unmade_;
};

}  // namespace ingot::pytorch
