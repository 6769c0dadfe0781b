// The two kinds of failure: a fault in what the user gave us (Error), and a bug in Ingot (InternalError).
#pragma once

#include <fmt/core.h>

#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "compiler/support/message.h"
#include "compiler/support/text.h"

namespace ingot {

// Where something came from. A text graph fills in the line; ONNX and JSON name the node.
struct Origin {
  std::string file;
  int line = 0;             // From 1; 0 if unknown.
  int column = 0;           // From 1, in characters.
  std::string source_line;  // Shown under the message, with a caret at `column`.
  std::string node;         // An ONNX node's name, or a JSON pointer.
};
using Location = std::shared_ptr<const Origin>;  // May be null.

Location make_location(Origin origin);

// "model.ingot:7" or "/layer1/Conv", without any folder. Empty for a null location.
std::string brief(const Location& location);

// A fault in a model, an input or an option. what() is the whole report, in plain words.
class Error : public std::exception {
 public:
  explicit Error(Message message, Message hint = {}, Location location = {});

  const char* what() const noexcept override { return report_.c_str(); }
  const Message& message() const { return message_; }
  const Message& hint() const { return hint_; }  // The next step to take.
  const Location& location() const { return location_; }
  std::string report(Wording wording) const;

  // This error, placed at `location` unless it already has a place.
  Error at(const Location& location) const;

 private:
  Message message_;
  Message hint_;
  Location location_;
  std::string report_;
};

// An option that is malformed whatever the model is.
class UsageError : public Error {
 public:
  using Error::Error;
};

// "file:line:column: <severity>: message", then the source line and the hint.
std::string format_report(std::string_view severity, const std::string& message, const std::string& hint,
                          const Location& location);

class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

// Checked in every build type: a wrong answer is worse than a stop.
#define INGOT_ASSERT(condition) ((condition) ? void() : ::ingot::assertion_failed(#condition, __FILE__, __LINE__))

// "did you mean 'softmax'?" for the candidate nearest to `name`, or nothing if none is near.
std::string suggest(const std::string& name, const std::vector<std::string>& candidates);

// Throws an Error, listing the choices, unless the `name` that an option gives is one of `known`. `what` is "input",
// "size" or the like.
void require_known(const Message& given_by, const std::string& what, const std::string& name,
                   const std::vector<std::string>& known);

}  // namespace ingot
