#include "codegen/kernel/kernel.h"

#include <algorithm>

namespace ingot::codegen {
namespace {

bool is_given(const Statement& statement, const std::string& buffer) {
  return std::ranges::any_of(operands_of(statement), [&](const Operand* operand) {
    return operand->name() != nullptr && *operand->name() == buffer;
  });
}

}  // namespace

// A storage type is its bits throughout, since only a cast looks into it.
DType computed_dtype(DType dtype) {
  if (is_storage_type(dtype)) return dtype == DType::string ? DType::u64 : DType::u8;
  return is_half(dtype) ? DType::f32 : dtype;
}

DType stored_dtype(DType dtype) {
  if (dtype == DType::boolean) return DType::u8;
  if (is_storage_type(dtype)) return computed_dtype(dtype);
  return computed_dtype(dtype) != dtype ? DType::u16 : dtype;
}

Dim Kernel::new_position(const Dim& extent, const std::string& stem) {
  return Dim::symbol(std::string(kLocalPrefix) + stem + std::to_string(next_local++), 0, extent - 1);
}

bool overwrites_in_step(std::span<const Statement> statements, const Parameter& input, const Parameter& output) {
  if (size_of(input.type.dtype) != size_of(output.type.dtype)) return false;
  std::vector<Dim> written, read;
  bool handed_on = false;
  const auto note = [&](const Statement& statement) {
    const std::string* buffer = buffer_of(statement);
    if (is<Store>(statement) && *buffer == output.name) written.push_back(*address_of(statement));
    if (is<Load>(statement) && *buffer == input.name) read.push_back(*address_of(statement));
    handed_on = handed_on || is_given(statement, input.name);
  };
  for (const Statement& statement : statements) {
    note(statement);
    if (const Statements* body = body_of(statement)) for_each_statement(*body, note);
  }
  return !handed_on && written.size() == 1 && read == std::vector<Dim>(read.size(), written[0]);
}

bool touches(const Statement& statement, const std::string& buffer) {
  const std::string* own = buffer_of(statement);
  const Statements* body = body_of(statement);
  return (own != nullptr && *own == buffer) || is_given(statement, buffer) ||
         (body != nullptr && std::ranges::any_of(*body, [&](const Statement& each) { return touches(each, buffer); }));
}

bool has_local(const Dim& dim) {
  const std::vector<Dim> symbols = symbols_of(dim);
  return std::any_of(symbols.begin(), symbols.end(), [](const Dim& symbol) { return is_local(*symbol.as_symbol()); });
}

std::vector<Dim> free_symbols(const Kernel& kernel) {
  std::vector<Dim> symbols;
  for_each_statement(kernel.body, [&](const Statement& statement) {
    for (const Dim* dim : dims_of(statement)) {
      for (const Dim& symbol : symbols_of(*dim)) {
        if (!is_local(*symbol.as_symbol()) && std::find(symbols.begin(), symbols.end(), symbol) == symbols.end())
          symbols.push_back(symbol);
      }
    }
  });
  return symbols;
}

Shape concatenated(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Dim flatten(const Shape& index, const Shape& shape) {
  Dim position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

Shape unflatten(const Dim& position, const Shape& shape) {
  Shape index(shape.size());
  const auto outermost = static_cast<std::size_t>(
      std::find_if(shape.begin(), shape.end(), [](const Dim& size) { return size != 1; }) - shape.begin());
  // A remainder is a difference of quotients, so flattening this index again cancels them all.
  Dim rest = position;
  for (std::size_t axis = shape.size(); axis-- > outermost;) {
    const Dim outer = axis == outermost ? 0 : floor_divide(rest, shape[axis]);
    index[axis] = rest - outer * shape[axis];
    rest = outer;
  }
  return index;
}

}  // namespace ingot::codegen
