// Runs of bytes, which are read as UTF-8 where characters matter. The interpreter runs this folder's code too.
#pragma once

#include "../core/index.h"

namespace ingot_runtime {
namespace {

struct Text {
  const char* data;
  Index size;

  uint8_t operator[](Index at) const { return static_cast<uint8_t>(data[at]); }
  Text part(Index first, Index last) const { return {data + first, last - first}; }
};

// Tensors need no alignment.
template <typename T>
INGOT_INLINE inline T element_at(const void* elements, Index index) {
  T value;
  __builtin_memcpy(&value, static_cast<const char*>(elements) + index * Index{sizeof(T)}, sizeof value);
  return value;
}

template <typename T>
INGOT_INLINE inline void set_element(T* elements, Index index, T value) {
  __builtin_memcpy(static_cast<void*>(elements + index), &value, sizeof value);
}

// By bytes, which for UTF-8 is the order of code points.
inline int compare_texts(Text a, Text b) {
  const Index shared = smaller(a.size, b.size);
  const int order = shared > 0 ? __builtin_memcmp(a.data, b.data, static_cast<size_t>(shared)) : 0;
  if (order != 0) return order < 0 ? -1 : 1;
  return a.size < b.size ? -1 : a.size > b.size ? 1 : 0;
}

constexpr int32_t kReplacement = 0xfffd;

// Steps past the character at `at`. A byte that starts none counts as one, which is kReplacement.
INGOT_INLINE inline int32_t next_character(Text text, Index& at) {
  const int32_t lead = text[at++];
  if (lead < 0x80) return lead;
  const int more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
  if (lead < 0xc2 || lead > 0xf4 || at + more > text.size) return kReplacement;
  int32_t code = lead & (0x3f >> more);
  for (int i = 0; i < more; ++i) {
    if ((text[at + i] & 0xc0) != 0x80) return kReplacement;
    code = code << 6 | (text[at + i] & 0x3f);
  }
  const int32_t least = more == 1 ? 0x80 : more == 2 ? 0x800 : 0x10000;
  if (code < least || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return kReplacement;
  at += more;
  return code;
}

// Takes a new string's bytes while there is room for them, and counts them all.
struct Sink {
  char* data;
  Index room;
  Index size = 0;

  void put(char byte) {
    if (size < room) data[size] = byte;
    ++size;
  }

  void put(Text text) {
    if (text.size > 0 && size + text.size <= room)
      __builtin_memcpy(data + size, text.data, static_cast<size_t>(text.size));
    size += text.size;
  }

  void put_character(int64_t code) {
    if (code < 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) code = kReplacement;
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    put(static_cast<char>((more > 0 ? 0xff80 >> more : 0) | code >> 6 * more));
    for (int i = more; i-- > 0;) put(static_cast<char>(0x80 | (code >> 6 * i & 0x3f)));
  }
};

// The place of the last of `count` ascending numbers that is not above `number`, or 0.
inline Index floor_place(const int32_t* numbers, Index count, int32_t number) {
  Index place = 0;
  for (; count > 1; count -= count / 2)
    place += element_at<int32_t>(numbers, place + count / 2) <= number ? count / 2 : 0;
  return place;
}

}  // namespace
}  // namespace ingot_runtime
