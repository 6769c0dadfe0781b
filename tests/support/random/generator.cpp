#include "tests/support/random/generator.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/elementwise.h"

namespace ingot::testing {
namespace {

constexpr int kCalls = 3;
constexpr std::int64_t kMostN = 21;
constexpr std::int64_t kMostM = 9;
constexpr Bounds kRandomBounds = {2, 0, 3};

// The graph gives "m" no upper bound, though no call goes past kMostM.
Dim unbounded_size() { return Dim::symbol("m", 1); }

bool is_input_size(const Atom& symbol) { return symbol.name == "n" || symbol.name == "m" || symbol.name == "k"; }

}  // namespace

double unit_roundoff(DType dtype) {
  return std::ldexp(1, dtype == DType::f64 ? -53 : dtype == DType::f32 ? -24 : dtype == DType::f16 ? -11 : -8);
}

Bounds rounded(Bounds bounds, DType dtype, double roundings) {
  if (!is_float(dtype)) return {};
  const double unit = unit_roundoff(dtype);
  if (bounds.error == 0 && bounds.grain <= 12 && std::ldexp(bounds.magnitude, bounds.grain) * unit <= 1) return bounds;
  // Below 2^-14, f16 has a fixed spacing.
  bounds.error += roundings * unit * std::max(bounds.magnitude, 0x1p-14);
  return bounds;
}

Bounds either(const Bounds& a, const Bounds& b) {
  return {std::max(a.magnitude, b.magnitude), std::max(a.error, b.error), std::max(a.grain, b.grain)};
}

Bounds product(const Bounds& a, const Bounds& b) {
  return {a.magnitude * b.magnitude, a.error * (b.magnitude + b.error) + b.error * a.magnitude, a.grain + b.grain};
}

Bounds sum_of(const Bounds& term, double count, DType dtype) {
  count = std::max(count, 1.0);
  // The roundings of a long sum do not all go one way.
  return rounded({term.magnitude * count, term.error * count, term.grain}, dtype, 1 + std::sqrt(count));
}

Generator::Generator(std::uint64_t seed, Module& module)
    : builder(fmt::format("g{}", seed)),
      seed_(seed),
      module_(module),
      random_(seed),
      large_(one_in(7)),
      open_sizes_(one_in(3)) {}

// The standard distributions differ between libraries, and a seed should not.
std::int64_t Generator::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

DType Generator::any_dtype() {
  return one_in(3) ? static_cast<DType>(between(0, static_cast<int>(DType::boolean))) : DType::f32;
}

std::int64_t Generator::fixed_size() {
  if (one_in(60)) return 0;
  if (large_ && one_in(2)) return choose({48, 65, 100, 129, 200, 259});
  return choose({1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 19, 32, 33, 67});
}

Dim Generator::open_size() const { return Dim::symbol("n", 0, kMostN); }
Dim Generator::one_or_open() const { return Dim::symbol("k", 0, kMostN); }

Dim Generator::any_size() {
  if (open_sizes_ && one_in(3)) return one_in(2) ? open_size() : unbounded_size();
  return fixed_size();
}

Shape Generator::any_shape(int rank) {
  Shape shape(rank);
  do {
    for (Dim& size : shape) size = any_size();
  } while (most(shape) > (large_ ? 100'000 : 3'000));
  return shape;
}

Ints Generator::any_permutation(int rank) {
  Ints axes = identity_permutation(rank);
  for (int i = 1; i < rank; ++i) std::swap(axes[i], axes[between(0, i)]);
  return axes;
}

double Generator::most(const Dim& size) const {
  const Dim outer = upper_bound(size, [](const Atom& symbol) { return !is_input_size(symbol); });
  return static_cast<double>(substitute(outer, "m", Dim::symbol("m", 1, kMostM)).high());
}

double Generator::most(const Shape& shape) const {
  double count = 1;
  for (const Dim& size : shape) count *= std::max(most(size), 1.0);
  return count;
}

Array Generator::random_array(DType dtype, const Ints& shape) {
  Array array(dtype, shape);
  const bool any_bits = one_in(4);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (is_float(dtype)) {
      array.set_real(i, static_cast<double>(between(-16, 16)) / 8);
    } else if (dtype == DType::boolean) {
      array.set_integer(i, between(0, 1));
    } else if (any_bits) {
      const std::int64_t bits = static_cast<std::int64_t>(random_());
      array.set_integer(i, choose<std::int64_t>({bits, bits, -1, lowest_integer(dtype)}));
    } else {
      array.set_integer(i, between(is_signed(dtype) ? -9 : 0, 9));
    }
  }
  return array;
}

