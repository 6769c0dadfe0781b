#include "tools/driver/columns.h"

#include <glib.h>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "frontend/common/command_line.h"

namespace ingot {
namespace {

using Columns = std::vector<std::size_t>;

constexpr const char* kSaveAsUtf8 = "save the file as CSV UTF-8";

bool is_utf8(const std::string& text) { return g_utf8_validate_len(text.data(), text.size(), nullptr) != 0; }

// skl2onnx writes an underscore for each mark in a name, and before a leading digit.
std::string as_exported(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c > 0 && c != '+' && !g_ascii_isalnum(c); }, '_');
  return !name.empty() && g_ascii_isdigit(name[0]) ? "_" + name : name;
}

void require_names(const CsvTable& table) {
  if (!std::ranges::all_of(table.names, is_utf8)) throw Error("the columns' names are not in UTF-8", kSaveAsUtf8);
  if (std::ranges::all_of(table.names, [](const std::string& name) { return name.empty() || number_in(name); }))
    throw Error("the first row holds numbers", "add a header row that names the columns");
}

std::size_t column_called(const CsvTable& table, const std::string& name) {
  if (const std::optional<std::size_t> found = find_column(table, name)) return *found;
  require_names(table);
  const std::string nearest = suggest(name, table.names);
  throw Error(fmt::format("there is no column '{}'", name),
              nearest.empty() ? "the first row names " + join(table.names) : nearest);
}

Columns columns_for(const CsvTable& table, const std::string& input, const std::string& chosen) {
  if (const auto found = find_column(table, chosen.empty() ? input : chosen)) return {*found};
  Columns columns;
  for (const auto name : std::views::split(chosen, ','))
    columns.push_back(column_called(table, std::string(without_padding(std::string(name.begin(), name.end())))));
  if (!chosen.empty()) return columns;
  require_names(table);
  for (std::size_t i = 0; i < table.names.size(); ++i) {
    if (!table.names[i].empty()) columns.push_back(i);
  }
  return columns;
}

// Nothing if that many columns do not fit.
std::optional<Ints> shape_for(const Shape& declared, std::int64_t rows, std::int64_t columns) {
  if (declared.empty()) return rows * columns == 1 ? std::optional(Ints()) : std::nullopt;
  if (declared.size() == 1 && rows == 1 && declared[0] == columns) return Ints{columns};
  const Shape row(declared.begin() + 1, declared.end());
  if (!element_count(row).is_constant()) return Ints{rows, columns};
  if (element_count(row) != columns) return std::nullopt;
  Ints shape = evaluate(row);
  shape.insert(shape.begin(), rows);
  return shape;
}

// False if the cell holds nothing of the array's type.
bool set_number(Array& array, std::int64_t index, std::string_view cell) {
  const auto spells = [&](std::string_view word) { return std::ranges::equal(cell, word, {}, g_ascii_tolower); };
  cell = spells("true") ? "1" : spells("false") ? "0" : cell;
  std::int64_t whole = 0;
  const auto [end, fault] = std::from_chars(cell.data(), cell.data() + cell.size(), whole);
  if (!holds_reals(array.dtype()) && fault == std::errc() && end == cell.data() + cell.size()) {
    array.set_integer(index, whole);
    return array.integer(index) == whole && (whole >= 0 || array.dtype() != DType::u64);
  }
  const std::optional<double> number = cell.empty() ? std::nan("") : number_in(cell);
  if (!number) return false;
  array.set_real(index, *number);
  if (holds_reals(array.dtype())) return std::isinf(array.real(index)) == std::isinf(*number);
  return array.real(index) == *number && std::abs(*number) < 0x1p53;
}

std::string with_point(std::string_view cell) {
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  return text;
}

// The mark of a number such as 1.234 or 1,234, which may start a fraction or group thousands.
std::optional<char> doubtful_mark(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::size_t at = cell.find_first_of(".,");
  const auto digits = std::ranges::count_if(cell, [](char c) { return g_ascii_isdigit(c); });
  if (at < 1 || at > 3 || cell.size() != at + 4 || cell[0] == '0' || digits + 1 != std::ssize(cell)) return {};
  return cell[at];
}

