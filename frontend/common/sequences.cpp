#include "frontend/common/sequences.h"

#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"
#include "frontend/common/context.h"

namespace ingot::reader {
namespace {

// A packed sequence of a known length up to this becomes a list when its elements cease to be alike.
constexpr std::int64_t kLongestList = 256;
constexpr const char* kUnlike = "the tensors in this sequence may differ along only one axis";

[[noreturn]] void refuse_unlike(const Type& a, const Type& b) {
  throw Refusal(Error(fmt::format("a sequence of {} and {} needs a length and positions that are known when compiling",
                                  to_string(a), to_string(b)),
                      "otherwise its tensors may differ along only one axis"));
}

void assert_all(Builder& builder, Value conditions, const char* message) {
  builder.add_node(op::Assert{message},
                   {ops::reduce(builder, Fn::logical_and, conditions, identity_permutation(conditions.rank()), false)});
}

// The position as an i64 that counts from the front. It must be below `count`, or with `may_be_end` equal to it.
Value checked_position(Builder& builder, Value position, const Dim& count, bool may_be_end = false) {
  if (!is_integer(position.dtype())) fail("a position must be an integer, not {}", to_string(position.type()));
  position = builder.cast(position, DType::i64);
  if (const auto fixed = evaluate_constant(position)) position = builder.constant(*fixed);
  const Dim last = may_be_end ? count : count - 1;
  if (position.known()) {
    const Dim given = position.known()->front();
    const std::string message =
        fmt::format("position {} is out of range for a sequence of length {}", to_string(given), to_string(count));
    builder.require_less_equal(-count, given, message);
    builder.require_less_equal(given, last, message);
    return builder.size(given + min(max(-given, 0), 1) * count);
  }
  const Value inside = builder.map(Fn::logical_and, {builder.map(Fn::greater_equal, {position, builder.size(-count)}),
                                                     builder.map(Fn::less_equal, {position, builder.size(last)})});
  assert_all(builder, inside, "a position is out of range for its sequence");
  return ops::where(builder, ops::less(builder, position, 0), ops::add(builder, position, builder.size(count)),
                    position);
}

std::optional<std::int64_t> fixed_place(Value place) {
  return place.known() && is_static(*place.known()) ? std::optional(place.known()->front().value()) : std::nullopt;
}

bool is_known_as(Value place, const Dim& size) { return place.known() && place.known()->front() == size; }

// The first row of a ragged element.
Value first_row(Builder& builder, const Sequence& sequence, Value place) {
  const Value earlier = ops::less(builder, ops::positions(builder, length_of(sequence)), place);
  return ops::sum(builder, ops::where(builder, earlier, sequence.lengths, 0), {0}, false);
}

Dim room_for_element(const Sequence& sequence) { return sequence.longest.value_or(sequence.rows.shape()[0]); }

Dim ragged_length(Builder& builder, const Sequence& sequence, Value place, const std::string& size_hint) {
  if (sequence.chunked && place.known())
    return max(min(*sequence.longest, sequence.rows.shape()[0] - place.known()->front() * *sequence.longest), 0);
  return builder.to_size(ops::take(builder, sequence.lengths, place, 0), size_hint, room_for_element(sequence));
}

// `rows` with `added` put before row `start`, or at the end if that is null.
Value with_rows(Builder& builder, Value rows, Value start, Value added) {
  const Value all = ops::concatenate(builder, {rows, added}, 0);
  if (!start) return all;
  const Value row = ops::positions(builder, all.shape()[0]);
  const Value past = ops::subtract(builder, row, start);
  const Value count = builder.size(added.shape()[0]);
  const Value later =
      ops::where(builder, ops::less(builder, past, count), ops::add(builder, past, builder.size(rows.shape()[0])),
                 ops::subtract(builder, row, count));
  return ops::gather(builder, all, {ops::where(builder, ops::less(builder, past, 0), row, later)}, 0);
}

Value without_rows(Builder& builder, Value rows, Value start, const Dim& count) {
  const Dim kept = rows.shape()[0] - count;
  if (is_known_as(start, kept)) return ops::narrow(builder, rows, 0, 0, kept);
  const Value row = ops::positions(builder, kept);
  const Value later = ops::add(builder, row, builder.size(count));
  return ops::gather(builder, rows, {ops::where(builder, ops::less(builder, row, start), row, later)}, 0);
}

// The elements stacked along a new first axis. Ragged ones must turn out to be alike.
Value stacked(Builder& builder, const Sequence& sequence, const std::string& size_hint) {
  if (!sequence.lengths) return sequence.rows;
  const Value greatest = ops::maximum(builder, ops::reduce(builder, Fn::maximum, sequence.lengths, {0}, false), 0);
  assert_all(builder, ops::equal(builder, sequence.lengths, greatest), "the tensors to be joined differ in shape");
  Shape shape = sequence.rows.shape();
  shape[0] = builder.to_size(greatest, size_hint, room_for_element(sequence));
  shape.insert(shape.begin(), length_of(sequence));
  return ops::moveaxis(builder, builder.reshape(sequence.rows, shape), 1, sequence.axis + 1);
}

// Elements stacked along the first axis, concatenated along their own `axis`.
Value merged(Builder& builder, Value stack, int axis) {
  const Value moved = ops::moveaxis(builder, stack, 0, axis);
  Shape shape = moved.shape();
  shape[axis + 1] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis);
  return builder.reshape(moved, shape);
}

// x cut along an axis into `count` equal parts.
Sequence split_evenly(Builder& builder, Value x, int axis, const Dim& count, const Dim& length) {
  Shape shape = x.shape();
  shape[axis] = length;
  shape.insert(shape.begin() + axis, count);
  x = ops::with_size(builder, x, axis, count * length, "the lengths do not add up to the size of the axis");
  return unbind(builder, builder.reshape(x, shape), axis);
}

bool could_be_list(const Sequence& sequence) {
  const Dim count = length_of(sequence);
  return !sequence.lengths && count.is_constant() && count.value() <= kLongestList;
}

}  // namespace

