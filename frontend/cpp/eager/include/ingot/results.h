// Between what a C++ function returns and a flat list of tensors.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include "ingot/tensor.h"

namespace INGOT_NAMESPACE::detail {

using Tensors = std::vector<Tensor>;

// A tensor, a vector of them, or a pair, tuple or array of tensors.
template <typename Result>
Tensors flatten(const Result& result) {
  if constexpr (std::is_convertible_v<Result, Tensor>) {
    return {Tensor(result)};
  } else if constexpr (requires { std::tuple_size<Result>::value; }) {
    return std::apply([](const auto&... parts) { return Tensors{Tensor(parts)...}; }, result);
  } else {
    return Tensors(result.begin(), result.end());
  }
}

// A variable is given back as its value.
template <typename Result>
using Plain = std::conditional_t<std::is_convertible_v<Result, Tensor>, Tensor, std::remove_cvref_t<Result>>;

template <typename Result>
Result unflatten(Tensors&& tensors) {
  if constexpr (std::is_same_v<Result, Tensor>) {
    return tensors.at(0);
  } else if constexpr (std::is_same_v<Result, Tensors>) {
    return std::move(tensors);
  } else if constexpr (!std::is_void_v<Result>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Result{tensors.at(I)...};
    }(std::make_index_sequence<std::tuple_size_v<Result>>());
  }
}

template <typename Function, typename... Arguments>
Tensors flat_results(Function&& function, Arguments&&... arguments) {
  if constexpr (std::is_void_v<std::invoke_result_t<Function, Arguments...>>) {
    return function(std::forward<Arguments>(arguments)...), Tensors();
  } else {
    return flatten(function(std::forward<Arguments>(arguments)...));
  }
}

// Calls the function with the first Count of the tensors, as copies that it may change.
template <std::size_t Count, typename Function>
Tensors call_with(Function& function, Tensors tensors) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return flat_results(function, tensors.at(I)...);
  }(std::make_index_sequence<Count>());
}

template <std::size_t>
using TensorArgument = Tensor&;

// How many tensors the function takes.
template <typename Function, std::size_t... I>
constexpr std::size_t arity(std::index_sequence<I...> = {}) {
  if constexpr (std::is_invocable_v<Function&, TensorArgument<I>...>) {
    return sizeof...(I);
  } else {
    static_assert(sizeof...(I) < 64, "a traced function takes only tensors");
    if constexpr (sizeof...(I) < 64) return arity<Function>(std::make_index_sequence<sizeof...(I) + 1>());
  }
}

}  // namespace INGOT_NAMESPACE::detail
