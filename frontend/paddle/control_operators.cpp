// Branches, loops, arrays of tensors and assertions.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduction.h"
#include "frontend/common/branches.h"
#include "frontend/common/counted_loops.h"
#include "frontend/common/sequences.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

using reader::Data;

Value truth_in(Builder& builder, const reader::Datum& condition) {
  if (!condition.tensor) fail("its condition is not a tensor");
  return builder.cast(builder.reshape(condition.tensor, {}), DType::boolean);
}

// The variables whose values from before the block it may read.
std::set<std::size_t> read_before_written(const Operations& block) {
  std::set<std::size_t> read, written;
  for (const Operation& operation : block) {
    Accesses own;
    own.add(operation);
    for (const auto& [variable, count] : own.reads) {
      if (!written.contains(variable)) read.insert(variable);
    }
    if (operation.blocks.empty()) written.merge(own.writes);
  }
  return read;
}

// What the blocks write and something else reads. In a loop, that may be the next trip.
Variables passed_on(Call& call) {
  Accesses inside;
  inside.add(call.operation);
  const auto looped = call.op == kWhile ? read_before_written(call.operation.blocks[0]) : std::set<std::size_t>();
  Variables variables;
  for (const std::size_t variable : inside.writes) {
    const bool is_kept = call.frame.is_set(variable) || call.reading.program.variables[variable].is_array;
    if (call.reading.accesses.reads[variable] > inside.reads[variable] || (is_kept && looped.contains(variable)))
      variables.push_back(variable);
  }
  return variables;
}

Data values_of(Frame& frame, const Variables& variables) {
  return mapped(variables, [&](std::size_t variable) { return frame.get(variable); });
}

void set_all(Frame& frame, const Variables& variables, const Data& values) {
  for (std::size_t i = 0; i < variables.size(); ++i) frame.set(variables[i], values[i]);
}

Data either(Call& call, Value condition, const reader::ReadBranch& read) {
  const auto joined = reader::if_else(call.reading, condition, read);
  if (!std::holds_alternative<Data>(joined))
    call.reading.blame({condition},
                       Error("the branches differ in rank, so their condition must be known when compiling"));
  return std::get<Data>(joined);
}

Results run_branch(Call& call) {
  const Variables variables = passed_on(call);
  const std::vector<Operations>& blocks = call.operation.blocks;
  set_all(call.frame, variables, either(call, truth_in(call.builder, call.datum("condition")), [&](bool is_then) {
            Frame inner(call.reading, &call.frame);
            if (const std::size_t side = is_then ? 0 : 1; side < blocks.size()) {
              for (const Operation& operation : blocks[side]) inner.run(operation);
            }
            return values_of(inner, variables);
          }));
  return {};
}

// The converter gives one number to a variable that the loop is the first to set, whatever shape that will have.
void empty_placeholders(Call& call, const Variables& variables) {
  const std::set<std::size_t> looped = read_before_written(call.operation.blocks[0]);
  for (const std::size_t variable : variables) {
    const Value first = call.frame.get(variable).tensor;
    const std::optional<Ints>& declared = call.reading.program.variables[variable].shape;
    if (!first || !declared || looped.contains(variable) || first.rank() == std::ssize(*declared)) continue;
    const Shape empty = mapped(*declared, [](std::int64_t size) { return max(size, 0); });
    call.frame.set(variable, ops::zeros(call.builder, empty, first.dtype()));
  }
}

Results run_trips(Call& call) {
  const Value first = truth_in(call.builder, call.datum("condition"));
  if (call.operation.blocks.size() != 1) fail("it has no body");
  const std::size_t condition = call.operation.inputs.at("condition")[0];
  Variables variables = passed_on(call);
  std::erase(variables, condition);
  empty_placeholders(call, variables);
  const auto trip = [&](Value, const Data& states) {
    Frame inner(call.reading, &call.frame);
    set_all(inner, variables, states);
    inner.set(condition, call.builder.scalar(DType::boolean, 1));
    for (const Operation& operation : call.operation.blocks[0]) inner.run(operation);
    Data next = values_of(inner, variables);
    next.insert(next.begin(), truth_in(call.builder, inner.get(condition)));
    return next;
  };
  set_all(call.frame, variables,
          reader::run_while(call.reading, kWhile, call.operation.layer,
                            {{}, first, values_of(call.frame, variables), trip}));
  call.frame.set(condition, call.builder.scalar(DType::boolean, 0));
  return {};
}

// The older format runs each side of a condition as a block of its own, and then takes the result of the one that ran.
reader::Datum select_input(Call& call) {
  Data sides = call.data("x");
  if (sides.size() != 2) call.refuse("more than two sides");
  // One side's counter may be a scalar, and the other's a vector of one.
  if (std::ranges::all_of(sides,
                          [](const auto& side) { return side.tensor && element_count(side.tensor.shape()) == 1; }))
    sides[0].tensor = call.builder.reshape(sides[0].tensor, sides[1].tensor.shape());
  return either(call, truth_in(call.builder, call.datum("mask")),
                [&](bool is_then) { return Data{sides[is_then ? 1 : 0]}; })[0];
}

Value position_at(Call& call, std::string_view name) {
  return reader::as_position(call.builder, call.scalar(name, DType::i64));
}

Results assert_all(Call& call) {
  const Value condition = call.builder.cast(call.tensor("cond"), DType::boolean);
  call.builder.add_node(op::Assert{"assertion failed"}, {ops::reduce(call.builder, Fn::logical_and, condition,
                                                                     identity_permutation(condition.rank()), false)});
  return {};
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  table.add(kIf, "condition", run_branch);
  table.add(kWhile, "condition", run_trips);
  table.add(kCopy, "x", [](Call& call) {
    Results results;
    results.outputs = {call.data("x")};
    return results;
  });
  table.add("select_input", "mask x", select_input);
  table.add("assert", "cond data", assert_all);
  table.add("assign assign_out share_data", "x output", [](Call& call) { return call.datum("x"); });
  table.add("create_array", "", [](Call&) { return reader::Datum(reader::Sequence()); });
  table.add("array_write", "array x i", [](Call& call) {
    return reader::Datum(
        reader::put(call.builder, call.array("array"), call.tensor(), position_at(call, "i"), call.operation.layer));
  });
  table.add("array_read slice_array_dense", "array i", [](Call& call) {
    return reader::element_at(call.builder, call.array("array"), position_at(call, "i"), call.operation.layer);
  });
  table.add("array_length", "array",
            [](Call& call) { return call.builder.size(reader::length_of(call.array("array"))); });
  table.add("array_to_tensor", "x", [](Call& call) {
    return reader::concatenate(call.builder, call.array("x"), call.integer("axis", 0), call.flag("use_stack"),
                               call.operation.layer);
  });
}

}  // namespace ingot::paddle
