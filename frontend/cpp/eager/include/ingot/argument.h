// What operators take: tensors, numbers, lists, text and element types, by position or by name; and subscripts.
#pragma once

#include <concepts>
#include <string_view>
#include <variant>

#include "ingot/tensor.h"

namespace INGOT_NAMESPACE {

namespace capture {
template <typename T>
class Scalar;
}

// A number takes the element type of the tensors beside it, as in a text graph. {} leaves an argument out.
class Argument {
 public:
  using List = std::vector<Argument>;
  using Content =
      std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, DType, Tensor, List>;

  Argument() = default;
  template <Number T>
  Argument(T number) : content(static_cast<Widened<T>>(number)) {}
  template <std::convertible_to<Tensor> T>
  Argument(const T& tensor) : content(std::in_place_type<Tensor>, tensor) {}
  template <typename T>
  Argument(const capture::Scalar<T>& number)
      : content(number.is_known() ? Argument(number.number()).content : number.tensor()), is_number(true) {}
  Argument(const char* text) : content(std::string(text)) {}
  Argument(std::string text) : content(std::move(text)) {}
  Argument(DType dtype) : content(dtype) {}
  Argument(std::initializer_list<Argument> items) : content(std::in_place_type<List>, items) {}
  template <typename T>
  Argument(const std::vector<T>& items) : content(std::in_place_type<List>, items.begin(), items.end()) {}

  Content content;
  std::string_view keyword;  // Empty if it goes by its position.
  bool is_number = false;    // Whether a tensor here stands for a number in captured code, and is typed as one.

 private:
  template <typename T>
  using Widened =
      std::conditional_t<std::is_same_v<T, bool>, bool,
                         std::conditional_t<std::is_floating_point_v<T>, double,
                                            std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>>;
};

// `arg::axis = 0` names an argument. Such arguments follow the others, in any order.
struct Keyword {
  std::string_view name;

  Argument operator=(Argument value) const {
    value.keyword = name;
    return value;
  }
};

// start:stop:step, where each is an integer, an integer scalar or {}.
struct Slice {
  Argument start = {}, stop = {}, step = {};
};

// One item of a subscript: an integer, a tensor of integers, a mask, a Slice, or one of the three below.
class Index {
 public:
  enum class Kind : std::uint8_t { value, slice, new_axis, ellipsis };

  template <typename T>
    requires std::integral<T> || std::convertible_to<T, Tensor>
  Index(const T& value) : kind(Kind::value), parts{value} {}
  template <std::integral T>
  Index(const capture::Scalar<T>& value) : kind(Kind::value), parts{value} {}
  Index(Slice slice) : kind(Kind::slice), parts(std::move(slice)) {}
  Index(Kind kind) : kind(kind) {}

  Kind kind;
  Slice parts;  // A value is its start.
};

inline constexpr Index::Kind whole = Index::Kind::slice, new_axis = Index::Kind::new_axis,
                             ellipsis = Index::Kind::ellipsis;

// Any operator that `ingot ops` lists, by name.
INGOT_API std::vector<Tensor> call_operator(std::string_view name, std::span<const Argument> arguments);

namespace detail {

template <typename... Arguments>
std::vector<Tensor> call(std::string_view name, const Arguments&... arguments) {
  const Argument all[] = {Argument(arguments)...};
  return call_operator(name, all);
}

}  // namespace detail

// Prints a line when it runs, which in a traced function is on every call. Each {} takes a tensor or a number.
template <typename... Values>
void print(const std::string& format, const Values&... values) {
  detail::call("print", format, Argument::List{Argument(values)...});
}

}  // namespace INGOT_NAMESPACE
