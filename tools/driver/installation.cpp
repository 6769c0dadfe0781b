#include "tools/driver/installation.h"

#include <dlfcn.h>

#include <filesystem>

#include "compiler/support/error.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The folder that holds bin, lib and include, whether this code is in the program or in the library.
fs::path prefix() {
  Dl_info info{};
  const bool is_library = ::dladdr(reinterpret_cast<const void*>(&prefix), &info) != 0 &&
                          fs::path(info.dli_fname).filename().string().starts_with("libingot.");
  return fs::canonical(is_library ? info.dli_fname : "/proc/self/exe").parent_path().parent_path();
}

}  // namespace

std::string installed_file(const std::string& part, const std::string& user) {
  const fs::path path = prefix() / part;
  if (fs::exists(path)) return path;
  throw Error(fmt::format("{} needs {}, which is missing", user, path.string()),
              "run tools/build in Ingot's source folder; for .cpp models it installs libclang-19-dev, "
              "libclang-cpp19-dev and llvm-19-dev");
}

}  // namespace ingot
