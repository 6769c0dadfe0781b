// Functions of quantised data as tables, which are worked out when compiling.
#pragma once

#include "frontend/tflite/integer_math.h"
#include "frontend/tflite/model.h"

namespace ingot::tflite {

using IntegerFunction = std::function<Formula(const Formula&)>;
using RealFunction = std::function<float(float)>;

// The function's value for each u8 in turn.
Array tabulated(const IntegerFunction& function);
Formula entry_of(const Array& table, const Formula& position);

// What the integers of a table's argument or result stand for.
struct TableUnits {
  float scale;
  std::int64_t zero_point;
};

// Looks up an i32 that fits 16 bits in a table of 512 straight pieces. As in TensorFlow Lite, the result's zero point
// only affects how its scale is rounded. The result is an i32.
Formula interpolated(const Formula& x, TableUnits from, TableUnits to, const RealFunction& function);

// The function of quantised data, in its stored form: exactly rounded for bytes, and interpolated for i16.
Value through_table(const Formula& stored, const Tensor& from, const Tensor& to, const RealFunction& function);

// These take an i32 in units of 1 / (3 * 4096), and give one in units of 2^-15.
Formula interpolated_logistic(const Formula& x);
Formula interpolated_tanh(const Formula& x);

}  // namespace ingot::tflite
