// The kernel IR: loops over typed three-address statements, with every index a Dim. Lowering writes it in scalars,
// a target's schedule turns some loops into vectors and threads, and the printer writes it out.
#pragma once

#include <variant>

#include "codegen/target/target.h"
#include "compiler/ir/graph.h"

namespace ingot::codegen {

struct Operand {
  DType dtype;
  std::variant<std::string, Array, Dim> content;  // A variable or buffer, a scalar, or an index.
  bool vector = false;

  const std::string* name() const { return std::get_if<std::string>(&content); }
  const Dim* index() const { return std::get_if<Dim>(&content); }
};

// The variable that a statement sets.
struct Local {
  std::string name;
  DType dtype;
  bool vector = false;  // On a GPU, a load of four elements.

  operator Operand() const { return {dtype, name}; }
};

// A scalar function, or the name of one that only runtime/ has, such as from_f16.
using Callee = std::variant<Fn, std::string>;

// An argument of a routine, under the name of the runtime's parameter. A struct or an array has fields.
struct Argument {
  Argument(std::string_view name, Operand value) : name(name), value(std::move(value)) {}
  Argument(std::string_view name, const Dim& size) : Argument(name, Operand{DType::i64, size}) {}
  Argument(std::string_view name, const char* code) : Argument(name, std::string(code)) {}
  Argument(std::string_view name, std::integral auto number) : Argument(name, Dim(number)) {}
  Argument(std::string_view name, std::string code) : Argument(name, Operand{DType::u8, std::move(code)}) {}
  static Argument flag(std::string_view name, bool value) { return {name, std::string(value ? "true" : "false")}; }
  static Argument group(std::string_view name, std::vector<Argument> fields);

  std::string_view name;
  Operand value;
  std::vector<Argument> fields;
};
using Arguments = std::vector<Argument>;
Arguments operator+(Arguments front, const Arguments& back);

// The threads of a GPU that share a row. If they are interleaved, neighbouring threads have neighbouring rows.
struct Team {
  std::int64_t size = 1;
  bool interleaved = false;
};

enum class Schedule : std::uint8_t {
  serial,
  lanes,       // Each step is a vector of iterations.
  transposed,  // Inside lanes. Its last statement is a store, whose lanes lie apart and whose steps lie together.
  teams,       // On a GPU, each iteration goes to a team.
  members,     // The threads of that team take the iterations in turn.
};

struct Statement;
using Statements = std::vector<Statement>;

// clang-format off
// A table, if there is one, is a buffer that the function takes first.
struct Call { Local result; Callee function; std::vector<Operand> operands; std::string table; };
struct Load { Local result; std::string buffer; Dim index; };
struct Store { std::string buffer; Dim index; Operand value; bool vector = false; };
struct Define { Dim symbol, value; };
// An index from data as a position below `size`, or a fault.
struct Lookup { Dim symbol; Operand index; Dim size; };
struct Stop {};  // Leaves the kernel if there has been a fault.
// An accumulator's start, each step, and its value. One that is wide is a sum of f32 that is kept in f64.
struct Declare { Local accumulator; Operand identity; bool wide; };
struct Accumulate { Local accumulator; Fn function; Operand term, identity; bool wide; };
struct Total { Local result; Fn function; Operand accumulator; bool wide; };
struct Give { Operand value; };  // A callback's result.
// clang-format on

struct For {
  Dim symbol, begin, end;
  Statements body;
  bool ordered = false;  // Its iterations must run in turn.
  Schedule schedule = Schedule::serial;
  int multiple = 1;  // Divides its length.
  Team team;         // For teams.
  Dim step = 1;      // For members.
};

// Generated code that a routine calls.
struct Callback {
  Shape symbols;
  std::optional<Operand> read, written;  // Buffers. On a GPU, `read` is a value.
  Statements body;
  bool takes_threads = false;
};

// routine<constants>(arguments, callbacks), which that header of runtime/ defines.
struct Invoke {
  std::string_view header;
  std::string routine;
  Arguments constants, arguments;
  Statements callbacks;
  std::vector<Tile> tiles;  // Those that it may use.
};

// A function of the GPU.
struct Launch {
  // It may be launched once for each power of `factor` below `end`, with that as `symbol`.
  struct Rounds {
    Dim symbol, end;
    int factor;
  };
  Dim blocks;
  Statements body;
  std::optional<Rounds> rounds;
  bool is_lean = false;  // It needs no more than 128 registers.
};

struct Statement : std::variant<Stop, Call, Load, Store, Define, Lookup, Declare, Accumulate, Total, Give, For,
                                Callback, Invoke, Launch> {
  using variant::variant;

  // Null unless it is one.
  template <typename T>
  T* as() {
    return std::get_if<T>(this);
  }
  template <typename T>
  const T* as() const {
    return std::get_if<T>(this);
  }
};

template <typename T>
bool is(const Statement& statement) {
  return statement.as<T>() != nullptr;
}

// A statement's own parts. Each is null or empty for those that have none.
Statements* body_of(Statement& statement);
const Statements* body_of(const Statement& statement);
Local* local_of(Statement& statement);
const Local* local_of(const Statement& statement);
std::vector<Operand*> operands_of(Statement& statement);
std::vector<const Operand*> operands_of(const Statement& statement);
std::vector<const Dim*> dims_of(const Statement& statement);
const Dim* address_of(const Statement& statement);  // The index of a load or a store.
const std::string* buffer_of(const Statement& statement);

void for_each_statement(const Statements& body, const std::function<void(const Statement&)>& visit);
void for_each_statement(Statements& body, const std::function<void(Statement&)>& visit);
bool any_statement(const Statements& body, const std::function<bool(const Statement&)>& matches);

template <typename T>
bool contains(const Statements& body) {
  return any_statement(body, is<T>);
}

void substitute(Statements& body, const Dim& symbol, const Dim& replacement);

}  // namespace ingot::codegen
