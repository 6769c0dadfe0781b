#include "frontend/language/text/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace ingot::text {
namespace {

constexpr std::array<std::string_view, 20> kReservedWords = {
    "False", "None", "True", "and", "break", "continue", "else",   "false", "for",   "if",
    "inf",   "nan",  "none", "not", "or",    "return",   "switch", "true",  "while", "yield"};

// Longer symbols come before those that they begin with.
constexpr std::array<std::string_view, 44> kSymbols = {
    "(",   ")",  "[",  "]",  "{",  "}",  ",",  ":",  ";",  "?",  "~",  "...", "//=", "**=", "<<=",
    ">>=", "->", "==", "!=", "<=", ">=", "//", "**", "<<", ">>", "+=", "-=",  "*=",  "/=",  "%=",
    "@=",  "&=", "|=", "^=", "+",  "-",  "*",  "/",  "%",  "@",  "<",  ">",   "=",   "."};

bool is_reserved(std::string_view word) {
  return std::binary_search(kReservedWords.begin(), kReservedWords.end(), word);
}

bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }

// Text pasted from a page or a document often holds no-break and zero-width spaces.
bool is_space(char32_t code) {
  return code == ' ' || code == '\t' || code == '\f' || code == '\v' || code == 0xa0 ||
         (code >= 0x2000 && code <= 0x200b) || code == 0x202f || code == 0x3000 || code == 0xfeff;
}

// Letters of any script, but no typographic quotes, dashes or mathematical signs, which look like operators.
bool is_letter(char32_t code) {
  if (code < 0x80) return code == '_' || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
  if (code < 0xc0) return code == 0xb5;
  return code != 0xd7 && code != 0xf7 && (code < 0x2000 || code > 0x3003) && (code < 0xfe00 || code > 0xff20);
}

std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  for (;;) {
    const Character next = first_character(text.substr(length));
    if (!is_letter(next.code) && (length == 0 || !is_digit(next.code))) return length;
    length += next.length;
  }
}

// Takes trailing letters too, so that "1.0f" is refused as one bad number.
std::size_t number_length(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  std::size_t length = 1;
  for (; length < text.size(); ++length) {
    const auto c = static_cast<unsigned char>(text[length]);
    const bool sign = (c == '+' || c == '-') && (text[length - 1] | 0x20) == 'e' && !hexadecimal;
    if (!sign && c != '.' && !is_digit(c) && (c >= 0x80 || !is_letter(c))) break;
  }
  return length;
}

std::string quote(std::string_view text, char mark) {
  std::string result(1, mark);
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.code == '\n' || next.code == '\t') {
      result += next.code == '\n' ? "\\n" : "\\t";
    } else if (next.length == 0 || next.code < ' ' || next.code == 0x7f) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (next.code >= 0x80 && next.code < 0xa0) {
      result += fmt::format("\\u{:04x}", static_cast<unsigned>(next.code));
    } else {
      if (text[0] == mark || text[0] == '\\') result += '\\';
      result += text.substr(0, next.length);
    }
    text.remove_prefix(std::max(next.length, 1));
  }
  return result + mark;
}

class Lexer {
 public:
  Lexer(const Source& source, std::string_view text, std::optional<Position> fixed)
      : source_(source), rest_(text), fixed_(fixed) {}

  std::vector<Token> run() {
    while (!rest_.empty()) step();
    tokens_.push_back({Token::Kind::end, position()});
    return std::move(tokens_);
  }

