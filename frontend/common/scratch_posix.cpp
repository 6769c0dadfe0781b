#include "frontend/common/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <filesystem>

namespace ingot {
namespace {

namespace fs = std::filesystem;

int open_entry(const std::string& path) { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK); }

bool is_scratch(const std::string& name, const struct stat& facts) {
  constexpr std::time_t kMinute = 60;
  constexpr std::size_t kRandomLetters = 6;
  if (S_ISDIR(facts.st_mode))
    return name.starts_with(kScratchFolderPrefix) && name.size() == kScratchFolderPrefix.size() + kRandomLetters;
  // A file is locked before anything is written to it, but not before it is made.
  return S_ISREG(facts.st_mode) && name.ends_with(kScratchFileSuffix) &&
         (facts.st_size > 0 || std::time(nullptr) - facts.st_mtime > kMinute);
}

}  // namespace

ScratchLock::ScratchLock(const std::string& path)
    : handle_(open_entry(path)), too_late_(handle_ < 0 && errno == ENOENT) {
  // Where the file system has no locks, nobody else can take one either.
  ::flock(static_cast<int>(handle_), LOCK_EX);
  too_late_ = too_late_ || ::access(path.c_str(), F_OK) != 0;
}

ScratchLock::~ScratchLock() { ::close(static_cast<int>(handle_)); }

void remove_abandoned(const std::string& folder) {
  std::error_code error;
  for (fs::directory_iterator item(folder.empty() ? "." : folder, error); item != fs::directory_iterator();
       item.increment(error)) {
    const std::string name = item->path().filename();
    if (!name.starts_with(kScratchFilePrefix)) continue;
    const int entry = open_entry(item->path());
    if (entry < 0) continue;
    struct stat facts{};
    if (::fstat(entry, &facts) == 0 && facts.st_uid == ::geteuid() && is_scratch(name, facts) &&
        ::flock(entry, LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(item->path(), error);
    ::close(entry);
  }
}

}  // namespace ingot
