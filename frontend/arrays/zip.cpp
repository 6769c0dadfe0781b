#include "frontend/arrays/zip.h"

#include <zip.h>

#include <algorithm>
#include <array>

namespace ingot {

ZipArchive::ZipArchive(Bytes file, std::string kind) : file_(std::move(file)), kind_(std::move(kind)) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> keeper(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(file_.view.data(), file_.view.size(), 0, &error);
  zip_t* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  if (archive == nullptr) {
    zip_source_free(source);
    refuse(file_.view.starts_with("PK") ? "it is cut short or damaged" : zip_error_strerror(&error));
  }
  archive_.reset(archive, zip_discard);
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive, i, 0, &entry) != 0) refuse(zip_strerror(archive));
    members_.push_back({entry.name, entry.size});
  }
}

void ZipArchive::refuse(std::string_view cause) const {
  throw Error(fmt::format("not a valid {} file: {}", kind_, cause), "write or fetch it again");
}

Bytes ZipArchive::read(const std::string& name) const {
  zip_stat_t entry;
  if (zip_stat(archive_.get(), name.c_str(), 0, &entry) != 0) refuse(fmt::format("it lacks '{}'", name));
  const auto damaged = [&](const char* cause) { refuse(fmt::format("'{}' is damaged ({})", name, cause)); };
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive_.get(), entry.index, 0),
                                                                  zip_fclose);
  if (!member) damaged(zip_strerror(archive_.get()));
  // The size that the archive claims may be anything, so past the file's own size, memory follows the data.
  std::string content;
  content.reserve(std::min<std::uint64_t>(entry.size, file_.view.size()));
  std::array<char, 1 << 16> buffer;
  while (const zip_int64_t count = zip_fread(member.get(), buffer.data(), buffer.size())) {
    if (count < 0) damaged(zip_file_strerror(member.get()));
    if (content.size() + count > entry.size) damaged("it is longer than the archive says");
    content.append(buffer.data(), count);
  }
  return own_bytes(std::move(content));
}

}  // namespace ingot
