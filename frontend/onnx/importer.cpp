#include "frontend/onnx/importer.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/support/limits.h"
#include "compiler/support/shape_error.h"
#include "frontend/onnx/call.h"
#include "frontend/onnx/prune.h"
#include "frontend/onnx/readable.h"
#include "frontend/onnx/rewrite.h"
#include "frontend/onnx/sparse.h"
#include "frontend/onnx/weights.h"

namespace ingot {
namespace onnx {

void add_encoder_operators(OperatorTable& table);
void add_expert_operators(OperatorTable& table);
void add_fused_attention_operators(OperatorTable& table);
void add_fused_layer_operators(OperatorTable& table);
void add_fused_norm_operators(OperatorTable& table);
void add_group_query_attention(OperatorTable& table);
void add_block_operators(OperatorTable& table);
void add_image_operators(OperatorTable& table);
void add_index_operators(OperatorTable& table);
void add_language_operators(OperatorTable& table);
void add_learner_operators(OperatorTable& table);
void add_ngram_operators(OperatorTable& table);
void add_optimizer_operators(OperatorTable& table);
void add_packed_operators(OperatorTable& table);
void add_random_operators(OperatorTable& table);
void add_resize_operators(OperatorTable& table);
void add_signal_operators(OperatorTable& table);
void add_string_operators(OperatorTable& table);
void add_support_vector_operators(OperatorTable& table);

namespace {

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add : {add_block_operators, add_control_operators, add_encoder_operators, add_image_operators,
                           add_index_operators, add_language_operators, add_layer_operators, add_learner_operators,
                           add_math_operators, add_ngram_operators, add_optimizer_operators, add_packed_operators,
                           add_random_operators, add_resize_operators, add_sequence_operators, add_signal_operators,
                           add_string_operators, add_support_vector_operators, add_tensor_operators})
      add(all);
    // ONNX Runtime's own come last, since some extend a standard one.
    for (const auto add : {add_expert_operators, add_fused_attention_operators, add_fused_layer_operators,
                           add_fused_norm_operators, add_group_query_attention})
      add(all);
    return all;
  }();
  return table;
}

