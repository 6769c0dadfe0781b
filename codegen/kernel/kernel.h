// A kernel: its statements, the buffers that they use, and the arithmetic of their indices.
#pragma once

#include <set>

#include "codegen/kernel/statement.h"

namespace ingot::codegen {

// Loop counters and the like are symbols whose names start with this, which keeps them apart from a graph's sizes.
inline constexpr std::string_view kLocalPrefix{"\0local:", 7};
inline bool is_local_name(const std::string& name) { return name.starts_with(kLocalPrefix); }
inline bool is_local(const Atom& symbol) { return is_local_name(symbol.name); }
inline const std::string& name_of(const Dim& symbol) { return symbol.as_symbol()->name; }
using ingot::name_of;
using ingot::operands_of;

// 16-bit floats are computed as f32 and stored as their bits. A bool is stored as a byte.
DType computed_dtype(DType dtype);
DType stored_dtype(DType dtype);

// A constant as it is stored among the weights.
struct Weight {
  Array array;
  std::optional<Packing> packing;
};

struct Kernel;
inline constexpr const char* kPackingStage = "packing";  // That of a preparation.

struct Parameter {
  // A spare is scratch of its type for each thread but the first. What is prepared is the result of its `preparation`.
  enum class Role : std::uint8_t { input, weight, scratch, spare, prepared, output };
  Role role;
  std::string name;
  Type type;
  Value value;                   // Of an input, or of an output other than the last.
  std::optional<Weight> weight;  // Of a weight.
  std::set<std::string> heirs;   // The outputs that may take over an input's memory.
  // A kernel that runs once: when the variables that it reads are set, or before the innermost loop around this one.
  std::shared_ptr<Kernel> preparation;
  bool prepares_before_loop = false;  // Whether it may do the latter.
};

struct Kernel {
  std::vector<Parameter> parameters;  // The last is an output, and most kernels have no other.
  Statements body;
  Value updates;         // If set, the output must start as a copy of this value.
  bool appends = false;  // It writes only past the end of that copy.
  Dim saved_flops;       // How many fewer operations it does than its nodes count.
  std::string stage;     // What reports call it, if not as its nodes say.
  int next_local = 0;    // Numbers the symbols.

  // A new symbol for a position in [0, extent).
  Dim new_position(const Dim& extent, const std::string& stem = "i");
};

// Splits loops whose counters are divided, and merges neighbours that walk memory as one.
void reshape_loops(Kernel& kernel);

// Whether the statements read the input only where, and just before, they write the output.
bool overwrites_in_step(std::span<const Statement> statements, const Parameter& input, const Parameter& output);

// Whether the statement, or one inside it, reads or writes the buffer, or gives it to a routine.
bool touches(const Statement& statement, const std::string& buffer);

bool has_local(const Dim& dim);

// The graph's sizes that the kernel uses, in order of first use.
std::vector<Dim> free_symbols(const Kernel& kernel);

Shape concatenated(Shape front, const Shape& back);

// Row-major order, both ways.
Dim flatten(const Shape& index, const Shape& shape);
Shape unflatten(const Dim& position, const Shape& shape);

}  // namespace ingot::codegen
