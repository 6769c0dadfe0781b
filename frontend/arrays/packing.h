// Elements narrower than a byte as files hold them: several to a byte, the first in the lowest bits.
#pragma once

#include "compiler/ir/array.h"
#include "frontend/common/files.h"

namespace ingot {

std::int64_t packed_byte_count(DType dtype, const Ints& shape);
// Neither copies elements that are a byte or more. The first throws an Error unless the byte count is right.
Array array_from_packed(DType dtype, const Ints& shape, const Bytes& bytes);
Array packed(const Array& array);  // Its bytes are the packed elements.

}  // namespace ingot
