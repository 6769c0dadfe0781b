// What can be done to a file by its path, which is UTF-8 on Windows too.
#pragma once

#include "../core/libc.h"
#include "win32.h"

#ifndef _WIN32
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace ingot_runtime {
namespace {

constexpr size_t kLongestPath = 4096;

struct FileFacts {
  bool exists, is_regular;
  uint64_t bytes;
  uint64_t device, number;  // Together they tell one file from another.
};

#ifdef _WIN32
constexpr bool is_separator(char c) { return c == '/' || c == '\\' || c == ':'; }

// Why the last call of this folder's failed.
inline const char* last_failure() {
  const unsigned long code = GetLastError();
  return code == win32::kNoFile || code == win32::kNoPath     ? "No such file or directory"
         : code == win32::kDenied                             ? "Permission denied"
         : code == win32::kInUse                              ? "another program is using the file"
         : code == win32::kDiskFull                           ? "No space left on device"
         : code == win32::kBadName                            ? "Windows does not allow the name"
         : code == win32::kLongName || code == win32::kNoRoom ? "the path is too long"
         : code == win32::kNotText                            ? "the path is not UTF-8"
                                                              : "Input/output error";
}

inline bool failed_as_name_is_taken() {
  return GetLastError() == win32::kFileExists || GetLastError() == win32::kExists;
}

// A path as Windows takes it. If it has no such form, `text` is null and last_failure() says why.
class WidePath {
 public:
  explicit WidePath(const char* path) {
    wchar_t given[kLongestPath];
    if (MultiByteToWideChar(win32::kUtf8, win32::kStrictly, path, -1, given, kLongestPath) == 0) return;
    wchar_t* whole = room_ + kPrefixRoom;
    const unsigned long length = GetFullPathNameW(given, kLongestPath, whole, nullptr);
    if (length >= kLongestPath) SetLastError(win32::kLongName);
    if (length == 0 || length >= kLongestPath) return;
    // A longer path needs the prefix \\?\, or for a network share \\?\UNC in place of its first backslash.
    constexpr unsigned long kLongestPlain = 247;
    if (length > kLongestPlain && whole[0] != L'\\') {
      memcpy(whole -= 4, LR"(\\?\)", 4 * sizeof *whole);
    } else if (length > kLongestPlain && whole[2] != L'?' && whole[2] != L'.') {
      memcpy(whole -= 6, LR"(\\?\UNC)", 7 * sizeof *whole);
    }
    text = whole;
  }
  WidePath(const WidePath&) = delete;
  WidePath& operator=(const WidePath&) = delete;

  const wchar_t* text = nullptr;

 private:
  static constexpr size_t kPrefixRoom = 6;
  wchar_t room_[kPrefixRoom + kLongestPath];
};

// Null on failure. Others may still rename or delete the file, as on other systems.
inline void* open_handle(const char* path, unsigned long access, unsigned long creation = win32::kOpenExisting,
                         _SECURITY_ATTRIBUTES* security = nullptr) {
  const WidePath wide(path);
  if (wide.text == nullptr) return nullptr;
  void* const handle = CreateFileW(wide.text, access, win32::kShareRead | win32::kShareWrite | win32::kShareDelete,
                                   security, creation, win32::kFoldersToo, nullptr);
  return reinterpret_cast<intptr_t>(handle) != -1 ? handle : nullptr;
}

inline FileFacts facts_of_open(void* handle) {
  win32::FileInformation found{};
  if (handle == nullptr) return {};
  if (GetFileType(handle) != win32::kOnDisk) return {true, false, 0, 0, 0};
  if (GetFileInformationByHandle(handle, win32::as_struct(found)) == 0) return {};
  return {true, (found.attributes & win32::kFolder) == 0, uint64_t{found.size_high} << 32 | found.size_low,
          found.volume, uint64_t{found.number_high} << 32 | found.number_low};
}

inline FileFacts facts_of(const char* path) {
  void* const handle = open_handle(path, 0);
  const FileFacts facts = facts_of_open(handle);
  if (handle != nullptr) CloseHandle(handle);
  return facts;
}

// Virus scanners and indexers hold a new file for a moment, so a refusal is tried again.
inline bool replace_file(const char* from, const char* to) {
  constexpr int kAttempts = 10;
  const WidePath wide_from(from), wide_to(to);
  if (wide_from.text == nullptr || wide_to.text == nullptr) return false;
  for (int attempt = 1; MoveFileExW(wide_from.text, wide_to.text, win32::kReplace | win32::kWriteThrough) == 0;
       ++attempt) {
    if (attempt == kAttempts || (GetLastError() != win32::kDenied && GetLastError() != win32::kInUse)) return false;
    Sleep(20UL * attempt);
  }
  return true;
}

inline void remove_file(const char* path) {
  if (const WidePath wide(path); wide.text != nullptr) DeleteFileW(wide.text);
}

inline bool make_folder(const char* path) {
  const WidePath wide(path);
  return wide.text != nullptr && CreateDirectoryW(wide.text, nullptr) != 0;
}
#else
constexpr bool is_separator(char c) { return c == '/'; }

// Why the last call of this folder's failed.
inline const char* last_failure() { return strerror(errno); }
inline bool failed_as_name_is_taken() { return errno == EEXIST; }

inline FileFacts facts_from(const struct stat& found) {
  return {true, S_ISREG(found.st_mode), static_cast<uint64_t>(found.st_size), static_cast<uint64_t>(found.st_dev),
          static_cast<uint64_t>(found.st_ino)};
}

inline FileFacts facts_of_open(int handle) {
  struct stat found;
  return handle >= 0 && fstat(handle, &found) == 0 ? facts_from(found) : FileFacts{};
}

inline FileFacts facts_of(const char* path) {
  struct stat found;
  return stat(path, &found) == 0 ? facts_from(found) : FileFacts{};
}

inline bool replace_file(const char* from, const char* to) { return rename(from, to) == 0; }
inline void remove_file(const char* path) { unlink(path); }
inline bool make_folder(const char* path) { return mkdir(path, 0777) == 0; }
#endif

// Of all that comes before the file's own name.
inline size_t folder_length(const char* path) {
  size_t length = strlen(path);
  while (length > 0 && !is_separator(path[length - 1])) --length;
  return length;
}

}  // namespace
}  // namespace ingot_runtime
