// Numbers, names and tables as the commands print them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/ir/array.h"
#include "compiler/support/text.h"

namespace ingot {

std::string format_bytes(std::int64_t bytes);  // "97.5 MiB"
std::string format_count(double count);        // "8.18 G"
std::string format_seconds(double seconds);    // "41.3 ms"

// As a nested list, with the middle of each long axis left out if the array is large.
std::string format_array(const Array& array);

std::string shorten(std::string_view text, std::size_t width);  // Keeps the end, which tells more in a node's name.
std::string format_json(const nlohmann::json& value);

// Aligns the columns. `alignment` has an l or an r for each.
using Table = std::vector<std::vector<std::string>>;
std::string format_table(const Table& rows, std::string_view alignment, std::string_view indent = {});

}  // namespace ingot
