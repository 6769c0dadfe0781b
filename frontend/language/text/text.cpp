#include "frontend/language/text/text.h"

#include "frontend/language/text/expression_parser.h"
#include "frontend/language/text/parser.h"
#include "frontend/language/text/unit.h"

namespace ingot {

Module parse_text(std::string_view source, const ReadOptions& options, const std::string& path) {
  text::Source decoded(path, source);
  text::Program program = text::parse_program(decoded);
  return text::build_module(std::move(decoded), std::move(program), options);
}

Array parse_literal(std::string_view text, const Type& declared) {
  const std::string usage = "a literal looks like 3, -0.5, true, inf or [[1, 2], [3, 4]]";
  // A word needs no quotes.
  const bool is_word = declared.dtype == DType::string && !text.starts_with('[') && !text.starts_with('"');
  if (is_word) return Array::from_texts(Ints(declared.rank(), 1), {std::string(text)});
  try {
    const text::Source source({}, text);
    const text::Expression literal = text::parse_expression(source, source.text());
    const std::optional<Array> array = text::literal_array(source, literal, declared.dtype);
    if (!array) throw Error("it holds something other than literals");
    if (array->rank() == 0 && declared.dtype == DType::string) return array->reshaped(Ints(declared.rank(), 1));
    if (array->rank() == 0 && is_static(declared.shape)) {
      return text::filled_array(literal.number, declared.dtype, evaluate(declared.shape));
    }
    if (array->size() != 0 || array->rank() >= declared.rank()) return *array;
    // An empty list cannot show the axes inside it.
    Ints shape = array->shape();
    while (shape.size() < declared.shape.size())
      shape.push_back(std::max<std::int64_t>(declared.shape[shape.size()].low(), 0));
    return array->reshaped(shape);
  } catch (const Error& error) {
    constexpr std::size_t kLongestShown = 60;
    throw Error(fmt::format("cannot read '{}{}' as {}: ", text.substr(0, kLongestShown),
                            text.size() > kLongestShown ? "..." : "", to_string(declared)) +
                    error.message(),
                error.hint().empty() ? usage : error.hint());
  }
}

}  // namespace ingot