Packing Packing::ragged_along(int along) const {
  if (axis == along) return *this;
  if (axis) throw Refusal(Error(kUnlike, "unless its length and positions are known when compiling"));
  Packing ragged{element, along, element.shape[along]};
  ragged.element.shape[along] = 0;
  return ragged;
}

Packing packing_of(const Sequence& sequence) {
  if (!sequence.rows) {
    if (sequence.listed.empty()) fail_on_shape("the sequence is empty");
    Packing packing{sequence.listed[0].type()};
    for (const Value tensor : sequence.listed) packing = join(packing, {tensor.type()});
    return packing;
  }
  Type element = sequence.rows.type();
  element.shape.erase(element.shape.begin());
  if (!sequence.lengths) return {element};
  element.shape.insert(element.shape.begin() + sequence.axis, 0);
  return {element, sequence.axis, sequence.longest};
}

Packing join(Packing a, Packing b) {
  const Type first = a.element, second = b.element;
  if (first.dtype != second.dtype || first.rank() != second.rank()) refuse_unlike(first, second);
  // Sizes that are only written differently may well be equal, so an axis that is known to differ goes first.
  std::optional<int> along = a.axis ? a.axis : b.axis;
  for (int axis = 0; !along && axis < first.rank(); ++axis) {
    if (provably_different(first.shape[axis], second.shape[axis])) along = axis;
  }
  for (int axis = 0; !along && axis < first.rank(); ++axis) {
    if (first.shape[axis] != second.shape[axis]) along = axis;
  }
  if (!along) return a;
  a = a.ragged_along(*along);
  b = b.ragged_along(*along);
  for (int axis = 0; axis < first.rank(); ++axis) {
    if (provably_different(a.element.shape[axis], b.element.shape[axis])) refuse_unlike(first, second);
  }
  if (!a.longest || !b.longest) {
    a.longest.reset();
  } else if (!provably_less_equal(*b.longest, *a.longest)) {
    a.longest = max(*a.longest, *b.longest);
  }
  return a;
}

