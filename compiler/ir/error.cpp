#include "compiler/ir/error.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace ingot {
namespace {

// Edits between two names, ignoring case, where swapping neighbours counts as one.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<std::size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// The length of the character that `text` starts with, or 0 if that is a control character or not UTF-8.
std::size_t visible_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0; };
  if (byte(0) < 0x80) return (byte(0) >= ' ' && byte(0) != 0x7f) || byte(0) == '\t' ? 1 : 0;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const int least = byte(0) == 0xc2 || byte(0) == 0xe0 ? 0xa0 : byte(0) == 0xf0 ? 0x90 : 0x80;
  const int most = byte(0) == 0xed ? 0x9f : byte(0) == 0xf4 ? 0x8f : 0xbf;
  const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  for (std::size_t i = 2; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
  }
  return byte(1) >= least && byte(1) <= most ? length : 0;
}

// A model's names must not be able to send escape sequences to a terminal, or to start a report of their own.
std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = visible_length(text);
    if (text[0] == '\n') {
      result += text.starts_with("\n ") ? "\n" : "\n    ";
    } else {
      result += length > 0 ? text.substr(0, length) : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string quote_source(const Origin& origin) {
  std::string line = origin.source_line;
  std::replace(line.begin(), line.end(), '\t', ' ');
  const std::size_t indent = std::min(line.find_first_not_of(' '), line.size());
  const std::size_t caret = std::max<std::size_t>(origin.column, indent + 1) - indent - 1;
  return fmt::format("\n    {}\n    {}^", line.substr(indent), std::string(caret, ' '));
}

}  // namespace

Location make_location(Origin origin) { return std::make_shared<const Origin>(std::move(origin)); }

std::string brief(const Location& location) {
  if (!location) return {};
  if (!location->node.empty()) return location->node;
  const std::string file = location->file.substr(location->file.find_last_of('/') + 1);
  return location->line > 0 ? fmt::format("{}:{}", file, location->line) : file;
}

std::string format_report(std::string_view severity, const std::string& message, const std::string& hint,
                          const Location& location) {
  constexpr std::size_t kLongestQuotedLine = 400;
  const Origin origin = location ? *location : Origin{};
  std::string report = origin.file;
  if (origin.line > 0) report += fmt::format(":{}:{}", origin.line, std::max(origin.column, 1));
  report += fmt::format("{}{}: ", report.empty() ? "" : ": ", severity);
  if (!origin.node.empty()) report += fmt::format("at '{}': ", origin.node);
  report += message;
  if (!origin.source_line.empty() && origin.source_line.size() <= kLongestQuotedLine) report += quote_source(origin);
  if (!hint.empty()) report += "\n    " + hint;
  return printable(report);
}

Error::Error(std::string message, std::string hint, Location location)
    : message_(std::move(message)),
      hint_(std::move(hint)),
      location_(std::move(location)),
      report_(format_report("error", message_, hint_, location_)) {}

Error Error::at(const Location& location) const { return Error(message_, hint_, location_ ? location_ : location); }

void assertion_failed(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  throw InternalError(fmt::format("{}:{}: expected {}", path.substr(path.find_last_of('/') + 1), line, condition));
}

std::string suggest(const std::string& name, const std::vector<std::string>& candidates) {
  constexpr std::size_t kLongestName = 200;  // The distance takes quadratic time.
  if (name.size() > kLongestName) return {};
  const std::string* best = nullptr;
  std::size_t best_distance = std::max<std::size_t>(name.size() / 3, 1) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() >= name.size() + best_distance) continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best != nullptr ? fmt::format("did you mean '{}'?", *best) : std::string();
}

}  // namespace ingot
