// Tables in .csv and .tsv files, whose first row names the columns.
#pragma once

#include "frontend/arrays/arrays.h"

namespace ingot {

bool is_table_file(const std::string& path);  // By its extension.

struct CsvTable {
  std::string path;
  std::vector<std::string> names;  // Without the spaces around them. A column with no name is not data.
  bool has_padded_names = false;
  bool may_have_decimal_commas = false;
  std::vector<std::string> cells;  // Row by row.
  Ints row_numbers;                // As a spreadsheet shows them.

  std::int64_t rows() const { return std::ssize(row_numbers); }
  const std::string& cell(std::int64_t row, std::size_t column) const { return cells[row * names.size() + column]; }
};

// Empty rows at the end are dropped. So are blank lines, except among the rows of a single column.
CsvTable parse_csv(const std::string& path, std::string_view bytes);

// The arrays side by side, with a column for each element of a row. A string that a spreadsheet would take for a
// formula gets an apostrophe before it. Throws an Error unless all have as many rows.
std::string format_csv(const std::vector<NamedArray>& arrays);

std::string_view without_padding(std::string_view cell);
std::optional<double> number_in(std::string_view cell);

}  // namespace ingot
