// Operations on sequences. A position is an integer scalar that counts from the end if it is negative, and one out of
// range fails the call.
#pragma once

#include "compiler/ir/builder.h"
#include "frontend/common/datum.h"

namespace ingot::reader {

// What the elements of a packed sequence have in common.
struct Packing {
  Type element;                // With size 0 along `axis`.
  std::optional<int> axis;     // Along which they may differ.
  std::optional<Dim> longest;  // Along that axis.

  Packing ragged_along(int along) const;
  friend bool operator==(const Packing&, const Packing&) = default;
};

Packing packing_of(const Sequence& sequence);  // It must not be an empty list.
// One that suits the elements of both. Throws a Refusal if there is none.
Packing join(Packing a, Packing b);
Sequence pack(Builder& builder, const Sequence& sequence, const Packing& packing);

Dim length_of(const Sequence& sequence);
// In all of these, a size that depends on data is a new symbol named after `size_hint`.
Value element_at(Builder& builder, const Sequence& sequence, Value position, const std::string& size_hint);
// A null position is the end.
Sequence insert(Builder& builder, Sequence sequence, Value tensor, Value position);
// Replaces an element, or with a position just past the last, adds one. The second is for the stacked elements.
Sequence put(Builder& builder, Sequence sequence, Value tensor, Value position, const std::string& size_hint);
Value put_or_append(Builder& builder, Value rows, Value row, Value position, const std::string& size_hint);
Sequence erase(Builder& builder, Sequence sequence, Value position, const std::string& size_hint);
Value concatenate(Builder& builder, const Sequence& sequence, std::int64_t axis, bool new_axis,
                  const std::string& size_hint);

Sequence unbind(Builder& builder, Value x, int axis);
Sequence split_into_chunks(Builder& builder, Value x, int axis, const Dim& length);  // The last may be shorter.
Sequence split_by_lengths(Builder& builder, Value x, int axis, Value lengths);

}  // namespace ingot::reader