 private:
  Position position() const { return fixed_.value_or(position_); }

  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    for (const unsigned char byte : taken) {
      if (byte == '\n') position_ = {position_.line + 1, 0};
      if (byte >> 6 != 2) ++position_.column;
    }
    return taken;
  }

  void add(Token::Kind kind, std::size_t length) {
    const Position start = position();
    tokens_.push_back({kind, start, std::string(take(length))});
  }

  Character next_character() const {
    const Character next = first_character(rest_);
    if (next.length == 0) source_.refuse(position(), "the text here is not UTF-8", "save the file as UTF-8");
    return next;
  }

  void step() {
    const Character next = next_character();
    const char32_t code = next.code;
    if (is_space(code) || (code == '\n' && open_brackets_ > 0)) {
      take(next.length);
    } else if (code == '\n') {
      add(Token::Kind::newline, 1);
    } else if (code == '#') {
      take(rest_.find('\n'));
    } else if (rest_.starts_with("\\\n")) {
      take(2);
    } else if (code == '"' || code == '\'' || code == '`') {
      add_quoted();
    } else if (is_digit(code) || (code == '.' && rest_.size() > 1 && is_digit(rest_[1]))) {
      add(Token::Kind::number, number_length(rest_));
    } else if (const std::size_t length = word_length(rest_); length > 0) {
      add(is_reserved(rest_.substr(0, length)) ? Token::Kind::symbol : Token::Kind::word, length);
    } else {
      add_symbol(next);
    }
  }

  void add_symbol(Character next) {
    if (rest_.starts_with("&&") || rest_.starts_with("||") || (next.code == '!' && !rest_.starts_with("!="))) {
      source_.refuse(position(), fmt::format("there is no operator '{}'", rest_.substr(0, next.code == '!' ? 1 : 2)),
                     "the logical operators are `and`, `or` and `not`");
    }
    if (next.code == '(' || next.code == '[') ++open_brackets_;
    if ((next.code == ')' || next.code == ']') && open_brackets_ > 0) --open_brackets_;
    for (const std::string_view symbol : kSymbols) {
      if (symbol[0] == rest_[0] && rest_.starts_with(symbol)) return add(Token::Kind::symbol, symbol.size());
    }
    if (next.code == '&' || next.code == '|' || next.code == '^') return add(Token::Kind::symbol, 1);
    source_.refuse(position(),
                   fmt::format("unexpected character '{}' (U+{:04X})", rest_.substr(0, next.length),
                               static_cast<std::uint32_t>(next.code)),
                   "operators and quotes are plain ASCII; a name with other signs goes in backquotes");
  }

  void add_quoted() {
    const Position start = position();
    const char mark = take(1)[0];
    std::string text;
    while (!rest_.starts_with(mark)) {
      if (rest_.empty() || rest_[0] == '\n') {
        source_.refuse(start, fmt::format("this {} is never closed", mark), "close it on the same line");
      }
      if (rest_[0] == '\\') {
        add_escape(text);
      } else {
        text += take(next_character().length);
      }
    }
    take(1);
    tokens_.push_back({mark == '`' ? Token::Kind::quoted_name : Token::Kind::string, start, std::move(text)});
  }

  void add_escape(std::string& text) {
    constexpr std::string_view kWritten = "ntr\\\"'`";
    constexpr std::string_view kMeant = "\n\t\r\\\"'`";
    const Position start = position();
    const char letter = take(2).back();
    if (const std::size_t found = kWritten.find(letter); found != std::string_view::npos) {
      text += kMeant[found];
      return;
    }
    const std::size_t length = letter == 'x' ? 2 : 4;
    const std::string_view digits = take(length);
    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
    if ((letter != 'x' && letter != 'u') || end - digits.data() != length) {
      source_.refuse(start, "unknown escape", R"(use \n, \t, \xHH or \uHHHH; a backslash itself is \\)");
    }
    if (letter == 'x') text += static_cast<char>(code);
    if (letter == 'u') append_character(text, code);
  }

  const Source& source_;
  std::string_view rest_;
  std::optional<Position> fixed_;
  Position position_{1, 1};
  int open_brackets_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const Source& source, std::string_view text, std::optional<Position> fixed) {
  return Lexer(source, text, fixed).run();
}

std::string spell_name(const std::string& name) {
  const bool plain = !name.empty() && word_length(name) == name.size() && !is_reserved(name);
  return plain ? name : quote(name, '`');
}

std::string spell_string(const std::string& text) { return quote(text, '"'); }

}  // namespace ingot::text
