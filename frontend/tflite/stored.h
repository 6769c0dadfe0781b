// The tensors that a model stores, under names that differ throughout it: its constants, and the state that it keeps
// between calls.
#pragma once

#include "frontend/common/trainable.h"
#include "frontend/tflite/model.h"

namespace ingot::tflite {

class Stored {
 public:
  explicit Stored(const Model& model);

  const std::string& name_of(std::int64_t subgraph, std::int64_t tensor) const { return names_.at({subgraph, tensor}); }
  const StoredTensor& constant(std::int64_t subgraph, std::int64_t tensor);  // Its true values.
  const StoredTensor& state(const std::string& name) const;                  // In its stored form.
  std::vector<StoredTensor> states() const;

 private:
  using Place = std::pair<std::int64_t, std::int64_t>;

  const Model& model_;
  std::map<Place, std::string> names_;
  std::map<Place, StoredTensor> constants_;
  std::map<std::string, StoredTensor> states_;
};

}  // namespace ingot::tflite
