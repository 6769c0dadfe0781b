#include "codegen/kernel/elements.h"

#include <algorithm>
#include <cmath>

#include "codegen/kernel/blocks.h"
#include "codegen/kernel/byte_tables.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// Past this many terms, the rounding of an f32 running sum shows, so it is kept in f64.
constexpr std::int64_t kLongestSingleSum = 1 << 14;

// The index into a view's input.
Shape viewed_index(const Node& view, Shape index) {
  const Shape& from = view.inputs[0].shape();
  const Shape& to = view.output().shape();
  if (view.op == Op::reshape) return reshaped_index(index, to, from);
  if (view.op == Op::transpose) return permute(index, inverse_permutation(view.as<op::Transpose>().axes));
  if (view.op == Op::broadcast) {
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      // The stride is 0 for a size of 1, which may be known only at run time.
      if (from[axis] != to[axis]) index[axis] = index[axis] * (min(from[axis], 2) - 1);
    }
    return index;
  }
  const auto [starts, shape, steps] = view.as<op::Slice>();
  for (std::size_t axis = 0; axis < from.size(); ++axis) index[axis] = starts[axis] + index[axis] * steps[axis];
  return index;
}

// Whether it is a constant that needs no check of its range.
bool is_shift_count(Value count) {
  return count.constant() != nullptr && std::ranges::all_of(count.constant()->integers(), [&](std::int64_t each) {
           return each >= 0 && each < bits_of(count.dtype());
         });
}

// Half-precision arithmetic leaves its result in f32. What is loaded or cast is already rounded.
bool has_excess_precision(Value value) {
  if (!is_half(value.dtype())) return false;
  const Node* node = value.node();
  while (node != nullptr && (trait_of(*node) == Trait::view || node->op == Op::gather)) node = node->inputs[0].node();
  return node != nullptr && node->op != Op::constant && (node->op != Op::map || node->function() != Fn::cast);
}

}  // namespace

// Reshaping a run of axes at a time keeps divisions off the axes that do not change.
Shape reshaped_index(const Shape& index, const Shape& from, const Shape& to) {
  const auto part = [](const Shape& dims, std::size_t first, std::size_t last) {
    return Shape(dims.begin() + first, dims.begin() + last);
  };
  std::size_t front = 0, back = 0;
  const std::size_t shorter = std::min(from.size(), to.size());
  while (front < shorter && from[front] == to[front]) ++front;
  while (front + back < shorter && from[from.size() - 1 - back] == to[to.size() - 1 - back]) ++back;
  const Dim position = flatten(part(index, front, from.size() - back), part(from, front, from.size() - back));
  Shape result = unflatten(position, part(to, front, to.size() - back));
  result.insert(result.begin(), index.begin(), index.begin() + front);
  result.insert(result.end(), index.end() - back, index.end());
  return result;
}

Shape stretched_index(const Shape& index, const Shape& operand) {
  Shape result(operand.size());
  for (std::size_t axis = 0; axis < operand.size(); ++axis) result[axis] = operand[axis] == 1 ? 0 : index[axis];
  return result;
}

std::pair<Shape, Shape> dot_indices(const Node& dot, const Shape& index, const Dim& k) {
  Shape left = stretched_index(index, dot.inputs[0].shape()), right = stretched_index(index, dot.inputs[1].shape());
  left.back() = k;
  right[right.size() - 2] = k;
  right.back() = index.back();
  return {left, right};
}

Elements::Elements(Emitter& emitter, const Block& region) : emitter_(emitter) {
  for (const auto& node : region.nodes) inside_.emplace(node.get(), static_cast<int>(inside_.size()));
}

Scalar Elements::at(Value value, const Shape& index) {
  if (const auto found = supplied_.find(value); found != supplied_.end()) return found->second;
  // Only a loop that never runs reads an empty tensor.
  if (element_count(value.shape()) == 0) return emitter_.literal(value.dtype(), 0);
  for (const Computed& earlier : computed_[value]) {
    if (earlier.index == index && earlier.floor == emitter_.floor) return earlier.scalar;
  }
  const bool in_output = stashed_ && value == stash_;
  const Scalar scalar = computes(value) && !in_output
                            ? compute(*value.node(), index)
                            : emitter_.load(in_output ? emitter_.output() : emitter_.input(value), value.dtype(),
                                            flatten(index, value.shape()));
  return computed_[value].emplace_back(Computed{index, emitter_.floor, scalar}).scalar;
}

