// Writing C and C++: indentation, names, literals, and users' text made safe.
#pragma once

#include <algorithm>
#include <set>

#include "compiler/ir/array.h"
#include "compiler/support/error.h"

namespace ingot::codegen {

class CodeWriter {
 public:
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    raw_line(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  void raw_line(std::string_view text);
  void blank() { text_ += '\n'; }
  void comment(const std::string& text);  // Wrapped, and safe for any bytes.
  void append(std::string_view lines) { text_ += lines; }

  // "opening {", what `body` writes, indented, then "}" and `closing`.
  void block(const std::string& opening, const std::function<void()>& body, std::string_view closing = {});
  void indented(const std::function<void()>& body);

  const std::string& text() const { return text_; }

  // Tells one indented stretch from all others.
  int scope() const { return open_scopes_.back(); }
  bool is_open(int scope) const { return std::ranges::binary_search(open_scopes_, scope); }

 private:
  std::string text_;
  std::vector<int> open_scopes_ = {0};
  int scopes_made_ = 0;
};

// Hands out distinct identifiers, each as near to the wanted text as C allows.
class Identifiers {
 public:
  Identifiers() = default;
  explicit Identifiers(std::set<std::string> taken) : taken_(std::move(taken)) {}
  std::string claim(const std::string& wanted);

 private:
  std::set<std::string> taken_;
};

// The C names of size symbols: n_batch for a graph's own, and i0 for a kernel's loop counters.
class SymbolNames {
 public:
  const std::string& operator()(const std::string& symbol);

 private:
  Identifiers identifiers_;
  std::map<std::string, std::string> names_;
};

std::string string_literal(std::string_view text);
std::string comment_text(std::string_view text);  // On one line, and unable to end either kind of comment.
std::string scalar_literal(const Array& scalar);

// The C type of an element in a kernel's variables, and in memory, where bool is a byte and 16-bit floats are bits.
std::string_view value_type(DType dtype);
std::string_view stored_type(DType dtype);

}  // namespace ingot::codegen
