// The arrays of a standalone program: their element types, and their form as text. No library includes this.
#pragma once

#include <errno.h>

#include "../simd/arithmetic.h"
#include "../simd/lanes.h"
#include "../simd/storage.h"
#include "strings.h"

namespace ingot_runtime {
namespace {

// Prints the fewest digits that read back as the same value.
template <typename T>
inline void show_real(T value) {
  if (isnan(value) || isinf(value)) return void(fputs(isnan(value) ? "nan" : (value < 0 ? "-inf" : "inf"), stdout));
  char digits[32];
  int decimals = -1;
  do {
    snprintf(digits, sizeof digits, "%.*e", ++decimals, static_cast<double>(value));
  } while (decimals < 16 && static_cast<T>(strtod(digits, nullptr)) != value);
  const int exponent = static_cast<int>(strtol(strchr(digits, 'e') + 1, nullptr, 10));
  if (exponent < -4 || exponent >= 16) return void(fputs(digits, stdout));
  printf("%.*f", decimals > exponent ? decimals - exponent : 0, strtod(digits, nullptr));
}

template <typename T>
inline void show_element(const void* element) {
  const T value = load(static_cast<const T*>(element));
  if constexpr (kSame<T, bool>) {
    fputs(value ? "true" : "false", stdout);
  } else if constexpr (kIsFloat<T>) {
    show_real(value);
  } else if constexpr (kIsSigned<T>) {
    printf("%lld", static_cast<long long>(value));
  } else {
    printf("%llu", static_cast<unsigned long long>(value));
  }
}

// Returns the end of the number, or null if the text does not start with one that T can hold.
template <typename T>
inline const char* parse_element(const char* text, void* element) {
  char* end = const_cast<char*>(text);
  bool fits = true;
  T value{};
  errno = 0;
  if constexpr (kSame<T, bool>) {
    value = strncmp(text, "true", 4) == 0;
    end += value ? 4 : (strncmp(text, "false", 5) == 0 ? 5 : 0);
  } else if constexpr (kIsFloat<T>) {
    value = static_cast<T>(strtod(text, &end));
  } else if constexpr (kIsSigned<T>) {
    const long long wide = strtoll(text, &end, 10);
    value = static_cast<T>(wide);
    fits = errno == 0 && value == wide;
  } else {
    const unsigned long long wide = strtoull(text, &end, 10);
    value = static_cast<T>(wide);
    fits = errno == 0 && value == wide && *text != '-';
  }
  store(static_cast<T*>(element), value);
  return fits && end != text ? end : nullptr;
}

// The same two for a float that is stored as its bits.
template <typename Stored, auto Decode>
inline void show_narrow(const void* element) {
  show_real(Decode(load(static_cast<const Stored*>(element))));
}

template <typename Stored, auto Encode>
inline const char* parse_narrow(const char* text, void* element) {
  float value = 0;
  const char* end = parse_element<float>(text, &value);
  store(static_cast<Stored*>(element), Encode(value));
  return end;
}

// And for an integer of fewer than 8 bits.
template <auto Decode>
inline void show_small(const void* element) {
  printf("%d", Decode(load(static_cast<const uint8_t*>(element))));
}

template <auto Decode, auto Encode>
inline const char* parse_small(const char* text, void* element) {
  int8_t value = 0;
  const char* end = parse_element<int8_t>(text, &value);
  store(static_cast<uint8_t*>(element), Encode(value));
  return Decode(Encode(value)) - value == 0 ? end : nullptr;
}

// An element of a real or an integer type. An integer is held exactly.
struct Number {
  double real;
  uint64_t bits;
  bool is_negative;
};

template <typename T>
inline Number get_plain(const void* element) {
  const T value = load(static_cast<const T*>(element));
  if constexpr (kIsFloat<T>) {
    return {static_cast<double>(value), 0, false};
  } else {
    return {static_cast<double>(value), static_cast<uint64_t>(value), static_cast<double>(value) < 0};
  }
}

template <typename T>
inline void set_plain(void* element, Number number) {
  store(static_cast<T*>(element), kIsFloat<T> ? static_cast<T>(number.real) : static_cast<T>(number.bits));
}

template <typename Stored, auto Decode>
inline Number get_narrow(const void* element) {
  return {static_cast<double>(Decode(load(static_cast<const Stored*>(element)))), 0, false};
}

template <typename Stored, auto Encode>
inline void set_narrow(void* element, Number number) {
  store(static_cast<Stored*>(element), Encode(static_cast<float>(number.real)));
}

struct ElementType {
  const char* name;
  const char* npy_code;
  size_t bytes;
  void (*show)(const void* element);
  const char* (*parse)(const char* text, void* element);
  // Null for a type that only stores.
  Number (*get)(const void* element) = nullptr;
  void (*set)(void* element, Number number) = nullptr;

