// Writes a kernel as C++ over runtime/. Scalar statements read the same on every target, and a target's dialect adds
// what its schedule has put around them.
#pragma once

#include "codegen/kernel/kernel.h"
#include "codegen/kernel/size_writer.h"

namespace ingot::codegen {

struct PrintedKernel {
  std::string opening;  // What stands before its name.
  // From the parameter list to the closing brace. It has no names from the model, so equal kernels give equal text.
  std::string text;
  std::set<std::string_view> headers;  // Of runtime/, beyond those that every kernel needs.
  std::vector<Dim> sizes;              // The parameters are the dialect's own, then these, then the kernel's buffers.
};

class Printer {
 public:
  explicit Printer(SymbolNames& names) : writer_(names, out_, &sizes_) {}
  virtual ~Printer() = default;

  // A printer serves one function.
  PrintedKernel function(const Kernel& kernel, std::string opening, std::vector<std::string> parameters);

 protected:
  virtual void print(const Statement& statement);
  virtual std::string type(const Local& variable);
  virtual std::string operand(const Operand& value, bool as_vector);
  virtual std::string declaration(const Parameter& parameter);
  // "[=](Index i0, Index i1)"
  virtual std::string callback_opening(const Callback& callback) = 0;
  // Joins the parts of an accumulator that the schedule has spread out.
  virtual std::string joined(const Total& total, const std::string& parts) const = 0;

  void print_all(const Statements& body);
  std::string text(const Dim& dim) { return writer_.expression(dim); }
  std::string address(const std::string& buffer, const Dim& index);
  void define(const Local& variable, const std::string& value);
  // `first` goes before the operands, unless it is empty.
  void invoke(const Invoke& call, const std::string& first);

  CodeWriter& out() { return out_; }
  void include(std::string_view header) { headers_.insert(header); }

 private:
  void call(const Call& call);
  std::vector<std::string> arguments(const Arguments& list);

  std::set<std::string_view> headers_;
  CodeWriter out_;
  std::vector<Dim> sizes_;
  SizeWriter writer_;
};

// A scalar function of two arguments, as a lambda.
std::string joining_lambda(Fn function, std::string_view type);

}  // namespace ingot::codegen
