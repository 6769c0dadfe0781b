#include "frontend/common/trainable.h"

#include <algorithm>
#include <cmath>

#include "compiler/support/error.h"
#include "runtime/formats/checkpoint_format.h"

namespace ingot {
namespace {

bool matches(const std::string& pattern, const StoredTensor& tensor) {
  return (pattern == tensor.name && is_float(tensor.value.dtype())) ||
         (tensor.is_weight && fits_pattern(pattern, tensor.name));
}

std::string advice(const std::string& pattern, const std::vector<StoredTensor>& tensors) {
  if (tensors.empty()) return "only the floating-point weights of an imported model can be; in a graph, write `param`";
  std::vector<std::string> names, weights;
  for (const StoredTensor& tensor : tensors) {
    if (fits_pattern(pattern, tensor.name))
      return fmt::format("'{}' is taken for a setting; to train it even so, give its whole name", tensor.name);
    names.push_back(tensor.name);
    if (tensor.is_weight) weights.push_back(tensor.name);
  }
  if (std::string nearest = suggest(pattern, names); !nearest.empty()) return nearest;
  constexpr std::size_t kMostListed = 12;
  const std::vector<std::string>& listed = weights.empty() ? names : weights;
  std::string hint = "the model has";
  for (std::size_t i = 0; i < std::min(listed.size(), kMostListed); ++i) hint += (i == 0 ? " " : ", ") + listed[i];
  return listed.size() > kMostListed ? fmt::format("{} and {} more", hint, listed.size() - kMostListed) : hint;
}

// Attention masks hold minus infinity, the lowest number of their type, or -10000.
bool is_mask(const Array& array) {
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (!std::isfinite(array.real(i)) || array.real(i) <= -1e4) return true;
  }
  return false;
}

// A table of positions holds a sine and a cosine for each frequency, so every row has the same length.
bool is_sinusoidal(const Array& array) {
  const std::int64_t width = array.rank() < 2 ? 0 : array.shape().back();
  if (width < 4 || array.size() < 2 * width || is_uniform(array)) return false;
  for (std::int64_t start = 0; start < array.size(); start += width) {
    double squares = 0;
    for (std::int64_t i = start; i < start + width; ++i) squares += array.real(i) * array.real(i);
    if (!(std::abs(2 * squares / static_cast<double>(width) - 1) < 1e-3)) return false;
  }
  return true;
}

// PyTorch keeps the names of buffers, wherever in a model they scale the data.
bool is_named_as_statistic(std::string_view name) {
  name.remove_prefix(name.find_last_of("./") + 1);
  for (const std::string_view prefix :
       {"_", "data_", "image_", "input_", "moving_", "obs_", "output_", "pixel_", "running_", "target_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name == "mean" || name == "std" || name == "stddev" || name == "deviation" || name == "var" ||
         name == "variance";
}

}  // namespace

void classify(StoredTensor& tensor, std::string_view name, Role role) {
  const Array& array = tensor.value;
  // Some exporters store the literals of the source, such as a scale or an epsilon, as tensors.
  const bool may_be_learnt = array.rank() > 0 && array.size() > 0 && role > Role::statistic && !is_sinusoidal(array);
  tensor.is_weight = may_be_learnt && (role == Role::parameter || ((array.size() > 1 || role == Role::bias) &&
                                                                   !is_mask(array) && !is_named_as_statistic(name)));
  tensor.is_running = role == Role::statistic;
  tensor.is_setting = role <= Role::setting;
}

bool is_chosen(const std::vector<std::string>& patterns, const StoredTensor& tensor) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, tensor); });
}

std::optional<Variable> variable_for(const StoredTensor& tensor, bool chosen, bool trains, const ReadOptions& options) {
  if (options.swappable && is_float(tensor.value.dtype()) && !tensor.is_setting && !tensor.is_state)
    return Variable{.name = tensor.name, .initial = tensor.value, .trainable = !tensor.is_running, .is_kept = true};
  const bool is_trained = trains && (tensor.is_running || options.restored.contains(tensor.name));
  if (!chosen && !tensor.is_state && !is_trained) return std::nullopt;
  return Variable{tensor.name, tensor.value, chosen, !chosen};
}

std::optional<Variable> mark_of_settings(const std::vector<StoredTensor>& tensors, const TrainableNames& variables) {
  std::string checksums;
  const auto checksum = [](const void* data, std::size_t bytes) {
    using ingot_runtime::Checksum;
    return std::string(Checksum("", data, bytes).text + Checksum::kDigits, Checksum::kDigits);
  };
  for (const StoredTensor& tensor : tensors) {
    if (!variables.contains(tensor.name)) checksums += checksum(tensor.value.data(), tensor.value.byte_count());
  }
  if (checksums.empty()) return std::nullopt;
  return Variable{"ingot.settings." + checksum(checksums.data(), checksums.size()), Array(DType::u8, {}), false, true};
}

Value read_stored(Builder& builder, const StoredTensor& tensor, const TrainableNames& variables) {
  const auto variable = variables.find(tensor.name);
  if (variable == variables.end()) return builder.constant(tensor.value);
  return builder.add(op::Read{variable->second, tensor.value.dtype(), to_shape(tensor.value.shape())});
}

void require_matches(const std::vector<std::string>& patterns, const std::vector<StoredTensor>& tensors) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(tensors, [&](const StoredTensor& tensor) { return matches(pattern, tensor); })) continue;
    throw Error(pattern == kEveryWeight ? "there is no weight to make trainable"
                                        : fmt::format("there is no weight '{}' to make trainable", pattern),
                advice(pattern, tensors));
  }
}

}  // namespace ingot
