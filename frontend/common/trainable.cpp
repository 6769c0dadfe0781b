#include "frontend/common/trainable.h"

#include <algorithm>

#include "compiler/ir/error.h"

namespace ingot {
namespace {

bool fits(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  // Each piece between two stars may as well take the first place where it fits.
  for (std::size_t used = star;;) {
    name.remove_prefix(used);
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const std::size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    used = found + star;
  }
}

bool matches(const std::string& pattern, const StoredTensor& tensor) {
  return pattern == tensor.name || (tensor.is_weight && fits(pattern, tensor.name));
}

std::string advice(const std::string& pattern, const std::vector<StoredTensor>& tensors) {
  if (tensors.empty()) return "only the floating-point initializers of an ONNX model can be; in a graph, write `param`";
  std::vector<std::string> names, weights;
  for (const StoredTensor& tensor : tensors) {
    if (fits(pattern, tensor.name))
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

}  // namespace

bool is_chosen(const std::vector<std::string>& patterns, const StoredTensor& tensor) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, tensor); });
}

std::optional<Variable> variable_for(const StoredTensor& tensor, bool chosen, const ReadOptions& options) {
  if (!chosen && !tensor.is_running && !options.restored.contains(tensor.name)) return std::nullopt;
  return Variable{tensor.name, tensor.value, chosen, !chosen};
}

Value read_stored(Builder& builder, const StoredTensor& tensor, const TrainableNames& variables) {
  const auto variable = variables.find(tensor.name);
  if (variable == variables.end()) return builder.constant(tensor.value);
  return builder.add(
      Op::read, {}, {{"variable", variable->second}, {"dtype", tensor.value.dtype()}, {"shape", tensor.value.shape()}});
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
