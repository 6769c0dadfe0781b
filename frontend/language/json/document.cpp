#include "frontend/language/json/document.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace ingot::json {
namespace {

using text::Number;

// JSON cannot hold a byte that is not UTF-8, so it is written as this private-use character plus its value.
constexpr char32_t kStrayBytes = 0x10fe00;

bool is_stray_byte(char32_t code) { return code >= kStrayBytes + 0x80 && code <= kStrayBytes + 0xff; }

std::string with_stray_bytes(const std::string& written) {
  if (written.find('\xf4') == std::string::npos) return written;
  std::string result;
  for (std::string_view rest = written; !rest.empty();) {
    const Character next = first_character(rest);
    const std::size_t length = std::max(next.length, 1);
    result +=
        is_stray_byte(next.code) ? std::string(1, static_cast<char>(next.code - kStrayBytes)) : rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return result;
}

// The events of nlohmann's streaming parser.
class DocumentBuilder {
 public:
  explicit DocumentBuilder(const text::Source& source) : source_(source), open_(1) {}

  Element take() { return std::move(open_[0].element.items[0]); }

  bool null() { return add({}); }
  bool boolean(bool value) { return add({Element::Kind::number, Number::of_flag(value)}); }
  // Only what was written with a minus sign comes here, so 0 was -0.
  bool number_integer(std::int64_t value) {
    return add({Element::Kind::number, value == 0 ? Number().negated() : Number::of_integer(value)});
  }
  bool number_unsigned(std::uint64_t value) { return add({Element::Kind::number, Number::of_magnitude(value)}); }
  bool number_float(double value, std::string digits) {
    std::replace(digits.begin(), digits.end(), ',', '.');  // The library has put in the locale's decimal point.
    return add({Element::Kind::number, text::parse_number(digits).value_or(Number::of_real(value))});
  }
  bool string(std::string& value) { return add({Element::Kind::string, {}, with_stray_bytes(value)}); }
  static bool binary(nlohmann::json::binary_t&) { return false; }
  bool start_object(std::size_t) { return start(Element::Kind::object); }
  bool start_array(std::size_t) { return start(Element::Kind::array); }
  bool end_object() { return end(); }
  bool end_array() { return end(); }

  bool key(std::string& name) {
    open_.back().key = name;
    if (!open_.back().keys.insert(name).second) {
      throw Error(fmt::format("the key '{}' appears twice", name), "remove one of the two",
                  make_location({.file = source_.path(), .node = pointer()}));
    }
    return true;
  }

  bool parse_error(std::size_t offset, const std::string& token, const nlohmann::json::exception& error) {
    constexpr std::size_t kLongestReason = 200;
    std::string reason = error.what();
    const std::size_t dash = reason.find(" - ");
    reason = reason.substr(dash != std::string::npos ? dash + 3 : reason.find("] ") + 2, kLongestReason);
    const bool not_finite = token.ends_with('N') || token.ends_with('I') || token.ends_with("na");
    throw Error("this is not JSON: " + reason,
                not_finite                       ? R"(infinity and NaN are the strings "inf", "-inf" and "nan")"
                : offset > source_.text().size() ? "the file ends too soon; a bracket or a quote is still open"
                                                 : "JSON has no comments, trailing commas or single quotes",
                source_.locate_offset(offset > 0 ? offset - 1 : 0));
  }

 private:
  struct Open {
    Element element;
    std::string key;  // Of the item being read.
    std::set<std::string> keys;
  };

  std::string pointer() const {
    std::string result;
    for (std::size_t i = 1; i < open_.size(); ++i) {
      const Element& element = open_[i].element;
      result = pointer_to(result,
                          element.kind == Element::Kind::object ? open_[i].key : std::to_string(element.items.size()));
    }
    return result;
  }

  bool add(Element element) {
    element.key = open_.back().key;
    open_.back().element.items.push_back(std::move(element));
    return true;
  }

  bool start(Element::Kind kind) {
    // A region lies four levels below its parent: the nodes, one of them, its regions and one of those.
    if (open_.size() > 5 * text::kDeepestNesting) {
      source_.refuse({}, "the document nests too deeply",
                     fmt::format("regions may nest {} deep", text::kDeepestNesting));
    }
    open_.push_back({{kind}});
    return true;
  }

  bool end() {
    Element element = std::move(open_.back().element);
    open_.pop_back();
    return add(std::move(element));
  }

  const text::Source& source_;
  std::vector<Open> open_;
};

}  // namespace

const Element* Element::find(std::string_view wanted) const {
  const auto found = std::find_if(items.begin(), items.end(), [&](const Element& item) { return item.key == wanted; });
  return kind == Element::Kind::object && found != items.end() ? &*found : nullptr;
}

Element parse_document(const text::Source& source) {
  if (source.text().find_first_not_of(" \t\n") == std::string::npos) source.refuse({}, "the file is empty");
  DocumentBuilder builder(source);
  nlohmann::json::sax_parse(source.text(), &builder);
  return builder.take();
}

std::string pointer_to(const std::string& parent, const std::string& key) {
  std::string pointer = parent + '/';
  for (const char c : key) pointer += c == '~' ? "~0" : c == '/' ? "~1" : std::string(1, c);
  return pointer;
}

std::string quote(const std::string& text) {
  std::string result = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const Character next = first_character(rest);
    if (next.length == 0 || is_stray_byte(next.code)) {
      for (const unsigned char byte : rest.substr(0, std::max(next.length, 1)))
        append_character(result, kStrayBytes + byte);
    } else if (next.code < ' ' || (next.code >= 0x7f && next.code < 0xa0)) {
      result += rest[0] == '\n' ? "\\n" : fmt::format("\\u{:04x}", static_cast<unsigned>(next.code));
    } else {
      if (rest[0] == '"' || rest[0] == '\\') result += '\\';
      result += rest.substr(0, next.length);
    }
    rest.remove_prefix(std::max(next.length, 1));
  }
  return result + '"';
}

}  // namespace ingot::json
