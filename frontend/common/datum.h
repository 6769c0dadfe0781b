// What a name in another framework's graph stands for: a tensor, a sequence of them, or an optional one of those. The
// IR has only tensors, so the other two exist only while a model is read.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::reader {

// A list of tensors, or where their number or a position among them is known only at run time, one packed tensor.
struct Sequence {
  Values listed;
  // Elements of one type are stacked along a new first axis. Ragged ones, which differ along `axis`, have that axis
  // moved to the front and are concatenated.
  Value rows;
  Value lengths;  // Of ragged elements along `axis`, as an i64 vector. Null for others.
  int axis = 0;
  std::optional<Dim> longest;  // No length is greater.
  bool chunked = false;        // Every length but the last is `longest`.
};

// With no member set, it is an input that was left out.
struct Datum {
  Datum() = default;
  Datum(Value tensor) : tensor(tensor) {}
  Datum(Sequence sequence) : sequence(std::move(sequence)) {}

  bool is_left_out() const { return !tensor && !sequence && !present; }
  bool is_tensor() const { return tensor && !present; }
  const char* kind() const { return present ? "an optional value" : sequence ? "a sequence" : "a tensor"; }

  Value tensor;
  std::optional<Sequence> sequence;
  Value present;  // A bool scalar, for an optional value only. One that is never present has no contents.
};
using Data = std::vector<Datum>;

}  // namespace ingot::reader
