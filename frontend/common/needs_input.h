// Finds the input that keeps a rank, an axis or a bound from being known when compiling, and the flag that fixes it.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/support/unbounded_size.h"

namespace ingot {

// Its hint names the flag, and a caller that holds the input can fix it and read the model again.
class NeedsInput : public Error {
 public:
  enum class Need : std::uint8_t { shape, value };  // --shape, or --bind.

  NeedsInput(const Error& error, std::string input, Need need, std::optional<std::string> size = {})
      : Error(error), input_(std::move(input)), need_(need), size_(std::move(size)) {}

  const std::string& input() const { return input_; }
  Need need() const { return need_; }
  const std::optional<std::string>& size() const { return size_; }  // If a bound on this size would also do.

 private:
  std::string input_;
  Need need_;
  std::optional<std::string> size_;
};

// The name to give to --dim, if a bound would cure the error.
std::optional<std::string> size_needing_bound(const Error& error);

// Throws `problem` as a NeedsInput if fixing some of the user's `inputs` would make `causes` known. It returns if they
// depend on anything else, or on an input that holds data.
void blame_input(const Values& inputs, const Values& causes, const Error& problem);
void blame_input(const Values& inputs, const Shape& causes, const Error& problem);

// The values that set a size that depends on data: a bind_size's input, or the count of the loop in which it grows.
Values causes_of_size(const Block& body, const std::string& symbol);

}  // namespace ingot
