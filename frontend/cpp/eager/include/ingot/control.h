// Control flow that a traced function keeps in its graph. Eagerly, each is the C++ statement that it stands for.
// A function given here returns nothing, a tensor, or a pair, tuple, array or vector of tensors.
#pragma once

#include <functional>

#include "ingot/operators.h"
#include "ingot/results.h"

namespace INGOT_NAMESPACE {
namespace detail {

// What the three below are made of. Traced, each function runs once, and may assign the tensors in
// `carried`, which may have no value yet. A condition is a tensor of one element, and is true if that is not zero.
using Action = std::function<void()>;
using Carried = std::vector<Tensor*>;
INGOT_API void branch(const Tensor& condition, const Action& then, const Action& otherwise, const Carried& carried);
INGOT_API void loop(const std::function<Tensor()>& condition, const Action& body, const Carried& carried);

INGOT_API Tensors choose(const Tensor& condition, const std::function<Tensors()>& then,
                         const std::function<Tensors()>& otherwise);
INGOT_API Tensors choose_case(const Tensor& index, std::span<const std::function<Tensors()>> cases);
INGOT_API Tensors map_rows(const std::function<Tensors(const Tensors&)>& function, const Tensors& arguments);

}  // namespace detail

template <typename Then, typename Otherwise>
auto cond(const Tensor& condition, Then then, Otherwise otherwise) {
  return detail::unflatten<detail::Plain<std::invoke_result_t<Then>>>(detail::choose(
      condition, [&] { return detail::flat_results(then); }, [&] { return detail::flat_results(otherwise); }));
}

template <typename Then>
void cond(const Tensor& condition, Then then) {
  cond(condition, then, [] {});
}

// Runs the case at `index`, or the last for any other index.
template <typename First, typename... Others>
auto switch_case(const Tensor& index, First first, Others... others) {
  const std::function<detail::Tensors()> cases[] = {[&] { return detail::flat_results(first); },
                                                    [&] { return detail::flat_results(others); }...};
  return detail::unflatten<detail::Plain<std::invoke_result_t<First>>>(detail::choose_case(index, cases));
}

// Both functions take the carried tensors, and `body` returns the next ones. Gives the last: a tensor, or an array.
template <typename Condition, typename Body, std::convertible_to<Tensor>... Initial>
auto while_loop(Condition condition, Body body, const Initial&... initial) {
  constexpr std::size_t kCount = sizeof...(initial);
  detail::Tensors state = {Tensor(initial)...};
  detail::Carried carried;
  for (Tensor& each : state) carried.push_back(&each);
  const auto pass = [&] {
    const detail::Tensors next = detail::call_with<kCount>(body, state);
    if (next.size() != kCount)
      throw Error("error: the body of while_loop must return one tensor for each that it takes");
    for (std::size_t i = 0; i < kCount; ++i) state[i] = next[i];
  };
  detail::loop([&] { return detail::call_with<kCount>(condition, state).at(0); }, pass, carried);
  return detail::unflatten<std::conditional_t<kCount == 1, Tensor, std::array<Tensor, kCount>>>(std::move(state));
}

// The function's results for each row of the arguments, stacked. Traced, it runs once, and all rows are computed
// together.
template <typename Function, std::convertible_to<Tensor>... Arguments>
auto vmap(Function function, const Arguments&... arguments) {
  using Result = detail::Plain<std::invoke_result_t<Function&, detail::TensorArgument<sizeof(Arguments)>...>>;
  const auto of_row = [&](const detail::Tensors& row) {
    return detail::call_with<sizeof...(arguments)>(function, row);
  };
  return detail::unflatten<Result>(detail::map_rows(of_row, {Tensor(arguments)...}));
}

// While it lives, this thread computes at once even inside a traced function, as when it makes a first value.
class INGOT_API Eagerly {
 public:
  Eagerly();
  Eagerly(const Eagerly&) = delete;
  Eagerly& operator=(const Eagerly&) = delete;
  ~Eagerly();

 private:
  void* trace_;
};

}  // namespace INGOT_NAMESPACE
