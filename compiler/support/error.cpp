#include "compiler/support/error.h"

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
  // A name must not be able to start a report of its own.
  for (std::size_t at = 0; (at = report.find('\n', at)) != std::string::npos;) {
    if (report[++at] != ' ') report.insert(at, "    ");
  }
  return printable(report, "\t\n");
}

Error::Error(Message message, Message hint, Location location)
    : message_(std::move(message)),
      hint_(std::move(hint)),
      location_(std::move(location)),
      report_(report(in_plain_words)) {}

std::string Error::report(Wording wording) const {
  return format_report("error", message_.text(wording), hint_.text(wording), location_);
}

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

void require_known(const Message& given_by, const std::string& what, const std::string& name,
                   const std::vector<std::string>& known) {
  if (std::ranges::find(known, name) != known.end()) return;
  constexpr std::size_t kMostListed = 12;
  std::string hint = suggest(name, known);
  if (known.empty()) hint = "the model has none: leave the option out";
  if (hint.empty()) {
    const std::size_t count = std::min(known.size(), kMostListed);
    hint = fmt::format("the model has {}{}", join({known.begin(), known.begin() + count}),
                       count < known.size() ? fmt::format(" and {} more", known.size() - count) : "");
  }
  throw Error(given_by + fmt::format(" names '{}', but there is no such {}", name, what), hint);
}

}  // namespace ingot
