#include "frontend/arrays/packing.h"

#include "frontend/arrays/arrays.h"

namespace ingot {

std::int64_t packed_byte_count(DType dtype, const Ints& shape) {
  const std::int64_t count = element_count(shape);
  return bits_of(dtype) >= 8 ? count * size_of(dtype) : ceil_divide(count, 8 / bits_of(dtype)).value();
}

Array array_from_packed(DType dtype, const Ints& shape, const Bytes& bytes) {
  const int bits = bits_of(dtype);
  if (bits >= 8) return array_from_bytes(dtype, shape, bytes);
  if (const std::int64_t needed = packed_byte_count(dtype, shape); std::ssize(bytes.view) != needed) {
    throw Error(fmt::format("{}{} packs into {} bytes, but there are {} bytes of data", name_of(dtype),
                            to_string(shape), needed, bytes.view.size()),
                "the file is cut short or damaged: write or fetch it again");
  }
  std::string elements(element_count(shape), '\0');
  for (std::size_t i = 0; i < elements.size(); ++i)
    elements[i] = static_cast<char>(bytes.view[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1));
  return array_from_bytes(dtype, shape, own_bytes(std::move(elements)));
}

Array packed(const Array& array) {
  const int bits = bits_of(array.dtype());
  if (bits >= 8) return array;
  Array result(DType::u8, {packed_byte_count(array.dtype(), array.shape())});
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  std::byte* bytes = result.mutable_data();
  for (std::int64_t i = 0; i < array.size(); ++i) bytes[i * bits / 8] |= (array.data()[i] & mask) << (i * bits % 8);
  return result;
}

}  // namespace ingot