  bool is_real() const { return name[0] == 'f' || name[1] == 'f'; }
};

template <typename T>
constexpr ElementType plain_type(const char* name, const char* npy_code) {
  return {name, npy_code, sizeof(T), show_element<T>, parse_element<T>, get_plain<T>, set_plain<T>};
}

template <typename Stored, auto Decode, auto Encode>
constexpr ElementType narrow_type(const char* name, const char* npy_code) {
  return {name, npy_code, sizeof(Stored), show_narrow<Stored, Decode>, parse_narrow<Stored, Encode>};
}

template <auto Decode, auto Encode>
constexpr ElementType half_type(const char* name, const char* npy_code) {
  return {name,
          npy_code,
          2,
          show_narrow<uint16_t, Decode>,
          parse_narrow<uint16_t, Encode>,
          get_narrow<uint16_t, Decode>,
          set_narrow<uint16_t, Encode>};
}

template <auto Decode, auto Encode>
constexpr ElementType small_type(const char* name) {
  return {name, "V1", 1, show_small<Decode>, parse_small<Decode, Encode>};
}

constexpr ElementType kElementTypes[] = {
    half_type<from_f16<uint16_t>, to_f16<float>>("f16", "f2"),
    half_type<from_bf16<uint16_t>, to_bf16<float>>("bf16", "V2"),  // As the ml_dtypes package saves it.
    plain_type<float>("f32", "f4"),
    plain_type<double>("f64", "f8"),
    plain_type<int8_t>("i8", "i1"),
    plain_type<int16_t>("i16", "i2"),
    plain_type<int32_t>("i32", "i4"),
    plain_type<int64_t>("i64", "i8"),
    plain_type<uint8_t>("u8", "u1"),
    plain_type<uint16_t>("u16", "u2"),
    plain_type<uint32_t>("u32", "u4"),
    plain_type<uint64_t>("u64", "u8"),
    plain_type<bool>("bool", "b1"),
    narrow_type<uint8_t, from_f8e4m3fn<uint8_t>, to_f8e4m3fn<float>>("f8e4m3fn", "V1"),
    narrow_type<uint8_t, from_f8e4m3fnuz<uint8_t>, to_f8e4m3fnuz<float>>("f8e4m3fnuz", "V1"),
    narrow_type<uint8_t, from_f8e5m2<uint8_t>, to_f8e5m2<float>>("f8e5m2", "V1"),
    narrow_type<uint8_t, from_f8e5m2fnuz<uint8_t>, to_f8e5m2fnuz<float>>("f8e5m2fnuz", "V1"),
    narrow_type<uint8_t, from_f8e8m0<uint8_t>, to_f8e8m0<float>>("f8e8m0", "V1"),
    narrow_type<uint8_t, from_f4e2m1<uint8_t>, to_f4e2m1<float>>("f4e2m1", "V1"),
    small_type<from_i4<uint8_t>, to_i4<int8_t>>("i4"),
    small_type<from_u4<uint8_t>, to_u4<int8_t>>("u4"),
    small_type<from_i2<uint8_t>, to_i2<int8_t>>("i2"),
    small_type<from_u2<uint8_t>, to_u2<int8_t>>("u2"),
    {"str", "U", sizeof(Text), show_string, parse_string},
};

inline const ElementType* element_type(const char* name) {
  for (const ElementType& type : kElementTypes) {
    if (strcmp(type.name, name) == 0) return &type;
  }
  quit(kFailed, "this program cannot read or write the element type %s", name);
}

constexpr int kMostAxes = 64;  // As in NumPy.

// Dense and row-major.
struct Array {
  const ElementType* type = nullptr;
  int rank = 0;
  int64_t shape[kMostAxes] = {};
  Buffer<char> data;

  // Both saturate, so that no shape passes for a small one.
  uint64_t count() const { return times(1); }
  uint64_t bytes() const { return times(type->bytes); }

