#include "tools/driver/cache.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "frontend/common/files.h"
#include "frontend/common/system.h"
#include "tools/driver/os.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The folder may be one that holds other things too, so only names of this form are ever removed.
constexpr std::string_view kEntryPrefix = "ingot-v1-";

bool ends_in_key(const fs::path& entry, const std::string& key) {
  std::ifstream file(entry, std::ios::binary);
  std::string tail(key.size(), '\0');
  file.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
  return file && tail == key;
}

// Null if the cache cannot be written.
std::shared_ptr<TemporaryFolder> folder_in_cache(const std::string& cache) try {
  if (cache.empty()) return nullptr;
  std::error_code error;
  // Entries are code that will be run, so a new folder is private.
  if (fs::create_directories(cache, error)) fs::permissions(cache, fs::perms::owner_all, error);
  return std::make_shared<TemporaryFolder>(cache);
} catch (const Error&) {
  return nullptr;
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
    const std::string name = item->path().filename().string();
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
  const std::string local = kOnWindows ? environment_variable("LOCALAPPDATA") : "";
  if (cache.folder.empty() && !local.empty()) cache.folder = local + "/ingot/cache";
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

SharedObject open_shared_object(const std::string& path, std::shared_ptr<TemporaryFolder> folder) {
  void* handle = os::load_library(path);
  if (handle == nullptr) return nullptr;
  if (!kOnWindows) folder.reset();
  return {handle, [folder = std::move(folder)](void* library) { os::unload_library(library); }};
}

SharedObject load_shared_object(const GeneratedLibrary& library, const Toolchain& toolchain,
                                const CacheOptions& cache) {
  require_runnable(toolchain);
  const std::string key =
      join({"", library.digest, describe_toolchain(toolchain), describe_file(os::own_file())}, "\n");
  const std::string name =
      fmt::format("{}{:016x}.{}", kEntryPrefix, std::hash<std::string>()(key), kOnWindows ? "dll" : "so");
  const fs::path entry = fs::path(cache.folder) / name;
  std::error_code ignored;
  if (!cache.folder.empty() && ends_in_key(entry, key)) {
    fs::last_write_time(entry, fs::file_time_type::clock::now(), ignored);
    if (SharedObject object = open_shared_object(text_of(entry))) return object;
  }

  const std::shared_ptr<TemporaryFolder> in_cache = folder_in_cache(cache.folder);
  const std::shared_ptr<TemporaryFolder> build = in_cache ? in_cache : std::make_shared<TemporaryFolder>();
  write_sources(library, build->path());
  build_product(library, toolchain, Emit::shared_library, build->path(), name);
  std::ofstream(fs::path(*build / name), std::ios::binary | std::ios::app) << key;
  SharedObject object = open_shared_object(*build / name, build);
  if (!object) {
    throw Error(fmt::format("cannot load the compiled model: {}", os::load_failure()),
                "check " + option(Option::cxx) + " and " + option(Option::cxxflags) +
                    ", and that $INGOT_CACHE_DIR is on a disk that may hold programs");
  }
  if (in_cache) {
    fs::rename(*build / name, entry, ignored);
    evict(cache);
  }
  return object;
}

}  // namespace ingot
