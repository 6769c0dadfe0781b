// A program of either format, in one form. Operations read and write numbered variables, in order. The JSON format is
// in SSA form but for its operators that work in place, so each of its values is a variable, and a region's results are
// copied.
#pragma once

#include <map>
#include <optional>

#include "compiler/ir/array.h"

namespace ingot::paddle {

using Variables = std::vector<std::size_t>;  // Places in Program::variables.

struct Declared {
  std::string name;
  std::optional<DType> dtype;  // Nothing for one that Ingot lacks.
  std::optional<Ints> shape;   // With -1 for an open size.
  bool is_array = false;       // A list of tensors, which starts empty.
  bool is_stored = false;      // Its value is in the parameter file.
  bool is_trainable = false;
};

// Numbers are in both lists. Format versions differ in the widths of attributes, which this makes no matter.
struct Argument {
  Ints integers;
  std::vector<double> reals;
  std::string text;

  void add_integer(std::int64_t number);
  void add_real(double number);
};

// Operators, inputs and attributes have the names of the JSON format, and outputs its order.
struct Operation {
  std::string op;
  std::string written_op;  // As the file has it.
  std::string layer;
  std::map<std::string, Variables, std::less<>> inputs;
  std::vector<Variables> outputs;
  std::map<std::string, Argument, std::less<>> attributes;
  std::vector<std::vector<Operation>> blocks;
};
using Operations = std::vector<Operation>;

// These three are Ingot's own. `if` has one or two blocks and `while` one, and both test the input "condition". `copy`
// sets its outputs from the input "x", all at once.
inline constexpr const char *kIf = "if", *kWhile = "while", *kCopy = "copy";
inline constexpr int kDeepestBlock = 32;

struct Fetch {
  std::string name;
  std::size_t variable;
};

struct Program {
  std::vector<Declared> variables;
  Operations operations;
  Variables feeds;
  std::vector<Fetch> fetches;
  bool is_old = false;  // Whether it is from a .pdmodel.
};

Program parse_json_program(std::string_view text);
Program parse_old_program(std::string_view bytes);
// Gives an operation of a .pdmodel today's names. It stays as it is if Ingot lacks it, but for a mark on `op`.
void rename_old_operation(Operation& operation, const std::map<std::string, Variables>& outputs);

std::optional<DType> dtype_numbered(std::int64_t code);  // By VarType.Type of framework.proto.
std::optional<DType> dtype_named(std::string_view name);
[[noreturn]] void fail_on_damage(const std::string& what = {});

}  // namespace ingot::paddle
