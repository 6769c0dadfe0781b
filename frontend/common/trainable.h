// Chooses which of an imported model's tensors become params, from the names that the user gives.
#pragma once

#include <map>

#include "frontend/common/read_options.h"

namespace ingot {

// A tensor that a model stores.
struct StoredTensor {
  std::string name;
  Array value;
  bool is_weight = false;   // Rather than a statistic, a mask, a bound or the like.
  bool is_running = false;  // A statistic that a layer updates as it trains.
  bool is_state = false;    // The model itself changes it.
  bool is_setting = false;  // Such as a bound or a scale of sizes, whose value a reader may need.
};

// The strongest part that a value has in what a model computes.
// `data` is not learnt, but differs between models of one architecture, as the mean of their inputs does.
enum class Role : std::uint8_t { none, setting, data, statistic, arithmetic, bias, parameter };
// Sets what the tensor is taken for, from its role, its name in the model and its elements. A reader finds the roles.
void classify(StoredTensor& tensor, std::string_view name, Role role);

using TrainableNames = std::map<std::string, std::string>;  // The variable for each chosen tensor.

inline constexpr std::string_view kEveryWeight = "*";

// A pattern is any tensor's whole name, or has a * for any text, and then matches only weights.
bool is_chosen(const std::vector<std::string>& patterns, const StoredTensor& tensor);

// The variable, if any, that a tensor becomes: a param if it is `chosen`, and a `var` if it is state. In a model that
// `trains`, so does a running statistic, or a tensor that the checkpoint holds.
std::optional<Variable> variable_for(const StoredTensor& tensor, bool chosen, bool trains, const ReadOptions& options);

// With ReadOptions::swappable, a variable whose name is a checksum of the tensors that stay constants. A checkpoint of
// a model that differs in those is then refused. Nothing if there are none.
std::optional<Variable> mark_of_settings(const std::vector<StoredTensor>& tensors, const TrainableNames& variables);

// The value of a stored tensor in a graph: its variable, if it has one, and otherwise a constant.
Value read_stored(Builder& builder, const StoredTensor& tensor, const TrainableNames& variables);

// Throws an Error, with suggestions, for a pattern that matches none of the tensors.
void require_matches(const std::vector<std::string>& patterns, const std::vector<StoredTensor>& tensors);

}  // namespace ingot