// The decimal mark of all the column's numbers that leave no doubt, if the table has a choice and they agree.
std::optional<char> decimal_mark(const CsvTable& table, std::size_t column) {
  if (!table.may_have_decimal_commas) return {};
  std::optional<char> mark;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = without_padding(table.cell(row, column));
    const std::size_t at = cell.find_first_of(".,");
    if (at == std::string_view::npos || doubtful_mark(cell) || !number_in(with_point(cell))) continue;
    if (mark && mark != cell[at]) return {};
    mark = cell[at];
  }
  return mark;
}

void set_cell(Array& array, std::int64_t index, const CsvTable& table, std::int64_t row, std::size_t column,
              std::optional<char> mark, const std::string& missing) {
  const std::string& cell = table.cell(row, column);
  const auto refuse = [&](const std::string& fault, const std::string& hint) {
    throw Error(fmt::format("row {}, column '{}': {}", table.row_numbers[row], table.names[column], fault), hint);
  };
  const auto shown = [&] { return printable(cell.substr(0, 60)); };
  if (!is_utf8(cell)) refuse("the text is not in UTF-8", kSaveAsUtf8);
  if (array.dtype() == DType::string) {
    if (table.has_padded_names && cell.starts_with(' '))
      refuse(fmt::format("'{}' starts with a space, which may or may not be part of it", shown()),
             "remove the spaces after the commas, or only the header's to keep the others");
    array.set_text(index, cell.empty() ? missing : cell);
    return;
  }
  std::string number(without_padding(cell));
  if (table.may_have_decimal_commas) {
    if (const std::optional<char> own = doubtful_mark(number); own && own != mark)
      refuse(fmt::format("the '{}' in '{}' may start a fraction or group thousands", *own, shown()),
             "save it with no grouping, and with commas between cells or another number of decimals");
    number = with_point(number);
  }
  if (set_number(array, index, number)) return;
  if (number.empty()) refuse(fmt::format("the cell is empty, and {} has no missing value", name_of(array.dtype())), {});
  if (number_in(number)) refuse(fmt::format("{} cannot hold {}", name_of(array.dtype()), shown()), {});
  refuse(fmt::format("'{}' is not a number", shown()),
         "write numbers as 1234.5, with no unit or grouping, and leave a missing one empty");
}

}  // namespace

std::optional<std::size_t> find_column(const CsvTable& table, const std::string& name) {
  for (const std::vector<std::string>& names : {table.names, mapped(table.names, as_exported)}) {
    const auto count = std::ranges::count(names, name);
    if (count > 1) throw Error(fmt::format("{} columns are called '{}'", count, name), {}, file_location(table.path));
    if (count == 1) return std::ranges::find(names, name) - names.begin();
  }
  return std::nullopt;
}

Array read_columns(const CsvTable& table, const std::string& input, const std::string& chosen, const Type& declared,
                   const std::string& missing) try {
  const Columns columns = columns_for(table, input, chosen);
  const std::optional<Ints> shape = shape_for(declared.shape, table.rows(), std::ssize(columns));
  if (!shape) {
    if (chosen.empty() && shape_for(declared.shape, table.rows(), 1)) column_called(table, input);
    throw Error(fmt::format("input '{}' is {}, but there are {} rows of {} columns", input, to_string(declared),
                            table.rows(), columns.size()),
                fmt::format("list its columns in order: --input {}", shell_word(input + "=" + table.path + ":A,B,C")));
  }
  Array array(declared.dtype, *shape);
  const auto marks = mapped(columns, [&](std::size_t column) { return decimal_mark(table, column); });
  for (std::int64_t row = 0, index = 0; row < table.rows(); ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i)
      set_cell(array, index++, table, row, columns[i], marks[i], missing);
  }
  return array;
} catch (const Error& error) {
  throw error.at(file_location(table.path));
}

}  // namespace ingot