std::optional<Elements::Place> Elements::place_of(Value value, Shape index, bool widens) const {
  for (; computes(value); value = value.node()->inputs[0]) {
    if (widens && value.map_if(Fn::cast) != nullptr && value.dtype() == DType::f32) {
      const DType from = value.node()->inputs[0].dtype();
      if (is_half(from) || from == DType::i8 || from == DType::u8) continue;
    }
    if (trait_of(*value.node()) != Trait::view) return std::nullopt;
    index = viewed_index(*value.node(), std::move(index));
  }
  return Place{value, flatten(index, value.shape())};
}

Value Elements::dense_source(Value value) const {
  while (computes(value) && value.node()->op == Op::reshape) value = value.node()->inputs[0];
  return computes(value) ? Value() : value;
}

void Elements::for_each_index(const Shape& shape, const std::function<void(Scope*, const Shape&)>& body,
                              const Ints& inner_axes) {
  if (element_count(shape) == 0) return;
  Ints axes = identity_permutation(static_cast<int>(shape.size()));
  std::erase_if(axes, [&](std::int64_t axis) { return std::count(inner_axes.begin(), inner_axes.end(), axis) > 0; });
  axes.insert(axes.end(), inner_axes.begin(), inner_axes.end());
  Shape index(shape.size());
  Scope* scope = emitter_.open_loops(emitter_.root(), shape, axes, index);
  body(scope, index);
  emitter_.close(scope, emitter_.root());
}

std::string Elements::dense_buffer(Value value) {
  const Value source = dense_source(value);
  return source && (computed_dtype(value.dtype()) == value.dtype() || value.dtype() == DType::string)
             ? emitter_.input(source)
             : copy_to_scratch(value, computed_dtype(value.dtype()));
}

std::string Elements::copy_to_scratch(Value value, DType dtype) {
  std::string buffer = emitter_.scratch({dtype, value.shape()});
  for_each_index(value.shape(), [&](Scope* scope, const Shape& index) {
    emitter_.store(scope, buffer, dtype, flatten(index, value.shape()), at(value, index));
  });
  return buffer;
}

Scalar Elements::compute(const Node& node, const Shape& index) {
  if (trait_of(node) == Trait::view) return view(node, index);
  switch (node.op) {
    case Op::constant:
      return emitter_.literal(*node.output().constant());
    case Op::sizes:
      return sizes(node, index);
    case Op::iota:
      return emitter_.cast(emitter_.index(index[node.axis()]), node.output().dtype());
    case Op::blocks:
      return PackedBlocks(emitter_, node).at(index[0], index[1]);
    case Op::map:
      return map(node, index);
    case Op::gather:
      return gather(node, index);
    case Op::reduce:
      return reduce(node, index);
    case Op::window:
      return window(node, index);
    case Op::dot:
      return dot(node, index);
    default:
      INGOT_ASSERT(node.op == Op::conv);
      return conv(node, index);
  }
}

Scalar Elements::view(const Node& node, const Shape& index) {
  const Shape source = viewed_index(node, index);
  // A counter's range can simplify it away, as i // 3 is 0 for i below 3 * min(n, 1), yet n may be 0.
  Scope* const outer = emitter_.floor;
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    const bool may_be_empty = node.inputs[0].shape()[axis].low() <= 0;
    const auto is_counter = [](const Dim& symbol) { return is_local(*symbol.as_symbol()); };
    if (may_be_empty && std::ranges::none_of(symbols_of(source[axis]), is_counter))
      emitter_.floor = emitter_.scope_of(index);
  }
  Scalar scalar = at(node.inputs[0], source);
  emitter_.floor = outer;
  return scalar;
}

Value Elements::reals_behind_bytes(const Node& node) const {
  const Value bytes = node.inputs[0];
  if (node.function() != Fn::cast || node.output().dtype() != DType::f32 || bytes.dtype() != DType::u8) return {};
  const Node* narrowing = computes(bytes) && !find_byte_table(bytes, inside_) ? bytes.map_if(Fn::cast) : nullptr;
  return narrowing != nullptr && narrowing->inputs[0].dtype() == DType::f32 ? narrowing->inputs[0] : Value();
}

