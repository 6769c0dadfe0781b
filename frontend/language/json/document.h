// A parsed JSON document that keeps what a graph reader needs: the order of keys, and numbers as they were written.
#pragma once

#include "frontend/language/text/number.h"
#include "frontend/language/text/source.h"

namespace ingot::json {

struct Element {
  enum class Kind : std::uint8_t { null, number, string, array, object };  // true and false count as numbers.

  Kind kind = Kind::null;
  text::Number number;
  std::string text;
  std::string key;  // In an object.
  std::vector<Element> items;

  const Element* find(std::string_view wanted) const;
};

// Throws an Error for bad syntax, a duplicate key or nesting that is too deep.
Element parse_document(const text::Source& source);

std::string pointer_to(const std::string& parent, const std::string& key);
std::string quote(const std::string& text);  // As a JSON string.

}  // namespace ingot::json
