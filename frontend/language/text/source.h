// The text of a graph file, decoded to UTF-8, and places in it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/error.h"

namespace ingot::text {

inline constexpr int kFormatVersion = 1;
// Blocks, brackets and calls may nest this deep, which keeps the stack small in every stage that follows.
inline constexpr int kDeepestNesting = 200;

// A line and a column, from 1. In a JSON graph `line` counts the pointers that Source::add_pointer has recorded.
struct Position {
  int line = 0;
  int column = 0;
};

// A misuse of the language itself, such as element types that do not mix, which some callers try and then go round.
class Mistake : public Error {
 public:
  using Error::Error;
};

class Source {
 public:
  // `bytes` are UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, and with any kind of line ending.
  Source(std::string path, std::string_view bytes);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }

  Position add_pointer(std::string json_pointer);
  Location locate(Position position) const;
  Location locate_offset(std::size_t offset) const;
  [[noreturn]] void refuse(Position position, Message message, Message hint = {}) const;

 private:
  Location locate_line(Position position) const;

  std::string path_;
  std::string text_;
  std::vector<std::size_t> line_starts_;
  std::vector<std::string> pointers_;
};

// Throws an Error unless this release reads that version of the formats.
void check_version(const Source& source, Position position, std::uint64_t version);

}  // namespace ingot::text
