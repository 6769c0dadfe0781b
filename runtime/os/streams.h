// The C streams and the arguments of a standalone program, in UTF-8 and with the same bytes on every system.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "paths.h"

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#ifdef _MSC_VER
#pragma comment(lib, "shell32")
#endif
#endif

// MinGW's GCC would check against the formats of an old Microsoft library.
#ifdef __clang__
#define INGOT_PRINTF(text) __attribute__((format(printf, text, (text) + 1)))
#else
#define INGOT_PRINTF(text) __attribute__((format(gnu_printf, text, (text) + 1)))
#endif

namespace ingot_runtime {
namespace {

#ifdef _WIN32
// Sets errno, as fopen does.
inline FILE* open_stream(const char* path, bool to_write) {
  const WidePath wide(path);
  errno = EINVAL;
  return wide.text != nullptr ? _wfopen(wide.text, to_write ? L"wb" : L"rb") : nullptr;
}

// Replaces main's arguments, which have lost every letter that the system's code page lacks.
inline bool start_program(int& count, char**& words) {
  static unsigned code_page;
  code_page = GetConsoleOutputCP();
  SetConsoleOutputCP(win32::kUtf8);
  atexit([] { fflush(stdout), SetConsoleOutputCP(code_page); });
  _setmode(_fileno(stdout), _O_BINARY);
  _setmode(_fileno(stderr), _O_BINARY);

  wchar_t** const wide = CommandLineToArgvW(GetCommandLineW(), &count);
  words = static_cast<char**>(calloc(static_cast<size_t>(count) + 1, sizeof *words));
  if (wide == nullptr || words == nullptr) return false;
  for (int i = 0; i < count; ++i) {
    const int bytes = WideCharToMultiByte(win32::kUtf8, 0, wide[i], -1, nullptr, 0, nullptr, nullptr);
    words[i] = static_cast<char*>(malloc(static_cast<size_t>(bytes)));
    if (words[i] == nullptr) return false;
    WideCharToMultiByte(win32::kUtf8, 0, wide[i], -1, words[i], bytes, nullptr, nullptr);
  }
  return true;
}
#else
inline FILE* open_stream(const char* path, bool to_write) { return fopen(path, to_write ? "wb" : "rb"); }
inline bool start_program(int&, char**&) { return true; }
#endif

}  // namespace
}  // namespace ingot_runtime
