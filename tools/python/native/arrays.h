// Python's arrays, read and made without a copy: through the buffer protocol, or through the table of C functions that
// DLPack 1.3 lets a tensor's type have.
#pragma once

#include <span>

#include "compiler/ir/array.h"
#include "tools/python/native/strings.h"

namespace ingot::python {

struct Exchange;  // That table.

// The memory of a dense, aligned, row-major array on the host. It needs the GIL to be opened and to go.
class ArrayView {
 public:
  ArrayView() = default;
  ArrayView(const ArrayView&) = delete;
  ArrayView& operator=(const ArrayView&) = delete;
  ~ArrayView();

  // False for any other object. A buffer holds the types that it has no name for as unsigned integers.
  bool open(nb::handle object, DType dtype);

  void* data = nullptr;  // Never null once it is open.
  std::span<const std::int64_t> shape;
  const Exchange* exchange = nullptr;  // Null for a buffer.

 private:
  bool open_buffer(nb::handle object, DType dtype);
  bool open_tensor(nb::handle object, DType dtype);

  Py_buffer buffer_{};
  std::optional<std::vector<ingot_string_view>> strings_;  // Where `data` points, for strings.
};

bool is_numpy_type(DType dtype);
bool is_dlpack_type(DType dtype);

// A new array with undefined elements: a tensor of that exchange's library, or else one of NumPy.
struct NewArray {
  NewArray(DType dtype, std::span<const std::int64_t> shape, const Exchange* exchange = nullptr);

  nb::object object;
  void* data;
};

Array copy_of(nb::handle object, DType dtype);  // Throws an Error unless an ArrayView would open.

}  // namespace ingot::python
