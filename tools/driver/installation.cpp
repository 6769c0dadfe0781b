#include "tools/driver/installation.h"

#include <dlfcn.h>

#include <filesystem>

#include "compiler/support/error.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The folder that holds bin, lib and include. Python's module lies in it, and the other parts one below.
fs::path prefix() {
  const fs::path file = own_file();
  return file.filename().string().starts_with("_native.") ? file.parent_path() : file.parent_path().parent_path();
}

}  // namespace

std::string own_file() {
  Dl_info info{};
  const bool is_found = ::dladdr(reinterpret_cast<const void*>(&prefix), &info) != 0;
  const std::string name = is_found ? fs::path(info.dli_fname).filename() : "";
  const bool is_library = name.starts_with("libingot.") || name.starts_with("_native.");
  return fs::weakly_canonical(is_library ? info.dli_fname : "/proc/self/exe");
}

std::optional<std::string> zig_beside_package() {
  const fs::path zig = prefix().parent_path() / "ziglang/zig";
  return fs::exists(zig) ? std::optional(zig) : std::nullopt;
}

std::string installed_file(const std::string& part, const std::string& user) {
  const fs::path path = prefix() / part;
  if (fs::exists(path)) return path;
  throw Error(fmt::format("{} needs {}, which is missing", user, path.string()),
              part.starts_with("lib/cmake") ? "install Ingot, with pip or with cmake --install"
              : fs::exists(prefix() / "__init__.py")
                  ? "the Python package does not have it: build Ingot from its source with tools/build"
                  : "run tools/build in Ingot's source folder; for .cpp models it installs libclang-19-dev, "
                    "libclang-cpp19-dev and llvm-19-dev");
}

}  // namespace ingot
