// NumPy's .npz: a ZIP archive with a .npy file for each array.
#include <zip.h>

#include <array>

#include "frontend/arrays/arrays.h"

namespace ingot {
namespace {

constexpr std::string_view kSuffix = ".npy";

[[noreturn]] void refuse(zip_error_t* error) {
  throw Error(fmt::format("not a valid .npz file: {}", zip_error_strerror(error)), "write or fetch it again");
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const Bytes& file) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> keeper(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(file.view.data(), file.view.size(), 0, &error);
  zip_t* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  if (archive != nullptr) return {archive, zip_discard};
  zip_source_free(source);
  refuse(&error);
}

}  // namespace

std::vector<std::string> parse_npz_names(const Bytes& file) {
  const Archive archive = open_archive(file);
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* entry = zip_get_name(archive.get(), i, 0);
    if (entry == nullptr) refuse(zip_get_error(archive.get()));
    if (const std::string name = entry; name.ends_with(kSuffix))
      names.push_back(name.substr(0, name.size() - kSuffix.size()));
  }
  return names;
}

Array parse_npz(const Bytes& file, const std::string& name, std::optional<DType> expected) {
  const Archive archive = open_archive(file);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen(archive.get(), (name + std::string(kSuffix)).c_str(), 0), zip_fclose);
  if (!member) refuse(zip_get_error(archive.get()));
  // The size that the archive claims may be anything, so memory follows the data.
  std::string content;
  std::array<char, 1 << 16> buffer;
  while (const zip_int64_t count = zip_fread(member.get(), buffer.data(), buffer.size())) {
    if (count < 0) refuse(zip_file_get_error(member.get()));
    content.append(buffer.data(), count);
  }
  return parse_npy(own_bytes(std::move(content)), expected);
}

}  // namespace ingot
