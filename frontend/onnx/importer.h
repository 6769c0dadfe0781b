// Walks an ONNX graph, resolves its names, and hands each node to the function for its operator.
#pragma once

#include <variant>

#include "frontend/arrays/arrays.h"
#include "frontend/common/branches.h"
#include "frontend/onnx/onnx.h"
#include "frontend/onnx/proto.h"

namespace ingot::onnx {

using namespace reader;

// The names of one graph or function body.
struct Scope {
  const Scope* outer = nullptr;
  std::int64_t opset = 0;
  std::map<std::string, const AttributeProto*> function_attributes;
  std::string prefix;  // Of the names of nodes inside a function.
  // A graph that is passed to a function uses the names of the place where it was written.
  std::map<const GraphProto*, const Scope*> homes;
  // A value that could not be made is an error only if something uses it.
  std::unordered_map<std::string, std::variant<Datum, Refusal>> values;

  Scope inner() const { return {this, opset, function_attributes, prefix, homes}; }
  const Scope& home_of(const GraphProto& graph) const { return homes.contains(&graph) ? *homes.at(&graph) : *this; }
  const Datum& find(const std::string& name) const;
  const Datum* find_if_made(const std::string& name) const;
  // The attribute itself, or the caller's that it refers to. Null if the caller gave none.
  const AttributeProto* resolve(const AttributeProto& attribute) const;
};

// What an If throws where its ranks differ, for the graph that holds it to catch.
struct UnequalRanks {
  Fork fork;
  std::array<const GraphProto*, 2> graphs;
};

// A graph's results. Throws a Refusal that names any which is not a tensor.
Values tensors_of(const GraphProto& graph, const Data& results);

class Importer : public ModelReader, public Context {
 public:
  // Reads the file. Throws an Error that lists every unsupported operator that the outputs need.
  explicit Importer(const ModelRequest& request);

  std::vector<InputDeclaration> inputs(Builder& sizes) override;
  std::vector<std::string> output_names() const override { return model_.graph.outputs; }
  std::vector<StoredTensor> stored_tensors() const override { return stored_tensors_; }
  Values build(const ModelCall& call) override;

  const ModelProto& model() const { return model_; }

  // The read of the variable, if the value is a statistic that its layer is to update.
  const Node* running_statistic(Value value) const;
  // Whether a model that was trained is now to predict, and whether a statistic has its trained value for that.
  bool predicts() const { return options.frozen && !trainable_.empty(); }
  bool is_frozen(Value statistic) const;

  Data import_graph(const GraphProto& graph, Scope scope, const Data& arguments);

  Array tensor(const Bytes& message, bool is_sparse = false) const;

 private:
  Data import_nodes(const GraphProto& graph, std::size_t first, Scope& scope);  // Returns the graph's results.
  void import_node(const NodeProto& node, Scope& scope);
  void define_outputs(const NodeProto& node, const Data& results, const Location& location, Scope& scope);
  Value import_initializer(const Initializer& initializer);
  Datum import_input(const NodeProto& node, std::size_t index, const Scope& scope);
  Data call_function(const FunctionProto& function, const NodeProto& node, const Scope& scope, Data arguments);
  void define(Scope& scope, const std::string& name, const Datum& datum);

  std::string path_;
  ModelProto model_;
  ExternalData external_;
  bool is_pruned_;
  std::vector<StoredTensor> stored_tensors_;
  TrainableNames trainable_;
  std::map<std::string, Array> trained_weights_;  // The stored values, by variable.
  std::set<std::string> running_statistics_;      // By variable.
  bool labels_values_ = false;
  int depth_ = 0;
  std::int64_t nodes_read_ = 0;
};

}  // namespace ingot::onnx
