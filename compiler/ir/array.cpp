#include "compiler/ir/array.h"

#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "compiler/ir/storage.h"
#include "compiler/ir/string_pool.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "arrays are read from files in place");

// A 16-bit float format.
struct Narrow {
  int fraction_bits;
  int bias;

  std::uint16_t infinity() const { return static_cast<std::uint16_t>((2 * bias + 1) << fraction_bits); }

  double decode(std::uint16_t bits) const {
    const int magnitude = bits & 0x7fff, exponent = magnitude >> fraction_bits;
    const int fraction = magnitude & ((1 << fraction_bits) - 1);
    double value =
        std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0), std::max(exponent, 1) - bias - fraction_bits);
    if (magnitude >= infinity()) value = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    return (bits & 0x8000) != 0 ? -value : value;
  }

  // Rounds through f32, as generated code does.
  std::uint16_t encode(float value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return infinity() | 1 << (fraction_bits - 1) | sign;
    if (std::isinf(value)) return infinity() | sign;
    const int exponent = std::max(value == 0 ? -bias : std::ilogb(value), 1 - bias);
    const int units = static_cast<int>(std::nearbyint(std::ldexp(std::abs(double{value}), fraction_bits - exponent)));
    return std::min<int>(((exponent + bias - 1) << fraction_bits) + units, infinity()) | sign;
  }
};
constexpr Narrow kHalf{10, 15}, kBrain{7, 127};

template <typename T>
T load(const std::byte* data, std::int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void store(std::byte* data, std::int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

std::int64_t saturate(double value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(lowest_integer(dtype))) return lowest_integer(dtype);
  if (value >= static_cast<double>(highest_integer(dtype))) return static_cast<std::int64_t>(highest_integer(dtype));
  return value < 0 ? static_cast<std::int64_t>(value) : static_cast<std::int64_t>(static_cast<std::uint64_t>(value));
}

[[noreturn]] void fail_on_string() { fail("expected numbers, but found strings"); }

std::shared_ptr<const std::byte> allocate(const Type& type, std::int64_t bytes) {
  auto* data = static_cast<std::byte*>(std::calloc(std::max<std::int64_t>(bytes, 1), 1));
  if (data == nullptr) fail("there is not enough memory for an array of {}", to_string(type));
  return {data, [](std::byte* memory) { std::free(memory); }};
}

}  // namespace

Array::Array(DType dtype, Ints shape, std::shared_ptr<const std::byte> data)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)), data_(std::move(data)) {}

Array::Array(DType dtype, Ints shape) : Array(dtype, std::move(shape), nullptr) {
  data_ = allocate(type(), byte_count());
}

Array Array::view(DType dtype, Ints shape, const void* data, std::shared_ptr<const void> owner) {
  if (element_count(shape) == 0) return {dtype, std::move(shape)};
  Array result(dtype, std::move(shape), {std::move(owner), static_cast<const std::byte*>(data)});
  if (dtype != DType::boolean) return result;
  // A file may hold any byte for true, and everything downstream counts on 1.
  return from_integers(dtype, result.shape(), result.integers());
}

Array Array::from_reals(DType dtype, Ints shape, const std::vector<double>& values) {
  Array result(dtype, std::move(shape));
  INGOT_ASSERT(result.size() == std::ssize(values));
  for (std::int64_t i = 0; i < result.size(); ++i) result.set_real(i, values[i]);
  return result;
}

Array Array::from_integers(DType dtype, Ints shape, const Ints& values) {
  Array result(dtype, std::move(shape));
  INGOT_ASSERT(result.size() == std::ssize(values));
  for (std::int64_t i = 0; i < result.size(); ++i) result.set_integer(i, values[i]);
  return result;
}

Array Array::from_texts(Ints shape, const std::vector<std::string>& texts) {
  if (element_count(shape) != std::ssize(texts))
    fail("{} has {} strings", to_string(Type{DType::string, to_shape(shape)}), texts.size());
  Array result(DType::string, std::move(shape));
  for (std::int64_t i = 0; i < result.size(); ++i) result.set_text(i, texts[i]);
  return result;
}

std::string_view Array::text(std::int64_t index) const {
  if (dtype_ != DType::string) fail("expected strings, but found {}", to_string(type()));
  return interned(load<std::uint64_t>(data(), index));
}

void Array::set_text(std::int64_t index, std::string_view text) {
  if (dtype_ != DType::string) fail("{} cannot hold a string", name_of(dtype_));
  store(mutable_data(), index, intern(text));
}

std::byte* Array::mutable_data() { return const_cast<std::byte*>(data_.get()); }

