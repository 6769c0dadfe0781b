// Fourier transforms and complex numbers.
#include <bit>

#include "compiler/ops/complex.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/signal.h"
#include "frontend/tflite/call.h"
#include "frontend/tflite/custom_options.h"
#include "frontend/tflite/fixed_fourier.h"

namespace ingot::tflite {
namespace {

Value real_fourier_2d(Call& call) {
  Builder& builder = call.builder;
  const Shape lengths = call.sizes(1);
  const Value x = call.values(0);
  if (lengths.size() != 2 || x.rank() < 2)
    fail("cannot transform {} at the lengths {}", to_string(x.type()), to_string(lengths));
  const Value rows = ops::fourier(builder, x, {.real = true, .length = lengths[1]});
  // A transform along one axis comes with a second one of length 1.
  const bool is_done = lengths[0] == 1 && x.shape()[x.rank() - 2] == 1;
  return ops::parts_of(builder, is_done ? rows : ops::fourier(builder, rows, {.length = lengths[0], .axis = -2}));
}

// TensorFlow Lite Micro's, whose spectra have their real and imaginary parts in turn along the last axis.
Value micro_fourier(Call& call) {
  Builder& builder = call.builder;
  const bool inverse = call.name() == "SignalIrfft";
  const std::int64_t length = CustomOptions(call.operation).integer("fft_length", 4, 1 << 20);
  const Value x = call.values(0);
  const Dim given = x.shape()[ops::normalize_axis(-1, x.rank())];
  builder.require_less_equal(given, inverse ? length + 2 : length, "the input is longer than the transform");
  const Value rows =
      inverse ? ops::reshape(builder, ops::with_size(builder, x, x.rank() - 1, length + 2, "the spectrum is too short"),
                             {-1, length / 2 + 1, 2})
              : ops::pad(builder, ops::reshape(builder, x, {-1, given}), {0, 0}, {0, length - given});
  const bool is_fixed = x.dtype() == DType::i16 || x.dtype() == DType::i32;
  if (length % 2 != 0 || (is_fixed && !std::has_single_bit(static_cast<std::uint64_t>(length))))
    call.refuse(fmt::format("{} and the length {}", name_of(x.dtype()), length), "use a power of two");
  const Value result = is_fixed ? (inverse ? fixed_inverse_fourier : fixed_fourier)(builder, rows)
                                : ops::fourier(builder, rows, {.inverse = inverse, .real = true, .length = length});
  Shape shape = x.shape();
  shape.back() = inverse ? length : length + 2;
  return builder.reshape(ops::parts_of(builder, result), shape);
}

Value complex_input(Call& call) {
  if (call.input_tensor(0).kind != Tensor::Kind::complex) fail("the input must be complex");
  return call.values(0);
}

}  // namespace

void add_signal_operators(OperatorTable& table) {
  table.add_custom("SignalRfft SignalIrfft", micro_fourier);
  table.add("RFFT2D", real_fourier_2d, Complex::whole);
  table.add("COMPLEX_ABS", [](Call& call) { return ops::modulus(call.builder, complex_input(call)); }, Complex::whole);
  table.add(
      "REAL IMAG",
      [](Call& call) {
        call.part = call.name() == "REAL" ? 0 : 1;
        return complex_input(call);
      },
      Complex::whole);
}

}  // namespace ingot::tflite
