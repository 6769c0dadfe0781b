// Every operator, by name. Text graphs, JSON graphs and `ingot ops` all read this one table, and each entry calls a
// typed function of this folder.
//
// Applying `operator_name(node)` to a node's inputs and `written_attributes(node)` adds that same node, for every
// primitive without regions. That is what lets printed IR parse back to the same graph.
#pragma once

#include <span>

#include "compiler/ir/builder.h"

namespace ingot {

// One argument of an operator: a tensor input, or an attribute, which is known when compiling.
struct Parameter {
  enum class Kind : std::uint8_t {
    tensor,
    tensors,  // Any number: one list, `f([a, b], 0)`, or all further positional arguments, `f(a, b, axis=0)`.
    flag,
    integer,
    integers,
    size,        // An integer that may be symbolic.
    sizes,       //
    size_lists,  // A list of lists of sizes.
    real,
    text,
    dtype,
    array,
  };

  // The element type that a bare literal takes when it is given for a tensor.
  enum class Literal : std::uint8_t {
    shared,   // That of the operator's other `shared` inputs; if all are literals, the type that they suggest.
    own,      // The type that it suggests by itself.
    index,    // i64.
    boolean,  // bool.
    precise,  // f64.
  };

  std::string_view name;
  Kind kind = Kind::tensor;
  bool optional = false;
  Attribute fallback;  // What an optional attribute is when left out. It may be none.
  Literal literal = Literal::shared;

  bool is_input() const { return kind == Kind::tensor || kind == Kind::tensors; }
};

struct Operator {
  std::string_view name;
  std::string_view summary;
  // In positional order, in which inputs and attributes may alternate: full(shape, fill_value). Any can be given by
  // name. No input comes after one of kind `tensors`.
  std::vector<Parameter> parameters;
  // Called by apply_operator, with an entry for every `tensor` input and with the fallbacks filled in.
  std::function<Values(Builder&, const Values& inputs, const Attributes&)> build;

  static constexpr int kAnyNumber = -1;
  int results = 1;
  // Its literals are bounds, of which the upper is excluded, so they need not fit a narrow integer `dtype`.
  bool takes_bounds = false;

  // The type of `shared` inputs that are all literals and suggest `own`, given a `dtype` attribute.
  DType literal_dtype(DType own, DType stated) const;

  const Parameter* find_parameter(std::string_view parameter) const;
  const Parameter& parameter(std::string_view parameter) const;  // Throws an Error with a suggestion.
};

std::span<const Operator> all_operators();  // Sorted by name.
const Operator* find_operator(std::string_view name);
const Operator& operator_named(std::string_view name);  // Throws an Error with a suggestion.

// Adds the operator's nodes and returns its results, of which there may be none or several. `inputs` are in the order
// of the input parameters, with a list spread out; a null Value skips an optional one, and those at the end may be left
// off. Throws an Error, at the builder's location, for a missing, unknown or unfit argument.
Values apply_operator(Builder& builder, const Operator& op, Values inputs, const Attributes& attributes = {});
Values apply_operator(Builder& builder, std::string_view name, Values inputs, const Attributes& attributes = {});

std::string_view name_of(Parameter::Kind kind);
std::string signature_of(const Operator& op);  // "softmax(x, axis=-1)"

}  // namespace ingot
