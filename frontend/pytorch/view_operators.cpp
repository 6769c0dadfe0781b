// Operators whose results may share their operand's memory. Each only moves elements, which lets tensor.cpp undo it.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/signal.h"
#include "compiler/ops/subscript.h"
#include "frontend/pytorch/call.h"
#include "frontend/pytorch/numbers.h"

namespace ingot::pytorch {
namespace {

Value reshaped(Call& call) {
  const Value x = call.self();
  if (call.has("other")) return call.builder.reshape(x, call.tensor("other").shape());
  if (!call.has("dtype")) return ops::reshape(call.builder, x, call.sizes(1));
  if (size_of(x.dtype()) != size_of(call.dtype()) || call.meta(0).is_complex || call.result_meta().is_complex)
    call.refuse("an element type of another size");
  return ops::bitcast(call.builder, x, call.dtype());
}

// The axes from `first` up to `end` give way to `sizes`.
Value with_axes_replaced(Builder& builder, Value x, int first, int end, const Shape& sizes) {
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + end), sizes.begin(), sizes.end());
  return ops::reshape(builder, x, shape);
}

Value flattened(Call& call) {
  const Value x = ops::with_rank(call.builder, call.self(), 1);
  const int first = call.axis("start_dim", x, 0), end = call.axis("end_dim", x, -1) + 1;
  if (end <= first) fail("the last axis comes before the first");
  return with_axes_replaced(call.builder, x, first, end,
                            {element_count(Shape(x.shape().begin() + first, x.shape().begin() + end))});
}

// Export has decided that no open size is 1.
Value squeezed(Call& call) {
  const Value x = call.self();
  const bool is_all = !call.has("dim");
  const Ints given = call.integers("dim");
  if (x.rank() == 0) return x;
  Ints axes = is_all ? identity_permutation(x.rank()) : ops::normalize_axes(given, x.rank());
  const std::vector<Size>& sizes = call.meta(0).sizes;
  const Ints asked = axes;
  std::erase_if(axes, [&](std::int64_t axis) {
    return axis >= std::ssize(sizes) || !sizes[axis].expression.empty() || sizes[axis].example != 1;
  });
  // PyTorch would squeeze an open axis too when its size is 1. A vector of one element then acts as the scalar does.
  for (const std::int64_t axis : asked) {
    if (axis >= std::ssize(sizes) || sizes[axis].expression.empty() || sizes.size() - axes.size() == 1) continue;
    const Dim& size = x.shape()[axis];
    call.builder.require_less_equal(1, max(size - 1, 1 - size),
                                    "the model squeezes an open axis, so it was not exported for a size of 1 there");
  }
  return ops::squeeze(call.builder, x, axes);
}

Value expanded(Call& call) {
  call.ignore({"implicit"});
  Shape shape = call.has("other") ? call.tensor("other").shape() : call.sizes(1);
  const Value x = ops::with_rank(call.builder, call.self(), static_cast<int>(shape.size()));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) shape[axis] = x.shape()[axis];
  }
  return ops::broadcast_to(call.builder, x, shape);
}

Value moved(Call& call) {
  const Value x = call.self();
  const Ints given_sources = call.integers("source"), given_targets = call.integers("destination");
  if (x.rank() == 0) return x;
  const Ints sources = ops::normalize_axes(given_sources, x.rank()),
             targets = ops::normalize_axes(given_targets, x.rank());
  if (sources.size() != targets.size()) fail("each axis needs one destination");
  Ints axes(x.rank(), -1), others = identity_permutation(x.rank());
  for (std::size_t i = 0; i < sources.size(); ++i) std::erase(others, axes[targets[i]] = sources[i]);
  auto next = others.begin();
  for (std::int64_t& axis : axes) axis = axis < 0 ? *next++ : axis;
  return call.builder.transpose(x, axes);
}

Value sliced(Call& call, Value x) {
  const auto bound = [&](Key key) { return call.has(key) ? call.factor(key, DType::i64) : Value(); };
  const Value start = bound("start"), end = bound("end");
  const std::int64_t axis = call.integer("dim", 0);
  return ops::slice_axis(call.builder, x, axis, start, end, call.integer("step", 1), call.node_name());
}

Value selected(Call& call, Value x) { return ops::take(call.builder, x, call.number("index"), call.integer("dim")); }

