#include "tools/driver/installation.h"

#include <filesystem>

#include "frontend/common/files.h"
#include "frontend/common/system.h"
#include "tools/driver/os.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The folder that holds bin, lib and include. Python's module lies in it, and the other parts one below.
fs::path prefix() {
  const fs::path file = os::own_file();
  return file.filename().string().starts_with("_native.") ? file.parent_path() : file.parent_path().parent_path();
}

}  // namespace

std::optional<std::string> zig_beside_package() {
  const fs::path zig = prefix().parent_path() / (kOnWindows ? "ziglang/zig.exe" : "ziglang/zig");
  return fs::exists(zig) ? std::optional(text_of(zig)) : std::nullopt;
}

std::string installed_file(const std::string& part, const std::string& user) {
  const fs::path path = prefix() / part;
  if (fs::exists(path)) return text_of(path);
#ifndef __linux__
  if (!part.starts_with("lib/cmake")) throw Error(fmt::format("{} needs Ingot on Linux", user));
#endif
  throw Error(fmt::format("{} needs {}, which is missing", user, path.string()),
              part.starts_with("lib/cmake") ? "install Ingot, with pip or with cmake --install"
              : fs::exists(prefix() / "__init__.py")
                  ? "the Python package does not have it: build Ingot from its source with tools/build"
                  : "run tools/build in Ingot's source folder; for .cpp models it installs libclang-19-dev, "
                    "libclang-cpp19-dev and llvm-19-dev");
}

}  // namespace ingot
