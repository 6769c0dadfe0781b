#include "frontend/language/text/source.h"

#include <algorithm>

namespace ingot::text {
namespace {

using namespace std::string_view_literals;

std::string decode_wide(const std::string& path, std::string_view bytes, int width, bool big_endian) {
  if (bytes.size() % width != 0) {
    throw Error(fmt::format("the file looks like UTF-{} but ends in the middle of a character", width * 8),
                "save it again as UTF-8", make_location({.file = path}));
  }
  const auto unit = [&](std::size_t at) {
    char32_t code = 0;
    for (int i = 0; i < width; ++i) {
      code = code << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? i : width - 1 - i)]);
    }
    return code;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    char32_t code = unit(at);
    if (code >> 10 == 0x36 && at + width < bytes.size() && unit(at + width) >> 10 == 0x37) {
      at += width;
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    append_character(text, code);
  }
  return text;
}

// Without a byte-order mark the zero bytes tell, since both formats begin with an ASCII character.
std::string decode(const std::string& path, std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 4);
  if (head.size() == 4) {
    if (head.ends_with("\0\0"sv) && head[0] != 0) return decode_wide(path, bytes, 4, false);
    if (head.starts_with("\0\0"sv) && head[3] != 0) return decode_wide(path, bytes, 4, true);
  }
  if (head.size() >= 2) {
    if (head.starts_with("\xff\xfe") || (head[0] != 0 && head[1] == 0)) return decode_wide(path, bytes, 2, false);
    if (head.starts_with("\xfe\xff") || (head[0] == 0 && head[1] != 0)) return decode_wide(path, bytes, 2, true);
  }
  return std::string(bytes);
}

}  // namespace

Source::Source(std::string path, std::string_view bytes) : path_(std::move(path)), line_starts_{0} {
  const std::string decoded = decode(path_, bytes);
  std::string_view rest = decoded;
  while (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  if (rest.ends_with('\x1a')) rest.remove_suffix(1);  // The end-of-file mark of some Windows tools.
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

void Source::refuse(Position position, std::string message, std::string hint) const {
  throw Mistake(std::move(message), std::move(hint), locate(position));
}

Character first_character(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const int length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return {};
  char32_t code = lead & (0x7f >> length);
  for (int i = 1; i < length; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte >> 6 != 2) return {};
    code = code << 6 | (byte & 0x3f);
  }
  const char32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  if (code < least || code > 0x10ffff || code >> 11 == 0x1b) return {};
  return {code, length};
}

void append_character(std::string& text, char32_t code) {
  if (code > 0x10ffff || code >> 11 == 0x1b) code = 0xfffd;
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(trailing == 0 ? code : (0xff80 >> trailing | code >> 6 * trailing) & 0xff);
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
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