Value narrowed(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.self();
  const int axis = call.axis("dim", x);
  const Dim size = x.shape()[axis], length = call.size("length");
  const Value given = call.factor("start", DType::i64);
  const Value from_front =
      ops::where(builder, ops::less(builder, given, 0), ops::add(builder, given, builder.size(size)), given);
  const Dim start = builder.to_size(from_front, call.node_name(), size);
  builder.require_less_equal(0, min(min(start, length), size - start - length), "the range does not fit in the axis");
  return ops::narrow(builder, x, axis, start, length);
}

// Export has fixed how many parts there are.
Values parts_of_size(Call& call, Value x, const Dim& size) {
  const std::int64_t axis = call.integer("dim", 0), count = static_cast<std::int64_t>(call.result_count());
  if (count == 0) return {};
  Shape lengths(count, size);
  lengths.back() = size_along(x, axis) - size * (count - 1);
  call.builder.require_less_equal(
      lengths.back(), size, fmt::format("the model was exported only for a split into {}", count_of(count, "part")));
  return ops::split(call.builder, x, lengths, axis);
}

Values split(Call& call) {
  const Value x = call.self();
  if (call.argument(1).kind != Argument::Kind::list) return parts_of_size(call, x, call.size(1));
  return ops::split(call.builder, x, call.sizes(1), call.integer("dim", 0));
}

Values tensor_split(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.self();
  const int axis = call.axis("dim", x, 0);
  Values bounds = {Value()};
  if (call.has("sections")) {
    const Dim size = x.shape()[axis], count = call.integer("sections");
    if (count != static_cast<std::int64_t>(call.result_count())) fail("it has the wrong number of results");
    for (std::int64_t i = 1; i < count.value(); ++i)
      bounds.push_back(builder.size(floor_divide(size, count) * i + min(modulo(size, count), i)));
  } else if (call.argument("indices").kind == Argument::Kind::list) {
    for (const Dim& index : call.sizes("indices")) bounds.push_back(builder.size(index));
  }
  bounds.emplace_back();
  Values parts;
  for (std::size_t i = 0; i + 1 < bounds.size(); ++i)
    parts.push_back(ops::slice_axis(builder, x, axis, bounds[i], bounds[i + 1], 1));
  return parts;
}

Values unbound(Call& call) {
  const Value x = call.self();
  const int axis = call.axis("dim", x, 0);
  return mapped(ops::split(call.builder, x, Shape(call.result_count(), 1), axis),
                [&](Value part) { return ops::squeeze(call.builder, part, {axis}); });
}

Value diagonal(Call& call, Value x) {
  return ops::diagonal_of(call.builder, x, call.integer("offset", 0), call.integer("dim1", 0), call.integer("dim2", 1));
}

// Strides count in the storage. If the operand covers a part of that without gaps, this reads its elements in order.
Value strided(Call& call, Value x) {
  Builder& builder = call.builder;
  const TensorMeta& meta = call.meta(0);
  Ints order = identity_permutation(static_cast<int>(meta.sizes.size()));
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t axis) { return meta.strides[axis].example; });
  const TensorMeta sorted{meta.dtype, false, permute(meta.sizes, order), permute(meta.strides, order)};
  if (!sorted.is_contiguous()) call.refuse("an operand that has gaps", "call contiguous() on it first");
  const Shape shape = call.sizes("size"), strides = call.sizes("stride");
  if (shape.size() != strides.size()) fail("it needs a stride for each size");
  Value places = builder.size(0);
  if (call.has("storage_offset"))
    places = ops::subtract(builder, call.number("storage_offset"), call.frame.reading.inputs.evaluate(meta.offset));
  require_true(builder, ops::less(builder, -1, places), "as_strided reads before the start of its operand");
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Value position = ops::positions(builder, shape[axis], axis, static_cast<int>(shape.size()));
    places = ops::add(builder, places, ops::multiply(builder, position, builder.size(strides[axis])));
  }
  return ops::gather(builder, ops::flatten(builder, ops::transpose(builder, x, order)), {places}, 0);
}

