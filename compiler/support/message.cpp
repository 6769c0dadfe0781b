#include "compiler/support/message.h"

#include <fmt/core.h>

namespace ingot {

std::string_view name_of(Option option) {
  constexpr std::string_view kNames[] = {"bind",   "calibrate", "cpu",       "cxx",    "cxxflags",  "depfile", "device",
                                         "dim",    "emit",      "engine",    "folder", "freeze",    "grad",    "graph",
                                         "keep",   "name",      "nvcc",      "output", "precision", "shape",   "state",
                                         "stream", "swappable", "trainable", "weights"};
  return kNames[static_cast<int>(option)];
}

std::string in_plain_words(const Setting& setting) {
  const auto& [option, key, value] = setting;
  return fmt::format("option {}{}{}{}{}", name_of(option), key.empty() && value.empty() ? "" : " ", key,
                     key.empty() || value.empty() ? "" : "=", value);
}

Message::Message(std::string text) {
  if (!text.empty()) parts_.emplace_back(std::move(text));
}

std::string Message::text(Wording wording) const {
  std::string words;
  for (const auto& part : parts_) words += part.index() == 0 ? std::get<0>(part) : wording(std::get<1>(part));
  return words;
}

Message operator+(Message front, const Message& back) {
  front.parts_.insert(front.parts_.end(), back.parts_.begin(), back.parts_.end());
  return front;
}

}  // namespace ingot
