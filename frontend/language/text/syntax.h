// The syntax tree of a graph file. The text parser and the JSON reader both produce it, so the two formats mean the
// same by construction.
#pragma once

#include <set>

#include "frontend/language/text/number.h"
#include "frontend/language/text/source.h"

namespace ingot::text {

// Names that Ingot makes up begin with a byte that UTF-8 never uses.
inline constexpr char kHiddenMark = '\xff';
// `ingot.add(a, b)` is the operator, even where a graph is called `add`.
inline constexpr std::string_view kOperatorPrefix = "ingot";
// `unchecked=true` makes a reshape or a broadcast_to exactly that primitive, with no check on open sizes added. Printed
// IR has it where the types alone do not show that the sizes fit.
inline constexpr const char* kUnchecked = "unchecked";

inline bool can_be_unchecked(std::string_view op) { return op == "reshape" || op == "broadcast_to"; }

struct Expression {
  enum class Kind : std::uint8_t {
    none,
    number,
    string,     // `text`
    name,       // `text`
    open_size,  // ?
    ellipsis,   // ...
    list,       // [operands...]
    unary,      // `text` operands[0]
    chain,      // operands[0], then steps, from left to right. A long sum is one chain, so that nothing recurses on it.
    comparison,  // As a chain, but each step compares its two neighbours.
    step,        // `text` operands[0], in a chain or a comparison.
    member,      // operands[0].`text`
    subscript,   // operands[0][operands[1]...]
    slice,       // operands[0]:operands[1]:operands[2], each of which may be none.
    call,        // `text`(operands...)
    method,      // operands[0].`text`(operands[1]...)
    node,        // A call of the operator `text`, whose positional arguments are its inputs alone, as in JSON.
    keyword,     // `text`=operands[0], among arguments.
  };

  Kind kind = Kind::none;
  Position position;
  std::string text;
  std::vector<Expression> operands;
  Number number;
};

struct TypeSyntax {
  DType dtype = DType::f32;
  std::vector<Expression> shape;
};

// What is assigned or declared: a name or, in an assignment, a subscript.
struct Target {
  Expression place;
  std::optional<TypeSyntax> type;
  bool local = false;  // Makes a new name even where a top-level one is spelled the same.

  const std::string& name() const { return place.text; }
};

struct Statement;
using Names = std::set<std::string>;

struct Body {
  Position position;
  std::string name;  // Of a region.
  std::vector<Target> parameters;
  std::vector<Statement> statements;
  std::optional<std::vector<Expression>> results;  // After `yield` or `return`.
};

// The parser turns `else if`, `switch` and `+=` into these.
struct Statement {
  enum class Kind : std::uint8_t {
    assign,  // targets = values. There may be no targets.
    branch,  // if values[0] bodies[0] else bodies[1]
    repeat,  // while values[0] bodies[0]
    count,   // for targets[0] in range(values...) bodies[0]
    leave,   // break
    skip,    // continue
    nested,  // targets = values[0] bodies..., a primitive with its regions written out.
  };

  Kind kind = Kind::assign;
  Position position;
  std::vector<Target> targets;
  std::vector<Expression> values;
  std::vector<Body> bodies;
  // The names that a branch or a loop assigns, and those of them that may be read afterwards. See liveness.h.
  Names assigned;
  Names needed;
};

struct GraphSyntax {
  bool is_private = false;
  Body body;  // Holds the graph's name and inputs.
  std::vector<Target> outputs;
};

struct Declaration {
  enum class Kind : std::uint8_t { constant, variable, parameter };

  Kind kind = Kind::constant;
  Target target;
  Expression value;
};

struct Import {
  Position position;
  std::string file;
  std::string name;
  std::vector<std::string> trainable;  // Names and patterns, as in frontend/trainable.h.
};

struct Program {
  std::vector<Import> imports;
  std::vector<Declaration> declarations;
  std::vector<GraphSyntax> graphs;
};

}  // namespace ingot::text
