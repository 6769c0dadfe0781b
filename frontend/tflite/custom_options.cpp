#include "frontend/tflite/custom_options.h"

#include <flatbuffers/flexbuffers.h>

namespace ingot::tflite {

CustomOptions::CustomOptions(const Operation& operation) {
  if (operation.custom_options.empty()) return;
  constexpr std::size_t kLongest = std::size_t{1} << 24;
  if (operation.custom_options.size() > kLongest) fail_on_damage("a custom operator's options are far too long");
  // The copy is aligned. Its zeros end a key whose own end is missing, which the verifier does not notice.
  std::vector<std::uint8_t> bytes(operation.custom_options.begin(), operation.custom_options.end());
  const std::size_t size = bytes.size();
  bytes.resize(size + sizeof(std::uint64_t));
  std::vector<std::uint8_t> verified;
  if (!flexbuffers::VerifyBuffer(bytes.data(), size, &verified) || !flexbuffers::GetRoot(bytes.data(), size).IsMap())
    fail_on_damage("a custom operator's options are not a FlexBuffers map");
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes.data(), size).AsMap();
  const flexbuffers::TypedVector keys = map.Keys();
  for (std::size_t i = 0; i < std::min(keys.size(), map.size()); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    if (value.IsNumeric() || value.IsBool())
      numbers_[keys[i].AsKey()] = value.IsFloat() ? value.AsDouble() : static_cast<double>(value.AsInt64());
  }
}

double CustomOptions::real(const std::string& key, std::optional<double> fallback) const {
  const auto found = numbers_.find(key);
  if (found != numbers_.end()) return found->second;
  if (!fallback) fail("the option {} is missing", key);
  return *fallback;
}

std::int64_t CustomOptions::integer(const std::string& key, std::int64_t low, std::int64_t high,
                                    std::optional<double> fallback) const {
  const double value = real(key, fallback);
  if (!(value >= static_cast<double>(low) && value <= static_cast<double>(high)))
    fail("the option {} is {}, but must be from {} to {}", key, value, low, high);
  return static_cast<std::int64_t>(value);
}

}  // namespace ingot::tflite
