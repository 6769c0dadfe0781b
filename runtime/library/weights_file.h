// Maps a file of external weights. Only a library that has them includes this, and it does so before weights.h.
#pragma once

#include "../core/platform.h"

#if INGOT_FILES
#define INGOT_MAPS_WEIGHTS
#include "../os/file.h"
#include "../os/own_path.h"
#include "weights.h"

namespace ingot_runtime {
namespace {

inline bool open_beside_code(const char* name, File& file) {
  char path[kLongestPath] = {};
  find_own_path(path, sizeof path - 1 - strlen(name));
  const size_t folder = folder_length(path);
  memcpy(path + folder, name, strlen(name) + 1);
  return file.open(path) || file.open(name);
}

// Every instance that maps the file shares its pages.
inline Status map_weights(const WeightsSource& source, const char* path, Core& self) {
  File file;
  if (!(path != nullptr ? file.open(path) : open_beside_code(source.file, file))) return kFileError;
  const FileFacts facts = file.facts();
  const size_t bytes = facts.is_regular ? static_cast<size_t>(facts.bytes) : 0;
  void* const memory = bytes > 0 ? file.map(bytes) : nullptr;
  if (memory == nullptr) return facts.is_regular && bytes == 0 ? kDamagedFile : kFileError;
  self.mapping = memory;
  self.mapped_bytes = bytes;
  self.weights = static_cast<const char*>(memory) + sizeof(WeightsHeader);
  return check_file(source, static_cast<const char*>(memory), bytes);
}

inline void unmap_weights(Core& self) {
  if (self.mapping != nullptr) File::unmap(self.mapping, self.mapped_bytes);
}

}  // namespace
}  // namespace ingot_runtime
#endif