Sequence pack(Builder& builder, const Sequence& sequence, const Packing& packing) {
  Sequence packed{.axis = packing.axis.value_or(0), .longest = packing.longest};
  Shape row = packing.element.shape;
  if (packing.axis) row.erase(row.begin() + packed.axis);
  const auto fitted = [&](Value rows) {
    for (int axis = 1; axis < rows.rank(); ++axis) rows = ops::with_size(builder, rows, axis, row[axis - 1], kUnlike);
    return rows;
  };
  if (sequence.rows && (sequence.lengths || !packing.axis)) {
    packed.rows = fitted(sequence.rows);
    packed.lengths = sequence.lengths;
  } else if (sequence.rows) {
    const Value moved = ops::moveaxis(builder, sequence.rows, packed.axis + 1, 1);
    packed.rows = fitted(merged(builder, moved, 0));
    packed.lengths = ops::full(builder, {moved.shape()[0]}, builder.size(moved.shape()[1]));
  } else {
    Values parts;
    Shape lengths;
    for (const Value tensor : sequence.listed) {
      parts.push_back(fitted(packing.axis ? ops::moveaxis(builder, tensor, packed.axis, 0)
                                          : ops::expand_dims(builder, tensor, {0})));
      lengths.push_back(parts.back().shape()[0]);
    }
    row.insert(row.begin(), 0);
    packed.rows = parts.empty() ? ops::zeros(builder, row, packing.element.dtype) : ops::concatenate(builder, parts, 0);
    if (packing.axis) packed.lengths = builder.sizes(lengths, {std::ssize(lengths)});
  }
  return packed;
}

Dim length_of(const Sequence& sequence) {
  if (!sequence.rows) return std::ssize(sequence.listed);
  return (sequence.lengths ? sequence.lengths : sequence.rows).shape()[0];
}

Value element_at(Builder& builder, const Sequence& sequence, Value position, const std::string& size_hint) {
  const Value place = checked_position(builder, position, length_of(sequence));
  if (const auto fixed = fixed_place(place); fixed && !sequence.rows) return sequence.listed[*fixed];
  const Sequence packed = sequence.rows ? sequence : pack(builder, sequence, packing_of(sequence));
  if (!packed.lengths) return ops::take(builder, packed.rows, place, 0);
  const Dim start = packed.chunked && place.known() ? place.known()->front() * *packed.longest
                                                    : builder.to_size(first_row(builder, packed, place),
                                                                      size_hint + "_start", packed.rows.shape()[0]);
  const Dim length = ragged_length(builder, packed, place, size_hint);
  return ops::moveaxis(builder, ops::narrow(builder, packed.rows, 0, start, length), 0, packed.axis);
}

Sequence insert(Builder& builder, Sequence sequence, Value tensor, Value position) {
  const Value other = sequence.listed.empty() ? sequence.rows : sequence.listed[0];
  if (other && other.dtype() != tensor.dtype())
    fail("cannot put {} in a sequence of {}", to_string(tensor.type()), name_of(other.dtype()));
  const Dim count = length_of(sequence);
  const Value place = position ? checked_position(builder, position, count, true) : builder.size(count);
  const auto fixed = fixed_place(place);
  if (fixed && sequence.rows && could_be_list(sequence) && packing_of(sequence).element != tensor.type()) {
    for (std::int64_t i = 0; i < count.value(); ++i)
      sequence.listed.push_back(ops::take(builder, sequence.rows, builder.size(i), 0));
    sequence.rows = {};
  }
  if (!sequence.rows && (fixed || count == 0)) {
    sequence.listed.insert(sequence.listed.begin() + fixed.value_or(0), tensor);
    return sequence;
  }
  const Packing packing = join(packing_of(sequence), {tensor.type()});
  const Sequence added = pack(builder, {{tensor}}, packing);
  Sequence packed = pack(builder, sequence, packing);
  const Value before = is_known_as(place, count) ? Value() : place;
  packed.rows = with_rows(builder, packed.rows, before && packed.lengths ? first_row(builder, packed, place) : before,
                          added.rows);
  if (packed.lengths) packed.lengths = with_rows(builder, packed.lengths, before, added.lengths);
  return packed;
}

Sequence put(Builder& builder, Sequence sequence, Value tensor, Value position, const std::string& size_hint) {
  const Dim count = length_of(sequence);
  if (const auto fixed = fixed_place(position); fixed && *fixed >= 0 && *fixed < std::ssize(sequence.listed)) {
    sequence.listed[*fixed] = tensor;
    return sequence;
  }
  if (is_known_as(position, count)) return insert(builder, sequence, tensor, {});
  const auto is_like = [&](Value other) { return other.type() == tensor.type(); };
  if (sequence.rows ? packing_of(sequence) == Packing{tensor.type()} : std::ranges::all_of(sequence.listed, is_like))
    return {.rows = put_or_append(builder, pack(builder, sequence, {tensor.type()}).rows, tensor, position, size_hint)};
  assert_all(builder, ops::equal(builder, position, builder.size(count)),
             "a list of unlike tensors can only be added to at its end");
  return insert(builder, sequence, tensor, {});
}

