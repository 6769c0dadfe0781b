// Operators that rearrange elements, of any type.
#include "compiler/ops/movement.h"
#include "frontend/tflite/call.h"

namespace ingot::tflite {
namespace {

Value reshape(Call& call) {
  const bool is_input = call.has(1) && call.values(1).rank() == 1;
  return ops::reshape(call.builder, call.stored(0), is_input ? call.sizes(1) : to_shape(call.options.integers(0)));
}

}  // namespace

void add_movement_operators(OperatorTable& table) { table.add_for_any_type("RESHAPE", reshape); }

}  // namespace ingot::tflite
