// The operators on quantised data, and what they share. Each rounds as TensorFlow Lite Micro's kernel does. For an
// operator or a type which that lacks, such as uint8, it rounds as LiteRT's reference kernel does.
//
// Scales are floats in the file. Like the kernels, the code here combines them in double before it rounds them.
#pragma once

#include <limits>

#include "frontend/tflite/integer_math.h"
#include "frontend/tflite/layers.h"

namespace ingot::tflite {

// Each is defined in the file of its name.
void add_integer_activations(OperatorTable& table);
void add_integer_arithmetic(OperatorTable& table);
void add_integer_conversions(OperatorTable& table);
void add_integer_layers(OperatorTable& table);
void add_integer_recurrent(OperatorTable& table);
void add_integer_reductions(OperatorTable& table);
void add_integer_resize(OperatorTable& table);
void add_integer_rows(OperatorTable& table);

// Sets of element types.
inline const std::vector<DType> kByteCodes = {DType::i8, DType::u8}, kSignedCodes = {DType::i8, DType::i16},
                                kAllCodes = {DType::i8, DType::u8, DType::i16};

// Refuses a tensor unless it is of one of these types, with one scale and one zero point that make sense.
const Tensor& coded(const Call& call, const Tensor& tensor, const std::vector<DType>& types);
const Tensor& coded(const Call& call, Tensor&& tensor, const std::vector<DType>& types) = delete;
// The same for the first `count` inputs and the output, which must all have one type. It returns that.
DType require_codes(const Call& call, const std::vector<DType>& types, int count = 1);

// That of a tensor which has been checked, widened so that arithmetic on it is in double.
inline double scale_of(const Tensor& tensor) { return tensor.scale(); }
// Some kernels take the output's quantisation for granted. The zero point is that of the stored form.
void require_output_units(const Call& call, double scale, std::int64_t stored_zero_point);

// Others work on codes alone. Their bits are kept, with a warning if the two tensors' codes mean different things.
void warn_unless_alike(Call& call, const Tensor& first, const Tensor& second);

// The stored integers that stand for real numbers from `low` to `high`.
ops::FixedRange range_of(const Tensor& tensor, float low = -std::numeric_limits<float>::infinity(),
                         float high = std::numeric_limits<float>::infinity());
ops::FixedRange activated_range(const Call& call);  // That of the output, after its fused activation.

// Stored integers less their zero point, as i32.
Formula steps_of(const Formula& stored, const Tensor& tensor);
Formula input_steps(Call& call, int input = 0);
// Those of the first two inputs, with axes that let a map take both.
std::pair<Formula, Formula> paired_steps(Call& call);

// The way back: steps plus the zero point, limited to the range. The second rescales them first.
Value to_codes(const Formula& steps, const ops::FixedRange& range);
Value to_codes(const Formula& steps, const ops::FixedScales& scales, const ops::FixedRange& range);
Value to_codes(const Formula& steps, double scale, const ops::FixedRange& range);
// Stored integers, of any type that holds them, limited to the range. They are known to fit its type.
Value kept_within(const Formula& stored, const ops::FixedRange& range);

// The sums of (a - its zero point) * (b - its zero point), plus a bias that may be null. `a` is in its stored form, and
// `b` holds true values. They are a convolution if `conv` is given, and otherwise a product of matrices.
struct CodedProduct {
  Value a;
  const Tensor& a_tensor;
  Value b;
  const Tensor& b_tensor;
  Value bias;
  std::optional<op::Conv> conv = {};
};
Formula sums_of(Builder& builder, const CodedProduct& product, DType dtype);  // As i32 or i64.

}  // namespace ingot::tflite
