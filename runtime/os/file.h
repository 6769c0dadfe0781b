// An open file, which is read and written by position or mapped into memory.
#pragma once

#include "paths.h"

#ifdef _WIN32
#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#endif
#else
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#endif

namespace ingot_runtime {
namespace {

// A call that fails gives false, -1 or null, and last_failure() says why.
class File {
 public:
  File() = default;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(); }

  bool open(const char* path);  // To read. It does not wait for a pipe's writer.
  // A new file to write, with the permissions of the file `like` if there is one. While it is open, the compiler does
  // not take it for an abandoned one.
  bool create(const char* path, const char* like);
  void close();

  FileFacts facts() const { return facts_of_open(handle_); }
  // Each gives how many bytes it moved, which may be fewer.
  int64_t read_at(uint64_t start, void* data, uint64_t bytes) const;
  int64_t write_at(uint64_t start, const void* data, uint64_t bytes) const;
  bool flush() const;
  void* map(size_t bytes) const;  // To read. It outlasts the File.

  static void unmap(void* memory, size_t bytes);
  static bool flush_folder(const char* path);  // False only if the disk has failed.
  static uint32_t process_number();

 private:
  static unsigned at_once(uint64_t bytes) { return bytes < 1U << 30 ? static_cast<unsigned>(bytes) : 1U << 30; }

#ifdef _WIN32
  void* handle_ = nullptr;
#else
  int handle_ = -1;
#endif
};

#ifdef _WIN32
inline bool File::open(const char* path) {
  handle_ = open_handle(path, win32::kRead);
  return handle_ != nullptr;
}

inline bool File::create(const char* path, const char* like) {
  uint64_t descriptor[512];
  win32::Security security{sizeof security, descriptor, 0};
  unsigned long needed = 0;
  if (const WidePath wide(like); wide.text == nullptr || GetFileSecurityW(wide.text, win32::kAccessList, descriptor,
                                                                          sizeof descriptor, &needed) == 0)
    security.descriptor = nullptr;
  handle_ = open_handle(path, win32::kWrite, win32::kCreateNew, win32::as_struct(security));
  return handle_ != nullptr;
}

inline void File::close() {
  if (handle_ != nullptr) CloseHandle(handle_);
  handle_ = nullptr;
}

inline int64_t File::read_at(uint64_t start, void* data, uint64_t bytes) const {
  win32::Position position{{}, start, nullptr};
  unsigned long count = 0;
  if (ReadFile(handle_, data, at_once(bytes), &count, win32::as_struct(position)) != 0) return count;
  return GetLastError() == win32::kEndOfFile ? 0 : -1;
}

inline int64_t File::write_at(uint64_t start, const void* data, uint64_t bytes) const {
  win32::Position position{{}, start, nullptr};
  unsigned long count = 0;
  return WriteFile(handle_, data, at_once(bytes), &count, win32::as_struct(position)) != 0 ? int64_t{count} : -1;
}

inline bool File::flush() const { return FlushFileBuffers(handle_) != 0; }

inline void* File::map(size_t bytes) const {
  void* const mapping = CreateFileMappingW(handle_, nullptr, win32::kReadOnlyPages, 0, 0, nullptr);
  if (mapping == nullptr) return nullptr;
  void* const memory = MapViewOfFile(mapping, win32::kMapToRead, 0, 0, bytes);
  CloseHandle(mapping);
  return memory;
}

inline void File::unmap(void* memory, size_t) { UnmapViewOfFile(memory); }
inline bool File::flush_folder(const char*) { return true; }  // replace_file has waited for the disk.
inline uint32_t File::process_number() { return GetCurrentProcessId(); }
#else
inline bool File::open(const char* path) {
  handle_ = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  return handle_ >= 0;
}

inline bool File::create(const char* path, const char* like) {
  struct stat old;
  const bool has_old = stat(like, &old) == 0;
  handle_ = ::open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_old ? 0600 : 0666);
  if (handle_ < 0) return false;
  flock(handle_, LOCK_EX);
  if (has_old) fchmod(handle_, old.st_mode & 0777);  // Not every file system has permissions.
  return true;
}

inline void File::close() {
  if (handle_ >= 0) ::close(handle_);
  handle_ = -1;
}

inline int64_t File::read_at(uint64_t start, void* data, uint64_t bytes) const {
  for (;;) {
    const ssize_t count = pread(handle_, data, at_once(bytes), static_cast<off_t>(start));
    if (count >= 0 || errno != EINTR) return count;
  }
}

inline int64_t File::write_at(uint64_t start, const void* data, uint64_t bytes) const {
  for (;;) {
    const ssize_t count = pwrite(handle_, data, at_once(bytes), static_cast<off_t>(start));
    if (count >= 0 || errno != EINTR) return count;
  }
}

inline bool File::flush() const {
#ifdef F_FULLFSYNC
  if (fcntl(handle_, F_FULLFSYNC) == 0) return true;  // Apple's fsync leaves the data in the drive's cache.
#endif
  return fsync(handle_) == 0;
}

inline void* File::map(size_t bytes) const {
  void* const memory = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, handle_, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

inline void File::unmap(void* memory, size_t bytes) { munmap(memory, bytes); }

// Some systems and permissions do not allow it.
inline bool File::flush_folder(const char* path) {
  File folder;
  return !folder.open(path) || folder.flush() || errno != EIO;
}

inline uint32_t File::process_number() { return static_cast<uint32_t>(getpid()); }
#endif

}  // namespace
}  // namespace ingot_runtime
