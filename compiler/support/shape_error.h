// The Error for sizes or ranks that do not fit. The same nodes may be right at other shapes, so a branch that meets one
// can be left to fail when it is taken, whereas any other Error is a fault in the model.
#pragma once

#include "compiler/support/error.h"

namespace ingot {

class ShapeError : public Error {
 public:
  using Error::Error;
  explicit ShapeError(const Error& error) : Error(error) {}
};

template <typename... Arguments>
[[noreturn]] void fail_on_shape(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw ShapeError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Throws `restated`, as a ShapeError if `original` is one.
[[noreturn]] inline void rethrow(const Error& original, const Error& restated) {
  if (dynamic_cast<const ShapeError*>(&original) != nullptr) throw ShapeError(restated);
  throw Error(restated);
}

}  // namespace ingot
