// Which values lie on a differentiable path from some inputs to some outputs. Only they get cotangents.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::autodiff {

// The nodes that the builder's open blocks have so far, in order, each with its block.
class History {
 public:
  explicit History(Builder& builder);

  std::vector<std::pair<Node*, Block*>> nodes;
  // How many there are up to and including the one that makes the value.
  std::size_t end_of(Value value) const { return value.node() != nullptr ? ends_.at(value.node()) : 0; }

 private:
  NodeMap<std::size_t> ends_;
};

class Activity {
 public:
  // Follows all the builder's open blocks. Throws an Error if a path cannot be differentiated.
  Activity(Builder& builder, const Values& outputs, const Values& inputs);

  // What a cotangent is kept under: the value, or a stand-in for all the copies of a constant that is an input.
  Value key_of(Value value) const;
  // A variable's cotangent is kept under a stand-in too. Null if the graph has not touched it.
  Value variable(const std::string& name) const;
  Value source_key(Value input) const;  // For a read, its variable.

  bool is_active(Value value) const { return reached_.contains(key_of(value)) && useful_.contains(key_of(value)); }
  // The active keys from outside the node that it reads or writes, each once.
  Values outer_keys(const Node& node) const;

 private:
  struct Edge {
    Value other;
    bool is_smooth;  // A derivative passes along it.
  };

  // Throws an Error if the outputs depend on the input, but only through numbers that have no derivative.
  void refuse_if_cut_off(Value input) const;
  void refuse_integer_products(Builder& builder, const Values& keys) const;
  void survey(const Block& block);
  void survey_control(const Node& node);
  void connect(Value from, Value to, bool is_smooth);
  Value stand_in(const Type& type, const std::string& name);

  Values outputs_;
  std::deque<Definition> stand_ins_;
  std::map<std::string, Value> variables_;
  std::map<const std::byte*, Value> constants_;
  ValueMap<std::vector<Edge>> sources_, targets_;
  ValueSet reached_, useful_;
};

}  // namespace ingot::autodiff
