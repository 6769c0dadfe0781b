// JSON graphs, read and printed. docs/reference/json-graphs.md and graph.schema.json describe the format.
#pragma once

#include "frontend/language/text/text.h"

namespace ingot {

// `path` is shown in errors, and the files that the graph names are looked for beside it.
Module parse_json(std::string_view source, const ReadOptions& options = {}, const std::string& path = "<json>");

// As print_text: with all constants written out, or with the large ones left to a .safetensors file.
std::string print_json(const Module& module);
PrintedModule print_json(const Module& module, const std::string& weights_file);

}  // namespace ingot
