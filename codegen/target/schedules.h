// The choices that change only how fast generated code is. Rules of thumb make them, unless measurements have.
#pragma once

#include <map>

#include "compiler/ir/graph.h"

namespace ingot {

struct Question {
  std::string aspect;   // "tile"
  std::string subject;  // From subject_of. Empty for the whole library.
  friend auto operator<=>(const Question&, const Question&) = default;
};

using Answers = std::map<Question, std::string>;
using Questions = std::map<Question, std::vector<std::string>>;  // With their options, the usual one first.

// A product or convolution by its types and steps, which is the same for all that would be scheduled alike.
std::string subject_of(const Node& contraction);

class Schedules {
 public:
  explicit Schedules(Answers answers = {}) : answers_(std::move(answers)) {}

  // The answer if it is among the options, and otherwise `usual`. They are numbers or have a to_string.
  template <typename T>
  T choose(const Question& question, const T& usual, const std::vector<T>& options) const {
    using std::to_string;
    std::vector<std::string> names = {to_string(usual)};
    const auto answer = answers_.find(question);
    T chosen = usual;
    for (const T& option : options) {
      std::string name = to_string(option);
      if (answer != answers_.end() && answer->second == name) chosen = option;
      if (name != names[0]) names.push_back(std::move(name));
    }
    if (names.size() > 1) asked_.emplace(question, std::move(names));
    return chosen;
  }

  const Questions& asked() const { return asked_; }

 private:
  Answers answers_;
  mutable Questions asked_;
};

}  // namespace ingot