std::optional<Elements::Limited> Elements::limited_behind(Value bytes) const {
  const auto inner = [&](Value value, Fn function) { return computes(value) ? value.map_if(function) : nullptr; };
  const auto limit_of = [](const Node* map) -> std::optional<std::int64_t> {
    const Array* limit = map != nullptr ? map->inputs[1].constant() : nullptr;
    if (limit == nullptr || limit->size() != 1 || map->inputs[0].type() != map->output().type()) return std::nullopt;
    return limit->integer(0) >= 0 && limit->integer(0) <= 255 ? std::optional(limit->integer(0)) : std::nullopt;
  };
  const Node* narrowing = bytes.dtype() == DType::u8 ? inner(bytes, Fn::cast) : nullptr;
  if (narrowing == nullptr || narrowing->inputs[0].dtype() != DType::i32) return std::nullopt;
  const Node* upper = inner(narrowing->inputs[0], Fn::minimum);
  const std::optional<std::int64_t> high = limit_of(upper);
  if (!high || find_byte_table(bytes, inside_)) return std::nullopt;
  const Node *rectifier = inner(upper->inputs[0], Fn::relu), *lower = inner(upper->inputs[0], Fn::maximum);
  const std::optional<std::int64_t> low = rectifier != nullptr ? 0 : limit_of(lower);
  if (!low) return std::nullopt;
  return Limited{upper->output(), *low > 0 ? upper->inputs[0] : (rectifier != nullptr ? rectifier : lower)->inputs[0],
                 *high};
}

Scalar Elements::map(const Node& node, const Shape& index) {
  const Fn function = node.function();
  if (const std::optional<ByteTable> table = find_byte_table(node.output(), inside_))
    return emitter_.look_up(table->results, at(table->source, index));
  if (const Value reals = reals_behind_bytes(node)) {
    // The bytes would only be packed and unpacked again. This order of operands makes a NaN 0.
    const Scalar low = emitter_.call("at_least", DType::f32, {emitter_.literal(DType::f32, 0), at(reals, index)});
    return emitter_.call(Fn::trunc, DType::f32,
                         {emitter_.call("at_most", DType::f32, {low, emitter_.literal(DType::f32, 255)})});
  }
  if (const std::optional<Limited> limited = limited_behind(node.output())) {
    // Processors limit integers to a byte's range as they pack them.
    Scalar wide = at(limited->unsaturated, index);
    if (limited->high < 255)
      wide = emitter_.call(Fn::minimum, DType::i32,
                           {wide, emitter_.literal(DType::i32, static_cast<double>(limited->high))});
    return emitter_.call("saturate_u8", DType::u8, {wide});
  }
  if (function == Fn::cast && node.output().dtype() == DType::i32) {
    if (const std::optional<Limited> limited = limited_behind(node.inputs[0])) return at(limited->result, index);
  }
  auto arguments = mapped(node.inputs, [&](Value input) { return at(input, stretched_index(index, input.shape())); });
  const DType from = node.inputs[0].dtype(), to = node.output().dtype();
  if (function == Fn::cast && from == to && is_storage_type(to)) return arguments[0];
  if (function == Fn::cast && has_excess_precision(node.inputs[0])) arguments[0] = emitter_.cast(arguments[0], from);
  if (function == Fn::cast) return emitter_.cast(emitter_.decode(arguments[0], from), to);
  if (function == Fn::bitcast) return emitter_.bitcast(arguments[0], from, to);
  const DType dtype = computed_dtype(to);
  if (from == DType::boolean && function != Fn::where && !is_logical(function)) {
    // A vector holds true as -1, which would compare below false.
    for (Scalar& argument : arguments) argument = emitter_.cast(argument, DType::i32);
  }
  if (dtype == DType::f32 && (function == Fn::maximum || function == Fn::minimum))
    return clamp(function, arguments[0], arguments[1]);
  if (function == Fn::right_shift && is_shift_count(node.inputs[1]))
    return emitter_.call("shift_down", dtype, arguments);
  const auto* exponent = function == Fn::power ? std::get_if<Array>(&arguments[1].operand.content) : nullptr;
  if (exponent != nullptr && is_float(dtype) && (exponent->real(0) == 2 || exponent->real(0) == 3)) {
    // Within an ulp of pow, which has no vector form. GELU's tanh form takes a cube.
    const Scalar square = emitter_.call(Fn::multiply, dtype, {arguments[0], arguments[0]});
    return exponent->real(0) == 2 ? square : emitter_.call(Fn::multiply, dtype, {square, arguments[0]});
  }
  return emitter_.call(function, dtype, arguments);
}

