// Fuzzes the reader of .pt2 archives. A checksum would stop nearly every change to a member, so an input that is not
// itself an archive lists the members of one: each is its name, a line feed, its content and the separator.
#include <unistd.h>
#include <zip.h>

#include "frontend/common/formats.h"
#include "tests/fuzz/reading.h"

namespace {

constexpr std::string_view kSeparator = "\n====\n";

void write_archive(const std::string& path, std::string_view members) {
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (std::size_t end = 0; (end = members.find(kSeparator)) != std::string_view::npos;
       members.remove_prefix(end + kSeparator.size())) {
    const std::size_t line = std::min(members.find('\n') + 1, end);
    const std::string name(members.substr(0, members.find('\n')));
    zip_source_t* content = zip_source_buffer(archive, members.data() + line, end - line, 0);
    const zip_int64_t index = zip_file_add(archive, name.c_str(), content, 0);
    if (index < 0) {
      zip_source_free(content);
    } else {
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
    }
  }
  if (zip_close(archive) != 0) zip_discard(archive);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ingot::fuzzing;
  const std::string path = beside_files(fmt::format("fuzzed-{}.pt2", ::getpid()));
  const std::string_view input = as_text(data, size);
  if (input.starts_with("PK")) {
    ingot::write_file(path, input);
  } else {
    write_archive(path, input);
  }
  read_and_print([&] { return ingot::read_model(path); });
  std::filesystem::remove(path);
  return 0;
}
