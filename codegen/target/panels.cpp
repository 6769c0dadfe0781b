#include "codegen/target/panels.h"

#include <cstring>

namespace ingot::codegen {

namespace {

// [3, 3, channels, outputs] to f32[positions, channels, outputs].
Array transformed(const Array& filter, std::int64_t tile) {
  const std::int64_t channels = filter.shape()[2], outputs = filter.shape()[3];
  Array result(DType::f32, {(tile + 2) * (tile + 2), channels, outputs});
  std::byte* const elements = result.mutable_data();
  const auto give = [&](std::int64_t position, std::int64_t channel, std::int64_t output, float value) {
    std::memcpy(elements + ((position * channels + channel) * outputs + output) * sizeof value, &value, sizeof value);
  };
  as_winograd_filter(filter).transform(static_cast<int>(tile), give);
  return result;
}

template <int Bits>
void deal_codes(std::byte* step) {
  std::uint32_t word = 0, dealt = 0;
  std::memcpy(&word, step, sizeof word);
#pragma GCC unroll 16
  for (int i = 0; i < 32 / Bits; ++i) dealt |= (word >> i * Bits & ((1U << Bits) - 1)) << (i % 4 * 8 + i / 4 * Bits);
  std::memcpy(step, &dealt, sizeof dealt);
}

// The depth is whole steps, and the type is the layout's.
void pack_transposed(const Array& array, const Packing& packing, const std::function<void(const Array& panel)>& take) {
  const auto [dtype, width, step] = packing.layout;
  const std::int64_t lines = packing.depth / step, bytes = step * size_of(dtype);
  for (std::int64_t first = 0; first < packing.columns; first += width) {
    Array panel(dtype, {lines, width, step});
    std::byte* const packed = panel.mutable_data();
    for (std::int64_t column = first; column < std::min(first + width, packing.columns); ++column) {
      for (std::int64_t line = 0; line < lines; ++line) {
        std::byte* const to = packed + (line * width + column - first) * bytes;
        std::memcpy(to, array.data() + (column * lines + line) * bytes, bytes);
        if (packing.code_bits == 4) deal_codes<4>(to);
        if (packing.code_bits == 2) deal_codes<2>(to);
      }
    }
    take(panel);
  }
}

}  // namespace

Ints Packing::shape() const {
  return {batches * groups, ceil_divide(columns, layout.width).value(), ceil_divide(depth, layout.depth_step).value(),
          layout.width, layout.depth_step};
}

void pack_panels(const Array& array, const Packing& packing, const std::function<void(const Array& panel)>& take) {
  const auto [layout, batches, depth, groups, columns, winograd_tile, is_transposed, code_bits] = packing;
  if (is_transposed) return pack_transposed(array, packing, take);
  const Array source = winograd_tile > 0 ? transformed(array, winograd_tile) : array;
  const std::int64_t step = layout.depth_step, bytes = size_of(layout.dtype);
  for (std::int64_t matrix = 0; matrix < batches * groups; ++matrix) {
    for (std::int64_t first = 0; first < columns; first += layout.width) {
      Array panel(layout.dtype, {packing.shape()[2], layout.width, step});
      const std::int64_t width = std::min(layout.width, columns - first);
      for (std::int64_t k = 0; k < depth; ++k) {
        const std::int64_t from = ((matrix / groups * depth + k) * groups + matrix % groups) * columns + first;
        const std::int64_t to = k / step * layout.width * step + k % step;
        if (source.dtype() == layout.dtype && step == 1) {
          std::memcpy(panel.mutable_data() + to * bytes, source.data() + from * bytes, width * bytes);
          continue;
        }
        for (std::int64_t i = 0; i < width; ++i) panel.set_real(to + i * step, source.real(from + i));
      }
      take(panel);
    }
  }
}

}  // namespace ingot::codegen
