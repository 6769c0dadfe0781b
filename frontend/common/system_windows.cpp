#include <windows.h>

#include "frontend/common/system.h"

// Other libraries would read a path's bytes in the system's code page.
#ifndef __GLIBCXX__
#error "on Windows, Ingot is built with MinGW-w64's GCC"
#endif

namespace ingot {

// The standard library knows no links here.
std::filesystem::path real_path(const std::filesystem::path& path) {
  HANDLE file = ::CreateFileW(path.c_str(), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE) return {};
  std::wstring real(::GetFinalPathNameByHandleW(file, nullptr, 0, 0), L'\0');
  real.resize(::GetFinalPathNameByHandleW(file, real.data(), real.size(), 0));
  ::CloseHandle(file);
  if (real.starts_with(LR"(\\?\UNC\)")) return real.replace(0, 7, 1, L'\\');
  return real.starts_with(LR"(\\?\)") ? real.substr(4) : real;
}

// This is what unlocking does to pages that are not locked.
void drop_pages(std::string_view mapped) { ::VirtualUnlock(const_cast<char*>(mapped.data()), mapped.size()); }

}  // namespace ingot
