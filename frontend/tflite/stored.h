// The tensors that a model stores, under names that differ throughout it: its constants, and the state that it keeps
// between calls.
#pragma once

#include "frontend/common/trainable.h"
#include "frontend/tflite/model.h"

namespace ingot::tflite {

class Stored {
 public:
  explicit Stored(const Model& model);

  const std::string& name_of(std::int64_t subgraph, std::int64_t tensor) const { return names_[subgraph][tensor]; }
  const std::string& variable_of(const Operation& handle) const;  // The one that a VAR_HANDLE names.
  const std::vector<std::string>& own_state(const Operation& operation) const { return own_states_.at(&operation); }

  const StoredTensor& constant(std::int64_t subgraph, std::int64_t tensor);  // Its true values.
  const StoredTensor& state(const std::string& name) const;                  // In its stored form.
  void initialize(const std::string& name, Array value);

  // The variables, and for training the real constants too.
  std::vector<StoredTensor> all(bool for_training);

  std::map<std::string, std::pair<Array, Array>> tables;  // The keys and the values of each that has been filled.

 private:
  std::string claim(std::string name);
  void name_tensors();
  void declare_resources();
  void declare_own_states();

  const Model& model_;
  std::set<std::string> taken_;
  std::vector<std::vector<std::string>> names_;
  std::map<std::string, std::string> resources_;  // By container and shared name.
  std::set<std::string> assigned_;                // Those of them that a call may change.
  std::map<const Operation*, std::vector<std::string>> own_states_;
  std::map<std::string, StoredTensor> constants_, states_;
};

// The subgraphs that CALL_ONCE runs.
std::set<std::int64_t> initializers_of(const Model& model);

}  // namespace ingot::tflite
