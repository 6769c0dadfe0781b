// What a batching rule works with. It is given a node that handles one row, and adds nodes that handle all rows.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

struct Batch {
  Builder& builder;
  const Node& node;  // Its types are those of one row.
  Dim count;
  Values inputs;  // One that differs from row to row has the rows as a new first axis, as the result must.

  bool has_rows(std::size_t input) const { return inputs[input].rank() > node.inputs[input].rank(); }
  Value in_rows(std::size_t input) const;  // Repeated for each row, if it has none.
};

template <typename T>
std::vector<T> with_first(const std::type_identity_t<T>& first, std::vector<T> rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Value repeated_in_rows(Builder& builder, Value x, const Dim& count);
Value with_axis_moved(Builder& builder, Value x, std::int64_t from, std::int64_t to);

// For a primitive whose only attribute that counts axes, if it has one, is `axis`.
Value batch_alike(const Batch& batch);

}  // namespace ingot
