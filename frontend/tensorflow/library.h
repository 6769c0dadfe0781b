// A model's functions, ready to run: each has only the nodes that it needs, in order, and no Switch or Merge.
#pragma once

#include <set>

#include "frontend/tensorflow/graph.h"

namespace ingot::tensorflow {

class Library {
 public:
  explicit Library(std::map<std::string, Function> functions) : written_(std::move(functions)) {}

  bool has(const std::string& name) const { return written_.contains(name) || ready_.contains(name); }
  const Function& operator[](const std::string& name);
  std::string add(Function function);  // Returns its new name.

  Function prepare(Function function);
  // The function that gives `results` and runs `effects` of a whole graph, with an argument for each tensor that is
  // fed.
  Function cut(const std::vector<NodeDef>& graph, const std::vector<Port>& fed, std::vector<Port> results,
               std::vector<std::string> effects);

  std::vector<std::string> called_by(const NodeDef& node) const;

 private:
  std::map<std::string, Function> written_, ready_;
};

// The places of the nodes, with each after all that it reads or waits for, and otherwise in the file's order. The edge
// that closes a loop of TensorFlow 1 does not count. Throws an Error for any other cycle.
std::vector<std::size_t> running_order(const std::vector<NodeDef>& nodes);

// Replaces the Switch, Merge, Enter and Exit of TensorFlow 1 by If and While, whose functions go in the library. The
// nodes must be in running order, and are left in none.
void make_control_functional(Function& function, Library& library);

}  // namespace ingot::tensorflow
