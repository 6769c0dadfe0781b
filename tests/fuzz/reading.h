// What the fuzz targets for models share. An Error is a proper refusal; any other exception ends the run.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "compiler/ir/verify.h"
#include "frontend/common/files.h"
#include "frontend/common/formats.h"
#include "frontend/language/json/json.h"

namespace ingot::fuzzing {

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// A path in the folder that holds the files which seeds load or import: $INGOT_FUZZ_FILES, or the current one.
inline std::string beside_files(const std::string& name) {
  const char* folder = std::getenv("INGOT_FUZZ_FILES");
  return std::filesystem::path(folder != nullptr ? folder : ".") / name;
}

// Whatever is accepted must be a valid module that can be printed.
inline void read_and_print(const std::function<Module()>& read) {
  Module module;
  try {
    module = read();
  } catch (const Error&) {
    return;
  }
  verify(module);
  print_text(module, "weights.safetensors");
  print_json(module, "weights.safetensors");
}

inline void read_as_file(std::string_view extension, const std::uint8_t* data, std::size_t size) {
  const std::string path = beside_files(fmt::format("fuzzed-{}{}", ::getpid(), extension));
  write_file(path, as_text(data, size));
  read_and_print([&] { return read_model(path); });
  std::filesystem::remove(path);
}

// The input is the contents of the files in turn, with a line of four equals signs between them.
inline void read_as_folder(std::initializer_list<const char*> files, std::string_view contents) {
  constexpr std::string_view kSeparator = "\n====\n";
  const std::filesystem::path folder = beside_files(fmt::format("fuzzed-{}", ::getpid()));
  for (const char* file : files) {
    const std::size_t end = std::min(contents.find(kSeparator), contents.size());
    std::filesystem::create_directories((folder / file).parent_path());
    write_file(folder / file, contents.substr(0, end));
    contents.remove_prefix(std::min(end + kSeparator.size(), contents.size()));
  }
  read_and_print([&] { return read_model(folder); });
  std::filesystem::remove_all(folder);
}

}  // namespace ingot::fuzzing
