// The methods of a tensor that stand for operators, as in x.sum(1) and x.mean(arg::axis = 0, arg::keepdims = true).
#pragma once

#include "ingot/argument.h"

namespace INGOT_NAMESPACE {

#define INGOT_DEFINE_METHOD(name) \
  inline Tensor Tensor::name() const { return detail::call(#name, *this)[0]; }
INGOT_PLAIN_METHODS(INGOT_DEFINE_METHOD)
#undef INGOT_DEFINE_METHOD

#define INGOT_DEFINE_METHOD(name)                                                                                 \
  inline Tensor Tensor::name(const Argument& first = {}, const Argument& second = {}, const Argument& third = {}) \
      const {                                                                                                     \
    return detail::call(#name, *this, first, second, third)[0];                                                   \
  }
INGOT_METHODS_WITH_ARGUMENTS(INGOT_DEFINE_METHOD)
#undef INGOT_DEFINE_METHOD

inline Tensor Tensor::reshape(const Argument& shape) const { return detail::call("reshape", *this, shape)[0]; }

template <typename... Sizes>
Tensor Tensor::reshape(const Argument& first, const Argument& second, const Sizes&... others) const {
  return reshape(Argument::List{first, second, Argument(others)...});
}

inline Tensor Tensor::transpose(const Argument& axes = {}) const { return detail::call("transpose", *this, axes)[0]; }

template <typename... Axes>
Tensor Tensor::transpose(const Argument& first, const Argument& second, const Axes&... others) const {
  return transpose(Argument::List{first, second, Argument(others)...});
}

}  // namespace INGOT_NAMESPACE
