// jacobian, jvp and vmap. A trace has the compiler's own. Eagerly, they are made of the tape's backward passes and
// loops.
#include <algorithm>

#include "compiler/transforms/autodiff/vmap.h"
#include "frontend/cpp/eager/tape.h"
#include "ingot/methods.h"

namespace ingot::v1 {

using namespace detail;

namespace {

Tensor zeros_shaped(DType dtype, const Shape& shape) { return concrete(Array(inner(dtype), shape)); }

}  // namespace

std::vector<Tensor> jacobian(const Tensor& y, const std::vector<Tensor>& inputs) {
  if (is_tracing()) return call("jacobian", y, inputs);
  return guarded([&] {
    std::vector<Tensors> rows(inputs.size());
    for (std::int64_t at = 0; at < array_of(y).size(); ++at) {
      Array seed(inner(y.dtype()), y.shape());
      seed.set_real(at, 1);
      const Tensors shares = cotangents_by(y, concrete(seed), inputs);
      for (std::size_t i = 0; i < inputs.size(); ++i) rows[i].push_back(shares[i]);
    }
    Tensors results;
    for (const Tensor& input : inputs) {
      Shape shape = y.shape();
      std::ranges::copy(input.shape(), std::back_inserter(shape));
      const Tensors& own = rows[results.size()];
      results.push_back(own.empty() ? zeros_shaped(y.dtype(), shape)
                                    : call("stack", own)[0].reshape(shape).astype(y.dtype()));
    }
    return results;
  });
}

// A backward pass is linear in its cotangent, so going backwards through it again gives the forward derivative.
Tensor jvp(const Tensor& y, const Tensor& tangent, const Tensor& input) {
  if (is_tracing()) return call("jvp", y, tangent, input)[0];
  return guarded([&] {
    const Tensor seed = zeros_shaped(y.dtype(), y.shape()).requires_grad(true);
    return cotangents_by(cotangents_by(y, seed, {input})[0], tangent.broadcast_to(input.shape()), {seed})[0];
  });
}

Tensors detail::map_rows(const std::function<Tensors(const Tensors&)>& function, const Tensors& arguments) {
  return guarded([&] {
    if (Trace* trace = Trace::current()) {
      Builder& builder = trace->builder;
      const auto values_of = [&](const Tensors& tensors) {
        return mapped(tensors, [&](const Tensor& tensor) { return trace->value(tensor); });
      };
      const auto tensors_of = [&](const Values& values) {
        return mapped(values, [&](Value value) { return trace->tensor(value); });
      };
      const Values all = with_equal_rows(builder, values_of(arguments));
      const Block body =
          trace->region(nullptr, [&] { return values_of(function(tensors_of(row_parameters(builder, all)))); });
      return tensors_of(map_over_rows(builder, body, all));
    }
    Builder checker;
    with_equal_rows(checker,
                    mapped(arguments, [&](const Tensor& each) { return checker.parameter("", type_of(each)); }));
    // With no rows, one of zeros shows the results' shapes.
    const std::int64_t count = arguments[0].shape()[0];
    std::vector<Tensors> rows;
    for (std::int64_t row = 0; row < std::max<std::int64_t>(count, 1); ++row) {
      const Tensors results = function(mapped(arguments, [&](const Tensor& all) {
        const Shape shape = all.shape();
        return count > 0 ? all[row] : zeros_shaped(all.dtype(), {shape.begin() + 1, shape.end()});
      }));
      rows.resize(results.size());
      for (std::size_t i = 0; i < results.size(); ++i) rows[i].push_back(results[i]);
    }
    return mapped(rows, [&](const Tensors& parts) { return call("stack", parts)[0][Slice{0, count}]; });
  });
}

}  // namespace ingot::v1
