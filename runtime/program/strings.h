// The strings of a standalone program, as its user types and sees them. No library includes this.
#pragma once

#include "../text/text.h"
#include "console.h"

namespace ingot_runtime {
namespace {

// Room that lasts until the program ends.
inline char* lasting_bytes(size_t count) {
  static char* latest = nullptr;  // Each block starts with the address of the one before.
  auto* const block = static_cast<char*>(malloc(sizeof latest + count));
  if (block == nullptr) quit(kFailed, "there is not enough memory for %.0f bytes", 1.0 * count);
  memcpy(block, static_cast<void*>(&latest), sizeof latest);
  latest = block;
  return block + sizeof latest;
}

inline void show_string(const void* element) {
  const auto text = element_at<Text>(element, 0);
  putchar('"');
  for (Index at = 0; at < text.size; ++at) {
    const int byte = text[at];
    printf(byte < ' ' || byte == 0x7f ? "\\x%02x" : byte == '"' || byte == '\\' ? "\\%c" : "%c", byte);
  }
  putchar('"');
}

// Returns the end of a string in quotes, or null. Only a quote or a backslash may follow a backslash.
inline const char* parse_string(const char* text, void* element) {
  if (*text++ != '"') return nullptr;
  const char* end = text;
  for (; *end != '"'; ++end) {
    if (*end == '\0') return nullptr;
    if (*end != '\\') continue;
    ++end;
    if (*end != '"' && *end != '\\') return nullptr;
  }
  Sink bytes{lasting_bytes(static_cast<size_t>(end - text)), end - text};
  for (; text < end; ++text) bytes.put(*text == '\\' ? *++text : *text);
  set_element(static_cast<Text*>(element), 0, Text{bytes.data, bytes.size});
  return end + 1;
}

// NumPy gives each string `width` code points, of which those that it does not need are zero.
inline Text from_code_points(const void* codes, Index width, char* room) {
  Sink bytes{room, 4 * width};
  while (width > 0 && element_at<uint32_t>(codes, width - 1) == 0) --width;
  for (Index i = 0; i < width; ++i) bytes.put_character(element_at<uint32_t>(codes, i));
  return {room, bytes.size};
}

// Returns their number, which is all that it does if `codes` is null.
inline size_t to_code_points(Text text, int32_t* codes) {
  size_t count = 0;
  for (Index at = 0; at < text.size; ++count) {
    const int32_t code = next_character(text, at);
    if (codes != nullptr) codes[count] = code;
  }
  return count;
}

}  // namespace
}  // namespace ingot_runtime
