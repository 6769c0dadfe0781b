// What an edge of a TensorFlow graph carries. The IR has only tensors, so all else exists only while a model is read.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::tensorflow {

struct Item {
  enum class Kind : std::uint8_t {
    missing,    // It comes from an operator that Ingot lacks. That is an error only if something needs it.
    tensor,     //
    list,       // Its elements are stacked in `tensor`. That is null while nothing has shown their type.
    optional,   // `tensor` is null if it is known to be absent.
    handle,     // To the variable or the table `text`, or to a TensorArray.
    reference,  // A variable of TensorFlow 1, which is read wherever a tensor is wanted.
    line,       // `text` is the format of a print, and `shown` its values.
    axes,       // Those along which a tensor of the shape `sizes` was broadcast, if that depends on open sizes.
  };

  Item() = default;
  Item(Value tensor, Value imaginary = {}) : kind(Kind::tensor), tensor(tensor), imaginary(imaginary) {}
  explicit Item(Kind kind, std::string text = {}) : kind(kind), text(std::move(text)) {}

  bool is_blank_list() const { return kind == Kind::list && !tensor; }

  Kind kind = Kind::missing;
  Value tensor;
  Value imaginary;  // Only of a complex tensor.
  Value present;
  Dim length;  // Of a blank list.
  // For a list, the value that all its elements are known to have. The gradient of a loop keeps shapes in lists.
  std::optional<Shape> sizes;
  std::string text;
  Values shown;
};

using Items = std::vector<Item>;

}  // namespace ingot::tensorflow
