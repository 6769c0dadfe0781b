// Changes to the text of source files. None adds or removes a line, so every line keeps its number.
#pragma once

#include "frontend/cpp/capture/program.h"

namespace ingot::capture {

// Characters of one file. It is not valid if it is only part of what a macro expands to.
struct Span {
  FileID file;
  unsigned begin = 0, end = 0;

  bool is_valid() const { return file.isValid(); }
  Span start() const { return {file, begin, begin}; }
  Span finish() const { return {file, end, end}; }
  Span through(const Span& last) const { return file == last.file ? Span{file, begin, last.end} : Span(); }
  Span until(const Span& next) const { return through(next.start()); }
};

class Edits {
 public:
  explicit Edits(const Program& program) : program_(program) {}

  Span span(SourceRange tokens) const;
  Span expression(const Expr& expression) const { return span(expression.getSourceRange()); }
  Span statement(const Stmt& statement) const;  // With its semicolon.
  std::string text(const Span& span) const;

  // Of two wraps of one span, the earlier is outside. A span that is not valid is an error at `subject`.
  void wrap(const Span& span, const std::string& before, const std::string& after);
  void replace(const Span& span, const std::string& text);
  SourceLocation subject;

  bool touch(FileID file) const { return edits_.contains(file); }
  std::string apply(FileID file) const;

 private:
  struct Edit {
    unsigned offset;
    enum class Kind : std::uint8_t { closing, opening, replacing } kind;
    std::int64_t extent, order;  // Signed so that they sort from the inside out when closing.
    unsigned length;
    std::string text;

    auto operator<=>(const Edit&) const = default;
  };

  bool is_new(const Span& span, const std::string& text);

  const Program& program_;
  std::map<FileID, std::set<Edit>> edits_;
  std::set<std::tuple<FileID, unsigned, unsigned, std::string>>
      made_;  // Each instance of a template asks for the same edits.
};

}  // namespace ingot::capture
