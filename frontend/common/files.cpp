#include "frontend/common/files.h"

#include <glib.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>

#include "frontend/common/scratch.h"
#include "frontend/common/system.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Below this, reading is as fast as mapping and does not use up one of the process's mappings.
constexpr std::uintmax_t kSmallestMappedFile = 1 << 16;

[[noreturn]] void fail_on_file(const char* action, const std::string& path, const std::error_code& code) {
  const char* hint = code == std::errc::no_such_file_or_directory ? "check the path" : "";
  throw Error(fmt::format("cannot {} the file: {}", action, code.message()), hint, file_location(path));
}

std::error_code last_error() { return {errno, std::generic_category()}; }

// The system would read such a path only as far as the NUL, and so open another file.
bool is_whole(const std::string& path) { return path.find('\0') == std::string::npos; }

void write_in_place(const std::string& path, const std::string& shown_path,
                    const std::function<void(std::ostream&)>& write) {
  std::ofstream stream(fs::path(path), std::ios::binary);
  if (!stream) fail_on_file("write", shown_path, last_error());
  write(stream);
  stream.close();
  if (!stream) fail_on_file("write", shown_path, last_error());
}

std::mutex mappings_mutex;
std::vector<std::weak_ptr<GMappedFile>> mappings;

}  // namespace

Bytes own_bytes(std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  return {*owner, owner};
}

Bytes map_file(const std::string& path) {
  std::error_code error;
  const bool is_large = is_whole(path) && fs::file_size(path, error) >= kSmallestMappedFile && !error;
  GMappedFile* file = is_large ? g_mapped_file_new(path.c_str(), /*writable=*/0, nullptr) : nullptr;
  if (file == nullptr) return own_bytes(read_file(path));
  const std::shared_ptr<GMappedFile> owner(file, g_mapped_file_unref);
  const std::lock_guard lock(mappings_mutex);
  std::erase_if(mappings, [](const std::weak_ptr<GMappedFile>& each) { return each.expired(); });
  mappings.push_back(owner);
  return {{g_mapped_file_get_contents(file), g_mapped_file_get_length(file)}, owner};
}

Bytes map_replaceable_file(const std::string& path) { return kOnWindows ? own_bytes(read_file(path)) : map_file(path); }

void release_mapped_pages() {
  const std::lock_guard lock(mappings_mutex);
  for (const std::weak_ptr<GMappedFile>& each : mappings) {
    if (const std::shared_ptr<GMappedFile> file = each.lock())
      drop_pages({g_mapped_file_get_contents(file.get()), g_mapped_file_get_length(file.get())});
  }
}

std::string read_file(const std::string& path) {
  errno = ENOENT;
  std::ifstream stream = is_whole(path) ? std::ifstream(fs::path(path), std::ios::binary) : std::ifstream();
  std::string content;
  for (std::array<char, 1 << 16> buffer; stream.read(buffer.data(), buffer.size()).gcount() > 0;)
    content.append(buffer.data(), stream.gcount());
  if (!stream.is_open() || stream.bad()) fail_on_file("read", path, last_error());
  if (!content.starts_with("version https://git-lfs")) return content;
  throw Error("this is a Git LFS pointer, not the file itself", "fetch the file with `git lfs pull`",
              file_location(path));
}

void write_file(const std::string& path, const std::function<void(std::ostream&)>& write) {
  std::error_code error;
  // Renaming over a device or a pipe would replace it.
  if (fs::is_other(path, error)) return write_in_place(path, path, write);

  const fs::path folder = fs::path(path).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, error)) {
    fs::create_directories(folder, error);
    if (error) fail_on_file("write", path, error);
  }
  remove_abandoned(folder.string());
  g_autofree char* unique = g_uuid_string_random();
  const std::string temporary =
      path_beside(path, fmt::format("{}{}{}", kScratchFilePrefix, unique, kScratchFileSuffix));
  try {
    std::optional<ScratchLock> lock;
    write_in_place(temporary, path, [&](std::ostream& stream) {
      lock.emplace(temporary);
      write(stream);
    });
    fs::rename(temporary, path, error);
    if (error) fail_on_file("write", path, error);
  } catch (...) {
    fs::remove(temporary, error);
    throw;
  }
}

void write_file(const std::string& path, std::string_view content) {
  write_file(path, [content](std::ostream& stream) { stream << content; });
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

bool holds_data(const std::string& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing) && !fs::is_empty(path, missing);
}

std::string text_of(const fs::path& path) {
  std::string text = path.string();
  if (kOnWindows && !text.starts_with(R"(\\?\)")) std::ranges::replace(text, '\\', '/');
  return text;
}

std::string path_beside(const std::string& file, const std::string& relative) {
  return text_of(fs::path(file).parent_path() / relative);
}

std::string extension_of(const std::string& path) {
  std::string extension = fs::path(path).extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

std::string stem_of(const std::string& path) { return fs::path(path).stem().string(); }

std::string model_name_of(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored) && fs::path(path).filename() != "saved_model.pb") return stem_of(path);
  const fs::path whole = fs::absolute(path, ignored).lexically_normal();
  return (fs::is_directory(whole, ignored) && whole.has_filename() ? whole : whole.parent_path()).filename().string();
}

Location file_location(const std::string& path) { return make_location({.file = path}); }

}  // namespace ingot
