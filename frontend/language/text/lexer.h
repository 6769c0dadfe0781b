// Splits a text graph into tokens, and spells names and strings so that they read back unchanged.
#pragma once

#include "frontend/language/text/number.h"
#include "frontend/language/text/source.h"

namespace ingot::text {

struct Token {
  enum class Kind : std::uint8_t {
    word,         // A name, or a word that is special only in some places, such as `graph`.
    quoted_name,  // In backquotes, and so never special.
    symbol,       // Punctuation, or a reserved word.
    number,
    string,
    newline,  // There are none inside brackets.
    end,
  };

  Kind kind;
  Position position;
  std::string text;
};

// `text` is the source's own, or one string of a JSON graph, in which case every token is placed at `fixed`.
std::vector<Token> tokenize(const Source& source, std::string_view text, std::optional<Position> fixed = {});

std::string spell_name(const std::string& name);  // In backquotes if it has to be.
std::string spell_string(const std::string& text);

}  // namespace ingot::text