// Against a literal that is not NaN, as in a clip, one comparison does.
Scalar Elements::clamp(Fn function, const Scalar& a, const Scalar& b) {
  const auto* limit = std::get_if<Array>(&b.operand.content);
  if (limit == nullptr || std::isnan(limit->real(0))) return emitter_.call(function, DType::f32, {a, b});
  const bool raises = function == Fn::maximum;
  if (limit->real(0) != 0) return emitter_.call(raises ? "at_least" : "at_most", DType::f32, {a, b});
  if (raises && !std::signbit(limit->real(0))) {
    // Adding 0 turns -0 into 0, as maximum does, and costs less than a select.
    return emitter_.call(Fn::add, DType::f32, {emitter_.call("at_least", DType::f32, {a, b}), b});
  }
  return emitter_.call(Fn::where, DType::f32,
                       {emitter_.call(raises ? Fn::less_equal : Fn::greater_equal, DType::boolean, {a, b}), b, a});
}

Scalar Elements::sizes(const Node& node, const Shape& index) {
  const Shape values = node.as<op::Sizes>().values;
  const Dim position = flatten(index, node.output().shape());
  if (position.is_constant()) return emitter_.index(values.at(position.value()));
  Scalar chosen = emitter_.index(values[0]);
  for (std::int64_t i = 1; i < std::ssize(values); ++i) {
    const Scalar here = emitter_.call(Fn::equal, DType::boolean, {emitter_.index(position), emitter_.index(i)});
    chosen = emitter_.call(Fn::where, DType::i64, {here, emitter_.index(values[i]), chosen});
  }
  return chosen;
}

Scalar Elements::gather(const Node& node, const Shape& index) {
  const Value x = node.inputs[0];
  const auto first = index.begin() + node.axis(), last = first + node.inputs[1].rank();
  Shape source(index.begin(), first);
  for (std::size_t i = 1; i < node.inputs.size(); ++i)
    source.push_back(emitter_.lookup(at(node.inputs[i], Shape(first, last)), x.shape()[source.size()]));
  source.insert(source.end(), last, index.end());
  return at(x, source);
}

Scalar Elements::fold(const Node& node, Fn function, const Shape& index, const Dim& count, const TermBuilder& term) {
  const DType dtype = computed_dtype(node.output().dtype());
  Scope* outer = emitter_.scope_of(index);
  const Emitter::Accumulator accumulator = emitter_.declare(outer, function, dtype, count.high() > kLongestSingleSum);
  if (count != 0) {
    const auto [inner, value] = term(outer);
    emitter_.accumulate(inner, accumulator, value);
    emitter_.close(inner, outer);
  }
  return emitter_.total(outer, accumulator);
}

Scalar Elements::reduce(const Node& node, const Shape& index) {
  const Value x = node.inputs[0];
  const Ints axes = node.as<op::Reduce>().axes;
  return fold(node, node.function(), index, element_count(permute(x.shape(), axes)), [&](Scope* scope) {
    Shape source = index;
    scope = emitter_.open_loops(scope, x.shape(), axes, source);
    const Scalar value = at(x, source);
    if (x == stash_ && !stashed_) {
      emitter_.store(scope, emitter_.output(), x.dtype(), flatten(source, x.shape()), value);
      stashed_ = true;
    }
    return std::pair(scope, value);
  });
}

Loop Elements::open_taps(Scope* scope, const Dim& first, const Dim& taps, std::int64_t dilation, const Dim& size) {
  return emitter_.open_loop(scope, max(ceil_divide(-first, dilation), 0),
                            min(ceil_divide(size - first, dilation), taps), taps);
}

