// One ONNX node, as the function for its operator sees it. Whatever input or attribute that function does not read is
// refused afterwards, so nothing in a model is ignored by accident.
#pragma once

#include "frontend/common/loops.h"
#include "frontend/onnx/importer.h"

namespace ingot::onnx {

class Call {
 public:
  Call(Importer& importer, const Scope& scope, const NodeProto& node, Data inputs);

  Builder& builder;
  Importer& importer;

  std::int64_t opset() const { return scope_.opset; }
  std::size_t output_count() const { return node_.outputs.size(); }
  const std::string& name() const { return location_->node; }

  Value input(std::size_t index);
  Value optional_input(std::size_t index);  // Null if it is left out.
  Values inputs_from(std::size_t first);
  Value scalar_input(std::size_t index);  // An optional input of one element, without its axes.
  // The same for inputs that may be sequences or optional values.
  Datum datum(std::size_t index);
  Data data_from(std::size_t first);

  // Inputs that must be known when compiling. Context has the details.
  Array constant(Value value, std::string_view role);
  Ints constant_integers(Value value, std::string_view role) { return constant(value, role).integers(); }
  Shape sizes(Value value, const std::optional<Dim>& capacity = {}, bool prefer_known = false);

  bool has(std::string_view attribute) const;
  void ignore(std::initializer_list<std::string_view> attributes);           // For those that cannot change a result.
  void require_default(std::string_view attribute, std::int64_t usual = 0);  // Refuses any other value.
  // With no fallback, the attribute is required.
  std::int64_t integer(std::string_view attribute, std::optional<std::int64_t> fallback = {});
  bool flag(std::string_view attribute, bool fallback = false) { return integer(attribute, fallback) != 0; }
  double real(std::string_view attribute, std::optional<double> fallback = {});
  std::string text(std::string_view attribute, const char* fallback = nullptr);
  // One of `choices`, the first by default. Any other is refused.
  std::string choice(std::string_view attribute, std::initializer_list<const char*> choices);
  Ints integers(std::string_view attribute);  // Lists are empty by default.
  std::vector<double> reals(std::string_view attribute);
  const std::vector<std::string>& texts(std::string_view attribute);
  DType dtype(std::string_view attribute, std::optional<DType> fallback = {});
  Array tensor(std::string_view attribute);
  const GraphProto& graph(std::string_view attribute);
  // Axes that were an attribute before opset `moved`, and are input 1 from then on. Nothing if they are left out.
  std::optional<Ints> axes(std::int64_t moved);

  Data import_subgraph(const GraphProto& graph, const Data& arguments);
  Values import_graph(const GraphProto& graph, const Values& arguments);  // For one that must give tensors.
  Data run_loop(const Loop& loop);
  Data captured_by(const GraphProto& graph) const;
  [[noreturn]] void refuse(const std::string& feature, const std::string& hint = {}) const;
  void check_all_read() const;

 private:
  const AttributeProto* find(std::string_view attribute, AttributeProto::Kind kind, bool required);

  const Scope& scope_;
  const NodeProto& node_;
  Location location_;
  Data inputs_;
  std::vector<bool> input_read_;
  std::map<std::string_view, const AttributeProto*> attributes_;
  std::set<std::string, std::less<>> attributes_read_;
};

struct Results {
  Results(Value value) : data{value} {}
  Results(const Values& values) : data(values.begin(), values.end()) {}
  Results(Datum datum) : data{std::move(datum)} {}
  Results(Data data) : data(std::move(data)) {}

  Data data;
};

using OperatorTable = std::map<std::string, std::function<Results(Call&)>>;

void add_control_operators(OperatorTable& table);
void add_layer_operators(OperatorTable& table);
void add_math_operators(OperatorTable& table);
void add_sequence_operators(OperatorTable& table);
void add_tensor_operators(OperatorTable& table);

}  // namespace ingot::onnx
