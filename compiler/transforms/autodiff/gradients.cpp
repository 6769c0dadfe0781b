#include "compiler/transforms/autodiff/gradients.h"

#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"
#include "compiler/primitives/backward.h"
#include "compiler/transforms/autodiff/sweep.h"

namespace ingot {

Values cotangents_of(Builder& builder, const Values& outputs, const Values& cotangents, const Values& inputs) {
  const autodiff::Activity activity(builder, outputs, inputs);

  const autodiff::History history(builder);
  std::size_t end = 0;
  for (const Value output : outputs) end = std::max(end, history.end_of(output));
  std::multimap<std::string, std::size_t> open_reads;  // The inputs whose variable's last write has not been reached.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const Node* read = inputs[i].node_if(Op::read)) open_reads.emplace(read->variable(), i);
  }

  const Location location = builder.location();
  autodiff::Sweep sweep(builder, activity);
  for (std::size_t i = 0; i < outputs.size(); ++i) sweep.give(outputs[i], cotangents[i]);
  Values results(inputs.size());
  std::vector<bool> settled(inputs.size());
  for (; end > 0; --end) {
    const auto [node, home] = history.nodes[end - 1];
    for (const std::string& name : open_reads.empty() ? Names() : written_variables(*node)) {
      Value cotangent;
      for (auto [read, last] = open_reads.equal_range(name); read != last; ++read) {
        if (settled[read->second] || history.end_of(inputs[read->second]) < end) continue;
        if (!cotangent) cotangent = sweep.take(activity.variable(name));
        results[read->second] = cotangent;
        settled[read->second] = true;
      }
    }
    sweep.visit(*node, *home);
  }
  builder.set_location(location);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!settled[i]) results[i] = sweep.sum(activity.source_key(inputs[i]));
  }
  return results;
}

Values vector_jacobian(Builder& builder, const Values& outputs, const Values& cotangents, const Values& inputs) {
  Values results = cotangents_of(builder, outputs, cotangents, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!results[i]) results[i] = backward::filled(builder, inputs[i].type(), 0);
  }
  return results;
}

Values gradients_of(Builder& builder, Value cotangent, Values inputs,
                    const std::function<Value(const Values&)>& forward) {
  // Copies are independent, even if one input was made from another.
  for (Value& x : inputs) x = builder.add(op::Reshape{x.shape()}, {x});
  const Value result = forward(inputs);
  cotangent = ops::with_shape(builder, builder.cast(cotangent, result.dtype()), result.shape(),
                              "the gradient must have the result's shape");
  return vector_jacobian(builder, {result}, {cotangent}, inputs);
}

Value unit_cotangent(Builder& builder, Value y, std::string_view what) {
  if (element_count(y.shape()) != 1 || !is_float(y.dtype())) {
    throw Error(fmt::format("{} needs a float scalar, not {}", what, to_string(y.type())),
                "reduce it first, as with sum or mean");
  }
  return backward::filled(builder, y.type(), 1);
}

namespace table {

void add_gradient_operators(Table& table) {
  const Parameter values = input_list("with_respect_to", Literal::own);
  table
      .add_many("grad", "The derivatives of the scalar y by each of the values or variables after it",
                {input("y"), values},
                [](Builder& builder, Inputs in, Settings) {
                  return vector_jacobian(builder, {in[0]}, {unit_cotangent(builder, in[0], "grad")},
                                         {in.begin() + 1, in.end()});
                })
      .results = Operator::kAnyNumber;
  table
      .add_many("vjp", "The vector-Jacobian product: grad of sum(y * cotangent), with the cotangent held constant",
                {input("y"), input("cotangent"), values},
                [](Builder& builder, Inputs in, Settings) {
                  if (in[1].dtype() != in[0].dtype())
                    fail("the cotangent is {}, but y is {}", to_string(in[1].type()), to_string(in[0].type()));
                  return vector_jacobian(builder, {in[0]}, {ops::broadcast_to(builder, in[1], in[0].shape())},
                                         {in.begin() + 2, in.end()});
                })
      .results = Operator::kAnyNumber;
}

}  // namespace table
}  // namespace ingot
