// Complex numbers and Fourier transforms.
#include "compiler/ops/complex.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/signal.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

Value imaginary_at(Call& call) {
  if (!call.item(0).imaginary) fail("{} is not complex", to_string(call.tensor(0).type()));
  return call.item(0).imaginary;
}

// Over the last one or two axes. A real transform is real along the last.
Item fourier_transform(Call& call) {
  Builder& builder = call.builder;
  const std::string& name = call.node.op;
  const bool is_inverse = name.starts_with('I'), is_real = name.find('R') != std::string::npos;
  const std::size_t axes = name.ends_with("2D") ? 2 : 1;
  const Shape lengths = is_real ? call.sizes(1) : Shape();
  if (is_real && lengths.size() != axes) fail("it needs a length for each axis");
  Value x = is_real && !is_inverse ? call.tensor(0) : as_pairs(builder, {call.tensor(0), imaginary_at(call)});
  for (std::size_t step = 0; step < axes; ++step) {
    const std::size_t from_end = is_inverse ? axes - step : step + 1;
    const std::optional<Dim> length = is_real ? std::optional(lengths[axes - from_end]) : std::nullopt;
    x = ops::fourier(builder, x, {is_inverse, is_real && from_end == 1, length, -static_cast<std::int64_t>(from_end)});
  }
  return is_real && is_inverse ? x : from_pairs(builder, ops::parts_of(builder, x));
}

}  // namespace

void add_signal_operators(OperatorTable& table) {
  table.add("Complex", [](Call& call) {
    const Values parts = ops::broadcast_arrays(call.builder, call.tensors(0, 2));
    return Item(parts[0], parts[1]);
  });
  table.add("Real", [](Call& call) { return call.tensor(0); }, kComplex);
  table.add("Imag", imaginary_at, kComplex);
  table.add(
      "Conj", [](Call& call) { return Item(call.tensor(0), call.builder.map(Fn::negative, {imaginary_at(call)})); },
      kComplex);
  table.add(
      "Angle", [](Call& call) { return call.builder.map(Fn::arctan2, {imaginary_at(call), call.tensor(0)}); },
      kComplex);
  table.add(
      "ComplexAbs",
      [](Call& call) {
        return ops::modulus(call.builder, as_pairs(call.builder, {call.tensor(0), imaginary_at(call)}));
      },
      kComplex);
  table.add("FFT IFFT RFFT IRFFT FFT2D IFFT2D RFFT2D IRFFT2D", fourier_transform, kComplex);
}

}  // namespace ingot::tensorflow
