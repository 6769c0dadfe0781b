// How a standalone program ends on an error, and the memory and text that its messages need. No library includes this.
#pragma once

#include <stdarg.h>

#include "../os/streams.h"

namespace ingot_runtime {
namespace {

enum ExitStatus : int { kDone, kFailed, kWrongUsage };

// Names come from a model or a file, so their control characters are kept from the terminal.
inline void write_printable(const char* text, FILE* stream) {
  for (; *text != '\0'; ++text) {
    const auto byte = static_cast<unsigned char>(*text);
    fprintf(stream, byte < ' ' || byte == 0x7f ? "\\x%02x" : "%c", byte);
  }
}

[[noreturn]] INGOT_PRINTF(2) inline void quit(ExitStatus status, const char* format, ...) {
  char message[4096];
  va_list parts;
  va_start(parts, format);
  vsnprintf(message, sizeof message, format, parts);
  va_end(parts);
  fflush(stdout);
  fputs("error: ", stderr);
  write_printable(message, stderr);
  fputs(status == kWrongUsage ? "\n    see --help\n" : "\n", stderr);
  exit(status);
}

// Owns `count` elements, which start as zero bytes. Its address is never null, even with none.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(uint64_t count) { reset(count); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  void reset(uint64_t count) {
    release();
    count_ = static_cast<size_t>(count);
    elements_ = count < SIZE_MAX ? static_cast<T*>(calloc(count_ + 1, sizeof(T))) : nullptr;
    if (elements_ == nullptr) quit(kFailed, "there is not enough memory for %.0f bytes", 1.0 * count * sizeof(T));
  }

  T* data() const { return elements_; }
  T& operator[](size_t index) const { return elements_[index]; }

 private:
  void release() {
    for (size_t i = 0; i < count_; ++i) elements_[i].~T();
    free(static_cast<void*>(elements_));
  }

  T* elements_ = nullptr;
  size_t count_ = 0;
};

// A piece of a message, which is cut short if it grows too long.
struct Phrase {
  char characters[2048] = {};

  INGOT_PRINTF(2) void append(const char* format, ...) {
    const size_t used = strlen(characters);
    va_list parts;
    va_start(parts, format);
    vsnprintf(characters + used, sizeof characters - used, format, parts);
    va_end(parts);
  }
};

}  // namespace
}  // namespace ingot_runtime
