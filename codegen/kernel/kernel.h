// A kernel: its statements, the buffers that they use, and the arithmetic of their indices.
#pragma once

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
  // A kernel that runs once: when the variables that it reads are set, or before the innermost loop around this one.
  std::shared_ptr<Kernel> preparation;
  bool prepares_before_loop = false;  // Whether it may do the latter.
  int next_local = 0;                 // Numbers the symbols.

  // A new symbol for a position in [0, extent).
  Dim new_position(const Dim& extent, const std::string& stem = "i");
};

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
