#include "tools/driver/cache.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "tools/driver/installation.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The folder may be one that holds other things too, so only names of this form are ever removed.
constexpr std::string_view kEntryPrefix = "ingot-v1-";

SharedObject open_shared_object(const std::string& path) {
  void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle != nullptr ? SharedObject(handle, ::dlclose) : nullptr;
}

bool ends_in_key(const fs::path& entry, const std::string& key) {
  std::ifstream file(entry, std::ios::binary);
  std::string tail(key.size(), '\0');
  file.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
  return file && tail == key;
}

bool prepare_folder(const std::string& folder) {
  if (folder.empty()) return false;
  std::error_code error;
  // Entries are code that will be run, so a new folder is private.
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  return fs::is_directory(folder, error) && ::access(folder.c_str(), W_OK | X_OK) == 0;
}

// Removes the entries used longest ago. Others may be doing the same, so any file may vanish at any step.
void evict(const CacheOptions& cache) {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator item(cache.folder, error); item != fs::directory_iterator(); item.increment(error)) {
    const std::string name = item->path().filename();
    const fs::file_time_type used = item->last_write_time(error);
    if (error) continue;
    if (name.starts_with(kEntryPrefix)) {
      if (const std::uintmax_t bytes = item->file_size(error); !error) entries.push_back({used, bytes, item->path()});
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > cache.most_bytes) fs::remove(entry.path, error);
  }
}

}  // namespace

CacheOptions default_cache() {
  CacheOptions cache{.folder = environment_variable("INGOT_CACHE_DIR")};
  const std::string xdg = environment_variable("XDG_CACHE_HOME");
  const std::string home = environment_variable("HOME");
  if (cache.folder.empty() && xdg.starts_with('/')) cache.folder = xdg + "/ingot";
  if (cache.folder.empty() && !home.empty()) cache.folder = home + "/.cache/ingot";

  if (const std::string text = environment_variable("INGOT_CACHE_MEGABYTES"); !text.empty()) {
    std::uint32_t megabytes = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
    if (error != std::errc() || end != text.data() + text.size()) {
      throw UsageError(fmt::format("INGOT_CACHE_MEGABYTES is '{}'", text), "set it to a whole number, such as 2048");
    }
    cache.most_bytes = std::uintmax_t{megabytes} << 20;
  }
  return cache;
}

SharedObject load_shared_object(const GeneratedLibrary& library, const Toolchain& toolchain,
                                const CacheOptions& cache) {
  require_runnable(toolchain);
  const std::string key = join({"", library.digest, describe_toolchain(toolchain), describe_file(own_file())}, "\n");
  const std::string name = fmt::format("{}{:016x}.so", kEntryPrefix, std::hash<std::string>()(key));
  const fs::path entry = fs::path(cache.folder) / name;
  std::error_code ignored;
  if (!cache.folder.empty() && ends_in_key(entry, key)) {
    fs::last_write_time(entry, fs::file_time_type::clock::now(), ignored);
    if (SharedObject object = open_shared_object(entry)) return object;
  }

  const bool keep = prepare_folder(cache.folder);
  const TemporaryFolder build(keep ? cache.folder : "");
  write_sources(library, build.path());
  build_shared_object(library, toolchain, build.path(), name);
  std::ofstream(build / name, std::ios::binary | std::ios::app) << key;
  SharedObject object = open_shared_object(build / name);
  if (!object) {
    throw Error(fmt::format("cannot load the compiled model: {}", ::dlerror()),
                "check " + option(Option::cxx) + " and " + option(Option::cxxflags) +
                    ", and that $INGOT_CACHE_DIR is on a disk that may hold programs");
  }
  if (keep) {
    fs::rename(build / name, entry, ignored);
    evict(cache);
  }
  return object;
}

}  // namespace ingot
