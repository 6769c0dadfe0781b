#include "codegen/cpu/epilogue.h"

#include <numeric>

namespace ingot::codegen {

Statement write_epilogue(Emitter& emitter, Elements& elements, Scope* scope, const Matrices& product, Value root) {
  constexpr std::int64_t kPanel = 16;
  const DType sums = computed_dtype(product.node->output().dtype());
  Kernel& kernel = emitter.kernel();
  const Dim batch = kernel.new_position(product.batches, "batch"), row = kernel.new_position(product.rows, "row");
  const Dim first = kernel.new_position(product.columns, "first"),
            last = kernel.new_position(product.columns + 1, "last");
  Scope* callback = emitter.open_callback(scope, {batch, row, first, last}, sums, "sums", "");
  emitter.floor = callback;  // It is not called for an empty product.
  const Loop column = emitter.open_loop(callback, first, last, product.columns);
  if (For* loop = column.scope->owner.as<For>(); loop != nullptr && product.columns.is_constant())
    loop->multiple = static_cast<int>(std::gcd(product.columns.value(), kPanel));
  elements.supply(product.node->output(), emitter.load("sums", sums, column.position - first));
  // Fusion leaves only maps and reshapes after a contraction, so the root has its elements in the same order.
  const Dim position = product.result_position(or_zero(batch), or_zero(row), column.position);
  emitter.store(column.scope, emitter.output(), root.dtype(), position,
                elements.at(root, unflatten(position, root.shape())));
  emitter.close(column.scope, callback);
  emitter.floor = emitter.root();
  return std::move(callback->owner);
}

}  // namespace ingot::codegen
