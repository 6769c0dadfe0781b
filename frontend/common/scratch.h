// Files and folders that are made aside and moved into place. Each is locked while it is in use, and the system drops
// the lock when its process dies, so that what a killed one has left can be told and removed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot {

inline constexpr std::string_view kScratchFolderPrefix = ".ingot-build-";
inline constexpr std::string_view kScratchFilePrefix = ".ingot-", kScratchFileSuffix = ".tmp";

class ScratchLock {
 public:
  explicit ScratchLock(const std::string& path);
  ScratchLock(const ScratchLock&) = delete;
  ScratchLock& operator=(const ScratchLock&) = delete;
  ~ScratchLock();

  // Another process took it for abandoned in the moment before it was locked, so it must be made again.
  bool came_too_late() const { return too_late_; }

 private:
  std::intptr_t handle_;
  bool too_late_;
};

// An empty `folder` is the working one.
void remove_abandoned(const std::string& folder);

}  // namespace ingot
