// A graph's print statements: floats as %g gives them, and tensors as nested lists.
#pragma once

#include "../core/core.h"
#include "../formats/decimal.h"
#include "../simd/arithmetic.h"
#include "../simd/lanes.h"
#include "../text/text.h"

#ifndef INGOT_DECLARES_LIBC
#include <stdio.h>
#endif

namespace ingot_runtime {
namespace {

// Gathers one line, and hands it to the host's hook or to standard output.
class Line {
 public:
  explicit Line(const Core& instance) : instance_(instance) {}

  void text(const char* characters, size_t length) {
    for (size_t i = 0; i < length; ++i) {
      if (used_ == sizeof buffer_) flush();
      buffer_[used_++] = characters[i];
    }
  }

  // `decode` turns a stored element into the value to show. Returns the end of the elements.
  template <typename T, typename Decode>
  const T* tensor(const T* elements, const Index* shape, int rank, Decode decode) {
    if (rank == 0) {
      element(decode(load(elements)));
      return elements + 1;
    }
    text("[", 1);
    for (Index i = 0; i < shape[0]; ++i) {
      if (i > 0) text(", ", 2);
      elements = tensor(elements, shape + 1, rank - 1, decode);
    }
    text("]", 1);
    return elements;
  }

  void flush() {
    if (instance_.print != nullptr) {
      instance_.print(instance_.user, buffer_, used_);
    } else {
#if INGOT_HOSTED
      fwrite(buffer_, 1, used_, stdout);
#endif
    }
    used_ = 0;
  }

 private:
  void element(Text value) { text(value.data, static_cast<size_t>(value.size)); }
  void element(bool value) { text(value ? "true" : "false", value ? 4 : 5); }

  template <typename T>
  void element(T value) {
    char digits[32];
    if constexpr (kIsFloat<T>) {
      text(digits, static_cast<size_t>(write_real(value, digits) - digits));
    } else {
      char* end = digits + sizeof digits;
      const char* start = kIsSigned<T> ? write_integer(static_cast<int64_t>(value), end)
                                       : write_integer(static_cast<uint64_t>(value), false, end);
      text(start, static_cast<size_t>(end - start));
    }
  }

  const Core& instance_;
  char buffer_[256];
  size_t used_ = 0;
};

}  // namespace
}  // namespace ingot_runtime
