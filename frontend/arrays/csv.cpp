#include "frontend/arrays/csv.h"

#include <csv.h>
#include <glib.h>
#include <algorithm>
#include <utility>

#include "frontend/common/encoding.h"

namespace ingot {
namespace {

struct Record {
  std::size_t end;  // Among all the cells.
  bool is_empty;    // Even of quotes.
};

// Gathers what libcsv finds.
struct Records {
  std::vector<std::string> cells;
  std::vector<Record> rows;
  bool is_empty = true;
  int last_end = 0;

  std::size_t start_of(std::size_t row) const { return row > 0 ? rows[row - 1].end : 0; }

  static void on_cell(void* text, std::size_t size, void* context) {
    auto& self = *static_cast<Records*>(context);
    self.cells.push_back(text != nullptr ? std::string(static_cast<const char*>(text), size) : std::string());
    self.is_empty = self.is_empty && (text == nullptr || (size > 0 && without_padding(self.cells.back()).empty()));
  }

  static void on_end(int mark, void* context) {
    auto& self = *static_cast<Records*>(context);
    const bool has_cells = self.cells.size() > self.start_of(self.rows.size());
    if (std::exchange(self.last_end, mark) == '\r' && mark == '\n' && !has_cells) return;
    self.rows.push_back({self.cells.size(), std::exchange(self.is_empty, true)});
  }
};

Records records_of(const std::string& text, char separator) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> guard(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_space_func(&parser, [](unsigned char) { return 0; });
  csv_set_blk_size(&parser, text.size() + 1);  // It would grow its buffer by 128 bytes at a time.
  Records records;
  if (csv_parse(&parser, text.data(), text.size(), Records::on_cell, Records::on_end, &records) != text.size() ||
      csv_fini(&parser, Records::on_cell, Records::on_end, &records) != 0) {
    throw Error(
        fmt::format("row {} has a quotation mark that is out of place or never closed", records.rows.size() + 1),
        "a quoted cell starts right after its comma, and a quotation mark inside it is written twice");
  }
  return records;
}

char separator_of(const std::string& path, std::string_view text) {
  if (text.starts_with("PK\3\4") || text.starts_with("\xd0\xcf\x11\xe0"))
    throw Error("this is a workbook, not text", "save the sheet as CSV UTF-8");
  text.remove_prefix(std::min(text.find_first_not_of("\r\n"), text.size()));
  const std::string_view header = text.substr(0, text.find_first_of("\r\n"));
  if (header.starts_with("sep=")) throw Error("the first line is 'sep=', not the columns' names", "delete that line");
  if (extension_of(path) == ".tsv") return '\t';
  for (const char separator : {',', ';', '\t'}) {
    if (header.find(separator) != std::string_view::npos) return separator;
  }
  return ',';
}

std::string quoted(std::string text) {
  const std::string_view start = without_padding(text).substr(0, 1);
  if ((start.find_first_of("=+-@\r\n") == 0 || text.starts_with('\t')) && !number_in(text)) text.insert(0, "'");
  std::string cell(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(cell.data(), cell.size(), text.data(), text.size());
  return cell;
}

}  // namespace

bool is_table_file(const std::string& path) { return extension_of(path) == ".csv" || extension_of(path) == ".tsv"; }

std::string_view without_padding(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of(" \t"), cell.size()));
  return cell.substr(0, cell.find_last_not_of(" \t") + 1);
}

std::optional<double> number_in(std::string_view cell) {
  const std::string text(without_padding(cell));
  char* end = nullptr;
  const double number = g_ascii_strtod(text.c_str(), &end);
  if (text.empty() || end != text.c_str() + text.size() || text.find_first_of("xX(") != std::string::npos) return {};
  return number;
}

CsvTable parse_csv(const std::string& path, std::string_view bytes) try {
  const std::string text = decode_text(path, bytes);
  const char separator = separator_of(path, text);
  Records records = records_of(text, separator);
  while (!records.rows.empty() && records.rows.back().is_empty) records.rows.pop_back();
  if (records.rows.empty()) throw Error("the file is empty", "its first row must name the columns");

  CsvTable table{path};
  table.may_have_decimal_commas = separator == ';';
  for (std::size_t row = 0; row < records.rows.size(); ++row) {
    const std::span cells(records.cells.data() + records.start_of(row), records.cells.data() + records.rows[row].end);
    const std::size_t width = table.names.size();
    if (records.rows[row].is_empty && (width == 0 || (cells.size() <= 1 && width > 1))) continue;
    if (width == 0) {
      table.names = mapped(cells, [](const std::string& name) { return std::string(without_padding(name)); });
      table.has_padded_names =
          std::ranges::any_of(cells, [](const std::string& name) { return name.starts_with(' '); });
      continue;
    }
    if ((cells.size() < width && width > 1) ||
        std::ranges::any_of(cells.subspan(std::min(width, cells.size())), std::not_fn(&std::string::empty))) {
      throw Error(fmt::format("row {} has {} cells, and the header has {}", row + 1, cells.size(), width),
                  cells.size() < width ? "leave a missing value empty, between its commas"
                                       : "put a cell that holds a comma in quotes, and write numbers as 1234.5");
    }
    for (std::size_t i = 0; i < width; ++i) table.cells.push_back(cells.empty() ? "" : std::move(cells[i]));
    table.row_numbers.push_back(static_cast<std::int64_t>(row) + 1);
  }
  return table;
} catch (const Error& error) {
  throw error.at(file_location(path));
}

std::string format_csv(const std::vector<NamedArray>& arrays) {
  std::vector<std::vector<std::string>> rows(1);
  for (const auto& [name, array] : arrays) {
    const Ints shape = array.rank() > 0 ? array.shape() : Ints{1};
    const std::int64_t width = element_count(Ints(shape.begin() + 1, shape.end()));
    if (&name == &arrays[0].name) rows.resize(shape[0] + 1);
    if (std::ssize(rows) != shape[0] + 1)
      fail("'{}' has {} rows and '{}' has {}, so they make no table", arrays[0].name, rows.size() - 1, name, shape[0]);
    for (std::int64_t i = 0; i < width; ++i)
      rows[0].push_back(quoted(width == 1 ? name : fmt::format("{}_{}", name, i)));
    for (std::int64_t i = 0; i < array.size(); ++i) {
      rows[i / width + 1].push_back(array.dtype() == DType::string ? quoted(std::string(array.text(i)))
                                                                   : element_to_string(array, i));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) text += join(row, ",") + "\n";
  return text;
}

}  // namespace ingot