double Array::real(std::int64_t index) const {
  switch (dtype_) {
    case DType::f16:
      return kHalf.decode(load<std::uint16_t>(data(), index));
    case DType::bf16:
      return kBrain.decode(load<std::uint16_t>(data(), index));
    case DType::f32:
      return load<float>(data(), index);
    case DType::f64:
      return load<double>(data(), index);
    case DType::u64:
      return static_cast<double>(load<std::uint64_t>(data(), index));
    case DType::string:
      fail_on_string();
    default:
      return is_storage_type(dtype_) ? decode_stored(dtype_, load<std::uint8_t>(data(), index))
                                     : static_cast<double>(integer(index));
  }
}

std::int64_t Array::integer(std::int64_t index) const {
  switch (dtype_) {
    case DType::i8:
      return load<std::int8_t>(data(), index);
    case DType::i16:
      return load<std::int16_t>(data(), index);
    case DType::i32:
      return load<std::int32_t>(data(), index);
    case DType::u8:
      return load<std::uint8_t>(data(), index);
    case DType::u16:
      return load<std::uint16_t>(data(), index);
    case DType::u32:
      return load<std::uint32_t>(data(), index);
    case DType::i64:
    case DType::u64:
      return load<std::int64_t>(data(), index);
    case DType::boolean:
      return load<std::uint8_t>(data(), index) != 0 ? 1 : 0;
    default:
      return saturate(real(index), DType::i64);
  }
}

void Array::set_real(std::int64_t index, double value) {
  switch (dtype_) {
    case DType::f16:
      return store(mutable_data(), index, kHalf.encode(static_cast<float>(value)));
    case DType::bf16:
      return store(mutable_data(), index, kBrain.encode(static_cast<float>(value)));
    case DType::f32:
      return store(mutable_data(), index, static_cast<float>(value));
    case DType::f64:
      return store(mutable_data(), index, value);
    case DType::string:
      return set_integer(index, value != 0 ? 1 : 0);
    default:
      if (holds_reals(dtype_)) return store(mutable_data(), index, encode_stored(dtype_, static_cast<float>(value)));
      return set_integer(index, saturate(value, dtype_));
  }
}

void Array::set_integer(std::int64_t index, std::int64_t value) {
  if (dtype_ == DType::string) return value == 0 ? set_text(index, "") : fail_on_string();
  if (holds_reals(dtype_)) {
    // Going to f32 by way of f64 would round twice.
    return set_real(index, dtype_ == DType::f64 ? static_cast<double>(value) : static_cast<float>(value));
  }
  if (dtype_ == DType::boolean) value = value != 0 ? 1 : 0;
  if (is_storage_type(dtype_)) value &= (1 << bits_of(dtype_)) - 1;
  std::memcpy(mutable_data() + index * size_of(dtype_), &value, size_of(dtype_));
}

std::vector<double> Array::reals() const {
  std::vector<double> values(size_);
  for (std::int64_t i = 0; i < size_; ++i) values[i] = real(i);
  return values;
}

Ints Array::integers() const {
  Ints values(size_);
  for (std::int64_t i = 0; i < size_; ++i) values[i] = integer(i);
  return values;
}

Array Array::reshaped(Ints shape) const {
  INGOT_ASSERT(element_count(shape) == size_);
  return {dtype_, std::move(shape), data_};
}

Array Array::clone() const {
  Array result(dtype_, shape_);
  std::memcpy(result.mutable_data(), data(), byte_count());
  return result;
}

bool operator==(const Array& a, const Array& b) {
  return a.dtype_ == b.dtype_ && a.shape_ == b.shape_ &&
         (a.data() == b.data() || std::memcmp(a.data(), b.data(), a.byte_count()) == 0);
}

bool is_uniform(const Array& array) {
  const std::int64_t width = size_of(array.dtype());
  return array.size() <= 1 || std::memcmp(array.data(), array.data() + width, array.byte_count() - width) == 0;
}

std::string element_to_string(const Array& array, std::int64_t index) {
  if (array.dtype() == DType::string) {
    std::string escaped;
    for (const char c : array.text(index)) escaped.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
    return '"' + printable(escaped) + '"';
  }
  if (array.dtype() == DType::boolean) return array.integer(index) != 0 ? "true" : "false";
  if (is_unsigned(array.dtype())) return std::to_string(static_cast<std::uint64_t>(array.integer(index)));
  if (!holds_reals(array.dtype())) return std::to_string(array.integer(index));
  const double value = array.real(index);
  if (std::isnan(value)) return "nan";
  if (array.dtype() == DType::f64) return fmt::format("{}", value);
  return fmt::format("{}", static_cast<float>(value));
}

}  // namespace ingot
