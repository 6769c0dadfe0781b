#include <sys/mman.h>

#include "frontend/common/system.h"

namespace ingot {

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::canonical(path, missing);
}

void drop_pages(std::string_view mapped) { ::madvise(const_cast<char*>(mapped.data()), mapped.size(), MADV_DONTNEED); }

}  // namespace ingot
