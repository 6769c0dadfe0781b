// What every reader of another framework's graphs needs besides its builder: warnings, trial regions, and values that
// must be known when compiling, with the errors that say how to make them so.
#pragma once

#include "frontend/common/needs_input.h"
#include "frontend/common/read_options.h"

namespace ingot::reader {

// Something that Ingot cannot read, rather than a type error. Not even an untaken branch may hold one.
class Refusal : public Error {
 public:
  explicit Refusal(const Error& error) : Error(error) {}
};

// Counts one more level of nesting for as long as it lives.
struct Nested {
  explicit Nested(int& depth) : depth(++depth) {}
  ~Nested() { --depth; }

  int& depth;
};

class Context {
 public:
  Context(Builder& builder, const ReadOptions& options) : builder(builder), options(options) {}

  // A region that is built only to be looked at, and so gives no warnings.
  Block trial(const std::function<Values()>& build);
  void warn(const std::string& message, const std::string& hint = {});

  // Throws an Error that says `problem`. If fixing an input would make `causes` known, it is a NeedsInput;
  // if not, an UnboundedSize stays one, and any other becomes a Refusal.
  [[noreturn]] void blame(const Values& causes, const Error& problem) const;
  [[noreturn]] void blame(const Shape& causes, const Error& problem) const;
  // Runs `build`. If that needs a bound, the error also says what would make `causes` known instead.
  void with_bound(const Values& causes, const std::function<void()>& build) const;

  Array constant(Value value, const std::string& what) const;
  // The elements of an integer tensor that an `operation` takes, as sizes. Those that depend on data are bound at run
  // time under `name`, within the user's bound or else `capacity`. With `prefer_known`, `capacity` serves only where
  // no input could be fixed instead.
  Shape sizes(Value value, const std::string& operation, const std::string& name, const std::optional<Dim>& capacity,
              bool prefer_known);

  Builder& builder;
  const ReadOptions& options;
  Values user_inputs;
  int fork_budget = 256;  // See branches.h.

 private:
  int trial_depth_ = 0;
  std::set<std::string> warnings_;
};

}  // namespace ingot::reader