Drawn Generator::constant(DType dtype, const Shape& shape) {
  Ints fixed;
  for (const Dim& size : shape) fixed.push_back(size.is_constant() ? size.value() : 1);
  Array array = random_array(dtype, fixed);
  if (one_in(12)) array = Array::from_reals(dtype, fixed, std::vector<double>(array.size(), between(0, 1)));
  return {builder.constant(array), kRandomBounds};
}

Drawn Generator::input(DType dtype, const Shape& shape) {
  const auto can_set = [](const Dim& size) {
    return size.is_constant() || (size.as_symbol() && is_input_size(*size.as_symbol()));
  };
  if (depth_ > 0 || !std::all_of(shape.begin(), shape.end(), can_set)) return constant(dtype, shape);
  inputs_.emplace_back(builder.parameter(fmt::format("x{}", inputs_.size()), {dtype, shape}), false);
  return {inputs_.back().first, kRandomBounds};
}

Value Generator::special_input(DType dtype, const Shape& shape) {
  const Value value = input(dtype, shape).value;
  if (!value.constant()) inputs_.back().second = true;
  return value;
}

Drawn Generator::scalar(DType dtype, double value) {
  const Array array = Array::scalar(dtype, value);
  value = array.real(0);
  int grain = 0;
  while (std::ldexp(value, grain) != std::floor(std::ldexp(value, grain))) ++grain;
  return {builder.constant(array), {std::abs(value), 0, grain}};
}

Drawn Generator::pick(const Filter& filter) {
  Drawn found;
  for (auto drawn = pool_.rbegin(); drawn != pool_.rend(); ++drawn) {
    if (!filter(*drawn)) continue;
    found = *drawn;
    if (!one_in(3)) break;
  }
  return found;
}

Drawn Generator::pick_or_input(const Filter& filter, DType dtype, int rank) {
  const Drawn found = pick(filter);
  return found.value ? found : input(dtype, any_shape(rank));
}

Drawn Generator::operand(DType dtype, const Shape& shape) {
  const Drawn found = pick([&](const Drawn& x) { return x.value.type() == Type{dtype, shape}; });
  if (found.value && !one_in(3)) return found;
  Drawn fresh = one_in(2) ? input(dtype, shape) : constant(dtype, shape);
  fresh.value = builder.broadcast(fresh.value, shape);
  return fresh;
}

Drawn Generator::partner(const Drawn& x) {
  if (one_in(4)) return scalar(x.dtype(), choose({0.0, 1.0, 1.0, 2.0, 3.0, -1.0, 0.5, 0.75}));
  if (one_in(2)) {
    const Drawn found = pick([&](const Drawn& y) {
      const auto fits = [](const Dim& a, const Dim& b) { return a == b || a == 1 || b == 1; };
      return y.value != x.value && y.dtype() == x.dtype() &&
             (y.rank() == 0 ||
              std::equal(x.shape().begin(), x.shape().end(), y.shape().begin(), y.shape().end(), fits));
    });
    if (found.value) return found;
  }
  Shape shape = x.shape();
  for (Dim& size : shape) size = one_in(3) ? 1 : size;
  Drawn y = operand(x.dtype(), shape);
  if (one_in(5)) y.value = builder.broadcast(y.value, x.shape());
  return y;
}

Value Generator::index_below(const Dim& size, const Shape& shape) {
  const Value any = operand(one_in(4) ? DType::i32 : DType::i64, shape).value;
  const Value limit = builder.cast(builder.size(size), any.dtype());
  return ops::subtract(builder, builder.map(Fn::remainder, {any, builder.map(Fn::add, {limit, limit})}), limit);
}

