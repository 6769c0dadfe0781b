// One operation, as the function for its operator sees it. Many settings may come as an input or as an attribute, and
// one name finds either. A file may leave out an attribute, so each call gives Paddle's default.
#pragma once

#include "frontend/paddle/frame.h"

namespace ingot::paddle {

class Call {
 public:
  Call(Frame& frame, const Operation& operation)
      : builder(frame.reading.builder), frame(frame), reading(frame.reading), operation(operation), op(operation.op) {}

  Builder& builder;
  Frame& frame;
  Reading& reading;
  const Operation& operation;
  const std::string& op;

  bool has_input(std::string_view name) const { return !variables(name).empty(); }
  reader::Data data(std::string_view name);
  reader::Datum datum(std::string_view name);
  Value tensor(std::string_view name = "x");
  Value optional_tensor(std::string_view name) { return has_input(name) ? tensor(name) : Value(); }
  Values tensors(std::string_view name);
  reader::Sequence array(std::string_view name);

  // These must be known when compiling.
  Ints integers(std::string_view name, const Ints& fallback = {});
  std::vector<double> reals(std::string_view name);
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {});
  double real(std::string_view name, std::optional<double> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  std::string text(std::string_view name, std::string_view fallback = {}) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;

  // These may follow from open sizes or from data.
  Value scalar(std::string_view name, DType dtype, std::optional<double> fallback = {});
  Values integer_scalars(std::string_view name);  // As i64.
  Shape sizes(std::string_view name, const std::optional<Dim>& capacity = {});
  Dim size(std::string_view name, const std::optional<Dim>& capacity = {});

  bool has_channels_last() const;
  Value channels_first(Value x);  // From the operation's data_format.
  Value as_laid_out(Value x);     // And back to it.

  [[noreturn]] void refuse(const std::string& feature, const std::string& hint = {}) const;

 private:
  const Variables& variables(std::string_view name) const;
  const Argument& argument(std::string_view name) const;
  std::vector<Array> constants(std::string_view name);
};

Value require_rank(Value x, int rank, std::string_view what);  // Returns x. `what` is "the boxes" or the like.

}  // namespace ingot::paddle
