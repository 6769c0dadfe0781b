// Inputs that come from the columns of a table.
#pragma once

#include "frontend/arrays/csv.h"

namespace ingot {

// The place of the column with that name, or with one that an exporter would change to it.
std::optional<std::size_t> find_column(const CsvTable& table, const std::string& name);

// The array for an input, from the columns that `chosen` lists between commas. If that is empty, it is from the column
// of the input's name, or else from all of them. An empty cell is NaN or the string `missing`.
Array read_columns(const CsvTable& table, const std::string& input, const std::string& chosen, const Type& declared,
                   const std::string& missing);

}  // namespace ingot
