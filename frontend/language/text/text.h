// Text graphs (.ingot), read and printed. docs/reference/text-graphs.md describes the language.
#pragma once

#include "frontend/common/read_options.h"

namespace ingot {

// `path` is shown in errors, and load() and import look for their files beside it.
Module parse_text(std::string_view source, const ReadOptions& options = {}, const std::string& path = "<text>");

// A literal such as `3`, `[[1, 2], [3, 4]]`, `true` or `-inf`, as an array of the declared element type. One number
// fills a static shape; otherwise the array has the literal's own shape, which the caller checks.
Array parse_literal(std::string_view text, const Type& declared);

// Parses back to the same graphs. All constants are written out.
std::string print_text(const Module& module);

// A printed module that keeps its large constants in a .safetensors file.
struct PrintedModule {
  std::string source;
  std::map<std::string, Array> weights;  // What that file must hold. If there is nothing, it is not mentioned.
};
// `weights_file` is relative to where the text will be stored. Nothing is written here.
PrintedModule print_text(const Module& module, const std::string& weights_file);

}  // namespace ingot
