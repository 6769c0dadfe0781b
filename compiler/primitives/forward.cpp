#include "compiler/primitives/forward.h"

#include "compiler/primitives/backward.h"

namespace ingot {

Value Forward::tangent_or_zeros(std::size_t input) const {
  return tangents[input] ? tangents[input] : backward::filled(builder, node.inputs[input].type(), 0);
}

Value linear_tangent(const Forward& forward) {
  Values inputs = forward.node.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_float(inputs[i].dtype())) inputs[i] = forward.tangent_or_zeros(i);
  }
  return forward.builder.add(forward.node.op, inputs, forward.node.attributes);
}

Value bilinear_tangent(const Forward& forward) {
  Value total;
  for (const std::size_t side : {0, 1}) {
    if (!forward.tangents[side]) continue;
    Values inputs = forward.node.inputs;
    inputs[side] = forward.tangents[side];
    const Value term = forward.builder.add(forward.node.op, inputs, forward.node.attributes);
    total = total ? forward.builder.map(Fn::add, {total, term}) : term;
  }
  return total;
}

// A zero factor's term is the product of the others. With two such factors that is 0, but not to a second derivative.
Value product_tangent(const Forward& forward, std::size_t count, const Joining& join) {
  Values nonzero, zeros, sums, relative, of_zeros, own_terms;
  for (std::size_t i = 0; i < count; ++i) {
    const Formula x = forward(forward.node.inputs[i]), tangent = forward(forward.tangent_or_zeros(i));
    const backward::Factors factors = backward::Factors::of(x);
    const Formula of_zero = choose(equals(x, 0), tangent, 0);
    nonzero.push_back(factors.nonzero);
    zeros.push_back(factors.zeros);
    sums.push_back(factors.sum);
    relative.push_back(choose(equals(x, 0), 0, tangent / factors.nonzero));
    of_zeros.push_back(of_zero);
    own_terms.push_back(of_zero * factors.sum);
  }
  const auto sum = [&](const Values& parts) { return forward(join(Fn::add, parts)); };
  const Formula zero_count = sum(zeros), of_one = sum(of_zeros), of_two = of_one * sum(sums) - sum(own_terms);
  return forward(forward.node.output()) * sum(relative) +
         forward(join(Fn::multiply, nonzero)) *
             choose(equals(zero_count, 1), of_one, choose(equals(zero_count, 2), of_two, 0));
}

}  // namespace ingot
