// A Jacobian is a forward or a backward derivative, batched over the rows of an identity matrix.
#include <algorithm>

#include "compiler/analysis/trips.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"
#include "compiler/primitives/backward.h"
#include "compiler/primitives/batch.h"
#include "compiler/transforms/autodiff/activity.h"
#include "compiler/transforms/autodiff/gradients.h"
#include "compiler/transforms/autodiff/tangents.h"
#include "compiler/transforms/autodiff/vmap.h"

namespace ingot {
namespace {

// A larger identity matrix is of no use to straight-line code, and is better folded into the weights.
constexpr std::int64_t kMostMarkedSeeds = 32;

// An open size counts as large.
double likely_count(Value x) {
  constexpr std::int64_t kOpenSize = 1000;
  double count = 1;
  for (const Dim& size : x.shape()) count *= static_cast<double>(std::clamp(kOpenSize, size.low(), size.high()));
  return count;
}

// Going backwards, such a loop would need a bound, and could pass it.
bool crosses_uncounted_loop(Builder& builder, Value y, Value x) {
  const autodiff::Activity activity(builder, {y}, {x});
  const auto is_uncounted = [&](const Node& node) {
    if (node.op != Op::while_ || count_trips(node).is_exact) return false;
    return std::ranges::any_of(node.outputs, [&](Value output) { return activity.is_active(output); }) ||
           (any_node(node.regions[1], Op::write) && !activity.outer_keys(node).empty());
  };
  return std::ranges::any_of(builder.open_blocks(), [&](const Block& block) { return any_node(block, is_uncounted); });
}

Value jacobian(Builder& builder, Value y, Value x) {
  const bool goes_forward = crosses_uncounted_loop(builder, y, x) || likely_count(x) <= likely_count(y);
  const Value seeded = goes_forward ? x : y;
  const Dim count = element_count(seeded.shape());
  Value seeds = ops::eye(builder, count, count, 0, seeded.dtype());
  if (count.is_constant() && count.value() <= kMostMarkedSeeds) seeds = builder.map(Fn::jacobian_seed, {seeds});
  seeds = backward::reshaped(builder, seeds, with_first(count, seeded.shape()));
  const Value rows = vmap(builder, {seeds}, [&](const Values& seed) {
    return goes_forward ? Values{tangent_of(builder, y, x, seed[0])} : vector_jacobian(builder, {y}, seed, {x});
  })[0];
  Shape shape = y.shape();
  shape.insert(shape.end(), x.shape().begin(), x.shape().end());
  const Value ordered = goes_forward ? with_axis_moved(builder, rows, 0, y.rank()) : rows;
  return builder.cast(backward::reshaped(builder, ordered, shape), y.dtype());
}

}  // namespace

namespace table {

void add_tangent_operators(Table& table) {
  table
      .add_many("jacobian", "The derivatives of y by each of the values after it, with the axes of y and then theirs",
                {input("y"), input_list("with_respect_to", Literal::own)},
                [](Builder& builder, Inputs in, Settings) {
                  return mapped(Values(in.begin() + 1, in.end()), [&](Value x) { return jacobian(builder, in[0], x); });
                })
      .results = Operator::kAnyNumber;
  table.add("jvp", "The Jacobian-vector product: the derivative of y as x moves along the tangent",
            {input("y", Literal::own), input("tangent"), input("with_respect_to")},
            [](Builder& builder, Inputs in, Settings) {
              const Value x = in[2];
              if (in[1].dtype() != x.dtype())
                fail("the tangent is {}, but it must be like {}", to_string(in[1].type()), to_string(x.type()));
              return tangent_of(builder, in[0], x, ops::broadcast_to(builder, in[1], x.shape()));
            });
}

}  // namespace table
}  // namespace ingot
