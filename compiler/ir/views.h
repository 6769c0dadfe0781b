// Each primitive's attributes as a struct, whose fields have the names that text and JSON graphs use. op.h gives their
// meanings. A node is read with `node.as<op::Conv>()`, and added with `builder.add(op::Conv{...}, inputs)`.
#pragma once

#include "compiler/ir/attribute.h"
#include "compiler/ir/op.h"

namespace ingot::op {

using Field =
    std::variant<bool*, std::int64_t*, Dim*, Ints*, Shape*, std::vector<Shape>*, std::string*, DType*, Array*, Fn*>;

struct Fields {
  std::string_view names;  // With ", " between them.
  std::vector<Field> fields;

  std::vector<std::string_view> each_name() const;
  void read(const Attributes& attributes) const;
  Attributes written() const;
};

#define INGOT_VIEW(primitive, ...)         \
  static constexpr Op kOp = Op::primitive; \
  Fields fields() { return fields_of(#__VA_ARGS__, __VA_ARGS__); }

template <typename... Members>
Fields fields_of(std::string_view names, Members&... members) {
  return {names, {&members...}};
}

// clang-format off
struct Constant { Array value; INGOT_VIEW(constant, value) };
struct Sizes { Shape values; Ints shape; INGOT_VIEW(sizes, values, shape) };
struct Iota { DType dtype; Shape shape; std::int64_t axis; INGOT_VIEW(iota, dtype, shape, axis) };
struct Blocks { std::int64_t bits; INGOT_VIEW(blocks, bits) };
struct BindSize { Dim symbol; INGOT_VIEW(bind_size, symbol) };
struct Map { Fn function; INGOT_VIEW(map, function) };
struct Cast { Fn function; DType dtype; INGOT_VIEW(map, function, dtype) };  // Or a bitcast.
struct Reshape { Shape shape; INGOT_VIEW(reshape, shape) };
struct Transpose { Ints axes; INGOT_VIEW(transpose, axes) };
struct Broadcast { Shape shape; INGOT_VIEW(broadcast, shape) };
struct Slice { Shape starts, shape; Ints steps; INGOT_VIEW(slice, starts, shape, steps) };
struct Pad { Shape before, after; INGOT_VIEW(pad, before, after) };
struct Concat { std::int64_t axis; INGOT_VIEW(concat, axis) };
struct Gather { std::int64_t axis; INGOT_VIEW(gather, axis) };
struct Scatter { std::int64_t axis; Fn function = Fn::replace; INGOT_VIEW(scatter, axis, function) };
struct Reduce { Fn function; Ints axes; INGOT_VIEW(reduce, function, axes) };
struct Window {
  Fn function; Shape window; Ints strides, dilations; Shape before, after;
  INGOT_VIEW(window, function, window, strides, dilations, before, after)
};
struct Cumulative { Fn function; std::int64_t axis; INGOT_VIEW(cumulative, function, axis) };
struct Sort { std::int64_t axis; bool descending; INGOT_VIEW(sort, axis, descending) };
struct Fourier { Dim length; bool inverse, real; INGOT_VIEW(fourier, length, inverse, real) };
struct Suppress { Dim most; bool centered; INGOT_VIEW(suppress, most, centered) };
struct Forest { std::int64_t targets; Fn function; INGOT_VIEW(forest, targets, function) };
struct Strings {
  std::string function, pattern; Ints settings; Dim size;
  INGOT_VIEW(strings, function, pattern, settings, size)
};
struct Conv {
  Ints strides, dilations, input_dilations; Shape before, after; std::int64_t groups, fill = 0;
  INGOT_VIEW(conv, strides, dilations, input_dilations, before, after, groups, fill)
};
struct If { std::vector<Shape> shapes; INGOT_VIEW(if_, shapes) };
struct Kernel { std::string stage; INGOT_VIEW(kernel, stage) };
struct Read { std::string variable; DType dtype; Shape shape; INGOT_VIEW(read, variable, dtype, shape) };
struct Write { std::string variable; INGOT_VIEW(write, variable) };
struct Print { std::string format; INGOT_VIEW(print, format) };
struct Assert { std::string message; INGOT_VIEW(assert_, message) };
struct Require { Dim zero; std::string message; INGOT_VIEW(require, zero, message) };
// clang-format on

template <typename T>
concept View = std::same_as<decltype(T::kOp), const Op>;

template <View T>
std::vector<std::string_view> names_in() {
  return T{}.fields().each_name();
}

}  // namespace ingot::op
