// Windows needs no lock: an entry that is open cannot be opened again without sharing.
#include <windows.h>

#include <chrono>
#include <filesystem>

#include "frontend/common/scratch.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

HANDLE open_entry(const fs::path& path, DWORD sharing) {
  return ::CreateFileW(path.c_str(), GENERIC_READ, sharing, nullptr, OPEN_EXISTING,
                       FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, nullptr);
}

bool is_scratch(const fs::directory_entry& entry) {
  constexpr std::size_t kRandomLetters = 6;
  const std::string name = entry.path().filename().string();
  std::error_code error;
  // A new entry may not be open yet.
  if (!name.starts_with(kScratchFilePrefix) ||
      entry.last_write_time(error) > fs::file_time_type::clock::now() - std::chrono::minutes(1) || error)
    return false;
  if (!entry.is_directory(error)) return name.ends_with(kScratchFileSuffix);
  // The standard library would follow a link or a junction, and empty the folder that it leads to.
  return name.starts_with(kScratchFolderPrefix) && name.size() == kScratchFolderPrefix.size() + kRandomLetters &&
         (::GetFileAttributesW(entry.path().c_str()) & FILE_ATTRIBUTE_REPARSE_POINT) == 0;
}

}  // namespace

ScratchLock::ScratchLock(const std::string& path)
    : handle_(
          reinterpret_cast<std::intptr_t>(open_entry(path, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE))),
      too_late_(false) {}

ScratchLock::~ScratchLock() {
  if (auto* const handle = reinterpret_cast<HANDLE>(handle_); handle != INVALID_HANDLE_VALUE) ::CloseHandle(handle);
}

void remove_abandoned(const std::string& folder) {
  std::error_code error;
  for (fs::directory_iterator item(folder.empty() ? "." : folder, error); item != fs::directory_iterator();
       item.increment(error)) {
    HANDLE entry = is_scratch(*item) ? open_entry(item->path(), 0) : INVALID_HANDLE_VALUE;
    if (entry == INVALID_HANDLE_VALUE) continue;
    ::CloseHandle(entry);
    fs::remove_all(item->path(), error);
  }
}

}  // namespace ingot
