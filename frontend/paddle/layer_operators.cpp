// Products, norms, softmax and dropout.
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/registry.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

Value operand_of_product(Call& call, std::string_view name, std::string_view flag) {
  const Value x = call.tensor(name);
  return call.flag(flag) && x.rank() > 1 ? ops::swapaxes(call.builder, x, -2, -1) : x;
}

Value scaled_by(Call& call, Value x, std::string_view factor) {
  return call.real(factor, 1) == 1 ? x : ops::multiply(call.builder, x, call.real(factor));
}

Value matrix_product(Call& call) {
  return scaled_by(call,
                   ops::matmul(call.builder, operand_of_product(call, "x", "transpose_x"),
                               operand_of_product(call, "y", "transpose_y")),
                   "alpha");
}

// Each operand is flattened to a matrix, and the result gets their outer axes back.
Value product_of_flattened(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor("x"), y = call.tensor("y");
  const int left = ops::normalize_axis(call.integer("x_num_col_dims", 1), x.rank()),
            right = ops::normalize_axis(call.integer("y_num_col_dims", 1), y.rank());
  Shape shape(x.shape().begin(), x.shape().begin() + left);
  shape.insert(shape.end(), y.shape().begin() + right, y.shape().end());
  return builder.reshape(ops::matmul(builder, ops::as_matrix(builder, x, left), ops::as_matrix(builder, y, right)),
                         shape);
}

// Saving for inference puts every layer in that mode.
void require_inference(Call& call) {
  if (!call.flag("is_test") && !call.flag("use_global_stats"))
    call.refuse("its training mode", "call eval() on the layer before saving it");
}

Value normalize_channels(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.channels_first(call.tensor()), scale = call.optional_tensor("scale"),
              bias = call.optional_tensor("bias");
  const double epsilon = call.real("epsilon", 1e-5);
  if (call.op == "group_norm")
    return call.as_laid_out(ops::group_norm(builder, x, scale, bias, call.integer("groups"), epsilon));
  if (call.op == "instance_norm") return ops::instance_norm(builder, x, scale, bias, epsilon);
  require_inference(call);
  return call.as_laid_out(
      ops::batch_norm(builder, x, scale, bias, call.tensor("mean"), call.tensor("variance"), epsilon));
}

// The scale and the bias are stored flat.
Value normalize_rows(Call& call) {
  const Value x = call.tensor();
  const int axis = ops::normalize_axis(call.integer("begin_norm_axis", 1), x.rank());
  const auto shaped = [&](std::string_view name) {
    return call.has_input(name) ? call.builder.reshape(call.tensor(name), {x.shape().begin() + axis, x.shape().end()})
                                : Value();
  };
  return ops::layer_norm(call.builder, x, shaped("scale"), shaped("bias"), axis, call.real("epsilon", 1e-5)).result;
}

Value scale_channels(Call& call) {
  const Value x = ops::moveaxis(call.builder, call.channels_first(call.tensor()), 1, -1);
  const Value y = ops::add(call.builder, ops::multiply(call.builder, x, call.tensor("scale")), call.tensor("bias"));
  return call.as_laid_out(ops::moveaxis(call.builder, y, -1, 1));
}

}  // namespace

void add_layer_operators(OperatorTable& table) {
  table.add("matmul bmm mv", "x y", matrix_product);
  table.add("mul", "x y", product_of_flattened);
  table.add("linear_v2", "input weight bias", [](Call& call) {
    return ops::add(
        call.builder,
        ops::matmul(call.builder, call.tensor("input"), operand_of_product(call, "weight", "transpose_weight")),
        call.tensor("bias"));
  });
  table.add("addmm", "input x y", [](Call& call) {
    return ops::add(call.builder, matrix_product(call), scaled_by(call, call.tensor("input"), "beta"));
  });
  table.add("inverse", "x", [](Call& call) { return apply_operator(call.builder, "inv", {call.tensor()}); });
  table.add("dot", "x y", [](Call& call) {
    return ops::sum(call.builder, ops::multiply(call.builder, call.tensor("x"), call.tensor("y")), {-1}, false);
  });
  table.add("einsum", "x",
            [](Call& call) { return ops::einsum(call.builder, call.text("equation"), call.tensors("x")); });
  table.add("batch_norm sync_batch_norm", "x mean variance scale bias", normalize_channels);
  table.add("group_norm instance_norm", "x scale bias", normalize_channels);
  table.add("layer_norm", "x scale bias", normalize_rows);
  table.add("affine_channel", "x scale bias", scale_channels);
  table.add("softmax", "x",
            [](Call& call) { return ops::softmax(call.builder, call.tensor(), {call.integer("axis", -1)}); });
  table.add("log_softmax", "x",
            [](Call& call) { return ops::log_softmax(call.builder, call.tensor(), {call.integer("axis", -1)}); });
  table.add("dropout", "x seed_tensor p", [](Call& call) {
    require_inference(call);
    return call.text("mode") == "upscale_in_train"
               ? call.tensor()
               : ops::multiply(call.builder, call.tensor(), 1 - call.real("p", 0.5));
  });
}

}  // namespace ingot::paddle
