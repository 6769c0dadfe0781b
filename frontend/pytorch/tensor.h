// PyTorch's tensors share memory and change in place, whereas Ingot's values never change. A Tensor is a view of a
// storage, whose contents are whichever value was last written to it.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::pytorch {

class Tensor {
 public:
  Tensor() = default;
  // With a storage of its own.
  explicit Tensor(Value value, bool is_writable = true)
      : storage_(std::make_shared<Storage>(Storage{value, is_writable})), base_(value), value_(value) {}

  explicit operator bool() const { return storage_ != nullptr; }

  Value read(Builder& builder);
  void write(Builder& builder, Value value);  // It has the type of read().
  // `value` must have been made from the latest read() by nodes that only move elements.
  Tensor view(Value value) const;

 private:
  struct Storage {
    Value contents;
    bool is_writable;
  };

  // The nodes that lead from base_ to value_, last first.
  std::vector<const ingot::Node*> steps() const;

  std::shared_ptr<Storage> storage_;
  Value base_;  // The storage's contents when value_ was made.
  Value value_;
};

}  // namespace ingot::pytorch