// A copy of the first argument, with `src` written into a view of it.
Value with_view_replaced(Call& call, Value (*view_of)(Call&, Value)) {
  Tensor whole(call.self());
  const Value part = view_of(call, whole.read(call.builder));
  whole.view(part).write(call.builder,
                         ops::broadcast_to(call.builder, call.operand("src", part.dtype()), part.shape()));
  return whole.read(call.builder);
}

Value converted(Call& call) {
  call.ignore({"copy", "other"});
  return call.self();
}

}  // namespace

void add_view_operators(OperatorTable& table) {
  const auto add = [&](std::string_view names, const std::function<Results(Call&)>& build,
                       Sharing sharing = Sharing::always) { table.add(names, build, sharing, Complex::by_parts); };
  const auto add_with_copy = [&](const std::string& name, const std::function<Results(Call&)>& build) {
    add(name, build);
    add(name + "_copy", build, Sharing::never);
  };
  for (const auto& [name, view_of] : {std::pair<std::string, Value (*)(Call&, Value)>("slice", sliced),
                                      {"select", selected},
                                      {"diagonal", diagonal},
                                      {"as_strided", strided}}) {
    add_with_copy(name, [view_of = view_of](Call& call) { return view_of(call, call.self()); });
    add(
        name + "_scatter", [view_of = view_of](Call& call) { return with_view_replaced(call, view_of); },
        Sharing::never);
  }
  add_with_copy("alias", [](Call& call) { return call.self(); });
  add_with_copy("detach", [](Call& call) {
    const Value x = call.self();
    return is_float(x.dtype()) ? call.builder.map(Fn::stop_gradient, {x}) : x;
  });
  add("lift_fresh positive resolve_conj resolve_neg", [](Call& call) { return call.self(); });
  add("to type_as contiguous", converted, Sharing::if_unchanged);
  add("clone _to_copy lift_fresh_copy prims.convert_element_type", converted, Sharing::never);

  add_with_copy("view", reshaped);
  add("view_as _unsafe_view", reshaped);
  add("reshape reshape_as", reshaped, Sharing::if_viewable);
  add("flatten ravel", flattened, Sharing::if_viewable);
  add("unflatten", [](Call& call) {
    const Value x = call.self();
    const int axis = call.axis("dim", x);
    return with_axes_replaced(call.builder, x, axis, axis + 1, call.sizes("sizes"));
  });
  add_with_copy("squeeze", squeezed);
  add_with_copy("unsqueeze",
                [](Call& call) { return ops::expand_dims(call.builder, call.self(), {call.integer("dim")}); });
  add_with_copy("expand", expanded);
  add("expand_as broadcast_to", expanded);

  add_with_copy("permute", [](Call& call) { return ops::transpose(call.builder, call.self(), call.integers("dims")); });
  const auto swap = [](Call& call) {
    const Value x = call.self();
    const std::int64_t first = call.integer(1, -2), second = call.integer(2, -1);
    return x.rank() < 2 ? x : ops::swapaxes(call.builder, x, first, second);
  };
  add_with_copy("transpose", swap);
  add_with_copy("t", swap);
  add("swapaxes swapdims mT", swap);
  add("numpy_T", [](Call& call) {
    const Value x = call.self();
    const Ints axes = identity_permutation(x.rank());
    return call.builder.transpose(x, {axes.rbegin(), axes.rend()});
  });
  add("movedim moveaxis", moved);

  add_with_copy("narrow", narrowed);
  add_with_copy("split", split);
  add_with_copy("split_with_sizes", split);
  add("unsafe_split unsafe_split_with_sizes", split);
  add("chunk unsafe_chunk", [](Call& call) {
    const Value x = call.self();
    return parts_of_size(call, x, ceil_divide(size_along(x, call.integer("dim", 0)), max(call.integer("chunks"), 1)));
  });
  add("tensor_split", tensor_split);
  add_with_copy("unbind", unbound);
  add_with_copy("unfold", [](Call& call) {
    Builder& builder = call.builder;
    const Value x = call.self(), line = ops::with_rank(builder, x, 1);
    const int axis = call.axis("dimension", line);
    const Dim size = call.size("size");
    const Value windows =
        ops::moveaxis(builder, ops::frames(builder, line, axis, size, call.size("step")), axis + 1, -1);
    return x.rank() == 0 ? builder.reshape(windows, {size}) : windows;
  });
}

}  // namespace ingot::pytorch
