// Where the shared library or program that holds this code is.
#pragma once

#include "paths.h"

#if !defined(_WIN32) && !defined(__linux__)
#include <dlfcn.h>
#endif

namespace ingot_runtime {
namespace {

// Leaves `path`, which starts as zeros, empty if that is not known.
inline void find_own_path(char* path, size_t room) {
  static const wchar_t kOwn = 0;
#if defined(_WIN32)
  HINSTANCE__* module = nullptr;
  wchar_t wide[kLongestPath] = {};
  if (GetModuleHandleExW(win32::kByAddress | win32::kUncounted, &kOwn, &module) == 0 ||
      GetModuleFileNameW(module, wide, kLongestPath) >= kLongestPath ||
      WideCharToMultiByte(win32::kUtf8, 0, wide, -1, path, static_cast<int>(room), nullptr, nullptr) == 0)
    *path = '\0';
#elif defined(__linux__)
  // Unlike dladdr, this gives a path that outlasts a change of directory, and needs no libdl.
  FILE* maps = fopen("/proc/self/maps", "re");
  if (maps == nullptr) return;
  const auto own = reinterpret_cast<uintptr_t>(&kOwn);
  const char* found = nullptr;
  while (found == nullptr && fgets(path, static_cast<int>(room), maps) != nullptr) {
    unsigned long first = 0, end = 0;
    if (sscanf(path, "%lx-%lx", &first, &end) == 2 && first <= own && own < end) found = strchr(path, '/');
  }
  fclose(maps);
  if (found == nullptr) found = "";
  memmove(path, found, strlen(found) + 1);
#else
  Dl_info own;
  if (dladdr(&kOwn, &own) != 0 && strlen(own.dli_fname) < room) memcpy(path, own.dli_fname, strlen(own.dli_fname));
#endif
}

}  // namespace
}  // namespace ingot_runtime
