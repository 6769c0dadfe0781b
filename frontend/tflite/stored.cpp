#include "frontend/tflite/stored.h"

#include "compiler/support/limits.h"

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

}  // namespace

Stored::Stored(const Model& model) : model_(model) {
  std::set<std::string> taken;
  for (std::int64_t i = 0; i < std::ssize(model.subgraphs); ++i) {
    for (std::int64_t j = 0; j < std::ssize(model.subgraphs[i].tensors); ++j) {
      const Tensor& tensor = model.subgraphs[i].tensors[j];
      std::string name = tensor.name;
      while (!taken.insert(name).second) name += fmt::format("_{}", i);
      names_[{i, j}] = name;
      if (tensor.is_variable) states_[name] = {.name = name, .value = cleared(tensor), .is_state = true};
    }
  }
}

const StoredTensor& Stored::constant(std::int64_t subgraph, std::int64_t tensor) {
  if (const auto found = constants_.find({subgraph, tensor}); found != constants_.end()) return found->second;
  const StoredTensor stored{name_of(subgraph, tensor), elements_of(model_.subgraphs[subgraph].tensors[tensor])};
  return constants_[{subgraph, tensor}] = stored;
}

const StoredTensor& Stored::state(const std::string& name) const { return states_.at(name); }

std::vector<StoredTensor> Stored::states() const {
  return mapped(states_, [](const auto& entry) { return entry.second; });
}

}  // namespace ingot::tflite
