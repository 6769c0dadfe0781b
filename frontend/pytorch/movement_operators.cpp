// Operators that copy elements to other places: joining, repeating, padding and shuffling.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/rearrange.h"
#include "compiler/ops/registry.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {
namespace {

Values operands_as_result(Call& call) {
  return mapped(call.tensors(0), [&](Value x) {
    if (!x) fail("None is not a tensor");
    return call.builder.cast(x, call.dtype());
  });
}

// An empty vector may be joined to a tensor of any shape.
Value concatenated(Call& call) {
  Values parts = operands_as_result(call);
  const std::int64_t axis = call.integer("dim", 0);
  std::erase_if(parts, [](Value x) { return x.shape() == Shape{0}; });
  return parts.empty() ? ops::zeros(call.builder, {0}, call.dtype()) : ops::concatenate(call.builder, parts, axis);
}

// The amounts come in pairs, from the last axis backwards.
Value padded(Call& call, std::string_view mode) {
  const Value x = call.self();
  const Shape amounts = call.sizes(1);
  if (amounts.size() % 2 != 0 || std::ssize(amounts) / 2 > x.rank())
    fail("the amounts {} do not fit {}", to_string(amounts), to_string(x.type()));
  Shape before(x.rank(), 0), after = before;
  for (std::size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after)[x.rank() - 1 - i / 2] = amounts[i];
  const Value filler = call.optional_operand("value", x.dtype());
  if (mode == "constant") return ops::pad(call.builder, x, before, after, mode, filler);
  // A negative amount crops the result, so it does not change what the other side repeats.
  const auto part = [](const Shape& sizes, Dim (*limit)(const Dim&, const Dim&)) {
    return mapped(sizes, [&](const Dim& size) { return limit(size, 0); });
  };
  const auto grow = [&](Value y) { return ops::pad(call.builder, y, part(before, max), part(after, max), mode); };
  const auto crop = [&](Value y) { return ops::pad(call.builder, y, part(before, min), part(after, min)); };
  return mode == "wrap" ? grow(crop(x)) : crop(grow(x));
}

Value rolled(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.self();
  const Shape shifts = call.sizes("shifts");
  Ints axes = call.integers("dims");
  Value result = axes.empty() ? ops::flatten(builder, x) : x;
  if (axes.empty()) axes = {0};
  if (axes.size() != shifts.size()) fail("it needs a shift for each axis");
  for (std::size_t i = 0; i < axes.size(); ++i) result = ops::roll(builder, result, builder.size(shifts[i]), axes[i]);
  return builder.reshape(result, x.shape());
}

Value interleaved(Call& call) {
  Builder& builder = call.builder;
  const Value repeats = call.tensor("repeats");
  Value x = call.has("self") ? call.self() : ops::positions(builder, element_count(repeats.shape()));
  if (!call.has("dim")) x = ops::flatten(builder, x);
  call.ignore({"output_size"});
  return ops::repeat_each(builder, x, repeats, call.integer("dim", 0));
}

Values grids(Call& call) {
  const std::string indexing = call.text("indexing", "ij");
  const Values lines = mapped(operands_as_result(call), [&](Value x) { return ops::flatten(call.builder, x); });
  return apply_operator(call.builder, "meshgrid", lines, {{"indexing", indexing}});
}

Value differences(Call& call) {
  Builder& builder = call.builder;
  Values parts = {call.optional_operand("prepend", call.dtype()), call.operand(0, call.dtype()),
                  call.optional_operand("append", call.dtype())};
  std::erase(parts, Value());
  const int axis = call.axis("dim", parts[0], -1);
  Value x = ops::concatenate(builder, parts, axis);
  for (std::int64_t rounds = call.integer("n", 1); rounds > 0 && x.shape()[axis] != 0; rounds -= 1) {
    const Dim count = max(x.shape()[axis] - 1, 0);
    const Value later = ops::narrow(builder, x, axis, min(x.shape()[axis], 1), count);
    x = builder.map(x.dtype() == DType::boolean ? Fn::logical_xor : Fn::subtract,
                    {later, ops::narrow(builder, x, axis, 0, count)});
  }
  return x;
}

// What it had stays, in order, and anything new is zero.
Value resized(Call& call) {
  Builder& builder = call.builder;
  const Shape shape = call.sizes("size");
  const Value flat = ops::flatten(builder, call.self());
  return builder.reshape(ops::pad(builder, flat, {0}, {element_count(shape) - flat.shape()[0]}), shape);
}

}  // namespace

void add_movement_operators(OperatorTable& table) {
  const auto add = [&](std::string_view names, const std::function<Results(Call&)>& build) {
    table.add(names, build, Sharing::never, Complex::by_parts);
  };
  add("cat concat concatenate", concatenated);
  add("stack", [](Call& call) { return ops::stack(call.builder, operands_as_result(call), call.integer("dim", 0)); });
  add("hstack vstack column_stack",
      [](Call& call) { return apply_operator(call.builder, call.name(), operands_as_result(call)); });
  add("copy", [](Call& call) {
    return ops::broadcast_to(call.builder, call.operand("src", call.dtype()), call.self().shape());
  });
  add("repeat tile", [](Call& call) { return ops::tile(call.builder, call.self(), call.sizes(1)); });
  table.add("repeat_interleave", interleaved);
  add("flip", [](Call& call) {
    const Ints axes = call.integers("dims");
    const Value x = call.self();
    return x.rank() == 0 ? x : ops::flip(call.builder, x, axes);
  });
  add("roll", rolled);
  add("tril triu", [](Call& call) {
    const Value x = call.self();
    return ops::triangle(call.builder, x, call.builder.size(call.size("diagonal", 0)), call.name() == "triu");
  });
  add("constant_pad_nd", [](Call& call) { return padded(call, "constant"); });
  add("reflection_pad#d", [](Call& call) { return padded(call, "reflect"); });
  add("replication_pad#d", [](Call& call) { return padded(call, "edge"); });
  add("pad", [](Call& call) {
    const std::string mode = call.text("mode", "constant");
    return padded(call, mode == "replicate" ? "edge" : mode == "circular" ? "wrap" : mode);
  });
  table.add("pixel_shuffle pixel_unshuffle", [](Call& call) {
    const Value x = call.self();
    return (call.name() == "pixel_shuffle" ? ops::pixel_shuffle : ops::pixel_unshuffle)(call.builder, x, call.size(1));
  });
  table.add("channel_shuffle", [](Call& call) {
    const Value x = call.self();
    return ops::channel_shuffle(call.builder, x, call.size("groups"));
  });
  table.add("meshgrid", grids);
  table.add("broadcast_tensors", [](Call& call) {
    const Values all = call.tensors(0);
    if (std::ranges::count(all, Value()) > 0) fail("None is not a tensor");
    return ops::broadcast_arrays(call.builder, all);
  });
  table.add("diff", differences);
  table.add("resize resize_", resized, Sharing::always);
}

}  // namespace ingot::pytorch
