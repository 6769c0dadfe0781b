// The .pdmodel format, a ProgramDesc of paddle/phi/core/framework/framework.proto.
#include <algorithm>

#include "compiler/support/mapped.h"
#include "frontend/common/protobuf.h"
#include "frontend/paddle/program.h"

namespace ingot::paddle {
namespace {

using protobuf::all_bytes;
using protobuf::find_bytes;
using protobuf::find_integer;

using Scope = std::map<std::string_view, std::size_t>;

void read_scalar(std::string_view bytes, Argument& argument) {
  std::vector<double> reals;
  for (protobuf::Message message(bytes); message.next();) {
    if (message.field() == 2 || message.field() == 3) argument.add_integer(message.integer());
    if (message.field() == 4) message.append_doubles(reals);
  }
  for (const double real : reals) argument.add_real(real);
}

Argument argument_in(std::string_view bytes) {
  Argument argument;
  Ints integers;
  std::vector<double> reals;
  for (protobuf::Message message(bytes); message.next();) {
    const unsigned field = message.field();
    if (field == 3 || field == 6 || (field >= 10 && field <= 15)) message.append(integers);
    if (field == 4 || field == 7) message.append(reals);
    if (field == 16 || field == 19) message.append_doubles(reals);
    if (field == 5) argument.text = message.bytes();
    if (field == 20 || field == 21) read_scalar(message.bytes(), argument);
  }
  for (const std::int64_t integer : integers) argument.add_integer(integer);
  for (const double real : reals) argument.add_real(real);
  return argument;
}

Declared declared_in(std::string_view bytes) {
  constexpr std::int64_t kTensor = 7, kArray = 13;
  const std::string_view type = find_bytes(bytes, 2), tensor = find_bytes(find_bytes(type, 3), 1);
  Declared declared{.name = std::string(find_bytes(bytes, 1)), .is_array = find_integer(type, 1) == kArray};
  if (find_integer(type, 1) != kTensor) return declared;
  declared.dtype = dtype_numbered(find_integer(tensor, 1));
  declared.shape = protobuf::all_integers(tensor, 2);
  declared.is_stored = find_integer(bytes, 3) != 0;
  declared.is_trainable = true;  // The file does not say, so its uses decide.
  return declared;
}

class OldReader {
 public:
  explicit OldReader(std::string_view bytes) : blocks_(all_bytes(bytes, 1)), is_read_(blocks_.size()) {}

  Program read() {
    program_.operations = read_block(0);
    program_.feeds = mapped(feeds_, [](const auto& feed) { return feed.second; });
    program_.fetches =
        mapped(fetches_, [&](const auto& fetch) { return Fetch{program_.variables[fetch.second].name, fetch.second}; });
    return std::move(program_);
  }

 private:
  Operations read_block(std::uint64_t number) {
    if (number >= blocks_.size() || is_read_[number])
      fail_on_damage(fmt::format("there is no block {} to run", number));
    if (scopes_.size() > kDeepestBlock) fail("its blocks are nested more than {} deep", kDeepestBlock);
    is_read_[number] = true;
    scopes_.emplace_back();
    for (const std::string_view variable : all_bytes(blocks_[number], 3)) {
      Declared declared = declared_in(variable);
      // A block may declare a parameter again.
      if (declared.is_stored && scopes_[0].contains(declared.name)) continue;
      scopes_.back()[find_bytes(variable, 1)] = program_.variables.size();
      program_.variables.push_back(std::move(declared));
    }
    Operations operations;
    for (const std::string_view op : all_bytes(blocks_[number], 4)) read_operation(op, operations);
    scopes_.pop_back();
    return operations;
  }

  // The outputs of a conditional block may be declared only inside it.
  std::size_t variable_named(std::string_view name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    if (const auto found = inner_.find(name); found != inner_.end()) return found->second;
    fail_on_damage(fmt::format("there is no variable '{}'", name));
  }

  std::map<std::string, Variables> slots_in(std::string_view op, unsigned field) {
    std::map<std::string, Variables> slots;
    for (const std::string_view slot : all_bytes(op, field)) {
      for (const std::string_view name : all_bytes(slot, 2)) {
        if (name != "@EMPTY@") slots[std::string(find_bytes(slot, 1))].push_back(variable_named(name));
      }
    }
    return slots;
  }

  void read_operation(std::string_view op, Operations& operations) {
    Operation operation{std::string(find_bytes(op, 3))};
    operation.written_op = operation.op;
    for (const std::string_view attribute : all_bytes(op, 4)) {
      const std::string name(find_bytes(attribute, 1));
      // An attribute may be given by variables.
      Variables given = mapped(all_bytes(attribute, 18), [&](std::string_view each) { return variable_named(each); });
      if (const std::string_view one = find_bytes(attribute, 17); !one.empty()) given = {variable_named(one)};
      if (!given.empty()) operation.inputs[name] = given;
      operation.attributes[name] = argument_in(attribute);
    }
    const auto number = [&](const char* name) { return operation.attributes[name].integers.at(0); };
    if (operation.op == "while" || operation.op.starts_with("conditional_block")) {
      const std::size_t first = program_.variables.size();
      operation.blocks = {read_block(number("sub_block"))};
      for (std::size_t i = first; i < program_.variables.size(); ++i) inner_[program_.variables[i].name] = i;
    }
    for (auto& [slot, variables] : slots_in(op, 1)) operation.inputs[slot] = std::move(variables);
    std::map<std::string, Variables> outputs = slots_in(op, 2);
    if (operation.op == "feed") {
      feeds_[number("col")] = outputs["Out"].at(0);
    } else if (operation.op == "fetch") {
      fetches_[number("col")] = operation.inputs["X"].at(0);
    } else {
      rename_old_operation(operation, outputs);
      const Variables& named = operation.outputs.empty() ? outputs["Out"] : operation.outputs[0];
      operation.layer = named.empty() ? operation.written_op : program_.variables[named[0]].name;
      operations.push_back(std::move(operation));
    }
  }

  std::vector<std::string_view> blocks_;
  std::vector<bool> is_read_;
  std::vector<Scope> scopes_;
  std::map<std::string, std::size_t, std::less<>> inner_;
  std::map<std::int64_t, std::size_t> feeds_, fetches_;  // By their columns.
  Program program_;
};

}  // namespace

Program parse_old_program(std::string_view bytes) try {
  return OldReader(bytes).read();
} catch (const protozero::exception&) {
  fail_on_damage();
} catch (const std::out_of_range&) {
  fail_on_damage("an operation lacks an operand or an attribute");
}

}  // namespace ingot::paddle