  // "f32[2, 3]", and "f32" for a scalar.
  Phrase describe() const {
    Phrase text;
    text.append("%s", type->name);
    for (int axis = 0; axis < rank; ++axis)
      text.append("%s%lld%s", axis > 0 ? ", " : "[", static_cast<long long>(shape[axis]), axis + 1 < rank ? "" : "]");
    return text;
  }

 private:
  uint64_t times(uint64_t product) const {
    for (int axis = 0; axis < rank; ++axis) {
      if (__builtin_mul_overflow(product, static_cast<uint64_t>(shape[axis]), &product)) product = UINT64_MAX;
    }
    return product;
  }
};

// Whether `result` is `given`, but for the rounding of a real.
inline bool stands_for(Number result, bool is_real, Number given, bool was_real) {
  if (was_real) return isinf(result.real) == isinf(given.real);
  if (!is_real) return result.bits == given.bits && result.is_negative == given.is_negative;
  const double size = given.is_negative ? -result.real : result.real;
  return size < 0x1p64 && static_cast<uint64_t>(size) == (given.is_negative ? -given.bits : given.bits);
}

// Rounds reals to a real type, and gives integers any type that holds them exactly. Other arrays stay as they are.
inline void convert_input(Array& array, const ElementType& type, const char* input) {
  const ElementType& stored = *array.type;
  if (&stored == &type || stored.get == nullptr || type.set == nullptr || &stored == element_type("bool") ||
      (stored.is_real() && !type.is_real()))
    return;
  const Buffer<char> old(array.bytes());
  memcpy(old.data(), array.data.data(), array.bytes());
  array.type = &type;
  array.data.reset(array.bytes());
  for (size_t i = 0, count = array.count(); i < count; ++i) {
    const Number given = stored.get(&old[i * stored.bytes]);
    type.set(&array.data[i * type.bytes], given);
    if (!stands_for(type.get(&array.data[i * type.bytes]), type.is_real(), given, stored.is_real()))
      quit(kFailed, "input '%s' is %s, which cannot hold the %s value %.17g", input, type.name, stored.name,
           given.real);
  }
}

// Prints nested lists. A large array shows only the ends of each axis.
inline void show_array(const Array& array, int axis = 0, size_t row = 0) {
  constexpr uint64_t kLargestWhole = 1000;
  constexpr size_t kEdge = 3;
  if (array.count() == 0) return void(fputs("[]", stdout));
  if (axis == array.rank) return array.type->show(&array.data[row * array.type->bytes]);
  const auto size = static_cast<size_t>(array.shape[axis]);
  const auto separate = [&] { axis + 1 == array.rank ? printf(", ") : printf(",\n%*s", axis + 1, ""); };
  putchar('[');
  for (size_t i = 0; i < size; ++i) {
    if (i > 0) separate();
    if (i == kEdge && size > 2 * kEdge && array.count() > kLargestWhole) {
      fputs("...", stdout);
      separate();
      i = size - kEdge;
    }
    show_array(array, axis + 1, row * size + i);
  }
  putchar(']');
}

inline const char* skip_spaces(const char* text) { return text + strspn(text, " \t\n"); }

// Reads what `axis` and those after it hold, and returns its end or null. A size of -1 is not known yet.
inline const char* parse_axis(const char* text, int axis, Array& array, size_t& count) {
  text = skip_spaces(text);
  if (axis == array.rank) return array.type->parse(text, &array.data[count++ * array.type->bytes]);
  if (*text != '[') return nullptr;
  int64_t size = 0;
  for (text = skip_spaces(text + 1); *text != ']'; ++size) {
    text = parse_axis(text, axis + 1, array, count);
    if (text == nullptr) return nullptr;
    text = skip_spaces(text);
    if (*text != ',' && *text != ']') return nullptr;
    if (*text == ',') text = skip_spaces(text + 1);
  }
  if (array.shape[axis] < 0) array.shape[axis] = size;
  return array.shape[axis] == size ? text + 1 : nullptr;
}

// Reads a number or nested lists, such as [[1, 2], [3, 4]], as `array.type`. False if the text is neither.
inline bool parse_array(const char* text, Array& array) {
  array.rank = 0;
  for (const char* at = skip_spaces(text); *at == '[' && array.rank < kMostAxes; at = skip_spaces(at + 1))
    array.shape[array.rank++] = -1;
  array.data.reset((strlen(text) + 1) * array.type->bytes);
  size_t count = 0;
  const char* end = parse_axis(text, 0, array, count);
  return end != nullptr && *skip_spaces(end) == '\0';
}

}  // namespace
}  // namespace ingot_runtime
