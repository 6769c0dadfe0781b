// ONNX's If, Loop and Scan.
#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/onnx/call.h"
#include "frontend/onnx/forms.h"
#include "frontend/onnx/loops.h"

namespace ingot::onnx {
namespace {

struct Branch {
  Block block;  // Its results are not yet set.
  Data results;
};

// A branch, or the type error that building it gave.
std::variant<Branch, Error> try_branch(Call& call, const GraphProto& graph) {
  try {
    Branch branch;
    branch.block = call.builder.region([&] {
      branch.results = call.import_subgraph(graph, {});
      return Values();
    });
    return branch;
  } catch (const NeedsInput&) {
    throw;
  } catch (const Refusal&) {
    throw;
  } catch (const UnboundedSize&) {
    throw;
  } catch (const Error& error) {
    return error;
  }
}

Data join_branches(Call& call, Value condition, Branch then_branch, Branch else_branch) {
  Builder& builder = call.builder;
  if (then_branch.results.size() != else_branch.results.size())
    fail("the branches give {} and {} values", then_branch.results.size(), else_branch.results.size());
  InnerSizes inner;
  inner.note(then_branch.block);
  inner.note(else_branch.block);
  std::vector<Form> forms;
  for (std::size_t i = 0; i < then_branch.results.size(); ++i)
    forms.push_back(join(form_of(then_branch.results[i]), form_of(else_branch.results[i]), inner));
  const auto finish = [&](Branch& branch) {
    return builder.region([&] {
      builder.close({});
      builder.open(std::move(branch.block));
      Values tensors;
      for (std::size_t i = 0; i < forms.size(); ++i) spread(builder, branch.results[i], forms[i], tensors);
      return tensors;
    });
  };
  Block then_block = finish(then_branch);
  Block else_block = finish(else_branch);
  for (std::size_t i = 0; i < then_block.results.size(); ++i) {
    const Type& first = then_block.results[i].type();
    const Type& second = else_block.results[i].type();
    if (first.rank() != second.rank()) {
      call.importer.blame({condition},
                          Error(fmt::format("If gives {} or {}, so its condition must be known when compiling",
                                            to_string(first), to_string(second))));
    }
  }
  const Values tensors = builder.if_else(condition, std::move(then_block), std::move(else_block));
  std::span<const Value> rest = tensors;
  return assemble(forms, rest);
}

Results if_else(Call& call) {
  Builder& builder = call.builder;
  const Value condition = builder.reshape(call.input(0), {});
  const GraphProto& then_graph = call.graph("then_branch");
  const GraphProto& else_graph = call.graph("else_branch");
  if (const auto known = evaluate_constant(condition))
    return call.import_subgraph(known->integer(0) != 0 ? then_graph : else_graph, {});

  auto then_branch = try_branch(call, then_graph);
  auto else_branch = try_branch(call, else_graph);
  const Error* then_error = std::get_if<Error>(&then_branch);
  const Error* else_error = std::get_if<Error>(&else_branch);
  if (then_error && else_error) throw Error(*then_error);
  if (const Error* error = then_error ? then_error : else_error) {
    const std::string message = fmt::format("the {} branch of If cannot run at these sizes: at '{}': {}",
                                            then_error ? "then" : "else", brief(error->location()), error->message());
    call.importer.warn(message, "a call that takes it will fail");
    builder.add_node(Op::assert_, {then_error ? builder.map("logical_not", {condition}) : condition},
                     {{"message", message}});
    return call.import_subgraph(then_error ? else_graph : then_graph, {});
  }

  return join_branches(call, condition, std::get<Branch>(std::move(then_branch)),
                       std::get<Branch>(std::move(else_branch)));
}

Results loop(Call& call) {
  Builder& builder = call.builder;
  const GraphProto& graph = call.graph("body");
  // Some exporters declare the trip's number and the condition as vectors of one element.
  const auto as_declared = [&](Value scalar, std::size_t index) {
    const bool is_vector =
        index < graph.inputs.size() && graph.inputs[index].shape && graph.inputs[index].shape->size() == 1;
    return is_vector ? builder.reshape(scalar, {1}) : scalar;
  };
  const auto body = [&](Value trip, const Data& states) {
    Data arguments = {as_declared(trip, 0), as_declared(builder.scalar(DType::boolean, 1), 1)};
    arguments.insert(arguments.end(), states.begin(), states.end());
    return call.import_subgraph(graph, arguments);
  };
  return run_loop(call, {call.scalar_input(0), call.scalar_input(1), call.data_from(2), body, call.captured_by(graph)});
}

Results scan(Call& call) {
  if (call.opset() < 9) call.refuse("the batch axis of opset 8", "export with a newer opset");
  Builder& builder = call.builder;
  const GraphProto& graph = call.graph("body");
  const Values inputs = call.inputs_from(0);
  const std::int64_t scanned_count = call.integer("num_scan_inputs");
  if (scanned_count < 1 || scanned_count > std::ssize(inputs))
    fail("cannot scan {} of {} inputs", scanned_count, inputs.size());
  const Data states(inputs.begin(), inputs.end() - scanned_count);
  Values scanned(inputs.end() - scanned_count, inputs.end());
  const auto per_tensor = [&](std::string_view attribute, std::size_t count) {
    const Ints list = call.integers(attribute);
    if (!list.empty() && list.size() != count) fail("{} needs {} entries, not {}", attribute, count, list.size());
    return list.empty() ? Ints(count, 0) : list;
  };

  const Ints input_axes = per_tensor("scan_input_axes", scanned.size());
  const Ints input_backwards = per_tensor("scan_input_directions", scanned.size());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = ops::moveaxis(builder, scanned[i], input_axes[i], 0);
    scanned[i] =
        ops::with_size(builder, scanned[i], 0, scanned[0].shape()[0], "the scanned inputs must have one length");
    if (input_backwards[i] != 0) scanned[i] = ops::flip(builder, scanned[i], {0});
  }
  const auto body = [&](Value trip, const Data& carried) {
    Values arguments;
    for (const Datum& state : carried) arguments.push_back(state.tensor);
    for (const Value sequence : scanned) arguments.push_back(ops::take(builder, sequence, trip, 0));
    Values next = call.import_graph(graph, arguments);
    next.insert(next.begin(), builder.scalar(DType::boolean, 1));
    return Data(next.begin(), next.end());
  };
  Data results = run_loop(call, {builder.size(scanned[0].shape()[0]), {}, states, body});

  const Ints output_axes = per_tensor("scan_output_axes", results.size() - states.size());
  const Ints output_backwards = per_tensor("scan_output_directions", output_axes.size());
  for (std::size_t i = 0; i < output_axes.size(); ++i) {
    Value& output = results[states.size() + i].tensor;
    output =
        ops::moveaxis(builder, output_backwards[i] != 0 ? ops::flip(builder, output, {0}) : output, 0, output_axes[i]);
  }
  return results;
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  table["If"] = if_else;
  table["Loop"] = loop;
  table["Scan"] = scan;
}

}  // namespace ingot::onnx
