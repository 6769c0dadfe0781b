#include "tools/reports/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ingot {
namespace {

// Three significant digits, in the largest of the units that leaves the number at 1 or more.
std::string with_unit(double value, double ratio, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; value >= ratio && unit + 1 != units.end(); ++unit) value /= ratio;
  return fmt::format("{:.{}f} {}", value, value >= 100 ? 0 : (value >= 10 ? 1 : 2), *unit);
}

void append_axis(std::string& text, const Array& array, const Ints& strides, int axis, std::int64_t start) {
  constexpr std::int64_t kLargestWhole = 1000;
  constexpr std::int64_t kEdge = 3;
  if (axis == array.rank()) {
    text += element_to_string(array, start);
    return;
  }
  const std::int64_t size = array.shape()[axis];
  const std::string separator = axis + 1 == array.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  text += '[';
  for (std::int64_t i = 0; i < size; ++i) {
    if (i > 0) text += separator;
    if (i == kEdge && size > 2 * kEdge && array.size() > kLargestWhole) {
      text += "..." + separator;
      i = size - kEdge;
    }
    append_axis(text, array, strides, axis + 1, start + i * strides[axis]);
  }
  text += ']';
}

}  // namespace

std::string format_bytes(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  return with_unit(static_cast<double>(bytes) / 1024, 1024, {"KiB", "MiB", "GiB", "TiB"});
}

std::string format_count(double count) {
  return count < 1000 ? fmt::format("{:.0f}", count) : with_unit(count / 1000, 1000, {"k", "M", "G", "T", "P"});
}

std::string format_seconds(double seconds) { return with_unit(seconds * 1e9, 1000, {"ns", "us", "ms", "s"}); }

std::string format_array(const Array& array) {
  if (array.size() == 0) return "[]";
  std::string text;
  append_axis(text, array, row_major_strides(array.shape()), 0, 0);
  return text;
}

std::string shorten(std::string_view text, std::size_t width) {
  std::size_t left = width_of(text);
  if (left <= width) return std::string(text);
  while (left > width - 3) {
    const std::string_view first = text.substr(0, std::max(first_character(text).length, 1));
    left -= width_of(first);
    text.remove_prefix(first.size());
  }
  return fmt::format("...{}", text);
}

std::string format_json(const nlohmann::json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + '\n';
}

std::string format_table(const Table& rows, std::string_view alignment, std::string_view indent) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(printable(row[i])));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - width_of(cell), ' ');
      line.append(alignment[i] == 'r' ? padding + cell : cell + padding).append("  ");
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

}  // namespace ingot