Value put_or_append(Builder& builder, Value rows, Value row, Value position, const std::string& size_hint) {
  const Dim count = rows.shape()[0];
  if (is_known_as(position, count)) return with_rows(builder, rows, {}, ops::expand_dims(builder, row, {0}));
  if (!position.known())
    assert_all(builder, ops::less(builder, position, builder.size(count + 1)),
               "a list grows by one element at a time, and this write would leave a gap");
  const Dim length =
      builder.to_size(ops::maximum(builder, ops::add(builder, position, 1), builder.size(count)), size_hint, count + 1);
  Shape after(rows.rank());
  after[0] = position.known() ? length - count : 1;
  return ops::scatter(builder, ops::narrow(builder, ops::pad(builder, rows, Shape(rows.rank()), after), 0, 0, length),
                      row, {position}, 0);
}

Sequence erase(Builder& builder, Sequence sequence, Value position, const std::string& size_hint) {
  const Value place = checked_position(builder, position ? position : builder.size(-1), length_of(sequence));
  if (const auto fixed = fixed_place(place); fixed && !sequence.rows) {
    sequence.listed.erase(sequence.listed.begin() + *fixed);
    return sequence;
  }
  if (!sequence.rows) sequence = pack(builder, sequence, packing_of(sequence));
  if (!sequence.lengths) return {.rows = without_rows(builder, sequence.rows, place, 1)};
  const Dim length = ragged_length(builder, sequence, place, size_hint);
  sequence.rows = without_rows(builder, sequence.rows, first_row(builder, sequence, place), length);
  sequence.lengths = without_rows(builder, sequence.lengths, place, 1);
  sequence.chunked = false;
  return sequence;
}

Value concatenate(Builder& builder, const Sequence& sequence, std::int64_t axis, bool new_axis,
                  const std::string& size_hint) {
  if (!sequence.rows)
    return new_axis ? ops::stack(builder, sequence.listed, axis) : ops::concatenate(builder, sequence.listed, axis);
  const int along = ops::normalize_axis(axis, packing_of(sequence).element.rank() + (new_axis ? 1 : 0));
  if (sequence.lengths && !new_axis && along == sequence.axis) return ops::moveaxis(builder, sequence.rows, 0, along);
  const Value stack = stacked(builder, sequence, size_hint);
  return new_axis ? ops::moveaxis(builder, stack, 0, along) : merged(builder, stack, along);
}

Sequence unbind(Builder& builder, Value x, int axis) { return {.rows = ops::moveaxis(builder, x, axis, 0)}; }

Sequence split_into_chunks(Builder& builder, Value x, int axis, const Dim& length) {
  builder.require_less_equal(1, length, fmt::format("cannot split into parts of length {}", to_string(length)));
  const Dim size = x.shape()[axis];
  if (modulo(size, length) == 0) return split_evenly(builder, x, axis, floor_divide(size, length), length);
  const Dim count = ceil_divide(size, max(length, 1));
  if (count.is_constant() && count.value() <= kLongestList && count != 0) {
    Shape lengths(count.value(), length);
    lengths.back() = size - (count - 1) * length;
    return {ops::split(builder, x, lengths, axis)};
  }
  const Value starts = ops::multiply(builder, ops::positions(builder, count), builder.size(length));
  const Value lengths = ops::minimum(builder, ops::subtract(builder, builder.size(size), starts), builder.size(length));
  return {{}, ops::moveaxis(builder, x, axis, 0), lengths, axis, length, true};
}

Sequence split_by_lengths(Builder& builder, Value x, int axis, Value lengths) {
  Value source = lengths;
  while (source.node_if(Op::broadcast) || source.node_if(Op::reshape)) source = source.node()->inputs[0];
  if (source.known() && source.known()->size() == 1)
    return split_evenly(builder, x, axis, lengths.shape()[0], source.known()->front());
  lengths = builder.cast(lengths, DType::i64);
  const Value size = builder.size(x.shape()[axis]);
  const char* message = "the lengths do not add up to the size of the axis";
  assert_all(builder, ops::equal(builder, lengths, ops::clip(builder, lengths, builder.size(0), size)), message);
  assert_all(builder, ops::equal(builder, ops::sum(builder, lengths, {0}), size), message);
  return {{}, ops::moveaxis(builder, x, axis, 0), lengths, axis, x.shape()[axis]};
}

}  // namespace ingot::reader
