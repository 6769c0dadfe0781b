#include "tools/driver/options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

namespace ingot {
namespace {

// Where NAME=VALUE is split, if the name may hold an equals sign and the value cannot.
std::size_t last_equals(const std::string& text) { return text.rfind('='); }

// A literal holds no equals sign, but the path of a file may.
std::size_t equals_before_value(const std::string& text) {
  for (std::size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
    if (std::error_code ignored; at > 0 && std::filesystem::exists(text.substr(at + 1), ignored)) return at;
  }
  return array_source(text) ? text.find('=', 1) : text.rfind('=');
}

struct Flag {
  std::string name;
  std::string example;
  std::size_t (*find_equals)(const std::string&) = last_equals;
};

// Splits each NAME=VALUE. `parse` gives nothing for a malformed value.
template <typename Map, typename Parse>
Map parse_assignments(const Flag& flag, const std::vector<std::string>& texts, Parse parse) {
  Map result;
  for (const std::string& text : texts) {
    const std::size_t equals = flag.find_equals(text);
    const bool has_name = equals != std::string::npos && equals > 0;
    const auto value = has_name ? parse(std::string_view(text).substr(equals + 1)) : std::nullopt;
    if (!value) {
      throw UsageError(fmt::format("cannot read {} {}", flag.name, text), fmt::format("write it as {}", flag.example));
    }
    if (!result.emplace(text.substr(0, equals), *value).second) {
      throw UsageError(fmt::format("{} is given twice for '{}'", flag.name, text.substr(0, equals)), "keep one");
    }
  }
  return result;
}

std::optional<std::string_view> parse_text_value(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0 || size > kLargestSize) return {};
  return size;
}

std::optional<SizeRange> parse_range(std::string_view text) {
  const std::size_t dots = text.find("..");
  const auto low = parse_size(text.substr(0, dots));
  const auto high = dots == std::string_view::npos ? low : parse_size(text.substr(dots + 2));
  if (!low || !high || *low > *high) return {};
  return SizeRange{*low, *high};
}

std::optional<Dim> parse_axis(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  if (const auto size = parse_size(text)) return Dim(*size);
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
  if (text == kKeptAxis || (!text.empty() && is_letter(text.front()))) return Dim::symbol(std::string(text));
  return {};
}

std::optional<Shape> parse_shape(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  Shape shape;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    const std::optional<Dim> axis = parse_axis(text.substr(start, end - start));
    if (!axis || shape.size() == kLargestRank) return {};
    shape.push_back(*axis);
    start = end + 1;
  }
  return shape;
}

}  // namespace

std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& texts) {
  const Flag flag{"--shape", "--shape x=1,3,224,224, where an axis may also be a name, or ? to leave it as it is"};
  return parse_assignments<std::map<std::string, Shape>>(flag, texts, parse_shape);
}

SizeRanges parse_ranges(const std::vector<std::string>& texts) {
  return parse_assignments<SizeRanges>({"--dim", "--dim batch=8 or --dim batch=1..64"}, texts, parse_range);
}

Sizes parse_sizes(const std::vector<std::string>& texts) {
  return parse_assignments<Sizes>({"--size", "--size batch=8"}, texts, parse_size);
}

std::vector<StatePair> parse_states(const std::vector<std::string>& texts) {
  const Flag flag{"--state", "--state IN=OUT, with the names of an input and of the output that is fed back to it"};
  // Where a name holds an equals sign, only the model can say which one parts the two: see load.cpp.
  const auto outputs = parse_assignments<std::map<std::string, std::string>>(flag, texts, parse_text_value);
  std::vector<StatePair> states;
  for (const std::string& text : texts) {
    const std::string input = text.substr(0, last_equals(text));
    states.push_back({input, outputs.at(input)});
  }
  return states;
}

std::map<std::string, std::string> parse_values(const std::string& flag, const std::vector<std::string>& texts) {
  const std::string example = fmt::format("{0} x=x.npy, {0} rate=0.5 or {0} 'x=[1, 2, 3]'", flag);
  return parse_assignments<std::map<std::string, std::string>>({flag, example, equals_before_value}, texts,
                                                               parse_text_value);
}

}  // namespace ingot
