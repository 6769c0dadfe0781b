// Builds a kernel's statements. Each goes in the outermost loop that has all that it depends on, so a row's mean is
// computed before the loop that subtracts it without anyone asking for that.
#pragma once

#include <deque>
#include <span>

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// The inside of a loop or a callback that is being built. It joins its parent when it is closed.
struct Scope {
  Scope* parent;
  int depth;
  Statement owner;

  void add(Statement statement) { body_of(owner)->push_back(std::move(statement)); }
};

// A scalar, and the scope from which on it is available.
struct Scalar {
  Operand operand;
  Scope* scope;
};

struct Loop {
  Dim position;
  Scope* scope;
};

class Emitter {
 public:
  Emitter();

  Scope* root() { return &scopes_.front(); }
  Kernel& kernel() { return kernel_; }
  Kernel finish(const Type& output);

  // Each returns a buffer's name.
  std::string input(Value value);
  std::string weight(Weight weight);
  std::string scratch(const Type& type);
  std::string passing_scratch(std::int64_t bytes);  // For one call of a routine, so all such calls share it.
  std::string spare(const Type& type);
  std::string prepared(Kernel preparation, bool before_loop = false);
  std::string further_output(Value value);
  static constexpr const char* kOutput = "out";
  // Where the result goes. In a kernel of several stages each has its own buffer, where later ones find its value.
  const std::string& output() const { return output_; }
  void write_to(std::string buffer) { output_ = std::move(buffer); }
  void find_in(std::string buffer, Value value) { homes_[value] = std::move(buffer); }

  // Nothing that reads memory is placed outside this scope. It is for an element that may not exist unless a loop runs,
  // though its index does not mention that loop.
  Scope* floor;

  Scope* scope_of(std::span<const Dim> index);
  Scalar literal(const Array& scalar);
  Scalar literal(DType dtype, double value) { return literal(Array::scalar(dtype, value)); }
  Scalar index(const Dim& value);
  Scalar call(const Callee& function, DType result, const std::vector<Scalar>& arguments);
  Scalar look_up(const Array& table, const Scalar& byte);
  // To the computed form of `dtype`, rounding as storing it would.
  Scalar cast(const Scalar& value, DType dtype);
  // The number that an element of a storage type stands for. Any other element is that already.
  Scalar decode(const Scalar& value, DType dtype);
  Scalar bitcast(const Scalar& value, DType from, DType to);
  // These convert between the stored and the computed form. A load that can see the kernel's own stores must be
  // given a scope.
  Scalar load(const std::string& buffer, DType dtype, const Dim& offset, Scope* scope = nullptr);
  void store(Scope* scope, const std::string& buffer, DType dtype, const Dim& offset, const Scalar& value);
  // Ends a callback with the stored form of a value.
  void give(Scope* scope, DType dtype, const Scalar& value);
  // An index from data, as a position below `size`.
  Dim lookup(const Scalar& value, const Dim& size);

  // Computes an index once, as a position below `size`, rather than wherever it is used.
  Dim define(const Dim& index, const Dim& size);

  // A loop over [begin, end), which lies within [0, extent). One that runs exactly once is left out.
  Loop open_loop(Scope* parent, const Dim& begin, const Dim& end, const Dim& extent, bool ordered = false);
  Loop open_loop(Scope* parent, const Dim& extent) { return open_loop(parent, 0, extent, extent); }
  // Loops over the listed axes, outermost first, writing their positions into `index`. Returns the innermost scope.
  Scope* open_loops(Scope* parent, const Shape& shape, const Ints& axes, Shape& index, bool ordered = false);
  // Opens any statement that has a body. `symbols` get their values there.
  Scope* open(Scope* parent, Statement owner, const std::vector<Dim>& symbols = {});
  // Its parameters are the symbols, then a buffer to read and one to write, each unless its name is empty.
  Scope* open_callback(Scope* parent, const Shape& symbols, DType dtype, const std::string& read,
                       const std::string& written);
  // Closes `scope` and those around it, until `outer` is the innermost.
  void close(Scope* scope, Scope* outer);

  struct Accumulator {
    std::string name;
    Fn function;
    Operand identity;
    bool wide;
  };
  // Declare it before the loops that add to it are closed, and take its total after. A long sum gets more
  // precision.
  Accumulator declare(Scope* scope, Fn function, DType dtype, bool is_long);
  void accumulate(Scope* scope, const Accumulator& accumulator, const Scalar& value);
  Scalar total(Scope* scope, const Accumulator& accumulator);

 private:
  Local new_local(DType dtype) { return {fmt::format("v{}", variables_++), dtype}; }
  static Scalar assign(Scope* scope, Statement statement);
  Scalar encode(const Scalar& value, DType dtype);
  Scalar from_stored(const Scalar& stored, DType dtype);
  Scalar to_stored(const Scalar& value, DType dtype);

  Kernel kernel_;
  std::deque<Scope> scopes_;
  std::map<std::string, Scope*> symbol_scopes_;
  std::map<std::string, std::pair<DType, Scalar>> widened_;  // By variable, the 16-bit float that it was made from.
  int variables_ = 0;
  ValueMap<std::string> homes_;
  std::string output_ = kOutput;
};

}  // namespace ingot::codegen
