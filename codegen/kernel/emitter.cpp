#include "codegen/kernel/emitter.h"

#include <algorithm>
#include <utility>

#include "compiler/primitives/scalar.h"

namespace ingot::codegen {
namespace {

using Role = Parameter::Role;

Scope* deeper(Scope* a, Scope* b) { return a->depth >= b->depth ? a : b; }

bool can_share(const Kernel& kernel, const Parameter& input) {
  if (kernel.updates) return kernel.appends && input.value == kernel.updates;
  return overwrites_in_step(kernel.body, input, kernel.parameters.back());
}

}  // namespace

Emitter::Emitter() { floor = &scopes_.emplace_back(Scope{nullptr, 0, Callback{}}); }

Kernel Emitter::finish(const Type& output) {
  kernel_.body = std::move(*body_of(root()->owner));
  // An element that was only moved was never needed as f32.
  for_each_statement(std::as_const(kernel_.body), [&](const Statement& statement) {
    for (const Operand* operand : operands_of(statement)) {
      if (const std::string* name = operand->name()) widened_.erase(*name);
    }
  });
  const auto is_unused = [&](const Statement& each) {
    return is<Call>(each) && widened_.contains(local_of(each)->name);
  };
  std::erase_if(kernel_.body, is_unused);
  for_each_statement(kernel_.body, [&](Statement& statement) {
    if (Statements* body = body_of(statement)) std::erase_if(*body, is_unused);
  });
  kernel_.parameters.push_back({Role::output, kOutput, output});
  for (Parameter& parameter : kernel_.parameters) {
    if (parameter.role == Role::input && can_share(kernel_, parameter)) parameter.heirs = {kOutput};
  }
  return std::move(kernel_);
}

std::string Emitter::further_output(Value value) {
  return kernel_.parameters
      .emplace_back(Parameter{Role::output, fmt::format("out{}", kernel_.parameters.size()), value.type(), value})
      .name;
}

std::string Emitter::input(Value value) {
  if (const std::string* buffer = homes_.find(value)) return *buffer;
  for (const Parameter& parameter : kernel_.parameters) {
    if (parameter.value == value) return parameter.name;
  }
  return kernel_.parameters
      .emplace_back(Parameter{Role::input, fmt::format("in{}", kernel_.parameters.size()), value.type(), value})
      .name;
}

std::string Emitter::weight(Weight weight) {
  const Type type{weight.packing ? weight.packing->layout.dtype : weight.array.dtype(), to_shape(weight.array.shape())};
  const std::string name = fmt::format("{}{}", weight.packing ? "panels" : "constant", kernel_.parameters.size());
  return kernel_.parameters.emplace_back(Parameter{Role::weight, name, type, {}, std::move(weight)}).name;
}

std::string Emitter::scratch(const Type& type) {
  return kernel_.parameters
      .emplace_back(Parameter{Role::scratch, fmt::format("scratch{}", kernel_.parameters.size()), type})
      .name;
}

std::string Emitter::passing_scratch(std::int64_t bytes) {
  constexpr const char* kName = "passing";
  auto found = std::ranges::find(kernel_.parameters, kName, &Parameter::name);
  if (found == kernel_.parameters.end())
    found = kernel_.parameters.insert(found, Parameter{Role::scratch, kName, {DType::u8, {0}}});
  found->type.shape[0] = max(found->type.shape[0], bytes);
  return kName;
}

std::string Emitter::spare(const Type& type) {
  return kernel_.parameters.emplace_back(Parameter{Role::spare, "spare", type}).name;
}

std::string Emitter::prepared(Kernel preparation, bool before_loop) {
  Parameter parameter{Role::prepared, fmt::format("panels{}", kernel_.parameters.size()),
                      preparation.parameters.back().type};
  preparation.stage = kPackingStage;
  parameter.preparation = std::make_shared<Kernel>(std::move(preparation));
  parameter.prepares_before_loop = before_loop;
  return kernel_.parameters.emplace_back(std::move(parameter)).name;
}

Scope* Emitter::scope_of(std::span<const Dim> index) {
  Scope* scope = floor;
  for (const Dim& dim : index) {
    for (const Dim& symbol : symbols_of(dim)) {
      if (is_local(*symbol.as_symbol())) scope = deeper(scope, symbol_scopes_.at(name_of(symbol)));
    }
  }
  return scope;
}

Scalar Emitter::literal(const Array& scalar) {
  if (scalar.dtype() == DType::string) return literal(DType::u64, 0);  // Any other is among the weights.
  if (is_storage_type(scalar.dtype())) return literal(DType::u8, std::to_integer<int>(scalar.data()[0]));
  const DType dtype = computed_dtype(scalar.dtype());
  return {{dtype, dtype == scalar.dtype() ? scalar : Array::scalar(dtype, scalar.real(0))}, root()};
}

Scalar Emitter::index(const Dim& value) { return {{DType::i64, value}, scope_of({&value, 1})}; }

Scalar Emitter::assign(Scope* scope, Statement statement) {
  Scalar result{*local_of(statement), scope};
  scope->add(std::move(statement));
  return result;
}

Scalar Emitter::call(const Callee& function, DType result, const std::vector<Scalar>& arguments) {
  Call call{new_local(result), function};
  Scope* scope = root();
  for (const Scalar& argument : arguments) {
    call.operands.push_back(argument.operand);
    scope = deeper(scope, argument.scope);
  }
  return assign(scope, std::move(call));
}

Scalar Emitter::look_up(const Array& table, const Scalar& byte) {
  return assign(byte.scope, Call{new_local(DType::u8), "look_up", {byte.operand}, weight({table, {}})});
}

Scalar Emitter::cast(const Scalar& value, DType dtype) {
  const DType from = value.operand.dtype, to = computed_dtype(dtype);
  if (from == dtype) return value;
  if (is_storage_type(dtype)) return encode(value, dtype);
  if (dtype == DType::boolean) return call(Fn::not_equal, dtype, {value, literal(from, 0)});
  if (from == DType::boolean) return call(Fn::where, to, {value, literal(to, 1), literal(to, 0)});
  if (to == dtype) return call(Fn::cast, to, {value});
  return from_stored(to_stored(cast(value, to), dtype), dtype);
}

Scalar Emitter::encode(const Scalar& value, DType dtype) {
  const DType wide = decoded_dtype(dtype);
  Scalar decoded = cast(value, wide);
  if (is_float(value.operand.dtype) && !is_float(wide)) {
    decoded = call(Fn::maximum, wide, {decoded, literal(wide, static_cast<double>(lowest_integer(dtype)))});
    decoded = call(Fn::minimum, wide, {decoded, literal(wide, static_cast<double>(highest_integer(dtype)))});
  }
  return call("to_" + std::string(name_of(dtype)), DType::u8, {decoded});
}

Scalar Emitter::decode(const Scalar& value, DType dtype) {
  return is_storage_type(dtype) ? call("from_" + std::string(name_of(dtype)), decoded_dtype(dtype), {value}) : value;
}

Scalar Emitter::from_stored(const Scalar& stored, DType dtype) {
  if (stored_dtype(dtype) == computed_dtype(dtype)) return stored;
  if (!is_float(dtype)) return cast(stored, dtype);
  Scalar wide = call("from_" + std::string(name_of(dtype)), DType::f32, {stored});
  widened_.emplace(*wide.operand.name(), std::pair(dtype, stored));
  return wide;
}

Scalar Emitter::to_stored(const Scalar& value, DType dtype) {
  if (!is_float(dtype) || computed_dtype(dtype) == dtype) return cast(value, stored_dtype(dtype));
  const auto found = value.operand.name() != nullptr ? widened_.find(*value.operand.name()) : widened_.end();
  if (found != widened_.end() && found->second.first == dtype) return found->second.second;
  return call("to_" + std::string(name_of(dtype)), DType::u16, {value});
}

Scalar Emitter::bitcast(const Scalar& value, DType from, DType to) {
  return from_stored(call(Fn::bitcast, stored_dtype(to), {to_stored(value, from)}), to);
}

Scalar Emitter::load(const std::string& buffer, DType dtype, const Dim& offset, Scope* scope) {
  if (scope == nullptr) scope = scope_of({&offset, 1});
  return from_stored(assign(scope, Load{new_local(stored_dtype(dtype)), buffer, offset}), dtype);
}

void Emitter::store(Scope* scope, const std::string& buffer, DType dtype, const Dim& offset, const Scalar& value) {
  scope->add(Store{buffer, offset, to_stored(value, dtype).operand});
}

void Emitter::give(Scope* scope, DType dtype, const Scalar& value) {
  scope->add(Give{to_stored(value, dtype).operand});
}

Dim Emitter::lookup(const Scalar& value, const Dim& size) {
  const Scalar wide = cast(value, DType::i64);
  Dim symbol = kernel_.new_position(size, "at");
  wide.scope->add(Lookup{symbol, wide.operand, size});
  symbol_scopes_[name_of(symbol)] = wide.scope;
  return symbol;
}

Dim Emitter::define(const Dim& index, const Dim& size) {
  Scope* scope = scope_of({&index, 1});
  Dim symbol = kernel_.new_position(size, "at");
  scope->add(Define{symbol, index});
  symbol_scopes_[name_of(symbol)] = scope;
  return symbol;
}

Loop Emitter::open_loop(Scope* parent, const Dim& begin, const Dim& end, const Dim& extent, bool ordered) {
  if (end - begin == 1) return {begin, parent};
  const Dim symbol = kernel_.new_position(extent);
  return {symbol, open(parent, For{symbol, begin, end, {}, ordered}, {symbol})};
}

Scope* Emitter::open_loops(Scope* parent, const Shape& shape, const Ints& axes, Shape& index, bool ordered) {
  for (const std::int64_t axis : axes) {
    const Loop loop = open_loop(parent, 0, shape[axis], shape[axis], ordered);
    index[axis] = loop.position;
    parent = loop.scope;
  }
  return parent;
}

Scope* Emitter::open(Scope* parent, Statement owner, const std::vector<Dim>& symbols) {
  Scope* scope = &scopes_.emplace_back(Scope{parent, parent->depth + 1, std::move(owner)});
  for (const Dim& symbol : symbols) symbol_scopes_[name_of(symbol)] = scope;
  return scope;
}

Scope* Emitter::open_callback(Scope* parent, const Shape& symbols, DType dtype, const std::string& read,
                              const std::string& written) {
  Callback callback{symbols};
  if (!read.empty()) callback.read = {dtype, read};
  if (!written.empty()) callback.written = {dtype, written};
  return open(parent, std::move(callback), symbols);
}

void Emitter::close(Scope* scope, Scope* outer) {
  for (; scope != outer; scope = scope->parent) scope->parent->add(std::move(scope->owner));
}

Emitter::Accumulator Emitter::declare(Scope* scope, Fn function, DType dtype, bool is_long) {
  const Declare start{new_local(dtype), literal(reducer_identity(function, dtype)).operand,
                      is_long && function == Fn::add && dtype == DType::f32};
  scope->add(start);
  return {start.accumulator.name, function, start.identity, start.wide};
}

void Emitter::accumulate(Scope* scope, const Accumulator& accumulator, const Scalar& value) {
  const auto& [name, function, identity, wide] = accumulator;
  scope->add(Accumulate{{name, value.operand.dtype}, function, value.operand, identity, wide});
}

Scalar Emitter::total(Scope* scope, const Accumulator& accumulator) {
  const auto& [name, function, identity, wide] = accumulator;
  return assign(scope, Total{new_local(identity.dtype), function, {identity.dtype, name}, wide});
}

}  // namespace ingot::codegen
