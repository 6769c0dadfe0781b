// Writes the host code of one graph: the functions that check its sizes and lay out its arena, and the one that runs
// it. Control flow and checks are the same on every target.
#pragma once

#include "codegen/host/kernel_table.h"
#include "codegen/package/interface.h"
#include "codegen/package/weights.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

// What the graphs of a library share.
struct LibraryParts {
  explicit LibraryParts(const Target& target) : target(target), weights(target.alignment()) {}

  const Target& target;
  Weights weights;
  SymbolNames names;
  KernelTable kernels{names};
  std::vector<std::int64_t> variable_offsets;
  std::int64_t derived_offset = 0;  // Among the variables, of the buffers that the latest graph derives.
  bool prints = false;
  bool has_strands = false;
  bool has_strings = false, makes_strings = false;
  CodeWriter graphs;  // The functions of each.
};

// <name>_sizes and <name>_plan, if the graph has open sizes.
void write_size_functions(const Program& program, const GraphInterface& interface, SymbolNames& names, CodeWriter& out);

// Writes <name>_run, and <name>_derive if the graph has derivations. A target says how kernels are called and how the
// host gets at their memory.
class RunFunction {
 public:
  RunFunction(const Program& program, const GraphInterface& interface, LibraryParts& library)
      : program_(program),
        interface_(interface),
        library_(library),
        out_(library.graphs),
        sizes_(library.names, out_) {}
  virtual ~RunFunction() = default;

  void write();

 protected:
  // The call that makes the arena as large as `bytes`.
  virtual std::string grow_arena(const std::string& bytes) = 0;
  // Defines input<N> and output<N> for those that have a place in the arena; finishes with such an output.
  virtual void enter(const Buffer& buffer) = 0;
  virtual void leave(const Buffer& buffer, const std::string& bytes) = 0;
  // `fault` is the message for an index out of range.
  virtual void call_kernel(const Step& step, std::size_t counter, const std::string& fault) = 0;
  virtual void copy(BufferId from, BufferId to, const std::string& bytes) = 0;
  virtual void assert_true(BufferId condition, const std::string& message) = 0;
  // If it gives a number, the host counts that many trips and never computes the condition.
  virtual std::optional<Dim> trips(const Node&) { return std::nullopt; }
  // Makes sure that nothing before has failed.
  virtual void catch_up() {}
  // A pointer through which the host can read the buffer, until the next of these.
  virtual std::string readable(BufferId id, const Type& type) { return pointer(id, type.dtype); }

  std::string text(const Dim& dim) { return sizes_.expression(dim); }
  std::string pointer(BufferId id, DType dtype = DType::u8);
  static std::string arena_offset(const Buffer& buffer);
  void fail_if(const std::string& condition, const char* status, const std::string& parts);

  const Program& program_;
  const GraphInterface& interface_;
  LibraryParts& library_;
  CodeWriter& out_;

 private:
  SizeWriter sizes_;

  void check_arguments();
  void write_derivations();
  void declare_buffers();
  void declare_local(BufferId id);
  std::string condition(const Step& step);
  void write(const Steps& steps);
  void side_by_side(const Steps& strands);
  void launch(const Step& step);
  void check_range(const Node& node, const Dim& size, const std::string& value);
  void check_sizes(const Step& step);
  void set_sizes(const Step& step);
  void all_reduce(const Step& step);
  void effect(const Step& step);
  void print(const Step& step);
};

// The arguments of Instance::fail for a message from a node, with the values of the symbols in `sizes` after it.
std::string failure_text(const Node* node, const std::string& message, const Dim& sizes, SymbolNames& names);

}  // namespace ingot::codegen
