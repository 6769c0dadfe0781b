#include "compiler/ops/categories.h"

#include <bit>
#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"

namespace ingot::ops {
namespace {

// Equal reals have equal bits, once every zero and every NaN is the same one.
Value as_integers(Builder& builder, Value x) {
  if (!holds_reals(x.dtype())) return builder.cast(x, DType::i64);
  x = builder.cast(x, DType::f64);
  const Value bits = where(builder, equal(builder, x, 0), 0, builder.add(op::Cast{Fn::bitcast, DType::i64}, {x}));
  return where(builder, builder.map(Fn::isnan, {x}), -1, bits);
}

std::int64_t key_at(const Array& keys, std::int64_t index) {
  if (!holds_reals(keys.dtype())) return keys.integer(index);
  const double real = keys.real(index);
  return std::isnan(real) ? -1 : real == 0 ? 0 : std::bit_cast<std::int64_t>(real);
}

}  // namespace

Value index_of(Builder& builder, Value x, const Array& keys) {
  if (x.dtype() != keys.dtype()) fail("cannot look up {} among {}", to_string(x.type()), to_string(keys.type()));
  if (keys.size() == 0) return full(builder, x.shape(), builder.size(-1));
  if (x.dtype() == DType::string)
    return builder.add(op::Strings{"find"}, {x, builder.constant(keys.reshaped({keys.size()}))});
  std::map<std::int64_t, std::int64_t> places;
  for (std::int64_t i = 0; i < keys.size(); ++i) places[key_at(keys, i)] = i;
  const auto column = [&](auto member) {
    return builder.constant(Array::from_integers(DType::i64, {std::ssize(places)}, mapped(places, member)));
  };
  const Value sorted = column([](const auto& entry) { return entry.first; }), wanted = as_integers(builder, x);
  const Value last = builder.size(std::ssize(places) - 1);
  Value place = zeros(builder, x.shape(), DType::i64);
  for (auto step = static_cast<std::int64_t>(std::bit_floor(places.size() - 1)); step > 0; step /= 2) {
    const Value further = minimum(builder, add(builder, place, builder.size(step)), last);
    place = where(builder, less(builder, wanted, take(builder, sorted, further, 0)), place, further);
  }
  return where(builder, equal(builder, wanted, take(builder, sorted, place, 0)),
               take(builder, column([](const auto& entry) { return entry.second; }), place, 0), -1);
}

Value look_up(Builder& builder, Value x, const Array& keys, Value values, Value fallback) {
  if (values.shape() != Shape{keys.size()}) fail("there are {} keys for {}", keys.size(), to_string(values.type()));
  const Value places = index_of(builder, x, keys);
  if (fallback.rank() == 0)
    return take(builder, concatenate(builder, {values, flatten(builder, fallback)}, 0), places, 0);
  const Value padded = concatenate(builder, {values, zeros(builder, {1}, values.dtype())}, 0);
  return where(builder, less(builder, places, 0), fallback, take(builder, padded, places, 0));
}

}  // namespace ingot::ops

namespace ingot::table {

void add_category_operators(Table& table) {
  table.add("index_of", "The place of each number or string among constant keys, or -1", {input("x"), input("keys")},
            [](Builder& builder, Inputs in, Settings) {
              const std::optional<Array> keys = evaluate_constant(in[1]);
              if (!keys) fail("the keys of index_of must be known when compiling");
              return ops::index_of(builder, in[0], *keys);
            });
}

}  // namespace ingot::table