Scalar Elements::window(const Node& node, const Shape& index) {
  const Value x = node.inputs[0];
  const auto pool = node.as<op::Window>();
  return fold(node, pool.function, index, element_count(pool.window), [&](Scope* scope) {
    const auto& [function, window, strides, dilations, before, after] = pool;
    Shape source;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Dim first = index[axis] * strides[axis] - before[axis];
      const bool padded = before[axis].high() > 0 || after[axis].high() > 0;
      const Loop taps = padded ? open_taps(scope, first, window[axis], dilations[axis], x.shape()[axis])
                               : emitter_.open_loop(scope, window[axis]);
      source.push_back(first + taps.position * dilations[axis]);
      scope = taps.scope;
    }
    return std::pair(scope, at(x, source));
  });
}

Scalar Elements::factor(const Node& node, std::size_t input, const Shape& index) {
  return emitter_.cast(at(node.inputs[input], index), computed_dtype(node.output().dtype()));
}

Scalar Elements::dot(const Node& node, const Shape& index) {
  const Dim& depth = node.inputs[0].shape().back();
  return fold(node, Fn::add, index, depth, [&](Scope* scope) {
    const Loop k = emitter_.open_loop(scope, depth);
    const auto [left, right] = dot_indices(node, index, k.position);
    const Scalar a = factor(node, 0, left), b = factor(node, 1, right);
    return std::pair(k.scope, emitter_.call(Fn::multiply, a.operand.dtype, {a, b}));
  });
}

Scalar Elements::conv(const Node& node, const Shape& index) {
  const Value x = node.inputs[0], w = node.inputs[1];
  const int axes = x.rank() - 2;
  const auto conv = node.as<op::Conv>();
  const Dim depth = element_count(Shape(w.shape().begin(), w.shape().end() - 1));
  // Taps that miss the input are skipped. So the fill is taken from each element, and all its products are added after.
  const Scalar filler = emitter_.literal(DType::i32, static_cast<double>(conv.fill));
  Scalar inside = fold(node, Fn::add, index, depth, [&](Scope* scope) {
    const auto& [strides, dilations, spread, before, after, groups, fill] = conv;
    Shape source = {index[0]}, tap;
    for (int axis = 0; axis < axes; ++axis) {
      const Dim& size = x.shape()[axis + 1];
      const Dim first = index[axis + 1] * strides[axis] - before[axis];
      const bool padded = spread[axis] == 1 && (before[axis].high() > 0 || after[axis].high() > 0);
      const Loop taps = padded ? open_taps(scope, first, w.shape()[axis], dilations[axis], size)
                               : emitter_.open_loop(scope, w.shape()[axis]);
      Loop element{first + taps.position * dilations[axis], taps.scope};
      if (spread[axis] > 1) {
        // Runs once if the tap lands on an element, and not at all if it lands between two.
        element = emitter_.open_loop(taps.scope, max(ceil_divide(element.position, spread[axis]), 0),
                                     min(floor_divide(element.position, spread[axis]) + 1, size), size, true);
      }
      tap.push_back(taps.position);
      source.push_back(element.position);
      scope = element.scope;
    }
    const Loop channel = emitter_.open_loop(scope, w.shape()[axes]);
    const Dim group = groups == 1 ? 0 : floor_divide(index.back(), floor_divide(w.shape().back(), groups));
    source.push_back(group * w.shape()[axes] + channel.position);
    tap.insert(tap.end(), {channel.position, index.back()});
    Scalar a = factor(node, 0, source);
    if (fill != 0) a = emitter_.call(Fn::subtract, DType::i32, {a, filler});
    return std::pair(channel.scope, emitter_.call(Fn::multiply, a.operand.dtype, {a, factor(node, 1, tap)}));
  });
  if (conv.fill == 0) return inside;
  const Scalar filled = fold(node, Fn::add, index, depth, [&](Scope* scope) {
    Shape tap(w.rank(), index.back());
    scope = emitter_.open_loops(scope, w.shape(), identity_permutation(axes + 1), tap);
    return std::pair(scope, emitter_.call(Fn::multiply, DType::i32, {filler, factor(node, 1, tap)}));
  });
  return emitter_.call(Fn::add, DType::i32, {inside, filled});
}

}  // namespace ingot::codegen
