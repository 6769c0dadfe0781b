#include "frontend/tflite/stored.h"

#include <algorithm>

#include "compiler/support/limits.h"
#include "frontend/tflite/operators.h"

namespace ingot::tflite {
namespace {

// An int8 variable starts at its zero point, and any other at 0.
Array cleared(const Tensor& tensor) {
  if (element_count(tensor.shape) > kMostImpliedBytes / size_of(tensor.dtype))
    fail("the variable '{}' is too large: it is {}", tensor.name, to_string(tensor.shape));
  Array array(tensor.stored_dtype(), tensor.shape);
  if (tensor.dtype == DType::i8) {
    const std::int64_t zero = tensor.is_quantized() ? tensor.stored_zero_point() : tensor.stored_offset();
    std::memset(array.mutable_data(), static_cast<int>(zero & 0xff), array.size());
  }
  return array;
}

bool is_builtin(const Operation& operation, std::string_view name) {
  return !operation.is_custom && operation.name == name;
}

std::string resource_key(const Operation& handle) {
  const std::string container = handle.options.text(0), shared_name = handle.options.text(1);
  return container.empty() ? shared_name : container + "/" + shared_name;
}

// Each signature has its own tensor for a weight that they share, and the converter gives those one buffer. It does so
// for any equal tensors, so those that one number fills, such as untrained biases, are taken to be apart.
bool is_same_weight(const Tensor& a, const Tensor& b) {
  const std::string_view bytes = a.data.view;
  const std::size_t width = std::min<std::size_t>(size_of(a.dtype), bytes.size());
  return bytes.size() == b.data.view.size() && a.shape == b.shape && a.dtype == b.dtype && a.bits == b.bits &&
         a.kind == b.kind && !a.sparsity && !b.sparsity && !bytes.starts_with(bytes.substr(width));
}

Role role_in(const std::string& name, std::size_t input) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (has("CONV") || name == "FULLY_CONNECTED") return input == 1 ? Role::parameter : Role::bias;
  if (has("LSTM") || has("RNN") || name == "SVDF" || name == "PRELU") return Role::parameter;
  if (name == "GATHER" || name == "EMBEDDING_LOOKUP") return Role::parameter;
  for (const std::string_view each :
       {"ADD", "SUB", "MUL", "DIV", "BATCH_MATMUL", "CONCATENATION", "WHILE", "IF", "STABLEHLO_COMPOSITE"}) {
    if (name == each) return Role::arithmetic;
  }
  return Role::setting;
}

std::vector<Role> roles_in(const Subgraph& subgraph) {
  static const std::set<std::string_view> conversions = {"DEQUANTIZE", "DENSIFY", "CAST",        "RESHAPE",
                                                         "TRANSPOSE",  "TILE",    "BROADCAST_TO"};
  std::vector<Role> roles(subgraph.tensors.size(), Role::none);
  for (auto operation = subgraph.operations.rbegin(); operation != subgraph.operations.rend(); ++operation) {
    const bool converts = conversions.contains(operation->name) && !operation->outputs.empty();
    for (std::size_t i = 0; i < operation->inputs.size(); ++i) {
      if (operation->inputs[i] == kLeftOut) continue;
      Role& role = roles[operation->inputs[i]];
      role = std::max(role, converts ? roles[operation->outputs[0]] : role_in(operation->name, i));
    }
  }
  return roles;
}

}  // namespace

std::set<std::int64_t> initializers_of(const Model& model) {
  std::set<std::int64_t> indices;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Operation& operation : subgraph.operations) {
      if (is_builtin(operation, "CALL_ONCE")) indices.insert(operation.options.integer(0));
    }
  }
  return indices;
}

Stored::Stored(const Model& model) : model_(model) {
  declare_resources();  // First, so that they keep their names.
  name_tensors();
  declare_own_states();
}

std::string Stored::claim(std::string name) {
  while (!taken_.insert(name).second) name += fmt::format("_{}", taken_.size());
  return name;
}

void Stored::name_tensors() {
  std::map<const char*, std::pair<const Tensor*, std::string>> firsts;  // By their elements' address.
  for (const Subgraph& subgraph : model_.subgraphs) {
    names_.push_back(mapped(subgraph.tensors, [&](const Tensor& tensor) {
      const auto first = tensor.is_constant() ? firsts.find(tensor.data.view.data()) : firsts.end();
      if (first != firsts.end() && is_same_weight(*first->second.first, tensor)) return first->second.second;
      std::string name = claim(tensor.name);
      if (tensor.is_constant()) firsts.try_emplace(tensor.data.view.data(), &tensor, name);
      if (tensor.is_variable) states_[name] = {.name = name, .value = cleared(tensor), .is_state = true};
      return name;
    }));
  }
}