Drawn Generator::keep(Value value, Bounds bounds) {
  const DType dtype = value.dtype();
  if (!is_float(dtype)) bounds = {};
  const bool sound = bounds.magnitude <= 4096 && bounds.error <= std::max(2e-4, 32 * unit_roundoff(dtype));
  if (sound && value.rank() <= 6 && most(value.shape()) <= (large_ ? 300'000 : 12'000)) {
    pool_.push_back({value, bounds});
    if (one_in(4)) builder.label(value, fmt::format("v{}", pool_.size()));
  }
  return {value, bounds};
}

void Generator::take_steps(int count) {
  static const std::vector<Step> steps = [] {
    std::vector<Step> all;
    for (const auto family : {map_steps(), movement_steps(), layer_steps(), control_steps()}) {
      for (const Step& step : family) all.insert(all.end(), step.weight, step);
    }
    return all;
  }();
  for (int i = 0; i < count; ++i) steps[between(0, std::ssize(steps) - 1)].take(*this);
}

Block Generator::region(const std::function<Values()>& build) {
  const std::size_t outside = pool_.size();
  ++depth_;
  Block block = builder.region(build);
  --depth_;
  pool_.resize(outside);
  return block;
}

std::string Generator::add_variable(const Type& type) {
  const std::string name = fmt::format("g{}_state{}", seed_, variables_.size());
  module_.variables.push_back({name, random_array(type.dtype, evaluate(type.shape))});
  variables_.emplace_back(name, type);
  return name;
}

RandomGraph Generator::finish() {
  // Regions cannot add inputs, so this one gives the open sizes their values for all.
  if (open_sizes_) {
    const Drawn x = input(DType::f32, {open_size(), unbounded_size()});
    keep(x.value, x.bounds);
  }
  for (std::int64_t i = between(1, 2); i > 0; --i) {
    const DType dtype = any_dtype();
    Shape shape;
    do {
      shape = any_shape(static_cast<int>(between(1, 4)));
    } while (large_ && most(shape) < 20'000);
    const Drawn x = input(dtype, shape);
    keep(x.value, x.bounds);
  }
  take_steps(static_cast<int>(between(3, large_ ? 8 : 16)));

  // Every value that no other kept value was made from is an output, and so is the odd one that some were.
  std::unordered_map<Value, bool> reached;
  for (auto x = pool_.rbegin(); x != pool_.rend(); ++x) {
    if (reached[x->value] && !one_in(8)) continue;
    outputs_.push_back(*x);
    for (Values pending = {x->value}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      if (std::exchange(reached[value], true) || !value.node()) continue;
      for (const Value operand : operands_of(*value.node())) pending.push_back(operand);
    }
  }

  RandomGraph result{seed_};
  Values values;
  std::vector<std::string> names;
  for (const Drawn& output : outputs_) {
    names.push_back(fmt::format("y{}", values.size()));
    values.push_back(output.value);
    // Each of the two results being compared is within the error of the truth.
    result.tolerances.push_back(2 * output.bounds.error);
  }
  for (int call = 0; call < kCalls; ++call) {
    const std::int64_t n = choose<std::int64_t>({0, 1, between(2, 8), between(2, kMostN), between(16, kMostN)});
    const Sizes sizes = {{"n", n}, {"m", between(1, kMostM)}, {"k", one_in(2) ? 1 : n}};
    Arrays& arrays = result.calls.emplace_back();
    for (const auto& [value, special] : inputs_) {
      Array& array = arrays.emplace_back(random_array(value.dtype(), evaluate(value.shape(), sizes)));
      for (std::int64_t i = 0; special && i < array.size(); ++i) {
        if (one_in(6)) array.set_real(i, choose<double>({NAN, HUGE_VAL, -HUGE_VAL, -0.0, 0.0}));
      }
    }
  }
  module_.graphs.push_back(builder.finish(values, names));
  return result;
}

RandomModule random_module(std::uint64_t first_seed, int count) {
  RandomModule result;
  for (int i = 0; i < count; ++i) result.graphs.push_back(Generator(first_seed + i, result.module).finish());
  return result;
}

}  // namespace ingot::testing
