// Branches and loops pass only tensors. A Form says how a sequence or an optional value is spread over some, in a way
// that both branches, or all trips, can agree on.
#pragma once

#include <span>

#include "compiler/analysis/queries.h"
#include "frontend/common/sequences.h"

namespace ingot::reader {

struct Form {
  enum class Kind : std::uint8_t { nothing, tensor, list, packed };

  Kind kind = Kind::nothing;
  bool optional = false;
  std::vector<Type> types;  // Of the tensor, or of those in the list.
  Packing packing;

  friend bool operator==(const Form&, const Form&) = default;
};

Form form_of(const Datum& datum);
// A form that holds what either does, and mentions no inner size. It is `a`, if that will do.
Form join(const Form& a, const Form& b, const InnerSizes& inner);

// Appends the tensors that stand for the datum.
void spread(Builder& builder, const Datum& datum, const Form& form, Values& tensors);
// The inverse, for each form in turn. It takes their tensors from the front of `tensors`.
Data assemble(const std::vector<Form>& forms, std::span<const Value>& tensors);

// What an optional value holds, failing the call if that is nothing. Any other datum is returned as it is.
Datum contents_of(Builder& builder, Datum datum);

}  // namespace ingot::reader
