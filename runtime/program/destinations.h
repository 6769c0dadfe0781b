// What a standalone program may replace, by the rules of `ingot run`. No library includes this.
#pragma once

#include "../formats/checkpoint_format.h"
#include "console.h"

namespace ingot_runtime {
namespace {

// Either may be null.
inline bool is_same_file(const char* a, const char* b) {
  if (a == nullptr || b == nullptr) return false;
  const FileFacts first = facts_of(a), second = facts_of(b);
  return first.is_regular && second.is_regular && first.device == second.device && first.number == second.number;
}

inline void require_other_file(const char* output, const char* input) {
  if (is_same_file(output, input)) quit(kFailed, "the output would replace the input '%s'", input);
}

// A file at `path` must be one that N_save wrote, or the checkpoint that the call `continues`, and not a training
// run's.
inline void require_saved_state(const char* path, const char* continues) {
  const FileFacts facts = facts_of(path);
  if (!facts.is_regular || facts.bytes == 0) return;
  Buffer<char> header(0);
  if (FILE* file = open_stream(path, /*to_write=*/false)) {
    uint64_t bytes = 0;
    if (fread(&bytes, sizeof bytes, 1, file) == 1 && bytes < facts.bytes) {
      header.reset(bytes);
      header[fread(header.data(), 1, static_cast<size_t>(bytes), file)] = '\0';
    }
    fclose(file);
  }
  const auto has = [&](const char* key) { return strstr(header.data(), key) != nullptr; };
  if (!has(kTrainingKey) && (has(kCheckpointVersionKey) || is_same_file(path, continues))) return;
  quit(kFailed, "'%s' exists, and --save did not write it; replace it with --overwrite, or choose another file", path);
}

}  // namespace
}  // namespace ingot_runtime
