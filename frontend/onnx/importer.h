// Walks an ONNX graph, resolves its names, and hands each node to the function for its operator.
#pragma once

#include <variant>

#include "frontend/arrays/arrays.h"
#include "frontend/common/needs_input.h"
#include "frontend/onnx/datum.h"
#include "frontend/onnx/onnx.h"
#include "frontend/onnx/proto.h"

namespace ingot::onnx {

// Something that Ingot cannot read, rather than a type error. Not even an untaken branch may hold one.
class Refusal : public Error {
 public:
  explicit Refusal(const Error& error) : Error(error) {}
};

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

// A graph's results. Throws a Refusal that names any which is not a tensor.
Values tensors_of(const GraphProto& graph, const Data& results);

class Importer : public ModelReader {
 public:
  // Reads the file. Throws an Error that lists every unsupported operator that the outputs need.
  explicit Importer(const ModelRequest& request);

  std::vector<InputDeclaration> inputs(Builder& sizes) override;
  std::vector<std::string> output_names() const override { return model_.graph.outputs; }
  std::vector<StoredTensor> stored_tensors() const override { return stored_tensors_; }
  Values build(const ModelCall& call) override;

  Builder& builder() { return builder_; }
  const ModelProto& model() const { return model_; }

  // The read of the variable, if the value is a statistic that its layer is to update.
  const Node* running_statistic(Value value) const;
  // Whether a model that was trained is now to predict, and whether a statistic has its trained value for that.
  bool predicts() const { return options_.frozen && !trainable_.empty(); }
  bool is_frozen(Value statistic) const;

  Data import_graph(const GraphProto& graph, Scope scope, const Data& arguments);
  // A region that is built only to be looked at, and so gives no warnings.
  Block trial(const std::function<Values()>& build);

  Array tensor(const Bytes& message, bool is_sparse = false) const;
  void warn(const std::string& message, const std::string& hint = {});

  // Throws an Error that says `problem`. If fixing an input would make `causes` known, it is a NeedsInput;
  // if not, an UnboundedSize stays one, and any other becomes a Refusal.
  [[noreturn]] void blame(const Values& causes, const Error& problem) const;
  [[noreturn]] void blame(const Shape& causes, const Error& problem) const;

 private:
  Data import_nodes(const GraphProto& graph, std::size_t first, Scope& scope);  // Returns the graph's results.
  void import_node(const NodeProto& node, Scope& scope);
  void define_outputs(const NodeProto& node, const Data& results, const Location& location, Scope& scope);
  Value import_initializer(const Initializer& initializer);
  Datum import_input(const NodeProto& node, std::size_t index, const Scope& scope);
  Data call_function(const FunctionProto& function, const NodeProto& node, const Scope& scope, Data arguments);
  void define(Scope& scope, const std::string& name, const Datum& datum);

  Builder& builder_;
  std::string path_;
  const ReadOptions& options_;
  ModelProto model_;
  ExternalData external_;
  bool is_pruned_;
  std::vector<StoredTensor> stored_tensors_;
  TrainableNames trainable_;
  std::map<std::string, Array> trained_weights_;  // The stored values, by variable.
  std::set<std::string> running_statistics_;      // By variable.
  Values user_inputs_;
  bool labels_values_ = false;
  int depth_ = 0;
  std::int64_t nodes_read_ = 0;
  int trial_depth_ = 0;
  int fork_budget_ = 256;
  std::set<std::string> warnings_;
};

}  // namespace ingot::onnx
