// For source that ingot-capture has rewritten: plain numbers that depend on tensors, and the expressions that make
// them. Programs do not include this, and it changes along with the tool.
#pragma once

#include "ingot/control.h"

namespace INGOT_NAMESPACE {
namespace capture {

// The one element of a tensor, as a scalar of that type.
INGOT_API Tensor element_of(const Tensor& tensor, DType dtype);
// Like detail::branch, but it carries whatever the two assign.
INGOT_API void fork(const Tensor& condition, const detail::Action& then, const detail::Action& otherwise);

template <typename T>
concept Plain = Number<T> || std::is_enum_v<T>;
template <Plain T>
using Stored = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>, std::type_identity<T>>::type;

// A T that may be known only when the graph runs. It converts and computes as a T does.
template <typename T>
class Scalar {
 public:
  Scalar() = default;
  template <Plain U>
  Scalar(U value) : tensor_(scalar(static_cast<Stored<T>>(value))) {}
  template <typename U>
  Scalar(const Scalar<U>& other) : Scalar(other.tensor()) {}
  explicit Scalar(const Tensor& tensor) : tensor_(element_of(tensor, dtype_of<Stored<T>>())) {}

  const Tensor& tensor() const { return tensor_; }
  bool is_known() const { return !tensor_.is_traced(); }
  // These two are Errors unless it is known.
  Stored<T> number() const { return tensor_.template span<Stored<T>>()[0]; }
  operator T() const { return static_cast<T>(number()); }

 private:
  Tensor tensor_;
};

template <typename T>
struct Unwrap : std::type_identity<T> {};
template <typename T>
struct Unwrap<Scalar<T>> : std::type_identity<T> {};
template <typename T>
using Inner = typename Unwrap<std::remove_cvref_t<T>>::type;
template <typename T>
concept IsScalar = !std::is_same_v<Inner<T>, std::remove_cvref_t<T>>;
template <typename T>
concept Numeric = Plain<Inner<T>>;
// Whether a value of this type can be unknown while tracing.
template <typename T>
concept Symbolic = IsScalar<T> || std::is_same_v<std::remove_cvref_t<T>, Tensor>;

// A cast. In a template, any of these may also be given a plain value.
template <typename To, typename From>
auto as(const From& value) {
  if constexpr (Symbolic<From>) {
    return Scalar<std::remove_cv_t<To>>(value);
  } else {
    return static_cast<To>(value);
  }
}
template <typename T>
auto truth(const T& value) {
  return as<bool>(value);
}
// Where C++ needs the number itself.
template <typename T>
Inner<T> plain(const T& value) {
  return value;
}

// Gives `item` for a tensor that may be traced.
struct Items {
  Tensor tensor;

  template <Number T>
  Scalar<T> item() const {
    return Scalar<T>(tensor);
  }
};

#define INGOT_SCALAR_OPERATOR(symbol, computed)                                    \
  template <Numeric A, Numeric B>                                                  \
    requires IsScalar<A> || IsScalar<B>                                            \
  auto operator symbol(const A& a, const B& b) {                                   \
    constexpr Stored<Inner<A>> left = 1;                                           \
    constexpr Stored<Inner<B>> right = 1;                                          \
    using Result = Scalar<decltype(left symbol right)>;                            \
    const Scalar<decltype(left computed right)>&x = a, &y = b;                     \
    if (x.is_known() && y.is_known()) return Result(x.number() symbol y.number()); \
    return Result(detail::binary(#symbol, x.tensor(), y.tensor()));                \
  }
INGOT_SCALAR_OPERATOR(+, +)
INGOT_SCALAR_OPERATOR(-, -)
INGOT_SCALAR_OPERATOR(*, *)
INGOT_SCALAR_OPERATOR(/, /)
INGOT_SCALAR_OPERATOR(%, %)
INGOT_SCALAR_OPERATOR(&, &)
INGOT_SCALAR_OPERATOR(|, |)
INGOT_SCALAR_OPERATOR(^, ^)
INGOT_SCALAR_OPERATOR(<<, <<)
INGOT_SCALAR_OPERATOR(>>, >>)
INGOT_SCALAR_OPERATOR(==, +)
INGOT_SCALAR_OPERATOR(!=, +)
INGOT_SCALAR_OPERATOR(<, +)
INGOT_SCALAR_OPERATOR(<=, +)
INGOT_SCALAR_OPERATOR(>, +)
INGOT_SCALAR_OPERATOR(>=, +)
#undef INGOT_SCALAR_OPERATOR

template <typename T>
auto operator+(const Scalar<T>& a) {
  return a * 1;
}
template <typename T>
auto operator-(const Scalar<T>& a) {
  return a * -1;
}
template <typename T>
auto operator~(const Scalar<T>& a) {
  return a ^ ~Stored<T>();
}
template <typename T>
Scalar<bool> operator!(const Scalar<T>& a) {
  return a == 0;
}

// condition ? then() : otherwise()
template <typename Condition, typename Then, typename Otherwise>
auto pick(const Condition& condition, Then then, Otherwise otherwise) {
  using A = decltype(then());
  using B = decltype(otherwise());
  if constexpr (std::is_void_v<A>) {
    fork(Scalar<bool>(truth(condition)).tensor(), then, otherwise);
  } else if constexpr (!Symbolic<Condition> && !IsScalar<A> && !IsScalar<B>) {
    return condition ? then() : otherwise();
  } else {
    using Common = std::common_type_t<detail::Plain<Inner<A>>, detail::Plain<Inner<B>>>;
    std::conditional_t<Plain<Common>, Scalar<Common>, Common> result = {};
    fork(Scalar<bool>(truth(condition)).tensor(), [&] { result = then(); }, [&] { result = otherwise(); });
    return result;
  }
}

// left && right(), and left || right()
template <typename Left, typename Right>
auto both(const Left& left, Right right) {
  return pick(left, right, [] { return false; });
}
template <typename Left, typename Right>
auto either(const Left& left, Right right) {
  return pick(left, [] { return true; }, right);
}

}  // namespace capture

template <typename To = void, typename From>
Tensor scalar(const capture::Scalar<From>& value) {
  return capture::Scalar<std::conditional_t<std::is_void_v<To>, From, To>>(value).tensor();
}

}  // namespace INGOT_NAMESPACE
