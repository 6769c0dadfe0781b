#include "frontend/common/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>

#include "frontend/common/scratch.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Below this, reading is as fast as mapping and does not use up one of the process's mappings.
constexpr off_t kSmallestMappedFile = 1 << 16;

[[noreturn]] void fail_on_file(const char* action, const std::string& path, int code) {
  const char* hint = code == ENOENT ? "check the path" : "";
  throw Error(fmt::format("cannot {} the file: {}", action, std::strerror(code)), hint, file_location(path));
}

// The system would read such a path only as far as the NUL, and so open another file.
int open_for_reading(const std::string& path) {
  errno = ENOENT;
  return path.find('\0') == std::string::npos ? ::open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
}

void refuse_pointer(const std::string& path, std::string_view content) {
  if (!content.starts_with("version https://git-lfs")) return;
  throw Error("this is a Git LFS pointer, not the file itself", "fetch the file with `git lfs pull`",
              file_location(path));
}

class InputFile {
 public:
  explicit InputFile(const std::string& path) : path_(path), descriptor_(open_for_reading(path)) {
    if (descriptor_ < 0) fail_on_file("read", path, errno);
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { ::close(descriptor_); }

  std::string read() const {
    std::string content;
    std::array<char, 1 << 16> buffer;
    while (true) {
      const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
      if (count == 0) break;
      if (count > 0) content.append(buffer.data(), count);
      if (count < 0 && errno != EINTR) fail_on_file("read", path_, errno);
    }
    refuse_pointer(path_, content);
    return content;
  }

  Bytes map() const {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) fail_on_file("read", path_, errno);
    if (!S_ISREG(status.st_mode) || status.st_size < kSmallestMappedFile) return own_bytes(read());
    const auto size = static_cast<std::size_t>(status.st_size);
    void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (address == MAP_FAILED) return own_bytes(read());
    return {{static_cast<const char*>(address), size},
            std::shared_ptr<void>(address, [size](void* mapping) { ::munmap(mapping, size); })};
  }

 private:
  std::string path_;
  int descriptor_;
};

void write_in_place(const std::string& path, const std::string& shown_path,
                    const std::function<void(std::ostream&)>& write) {
  std::ofstream stream(path, std::ios::binary);
  if (!stream) fail_on_file("write", shown_path, errno);
  write(stream);
  stream.close();
  if (!stream) fail_on_file("write", shown_path, errno);
}

}  // namespace

Bytes own_bytes(std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  return {*owner, owner};
}

Bytes map_file(const std::string& path) { return InputFile(path).map(); }

std::string read_file(const std::string& path) { return InputFile(path).read(); }

void write_file(const std::string& path, const std::function<void(std::ostream&)>& write) {
  std::error_code error;
  // Renaming over a device or a pipe would replace it.
  if (fs::is_other(path, error)) return write_in_place(path, path, write);

  const fs::path folder = fs::path(path).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, error)) {
    fs::create_directories(folder, error);
    if (error) fail_on_file("write", path, error.value());
  }
  static std::atomic<int> counter = 0;
  remove_abandoned(folder);
  const std::string temporary =
      folder / fmt::format("{}{}-{}{}", kScratchFilePrefix, ::getpid(), counter++, kScratchFileSuffix);
  try {
    std::optional<ScratchLock> lock;
    write_in_place(temporary, path, [&](std::ostream& stream) {
      lock.emplace(temporary);
      write(stream);
    });
    if (::rename(temporary.c_str(), path.c_str()) != 0) fail_on_file("write", path, errno);
  } catch (...) {
    ::unlink(temporary.c_str());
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

std::string path_beside(const std::string& file, const std::string& relative) {
  return fs::path(file).parent_path() / relative;
}

std::string extension_of(const std::string& path) {
  std::string extension = fs::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

std::string stem_of(const std::string& path) { return fs::path(path).stem(); }

Location file_location(const std::string& path) { return make_location({.file = path}); }

}  // namespace ingot
