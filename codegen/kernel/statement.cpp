#include "codegen/kernel/statement.h"

namespace ingot::codegen {
namespace {

void add_operands(Arguments& arguments, std::vector<Operand*>& found) {
  for (Argument& argument : arguments) {
    found.push_back(&argument.value);
    add_operands(argument.fields, found);
  }
}

Statement& writable(const Statement& statement) { return const_cast<Statement&>(statement); }

}  // namespace

Argument Argument::group(std::string_view name, Arguments fields) {
  Argument whole(name, Dim());
  whole.fields = std::move(fields);
  return whole;
}

Arguments operator+(Arguments front, const Arguments& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Statements* body_of(Statement& statement) {
  if (auto* loop = statement.as<For>()) return &loop->body;
  if (auto* callback = statement.as<Callback>()) return &callback->body;
  if (auto* call = statement.as<Invoke>()) return &call->callbacks;
  if (auto* launch = statement.as<Launch>()) return &launch->body;
  return nullptr;
}

Local* local_of(Statement& statement) {
  if (auto* call = statement.as<Call>()) return &call->result;
  if (auto* load = statement.as<Load>()) return &load->result;
  if (auto* start = statement.as<Declare>()) return &start->accumulator;
  if (auto* step = statement.as<Accumulate>()) return &step->accumulator;
  if (auto* total = statement.as<Total>()) return &total->result;
  return nullptr;
}

std::vector<Operand*> operands_of(Statement& statement) {
  if (auto* store = statement.as<Store>()) return {&store->value};
  if (auto* lookup = statement.as<Lookup>()) return {&lookup->index};
  if (auto* start = statement.as<Declare>()) return {&start->identity};
  if (auto* step = statement.as<Accumulate>()) return {&step->term, &step->identity};
  if (auto* total = statement.as<Total>()) return {&total->accumulator};
  if (auto* give = statement.as<Give>()) return {&give->value};
  std::vector<Operand*> found;
  if (auto* call = statement.as<Invoke>()) add_operands(call->arguments, found);
  if (auto* call = statement.as<Call>()) {
    for (Operand& operand : call->operands) found.push_back(&operand);
  }
  return found;
}

const Statements* body_of(const Statement& statement) { return body_of(writable(statement)); }
const Local* local_of(const Statement& statement) { return local_of(writable(statement)); }

std::vector<const Operand*> operands_of(const Statement& statement) {
  const std::vector<Operand*> found = operands_of(writable(statement));
  return {found.begin(), found.end()};
}

const Dim* address_of(const Statement& statement) {
  if (const auto* load = statement.as<Load>()) return &load->index;
  return is<Store>(statement) ? &statement.as<Store>()->index : nullptr;
}

const std::string* buffer_of(const Statement& statement) {
  if (const auto* load = statement.as<Load>()) return &load->buffer;
  if (const auto* call = statement.as<Call>()) return call->table.empty() ? nullptr : &call->table;
  return is<Store>(statement) ? &statement.as<Store>()->buffer : nullptr;
}

std::vector<const Dim*> dims_of(const Statement& statement) {
  std::vector<const Dim*> dims;
  if (const Dim* address = address_of(statement)) dims = {address};
  if (const auto* definition = statement.as<Define>()) dims = {&definition->value};
  if (const auto* lookup = statement.as<Lookup>()) dims = {&lookup->size};
  if (const auto* loop = statement.as<For>()) dims = {&loop->step, &loop->begin, &loop->end};
  if (const auto* launch = statement.as<Launch>())
    dims = {&launch->blocks, launch->rounds ? &launch->rounds->end : &launch->blocks};
  if (const auto* callback = statement.as<Callback>()) {
    for (const Dim& symbol : callback->symbols) dims.push_back(&symbol);
  }
  for (const Operand* operand : operands_of(statement)) {
    if (const Dim* index = operand->index()) dims.push_back(index);
  }
  return dims;
}

void for_each_statement(const Statements& body, const std::function<void(const Statement&)>& visit) {
  for_each_statement(const_cast<Statements&>(body), std::function<void(Statement&)>(std::cref(visit)));
}

void for_each_statement(Statements& body, const std::function<void(Statement&)>& visit) {
  for (Statement& statement : body) {
    visit(statement);
    if (Statements* inner = body_of(statement)) for_each_statement(*inner, visit);
  }
}

bool any_statement(const Statements& body, const std::function<bool(const Statement&)>& matches) {
  return std::ranges::any_of(body, [&](const Statement& statement) {
    return matches(statement) || (body_of(statement) != nullptr && any_statement(*body_of(statement), matches));
  });
}

void substitute(Statements& body, const Dim& symbol, const Dim& replacement) {
  for_each_statement(body, [&](Statement& statement) {
    for (const Dim* dim : dims_of(statement))
      *const_cast<Dim*>(dim) = substitute(*dim, symbol.as_symbol()->name, replacement);
  });
}

}  // namespace ingot::codegen
