// Reads one subgraph into the builder's open block.
#pragma once

#include <unordered_map>

#include "frontend/common/context.h"
#include "frontend/tflite/model.h"
#include "frontend/tflite/stored.h"

namespace ingot::tflite {

// What the frames of one graph share.
struct Reading : reader::Context {
  const Model& model;
  Stored& stored;
  std::string path;
  TrainableNames variables;
  bool initializes = false;  // What is written to a variable becomes its first value.
  int depth = 0;
  std::int64_t operations_read = 0;
};

// What a tensor holds. A value may be at hand in one of its two forms, or in both. See Tensor.
struct Held {
  Value stored, values;
  std::string resource;  // The variable, if the tensor is a handle to one.
};

class Frame {
 public:
  Frame(Reading& reading, std::int64_t subgraph);

  std::vector<Held> run(const std::vector<Held>& arguments);
  void run(const std::vector<Held>& arguments, const std::vector<const Operation*>& operations);  // Only these.

  // These take the index of a tensor.
  Value stored(std::int64_t index);
  Value values(std::int64_t index);
  Held& held(std::int64_t index);
  bool is_defined(std::int64_t index) const;
  void define(std::int64_t index, Value value);  // In either form.
  void define(std::int64_t index, const Held& value);
  void update(std::int64_t index, Value value);  // Of a variable tensor, in either form.

  Value read_variable(const std::string& name);
  void write_variable(const std::string& name, Value stored);

  Reading& reading;
  const std::int64_t subgraph_index;
  const Subgraph& subgraph;
  // The elements of tensors that have been bound to symbols, by their flat positions.
  std::unordered_map<Value, std::map<std::int64_t, Dim>> bound_elements;

 private:
  void run(const Operation& operation);

  std::vector<Held> held_;
};

}  // namespace ingot::tflite