void Stored::declare_resources() {
  const std::set<std::int64_t> initializers = initializers_of(model_);
  bool assigns_any = false;  // Through a handle that was passed to a loop or a branch.
  for (std::int64_t index = 0; index < std::ssize(model_.subgraphs); ++index) {
    const Subgraph& subgraph = model_.subgraphs[index];
    std::map<std::int64_t, std::string> handles;
    for (const Operation& operation : subgraph.operations) {
      if (is_builtin(operation, "VAR_HANDLE")) {
        const std::string key = resource_key(operation);
        if (!resources_.contains(key)) resources_[key] = claim(key.empty() ? "variable" : key);
        if (!operation.outputs.empty()) handles[operation.outputs[0]] = resources_[key];
      }
      const bool assigns = is_builtin(operation, "ASSIGN_VARIABLE") && operation.inputs.size() == 2;
      const bool reads =
          is_builtin(operation, "READ_VARIABLE") && !operation.inputs.empty() && !operation.outputs.empty();
      if (!assigns && !reads) continue;
      const auto handle = handles.find(operation.inputs[0]);
      if (assigns && !initializers.contains(index)) {
        if (handle != handles.end()) assigned_.insert(handle->second);
        assigns_any = assigns_any || handle == handles.end();
      }
      const std::int64_t contents = assigns ? operation.inputs[1] : operation.outputs[0];
      if (handle != handles.end() && contents != kLeftOut && !states_.contains(handle->second))
        states_[handle->second] = {handle->second, cleared(subgraph.tensors[contents])};
    }
  }
  for (const auto& [key, name] : resources_) {
    if (assigns_any) assigned_.insert(name);
  }
  for (auto& [name, state] : states_) state.is_state = assigned_.contains(name);
}

void Stored::declare_own_states() {
  for (const Subgraph& subgraph : model_.subgraphs) {
    for (const Operation& operation : subgraph.operations) {
      for (const Type& type : own_state_of(subgraph, operation)) {
        const std::string name = claim(subgraph.tensors[operation.outputs[0]].name + "/state");
        const Array zeros = cleared({.name = name, .dtype = type.dtype, .shape = evaluate(type.shape)});
        states_[name] = {.name = name, .value = zeros, .is_state = true};
        own_states_[&operation].push_back(name);
      }
    }
  }
}

const std::string& Stored::variable_of(const Operation& handle) const { return resources_.at(resource_key(handle)); }

const StoredTensor& Stored::constant(std::int64_t subgraph, std::int64_t tensor) {
  const std::string& name = name_of(subgraph, tensor);
  if (const auto found = constants_.find(name); found != constants_.end()) return found->second;
  return constants_.emplace(name, StoredTensor{name, elements_of(model_.subgraphs[subgraph].tensors[tensor])})
      .first->second;
}

const StoredTensor& Stored::state(const std::string& name) const {
  const auto found = states_.find(name);
  if (found == states_.end()) fail("nothing gives the variable '{}' a first value", name);
  return found->second;
}

void Stored::initialize(const std::string& name, Array value) {
  states_[name] = {.name = name, .value = std::move(value), .is_state = assigned_.contains(name)};
}

std::vector<StoredTensor> Stored::all(bool for_training) {
  std::vector<StoredTensor> tensors;
  for (const auto& [name, state] : states_) {
    tensors.push_back(state);
    if (for_training && !state.is_state && is_float(state.value.dtype())) classify(tensors.back(), name, Role::bias);
  }
  const std::set<std::int64_t> initializers = initializers_of(model_);
  std::set<std::string> listed;
  for (std::int64_t i = 0; for_training && i < std::ssize(model_.subgraphs); ++i) {
    if (initializers.contains(i)) continue;
    const std::vector<Role> roles = roles_in(model_.subgraphs[i]);
    for (std::int64_t j = 0; j < std::ssize(roles); ++j) {
      const Tensor& tensor = model_.subgraphs[i].tensors[j];
      const bool is_real = tensor.kind == Tensor::Kind::numbers && is_float(tensor.dtype);
      if (!tensor.is_constant() || !is_real || !listed.insert(name_of(i, j)).second) continue;
      tensors.push_back(constant(i, j));
      classify(tensors.back(), tensor.name, roles[j]);
    }
  }
  return tensors;
}

}  // namespace ingot::tflite
