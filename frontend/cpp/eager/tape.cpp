#include "frontend/cpp/eager/tape.h"

#include <algorithm>
#include <atomic>

#include "compiler/transforms/autodiff/gradients.h"

namespace ingot::v1::detail {
namespace {

const std::shared_ptr<Gradient>& gradient_of(const Tensor& tensor) { return Access::data(tensor).gradient; }
bool is_on_tape(const Tensor& tensor) { return tensor.has_value() && gradient_of(tensor); }

// The cotangent of each of the step's inputs that is on the tape. `cotangents` may lack values.
Tensors step_back(const Step& step, const Tensors& cotangents) {
  const auto wanted = mapped(step.inputs, [](const Tensor& input) { return is_on_tape(input); });
  const Recipe recipe = [forward = step.recipe, wanted](Builder& builder, const Values& in) {
    const Values inputs(in.begin(), in.begin() + std::ssize(wanted)), results = forward(builder, inputs);
    Values outputs, seeds, sources;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!in[wanted.size() + i]) continue;
      outputs.push_back(results[i]);
      seeds.push_back(in[wanted.size() + i]);
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) sources.push_back(inputs[i]);
    }
    return vector_jacobian(builder, outputs, seeds, sources);
  };
  Tensors inputs = step.inputs;
  inputs.insert(inputs.end(), cotangents.begin(), cotangents.end());
  return run(step.name + "_backward", recipe, inputs, &step.draws);
}

class Walk {
 public:
  explicit Walk(const Tensors& wanted) {
    for (const Tensor& tensor : wanted) wanted_.insert(gradient_of(tensor).get());
  }

  void give(const std::shared_ptr<Gradient>& to, const Tensor& share) {
    const auto [entry, is_new] = places_.try_emplace(to.get(), sums_.size());
    if (is_new) {
      sums_.emplace_back(to, share);
    } else {
      sums_[entry->second].second += share;
    }
    if (to->step) pending_[to->step->order] = to->step;
  }

  // A step comes after all that use its results, since they were recorded later.
  Cotangents finish(bool keep_tape) {
    std::vector<std::shared_ptr<Step>> passed;
    while (!pending_.empty()) {
      const Step& step = *passed.emplace_back(pending_.extract(std::prev(pending_.end())).mapped());
      if (!step.recipe) {
        throw core::Error(fmt::format("the tape behind this {} has been freed by an earlier backward pass", step.name),
                          "compute it again, detach it, or keep the tape: y.backward({}, true)");
      }
      const Tensors shares = step_back(step, take_cotangents(step));
      auto share = shares.begin();
      for (const Tensor& input : step.inputs) {
        if (is_on_tape(input)) give(gradient_of(input), *share++);
      }
    }
    for (const std::shared_ptr<Step>& step : keep_tape ? decltype(passed)() : passed) {
      step->recipe = nullptr;
      step->inputs.clear();
    }
    std::erase_if(sums_, [](const auto& entry) { return !entry.second.has_value(); });
    return std::move(sums_);
  }

 private:
  Tensors take_cotangents(const Step& step) {
    Tensors cotangents(step.outputs.size());
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      const std::shared_ptr<Gradient> output = step.outputs[i].lock();
      const auto place = places_.find(output.get());
      if (place == places_.end()) continue;
      cotangents[i] = sums_[place->second].second;
      if (!output->is_retained && !wanted_.contains(output.get())) sums_[place->second].second = Tensor();
    }
    return cotangents;
  }

  std::set<const Gradient*> wanted_;
  std::map<const Gradient*, std::size_t> places_;
  Cotangents sums_;
  std::map<std::uint64_t, std::shared_ptr<Step>> pending_;
};

}  // namespace

Tensor Gradient::get() const {
  const std::scoped_lock lock(variables_mutex());
  return sum_ ? concrete(*sum_) : Tensor();
}

void Gradient::add(const Tensor& cotangent) {
  const std::scoped_lock lock(variables_mutex());
  sum_ = array_of(sum_ ? concrete(*sum_) + cotangent : cotangent);
}

void Gradient::clear() {
  const std::scoped_lock lock(variables_mutex());
  sum_.reset();
}

// A long tape would overflow the stack if each step destroyed the one before it.
Step::~Step() {
  thread_local std::vector<Tensors>* waiting = nullptr;
  if (waiting != nullptr) {
    waiting->push_back(std::move(inputs));
    return;
  }
  std::vector<Tensors> queue;
  queue.push_back(std::move(inputs));
  waiting = &queue;
  while (!queue.empty()) {
    const Tensors last = std::move(queue.back());
    queue.pop_back();
  }
  waiting = nullptr;
}

bool& is_recording() {
  thread_local bool recording = true;
  return recording;
}

Tensors record(std::string_view name, const Recipe& recipe, const Tensors& inputs, const std::vector<Array>& outputs,
               Draws draws) {
  static std::atomic<std::uint64_t> steps_made;
  std::shared_ptr<Step> step;
  if (is_recording() && std::ranges::any_of(inputs, is_on_tape)) {
    step = std::make_shared<Step>();
    step->name = name;
    step->recipe = recipe;
    step->inputs = inputs;
    step->draws = std::move(draws);
    step->order = ++steps_made;
  }
  Tensors results;
  results.reserve(outputs.size());
  for (const Array& output : outputs) {
    std::shared_ptr<Gradient> gradient = step && is_float(output.dtype()) ? std::make_shared<Gradient>() : nullptr;
    if (gradient) gradient->step = step;
    if (step) step->outputs.push_back(gradient);
    results.push_back(concrete(output, std::move(gradient)));
  }
  return results;
}

Cotangents go_backward(const Tensor& y, const Tensor& cotangent, bool keep_tape, const Tensors& wanted) {
  const Type type = array_of(y).type();
  if (!cotangent.has_value() && element_count(type.shape) != 1)
    throw core::Error(fmt::format("a gradient needs a scalar, not {}", core::to_string(type)),
                      "reduce it first, as with sum or mean");
  const Tensor start = cotangent.has_value() ? cotangent : concrete(Array::from_reals(type.dtype, y.shape(), {1}));
  if (type_of(start) != type)
    fail("the cotangent is {}, but the tensor is {}", core::to_string(type_of(start)), core::to_string(type));
  Walk walk(wanted);
  if (is_on_tape(y)) walk.give(gradient_of(y), start);
  return walk.finish(keep_tape);
}

}  // namespace ingot::v1::detail
