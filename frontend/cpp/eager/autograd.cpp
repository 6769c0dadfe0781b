#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/registry.h"
#include "frontend/cpp/eager/tape.h"

namespace ingot::v1 {

using namespace detail;

namespace {

void require_eager(std::string_view what) {
  if (is_tracing())
    throw core::Error(fmt::format("{} needs the eager tape, but this function is being traced", what),
                      "use ingot::grad or ingot::minimize");
}

Gradient& place_on_tape(const Tensor& tensor, std::string_view what) {
  if (const std::shared_ptr<Gradient>& gradient = Access::data(tensor).gradient) return *gradient;
  throw core::Error(
      fmt::format("{} needs a tensor that requires a gradient", what),
      "compute it from an ingot::parameter or from x.requires_grad(true), in floats and outside any NoGrad");
}

Attributes clipping(double clip) { return clip != 0 ? Attributes{{"clip", clip}} : Attributes{}; }

// Runs the operator `minimize` on a loss that has just these gradients, so the optimisers too are the compiler's.
void descend(const Tensor& optimiser, const std::vector<std::pair<std::shared_ptr<Cell>, Tensor>>& gradients,
             double clip) {
  if (gradients.empty()) throw core::Error("no parameter has a gradient", "compute the loss from an ingot::parameter");
  const std::scoped_lock lock(variables_mutex());
  Bindings bindings;
  Builder builder;
  builder.variables = &bindings.variables;
  Values inputs = {builder.scalar(core::DType::f64, 0), builder.constant(array_of(optimiser))};
  for (const auto& [cell, gradient] : gradients) {
    const Value parameter =
        inputs.emplace_back(builder.add(op::Read{bindings.name_of(cell), cell->type.dtype, cell->type.shape}));
    const Value term =
        builder.cast(builder.map(Fn::multiply, {parameter, builder.constant(array_of(gradient))}), core::DType::f64);
    inputs[0] = builder.map(Fn::add, {inputs[0], ops::sum(builder, term, identity_permutation(term.rank()), false)});
  }
  apply_operator(builder, "minimize", inputs, clipping(clip));
  bindings.adopt();
  bindings.refresh();
  Interpreter interpreter(Module{bindings.variables});
  interpreter.run(builder.finish({}, {}), {});
  for (std::size_t i = 0; i < bindings.cells.size(); ++i)
    bindings.cells[i]->set(interpreter.variables.at(bindings.variables[i].name));
}

Tensor same_value(const Tensor& tensor, std::shared_ptr<Gradient> gradient) {
  Tensor copy = concrete(array_of(tensor), std::move(gradient));
  Access::data(copy).is_complex = Access::data(tensor).is_complex;
  return copy;
}

}  // namespace

NoGrad::NoGrad() : was_recording_(std::exchange(is_recording(), false)) {}
NoGrad::~NoGrad() { is_recording() = was_recording_; }

Tensor Tensor::requires_grad(bool wanted) const {
  return guarded([&] {
    if (wanted && !is_float(inner(dtype())))
      fail("only floats have gradients, not {}", core::to_string(type_of(*this)));
    // ingot::grad then finds a value of its own, apart from any other use of this one.
    if (is_tracing()) return detach();
    return same_value(*this, wanted ? std::make_shared<Gradient>() : nullptr);
  });
}

Tensor Tensor::detach() const {
  if (!is_tracing()) return guarded([&] { return same_value(*this, nullptr); });
  return is_float(inner(dtype())) ? call("stop_gradient", *this)[0] : *this;
}

bool Tensor::requires_grad() const { return data_ && data_->gradient; }
bool Tensor::is_leaf() const { return !requires_grad() || !data_->gradient->step; }
std::string Tensor::grad_fn() const { return is_leaf() ? "" : data_->gradient->step->name; }
Tensor Tensor::grad() const { return requires_grad() ? data_->gradient->get() : Tensor(); }

void Tensor::retain_grad() const {
  guarded([&] { place_on_tape(*this, "retain_grad").is_retained = true; });
}

void Tensor::clear_grad() const {
  if (requires_grad()) data_->gradient->clear();
}

void Tensor::backward(const Tensor& cotangent, bool keep_tape) const {
  guarded([&] {
    require_eager("backward");
    place_on_tape(*this, "backward");
    const NoGrad unrecorded;
    for (const auto& [gradient, sum] : go_backward(*this, cotangent, keep_tape)) gradient->add(sum);
  });
}

Tensors detail::cotangents_by(const Tensor& y, const Tensor& cotangent, const Tensors& inputs) {
  for (const Tensor& input : inputs) place_on_tape(input, "each input of an eager grad");
  const Cotangents found = go_backward(y, cotangent, true, inputs);
  return mapped(inputs, [&](const Tensor& input) {
    const auto entry = std::ranges::find(found, Access::data(input).gradient, &Cotangents::value_type::first);
    return entry != found.end() ? entry->second : concrete(Array(inner(input.dtype()), input.shape()));
  });
}

std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& inputs) {
  if (is_tracing()) return call("grad", y, inputs);
  return guarded([&] { return cotangents_by(y, {}, inputs); });
}

void minimize(const Tensor& loss, const Tensor& optimiser, const std::vector<Variable>& parameters, double clip) {
  guarded([&] {
    if (is_tracing()) {
      Tensors inputs = {loss, optimiser};
      inputs.insert(inputs.end(), parameters.begin(), parameters.end());
      run(
          "minimize",
          [&](Builder& builder, const Values& in) { return apply_operator(builder, "minimize", in, clipping(clip)); },
          inputs);
      return;
    }
    place_on_tape(loss, "minimize");
    const NoGrad unrecorded;
    std::vector<std::pair<std::shared_ptr<Cell>, Tensor>> gradients;
    for (const auto& [gradient, sum] : go_backward(loss, {}, false)) {
      const std::shared_ptr<Cell> cell = gradient->cell.lock();
      if (cell && (parameters.empty() || std::ranges::count(parameters, cell, &Access::cell) > 0))
        gradients.emplace_back(cell, sum);
    }
    for (const Variable& parameter : parameters) {
      if (std::ranges::count(gradients, Access::cell(parameter), &decltype(gradients)::value_type::first) == 0)
        throw core::Error(fmt::format("the loss does not depend on '{}', or that is not trainable", parameter.name()),
                          "leave it out");
    }
    descend(optimiser, gradients, clip);
  });
}

void step(const Tensor& optimiser, const std::vector<Variable>& parameters, double clip) {
  guarded([&] {
    require_eager("step");
    std::vector<std::pair<std::shared_ptr<Cell>, Tensor>> gradients;
    for (const Variable& parameter : parameters) {
      const bool is_new =
          std::ranges::count(gradients, Access::cell(parameter), &decltype(gradients)::value_type::first) == 0;
      if (is_new && parameter.grad().has_value()) gradients.emplace_back(Access::cell(parameter), parameter.grad());
    }
    descend(optimiser, gradients, clip);
  });
}

}  // namespace ingot::v1
