#include "frontend/paddle/program.h"

#include <algorithm>

#include "compiler/support/error.h"

namespace ingot::paddle {
namespace {

struct TypeNames {
  DType dtype;
  std::int64_t code;
  std::string_view attribute, element;
};

constexpr TypeNames kTypeNames[] = {{DType::boolean, 0, "bool", "0.t_bool"}, {DType::i16, 1, "int16", "0.t_i16"},
                                    {DType::i32, 2, "int32", "0.t_i32"},     {DType::i64, 3, "int64", "0.t_i64"},
                                    {DType::f16, 4, "float16", "0.t_f16"},   {DType::f32, 5, "float32", "0.t_f32"},
                                    {DType::f64, 6, "float64", "0.t_f64"},   {DType::u8, 20, "uint8", "0.t_ui8"},
                                    {DType::i8, 21, "int8", "0.t_i8"},       {DType::bf16, 22, "bfloat16", "0.t_bf16"}};

}  // namespace

void Argument::add_integer(std::int64_t number) {
  integers.push_back(number);
  reals.push_back(static_cast<double>(number));
}

void Argument::add_real(double number) {
  integers.push_back(Array::scalar(DType::i64, number).integer(0));
  reals.push_back(number);
}

std::optional<DType> dtype_numbered(std::int64_t code) {
  const auto* found = std::ranges::find(kTypeNames, code, &TypeNames::code);
  return found == std::end(kTypeNames) ? std::nullopt : std::optional(found->dtype);
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kTypeNames, [&](const TypeNames& each) { return each.attribute == name || each.element == name; });
  return found == std::end(kTypeNames) ? std::nullopt : std::optional(found->dtype);
}

void fail_on_damage(const std::string& what) {
  throw Error("not a valid Paddle program" + (what.empty() ? "" : ": " + what),
              "the file is damaged, cut short or of another format");
}

}  // namespace ingot::paddle
