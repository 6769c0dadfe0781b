// Fourier transforms and complex numbers.
#include "compiler/ops/complex.h"
#include "compiler/ops/signal.h"
#include "frontend/tflite/call.h"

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

Value complex_input(Call& call) {
  if (call.input_tensor(0).kind != Tensor::Kind::complex) fail("the input must be complex");
  return call.values(0);
}

}  // namespace

void add_signal_operators(OperatorTable& table) {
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
