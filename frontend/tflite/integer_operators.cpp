// The operators on quantised data.
#include "frontend/tflite/call.h"

namespace ingot::tflite {

void add_integer_operators(OperatorTable& /*table*/) {}

}  // namespace ingot::tflite
