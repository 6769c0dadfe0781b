// The elements of a constant, which the file may pack below a byte, or store as a sparse tensor.
#include <algorithm>

#include "compiler/support/limits.h"
#include "frontend/tflite/model.h"

namespace ingot::tflite {
namespace {

// clang-format off
namespace sparsity_field { enum : std::uint8_t { traversal_order, block_map, levels }; }
namespace level_field { enum : std::uint8_t { is_compressed, size, segments_type, segments, indices_type, indices }; }
// clang-format on

// The first `count` of those in the file. The first of a byte is in its lowest bits.
Array leading_elements(const Tensor& tensor, std::int64_t count) {
  const std::string_view bytes = tensor.data.view;
  if (count > std::ssize(bytes) * 8 / tensor.bits) {
    fail_on_damage(fmt::format("'{}' is {}, but has only {}", tensor.name,
                               to_string(Type{tensor.dtype, to_shape(tensor.shape)}),
                               count_of(std::ssize(bytes), "byte")));
  }
  if (count == 0) return {tensor.dtype, {0}};
  if (tensor.bits >= 8 && tensor.dtype != DType::boolean)
    return Array::view(tensor.dtype, {count}, bytes.data(), tensor.data.owner);
  Array elements(tensor.dtype, {count});
  std::byte* next = elements.mutable_data();
  const int values = 1 << tensor.bits;
  for (std::int64_t bit = 0; bit < count * tensor.bits; bit += tensor.bits) {
    const int code = (static_cast<unsigned char>(bytes[bit / 8]) >> (bit % 8)) & (values - 1);
    const bool is_negative = is_signed(tensor.dtype) && code >= values / 2;
    *next++ =
        static_cast<std::byte>(tensor.dtype == DType::boolean ? std::min(code, 1) : code - (is_negative ? values : 0));
  }
  return elements;
}

// One of the nested loops that visit a sparse tensor's elements in the order in which they are stored.
struct SparseLevel {
  std::int64_t size, stride;
  bool is_compressed;
  Ints segments, indices;  // As in a CSR matrix.
};

Ints index_list(const Table& level, int type_field, int field) {
  const Table list = level.table(field);
  switch (level.byte(type_field)) {
    case 1:
      return list.integers<std::int32_t>(0);
    case 2:
      return list.integers<std::uint16_t>(0);
    case 3:
      return list.integers<std::uint8_t>(0);
    default:
      return {};
  }
}

void require_sparsity(bool holds, const Tensor& tensor) {
  if (!holds) fail_on_damage(fmt::format("the indices of the sparse tensor '{}' do not fit it", tensor.name));
}

// The tensor's axes count blocks, and the axes within a block are numbered after them.
std::vector<SparseLevel> sparse_levels(const Tensor& tensor) {
  const Ints order = tensor.sparsity.integers(sparsity_field::traversal_order);
  const Ints blocked = tensor.sparsity.integers(sparsity_field::block_map);
  const std::vector<Table> tables = tensor.sparsity.tables(sparsity_field::levels);
  const auto count = static_cast<int>(tensor.shape.size() + blocked.size());
  require_sparsity(count <= 2 * kLargestRank && std::ssize(tables) == count, tensor);
  require_sparsity(std::ranges::is_permutation(order, identity_permutation(count)), tensor);
  Ints sizes = tensor.shape, strides = row_major_strides(tensor.shape);
  const Ints level_of = inverse_permutation(order);
  for (const std::int64_t axis : blocked) {
    const std::int64_t block = tables[level_of[sizes.size()]].integer(level_field::size);
    require_sparsity(axis >= 0 && axis < std::ssize(tensor.shape) && block > 0 && sizes[axis] % block == 0, tensor);
    sizes.push_back(block);
    strides.push_back(strides[axis]);
    sizes[axis] /= block;
    strides[axis] *= block;
  }
  std::vector<SparseLevel> levels;
  levels.reserve(count);
  for (int i = 0; i < count; ++i) {
    levels.push_back({sizes[order[i]], strides[order[i]], tables[i].flag(level_field::is_compressed),
                      index_list(tables[i], level_field::segments_type, level_field::segments),
                      index_list(tables[i], level_field::indices_type, level_field::indices)});
  }
  return levels;
}

Array densified(const Tensor& tensor) {
  const std::int64_t count = element_count(tensor.shape), width = size_of(tensor.dtype);
  if (count > kMostImpliedBytes / width) fail("the sparse tensor '{}' is too large to be made dense", tensor.name);
  Array dense(tensor.dtype, tensor.shape);
  if (count == 0) return dense;
  const std::vector<SparseLevel> levels = sparse_levels(tensor);
  const Array stored = leading_elements(tensor, std::ssize(tensor.data.view) * 8 / tensor.bits);
  std::int64_t visits = 0;
  // `entry` counts through all those of the level above.
  const std::function<void(std::size_t, std::int64_t, std::int64_t)> visit = [&](std::size_t depth, std::int64_t entry,
                                                                                 std::int64_t place) {
    require_sparsity(++visits <= count * (std::ssize(levels) + 1), tensor);
    if (depth == levels.size()) {
      require_sparsity(entry < stored.size(), tensor);
      std::memcpy(dense.mutable_data() + place * width, stored.data() + entry * width, width);
      return;
    }
    const SparseLevel& level = levels[depth];
    if (!level.is_compressed) {
      for (std::int64_t i = 0; i < level.size; ++i) visit(depth + 1, entry * level.size + i, place + i * level.stride);
      return;
    }
    require_sparsity(entry + 1 < std::ssize(level.segments), tensor);
    for (std::int64_t i = level.segments[entry]; i < level.segments[entry + 1]; ++i) {
      require_sparsity(i >= 0 && i < std::ssize(level.indices), tensor);
      require_sparsity(level.indices[i] >= 0 && level.indices[i] < level.size, tensor);
      visit(depth + 1, i, place + level.indices[i] * level.stride);
    }
  };
  visit(0, 0, 0);
  return dense;
}

// Their count comes first, then where each starts and where the last ends, as 32-bit words.
Array strings_of(const Tensor& tensor) {
  const std::string_view bytes = tensor.data.view;
  const std::int64_t count = element_count(tensor.shape);
  const auto damaged = [&] { fail_on_damage(fmt::format("the strings of '{}' do not fit its data", tensor.name)); };
  if (count > std::ssize(bytes) / 4 - 2) damaged();
  const Ints words = Array::view(DType::u32, {count + 2}, bytes.data(), nullptr).integers();
  if (words[0] != count || !std::ranges::is_sorted(words) || words.back() > std::ssize(bytes)) damaged();
  Array strings(DType::string, tensor.shape);
  for (std::int64_t i = 0; i < count; ++i) strings.set_text(i, bytes.substr(words[i + 1], words[i + 2] - words[i + 1]));
  return strings;
}

}  // namespace

Array elements_of(const Tensor& tensor) {
  if (tensor.dtype == DType::string) return strings_of(tensor);
  if (tensor.sparsity && tensor.kind == Tensor::Kind::numbers) return densified(tensor);
  Ints shape = tensor.shape;
  if (tensor.kind == Tensor::Kind::complex) shape.push_back(2);
  return leading_elements(tensor, element_count(shape)).reshaped(shape);
}

}  // namespace ingot::tflite
