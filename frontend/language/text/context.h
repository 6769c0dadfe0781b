// What is known at one place in a graph while its syntax is turned into nodes.
#pragma once

#include "compiler/analysis/intervals.h"
#include "frontend/language/text/declared_sizes.h"
#include "frontend/language/text/unit.h"

namespace ingot::text {

// One call of a graph.
struct Frame {
  const Unit& unit;
  const GraphSyntax* graph = nullptr;
  Frame* caller = nullptr;
  Scope scope;
  std::map<std::string, const TypeSyntax*> declared;  // The latest type written for each name.
  const Names* carried = nullptr;                     // By the innermost loop.
  Names shadowed_sizes;                               // Names of both an input and a dimension.
  Names fixed_sizes;  // The dimension names of inputs, and of the outputs checked so far.
};

// Gives a member another value until the end of a block.
template <typename T>
class Override {
 public:
  Override(T& place, T value) : place_(place), saved_(std::exchange(place, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { place_ = std::move(saved_); }

 private:
  T& place_;
  T saved_;
};

struct Context {
  Reading& reading;
  Builder& builder;
  Frame* frame = nullptr;
  Values inputs;
  Names input_sizes;
  Counters counters;  // Of the loops around the statement at hand.
  DeclaredSizes declared_sizes;
  int block_depth = 0;  // Calls count too.
  int expression_depth = 0;
  bool in_type = false;       // Where a name means a dimension before it means a value.
  bool in_attribute = false;  // The same, but only for shadowed_sizes.

  void move_to(Position position) const { builder.set_location(frame->unit.source.locate(position)); }
  [[noreturn]] void refuse(Position position, Message message, Message hint = {}) const;
  int deeper(int depth, int limit, Position position) const;
  void placing_errors(const std::function<void()>& action) const;
  Block within(Block block, const std::function<Values()>& build) const;
};

}  // namespace ingot::text
