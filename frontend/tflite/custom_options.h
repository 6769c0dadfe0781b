// The options of a custom operator, which are a FlexBuffers map.
#pragma once

#include <map>

#include "frontend/tflite/model.h"

namespace ingot::tflite {

// Only numbers and flags are read. With no fallback, an option is required.
class CustomOptions {
 public:
  explicit CustomOptions(const Operation& operation);

  double real(const std::string& key, std::optional<double> fallback = {}) const;
  // Throws an Error unless it lies from `low` to `high`.
  std::int64_t integer(const std::string& key, std::int64_t low, std::int64_t high,
                       std::optional<double> fallback = {}) const;

 private:
  std::map<std::string, double> numbers_;
};

}  // namespace ingot::tflite
