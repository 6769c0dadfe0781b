// Replaces a file so that, whatever fails and even if the power does, its path has the old content or all of the new.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ingot_runtime {
namespace {

// Each step after a failure does nothing, so only commit() need be checked.
class DurableFile {
 public:
  explicit DurableFile(const char* path) : path_(path) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    // Renaming over a device or a pipe would replace it.
    if (exists && !S_ISREG(old.st_mode)) failure_ = "it is not a regular file";
    const char* const slash = strrchr(path, '/');
    folder_length_ = slash != nullptr ? static_cast<size_t>(slash - path) + 1 : 0;
    if (folder_length_ + kNameRoom > sizeof temporary_) failure_ = "the path is too long";
    if (failure_ != nullptr) return;
    memcpy(temporary_, path, folder_length_);
    for (unsigned attempt = 0; file_ < 0 && failure_ == nullptr; ++attempt) {
      snprintf(temporary_ + folder_length_, kNameRoom, ".ingot-save-%ld-%u.tmp", static_cast<long>(getpid()), attempt);
      file_ = open(temporary_, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
      note(file_ >= 0 || errno == EEXIST);
    }
    has_temporary_ = file_ >= 0;
    // The compiler removes such files that nobody holds.
    if (has_temporary_) flock(file_, LOCK_EX);
    // Not every file system has permissions.
    if (has_temporary_ && exists) fchmod(file_, old.st_mode & 0777);
  }
  DurableFile(const DurableFile&) = delete;
  DurableFile& operator=(const DurableFile&) = delete;
  ~DurableFile() {
    if (file_ >= 0) close(file_);
    if (has_temporary_) unlink(temporary_);
  }

  // The reason for the first failure, or null.
  const char* failure() const { return failure_; }

  void append(const void* data, size_t bytes) {
    write_at(end_, data, bytes);
    end_ += bytes;
  }

  void write_at(uint64_t start, const void* data, size_t bytes) {
    constexpr size_t kMostAtOnce = size_t{1} << 30;
    for (size_t done = 0; done < bytes && failure_ == nullptr;) {
      const size_t rest = bytes - done;
      const ssize_t count = pwrite(file_, static_cast<const char*>(data) + done,
                                   rest < kMostAtOnce ? rest : kMostAtOnce, static_cast<off_t>(start + done));
      if (count > 0) done += static_cast<size_t>(count);
      note(count >= 0 || errno == EINTR);
    }
  }

  bool commit() {
    if (failure_ != nullptr || !note(flush(file_)) || !note(rename(temporary_, path_) == 0)) return false;
    close(file_);
    has_temporary_ = false;
    // The new name lasts once the folder is flushed, which some systems and permissions do not allow.
    memcpy(temporary_ + folder_length_, ".", 2);
    file_ = open(temporary_, O_RDONLY | O_CLOEXEC);
    if (file_ >= 0 && !flush(file_) && errno == EIO) failure_ = "it is in place, but the disk could not record that";
    return failure_ == nullptr;
  }

 private:
  static constexpr size_t kNameRoom = 64;

  static bool flush(int file) {
#ifdef F_FULLFSYNC
    if (fcntl(file, F_FULLFSYNC) == 0) return true;  // Apple's fsync leaves the data in the drive's cache.
#endif
    return fsync(file) == 0;
  }

  bool note(bool succeeded) {
    if (!succeeded) failure_ = strerror(errno);
    return succeeded;
  }

  const char* path_;
  const char* failure_ = nullptr;
  int file_ = -1;
  bool has_temporary_ = false;
  uint64_t end_ = 0;
  size_t folder_length_ = 0;
  char temporary_[4096];
};

}  // namespace
}  // namespace ingot_runtime