// The inputs that the caller gives. Old models list their weights as inputs too.
std::vector<const ValueInfoProto*> real_inputs(const GraphProto& graph) {
  std::unordered_set<std::string_view> weights;
  for (const Initializer& initializer : graph.initializers) weights.insert(initializer.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!weights.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

DType element_type(const ValueInfoProto& input) {
  if (input.kind != "tensor")
    fail("input '{}' is of the kind '{}', and only tensors are supported", input.name, input.kind);
  try {
    return dtype_from_onnx(input.element_type);
  } catch (const Error& error) {
    throw Error(fmt::format("input '{}': ", input.name) + error.message(), error.hint());
  }
}

bool is_readable(const ValueInfoProto& input) try {
  element_type(input);
  return input.shape.has_value();
} catch (const Error&) {
  return false;
}

// Some exporters give every open axis the same placeholder, which does not make them equal.
bool is_placeholder(const std::string& name) {
  return name.empty() || name == "?" || name == "*" || name == "-1" || name == "None";
}

const std::variant<Datum, Refusal>* look_up(const Scope* scope, const std::string& name) {
  for (; scope != nullptr; scope = scope->outer) {
    if (const auto found = scope->values.find(name); found != scope->values.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace

Values tensors_of(const GraphProto& graph, const Data& results) {
  Values tensors;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].is_tensor()) {
      throw Refusal(Error(
          fmt::format("the output '{}' is {}, and only tensors are supported", graph.outputs[i], results[i].kind()),
          "export the model with the tensors that it holds as outputs"));
    }
    tensors.push_back(results[i].tensor);
  }
  return tensors;
}

const Datum* Scope::find_if_made(const std::string& name) const { return std::get_if<Datum>(look_up(this, name)); }

const Datum& Scope::find(const std::string& name) const {
  if (const auto* found = look_up(this, name)) {
    if (const auto* refusal = std::get_if<Refusal>(found)) throw Refusal(*refusal);
    return std::get<Datum>(*found);
  }
  throw Refusal(Error(fmt::format("nothing defines the value '{}'", name), "the model is incomplete: export it again"));
}

const AttributeProto* Scope::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = function_attributes.find(attribute.reference);
  return found == function_attributes.end() ? nullptr : found->second;
}

Importer::Importer(const ModelRequest& request)
    : Context(request.builder, request.options),
      path_(request.path),
      external_(external_data_beside(path_, options.on_file)),
      is_pruned_(!request.outputs.empty()) {
  model_ = parse_model(map_file(path_));
  if (request.for_training) {
    stored_tensors_ = find_weights(
        model_, [&](const Initializer& initializer) { return tensor(initializer.tensor, initializer.is_sparse); });
  }
  if (is_pruned_) prune_to(model_, request.outputs);
  split_maps(model_.graph);
  merge_tokenizers(model_.graph);

  const auto is_standard = [](const NodeProto& node) { return node.domain.empty(); };
  if (!model_.opset && model_.functions.empty() && std::ranges::any_of(model_.graph.nodes, is_standard)) {
    throw Error("the model does not say which opset it uses", "the file is cut short, or older than ONNX 1.0");
  }
  const auto is_supported = [](const std::string& type) { return operators().contains(type); };
  require_operators(model_, is_supported);
  require_modest_size(model_, is_supported);
}

std::vector<InputDeclaration> Importer::inputs(Builder& sizes) {
  std::vector<InputDeclaration> declared;
  std::set<std::string> names;
  const std::set<std::string> used = used_names(model_.graph);
  std::set<std::string> size_names;
  for (const ValueInfoProto& input : model_.graph.inputs) {
    for (const DeclaredSize& size : input.shape.value_or(std::vector<DeclaredSize>())) size_names.insert(size.name);
  }
  for (const ValueInfoProto* input : real_inputs(model_.graph)) {
    if (!names.insert(input->name).second) fail("the model has two inputs named '{}'", input->name);
    if (is_pruned_ && !used.contains(input->name) && !is_readable(*input)) {
      declared.push_back({input->name, {}, true, file_location(path_)});  // It only keeps its place in the list.
      continue;
    }
    Type type{element_type(*input), {}};
    for (const DeclaredSize& size : input->shape.value_or(std::vector<DeclaredSize>())) {
      std::string name = size.name;
      if (is_placeholder(name)) {
        name = fmt::format("{}_{}", input->name, type.rank());
        while (!size_names.insert(name).second) name += '_';
      }
      type.shape.push_back(size.value >= 0 ? Dim(size.value) : sizes.input_size(name));
    }
    declared.push_back({input->name, type, input->shape.has_value(), file_location(path_)});
  }
  return declared;
}

Values Importer::build(const ModelCall& call) {
  user_inputs = call.user_inputs;
  trainable_ = call.variables;
  labels_values_ = call.is_whole_graph;
  const Scope scope{.opset = model_.opset.value_or(kNewestOpset)};
  return tensors_of(model_.graph, import_graph(model_.graph, scope, {call.arguments.begin(), call.arguments.end()}));
}

Data Importer::import_graph(const GraphProto& graph, Scope scope, const Data& arguments) {
  // Unrolled loops, and graphs that are handed to functions, can nest and multiply in ways that were not measured.
  if (depth_ > kDeepestNesting) throw Refusal(Error("the model's graphs and functions are nested too deeply"));
  nodes_read_ += std::ssize(graph.nodes) + 1;
  if (nodes_read_ > kMostGraphNodes) throw Refusal(too_many_nodes());
  const Nested nested(depth_);
  const Location outer = builder.location();
  const auto inputs = real_inputs(graph);
  if (inputs.size() != arguments.size()) fail("a graph with {} inputs is given {}", inputs.size(), arguments.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) define(scope, inputs[i]->name, arguments[i]);
  for (const Initializer& initializer : graph.initializers) {
    try {
      define(scope, initializer.name, import_initializer(initializer));
    } catch (const Refusal& refusal) {
      scope.values.insert_or_assign(initializer.name, Refusal(refusal.at(file_location(path_))));
    }
  }
  Data results = import_nodes(graph, 0, scope);
  builder.set_location(outer);
  return results;
}

Value Importer::import_initializer(const Initializer& initializer) {
  const StoredTensor stored{initializer.unique_name, tensor(initializer.tensor, initializer.is_sparse)};
  if (const auto variable = trainable_.find(stored.name); variable != trainable_.end()) {
    if (initializer.is_running) running_statistics_.insert(variable->second);
    if (initializer.is_weight) trained_weights_.emplace(variable->second, stored.value);
  }
  return read_stored(builder, stored, trainable_);
}

const Node* Importer::running_statistic(Value value) const {
  const Node* read = value.node_if(Op::read);
  return read != nullptr && running_statistics_.contains(read->variable()) ? read : nullptr;
}

bool Importer::is_frozen(Value statistic) const {
  const Node* read = running_statistic(statistic);
  return predicts() && read != nullptr && options.restored.contains(read->variable());
}

// Exporters store equal tensors once, so a weight may also serve as a setting. There it keeps its stored value.
Datum Importer::import_input(const NodeProto& node, std::size_t index, const Scope& scope) {
  if (node.inputs[index].empty()) return {};
  const Datum& datum = scope.find(node.inputs[index]);
  const Node* read = datum.is_tensor() ? datum.tensor.node_if(Op::read) : nullptr;
  if (read == nullptr || !is_setting(node, index) || model_.function_for(node) != nullptr) return datum;
  const auto found = trained_weights_.find(read->variable());
  return found != trained_weights_.end() ? builder.constant(found->second) : datum;
}

Data Importer::import_nodes(const GraphProto& graph, std::size_t first, Scope& scope) {
  const Location outer = builder.location();
  for (std::size_t i = first; i < graph.nodes.size(); ++i) {
    try {
      import_node(graph.nodes[i], scope);
    } catch (const UnequalRanks& choice) {
      const auto finish = [&, location = builder.location()](bool is_then) {
        const GraphProto& branch = *choice.graphs[is_then ? 0 : 1];
        Scope rest = scope;
        define_outputs(graph.nodes[i], import_graph(branch, scope.home_of(branch).inner(), {}), location, rest);
        return import_nodes(graph, i + 1, rest);
      };
      return follow(*this, choice.fork, finish);
    }
  }
  builder.set_location(outer);
  Data results;
  for (const std::string& name : graph.outputs) {
    results.push_back(scope.find(name));
    if (results.back().is_left_out()) fail("the output '{}' is an input that was left out", name);
  }
  return results;
}

void Importer::define(Scope& scope, const std::string& name, const Datum& datum) {
  scope.values.insert_or_assign(name, datum);
  // An inlined branch may reuse a name of the graph around it, which must keep it.
  const bool shadows = scope.outer != nullptr && scope.outer->values.contains(name);
  if (datum.is_tensor() && labels_values_ && !shadows) builder.label(datum.tensor, scope.prefix + name);
}

void Importer::import_node(const NodeProto& node, Scope& scope) {
  const std::string name = scope.prefix + node.display_name();
  const Location location = make_location({.file = path_, .node = name});
  builder.set_location(location);
  Data results;
  try {
    Data inputs;
    inputs.reserve(node.inputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i) inputs.push_back(import_input(node, i, scope));
    if (const auto found = operators().find(node.qualified_type()); found != operators().end()) {
      Call call(*this, scope, node, std::move(inputs));
      results = found->second(call).data;
      call.check_all_read();
    } else {
      results = call_function(*model_.function_for(node), node, scope, inputs);
    }
  } catch (const NeedsInput& need) {
    throw NeedsInput(need.at(location), need.input(), need.need(), need.size());
  } catch (const UnboundedSize&) {
    throw;
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.at(location));
  } catch (const Error& error) {
    if (error.location() && error.location() != location) throw;
    rethrow(error, Error(fmt::format("{}: ", node.op_type) + error.message(), error.hint(), location));
  }
  define_outputs(node, results, location, scope);
}

