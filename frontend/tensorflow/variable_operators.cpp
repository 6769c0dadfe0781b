// Variables, their checkpoint, and the optimisers that update them. Each comes in two forms: on a resource's handle,
// and in TensorFlow 1 on a reference, which it returns.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "frontend/tensorflow/indexing.h"

namespace ingot::tensorflow {
namespace {

using ops::add, ops::divide, ops::multiply, ops::subtract;

Items restore_tensors(Call& call) {
  Contents& contents = call.reading.contents;
  if (!call.reading.initializes) call.refuse("a checkpoint that is read during a call");
  if (!contents.checkpoint) contents.checkpoint.emplace(contents.model.variables, call.reading.options);
  const Array keys = call.constant(1);
  if (keys.dtype() != DType::string) fail("the names of tensors must be strings");
  Items items(keys.size());
  for (std::int64_t i = 0; i < keys.size(); ++i) {
    const std::string key(keys.text(i));
    const std::optional<Array> array = contents.checkpoint->tensor(key);
    if (!array) continue;
    items[i] = call.builder.constant(*array);
    call.reading.restored[items[i].tensor] = key;
  }
  return items;
}

// A function of the call that gives the first input's new value.
void add_update(OperatorTable& table, std::string_view names, int variables, const std::function<Value(Call&)>& next) {
  table.add_effect(names, variables, [next](Call& call) {
    call.write(0, next(call));
    return call.item(0);
  });
}

Value root_of(Builder& builder, Value x) { return ops::elementwise(builder, Fn::sqrt, {x}); }

// Moves an average that keeps the share `kept` of itself.
Value move_average(Call& call, int variable, Value towards, Value kept) {
  Builder& builder = call.builder;
  const Value old = call.read(variable);
  const Value next = add(builder, old, multiply(builder, subtract(builder, towards, old), subtract(builder, 1, kept)));
  call.write(variable, next);
  return next;
}

Value step_with_momentum(Call& call) {
  Builder& builder = call.builder;
  const Value rate = call.tensor(2), momentum = call.tensor(4);
  // Keras's velocity has the rate in it, and points the way that the variable moves.
  const bool is_keras = call.node.op.ends_with("KerasMomentum");
  const Value push = is_keras ? multiply(builder, call.tensor(3), builder.map(Fn::negative, {rate})) : call.tensor(3);
  const Value velocity = add(builder, multiply(builder, call.read(1), momentum), push);
  call.write(1, velocity);
  const Value step = call.flag("use_nesterov") ? add(builder, multiply(builder, velocity, momentum), push) : velocity;
  return is_keras ? add(builder, call.read(0), step) : subtract(builder, call.read(0), multiply(builder, step, rate));
}

Value step_with_adam(Call& call) {
  Builder& builder = call.builder;
  const Value beta = call.tensor(6), gradient = call.tensor(9);
  const Value rate =
      divide(builder, multiply(builder, call.tensor(5), root_of(builder, subtract(builder, 1, call.tensor(4)))),
             subtract(builder, 1, call.tensor(3)));
  Value first = move_average(call, 1, gradient, beta);
  const Value second = move_average(call, 2, multiply(builder, gradient, gradient), call.tensor(7));
  if (call.flag("use_nesterov"))
    first = add(builder, multiply(builder, gradient, subtract(builder, 1, beta)), multiply(builder, first, beta));
  return subtract(
      builder, call.read(0),
      divide(builder, multiply(builder, first, rate), add(builder, root_of(builder, second), call.tensor(8))));
}

Value step_with_rmsprop(Call& call) {
  Builder& builder = call.builder;
  const Value gradient = call.tensor(7),
              squares = move_average(call, 1, multiply(builder, gradient, gradient), call.tensor(4));
  const Value push = divide(builder, multiply(builder, gradient, call.tensor(3)),
                            root_of(builder, add(builder, squares, call.tensor(6))));
  const Value velocity = add(builder, multiply(builder, call.read(2), call.tensor(5)), push);
  call.write(2, velocity);
  return subtract(builder, call.read(0), velocity);
}

Value step_with_adagrad(Call& call) {
  Builder& builder = call.builder;
  const Value gradient = call.tensor(call.count() - 1);
  if (call.flag("update_slots", true)) call.write(1, add(builder, call.read(1), multiply(builder, gradient, gradient)));
  const Value root = root_of(builder, call.read(1));
  return subtract(builder, call.read(0),
                  divide(builder, multiply(builder, gradient, call.tensor(2)),
                         call.count() > 4 ? add(builder, root, call.tensor(3)) : root));
}

}  // namespace

void add_variable_operators(OperatorTable& table) {
  table.add("VarHandleOp", [](Call& call) { return Item(Item::Kind::handle, variable_named_by(call.node)); });
  table.add("VariableV2", [](Call& call) { return Item(Item::Kind::reference, variable_named_by(call.node)); });
  table.add("RestoreV2", restore_tensors);
  table.add("ReadVariableOp", [](Call& call) { return call.read(0); });
  table.add("DisableCopyOnRead", [](Call&) { return Results(); });
  table.add("VarIsInitializedOp IsVariableInitialized", [](Call& call) {
    return call.builder.scalar(DType::boolean, call.reading.contents.variables.contains(call.item(0).text) ? 1 : 0);
  });
  table.add("VariableShape", [](Call& call) {
    return sizes_as(call.builder, call.read(0).shape(), call.dtype("out_type", DType::i32));
  });
  table.add("ResourceGather", [](Call& call) {
    const std::int64_t shared = call.integer("batch_dims", 0);
    return ops::take_batched(call.builder, call.read(0), call.tensor(1),
                             shared < 0 ? shared + call.tensor(1).rank() : shared, shared);
  });
  table.add("ResourceGatherNd", [](Call& call) {
    return ops::gather(call.builder, call.read(0), ops::coordinates_in(call.builder, call.tensor(1)), 0);
  });
  add_update(table, "AssignVariableOp Assign", 1, [](Call& call) { return call.tensor(1); });
  add_update(table, "AssignAddVariableOp AssignAdd", 1,
             [](Call& call) { return add(call.builder, call.read(0), call.tensor(1)); });
  add_update(table, "AssignSubVariableOp AssignSub", 1,
             [](Call& call) { return subtract(call.builder, call.read(0), call.tensor(1)); });
  add_update(table, "ResourceStridedSliceAssign", 1, [](Call& call) {
    return ops::assign_subscript(call.builder, call.read(0), slice_indices(call), call.tensor(4));
  });
  add_update(table,
             "ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterMul ResourceScatterMax "
             "ResourceScatterMin ScatterUpdate ScatterAdd ScatterSub",
             1, [](Call& call) { return scatter_as_named(call, call.read(0), {call.tensor(1)}, call.tensor(2)); });
  add_update(table, "ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub", 1, [](Call& call) {
    return scatter_as_named(call, call.read(0), ops::coordinates_in(call.builder, call.tensor(1)), call.tensor(2));
  });
  add_update(table, "ResourceApplyGradientDescent ApplyGradientDescent", 1, [](Call& call) {
    return subtract(call.builder, call.read(0), multiply(call.builder, call.tensor(2), call.tensor(1)));
  });
  add_update(table, "ResourceApplyMomentum ResourceApplyKerasMomentum ApplyMomentum", 2, step_with_momentum);
  add_update(table, "ResourceApplyAdam ApplyAdam", 3, step_with_adam);
  add_update(table, "ResourceApplyRMSProp ApplyRMSProp", 3, step_with_rmsprop);
  add_update(table, "ResourceApplyAdagrad ResourceApplyAdagradV2 ApplyAdagrad", 2, step_with_adagrad);
}

}  // namespace ingot::tensorflow
