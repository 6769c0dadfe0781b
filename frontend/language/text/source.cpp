#include "frontend/language/text/source.h"

#include <algorithm>
#include "frontend/common/encoding.h"

namespace ingot::text {

Source::Source(std::string path, std::string_view bytes) : path_(std::move(path)), line_starts_{0} {
  const std::string rest = decode_text(path_, bytes);
  text_.reserve(rest.size());
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == '\r' && i + 1 < rest.size() && rest[i + 1] == '\n') continue;
    text_ += rest[i] == '\r' ? '\n' : rest[i];
    if (text_.back() == '\n') line_starts_.push_back(text_.size());
  }
}

Position Source::add_pointer(std::string json_pointer) {
  pointers_.push_back(std::move(json_pointer));
  return {static_cast<int>(pointers_.size()), 0};
}

Location Source::locate(Position position) const {
  if (position.line == 0) return make_location({.file = path_});
  if (!pointers_.empty()) return make_location({.file = path_, .node = pointers_[position.line - 1]});
  return locate_line(position);
}

Location Source::locate_line(Position position) const {
  // Every node keeps a copy of its line, and reports do not quote long ones.
  constexpr std::size_t kLongestKeptLine = 400;
  const std::size_t start = line_starts_[position.line - 1];
  const std::size_t end = position.line < line_starts_.size() ? line_starts_[position.line] - 1 : text_.size();
  std::string line = end - start <= kLongestKeptLine ? text_.substr(start, end - start) : std::string();
  return make_location({path_, position.line, position.column, std::move(line)});
}

Location Source::locate_offset(std::size_t offset) const {
  offset = std::min(offset, text_.size());
  const auto next = std::upper_bound(line_starts_.begin(), line_starts_.end(), offset);
  const auto column = std::count_if(text_.begin() + next[-1], text_.begin() + offset,
                                    [](unsigned char byte) { return byte >> 6 != 2; });
  return locate_line({static_cast<int>(next - line_starts_.begin()), static_cast<int>(column) + 1});
}

void Source::refuse(Position position, Message message, Message hint) const {
  throw Mistake(std::move(message), std::move(hint), locate(position));
}

void check_version(const Source& source, Position position, std::uint64_t version) {
  if (version == 0) source.refuse(position, "there is no format version 0", "the first version is 1");
  if (version > kFormatVersion) {
    source.refuse(position,
                  fmt::format("the file has format version {}, and this Ingot reads up to {}", version, kFormatVersion),
                  "use a newer release of Ingot");
  }
}

}  // namespace ingot::text
