// Loops, branches, calls, variables and lookup tables.
#include "compiler/ops/categories.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer_products.h"
#include "frontend/common/branches.h"
#include "frontend/common/loops.h"
#include "frontend/tflite/call.h"

namespace ingot::tflite {
namespace {

using reader::Data;

std::vector<Held> arguments_from(Call& call, int first) {
  std::vector<Held> arguments;
  for (int input = first; input < call.input_count(); ++input)
    arguments.push_back(call.frame.held(call.index_of(input)));
  return arguments;
}

std::vector<Held> run_subgraph(Call& call, std::int64_t index, const std::vector<Held>& arguments) {
  return Frame(call.frame.reading, index).run(arguments);
}

Value stored_form(Call& call, const Held& held) {
  if (!held.resource.empty()) call.refuse("a choice among variables");
  return held.stored ? held.stored : ops::flip_sign(call.builder, held.values);
}

Value only_truth(Builder& builder, Value x) { return builder.cast(builder.reshape(x, {}), DType::boolean); }

Results define_results(Call& call, const std::vector<Held>& results) {
  if (std::ssize(results) != call.output_count())
    fail("it has {}, but its subgraph gives {}", count_of(call.output_count(), "output"), results.size());
  for (int i = 0; i < call.output_count(); ++i) call.frame.define(call.operation.outputs[i], results[i]);
  return {};
}

Data run_branch(Call& call, std::int64_t index, const std::vector<Held>& arguments) {
  return mapped(run_subgraph(call, index, arguments),
                [&](const Held& result) { return reader::Datum(stored_form(call, result)); });
}

Data choose_branch(Call& call, Value condition, const reader::ReadBranch& read) {
  const auto results = reader::if_else(call.frame.reading, condition, read);
  if (!std::holds_alternative<Data>(results)) call.refuse("branches whose results differ in rank");
  return std::get<Data>(results);
}

Results define_results(Call& call, const Data& results) {
  return define_results(call, mapped(results, [](const reader::Datum& result) { return Held{result.tensor}; }));
}

Results if_else(Call& call) {
  const Value condition = only_truth(call.builder, call.values(0));
  const std::vector<Held> arguments = arguments_from(call, 1);
  const Ints branches = subgraphs_run_by(call.operation);
  return define_results(call, choose_branch(call, condition, [&](bool is_then) {
                          return run_branch(call, branches[is_then ? 0 : 1], arguments);
                        }));
}

// A number that is out of range takes the last branch.
Results switch_among(Call& call) {
  constexpr std::size_t kMostBranches = 32;
  const Value number = call.builder.reshape(call.values(0), {});
  const std::vector<Held> arguments = arguments_from(call, 1);
  const Ints branches = subgraphs_run_by(call.operation);
  if (branches.empty() || branches.size() > kMostBranches) call.refuse(fmt::format("{} branches", branches.size()));
  const std::function<Data(std::size_t)> from = [&](std::size_t first) {
    if (first + 1 == branches.size()) return run_branch(call, branches[first], arguments);
    const reader::Nested nested(call.frame.reading.depth);
    return choose_branch(call, ops::equal(call.builder, number, static_cast<double>(first)), [&](bool is_then) {
      return is_then ? run_branch(call, branches[first], arguments) : from(first + 1);
    });
  };
  return define_results(call, from(0));
}

Results while_loop(Call& call) {
  const Ints subgraphs = subgraphs_run_by(call.operation);
  const Subgraph& body = call.frame.reading.model.subgraph(subgraphs[1]);
  const std::vector<Held> initial = arguments_from(call, 0);
  if (body.inputs.size() != initial.size() || body.outputs.size() != initial.size())
    fail("its body must take and give {}", count_of(std::ssize(initial), "value"));
  // Converters pass weights and handles through a loop. Left outside it, they stay constants.
  std::vector<std::size_t> changing;
  for (std::size_t i = 0; i < initial.size(); ++i) {
    if (body.inputs[i] != body.outputs[i] && initial[i].resource.empty()) changing.push_back(i);
  }
  const auto states_of = [&](const std::vector<Held>& all) {
    return mapped(changing, [&](std::size_t i) { return reader::Datum(stored_form(call, all[i])); });
  };
  const auto with_states = [&](const Data& states) {
    std::vector<Held> all = initial;
    for (std::size_t i = 0; i < changing.size(); ++i) all[changing[i]] = {states[i].tensor};
    return all;
  };
  const auto goes_on = [&](const std::vector<Held>& all) {
    const std::vector<Held> results = run_subgraph(call, subgraphs[0], all);
    if (results.size() != 1) fail("its condition must be one value");
    return only_truth(call.builder, stored_form(call, results[0]));
  };
  const auto trip = [&](Value, const Data& states) {
    const std::vector<Held> next = run_subgraph(call, subgraphs[1], with_states(states));
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (next[i].resource != initial[i].resource) call.refuse("a choice among variables");
    }
    Data results = states_of(next);
    results.insert(results.begin(), goes_on(next));
    return results;
  };
  const reader::Loop loop{{}, goes_on(initial), states_of(initial), trip};
  return define_results(call, with_states(reader::run_loop(call.frame.reading, call.name(), call.layer_name(), loop)));
}

std::string variable_at(Call& call) {
  const std::string& name = call.frame.held(call.index_of(0)).resource;
  if (name.empty()) fail("'{}' is not a handle to a variable", call.input_tensor(0).name);
  return name;
}

const std::pair<Array, Array>& table_at(Call& call) {
  const auto& tables = call.frame.reading.stored.tables;
  const auto found = tables.find(variable_at(call));
  if (found == tables.end()) call.refuse("a table that is not filled when the model starts");
  return found->second;
}

// Only the first import into a table counts.
Results fill_table(Call& call) {
  if (!call.frame.reading.initializes) call.refuse("a table that a call fills");
  call.frame.reading.stored.tables.try_emplace(variable_at(call), call.constant(1), call.constant(2));
  return {};
}

Results find_in_table(Call& call) {
  const auto& [keys, values] = table_at(call);
  return ops::look_up(call.builder, call.values(1), keys, call.builder.constant(values),
                      call.builder.reshape(call.values(2), {}));
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  const auto add = [&](std::string_view names, const Build& build) {
    table.add_for_any_type(names, build, Complex::whole);
  };
  add("IF", if_else);
  add("STABLEHLO_CASE", switch_among);
  add("WHILE", while_loop);
  add("STABLEHLO_COMPOSITE", [](Call& call) {
    return define_results(call, run_subgraph(call, subgraphs_run_by(call.operation)[0], arguments_from(call, 0)));
  });
  add("CALL_ONCE", [](Call&) { return Results(); });  // Its subgraph has run before any graph is read.
  add("VAR_HANDLE", [](Call& call) {
    return define_results(call, std::vector{Held{.resource = call.frame.reading.stored.variable_of(call.operation)}});
  });
  add("HASHTABLE", [](Call& call) {
    return define_results(call, std::vector{Held{.resource = fmt::format("table {}", call.options.integer(0))}});
  });
  add("HASHTABLE_IMPORT", fill_table);
  add("HASHTABLE_FIND", find_in_table);
  add("HASHTABLE_SIZE", [](Call& call) { return call.builder.sizes({table_at(call).first.size()}, {1}); });
  add("READ_VARIABLE", [](Call& call) { return call.frame.read_variable(variable_at(call)); });
  add("ASSIGN_VARIABLE", [](Call& call) {
    call.frame.write_variable(variable_at(call), call.stored(1));
    return Results();
  });
}

}  // namespace ingot::tflite
