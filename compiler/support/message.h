// The text of an error. Where it speaks of an option, it holds the option itself, and each interface words that in its
// own way: `--dim n=8` on the command line, and `bounds = {{"n", {8, 8}}}` in C++.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace ingot {

// clang-format off
enum class Option : std::uint8_t {
  bind, calibrate, cpu, cxx, cxxflags, depfile, device, dim, emit, engine, folder, freeze, grad, graph, keep, name, nvcc,
  output, precision, shape, state, stream, swappable, trainable, weights,
};
// clang-format on
std::string_view name_of(Option option);

// An option, perhaps with a value for it, or for one of its keys. A value in capitals stands for the user's own.
struct Setting {
  Option option;
  std::string key, value;
};

using Wording = std::string (*)(const Setting& setting);
std::string in_plain_words(const Setting& setting);  // "option dim n=8"

class Message {
 public:
  Message() = default;
  Message(std::string text);
  Message(const char* text) : Message(std::string(text)) {}
  Message(Setting setting) : parts_{std::move(setting)} {}

  bool empty() const { return parts_.empty(); }
  std::string text(Wording wording = in_plain_words) const;

  friend Message operator+(Message front, const Message& back);

 private:
  std::vector<std::variant<std::string, Setting>> parts_;
};

inline Message option(Option option, std::string key = {}, std::string value = {}) {
  return Setting{option, std::move(key), std::move(value)};
}

}  // namespace ingot
