// Random first values for weights, scaled by how many inputs and outputs each element has.
#include <cmath>
#include <numbers>

#include "compiler/ops/random.h"
#include "compiler/ops/table.h"

namespace ingot::table {
namespace {

struct Fans {
  double in;
  double out;
};

// A matrix is [inputs, outputs], as in x @ w. With more axes, it is conv's [outputs, inputs, window...].
Fans fans_of(const Shape& shape, Settings at) {
  if (!is_static(shape)) fail("weights need a fixed size, not {}", to_string(shape));
  const auto size = [&](std::size_t axis) {
    return axis < shape.size() ? static_cast<double>(shape[axis].value()) : 1;
  };
  double window = 1;
  for (std::size_t axis = 2; axis < shape.size(); ++axis) window *= size(axis);
  const Fans fans = shape.size() > 2    ? Fans{size(1) * window, size(0) * window}
                    : shape.size() == 2 ? Fans{size(0), size(1)}
                                        : Fans{size(0), size(0)};
  const auto fan = [&](const char* name, double fallback) {
    if (!at.has(name)) return std::max(fallback, 1.0);
    if (at.integer(name) < 1) fail("{} must be at least 1, not {}", name, at.integer(name));
    return static_cast<double>(at.integer(name));
  };
  return {fan("fan_in", fans.in), fan("fan_out", fans.out)};
}

double glorot_variance(const Fans& fans) { return 2 / (fans.in + fans.out); }
double he_variance(const Fans& fans) { return 2 / fans.in; }

template <auto variance, bool is_normal>
Value initialize(Builder& builder, Inputs, Settings at) {
  if (!at.has("size")) {
    throw Error("an initialiser needs a size",
                "give one, as in size=[784, 128], or make it the whole value of a declaration that has a type");
  }
  const Shape shape = at.dims("size");
  const DType dtype = at.has("dtype") ? at.dtype("dtype") : DType::f32;
  if (!is_float(dtype)) fail("an initialiser gives floats, not {}", name_of(dtype));
  const double gain = at.real("gain");
  if (!std::isfinite(gain) || gain < 0) fail("the gain must be finite and not negative, but is {}", gain);
  const double deviation = gain * std::sqrt(variance(fans_of(shape, at)));
  const ops::Seed seed = at.has("seed") ? ops::Seed(at.integer("seed")) : std::nullopt;
  const double spread = is_normal ? deviation : std::numbers::sqrt3 * deviation;
  const Value first = builder.scalar(dtype, is_normal ? 0 : -spread), second = builder.scalar(dtype, spread);
  return (is_normal ? ops::normal : ops::uniform)(builder, first, second, shape, seed);
}

}  // namespace

void add_initializer_operators(Table& table) {
  const std::vector<Parameter> parameters = {defaulted("size", Kind::sizes),     defaulted("dtype", Kind::dtype),
                                             defaulted("seed", Kind::integer),   defaulted("gain", Kind::real, 1.0),
                                             defaulted("fan_in", Kind::integer), defaulted("fan_out", Kind::integer)};
  table.add("glorot_uniform",
            "Uniform weights of deviation gain * sqrt(2 / (fan_in + fan_out)), for [inputs, outputs] or for conv's "
            "[outputs, inputs, window...]",
            parameters, initialize<glorot_variance, false>);
  table.add("glorot_normal", "Normal weights of the same deviation as glorot_uniform", parameters,
            initialize<glorot_variance, true>);
  table.add("he_uniform",
            "Uniform weights of deviation gain * sqrt(2 / fan_in), for [inputs, outputs] or for conv's "
            "[outputs, inputs, window...]",
            parameters, initialize<he_variance, false>);
  table.add("he_normal", "Normal weights of the same deviation as he_uniform", parameters,
            initialize<he_variance, true>);
  table.add("xavier_uniform", "Another name for glorot_uniform", parameters, initialize<glorot_variance, false>);
  table.add("xavier_normal", "Another name for glorot_normal", parameters, initialize<glorot_variance, true>);
  table.add("kaiming_uniform", "Another name for he_uniform", parameters, initialize<he_variance, false>);
  table.add("kaiming_normal", "Another name for he_normal", parameters, initialize<he_variance, true>);
}

}  // namespace ingot::table
