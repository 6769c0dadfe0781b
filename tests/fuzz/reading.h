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

}  // namespace ingot::fuzzing