void Importer::define_outputs(const NodeProto& node, const Data& results, const Location& location, Scope& scope) {
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i < results.size() && !results[i].is_left_out()) {
      define(scope, node.outputs[i], results[i]);
    } else {
      const std::string message =
          fmt::format("output {} of {}, '{}', is not supported", i, node.op_type, node.outputs[i]);
      scope.values.insert_or_assign(node.outputs[i], Refusal(Error(message, "export the model without it", location)));
    }
  }
}

Data Importer::call_function(const FunctionProto& function, const NodeProto& node, const Scope& scope, Data arguments) {
  Scope inner{.opset = function.opset.value_or(scope.opset), .prefix = builder.location()->node + "/"};
  for (const AttributeProto& attribute : function.defaults) inner.function_attributes[attribute.name] = &attribute;
  for (const AttributeProto& attribute : node.attributes) {
    const AttributeProto* given = scope.resolve(attribute);
    if (given == nullptr) continue;
    inner.function_attributes[attribute.name] = given;
    if (given->graph) inner.homes[given->graph.get()] = &scope.home_of(*given->graph);
  }
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));
  return import_graph(function.body, std::move(inner), arguments);
}

Array Importer::tensor(const Bytes& message, bool is_sparse) const {
  try {
    return is_sparse ? parse_sparse_tensor(message, external_) : parse_tensor_proto(message, external_).array;
  } catch (const Error& error) {
    throw Refusal(error);
  }
}

}  // namespace onnx

std::unique_ptr<ModelReader> open_onnx(const ModelRequest& request) {
  return std::make_unique<onnx::Importer>(request);
}

std::vector<std::string> onnx_operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, import] : onnx::operators()) names.push_back(name);
  return names;
}

}  // namespace ingot
