// Numbers taken from tensors and their sizes, and the checks that export adds on them.
#include <algorithm>

#include "compiler/ops/movement.h"
#include "frontend/pytorch/call.h"
#include "frontend/pytorch/numbers.h"

namespace ingot::pytorch {
namespace {

// The tensor's shape as PyTorch has it, without the axis of a complex tensor's parts.
Shape own_shape(Call& call) {
  Shape shape = call.self().shape();
  shape.resize(std::min(shape.size(), call.meta(0).sizes.size()));
  return shape;
}

// A number that torch._check has bounded can serve as a size.
Value item(Call& call) {
  Builder& builder = call.builder;
  const Value number = as_number(builder, call.self());
  const auto symbol = call.frame.graph.symbols.find(call.result().text);
  if (symbol == call.frame.graph.symbols.end() || number.dtype() != DType::i64) return number;
  const auto [low, high] = call.frame.reading.inputs.range_of(symbol->second);
  if (!low || !high || *low < 0 || *high < 0 || *high > kLargestSize) return number;
  return builder.size(builder.to_size(number, call.node_name(), *high));
}

Results check(Call& call) {
  require_true(call.builder, call.self(), call.text("assert_msg", "an assertion failed"));
  return {};
}

Results check_range(Call& call) {
  Builder& builder = call.builder;
  const Value number = call.number(0);
  for (const auto& [key, comparison] : {std::pair("min", "ge"), {"max", "le"}}) {
    if (call.has(key))
      require_true(builder, apply_to_numbers(builder, comparison, {number, call.number(key)}),
                   "a size is out of its range");
  }
  return {};
}

}  // namespace

void add_size_operators(OperatorTable& table) {
  const auto add = [&](std::string_view names, const std::function<Results(Call&)>& build) {
    table.add(names, build, Sharing::never, Complex::whole);
  };
  add("sym_size", [](Call& call) {
    const Shape shape = own_shape(call);
    return call.builder.size(shape[ops::normalize_axis(call.integer("dim"), static_cast<int>(shape.size()))]);
  });
  add("sym_numel", [](Call& call) { return call.builder.size(element_count(own_shape(call))); });
  add("sym_stride", [](Call& call) {
    const std::vector<Size>& strides = call.meta(0).strides;
    return call.frame.reading.inputs.evaluate(
        strides[ops::normalize_axis(call.integer("dim"), static_cast<int>(strides.size()))]);
  });
  add("sym_storage_offset", [](Call& call) { return call.frame.reading.inputs.evaluate(call.meta(0).offset); });
  add("sym_is_contiguous", [](Call& call) {
    if (call.has("memory_format")) call.refuse("a memory format");
    return call.builder.scalar(DType::boolean, call.meta(0).is_contiguous() ? 1 : 0);
  });
  table.add("item _local_scalar_dense", item);
  table.add("is_nonzero", [](Call& call) { return call.operand(0, DType::boolean); });
  table.add("_assert_scalar _assert_async", check);
  table.add("sym_constrain_range sym_constrain_range_for_size", check_range);
  add("_assert_tensor_metadata", [](Call& call) {
    call.ignore({"a", "size", "stride"});
    return Results();
  });
}

}  // namespace ingot::pytorch
