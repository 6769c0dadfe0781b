// Inputs that the caller need not give, because they follow from the other inputs and the state: a mask that one number
// fills, the positions of a call's tokens, and a merged decoder's choice of branch.
#pragma once

#include "frontend/common/read_options.h"

namespace ingot {

// An input once --shape and --bind have fixed what they can.
struct SettledInput {
  std::string name;
  Type type;
  bool is_constant = false;
  std::optional<Array> fill;
};

bool is_state(const std::vector<std::string>& patterns, const std::string& name);
// Hugging Face Optimum joins the decoder for the first call and that for the others, and this input picks one.
bool is_cache_switch(const std::vector<std::string>& patterns, const std::string& name, const Type& type);

class DerivedInputs {
 public:
  // The arguments must outlive it.
  DerivedInputs(Builder& builder, const std::vector<SettledInput>& inputs, const ReadOptions& options);

  Value declare(const SettledInput& input);                               // A parameter, unless it is derived.
  const std::map<std::string, Dim>& lengths() const { return lengths_; }  // What the masks' own sizes have become.

 private:
  bool is_derived(const SettledInput& input) const;
  Shape shape_of(const SettledInput& input);
  Value positions_for(const SettledInput& input);
  Value parameter_for(const SettledInput& input);

  Builder& builder_;
  const ReadOptions& options_;
  std::set<Dim, DimOrder> of_call_, of_state_;  // The sizes that the parameters give.
  std::optional<Dim> cached_, tokens_;          // How many tokens the cache holds, and how many a call brings.
  bool is_merged_ = false;
  std::map<std::string, Dim> lengths_;
};

}  // namespace ingot
