// Parses the JSON header of a .safetensors file, which may be anything at all. It works in place and does not recurse.
#pragma once

#include "../core/index.h"
#include "checkpoint_format.h"

namespace ingot_runtime {
namespace {

// Its texts lie in the header.
struct StoredTensor {
  const char* name;
  const char* dtype;
  const char* shape;  // The sizes, with only commas between them.
  Index begin;
  Index end;
};

class SafetensorsHeader {
 public:
  // No tensor's entry is shorter.
  static constexpr Index kLeastEntryBytes = 40;

  // `text` has a NUL after its `bytes`, and `room` holds bytes / kLeastEntryBytes tensors.
  SafetensorsHeader(char* text, Index bytes, StoredTensor* room) : tensors(room), next_(text), end_(text + bytes) {}

  bool parse() {
    const bool parsed =
        object([this](const char* key) { return strcmp(key, "__metadata__") == 0 ? metadata() : tensor(key); });
    if (!parsed) return false;  // It may have stopped past the NUL.
    skip_spaces();
    return next_ == end_;
  }

  StoredTensor* tensors;
  Index count = 0;
  const char* version = kCheckpointVersion;
  const char* checksums = "";

 private:
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }

  void skip_spaces() { next_ += strspn(next_, " \t\r\n"); }

  bool take(const char* token) {
    skip_spaces();
    const bool found = strncmp(next_, token, strlen(token)) == 0;
    if (found) next_ += strlen(token);
    return found;
  }

  template <typename Member>
  bool object(Member member) {
    if (!take("{")) return false;
    if (take("}")) return true;
    do {
      const char* const key = string();
      if (key == nullptr || !take(":") || !member(key)) return false;
    } while (take(","));
    return take("}");
  }

  bool metadata() {
    return take("null") || object([this](const char* key) {
             const char* const value = string();
             if (value != nullptr && strcmp(key, kCheckpointVersionKey) == 0) version = value;
             if (value != nullptr && strcmp(key, kChecksumsKey) == 0) checksums = value;
             return value != nullptr;
           });
  }

  bool tensor(const char* name) {
    StoredTensor found = {name, nullptr, nullptr, 0, -1};
    const bool parsed = object([&](const char* key) {
      if (strcmp(key, "dtype") == 0) return (found.dtype = string()) != nullptr;
      if (strcmp(key, "shape") == 0) return (found.shape = sizes()) != nullptr;
      return strcmp(key, "data_offsets") == 0 && take("[") && (found.begin = number()) >= 0 && take(",") &&
             (found.end = number()) >= 0 && take("]");
    });
    if (!parsed || found.dtype == nullptr || found.shape == nullptr || found.end < found.begin) return false;
    tensors[count++] = found;
    return true;
  }

  // Negative if there is none, or if it is beyond any file.
  Index number() {
    skip_spaces();
    Index value = is_digit(*next_) ? 0 : -1;
    for (; value >= 0 && is_digit(*next_); ++next_) value = value < Index{1} << 56 ? value * 10 + (*next_ - '0') : -1;
    return value;
  }

  // The text is written from the bracket on, so it never overtakes the reading.
  const char* sizes() {
    if (!take("[")) return nullptr;
    char *const start = next_ - 1, *out = start;
    while (!take("]")) {
      if (out != start && !take(",")) return nullptr;
      if (out != start) *out++ = ',';
      skip_spaces();
      if (!is_digit(*next_)) return nullptr;
      while (is_digit(*next_)) *out++ = *next_++;
    }
    *out = '\0';
    return start;
  }

  // Four hexadecimal digits, or -1.
  Index code_unit() {
    Index value = 0;
    for (int i = 0; i < 4; ++i, ++next_) {
      const int letter = (*next_ | 0x20) - 'a';
      if (!is_digit(*next_) && !within(letter, 6)) return -1;
      value = value * 16 + (is_digit(*next_) ? *next_ - '0' : 10 + letter);
    }
    return value;
  }

  // What follows a backslash, or -1.
  Index escaped() {
    constexpr char kLetters[] = "\"\\/bfnrt", kMeanings[] = "\"\\/\b\f\n\r\t";
    const char letter = *next_++;
    if (const void* found = memchr(kLetters, letter, sizeof kLetters - 1))
      return kMeanings[static_cast<const char*>(found) - kLetters];
    const Index first = letter == 'u' ? code_unit() : -1;
    if (!within(first - 0xd800, 0x800)) return first;
    if (first >= 0xdc00 || strncmp(next_, "\\u", 2) != 0) return -1;
    next_ += 2;
    const Index second = code_unit() - 0xdc00;
    return within(second, 0x400) ? 0x10000 + ((first - 0xd800) << 10) + second : -1;
  }

  // In UTF-8. A NUL takes the two-byte form, which no valid name has, so that it does not end the text.
  static char* write_character(Index code, char* out) {
    const int more = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : code >= 0x80 || code == 0 ? 1 : 0;
    *out++ = static_cast<char>((more > 0 ? 0xff80 >> more : 0) | code >> 6 * more);
    for (int i = more - 1; i >= 0; --i) *out++ = static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
    return out;
  }

  const char* string() {
    if (!take("\"")) return nullptr;
    char *const start = next_, *out = start;
    for (char c = 0; (c = *next_++) != '"';) {
      if (static_cast<unsigned char>(c) < ' ') return nullptr;
      if (c != '\\') {
        *out++ = c;
      } else if (const Index code = escaped(); code >= 0) {
        out = write_character(code, out);
      } else {
        return nullptr;
      }
    }
    *out = '\0';
    return start;
  }

  char* next_;
  const char* end_;
};

}  // namespace
}  // namespace ingot_runtime
