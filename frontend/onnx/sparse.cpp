#include "frontend/onnx/sparse.h"

#include <cstring>

#include "compiler/support/limits.h"
#include "frontend/onnx/proto.h"

namespace ingot::onnx {

Array parse_sparse_tensor(const Bytes& message, const ExternalData& external) {
  const SparseTensorProto sparse = parse_sparse_parts(message);
  const auto [name, values] = parse_tensor_proto(sparse.values, external);
  const Ints& shape = sparse.shape;
  if (shape.size() > kLargestRank)
    fail("the sparse tensor '{}' has {} axes, and the most is {}", name, shape.size(), kLargestRank);
  const std::int64_t width = size_of(values.dtype());
  if (element_count(shape) > kMostImpliedBytes / width) {
    fail("the sparse tensor '{}' has the shape {}, which takes more than {} GiB once it is dense", name,
         to_string(shape), kMostImpliedBytes >> 30);
  }
  Array dense(values.dtype(), shape);
  if (values.size() == 0) return dense;

  // An index is one flat position, or a row with a position along each axis.
  const Array indices = parse_tensor_proto(sparse.indices, external).array;
  const bool flat = indices.shape() == Ints{values.size()};
  if (!is_integer(indices.dtype()) || (!flat && indices.shape() != Ints{values.size(), dense.rank()})) {
    fail("the sparse tensor '{}' of shape {} has {} values, but its indices are {}", name, to_string(shape),
         values.size(), to_string(indices.type()));
  }
  const Ints extents = flat ? Ints{dense.size()} : shape;
  std::byte* data = dense.mutable_data();
  for (std::int64_t i = 0, next = 0; i < values.size(); ++i) {
    std::int64_t position = 0;
    for (const std::int64_t extent : extents) {
      const std::int64_t index = indices.integer(next++);
      if (index < 0 || index >= extent)
        fail("the sparse tensor '{}' has the index {}, outside its shape {}", name, index, to_string(shape));
      position = position * extent + index;
    }
    std::memcpy(data + position * width, values.data() + i * width, width);
  }
  return dense;
}

}  // namespace ingot::onnx
