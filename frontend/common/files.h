// Reading and writing whole files. Every failure is an Error that names the file and the system's reason.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

#include "compiler/support/error.h"

namespace ingot {

// Read-only bytes, and what keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  Bytes part(std::string_view inner) const { return {inner, owner}; }
};

Bytes own_bytes(std::string content);

// Maps the file into memory, so that weights are not copied. A small file, or a pipe, is read instead.
Bytes map_file(const std::string& path);
// The same for a file that may be replaced while its bytes are in use, which Windows does not allow of a mapped one.
Bytes map_replaceable_file(const std::string& path);
// Takes the pages of all mapped files out of the process's memory. Any that is needed later is read again.
void release_mapped_pages();
std::string read_file(const std::string& path);

// Writes beside `path` and renames, so that a reader sees the old file or the whole new one. Missing folders are made.
// If `write` throws, nothing changes.
void write_file(const std::string& path, const std::function<void(std::ostream&)>& write);
void write_file(const std::string& path, std::string_view content);

bool is_same_file(const std::string& a, const std::string& b);  // By any path or link. False if either is missing.
bool holds_data(const std::string& path);                       // Whether replacing it would lose anything.

// With forward slashes on Windows too, so that messages and generated files are the same everywhere.
std::string text_of(const std::filesystem::path& path);
// `relative` as seen from the folder that holds `file`. An absolute path stays as it is.
std::string path_beside(const std::string& file, const std::string& relative);
std::string extension_of(const std::string& path);  // In lower case, with the dot: ".onnx".
std::string stem_of(const std::string& path);       // "net" for "models/net.onnx".
std::string model_name_of(
    const std::string& path);  // The same, and also for "models/net/" and "models/net/saved_model.pb".

// The place for an error about a whole file.
Location file_location(const std::string& path);

}  // namespace ingot
