// Replaces a file so that, whatever fails and even if the power does, its path has the old content or all of the new.
#pragma once

#include "file.h"

namespace ingot_runtime {
namespace {

// Each step after a failure does nothing, so only commit() need be checked.
class DurableFile {
 public:
  explicit DurableFile(const char* path) : path_(path), folder_length_(folder_length(path)) {
    // Renaming over a device or a pipe would replace it.
    if (const FileFacts old = facts_of(path); old.exists && !old.is_regular) failure_ = "it is not a regular file";
    if (folder_length_ + sizeof kName > sizeof temporary_) failure_ = "the path is too long";
    if (failure_ != nullptr) return;
    memcpy(temporary_, path, folder_length_);
    for (uint64_t number = uint64_t{File::process_number()} << 32; !has_temporary_ && failure_ == nullptr; ++number) {
      char* const name = temporary_ + folder_length_;
      memcpy(name, kName, sizeof kName);
      for (size_t i = sizeof kName, shift = 0; i-- > 0;) {
        if (name[i] == '#') name[i] = "0123456789abcdef"[number >> 4 * shift++ & 15];
      }
      has_temporary_ = file_.create(temporary_, path);
      note(has_temporary_ || failed_as_name_is_taken());
    }
  }
  DurableFile(const DurableFile&) = delete;
  DurableFile& operator=(const DurableFile&) = delete;
  ~DurableFile() {
    file_.close();
    if (has_temporary_) remove_file(temporary_);
  }

  // The reason for the first failure, or null.
  const char* failure() const { return failure_; }

  void append(const void* data, size_t bytes) {
    write_at(end_, data, bytes);
    end_ += bytes;
  }

  void write_at(uint64_t start, const void* data, size_t bytes) {
    for (size_t done = 0; done < bytes && failure_ == nullptr;) {
      const int64_t count = file_.write_at(start + done, static_cast<const char*>(data) + done, bytes - done);
      if (note(count >= 0)) done += static_cast<size_t>(count);
    }
  }

  bool commit() {
    if (failure_ != nullptr || !note(file_.flush()) || !note(replace_file(temporary_, path_))) return false;
    file_.close();
    has_temporary_ = false;
    // The new name lasts once the folder is flushed.
    memcpy(temporary_ + folder_length_, ".", 2);
    if (!File::flush_folder(temporary_)) failure_ = "it is in place, but the disk could not record that";
    return failure_ == nullptr;
  }

 private:
  static constexpr char kName[] = ".ingot-save-########-########.tmp";

  bool note(bool succeeded) {
    if (!succeeded) failure_ = last_failure();
    return succeeded;
  }

  const char* path_;
  size_t folder_length_;
  const char* failure_ = nullptr;
  File file_;
  bool has_temporary_ = false;
  uint64_t end_ = 0;
  char temporary_[kLongestPath];
};

}  // namespace
}  // namespace ingot_runtime
