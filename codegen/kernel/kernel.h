// The kernel IR: loops over typed three-address statements, with every index a Dim. Lowering writes it in scalars,
// a target's schedule turns some loops into vectors and threads, and the printer writes it out.
#pragma once

#include <variant>

#include "compiler/ir/graph.h"

namespace ingot::codegen {

// Loop counters and the like are symbols whose names start with this, which keeps them apart from a graph's sizes.
inline constexpr std::string_view kLocalPrefix{"\0local:", 7};
inline bool is_local_name(const std::string& name) { return name.starts_with(kLocalPrefix); }
inline bool is_local(const Atom& symbol) { return is_local_name(symbol.name); }
inline const std::string& name_of(const Dim& symbol) { return symbol.as_symbol()->name; }
using ingot::name_of;

// 16-bit floats are computed as f32 and stored as their bits. A bool is stored as a byte.
DType computed_dtype(DType dtype);
DType stored_dtype(DType dtype);

struct Operand {
  DType dtype;
  std::variant<std::string, Array, Dim> content;  // A variable or buffer, a scalar, or an index.
  bool vector = false;
};

struct Statement;
using Statements = std::vector<Statement>;

struct Statement {
  enum class Kind : std::uint8_t {
    call,        // name = function(operands)
    load,        // name = buffer[index]
    store,       // buffer[index] = operand
    define,      // symbol = index
    lookup,      // symbol = the operand as a position below `end`, or a fault
    stop,        // Leaves the kernel if there has been a fault.
    declare,     // An accumulator: name = operand
    accumulate,  // name = function(name, the first operand); the second is the function's identity
    finish,      // name = the accumulator that is its operand
    loop,        // body for each symbol in [begin, end)
    invoke,      // function(threads, operands, the callbacks in body), from runtime/
    callback,    // Takes the symbols and the buffers to read in operands, then `buffer` to write, if it is named.
    // Under CUDA it takes values in place of buffers.
    give,    // The operand is the callback's result.
    launch,  // A function of the GPU, on `index` blocks. With a symbol, once for each power of `multiple` below `end`.
  };
  enum class Schedule : std::uint8_t {
    serial,
    lanes,       // Each step is a vector of iterations.
    threads,     // Runs its body once for each thread's share, given by the two symbols in operands. `index` is the
                 // work in one iteration.
    transposed,  // Inside lanes. Its last statement is a store, whose lanes lie apart and whose steps lie together.
    stage,       // A callback that is first given the threads that it may use.
    teams,       // On a GPU, each iteration goes to a team of threads, of the type `function`.
    members,     // The threads of that team take the iterations in turn, in steps of `index`.
  };

  Kind kind;
  std::string name;
  DType dtype = DType::f32;
  std::string function;
  std::string buffer;
  std::vector<Operand> operands;
  Dim symbol;
  Dim index;
  Dim begin;
  Dim end;
  Statements body;
  bool ordered = false;  // A loop whose iterations must run in turn.
  bool wide = false;     // The accumulator is a sum of f32 that is kept in f64.
  int grouped = 0;       // How many of an invoke's first operands make one struct, or an array of them.
  int group_width = 0;   // The fields of each struct in that array.
  int multiple = 1;      // Divides a loop's length. For threads, it divides the start of each share.
  Schedule schedule = Schedule::serial;
  bool vector = false;
};

// A constant as it is stored among the weights.
struct Weight {
  // The array is read as [batches][depth][groups][columns], and stored as f32 panels for runtime/kernels/tile.h.
  struct Packing {
    std::int64_t batches, depth, groups, columns;
    // If not 0, the array is a 3x3 filter, and is first transformed for Winograd tiles of this many outputs a side.
    std::int64_t winograd_tile = 0;
    friend auto operator<=>(const Packing&, const Packing&) = default;
  };
  Array array;
  std::optional<Packing> packing;
};

struct Parameter {
  // A spare is scratch of its type for each thread but the first. What is prepared is the result of the kernel's
  // preparation.
  enum class Role : std::uint8_t { input, weight, scratch, spare, prepared, output };
  Role role;
  std::string name;
  Type type;
  Value value;                   // Of an input.
  std::optional<Weight> weight;  // Of a weight.
  bool in_place = false;         // An input whose memory the output may take over.
};

struct Kernel {
  std::vector<Parameter> parameters;  // The output is last.
  Statements body;
  Value updates;         // If set, the output must start as a copy of this value.
  bool appends = false;  // It writes only past the end of that copy.
  Dim saved_flops;       // How many fewer operations it does than its nodes count.
  // A kernel that runs once, before the innermost loop around this one.
  std::shared_ptr<Kernel> preparation;
  int next_local = 0;  // Numbers the symbols.

  // A new symbol for a position in [0, extent).
  Dim new_position(const Dim& extent, const std::string& stem = "i");
};

void for_each_statement(const Statements& body, const std::function<void(const Statement&)>& visit);
void for_each_statement(Statements& body, const std::function<void(Statement&)>& visit);
// The statement's own index expressions, without those in its body.
std::vector<const Dim*> dims_of(const Statement& statement);
bool contains(const Statements& body, Statement::Kind kind);
void substitute(Statements& body, const Dim& symbol, const Dim& replacement);

// Splits loops whose counters are divided, and merges neighbours that walk memory as one.
void reshape_loops(Kernel& kernel);

bool has_local(const Dim& dim);

// The graph's sizes that the kernel uses, in order of first use.
std::vector<Dim> free_symbols(const Kernel& kernel);

Shape concatenated(Shape front, const Shape& back);

// Row-major order, both ways.
Dim flatten(const Shape& index, const Shape& shape);
Shape unflatten(const Dim& position, const Shape& shape);

}  // namespace ingot::codegen
